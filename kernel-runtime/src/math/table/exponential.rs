//! Exponentials, logarithms, powers, roots and norms.

#[doc(hidden)]
#[cfg_attr(feature = "testing", macro_export)]
macro_rules! __maths_exponential {
    ($then:ident) => {
        $then! {
            /// e to the power `x`.
            exp(x: f64) -> f64 [1, 1] = double::exp(x);
            /// e to the power `x`.
            expf(x: f32) -> f32 [2, 2] = single::exp(x);
            /// 2 to the power `x`.
            exp2(x: f64) -> f64 [1, 1] = double::exp2(x);
            /// 2 to the power `x`.
            exp2f(x: f32) -> f32 [2, 2] = hardware::exp2(x);
            /// 10 to the power `x`.
            exp10(x: f64) -> f64 [1, 1] = double::exp10(x);
            /// 10 to the power `x`.
            exp10f(x: f32) -> f32 [2, 2] = single::exp10(x);
            /// e to the power `x`, less 1, without cancellation near zero.
            expm1(x: f64) -> f64 [1, 1] = double::expm1(x);
            /// e to the power `x`, less 1, without cancellation near zero.
            expm1f(x: f32) -> f32 [1, 1] = single::expm1(x);
            /// The natural logarithm.
            log(x: f64) -> f64 [1, 1] = double::log(x);
            /// The natural logarithm.
            logf(x: f32) -> f32 [1, 1] = single::log(x);
            /// The logarithm to base 2.
            log2(x: f64) -> f64 [1, 1] = double::log2(x);
            /// The logarithm to base 2.
            log2f(x: f32) -> f32 [1, 1] = single::log2(x);
            /// The logarithm to base 10.
            log10(x: f64) -> f64 [1, 1] = double::log10(x);
            /// The logarithm to base 10.
            log10f(x: f32) -> f32 [2, 1] = single::log10(x);
            /// The natural logarithm of 1 + `x`, accurate near zero.
            log1p(x: f64) -> f64 [1, 1] = double::log1p(x);
            /// The natural logarithm of 1 + `x`, accurate near zero.
            log1pf(x: f32) -> f32 [1, 1] = single::log1p(x);
            /// `x` to the power `y`.
            pow(x: f64, y: f64) -> f64 [2, 1] = double::pow(x, y);
            /// `x` to the power `y`.
            powf(x: f32, y: f32) -> f32 [4, 3] = single::pow(x, y);
            /// `x` to the power `n`, by repeated squaring, so that the error grows with `n`.
            powi(x: f64, n: i32) -> f64 [exact] = parts::powi(x, n);
            /// `x` to the power `n`, by repeated squaring, so that the error grows with `n`.
            powif(x: f32, n: i32) -> f32 [exact] = parts::powi(x, n);
            /// The square root.
            sqrt(x: f64) -> f64 [exact] = x.sqrt();
            /// The square root.
            sqrtf(x: f32) -> f32 [exact] =
                if hardware::is_fast_math() { hardware::sqrt(x) } else { x.sqrt() };
            /// The reciprocal of the square root.
            rsqrt(x: f64) -> f64 [1, 1] = double::rsqrt(x);
            /// The reciprocal of the square root.
            rsqrtf(x: f32) -> f32 [2, 2] = hardware::rsqrt(x);
            /// The cube root.
            cbrt(x: f64) -> f64 [1, 1] = double::cbrt(x);
            /// The cube root.
            cbrtf(x: f32) -> f32 [1, 1] = single::cbrt(x);
            /// The reciprocal of the cube root.
            rcbrt(x: f64) -> f64 [1, 1] = 1.0 / libm::cbrt(x);
            /// The reciprocal of the cube root.
            rcbrtf(x: f32) -> f32 [1, 1] = 1.0 / libm::cbrtf(x);
            /// The length of (`x`, `y`), free of overflow and underflow on the way.
            hypot(x: f64, y: f64) -> f64 [2, 1] = double::hypot(x, y);
            /// The length of (`x`, `y`), free of overflow and underflow on the way.
            hypotf(x: f32, y: f32) -> f32 [3, 1] = single::hypot(x, y);
            /// The reciprocal of the length of (`x`, `y`).
            rhypot(x: f64, y: f64) -> f64 [1, 2] = norm::rnorm(&[x, y]);
            /// The reciprocal of the length of (`x`, `y`).
            rhypotf(x: f32, y: f32) -> f32 [2, 1] = norm::rnormf(&[x, y]);
            /// The length of (`x`, `y`, `z`).
            norm3d(x: f64, y: f64, z: f64) -> f64 [2, 1] = norm::norm(&[x, y, z]);
            /// The length of (`x`, `y`, `z`).
            norm3df(x: f32, y: f32, z: f32) -> f32 [3, 1] = norm::normf(&[x, y, z]);
            /// The reciprocal of the length of (`x`, `y`, `z`).
            rnorm3d(x: f64, y: f64, z: f64) -> f64 [1, 2] = norm::rnorm(&[x, y, z]);
            /// The reciprocal of the length of (`x`, `y`, `z`).
            rnorm3df(x: f32, y: f32, z: f32) -> f32 [2, 1] = norm::rnormf(&[x, y, z]);
            /// The length of (`x`, `y`, `z`, `w`).
            norm4d(x: f64, y: f64, z: f64, w: f64) -> f64 [2, 1] = norm::norm(&[x, y, z, w]);
            /// The length of (`x`, `y`, `z`, `w`).
            norm4df(x: f32, y: f32, z: f32, w: f32) -> f32 [3, 1] = norm::normf(&[x, y, z, w]);
            /// The reciprocal of the length of (`x`, `y`, `z`, `w`).
            rnorm4d(x: f64, y: f64, z: f64, w: f64) -> f64 [1, 2] = norm::rnorm(&[x, y, z, w]);
            /// The reciprocal of the length of (`x`, `y`, `z`, `w`).
            rnorm4df(x: f32, y: f32, z: f32, w: f32) -> f32 [2, 1] = norm::rnormf(&[x, y, z, w]);
            /// The Euclidean length of `values`, which is 0 if there are none.
            norm(values: &[f64]) -> f64 [3, 1, if values.len() <= 4] = norm::norm(values);
            /// The Euclidean length of `values`, which is 0 if there are none.
            normf(values: &[f32]) -> f32 [3, 1, if values.len() <= 4] = norm::normf(values);
            /// The reciprocal of the Euclidean length of `values`, which is ∞ if there are none.
            rnorm(values: &[f64]) -> f64 [3, 2, if values.len() <= 4] = norm::rnorm(values);
            /// The reciprocal of the Euclidean length of `values`, which is ∞ if there are none.
            rnormf(values: &[f32]) -> f32 [3, 1, if values.len() <= 4] = norm::rnormf(values);
        }
    };
}
