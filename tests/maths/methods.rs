//! Every method of `f32` and `f64`, and `Complex`, in kernels against std on the host.

macro_rules! methods {
    ($($module:ident $float:ident $bits:ident)*) => {$(
        #[allow(deprecated)]
        mod $module {
            use kernel_tests::compare::{Agree, Case, check};

            type T = $float;

            kernel_tests::cases! {
                floor(x: T) = x.floor();
                ceil(x: T) = x.ceil();
                round(x: T) = x.round();
                round_ties_even(x: T) = x.round_ties_even();
                trunc(x: T) = x.trunc();
                fract(x: T) = x.fract();
                abs(x: T) = x.abs();
                signum(x: T) = x.signum();
                copysign(x: T, y: T) = x.copysign(y);
                mul_add(x: T, y: T, z: T) = x.mul_add(y, z);
                div_euclid(x: T, y: T) = x.div_euclid(y);
                rem_euclid(x: T, y: T) = x.rem_euclid(y);
                powi(x: T, n: i8) = x.powi(n.into());
                powf(x: T, y: T) [4, 1] = x.powf(y);
                sqrt(x: T) = x.sqrt();
                exp(x: T) [2, 1] = x.exp();
                exp2(x: T) [2, 1] = x.exp2();
                exp_m1(x: T) [1, 1] = x.exp_m1();
                ln(x: T) [1, 1] = x.ln();
                ln_1p(x: T) [1, 1] = x.ln_1p();
                log(x: T, base: T) [7, 3] = x.log(base);
                log2(x: T) [1, 1] = x.log2();
                log10(x: T) [2, 2] = x.log10();
                abs_sub(x: T, y: T) = x.abs_sub(y);
                cbrt(x: T) [1, 4] = x.cbrt();
                hypot(x: T, y: T) [3, 1] = x.hypot(y);
                sin(x: T) [2, 1] = x.sin();
                cos(x: T) [2, 1] = x.cos();
                tan(x: T) [4, 1] = x.tan();
                sin_cos(x: T) [2, 1] = x.sin_cos();
                asin(x: T) [2, 1] = x.asin();
                acos(x: T) [2, 1] = x.acos();
                atan(x: T) [2, 1] = x.atan();
                atan2(y: T, x: T) [3, 2] = y.atan2(x);
                sinh(x: T) [3, 2] = x.sinh();
                cosh(x: T) [2, 2] = x.cosh();
                tanh(x: T) [2, 2] = x.tanh();
                asinh(x: T) [6, 3] = x.asinh();
                acosh(x: T) [4, 2] = x.acosh();
                atanh(x: T) [3, 2] = x.atanh();
                recip(x: T) = x.recip();
                angles(x: T) = (x.to_degrees(), x.to_radians());
                // Adding zero settles the sign of a zero, which std leaves open.
                min_max(x: T, y: T) = (x.min(y) + 0.0, x.max(y) + 0.0);
                clamp(x: T) = x.clamp(-2.5, 100.0);
                midpoint(x: T, y: T) = x.midpoint(y);
                neighbours(x: T) = (x.next_up(), x.next_down());
                total_cmp(x: T, y: T) = x.total_cmp(&y);
                classify(x: T) = x.classify() as u8;
                classes(x: T) = [x.is_nan(), x.is_infinite(), x.is_finite(), x.is_subnormal(), x.is_normal()];
                signs(x: T) = (x.is_sign_positive(), x.is_sign_negative());
                bits(x: T, n: $bits) = (x.to_bits(), T::from_bits(n));
                bytes(x: T) = (
                    T::from_be_bytes(x.to_le_bytes()),
                    T::from_le_bytes(x.to_be_bytes()),
                    T::from_ne_bytes(x.to_ne_bytes()),
                );
                // SAFETY: the value is checked to be in range.
                to_int_unchecked(x: T) = (x.abs() < 1e9).then(|| unsafe { x.to_int_unchecked::<i32>() });
            }

            kernel_tests::on_both! {
                fn match_std(device) {
                    check(device, CASES, Case::inputs, launch, Agree::WithinTolerance);
                }
            }

            mod complex {
                use super::{Agree, Case, T, check};
                use num_complex::Complex;

                /// A point in the square from -4 - 4i to 4 + 4i.
                fn point(n: u32) -> Complex<T> {
                    Complex::new(T::from(n as i16), T::from((n >> 16) as i16)) / 8192.0
                }

                fn parts(z: Complex<T>) -> (T, T) {
                    (z.re, z.im)
                }

                /// These formulas cancel, so an error is relative to the whole result, or to 1.
                fn slack(result: Complex<T>, power: i32) -> T {
                    512.0 * T::EPSILON * result.norm().max(1.0).powi(power)
                }

                complex_cases! {
                    exp 1, exp2 1, ln 1, log2 1, log10 1, sqrt 1, cbrt 1, sin 1, cos 1, tan 3, asin 1,
                    acos 1, atan 1, sinh 1, cosh 1, tanh 3, asinh 1, acosh 1, atanh 1, finv 1
                }

                kernel_tests::on_both! {
                    fn match_the_host(device) {
                        check(device, CASES, Case::inputs, launch, Agree::WithinTolerance);
                    }
                }
            }
        }
    )*};
}

/// Each method comes with the power of its result by which its error grows.
macro_rules! complex_cases {
    ($($method:ident $power:literal),*) => {
        kernel_tests::cases! {
            $($method(z: u32) [0, 0, or slack(point(z).$method(), $power)] = parts(point(z).$method());)*
            powc(z: u32, w: u32) [0, 0, or slack(point(z).powc(point(w)), 1)] = parts(point(z).powc(point(w)));
            powf(z: u32) [0, 0, or slack(point(z).powf(2.5), 1)] = parts(point(z).powf(2.5));
            expf(z: u32) [0, 0, or slack(point(z).expf(2.5), 1)] = parts(point(z).expf(2.5));
            log(z: u32) [0, 0, or slack(point(z).log(2.5), 1)] = parts(point(z).log(2.5));
            to_polar(z: u32) [3, 2] = point(z).to_polar();
            from_polar(z: u32) [5, 3] = parts(Complex::from_polar(point(z).re, point(z).im));
            powi(z: u32, n: i8) = parts(point(z).powi((n % 9).into()));
            arithmetic(z: u32, w: u32) = parts((point(z) * point(w) - point(z).conj()) / (point(w) + 1.0));
        }
    };
}

methods! {
    single f32 u32
    double f64 u64
}
