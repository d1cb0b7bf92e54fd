//! Circular and hyperbolic functions, and their inverses.

#[doc(hidden)]
#[cfg_attr(feature = "testing", macro_export)]
macro_rules! __maths_trigonometric {
    ($then:ident) => {
        $then! {
            /// The sine of `x` radians.
            sin(x: f64) -> f64 [2, 2] = double::sin(x);
            /// The sine of `x` radians.
            sinf(x: f32) -> f32 [2, 2] = single::sin(x);
            /// The cosine of `x` radians.
            cos(x: f64) -> f64 [2, 2] = double::cos(x);
            /// The cosine of `x` radians.
            cosf(x: f32) -> f32 [2, 2] = single::cos(x);
            /// The tangent of `x` radians.
            tan(x: f64) -> f64 [2, 2] = double::tan(x);
            /// The tangent of `x` radians.
            tanf(x: f32) -> f32 [4, 4] = single::tan(x);
            /// The sine and the cosine of `x` radians.
            sincos(x: f64) -> (*f64, *f64) [2, 2] = double::sincos(x);
            /// The sine and the cosine of `x` radians.
            sincosf(x: f32) -> (*f32, *f32) [2, 2] = single::sincos(x);
            /// The sine of π`x`.
            sinpi(x: f64) -> f64 [2, 1] = series::sincospi(x).0;
            /// The sine of π`x`.
            sinpif(x: f32) -> f32 [1, 1] = single::sincospi(x).0;
            /// The cosine of π`x`.
            cospi(x: f64) -> f64 [2, 1] = series::sincospi(x).1;
            /// The cosine of π`x`.
            cospif(x: f32) -> f32 [1, 1] = single::sincospi(x).1;
            /// The sine and the cosine of π`x`.
            sincospi(x: f64) -> (*f64, *f64) [2, 1] = series::sincospi(x);
            /// The sine and the cosine of π`x`.
            sincospif(x: f32) -> (*f32, *f32) [1, 1] = single::sincospi(x);
            /// The inverse sine, in radians from -π/2 to π/2.
            asin(x: f64) -> f64 [2, 2] = double::asin(x);
            /// The inverse sine, in radians from -π/2 to π/2.
            asinf(x: f32) -> f32 [2, 2] = single::asin(x);
            /// The inverse cosine, in radians from 0 to π.
            acos(x: f64) -> f64 [2, 2] = double::acos(x);
            /// The inverse cosine, in radians from 0 to π.
            acosf(x: f32) -> f32 [2, 2] = single::acos(x);
            /// The inverse tangent, in radians from -π/2 to π/2.
            atan(x: f64) -> f64 [2, 2] = double::atan(x);
            /// The inverse tangent, in radians from -π/2 to π/2.
            atanf(x: f32) -> f32 [2, 2] = single::atan(x);
            /// The angle of the point (`x`, `y`), in radians from -π to π.
            atan2(y: f64, x: f64) -> f64 [2, 2] = double::atan2(y, x);
            /// The angle of the point (`x`, `y`), in radians from -π to π.
            atan2f(y: f32, x: f32) -> f32 [3, 2] = single::atan2(y, x);
            /// The hyperbolic sine.
            sinh(x: f64) -> f64 [2, 2] = double::sinh(x);
            /// The hyperbolic sine.
            sinhf(x: f32) -> f32 [3, 3] = single::sinh(x);
            /// The hyperbolic cosine.
            cosh(x: f64) -> f64 [1, 1] = double::cosh(x);
            /// The hyperbolic cosine.
            coshf(x: f32) -> f32 [2, 2] = single::cosh(x);
            /// The hyperbolic tangent.
            tanh(x: f64) -> f64 [1, 1] = double::tanh(x);
            /// The hyperbolic tangent.
            tanhf(x: f32) -> f32 [2, 2] = single::tanh(x);
            /// The inverse hyperbolic sine.
            asinh(x: f64) -> f64 [3, 2] = double::asinh(x);
            /// The inverse hyperbolic sine.
            asinhf(x: f32) -> f32 [3, 3] = single::asinh(x);
            /// The inverse hyperbolic cosine.
            acosh(x: f64) -> f64 [3, 3] = double::acosh(x);
            /// The inverse hyperbolic cosine.
            acoshf(x: f32) -> f32 [4, 4] = single::acosh(x);
            /// The inverse hyperbolic tangent.
            atanh(x: f64) -> f64 [2, 2] = double::atanh(x);
            /// The inverse hyperbolic tangent.
            atanhf(x: f32) -> f32 [3, 2] = single::atanh(x);
        }
    };
}
