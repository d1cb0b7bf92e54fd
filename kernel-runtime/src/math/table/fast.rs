//! Approximations of one or two instructions.

#[doc(hidden)]
#[cfg_attr(feature = "testing", macro_export)]
macro_rules! __maths_fast {
    ($then:ident) => {
        $then! {
            /// The sine of `x` radians, fast. The error grows outside -π to π.
            #[doc(alias = "__sinf")]
            fast_sinf(x: f32) -> f32 [2, 2, or 5e-7, if x.abs() <= std::f32::consts::PI] =
                hardware::sin(x);
            /// The cosine of `x` radians, fast. The error grows outside -π to π.
            #[doc(alias = "__cosf")]
            fast_cosf(x: f32) -> f32 [2, 2, or 5e-7, if x.abs() <= std::f32::consts::PI] =
                hardware::cos(x);
            /// The sine and the cosine of `x` radians, fast. The error grows outside -π to π.
            #[doc(alias = "__sincosf")]
            fast_sincosf(x: f32) -> (*f32, *f32)
                [2, 2, or 5e-7, if x.abs() <= std::f32::consts::PI] =
                (hardware::sin(x), hardware::cos(x));
            /// The tangent of `x` radians, as the quotient of the fast sine and cosine.
            #[doc(alias = "__tanf")]
            fast_tanf(x: f32) -> f32 [2, 2, or 3e-6, if x.abs() <= 1.0] =
                hardware::divide(hardware::sin(x), hardware::cos(x));
            /// The hyperbolic tangent, fast, to 11 bits.
            #[doc(alias = "__tanhf")]
            fast_tanhf(x: f32) -> f32 [8192, 8192] = hardware::tanh(x);
            /// e to the power `x`, fast.
            #[doc(alias = "__expf")]
            fast_expf(x: f32) -> f32 [2.0 + 1.173 * x.abs(), 2.0 + 1.173 * x.abs()] =
                hardware::exp2(x * LOG2_E);
            /// 10 to the power `x`, fast.
            #[doc(alias = "__exp10f")]
            fast_exp10f(x: f32) -> f32 [2.0 + 2.97 * x.abs(), 2.0 + 2.97 * x.abs()] =
                hardware::exp2(x * LOG2_10);
            /// The natural logarithm, fast.
            #[doc(alias = "__logf")]
            fast_logf(x: f32) -> f32 [3, 3, or 4.2e-7] =
                hardware::fusible_product(hardware::log2(x), LN_2);
            /// The logarithm to base 2, fast.
            #[doc(alias = "__log2f")]
            fast_log2f(x: f32) -> f32 [2, 2, or 3e-7] = hardware::log2(x);
            /// The logarithm to base 10, fast.
            #[doc(alias = "__log10f")]
            fast_log10f(x: f32) -> f32 [3, 3, or 1.2e-7] =
                hardware::fusible_product(hardware::log2(x), LOG10_2);
            /// `x` to the power `y`, as 2 to the power `y` log₂ `x`. So it is NaN for any negative
            /// `x`, and for 0 to the power 0.
            #[doc(alias = "__powf")]
            fast_powf(x: f32, y: f32) -> f32
                [
                    4.0 + y.abs() * (3.0 + 6.0 * x.log2().abs()),
                    4.0 + y.abs() * (3.0 + 6.0 * x.log2().abs()),
                    if y.abs() <= 64.0
                ] = hardware::exp2(y * hardware::log2(x));
            /// `x` / `y`, fast. If the magnitude of `y` is above 2¹²⁶ it divides as ∞ does.
            #[doc(alias = "__fdividef")]
            fast_fdividef(x: f32, y: f32) -> f32 [2, 2, if !y.is_subnormal()] =
                hardware::divide(x, y);
        }
    };
}
