//! Views as the parameters of kernels.

use crate::cases::{Twins, counting, rounds};
use kernel_array::prelude::*;
use kernel_runtime::prelude::*;
use kernel_tests::{on_both, seeded};
use rand::RngExt;

#[kernel]
fn add_shifted(from: &View<i32, 2>, to: &View<Slot<i32>, 2>, shift: [usize; 2]) {
    let [_, columns] = to.shape();
    for at in grid::stride(to.len()) {
        let (i, j) = (at / columns, at % columns);
        to[[i, j]]
            .atomic_add(from[[i + shift[0], j + shift[1]]] + from.get([i + 1, j]).unwrap_or(&0));
    }
}

on_both! {
    fn kernels_index_views_of_any_layout(device) {
        let rng = &mut seeded(1);
        for _ in 0..rounds(device, 20) {
            let shape = [rng.random_range(0..9), rng.random_range(1..40)];
            let [from, mut to] = [(); 2].map(|()| Twins::new(device, rng, &shape, |rng| rng.random_range(0..999)).unwrap());
            let (input, mut output) = (from.view().into_dimensionality::<Ix2>()?, to.view_mut().into_dimensionality::<Ix2>()?);
            device.launch(64, add_shifted(&input, &mut output, [0, 0]))?;
            let from = from.model();
            for (at, sum) in to.model_mut().indexed_iter_mut() {
                *sum += from[&at] + from.get([at[0] + 1, at[1]]).unwrap_or(&0);
            }
            to.check();
        }
    }

    fn one_launch_takes_both_parts_of_a_split(device) {
        let mut a = counting(device, (2, 4));
        let (left, mut right) = a.view_mut().split_at(Axis(1), 2);
        device.launch(4, add_shifted(&left, &mut right, [0, 0]))?;
        assert_eq!(a.to_vec()?, [0, 1, 6, 9, 4, 5, 10, 12]);
    }

    fn a_bad_index_names_the_axis_and_the_shape(device) {
        let (from, mut to) = (counting(device, (3, 4)), counting(device, (1, 1)));
        for (shift, text) in [([2, 4], "index 4 is out of bounds for axis 1"), ([7, 9], "index 7 is out of bounds for axis 0")] {
            device.launch(1, add_shifted(&from, &mut to, shift))?;
            let error = device.synchronize().unwrap_err().to_string();
            assert!(error.contains(&format!("{text} of shape [3, 4]")) && error.contains("kernels.rs:15"), "{error}");
        }
    }
}
