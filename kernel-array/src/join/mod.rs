//! Joining arrays, and padding one.

mod interleave;
mod pad;
mod parts;

pub use pad::{PadMode, PadWidth};

use crate::array::{Array, ArrayBase};
use crate::bits::Item;
use crate::error::{Result, bail};
use crate::layout::Layout;
use crate::raw::RawArray;
use crate::storage::Data;
use ndarray::{Axis, Dimension, Order};

/// Joins `arrays` along `axis`, into a new array in C order on the first one's stream.
///
/// ```
/// use kernel_array::{concatenate, prelude::*};
///
/// fn append_rows(a: &Array2<f32>, b: &Array2<f32>) -> Result<Array2<f32>, kernel_array::Error> {
///     concatenate(Axis(0), &[a.view(), b.view()])
/// }
/// ```
///
/// # Errors
///
/// If there are no arrays, there is no such axis, or the shapes differ along another axis.
#[doc(alias("cat", "hstack", "vstack", "append"))]
pub fn concatenate<T: Item, D: Dimension>(
    axis: Axis,
    arrays: &[ArrayBase<T, D, impl Data>],
) -> Result<Array<T, D>> {
    let parts: Vec<_> = arrays.iter().map(ArrayBase::raw).collect();
    check_shapes("concatenate", &parts, Some(axis.0))?;
    joined(axis.0, &parts)
}

/// Joins `arrays` of one shape along a new axis, into a new array in C order on the first one's
/// stream. `stack(Axis(1), &columns)` makes a table.
///
/// # Errors
///
/// If there are no arrays, their shapes differ, `axis` is greater than their number of axes, or they
/// have [`MAX_AXES`](crate::MAX_AXES) already.
#[doc(alias = "column_stack")]
pub fn stack<T: Item, D: Dimension>(
    axis: Axis,
    arrays: &[ArrayBase<T, D, impl Data>],
) -> Result<Array<T, D::Larger>> {
    let mut parts: Vec<_> = arrays.iter().map(ArrayBase::raw).collect();
    check_shapes("stack", &parts, None)?;
    for part in &mut parts {
        part.layout = part.layout.insert_axis(axis.0)?;
    }
    joined(axis.0, &parts)
}

/// Fails unless there are some parts, whose shapes differ only along the `free` axis.
fn check_shapes(action: &str, parts: &[RawArray<'_>], free: Option<usize>) -> Result<()> {
    let Some(first) = parts.first() else { bail!("can't {action} an empty list of arrays") };
    free.map(|axis| first.layout.len_of(axis)).transpose()?;
    let wanted = first.layout.shape();
    for (at, part) in parts.iter().enumerate() {
        let shape = part.layout.shape();
        let differs = |axis: usize| Some(axis) != free && shape[axis] != wanted[axis];
        if shape.len() != wanted.len() || (0..shape.len()).any(differs) {
            let along = free.map(|axis| format!(" along axis {axis}")).unwrap_or_default();
            bail!(
                "can't {action}{along}: array 0 has shape {wanted:?}, but array {at} has {shape:?}"
            );
        }
    }
    Ok(())
}

/// The parts must hold `T`s, and have been checked.
fn joined<T: Item, D>(axis: usize, parts: &[RawArray<'_>]) -> Result<Array<T, D>> {
    let mut shape = parts[0].layout.shape().to_vec();
    shape[axis] = parts.iter().map(|part| part.layout.shape()[axis]).fold(0, usize::saturating_add);
    let layout = Layout::ordered(&shape, Order::C, size_of::<T>())?;
    let mut result = Array::for_output(parts[0].storage.stream, layout)?;
    // SAFETY: the result is new, and has the joined shape.
    unsafe { parts::join::<T>(&result.raw_mut(), axis, parts)? };
    Ok(result)
}
