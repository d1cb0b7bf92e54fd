//! Checks and waits on the host.

use crate::Result;
use bytemuck::Zeroable;
use kernel_runtime::storage::Storage;
use kernel_runtime::{Buffer, Element, Error, Stream};

/// Returns an error unless the buffer named `what` has the `wanted` length.
pub(crate) fn check_len(what: &str, len: usize, wanted: usize) -> Result<()> {
    if len == wanted {
        return Ok(());
    }
    Err(Error::Invalid(format!("`{what}` has {len} elements, but it must have {wanted}")))
}

/// Whether the buffer starts at a multiple of `bytes`.
pub(crate) fn is_aligned<T>(buffer: &Buffer<T, impl Storage>, bytes: usize) -> bool {
    buffer.access().as_device_ptr::<T>().address().is_multiple_of(bytes as u64)
}

/// Whether a layout with these sizes and strides surely has each element at an address of its own:
/// each axis steps over all of those with smaller strides. No size may be zero.
pub(crate) fn is_one_to_one<const N: usize>(mut axes: [(usize, usize); N]) -> bool {
    axes.sort_unstable_by_key(|&(_, stride)| stride);
    let mut span = 1_u128;
    axes.into_iter().filter(|&(size, _)| size > 1).all(|(size, stride)| {
        let steps_over = stride as u128 >= span;
        span += (size as u128 - 1) * stride as u128;
        steps_over
    })
}

/// Calls `queue` to fill the one-element buffer `result`, then waits and downloads the value.
pub(crate) fn fetch<T: Element + Zeroable>(
    stream: &Stream,
    mut result: Buffer<T>,
    queue: impl FnOnce(&mut Buffer<T>) -> Result<()>,
) -> Result<T> {
    if stream.is_recording() {
        let why = "can't return a value while recording a graph: call the `_into` form instead";
        return Err(Error::Invalid(why.into()));
    }
    queue(&mut result)?;
    let mut value = [T::zeroed()];
    stream.download(&result, &mut value)?;
    Ok(value[0])
}
