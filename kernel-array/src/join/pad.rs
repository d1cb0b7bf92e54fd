//! Padding. The border of each mode is a view of the array: reversed, shifted or broadcast.

use super::parts::join;
use crate::array::{Array, ArrayBase};
use crate::bits::Item;
use crate::elementwise::copy::assign;
use crate::error::{Result, bail};
use crate::layout::Layout;
use crate::raw::{RawArray, allocate};
use crate::storage::Data;
use ndarray::{Dimension, Order, Slice};
use std::ops::Range;

/// What [`pad`](ArrayBase::pad) puts around an array. Each example pads `1 2 3` by two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PadMode<T> {
    /// One value: `0 0 1 2 3 0 0`.
    Constant(T),
    /// The nearest element: `1 1 1 2 3 3 3`.
    Edge,
    /// The mirror image about the last element: `3 2 1 2 3 2 1`.
    Reflect,
    /// The mirror image about the edge: `2 1 1 2 3 3 2`.
    Symmetric,
    /// The elements from the other end: `2 3 1 2 3 1 2`.
    Wrap,
}

/// How many elements [`pad`](ArrayBase::pad) adds.
///
/// | Width | Adds |
/// |---|---|
/// | `2` | Two at both ends of every axis |
/// | `(1, 2)` | One before and two after, on every axis |
/// | `[(0, 0), (1, 2)]`, or a slice | A pair for each axis |
pub trait PadWidth: sealed::PadWidth {}

mod sealed {
    pub trait PadWidth {
        fn pairs(self, ndim: usize) -> Vec<(usize, usize)>;
    }
}

macro_rules! widths {
    ($([$($generics:tt)*] $type:ty, |$width:ident, $ndim:pat_param| $pairs:expr;)*) => {$(
        impl<$($generics)*> PadWidth for $type {}

        impl<$($generics)*> sealed::PadWidth for $type {
            fn pairs(self, $ndim: usize) -> Vec<(usize, usize)> {
                let $width = self;
                $pairs
            }
        }
    )*};
}

widths! {
    [] usize, |width, ndim| vec![(width, width); ndim];
    [] (usize, usize), |pair, ndim| vec![pair; ndim];
    [] &[(usize, usize)], |pairs, _| pairs.into();
    [const N: usize] [(usize, usize); N], |pairs, _| pairs.into();
    [const N: usize] &[(usize, usize); N], |pairs, _| pairs.into();
}

impl<T: Item, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// A copy in C order, with a border of this `width`. A border that is wider than the array
    /// repeats its pattern.
    ///
    /// # Errors
    ///
    /// If a list of widths does not have a pair for each axis, the size overflows, or a mode other
    /// than [`PadMode::Constant`] would extend an empty axis.
    pub fn pad(&self, width: impl PadWidth, mode: PadMode<T>) -> Result<Array<T, D>> {
        let (stream, widths) = (self.stream(), width.pairs(self.ndim()));
        let shape = padded_shape(self.shape(), &widths, matches!(mode, PadMode::Constant(_)))?;
        let mut result =
            Array::for_output(stream, Layout::ordered(&shape, Order::C, size_of::<T>())?)?;
        let Some(last) = widths.iter().rposition(|&width| width != (0, 0)) else {
            result.assign(self)?;
            return Ok(result);
        };
        let value;
        let mode = match mode {
            PadMode::Constant(constant) => {
                value = Array::from_elem(stream, (), constant)?;
                PadMode::Constant(value.raw())
            }
            PadMode::Edge => PadMode::Edge,
            PadMode::Reflect => PadMode::Reflect,
            PadMode::Symmetric => PadMode::Symmetric,
            PadMode::Wrap => PadMode::Wrap,
        };
        // From the last axis to the first, each extends all that is written so far.
        let to = result.raw_mut();
        let inside = |axis: usize| widths[axis].0..widths[axis].0 + self.shape()[axis];
        for axis in (0..=last).rev() {
            let narrow = |layout: Layout, outer| layout.range(outer, inside(outer));
            let region = to.with((0..axis).try_fold(to.layout, narrow)?);
            // SAFETY: the result is new. The region is the array's shape up to `axis`, and the
            // result's from there on.
            unsafe {
                extend::<T>(&region, axis, inside(axis), (axis == last).then(|| self.raw()), mode)?
            };
        }
        Ok(result)
    }
}

