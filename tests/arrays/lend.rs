//! Arrays as the arguments of `kernel-algorithms`.

use crate::cases::{Input, Twins, counting, refusal, rounds, shape};
use kernel_algorithms::gemm::gemm;
use kernel_algorithms::{Order, sort};
use kernel_array::Error;
use kernel_array::prelude::*;
use kernel_tests::{on_both, seeded};
use rand::RngExt;

on_both! {
    fn a_view_of_any_layout_is_sorted_in_place(device) {
        let rng = &mut seeded(1);
        for _ in 0..rounds(device, 6) {
            let shape = shape(rng, device);
            let mut a = Twins::<u8>::new(device, rng, &shape, RngExt::random)?;
            a.view_mut().with_slice_mut(|all| sort(device, all, Order::Ascending))?;
            let mut sorted: Vec<_> = a.model().iter().copied().collect();
            sorted.sort_unstable();
            a.model_mut().iter_mut().zip(sorted).for_each(|(to, from)| *to = from);
            a.check();
        }
    }

    fn views_of_any_layout_are_multiplied(device) {
        let rng = &mut seeded(2);
        for [m, k, n] in [[3, 5, 4], [2, 0, 3], [9, 2, 1]].repeat(6) {
            let mut input = |shape: &[usize]| Input::new(device, rng, shape, |rng| rng.random_range(-9..9) as f32);
            let (a, b) = (input(&[2, m, k])?, input(&[k, n])?);
            let (x, y, mut c) = (a.view(), b.view(), Twins::new(device, rng, &[2, m, n], |_| 7.0_f32)?);
            c.view_mut().with_matrix_mut(|c| x.with_matrix(|x| y.with_matrix(|y| gemm(device, 1.0, x, y, 0.0, c))))?;
            let b = b.model.view().into_dimensionality::<Ix2>()?;
            for (mut c, a) in c.model_mut().outer_iter_mut().zip(a.model.outer_iter()) {
                c.assign(&a.into_dimensionality::<Ix2>()?.dot(&b));
            }
            c.check();
        }
        let why = refusal(counting(device, 3).with_matrix(|_| Ok::<_, Error>(())));
        assert_eq!(why, "shape [3] must have two axes for a matrix, or three for a batch");
    }

    fn a_contiguous_array_is_not_copied(device) {
        let mut a = counting(device, (3, 4));
        let mut rows = a.slice_mut(s![1.., ..]);
        let address = rows.as_device_ptr().address();
        assert_eq!(rows.with_slice(|all| Ok::<_, Error>(all.as_device_ptr().address()))?, address);
        assert_eq!(rows.with_slice_mut(|all| Ok::<_, Error>(all.as_device_ptr().address()))?, address);
    }

    fn a_copy_does_not_go_back_after_an_error(device) {
        let mut a = counting(device, 4);
        let failed = a.slice_mut(s![..;2]).with_slice_mut(|all| {
            device.fill(all, 9)?;
            Err::<(), _>(Error::Invalid("no".into()))
        });
        assert_eq!((refusal(failed), a.to_vec()?), ("no".into(), vec![0, 1, 2, 3]));
    }
}
