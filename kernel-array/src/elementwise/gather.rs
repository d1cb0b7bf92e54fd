//! Copies through an array of indices along one axis.

use super::accessor::{Addresses, load, store};
use super::kernel::{LoopBody, launch};
use super::plan::IterSpace;
use crate::bits::{Bits, Item, slot, with_word};
use crate::error::Result;
use crate::offset::IterAxis;
use crate::raw::RawArray;
use crate::repeat::repeat;
use kernel_runtime::Vector4;
use std::marker::PhantomData;

/// The positions of the source, the indices and the output among the operands.
const FROM: usize = 0;
const INDICES: usize = 1;
const TO: usize = 2;

/// The indexed axis of the source, and the type of the indices. That type is run-time data, so one
/// kernel serves all.
#[derive(Clone, Copy)]
struct Lookup {
    axis: usize,
    len: u64,
    /// In bytes.
    stride: i64,
    is_wide: bool,
    is_signed: bool,
}

/// Moves words of type `W`. The source's addresses are those at index zero of the indexed axis.
#[derive(Clone, Copy)]
struct Gather<W>(Lookup, PhantomData<fn() -> W>);

impl Lookup {
    /// Loads `V` indices, extended to 64 bits.
    ///
    /// # Safety
    ///
    /// `addresses` must be those of `V` indices of this type.
    #[inline(always)]
    unsafe fn indices<const V: usize>(&self, addresses: Addresses) -> [i64; V] {
        let mut indices = [0; V];
        // SAFETY: the caller's promise, and any bits are a valid integer.
        unsafe {
            if self.is_wide {
                let wide = load::<i64, V>(addresses);
                repeat!(at < V => { indices[at] = wide[at].value() });
            } else {
                let narrow = load::<i32, V>(addresses);
                let kept = if self.is_signed { -1 } else { u32::MAX as i64 };
                repeat!(at < V => { indices[at] = narrow[at].value() as i64 & kept });
            }
        }
        indices
    }

    /// The byte offset of each index. One branch checks them all, so that the loads that follow
    /// are in flight together.
    #[inline(always)]
    fn offsets<const V: usize>(&self, indices: [i64; V]) -> [u64; V] {
        let Self { axis, len, stride, is_signed, .. } = *self;
        let (mut offsets, mut are_valid, mut bad) = ([0; V], true, 0);
        repeat!(at < V => {
            let from_end = is_signed & (indices[at] < 0);
            let index = (indices[at] as u64).wrapping_add(if from_end { len } else { 0 });
            offsets[at] = index.wrapping_mul(stride as u64);
            are_valid &= index < len;
            bad = if index < len { bad } else { indices[at] };
        });
        if !are_valid {
            let (sign, size) =
                if is_signed & (bad < 0) { ("-", bad.unsigned_abs()) } else { ("", bad as u64) };
            panic!("index {sign}{size} is out of bounds for axis {axis}, whose length is {len}");
        }
        offsets
    }
}

impl<W: Item> LoopBody<3> for Gather<W> {
    const WIDEST: usize = size_of::<W>();

    #[inline(always)]
    unsafe fn run<const V: usize>(&self, first: [u64; 3], steps: &[i64; 3], vector_mask: u32) {
        let addresses = |which: usize| Addresses {
            first: first[which],
            step: steps[which],
            is_vector: V > 1 && vector_mask & 1_u32.wrapping_shl(which as u32) != 0,
        };
        let mut words = [Bits::<W>::ZERO; V];
        // SAFETY: the caller's promise, and `offsets` has checked the indices.
        unsafe {
            let offsets = self.0.offsets(self.0.indices::<V>(addresses(INDICES)));
            repeat!(at < V => {
                words[at] = slot(addresses(FROM).at(at).wrapping_add(offsets[at])).get();
            });
            store(addresses(TO), words);
        }
    }
}

/// Sets `to[before, at, after]` to `from[before, indices[at], after]`, where `before` has `axis`
/// axes. A negative index counts from the end.
///
/// # Safety
///
/// `from` and `to` must hold `T`s, and `indices` integers of 4 or 8 bytes. `to` must have that
/// shape, and overlap neither itself nor the others.
pub(crate) unsafe fn gather<T: Item>(
    from: &RawArray<'_>,
    axis: usize,
    (indices, is_signed): (&RawArray<'_>, bool),
    to: &RawArray<'_>,
) -> Result<()> {
    if to.layout.is_empty() {
        return Ok(());
    }
    let lookup = Lookup {
        axis,
        len: from.layout.shape()[axis] as u64,
        stride: from.layout.byte_stride(axis) as i64,
        is_wide: indices.layout.size == size_of::<u64>(),
        is_signed,
    };
    let mut space = space(from, axis, indices, to);
    let (stream, memory) = (to.storage.stream, [from.access(), indices.access(), to.access()]);
    // SAFETY: the caller's promise, and `split` finds the words aligned.
    unsafe {
        if split(&mut space, lookup.stride, size_of::<Vector4<u32>>()) {
            return launch(stream, Gather::<Vector4<u32>>(lookup, PhantomData), space, memory);
        }
        with_word!(T, Word => {
            assert!(split(&mut space, lookup.stride, size_of::<Word>()), "elements are aligned");
            launch(stream, Gather::<Word>(lookup, PhantomData), space, memory)
        })
    }
}

/// The output's axes. Those along which the source and the output are both contiguous become part
/// of the element, so that a whole row can move in wide words.
fn space(
    from: &RawArray<'_>,
    axis: usize,
    indices: &RawArray<'_>,
    to: &RawArray<'_>,
) -> IterSpace<3> {
    let indexed = axis..axis + indices.layout.ndim();
    let (mut axes, mut size) = (Vec::new(), to.layout.size);
    for at in to.layout.by_stride() {
        let (source, index) = match at {
            _ if at < indexed.start => (from.layout.byte_stride(at), 0),
            _ if at < indexed.end => (0, indices.layout.byte_stride(at - axis)),
            _ => (from.layout.byte_stride(at + 1 - indexed.len()), 0),
        };
        let strides = [source, index, to.layout.byte_stride(at)].map(|stride| stride as i64);
        match to.layout.shape()[at] {
            1 => {}
            len if strides == [size as i64, 0, size as i64] => size *= len,
            len => axes.push(IterAxis { len: len as u64, strides }),
        }
    }
    let starts = [from.address(), indices.address(), to.address()];
    IterSpace { axes, starts, sizes: [size, indices.layout.size, size], primary: TO }
}

/// Splits the elements into words of `word` bytes, if those are aligned at every index of an axis
/// with this `stride`. Returns whether they are.
fn split(space: &mut IterSpace<3>, stride: i64, word: usize) -> bool {
    let size = space.sizes[TO] as u64;
    let strides = space.axes.iter().map(|axis| axis.strides[FROM] | axis.strides[TO]);
    let bits = strides.fold(stride, |all, one| all | one) as u64;
    if !(bits | size | space.starts[FROM] | space.starts[TO]).is_multiple_of(word as u64) {
        return false;
    }
    space.axes.push(IterAxis { len: size / word as u64, strides: [word as i64, 0, word as i64] });
    (space.sizes[FROM], space.sizes[TO]) = (word, word);
    true
}
