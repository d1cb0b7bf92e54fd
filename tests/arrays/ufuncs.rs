//! Comparisons and the functions of floats.
//!
//! Each function is a kernel, so each is tried in one type, and a few also in random layouts. Of those
//! that one macro forwards to the method of the same name, a few stand for all.

use crate::cases::{Input, edgy_float, narrower, refusal, rounds, same, same_floats, shape};
use kernel_array::ndarray as host;
use kernel_array::prelude::*;
use kernel_runtime::{f16, math};
use kernel_tests::{on_both, seeded};

fn pairwise<U>(
    a: &host::ArrayD<f32>,
    b: &host::ArrayD<f32>,
    each: impl Fn(f32, f32) -> U,
) -> host::ArrayD<U> {
    host::Zip::from(a).and_broadcast(b).map_collect(|&a, &b| each(a, b))
}

#[track_caller]
fn close(name: &str, ours: Array1<f32>, model: &host::Array1<f32>) {
    assert_eq!(ours.len(), model.len());
    for (ours, &model) in ours.to_vec().unwrap().into_iter().zip(model) {
        let is_near = model.is_finite() && (ours - model).abs() <= 4e-6 * model.abs();
        assert!(
            is_near || ours == model || ours.is_nan() && model.is_nan(),
            "{name}: {ours}, not {model}"
        );
    }
}

on_both! {
    fn comparisons_broadcast_and_treat_nans_as_ieee_does(device) {
        let rng = &mut seeded(1);
        for _ in 0..rounds(device, 12) {
            let shape = shape(rng, device);
            let (a, other) = (Input::new(device, rng, &shape, edgy_float)?, narrower(rng, &shape));
            let b = Input::new(device, rng, &other, edgy_float)?;
            let (x, y, scalar) = (a.view(), b.view(), edgy_float(rng));
            let model = |test: fn(&f32, &f32) -> bool| pairwise(&a.model, &b.model, |a, b| test(&a, &b));
            same(&x.equal(&y)?, &model(f32::eq));
            same(&x.not_equal(&y)?, &model(f32::ne));
            same(&x.less(&y)?, &model(f32::lt));
            same(&x.less_equal(&y)?, &model(f32::le));
            same(&y.greater(&x)?, &model(f32::lt));
            same(&x.greater_equal(scalar)?, &a.model.mapv(|a| a >= scalar));

            let least = |a: f32, b: f32| if b < a || b.is_nan() { b } else { a };
            let most = |a: f32, b: f32| if b > a || b.is_nan() { b } else { a };
            same_floats(&x.minimum(&y)?, &pairwise(&a.model, &b.model, least));
            same_floats(&x.maximum(scalar)?, &a.model.mapv(|a| most(a, scalar)));
            same_floats(&x.clip(&y, scalar)?, &pairwise(&a.model, &b.model, |a, b| least(most(a, b), scalar)));
            same_floats(&x.clamp(-1.0, 0.0)?, &a.model.clamp(-1.0, 0.0));
            same_floats(&x.sqrt()?, &a.model.sqrt());
            same(&x.is_nan()?, &a.model.is_nan());
            assert_eq!(x.is_any_nan()?, a.model.iter().any(|a| a.is_nan()));
            assert_eq!(x.is_all_nan()?, a.model.iter().all(|a| a.is_nan()));
        }
    }

    fn float_functions_match_the_host(device) {
        let rng = &mut seeded(2);
        let [a, b] = [(); 2].map(|()| host::Array1::from_shape_simple_fn(300, || edgy_float(rng)));
        let (x, y) = (Array::from_ndarray(device, &a)?, Array::from_ndarray(device, &b)?);
        macro_rules! as_in_ndarray {
            ($($name:ident $(($argument:expr))?)*) => {
                $(close(stringify!($name), x.$name($($argument)?)?, &a.$name($($argument)?));)*
            };
        }
        as_in_ndarray!(round abs ln_1p pow2 powi(-3) log(3.0) abs_sub(0.5));
        same(&x.is_finite()?, &a.mapv(f32::is_finite));
        close("round_ties_even", x.round_ties_even()?, &a.mapv(f32::round_ties_even));
        close("erf", x.erf()?, &a.mapv(math::erff));
        close("erfc", x.erfc()?, &a.mapv(math::erfcf));
        close("sign", x.sign()?, &a.mapv(|a| if a == 0.0 { 0.0 } else { a.signum() }));
        close("nan_to_num", x.nan_to_num()?, &a.mapv(|a| if a.is_nan() { 0.0 } else { a.clamp(f32::MIN, f32::MAX) }));

        let model = |each: fn(f32, f32) -> f32| host::Zip::from(&a).and(&b).map_collect(|&a, &b| each(a, b));
        close("atan2", x.atan2(&y)?, &model(f32::atan2));
        close("fmin", x.fmin(&y)?, &model(f32::min));
        close("fmax", x.fmax(&y)?, &model(f32::max));
    }

    fn extremes_are_handled(device) {
        let (inf, nan) = (f64::INFINITY, f64::NAN);
        let a = Array::from_shape_slice(device, 6, &[1e3, inf, -inf, inf, nan, 1.0])?;
        let b = Array::from_shape_slice(device, 6, &[1e3, inf, -inf, -inf, 1.0, 1.05])?;
        let sums = a.logaddexp(&b)?.to_vec()?;
        assert!((sums[0] - 1e3 - 2_f64.ln()).abs() < 1e-12 && sums[4].is_nan());
        assert_eq!(sums[1..4], [inf, -inf, inf]);
        assert_eq!(a.isclose(&b, 0.1, 0.0)?.to_vec()?, [true, true, true, false, false, true]);
        assert!(a.slice(s![..3]).allclose(&b.slice(s![..3]), 0.0, 0.0)? && !a.allclose(&b, 0.1, 0.0)?);

        let halves = Array::from_shape_slice(device, 2, &[f16::NEG_INFINITY, f16::NAN])?;
        assert_eq!(halves.nan_to_num()?.to_vec()?, [f16::MIN, f16::ZERO]);
        let integers = Array::from_shape_slice(device, 4, &[i32::MIN, -3, 0, 3])?;
        assert_eq!(integers.abs()?.to_vec()?, [i32::MIN, 3, 0, 3]);
        assert_eq!(integers.sign()?.to_vec()?, [-1, -1, 0, 1]);
    }

    fn bad_limits_and_shapes_are_refused(device) {
        let a = Array2::<f32>::zeros(device, (2, 3))?;
        assert_eq!(refusal(a.clamp(1.0, 0.0)), "can't clamp to 1.0..=0.0: `min` must be at most `max`");
        assert!(refusal(a.clamp(f32::NAN, 0.0)).contains("NaN"));
        assert_eq!(refusal(a.less(&a.t())), "can't broadcast shape [3, 2] to shape [2, 3]");
    }
}
