//! The portable bodies of the elementary functions, in kernels, against references of more precision.

use crate::libdevice;
use kernel_runtime::__private::portable_maths;
use kernel_runtime::prelude::*;
use kernel_tests::compare::{Case, Input, Output, Tolerance, assert_none};
use kernel_tests::on_both;

fn case(name: &str) -> &'static Case {
    libdevice::all().find(|case| case.name == name).expect("the table has it")
}

/// Takes the `f32` and the `f64` form of each function of one argument.
macro_rules! unary {
    ($($single:ident $double:ident),*) => {
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug)]
        enum Unary {
            $($single),*
        }

        impl Unary {
            const ALL: &[Self] = &[$(Self::$single),*];

            /// The result, and the `f64` function's result rounded.
            fn both(self, x: f32) -> (f32, f32) {
                match self {
                    $(Self::$single => (math::$single(x), math::$double(x.into()) as f32),)*
                }
            }
        }
    };
}

unary! {
    expf exp, exp2f exp2, exp10f exp10, expm1f expm1, logf log, log2f log2, log10f log10,
    log1pf log1p, sinf sin, cosf cos, tanf tan, asinf asin, acosf acos, atanf atan, sinhf sinh,
    coshf cosh, tanhf tanh, asinhf asinh, acoshf acosh, atanhf atanh, erff erf, erfcf erfc,
    normcdff normcdf,
    cbrtf cbrt, rsqrtf rsqrt, sinpif sinpi, cospif cospi
}

/// Each thread tries `count` floats whose bits are `step` apart, and gives its largest error in
/// ULPs and the bits that had it.
#[kernel]
fn sweep(function: Unary, count: u32, step: u32, worst: &[Slot<[u32; 2]>]) {
    portable_maths();
    let (i, mut found) = (thread::global_index(), [0, 0]);
    for n in 0..count {
        let bits = (n * worst.len() as u32 + i as u32).wrapping_mul(step);
        let (got, exact) = function.both(f32::from_bits(bits));
        let ulps = got.to_bits().abs_diff(exact.to_bits());
        if ulps > found[0] && !(got.is_nan() && exact.is_nan()) {
            found = [ulps, bits];
        }
    }
    worst[i].set(found);
}

on_both! {
    /// A GPU tries every `f32`, and the simulator a sample.
    fn each_f32_function_is_within_its_bound_of_the_f64_one(device) {
        let is_gpu = device.info().ordinal.is_some();
        let (threads, count, step) = if is_gpu { (1 << 18, 1 << 14, 1) } else { (32, 256, 0x9e37_79b1) };
        let (mut worst, mut offences) = (device.zeros(threads)?, Vec::new());
        for &function in Unary::ALL {
            device.launch(Grid::new(threads / 32, 32), sweep(function, count, step, &mut worst))?;
            let [ulps, bits] = worst.to_vec()?.into_iter().max().expect("there are threads");
            let bound = (case(&format!("{function:?}")).tolerance)(&Input::default()).expect("no domain");
            if f64::from(ulps) > bound.host {
                offences.push(format!("{function:?}({:e}) is {ulps} ULPs off", f32::from_bits(bits)));
            }
        }
        assert_none(offences);
    }
}

/// Takes rows of `name(parameters) = the system's function;`.
macro_rules! against_the_host {
    ($($name:ident($($x:ident),*) = $expected:expr;)*) => {
        [$((stringify!($name), (|input| {
            let [$($x,)* ..] = input.map(f64::from_bits);
            Output::of($expected)
        }) as fn(&Input) -> Output, concat!(stringify!($name), "f"), (|input| {
            let [$($x,)* ..] = input.map(|word| f64::from(f32::from_bits(word as u32)));
            Output::of($expected as f32)
        }) as fn(&Input) -> Output)),*]
    };
}

/// Covers each pair of special values, where `libm` has the results that C specifies.
#[test]
fn special_and_random_values_agree_with_libm() {
    let functions = against_the_host! {
        exp(x) = libm::exp(x);
        exp2(x) = libm::exp2(x);
        exp10(x) = libm::pow(10.0, x);
        expm1(x) = libm::expm1(x);
        log(x) = libm::log(x);
        log2(x) = libm::log2(x);
        log10(x) = libm::log10(x);
        log1p(x) = libm::log1p(x);
        pow(x, y) = libm::pow(x, y);
        sin(x) = libm::sin(x);
        cos(x) = libm::cos(x);
        tan(x) = libm::tan(x);
        asin(x) = libm::asin(x);
        acos(x) = libm::acos(x);
        atan(x) = libm::atan(x);
        atan2(y, x) = libm::atan2(y, x);
        sinh(x) = libm::sinh(x);
        cosh(x) = libm::cosh(x);
        tanh(x) = libm::tanh(x);
        asinh(x) = libm::asinh(x);
        acosh(x) = if x < 1.0 { f64::NAN } else { libm::acosh(x) };
        atanh(x) = libm::atanh(x);
        erf(x) = libm::erf(x);
        erfc(x) = libm::erfc(x);
        cbrt(x) = libm::cbrt(x);
        hypot(x, y) = libm::hypot(x, y);
        fmod(x, y) = libm::fmod(x, y);
    };
    // As a reference for `f64`, `libm` has an error of its own.
    let forms = functions.into_iter().flat_map(|(double, wide, single, narrow)| {
        [
            (case(double), wide, if double == "fmod" { 0.0 } else { 1.0 }),
            (case(single), narrow, 0.0),
        ]
    });
    assert_none(forms.filter_map(|(case, expected, slack)| {
        let results = case.inputs(2000).into_iter().map(|x| (x, (case.call)(&x), expected(&x)));
        case.offence(results, |x| Some(Tolerance { libdevice: slack, ..(case.tolerance)(x)? }))
    }));
}

#[test]
fn round_results_are_exact() {
    for n in 0..10 {
        let (n, power) = (f64::from(n), 10_f64.powi(n));
        assert_eq!((math::log10(power), math::pow(10.0, n)), (n, power));
        assert_eq!((math::log2(math::exp2(n)), math::cbrt(n * n * n)), (n, n));
        assert_eq!(
            (math::log10f(power as f32), math::log2f(n.exp2() as f32)),
            (n as f32, n as f32)
        );
    }
    assert_eq!((math::cos(0.0), math::cosh(0.0), math::hypot(3.0, 4.0)), (1.0, 1.0, 5.0));
    assert_eq!((math::cosf(0.0), math::coshf(0.0), math::hypotf(3.0, 4.0)), (1.0, 1.0, 5.0));
}
