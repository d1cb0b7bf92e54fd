//! Strided copies. They move words of 1 to 16 bytes, so five kernels serve every element type.

use super::accessor::{Accessor, Read, Write};
use super::kernel::launch;
use super::launch::WithAccessors;
use super::prepare::{OperandInfo, Prepared, Role, prepare};
use crate::bits::Item;
use crate::error::Result;
use crate::layout::Layout;
use crate::offset::IterAxis;
use crate::raw::{Allocate, RawArray, Scratch};
use kernel_runtime::{Stream, Vector4};
use ndarray::Order;

/// Sets `to` from `from`, which has the same element type and is broadcast.
pub(crate) fn assign(to: &RawArray<'_>, from: &RawArray<'_>, allocate: Allocate) -> Result<()> {
    from.layout.broadcast(to.layout.shape())?;
    let from = OperandInfo { raw: *from, role: Role::Input, core_ndim: 0, allocate };
    prepare([from, OperandInfo::plain(*to, Role::Output)], &|mut prepared| {
        let space = &mut prepared.space;
        let size = space.sizes[0] as u64;
        let word = 1 << (size | space.starts[0] | space.starts[1] | 16).trailing_zeros();
        space.axes.push(IterAxis { len: size / word, strides: [word as i64; 2] });
        space.sizes = [word as usize; 2];
        match word {
            1 => words::<u8>(prepared),
            2 => words::<u16>(prepared),
            4 => words::<u32>(prepared),
            8 => words::<u64>(prepared),
            _ => words::<Vector4<u32>>(prepared),
        }
    })
}

fn words<W: Item>(Prepared { stream, space, layouts, memory }: Prepared<'_, 2>) -> Result<()> {
    let accessors = (Read::<W>::new(&layouts[0]), Write::<W, false>::new(&layouts[1]));
    // SAFETY: `prepare` made the space, and `assign` split its elements into aligned words.
    unsafe {
        launch(stream, WithAccessors(accessors, |from: W, to: &mut W| *to = from), space, memory)
    }
}

/// Copies `from`, but stores each broadcast element once. The result broadcasts to the shape of
/// `from`.
pub(super) fn snapshot(
    stream: &Stream,
    from: &RawArray<'_>,
    allocate: Allocate,
) -> Result<Scratch> {
    let from = from.with(from.layout.without_repeats());
    let layout = Layout::packed(from.layout.shape(), from.layout.by_stride(), from.layout.size)?;
    let mut copy = Scratch::new(stream, layout, allocate)?;
    assign(&copy.raw_mut(stream), &from, allocate)?;
    Ok(copy)
}

/// Copies `from` into the standard layout.
pub(crate) fn in_c_order(
    stream: &Stream,
    from: &RawArray<'_>,
    allocate: Allocate,
) -> Result<Scratch> {
    let layout = Layout::ordered(from.layout.shape(), Order::C, from.layout.size)?;
    let mut copy = Scratch::new(stream, layout, allocate)?;
    assign(&copy.raw_mut(stream), from, allocate)?;
    Ok(copy)
}
