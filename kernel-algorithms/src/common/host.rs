//! Checks and waits on the host.

use crate::Result;
use bytemuck::Zeroable;
use kernel_runtime::{Buffer, Element, Error, Stream};

/// Returns an error unless the buffer named `what` has the `wanted` length.
pub(crate) fn check_len(what: &str, len: usize, wanted: usize) -> Result<()> {
    if len == wanted {
        return Ok(());
    }
    Err(Error::Invalid(format!("`{what}` has {len} elements, but it must have {wanted}")))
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
