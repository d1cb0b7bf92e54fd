//! Sorts, and the quantiles and distinct values that come from them.

use super::{awkward_floats, close, problems};
use crate::cases::{Input, Twins, is_gpu, refusal, same};
use kernel_array::Side;
use kernel_array::ndarray as host;
use kernel_array::prelude::*;
use kernel_tests::{on_both, seeded};
use rand::RngExt;
use std::cmp::Ordering;

/// NumPy's order.
fn nans_last(a: &f32, b: &f32) -> Ordering {
    a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}

fn sorted<'a>(values: impl IntoIterator<Item = &'a f32>) -> Vec<f32> {
    let mut values: Vec<_> = values.into_iter().copied().collect();
    values.sort_by(|a, b| nans_last(a, b).then(a.total_cmp(b)));
    values
}

fn quantile<'a>(values: impl IntoIterator<Item = &'a f32>, q: f64) -> f64 {
    let values = sorted(values);
    let position = q * (values.len() - 1) as f64;
    let [below, above] =
        [position.floor(), position.ceil()].map(|at| f64::from(values[at as usize]));
    match () {
        _ if values.iter().any(|x| x.is_nan()) => f64::NAN,
        _ if below == above => below,
        _ => below * (1.0 - position.fract()) + above * position.fract(),
    }
}

