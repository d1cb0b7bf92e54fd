//! The bodies keep their stated bounds when each approximate instruction is as wrong as it may be.

use super::super::hardware::ERROR_SIGNS;
use super::{double, single};

/// Seeded floats of every magnitude, and more of them where the functions change their method.
fn samples(seed: u64) -> impl Iterator<Item = (f64, u32)> {
    (0..6000_u64).map(move |n| {
        let mix = |word: u64| (word ^ (word >> 31)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let word = mix(mix(mix(n | (seed << 32))));
        let unit = (word as i64) as f64 / (1_u64 << 63) as f64;
        let x = match n % 6 {
            0 => f32::from_bits((word >> 32) as u32).into(),
            1 => 1.0 + unit / 64.0,
            2 => unit,
            3 => unit * 2.0,
            4 => unit * 10.0,
            _ => unit * 110.0,
        };
        (x, (mix(word) >> 32) as u32)
    })
}

/// The bound that the table states for the body of `name`.
fn stated(name: &str) -> u64 {
    let mut bounds = Vec::<(&str, u64)>::new();
    macro_rules! rows {
        (@ $name:ident [$libdevice:literal, $own:literal]) => {
            bounds.push((stringify!($name), $own))
        };
        (@ $name:ident $other:tt) => {};
        ($($(#[$doc:meta])* $name:ident $parameters:tt -> $result:tt $error:tt = $body:expr;)*) => {
            $(rows!(@ $name $error);)*
        };
    }
    __maths_trigonometric!(rows);
    __maths_exponential!(rows);
    __maths_special!(rows);
    bounds.into_iter().find(|row| row.0 == name).expect("the table has it").1
}

/// `f32` is compared with `libm`'s `f64`. An `f64` body's seeds may move it by 2 ULPs at most.
macro_rules! functions {
    ($($name:ident($($x:ident),*))*) => {$(
        #[test]
        fn $name() {
            let bound = stated(concat!(stringify!($name), "f"));
            for ((x, signs), (y, _)) in samples(1).zip(samples(2).skip(1)) {
                let [$($x,)* ..] = [x, y];
                ERROR_SIGNS.set(None);
                let baseline = double::$name($($x),*);
                ERROR_SIGNS.set(Some(signs));
                let got = double::$name($($x),*);
                let is_near = got.to_bits().abs_diff(baseline.to_bits()) <= 2;
                assert!(is_near || got.is_nan() && baseline.is_nan(), "{:?}: {got}, not {baseline}", [$($x),*]);

                let got = single::$name($($x as f32),*);
                let exact = libm::$name($(f64::from($x as f32)),*) as f32;
                let is_near = u64::from(got.to_bits().abs_diff(exact.to_bits())) <= bound;
                assert!(is_near || got.is_nan() && exact.is_nan(), "{:?}: {got}, not {exact}", [$($x),*]);
            }
        }
    )*};
}

functions! {
    exp(x) exp10(x) log(x) log2(x) log10(x) log1p(x) pow(x, y) cbrt(x) erf(x) erfc(x)
    tan(x) asin(x) acos(x) atan(x) sinh(x) cosh(x) tanh(x) asinh(x) atanh(x)
}

#[test]
fn acosh() {
    for (x, signs) in samples(3).map(|(x, signs)| (1.0 + x.abs() as f32, signs)) {
        ERROR_SIGNS.set(Some(signs));
        let (got, exact) = (single::acosh(x), libm::acosh(x.into()) as f32);
        let ulps = u64::from(got.to_bits().abs_diff(exact.to_bits()));
        assert!(ulps <= stated("acoshf") || x.is_nan(), "{x}: {got}, not {exact}");
    }
}

#[test]
fn normcdf() {
    for (x, signs) in samples(4).map(|(x, signs)| (1.5 * x as f32, signs)) {
        ERROR_SIGNS.set(Some(signs));
        let exact = (0.5 * libm::erfc(f64::from(-x) / std::f64::consts::SQRT_2)) as f32;
        let got = single::normcdf(x);
        let ulps = u64::from(got.to_bits().abs_diff(exact.to_bits()));
        assert!(ulps <= stated("normcdff") || x.is_nan(), "{x}: {got}, not {exact}");
    }
}
