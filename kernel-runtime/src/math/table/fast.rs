//! Approximations of one or two instructions. Their portable bodies are the accurate functions.

#[doc(hidden)]
#[macro_export]
macro_rules! __maths_fast {
    ($then:ident) => {
        $then! {
            /// The sine of `x` radians, fast. The error grows outside -π to π.
            fast_sinf(x: f32) -> f32 [2, 2, or 5e-7, if x.abs() <= std::f32::consts::PI] = sinf(x);
            /// The cosine of `x` radians, fast. The error grows outside -π to π.
            fast_cosf(x: f32) -> f32 [2, 2, or 5e-7, if x.abs() <= std::f32::consts::PI] = cosf(x);
            /// The sine and the cosine of `x` radians, fast. The error grows outside -π to π.
            fast_sincosf(x: f32) -> (*f32, *f32)
                [2, 2, or 5e-7, if x.abs() <= std::f32::consts::PI] =
                single::sincos(x);
            /// The tangent of `x` radians, as the quotient of the fast sine and cosine.
            fast_tanf(x: f32) -> f32 [2, 1, or 3e-6, if x.abs() <= 1.0] = libm::tanf(x);
            /// The hyperbolic tangent, fast, to 11 bits.
            fast_tanhf(x: f32) -> f32 [8192, 2] = libm::tanhf(x);
            /// e to the power `x`, fast.
            fast_expf(x: f32) -> f32 [2.0 + 1.173 * x.abs(), 1] = expf(x);
            /// 10 to the power `x`, fast.
            fast_exp10f(x: f32) -> f32 [2.0 + 2.97 * x.abs(), 1] = exp10f(x);
            /// The natural logarithm, fast.
            fast_logf(x: f32) -> f32 [3, 1, or 4.2e-7] = logf(x);
            /// The logarithm to base 2, fast.
            fast_log2f(x: f32) -> f32 [2, 1, or 3e-7] = libm::log2f(x);
            /// The logarithm to base 10, fast.
            fast_log10f(x: f32) -> f32 [3, 1, or 1.2e-7] = libm::log10f(x);
            /// `x` to the power `y`, as 2 to the power `y` log₂ `x`. So it is NaN for any negative
            /// `x`, and for 0 to the power 0.
            fast_powf(x: f32, y: f32) -> f32
                [4.0 + y.abs() * (3.0 + 6.0 * x.log2().abs()), 1, if y.abs() <= 64.0] =
                libm::exp2(y as f64 * libm::log2(x as f64)) as f32;
            /// `x` / `y`, fast. If the magnitude of `y` is above 2¹²⁶ it divides as ∞ does.
            fast_fdividef(x: f32, y: f32) -> f32 [2, 0, if !y.is_subnormal()] =
                if y.abs() > 1.0 / f32::MIN_POSITIVE { x * 0.0_f32.copysign(y) } else { x / y };
        }
    };
}