fn padded_shape(
    shape: &[usize],
    widths: &[(usize, usize)],
    is_constant: bool,
) -> Result<Vec<usize>> {
    if widths.len() != shape.len() {
        bail!("widths {widths:?} must have a pair for each axis of shape {shape:?}");
    }
    let padded = |(axis, &(before, after)): (usize, &(usize, usize))| match shape[axis] {
        0 if !is_constant && (before, after) != (0, 0) => {
            bail!("axis {axis} of shape {shape:?} is empty, so only a constant can pad it")
        }
        len => Ok(len.saturating_add(before).saturating_add(after)),
    };
    widths.iter().enumerate().map(padded).collect()
}

/// Fills `to` on both sides of `inside` along `axis`. With a `source`, it also copies that inside.
///
/// # Safety
///
/// All must hold `T`s, and `to` must overlap neither itself nor the others. `source` must have the
/// shape of the inside.
unsafe fn extend<T: Item>(
    to: &RawArray<'_>,
    axis: usize,
    inside: Range<usize>,
    source: Option<RawArray<'_>>,
    mode: PadMode<RawArray<'_>>,
) -> Result<()> {
    let (len, total) = (inside.len(), to.layout.shape()[axis]);
    if to.layout.is_empty() || len == total {
        return Ok(());
    }
    let part = |range: Range<usize>| to.layout.range(axis, range).map(|layout| to.with(layout));
    let centre = source.unwrap_or(part(inside.clone())?.read_only());
    let [before, after] = borders(&centre, axis, [inside.start, total - inside.end], mode)?;
    let mut start = inside.start - before.layout.shape()[axis];
    let mut end = inside.end + after.layout.shape()[axis];
    if source.is_some() {
        // SAFETY: the caller's promise, and the borders are views of the source or the constant.
        unsafe { join::<T>(&part(start..end)?, axis, &[before, centre, after])? };
    } else {
        assign(&part(start..inside.start)?, &before, allocate::<T>)?;
        assign(&part(inside.end..end)?, &after, allocate::<T>)?;
    }

    // The rest is periodic. Each copy takes all the whole periods so far, so few are needed.
    while end - start < total {
        let period = match mode {
            PadMode::Reflect => 2 * len - 2,
            PadMode::Symmetric => 2 * len,
            _ => len,
        };
        let shift = (end - start) / period * period;
        let (target, from) = if start > 0 {
            let target = start.saturating_sub(shift)..start;
            (target.clone(), target.start + shift)
        } else {
            (end..total.min(end + shift), end - shift)
        };
        assign(
            &part(target.clone())?,
            &part(from..from + target.len())?.read_only(),
            allocate::<T>,
        )?;
        (start, end) = (start.min(target.start), end.max(target.end));
    }
    Ok(())
}

/// Views of what comes before and after `centre`. They are narrower than `widths` where the mode
/// runs out of elements.
fn borders<'a>(
    centre: &RawArray<'a>,
    axis: usize,
    widths: [usize; 2],
    mode: PadMode<RawArray<'a>>,
) -> Result<[RawArray<'a>; 2]> {
    let len = centre.layout.shape()[axis];
    let border = |side: usize| {
        // The `count` elements at one end, after `skip` others.
        let end = |side: usize, skip: usize, count: usize| {
            let count = count.min(len - skip);
            let start = if side == 0 { skip } else { len - skip - count };
            centre.layout.range(axis, start..start + count)
        };
        let mirrored =
            |skip| end(side, skip, widths[side])?.slice_axis(axis, Slice::new(0, None, -1));
        let mut shape = centre.layout.shape().to_vec();
        shape[axis] = widths[side];
        let layout = match mode {
            PadMode::Constant(value) => {
                return value.layout.broadcast(&shape).map(|all| value.with(all));
            }
            PadMode::Reflect if len > 1 => mirrored(1),
            PadMode::Edge | PadMode::Reflect => end(side, 0, 1)?.broadcast(&shape),
            PadMode::Symmetric => mirrored(0),
            PadMode::Wrap => end(1 - side, 0, widths[side]),
        };
        layout.map(|layout| centre.with(layout))
    };
    Ok([border(0)?, border(1)?])
}
