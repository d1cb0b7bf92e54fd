//! Error, gamma and Bessel functions.

#[doc(hidden)]
#[cfg_attr(feature = "testing", macro_export)]
macro_rules! __maths_special {
    ($then:ident) => {
        $then! {
            /// The error function.
            erf(x: f64) -> f64 [2, 2] = double::erf(x);
            /// The error function.
            erff(x: f32) -> f32 [2, 1] = single::erf(x);
            /// The complementary error function, 1 - erf(`x`), without cancellation.
            erfc(x: f64) -> f64 [5, 5] = double::erfc(x);
            /// The complementary error function, 1 - erf(`x`), without cancellation.
            erfcf(x: f32) -> f32 [4, 4] = single::erfc(x);
            /// The scaled complementary error function, exp(`x`²) erfc(`x`).
            erfcx(x: f64) -> f64 [4, 4] = error::erfcx(x);
            /// The scaled complementary error function, exp(`x`²) erfc(`x`).
            erfcxf(x: f32) -> f32 [4, 1] = erfcx(x as f64) as f32;
            /// The inverse of the error function, for `x` from -1 to 1.
            erfinv(x: f64) -> f64 [5, 3] = error::erfinv(x);
            /// The inverse of the error function, for `x` from -1 to 1.
            erfinvf(x: f32) -> f32 [2, 1] = erfinv(x as f64) as f32;
            /// The inverse of the complementary error function, for `x` from 0 to 2.
            erfcinv(x: f64) -> f64 [6, 3] = error::erfcinv(x);
            /// The inverse of the complementary error function, for `x` from 0 to 2.
            erfcinvf(x: f32) -> f32 [4, 1] = erfcinv(x as f64) as f32;
            /// The probability that a standard normal variable is below `x`.
            normcdf(x: f64) -> f64 [5, 5] = double::normcdf(x);
            /// The probability that a standard normal variable is below `x`.
            normcdff(x: f32) -> f32 [5, 5] = single::normcdf(x);
            /// The value that a standard normal variable is below with probability `x`.
            normcdfinv(x: f64) -> f64 [8, 4] = error::normcdfinv(x);
            /// The value that a standard normal variable is below with probability `x`.
            normcdfinvf(x: f32) -> f32 [5, 1] = normcdfinv(x as f64) as f32;
            /// The gamma function.
            tgamma(x: f64) -> f64 [10, 8] = libm::tgamma(x);
            /// The gamma function.
            tgammaf(x: f32) -> f32 [5, 1] = tgamma(x as f64) as f32;
            /// The natural logarithm of the magnitude of the gamma function.
            lgamma(x: f64) -> f64 [4, 3, if !(-23.0001..-2.2637).contains(&x)] = libm::lgamma(x);
            /// The natural logarithm of the magnitude of the gamma function.
            lgammaf(x: f32) -> f32 [6, 1, if !(-10.001..-2.264).contains(&x)] =
                lgamma(x as f64) as f32;
            /// The Bessel function of the first kind, of order 0.
            j0(x: f64) -> f64 [7, 4, or 5e-12] = libm::j0(x);
            /// The Bessel function of the first kind, of order 0.
            j0f(x: f32) -> f32 [9, 1, or 2.2e-6] = j0(x as f64) as f32;
            /// The Bessel function of the first kind, of order 1.
            j1(x: f64) -> f64 [7, 4, or 5e-12] = libm::j1(x);
            /// The Bessel function of the first kind, of order 1.
            j1f(x: f32) -> f32 [9, 1, or 2.2e-6] = j1(x as f64) as f32;
            /// The Bessel function of the first kind, of order `n`. It is NaN if `n` is negative.
            /// Its time grows with `n`. From order 2, libdevice gives NaN at and very near zero.
            jn(n: i32, x: f64) -> f64 [7, 4, or 5e-12, if n < 2 || (n <= 128 && x.abs() > 1e-14)] =
                if n < 0 { f64::NAN } else { libm::jn(n, x) };
            /// The Bessel function of the first kind, of order `n`. It is NaN if `n` is negative.
            /// Its time grows with `n`. From order 2, libdevice gives NaN at and very near zero.
            jnf(n: i32, x: f32) -> f32 [9, 1, or 2.2e-6, if n < 2 || (n <= 128 && x.abs() > 1e-9)] =
                jn(n, x as f64) as f32;
            /// The Bessel function of the second kind, of order 0.
            y0(x: f64) -> f64 [7, 4, or 5e-12] = libm::y0(x);
            /// The Bessel function of the second kind, of order 0.
            y0f(x: f32) -> f32 [9, 1, or 2.2e-6] = y0(x as f64) as f32;
            /// The Bessel function of the second kind, of order 1.
            y1(x: f64) -> f64 [7, 4, or 5e-12] = libm::y1(x);
            /// The Bessel function of the second kind, of order 1.
            y1f(x: f32) -> f32 [9, 1, or 2.2e-6] = y1(x as f64) as f32;
            /// The Bessel function of the second kind, of order `n`. It is NaN if `n` is negative.
            /// Its time grows with `n`.
            yn(n: i32, x: f64) -> f64
                [if x > 1.5 * n as f64 { 7 } else { 1 << 20 }, 4 + n, or 5e-12, if n <= 128 && x.abs() > 1e-300] =
                if n < 0 { f64::NAN } else { libm::yn(n, x) };
            /// The Bessel function of the second kind, of order `n`. It is NaN if `n` is negative.
            /// Its time grows with `n`.
            ynf(n: i32, x: f32) -> f32 [9.0 + 2.5 * n as f64, 1, or 2.2e-6, if n <= 128] =
                yn(n, x as f64) as f32;
            /// The modified Bessel function of the first kind, of order 0.
            cyl_bessel_i0(x: f64) -> f64 [6, 4] = series::bessel_i0(x);
            /// The modified Bessel function of the first kind, of order 0.
            cyl_bessel_i0f(x: f32) -> f32 [6, 1] = cyl_bessel_i0(x as f64) as f32;
            /// The modified Bessel function of the first kind, of order 1.
            cyl_bessel_i1(x: f64) -> f64 [6, 4] = series::bessel_i1(x);
            /// The modified Bessel function of the first kind, of order 1.
            cyl_bessel_i1f(x: f32) -> f32 [6, 1] = cyl_bessel_i1(x as f64) as f32;
        }
    };
}
