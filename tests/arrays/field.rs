//! Faults that users of other array libraries have met.

use crate::cases::{counting, is_gpu};
use kernel_array::prelude::*;
use kernel_array::{Complex, may_share_memory, shares_memory};
use kernel_tests::on_both;

on_both! {
    fn a_reversed_view_downloads(device) {
        let a = counting(device, 4);
        let reversed = a.slice(s![..;-1]);
        assert_eq!((reversed.shape(), reversed.strides()), (&[4][..], &[-1][..]));
        assert_eq!(reversed.to_vec()?, [3, 2, 1, 0]);
    }

    /// The count fits 32 bits, and the span in bytes does not fit 31. The simulator has the same
    /// span, and visits fewer of its elements.
    fn real_parts_are_summed_across_more_than_two_gibibytes(device) {
        let step = if is_gpu(device) { 1 } else { 1 << 16 };
        let mut a = Array1::<Complex<f32>>::zeros(device, 268_435_457)?;
        a.slice_mut(s![..;1 << 16]).fill(Complex::new(1.0, -9.0))?;
        a.slice_mut(s![-1]).fill(Complex::new(0.5, -9.0))?;
        assert_eq!(a.real().slice(s![..;step]).sum()?, 4096.5);
    }

    fn swapped_columns_share_with_a_corner(device) {
        let a = counting(device, (3, 3));
        let (top, corner) = (a.slice(s![..2, ..2;-1]), a.slice(s![1.., 1..]));
        assert_eq!(top.to_vec()?, [1, 0, 4, 3]);
        assert!(may_share_memory(&top, &corner) && shares_memory(&top, &corner, Effort::Exact)?);
    }

    fn a_matrix_adds_its_own_transpose(device) {
        let mut a = counting(device, (100, 100));
        let mut x = a.cell_view();
        x += x.t();
        assert_eq!(a.sum()?, 99_990_000);
    }

    fn empty_arrays_have_parts_and_share_nothing(device) {
        let a = Array1::<Complex<f64>>::zeros(device, 0)?;
        assert_eq!((a.imag().shape(), a.imag().to_vec()?), (&[0][..], vec![]));
        assert!(!may_share_memory(&a, &a) && !shares_memory(&a, &a, Effort::Exact)?);
    }
}
