//! Copies as many elements as a length says, for a sort in place with an odd number of passes.

use crate::Result;
use crate::common::length::{Length, LengthArg};
use crate::common::pack::{Pack, clamped, slot_vectors, vectors};
use kernel_runtime::prelude::*;
use kernel_runtime::{Slice, SliceMut};

pub(super) fn queue<T: Pod, A: LengthArg>(
    stream: &Stream,
    from: Slice<'_, T>,
    to: &mut SliceMut<'_, T>,
    length: A,
) -> Result<()> {
    if const { A::Params::IS_ON_DEVICE } {
        stream.launch(from.len().div_ceil(Pack::<T>::LEN), copy::<T, A::Params>(&from, to, length))
    } else {
        stream.copy(&from, to)
    }
}

/// Each thread copies one pack.
#[kernel]
fn copy<T: Pod, L: Length>(from: &[T], to: &[Slot<T>], length: L::InKernel<'_>) {
    let (first, len) = (thread::global_index() * Pack::<T>::LEN, L::get(&length, from.len()));
    let (from, to) =
        (clamped(&from[..len], first, Pack::<T>::LEN), clamped(to, first, Pack::<T>::LEN));
    if let (Some([from]), Some([to])) = (vectors(from), slot_vectors(to)) {
        to.set(*from);
    } else {
        from.iter().zip(to).for_each(|(from, to)| to.set(*from));
    }
}
