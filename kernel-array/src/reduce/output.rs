//! Where results go: into one array, or into one for each field of a tuple.

use super::kernel::{Sink, Whole};
use super::launch::Reduction;
use super::op::ReduceOp;
use crate::array::Array;
use crate::error::Result;
use kernel_runtime::{Pod, PodFields};
use ndarray::Dimension;

/// What a custom reduction can compute: a [`Pod`] type, or a tuple of up to eight.
///
/// An array can't hold a tuple, which may have padding. So a tuple's fields go to an array each, as
/// the values and indices of PyTorch's `max(dim)` do. `M` is inferred, as for [`PodFields`].
///
/// A field must be valid for any bits, since partial results pass through shared memory:
///
/// ```compile_fail,E0277
/// # use kernel_array::prelude::*;
/// fn flagged(a: &Array1<u32>) {
///     a.map_reduce_axis(.., (0, false), |x| (x, true), |a, _| a);
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "a reduction's result can't be a `{Self}`",
    note = "it must be `Pod`, or a tuple of up to eight `Pod` values; use a `u32` for a `bool`"
)]
pub trait Accumulator<M>: PodFields<M> + Send {
    /// `Array<Self, D>`, or for a tuple, a tuple of arrays.
    type Arrays<D>;

    /// No other crate can name its argument, which seals the trait.
    #[doc(hidden)]
    fn __reduce<Op: ReduceOp<Output = Self>, D: Dimension>(
        reduction: Reduction<'_, Op>,
    ) -> Result<Self::Arrays<D>>;
}

/// The address of a dense array for each field. A result's location is its index.
#[derive(Clone, Copy)]
struct Split<const N: usize>([u64; N]);

#[diagnostic::do_not_recommend]
impl<T: Pod + Send> Accumulator<()> for T {
    type Arrays<D> = Array<T, D>;

    fn __reduce<Op: ReduceOp<Output = T>, D: Dimension>(
        reduction: Reduction<'_, Op>,
    ) -> Result<Array<T, D>> {
        reduction.into_array()
    }
}

macro_rules! tuples {
    (@marker $part:ident) => { () };
    ($($count:literal: $($part:ident $at:tt),+;)*) => {$(
        impl<$($part: Pod),+> Sink<($($part,)+)> for Split<$count> {
            #[inline(always)]
            unsafe fn store(&self, to: u64, result: ($($part,)+)) {$(
                let address = self.0[$at].wrapping_add(to.wrapping_mul(size_of::<$part>() as u64));
                // SAFETY: each array has an element for each result.
                unsafe { Whole.store(address, result.$at) };
            )+}
        }

        impl<$($part: Pod + Send),+> Accumulator<($(tuples!(@marker $part),)+)> for ($($part,)+) {
            type Arrays<D> = ($(Array<$part, D>,)+);

            fn __reduce<Op: ReduceOp<Output = Self>, D: Dimension>(
                reduction: Reduction<'_, Op>,
            ) -> Result<Self::Arrays<D>> {
                let mut arrays = ($(reduction.allocate::<$part, D>()?,)+);
                let outputs = [$(arrays.$at.raw_mut()),+];
                let sink = Split(outputs.map(|output| output.address()));
                // SAFETY: the sink has these arrays, which are dense and have the results' shape.
                unsafe { reduction.queue::<_, { $count + 1 }>(sink, (0, 1), &outputs)? };
                Ok(arrays)
            }
        }
    )*};
}

tuples! {
    1: P0 0;
    2: P0 0, P1 1;
    3: P0 0, P1 1, P2 2;
    4: P0 0, P1 1, P2 2, P3 3;
    5: P0 0, P1 1, P2 2, P3 3, P4 4;
    6: P0 0, P1 1, P2 2, P3 3, P4 4, P5 5;
    7: P0 0, P1 1, P2 2, P3 3, P4 4, P5 5, P6 6;
    8: P0 0, P1 1, P2 2, P3 3, P4 4, P5 5, P6 6, P7 7;
}
