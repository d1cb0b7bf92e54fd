//! Copies between the host and a device's memory.

use super::allocation::{Access, Mode};
use super::backend::{BackendStream, Kind};
use super::queue::{Queue, Work};
use super::{hazards, profile};
use crate::Violation;
use crate::error::{Error, Located, Result};
use std::mem::MaybeUninit;
use std::panic::Location;
use std::sync::Arc;

/// How much of a copy between a simulator and another device is on the host at a time.
const CHUNK_BYTES: usize = 16 << 20;

/// Queues a copy of `data` to memory of the queue's device.
pub(crate) fn write(queue: &Arc<Queue>, data: &[u8], to: Access<'_>) -> Result<()> {
    if data.is_empty() {
        return Ok(());
    }
    queue.submit(Work::Other, [to.to(Mode::Replace)], |stream| {
        profile::transfer(queue, "upload", data.len(), || stream.upload(data, to))
    })
}

/// Fills `to` from memory of the queue's device, and waits for the queue.
#[track_caller]
pub(crate) fn read(queue: &Arc<Queue>, from: Access<'_>, to: &mut [MaybeUninit<u8>]) -> Result<()> {
    if to.is_empty() {
        return Ok(());
    }
    // A failure on a stream that wrote the bytes is best told by that stream.
    for (writer, sequence) in hazards::pending(from)? {
        if !Arc::ptr_eq(&writer, queue) {
            writer.wait_for(sequence).located()?;
        }
    }
    let download = |stream: &BackendStream| {
        profile::transfer(queue, "download", to.len(), || stream.download(from, to))
    };
    queue.submit(Work::Copy, [from], download).located()?;
    queue.wait().located()?;
    check_written(from)
}

/// On a simulator with checks, the error for a host read of bytes that nothing wrote.
#[track_caller]
pub(crate) fn check_written(access: Access<'_>) -> Result<()> {
    if let Kind::Simulated(simulated) = &access.allocation.backend.kind
        && simulated.settings.checks
        && let Some(memory) = access.allocation.backing.simulated()
        && let Some(byte) = memory.first_unwritten(access.start..access.end)
    {
        let index = (byte - access.start) / access.element;
        let violation = Violation::unwritten_download(index, Location::caller());
        return Err(Error::Violation(Box::new(violation)));
    }
    Ok(())
}

/// Copies through the host, between devices that can't reach each other.
pub(crate) fn copy_via_host(from: Access<'_>, to: Access<'_>) -> Result<()> {
    let (source, target) = (from.allocation.history.home(), to.allocation.history.home());
    // Whole elements, so that a failure half way leaves none torn.
    let step = CHUNK_BYTES.next_multiple_of(from.element);
    let mut bytes = Box::new_uninit_slice(step.min(to.len()));
    for start in (0..to.len()).step_by(step) {
        let part = start..to.len().min(start + step);
        let bytes = &mut bytes[..part.len()];
        read(&source, from.narrow(part.clone()), bytes)?;
        // SAFETY: `read` filled them.
        write(&target, unsafe { bytes.assume_init_ref() }, to.narrow(part))?;
    }
    Ok(())
}
