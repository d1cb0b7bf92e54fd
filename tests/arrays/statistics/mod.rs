//! Scans, sorts, variances, quantiles, distinct values and sums by group.

mod groups;
mod order;
mod scan;
mod variance;

use crate::cases::{rounds, shape_and_axis};
use kernel_array::ndarray as host;
use kernel_array::prelude::*;
use kernel_runtime::Device;
use rand::{Rng, RngExt};

/// Shapes with one of their axes: `count` random ones, and then the `chosen`.
fn problems(
    device: &Device,
    rng: &mut impl Rng,
    count: usize,
    chosen: &[(&[usize], usize)],
) -> Vec<(Vec<usize>, Axis)> {
    let mut all = vec![(vec![3, 0], Axis(0)), (vec![3, 0], Axis(1))];
    all.extend((0..rounds(device, count)).map(|_| shape_and_axis(rng, device)));
    all.extend(chosen.iter().map(|&(shape, axis)| (shape.to_vec(), Axis(axis))));
    all
}

/// Floats with many ties. In half of the calls they include both zeros, infinities and NaNs.
fn awkward_floats<R: Rng>(rng: &mut R) -> impl Fn(&mut R) -> f32 + use<R> {
    let odd = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, f32::from_bits(0xFFC0_0123)];
    let share = if rng.random() { 0.0 } else { 0.1 };
    move |rng| match rng.random_bool(share) {
        true => odd[rng.random_range(0..odd.len())],
        false => rng.random_range(-300..300) as f32 / 4.0,
    }
}

/// Asserts that each element is within `tolerance` of the model's, relatively, or that both are NaN.
#[track_caller]
fn close(ours: &ArrayD<f32>, model: &host::ArrayD<f64>, tolerance: f64) {
    assert_eq!(ours.shape(), model.shape());
    for (ours, &model) in ours.to_vec().unwrap().into_iter().map(f64::from).zip(model) {
        let is_same = ours == model || ours.is_nan() && model.is_nan();
        let is_near = model.is_finite() && (ours - model).abs() <= tolerance * model.abs();
        assert!(is_same || is_near, "{ours} should be {model}");
    }
}
