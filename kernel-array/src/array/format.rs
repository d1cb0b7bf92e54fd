//! `Debug`, which downloads only the elements that it shows.

use super::{Array, ArrayBase};
use crate::bits::Item;
use crate::elementwise::copy;
use crate::error::Result;
use crate::layout::Layout;
use crate::raw::allocate;
use crate::storage::Data;
use ndarray::{Dimension, Order, Slice};
use std::fmt;

/// An array with more elements than this is abridged.
const WHOLE: usize = 500;

/// How many elements are shown at each end of an abridged axis.
const EDGE: usize = 3;

impl<T: Item + fmt::Debug, D: Dimension, S: Data> fmt::Debug for ArrayBase<T, D, S> {
    /// Waits for the elements. If that fails, the error is shown instead, and no later wait returns
    /// it. A large array shows only the ends of each axis, unless the format is `{:#?}`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let abridged = self.len() > WHOLE && !f.alternate();
        let shown = |&len: &usize| if abridged { len.min(2 * EDGE) } else { len };
        let shown: Vec<_> = self.shape().iter().map(shown).collect();
        match self.edges(&shown) {
            Ok(values) if values.is_empty() => f.write_str("[]")?,
            Ok(values) => nested(f, &values, self.shape(), &shown, 1)?,
            Err(error) => write!(f, "<{error}>")?,
        }
        let device = self.stream().info();
        write!(f, ", shape={:?}, strides={:?}, on {device}", self.shape(), self.strides())
    }
}

impl<T: Item, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// The array's corners, joined into one of shape `shown`.
    fn edges(&self, shown: &[usize]) -> Result<Vec<T>> {
        if shown == self.shape() {
            return self.to_vec();
        }
        let layout = Layout::ordered(shown, Order::C, size_of::<T>())?;
        let mut joined = Array::<T, D>::for_output(self.stream(), layout)?;
        let cut: Vec<_> = (0..shown.len()).filter(|&at| shown[at] < self.shape()[at]).collect();
        let ends = [Slice::from(..EDGE), Slice::from(-(EDGE as isize)..)];
        for corner in 0..1 << cut.len() {
            let (mut to, mut from) = (joined.raw_mut(), self.raw());
            for (bit, &axis) in cut.iter().enumerate() {
                to.layout = to.layout.slice_axis(axis, ends[corner >> bit & 1])?;
                from.layout = from.layout.slice_axis(axis, ends[corner >> bit & 1])?;
            }
            copy::assign(&to, &from, allocate::<T>)?;
        }
        joined.to_vec()
    }
}

fn nested<T: fmt::Debug>(
    f: &mut fmt::Formatter<'_>,
    values: &[T],
    shape: &[usize],
    shown: &[usize],
    depth: usize,
) -> fmt::Result {
    let Some((&count, inner)) = shown.split_first() else { return values[0].fmt(f) };
    let gap = match inner.len() {
        0 => ", ".into(),
        lines => format!(",{}{}", "\n".repeat(lines), " ".repeat(depth)),
    };
    for (at, part) in values.chunks(values.len() / count).enumerate() {
        f.write_str(if at == 0 { "[" } else { &gap })?;
        if at == EDGE && count < shape[0] {
            write!(f, "...{gap}")?;
        }
        nested(f, part, &shape[1..], inner, depth + 1)?;
    }
    f.write_str("]")
}
