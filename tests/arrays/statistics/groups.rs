//! Counts and sums by group.

use super::{awkward_floats, close, problems};
use crate::cases::{Input, is_gpu, refusal, same};
use kernel_array::ndarray as host;
use kernel_array::prelude::*;
use kernel_tests::{on_both, seeded};
use rand::RngExt;

on_both! {
    fn sums_by_group_along_any_axis(device) {
        let mut chosen: Vec<(&[usize], _)> = vec![(&[9000], 0), (&[9000], 0), (&[2100, 3], 0), (&[1500, 3], 1)];
        chosen.extend([(&[7, 70][..], 0), (&[3, 13, 5], 1), (&[70, 6], 1), (&[16, 2], 0), (&[17, 2], 0)]);
        // A thread takes several short lanes, and the last block only some.
        chosen.extend([(&[650, 5][..], 1), (&[5, 650], 0), (&[30, 6, 23], 1)]);
        // A warp takes 32 contiguous lanes, and a block one or several such sets.
        chosen.extend([(&[35, 13][..], 1), (&[33, 150], 1), (&[70, 45], 1)].repeat(2));
        if is_gpu(device) {
            chosen.extend([(&[40, 3000][..], 1), (&[5000, 64], 1), (&[1000, 16], 1)].repeat(5));
            chosen.extend([(&[100_001][..], 0), (&[20_001, 5], 0), (&[300, 400], 0), (&[300, 400], 1)].repeat(5));
        }
        let rng = &mut seeded(1);
        for (round, (shape, axis)) in problems(device, rng, 16, &chosen).into_iter().enumerate() {
            let (len, float) = (shape[axis.0], awkward_floats(rng));
            let groups = [3, 1 + len / 20, 1 + len / 2, len + 9, 1][round % 5];
            let a = Input::dense_if_large(device, rng, &shape, float)?;
            let labels = Input::dense_if_large(device, rng, &[len], |rng| rng.random_range(0..groups as i32))?;
            let mut sums_shape = shape.clone();
            sums_shape[axis.0] = groups;
            let mut model = host::ArrayD::<f64>::zeros(sums_shape);
            let host_labels = labels.model.clone();
            host::Zip::from(model.lanes_mut(axis)).and(a.model.lanes(axis)).for_each(|mut sums, lane| {
                lane.iter().zip(&host_labels).for_each(|(&x, &label)| sums[label as usize] += f64::from(x));
            });
            close(&a.view().sum_by_group(axis, &labels.view().into_dimensionality()?, groups)?, &model, 1e-7);
        }
    }

    fn bincounts_with_and_without_weights(device) {
        let rng = &mut seeded(2);
        for (shape, _) in problems(device, rng, 5, &[]) {
            let labels = Input::dense_if_large(device, rng, &shape, |rng| rng.random_range(0..40_i32))?;
            let weights = Input::dense_if_large(device, rng, &shape, |rng| rng.random_range(-999..999_i32))?;
            let least = rng.random_range(0..60);
            let bins = labels.model.iter().fold(least, |bins, &label| bins.max(label as usize + 1));
            let (mut counts, mut sums) = (host::Array1::zeros(bins), host::Array1::zeros(bins));
            for (&label, &weight) in labels.model.iter().zip(&weights.model) {
                counts[label as usize] += 1;
                sums[label as usize] += weight;
            }
            same(&labels.view().bincount(least)?, &counts);
            same(&labels.view().bincount_weighted(&weights.view(), least)?, &sums);
        }
    }

    fn small_terms_are_not_lost_beside_a_large_one(device) {
        let mut values = Array::from_elem(device, 1001, 1.0_f32)?;
        values.slice_mut(s![0]).fill(16_777_216.0)?;
        let sums = values.sum_by_group(Axis(0), &Array1::<i32>::zeros(device, 1001)?, 1)?;
        assert_eq!(sums.to_vec()?, [16_778_216.0]);
    }

    fn a_bad_label_is_named(device) {
        let labels = Array::from_shape_slice(device, 4, &[1, 0, 7, -2])?;
        let (values, three) = (Array::from_elem(device, 4, i32::MAX)?, labels.slice(s![..3]));
        let sums = |len, groups| {
            let (values, labels) = (values.slice(s![..len]), labels.slice(s![..len]));
            refusal(values.sum_by_group(Axis(0), &labels, groups).and_then(|sums| sums.to_vec()))
        };
        assert!(sums(3, 7).ends_with("the label at index 2 is 7, but it must be in 0..7"));
        assert!(sums(4, 8).ends_with("the label at index 3 is -2, but it must be in 0..8"));
        assert_eq!(sums(1, 0), "there are labels, so `groups` must not be zero");
        let why = refusal(three.count_by_group(5).and_then(|counts| counts.to_vec()));
        assert!(why.ends_with("a label is 7, but it must be in 0..5"), "{why}");
        assert_eq!(three.count_by_group(8)?.to_vec()?, [1, 1, 0, 0, 0, 0, 0, 1]);
        assert_eq!(refusal(labels.bincount(0)), "a label is -2, but it must not be negative");

        let why = "axis 0 of shape [4] must have one label for each index, not 3";
        assert_eq!(refusal(values.sum_by_group(Axis(0), &three, 8)), why);
        let why = "the weights have shape [4], but must have the labels' shape [3]";
        assert_eq!(refusal(three.bincount_weighted(&values, 0)), why);
        let zeros = Array1::<i32>::zeros(device, 4)?;
        let why = refusal(zeros.bincount_weighted(&values, 0).and_then(|sums| sums.to_vec()));
        assert!(why.contains("the sum 8589934588 is outside"), "{why}");
    }
}
