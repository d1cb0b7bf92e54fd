//! Running sums, products and scans.

use super::{close, problems};
use crate::cases::{Input, counting, is_gpu, refusal, same};
use kernel_array::prelude::*;
use kernel_tests::{on_both, seeded};
use rand::RngExt;

/// The composition of two maps `x * a + b`, which does not commute.
fn compose([a, b]: [u32; 2], [c, d]: [u32; 2]) -> [u32; 2] {
    [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
}

on_both! {
    fn a_scan_keeps_the_order_of_its_operands(device) {
        // Cut lanes, lanes of several tiles, lanes that straddle tiles, and a thread for each lane.
        let mut chosen: Vec<(&[usize], _)> =
            vec![(&[2, 9300], 1), (&[2400, 3], 0), (&[300, 33], 0), (&[5, 2500], 1), (&[6, 80, 20], 1), (&[3, 4100], 0)];
        if is_gpu(device) {
            chosen.extend([(&[3, 100_001][..], 1), (&[60_003, 5], 0), (&[2, 2001, 70], 1), (&[170, 5003], 1)]);
            chosen.extend([(&[9, 136_001][..], 0), (&[140, 5400], 0), (&[300_003], 0), (&[8001, 77], 1)]);
        }
        let rng = &mut seeded(1);
        for (shape, axis) in problems(device, rng, 12, &chosen) {
            let a = Input::dense_if_large(device, rng, &shape, |rng| [rng.random::<u32>() | 1, rng.random()])?;
            let mut model = a.model.clone();
            model.accumulate_axis_inplace(axis, |&before, own| *own = compose(before, *own));
            same(&a.view().scan_axis(axis, compose)?, &model);
        }
    }

    fn running_sums_and_products_of_floats(device) {
        let rng = &mut seeded(2);
        for (shape, axis) in problems(device, rng, 10, &[(&[4400, 3], 0), (&[1500, 7], 1)]) {
            let nans = if rng.random() { 0.0 } else { 0.002 };
            let a = Input::dense_if_large(device, rng, &shape, |rng| {
                if rng.random_bool(nans) { f32::NAN } else { rng.random_range(0.99..1.01) }
            })?;
            let mut model = a.model.mapv(f64::from);
            close(&a.view().cumprod(axis)?, &model.cumprod(axis), 1e-4);
            model.accumulate_axis_inplace(axis, |before, own| *own += before);
            close(&a.view().cumsum(axis)?, &model, 1e-5);
        }
        if is_gpu(device) {
            let long = Array::from_elem(device, (2, 1 << 23), 1.0_f32)?.cumsum(Axis(1))?;
            assert_eq!((long.get((1, 0))?, long.get((1, (1 << 23) - 1))?), (1.0, 8_388_608.0));
        }
    }

    fn a_running_sum_of_integers_is_exact_or_an_error(device) {
        let a = Array::from_shape_slice(device, 4, &[-i32::MAX, i32::MAX, i32::MAX, 1])?;
        assert_eq!(a.slice(s![..3]).cumsum(Axis(0))?.to_vec()?, [-i32::MAX, 0, i32::MAX]);
        let why = refusal(a.cumsum(Axis(0)).and_then(|sums| sums.to_vec()));
        assert!(why.contains("the sum 2147483648 is outside"), "{why}");
        let flags = Array::from_shape_slice(device, 3, &[true, false, true])?;
        assert_eq!(flags.cumsum_as::<u64>(Axis(0))?.to_vec()?, [1, 1, 2]);

        let a = counting(device, (2, 3));
        assert_eq!(a.t().cumsum(Axis(0))?.strides(), [1, 3]);
        assert_eq!(refusal(a.cumsum(Axis(2))), "shape [2, 3] has no axis 2");
    }
}