on_both! {
    fn sorts_are_stable_and_put_nans_last(device) {
        let mut chosen: Vec<(&[usize], _)> = vec![(&[300], 0), (&[24, 35], 0), (&[25, 3], 0), (&[70, 4], 1), (&[5, 3, 9], 1)];
        if is_gpu(device) {
            chosen.extend([(&[9001, 5][..], 0), (&[30_001, 7], 1), (&[100_003], 0), (&[2, 1 << 21], 1)]);
        }
        let rng = &mut seeded(1);
        for (shape, axis) in problems(device, rng, 12, &chosen) {
            let float = awkward_floats(rng);
            let a = Input::dense_if_large(device, rng, &shape, float)?;
            let (model, values) = (a.model.clone(), a.view().sorted(axis)?.to_ndarray()?);
            let indices = a.view().argsort(axis)?.to_ndarray()?;
            host::Zip::from(model.lanes(axis)).and(values.lanes(axis)).and(indices.lanes(axis)).for_each(|lane, values, indices| {
                let (lane, mut order) = (lane.to_vec(), Vec::from_iter(0..lane.len()));
                order.sort_by(|&a, &b| nans_last(&lane[a], &lane[b]));
                assert_eq!(indices.to_vec(), order, "{shape:?} along {axis:?}");
                assert!(values.iter().is_sorted_by(|a, b| nans_last(a, b).is_le()));
                let digest = |all: &[f32]| all.iter().map(|x| u128::from(x.to_bits()).pow(2)).sum::<u128>();
                assert_eq!(digest(&values.to_vec()), digest(&lane), "each element keeps its bits");
            });
        }
    }

    fn a_sort_in_place_changes_only_its_view(device) {
        let rng = &mut seeded(2);
        for (shape, axis) in problems(device, rng, 4, &[]) {
            let mut a = Twins::<f32>::new(device, rng, &shape, RngExt::random)?;
            a.view_mut().sort(axis)?;
            for mut lane in a.model_mut().lanes_mut(axis) {
                let in_order = host::Array::from(sorted(&lane));
                lane.assign(&in_order);
            }
            a.check();
        }
        let mut a = Array2::<f32>::zeros(device, (30, 2))?;
        assert_eq!((a.sorted(Axis(0))?.strides(), a.argsort(Axis(0))?.strides()), (&[2, 1][..], &[2, 1][..]));
        for why in [refusal(a.sorted(Axis(2))), refusal(a.argsort(Axis(2))), refusal(a.sort(Axis(2)))] {
            assert_eq!(why, "shape [30, 2] has no axis 2");
        }
        let long = a.slice(s![0, ..1]).broadcast((1 << 32) + 1)?;
        assert!(refusal(long.argsort(Axis(0))).contains("at most 2^32 elements"));
    }

    fn quantiles_interpolate_as_in_numpy(device) {
        let rng = &mut seeded(3);
        for (shape, axis) in problems(device, rng, 10, &[(&[40, 3], 0)]) {
            let (float, qs) = (awkward_floats(rng), [0.5, 0.0, 1.0, rng.random()]);
            let a = Input::dense_if_large(device, rng, &shape, float)?;
            if shape[axis.0] == 0 {
                assert!(refusal(a.view().median_axis(axis)).starts_with("there is no median along axis"));
                continue;
            }
            let each = qs.map(|q| a.model.map_axis(axis, |lane| quantile(lane, q)));
            let model = host::stack(Axis(0), &each.each_ref().map(|it| it.view()))?;
            close(&a.view().quantiles_axis(axis, &qs)?, &model, 1e-6);
        }
    }

    fn quantiles_over_several_axes(device) {
        let rng = &mut seeded(4);
        for _ in 0..4 {
            let a = Input::dense_if_large(device, rng, &[3, 4, 2, 2], |rng| rng.random_range(0..999) as f32)?;
            let (view, model) = (a.view(), a.model.clone());
            let median = |at: host::IxDyn| quantile(model.slice(s![.., at[0], .., at[1]]), 0.5);
            close(&view.median_axis([Axis(2), Axis(0)])?, &host::ArrayD::from_shape_fn(vec![4, 2], median), 0.0);
            assert_eq!(f64::from(view.quantile(0.25)?), quantile(&model, 0.25));
        }
        let a = Array::from_shape_slice(device, 4, &[4.0_f32, 1.0, 2.0, 9.0])?;
        assert_eq!((a.median()?, a.quantiles(&[1.0, 0.25])?, a.quantiles(&[])?), (3.0, vec![9.0, 1.75], vec![]));
        assert_eq!(refusal(a.quantile(50.0)), "a quantile must be from 0 to 1, not 50");
        assert_eq!(refusal(a.quantiles(&[0.5, f64::NAN])), "a quantile must be from 0 to 1, not NaN");
    }

    fn unique_values_and_their_counts(device) {
        let rng = &mut seeded(5);
        for (shape, _) in problems(device, rng, 3, &[]) {
            let float = awkward_floats(rng);
            let a = Input::dense_if_large(device, rng, &shape, float)?;
            let all = sorted(&a.model);
            let runs = all.chunk_by(|a, b| nans_last(a, b).is_eq());
            let (values, counts) = a.view().unique_counts()?;
            same(&counts, &runs.clone().map(<[f32]>::len).collect::<host::Array1<_>>());
            let model: host::Array1<_> = runs.map(|run| f64::from(run[0])).collect();
            close(&values.into_dyn(), &model.clone().into_dyn(), 0.0);
            let distinct = a.view().unique()?;
            let places = |goes_after: fn(Ordering) -> bool| {
                a.model.map(|x| model.iter().filter(|&&y| goes_after(nans_last(x, &(y as f32)))).count())
            };
            same(&distinct.searchsorted(&a.view(), Side::Left)?, &places(Ordering::is_gt));
            same(&distinct.searchsorted(&a.view(), Side::Right)?, &places(Ordering::is_ge));
            close(&distinct.into_dyn(), &model.into_dyn(), 0.0);
        }
    }

    fn statistics_join_a_graph(device) {
        let mut a = Array2::<f32>::zeros(device, (30, 2))?;
        let labels = Array::from_shape_slice(device, 30, &Vec::from_iter((0..30).map(|at| at % 3)))?;
        let mut out = Array2::<f32>::zeros(device, (5, 2))?;
        let graph = device.record(|_| {
            assert!(refusal(a.unique()).contains("while recording a graph"));
            assert!(refusal(labels.bincount(0)).contains("use `count_by_group`"));
            out.slice_mut(s![0, ..]).assign(&a.cumsum(Axis(0))?.median_axis(Axis(0))?)?;
            out.slice_mut(s![1, ..]).assign(&a.var_axis(Axis(0), 0.0)?)?;
            out.slice_mut(s![2.., ..]).assign(&a.sum_by_group(Axis(0), &labels, 3)?)?;
            Ok::<_, kernel_array::Error>(())
        })?;
        for value in [1.0, 2.0] {
            a.fill(value)?;
            device.replay(&graph)?;
            assert_eq!(out.column(1).to_vec()?, [15.5, 0.0, 10.0, 10.0, 10.0].map(|it| it * value));
        }
    }
}
