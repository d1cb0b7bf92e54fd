//! Selection by indices.

use crate::cases::{
    Input, counting, edgy_float, is_gpu, refusal, rounds, same, same_floats, shape_and_axis,
};
use kernel_array::ndarray::{self as host, Dimension};
use kernel_array::prelude::*;
use kernel_tests::{on_both, seeded};
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

fn indices(rng: &mut impl Rng, len: usize) -> Vec<usize> {
    let count = if len == 0 { 0 } else { *[0, 1, 2, 3, 4, 7, 16, 21].choose(rng).unwrap() };
    (0..count).map(|_| rng.random_range(0..len)).collect()
}

on_both! {
    fn host_indices_select_as_in_ndarray(device) {
        let rng = &mut seeded(1);
        for _ in 0..rounds(device, 40) {
            let (shape, axis) = shape_and_axis(rng, device);
            let at = indices(rng, shape[axis.0]);
            let a = Input::new(device, rng, &shape, edgy_float)?;
            same_floats(&a.view().select(axis, &at)?, &a.model.select(axis, &at));
            let odd = Input::<[u8; 3]>::new(device, rng, &shape, RngExt::random)?;
            same(&odd.view().select(axis, &at[..])?, &odd.model.select(axis, &at));
        }
    }

    fn device_indices_have_any_type_shape_and_layout(device) {
        let rng = &mut seeded(2);
        for _ in 0..rounds(device, 30) {
            let (shape, axis) = shape_and_axis(rng, device);
            let len = shape[axis.0] as i64;
            let ids = [&[][..], &[9], &[2, 4], &[3, 1, 2], &[0, 2]][if len == 0 { 4 } else { rng.random_range(0..5) }];
            let a = Input::<i32>::new(device, rng, &shape, RngExt::random)?;
            let wide = Input::new(device, rng, ids, |rng| rng.random_range(-len..len.max(1)))?;
            let result = [&shape[..axis.0], ids, &shape[axis.0 + 1..]].concat();
            let model = host::ArrayD::from_shape_fn(result, |at| {
                let (before, rest) = at.slice().split_at(axis.0);
                let (own, after) = rest.split_at(ids.len());
                a.model[&*[before, &[wide.model[own].rem_euclid(len) as usize], after].concat()]
            });
            same(&a.view().take(&wide.view(), axis)?, &model);
            let narrow = Array::from_ndarray(device, &wide.model.mapv(|at| at as i32))?;
            same(&a.view().take(&narrow, axis)?, &model);
        }
    }

    fn a_selection_keeps_the_memory_order(device) {
        let (a, rows) = (counting(device, (3, 8)), Array::from_shape_slice(device, 2, &[2_u32, 0])?);
        assert_eq!(a.select(Axis(0), &rows)?.strides(), [8, 1]);
        assert_eq!(a.t().select(Axis(1), &rows)?.strides(), [1, 8]);
        assert_eq!(a.row(1).insert_axis(Axis(0)).select(Axis(0), &[0, 0])?.strides(), [8, 1]);
    }

    fn a_bad_index_is_named(device) {
        let a = counting(device, (3, 4));
        assert_eq!(
            refusal(a.select(Axis(1), &[0, 4])),
            "index 4 at position 1 is out of bounds for axis 1, whose length is 4"
        );
        let mut many = Vec::from_iter((0..1_300_000).map(|at| at / 7 % 3));
        if is_gpu(device) {
            assert!(a.column(0).select(Axis(0), &many)?.to_vec()?.into_iter().eq(many.iter().map(|&at| 4 * at as i32)));
        }
        (many[299_999], many[400_000]) = (usize::MAX, 3);
        assert!(refusal(a.select(Axis(0), &many)).contains("18446744073709551615 at position 299999"));
        assert_eq!(refusal(a.select(Axis(2), &[0])), "shape [3, 4] has no axis 2");

        for (bad, from) in [(3, a.view()), (-4, a.view()), (i64::MIN, a.view()), (0, a.slice(s![..0, ..]))] {
            let error = refusal(from.select(Axis(0), &Array::from_elem(device, 1, bad)?)?.to_vec());
            assert!(error.contains(&format!("index {bad} is out of bounds for axis 0")), "{error}");
        }
        let error = refusal(a.select(Axis(0), &Array::from_elem(device, 1, u32::MAX)?)?.to_vec());
        assert!(error.contains("index 4294967295 is"), "{error}");
        let error = refusal(a.select(Axis(0), &Array::from_elem(device, 1, usize::MAX)?)?.to_vec());
        assert!(error.contains("index 18446744073709551615 is"), "{error}");
        assert_eq!(a.select(Axis(1), &[3])?.to_vec()?, [3, 7, 11]);
    }

    fn a_graph_replays_a_selection_with_new_indices(device) {
        let (a, mut rows) = (counting(device, (3, 2)), Array1::<u32>::zeros(device, 1)?);
        let mut picked = Array2::zeros(device, (1, 2))?;
        let graph = device.record(|_| picked.assign(&a.select(Axis(0), &rows)?.select(Axis(1), &[1, 0])?))?;
        for (row, wanted) in [(2, [5, 4]), (1, [3, 2])] {
            rows.fill(row)?;
            device.replay(&graph)?;
            assert_eq!(picked.to_vec()?, wanted);
        }
    }
}
