//! One lasting device for each stream on which another library calls an operator.
//!
//! That library's graphs hold the address of the device's error code, and replay at any time on any
//! stream. So a device is never dropped, and its failure is cleared only after a wait for the whole
//! GPU. Neither that wait nor the clearing uses the stream's handle, which may be dead by then.

use super::streams::PER_THREAD;
use crate::base::lock;
use crate::error::{Located, Result};
use crate::host::Device;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{LazyLock, Mutex};
use std::thread::{self, ThreadId};

/// A GPU's ordinal, a stream's number, and for the per-thread default stream its thread.
type Key = (usize, usize, Option<ThreadId>);

static DEVICES: LazyLock<Mutex<HashMap<Key, Device>>> = LazyLock::new(Mutex::default);

impl Device {
    /// The device for one call of an operator on another library's stream, such as PyTorch's or
    /// candle's. `stream` is a `CUstream` as an integer: 0 and 1 are the legacy default stream, and
    /// 2 is this thread's default stream.
    ///
    /// Each stream has one such device, which stays until the process ends. Getting it and dropping
    /// it never wait for the stream, and the library may be capturing the stream into a graph.
    ///
    /// # Errors
    ///
    /// If there is no such GPU. Outside a capture, also the failure of a kernel that has already
    /// run on any external stream, or in a graph captured from one. Those streams then work again.
    /// [`synchronize_external`] waits for such failures.
    ///
    /// # Safety
    ///
    /// - The stream is of that GPU's primary context. It is alive whenever the result, or a buffer
    ///   that was used on it, is used or dropped. For stream 2, only this thread does that.
    /// - A buffer that captured work uses is either made and dropped within the capture, or
    ///   outlives the graph and has no other use that conflicts with a replay.
    /// - A captured kernel that calls `grid::sync` does not run at the same time as another such
    ///   kernel of this stream.
    #[doc(alias("getCurrentCUDAStream", "ExternalStream"))]
    #[track_caller]
    pub unsafe fn external(ordinal: usize, stream: usize) -> Result<Self> {
        let key = (ordinal, stream.max(1), (stream == PER_THREAD).then(|| thread::current().id()));
        let mut devices = lock(&DEVICES);
        let device = match devices.entry(key) {
            Entry::Occupied(known) => known.into_mut(),
            // SAFETY: the caller's promise.
            Entry::Vacant(new) => new.insert(unsafe { Self::adopting(ordinal, stream) }.located()?),
        }
        .clone();
        let failed = devices.values().find(|it| it.queue().known_failure().is_some()).cloned();
        drop(devices);
        match failed {
            Some(failed) if !device.queue().stream.is_captured().located()? => {
                check(&failed).located().map(|()| device)
            }
            _ => Ok(device),
        }
    }
}

/// Waits for each GPU that has an [external](Device::external) stream, and prints what the kernels
/// on those streams printed. That includes the kernels in other libraries' graphs.
///
/// # Errors
///
/// A kernel's failure. If several streams have failed, later calls return the others. As with
/// `cudaDeviceSynchronize`, it is an error during a capture.
#[track_caller]
pub fn synchronize_external() -> Result<()> {
    let devices = Vec::from_iter(lock(&DEVICES).values().cloned());
    devices.iter().try_for_each(check).located()
}

fn check(device: &Device) -> Result<()> {
    let queue = device.queue();
    queue.check_after(|| queue.backend.gpu().expect("it has a CUDA stream").context.synchronize())
}
