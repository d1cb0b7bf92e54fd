//! Variances and standard deviations.

use super::{awkward_floats, close, problems};
use crate::cases::{Input, counting, refusal};
use kernel_array::prelude::*;
use kernel_tests::{on_both, seeded};
use rand::RngExt;

on_both! {
    fn variances_are_accurate_whatever_the_mean(device) {
        let rng = &mut seeded(1);
        for (shape, axis) in problems(device, rng, 20, &[(&[8204], 0), (&[2100, 4], 0), (&[1400, 3], 1)]) {
            let (mean, float) = ([0.0, 4e6, -1e30][rng.random_range(0..3)], awkward_floats(rng));
            let a = Input::dense_if_large(device, rng, &shape, |rng| mean + float(rng) / 64.0)?;
            let (view, model) = (a.view(), a.model.mapv(f64::from));
            if shape[axis.0] == 0 {
                assert!(refusal(view.var_axis(axis, 0.0)).starts_with("there is no variance along axis"));
                continue;
            }
            close(&view.var_axis(axis, 1.0)?, &model.var_axis(axis, 1.0), 1e-5);
            close(&view.std_axis(axis, 0.0)?, &model.std_axis(axis, 0.0), 1e-5);
        }
    }

    fn the_variance_of_a_whole_array(device) {
        let mut values = vec![1.0_f32; 5000];
        values[0] = 1e6;
        let exact = (1e6_f64 - 1.0).powi(2) / 5000.0;
        let outlier = Array::from_shape_slice(device, (50, 100), &values)?;
        assert!((f64::from(outlier.t().var(1.0)?) / exact - 1.0).abs() < 1e-5);

        let a = counting(device, (1, 7));
        assert!((a.var(0.0)? - 4.0).abs() < 1e-14 && (a.std(0.0)? - 2.0).abs() < 1e-14);
        for ddof in [-1.0, 7.5, f64::NAN] {
            let why = format!("`ddof` is {ddof}, but it must be from 0 to the number of elements, 7");
            assert_eq!(refusal(a.var(ddof)), why);
        }
    }
}
