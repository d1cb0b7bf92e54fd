//! Where a device's time goes: the results of [`Stream::profile`], and named [`range`]s.

#[cfg(feature = "nvtx")]
mod nvtx;
mod table;
mod trace;

pub use crate::exec::profile::{KernelUsage, Kind, Profile, Row, Span};

use super::graph::recording::RecordedRange;
use super::{Stream, slow_path};
use crate::error::Error;
use crate::exec::profile::{self, OpenRange};
use std::fmt::Display;

impl Stream {
    /// Times each kernel, copy and fill that `work` queues, in replayed graphs too.
    ///
    /// That is all that this thread queues on any stream of this device, as library code does too.
    /// Other threads' work, and what other libraries queue through the driver, is left out. Profiles
    /// may nest, and the outer one then has the inner one's work too.
    ///
    /// It waits for this stream before `work`, and afterwards for each stream that was used. If
    /// `work` fails or panics, the profile ends at once, and what was queued still runs.
    ///
    /// ```
    /// # use kernel_runtime::{Device, Error};
    /// # let device = Device::simulator();
    /// let mut x = device.zeros::<f32>(1024)?;
    /// let profile = device.profile(|| (0..3).try_for_each(|_| device.fill(&mut x, 1.0)))?;
    /// println!("{profile}");
    /// assert_eq!((&*profile.rows()[0].name, profile.rows()[0].count), ("fill", 3));
    /// # Ok::<_, Error>(())
    /// ```
    ///
    /// # What a time includes
    ///
    /// A time is that between two CUDA events, so it needs no hardware counters. The stream is held
    /// back until the host has queued the work and both events. A time thus leaves out the host's
    /// launch call and any wait for another stream, but includes the GPU's own latency in starting
    /// the work and recording an event. A copy to or from the host is not held back, and includes
    /// the host's part in it.
    ///
    /// Profiling widens the gaps between operations, and runs a graph's nodes as separate launches.
    /// Use [`time`](Self::time) for the whole.
    ///
    /// # Errors
    ///
    /// The error of `work`, which may be any that ours converts to, or a kernel's failure on one of
    /// the streams. It is also an error while a graph is being recorded: profile its replay.
    #[doc(alias("cudaProfilerStart", "cuProfilerStart", "CUPTI", "nsys", "nvprof"))]
    #[track_caller]
    pub fn profile<E: From<Error>>(
        &self,
        work: impl FnOnce() -> Result<(), E>,
    ) -> Result<Profile, E> {
        profile::run(self.live_queue_for("profile")?, || slow_path::force(work))
    }
}

/// Runs `work`, and gives a name to all that this thread queues meanwhile. Ranges may nest.
///
/// A [`Profile`] has a total for each name and a span for each range. A graph keeps the ranges that
/// were opened while it was recorded, for profiles of its replays.
///
/// With the feature `nvtx`, the call is also an NVTX range, which Nsight Systems and Nsight Compute
/// show. Without it, and outside a profile or a recording, `name` is not even formatted.
///
/// ```
/// # use kernel_runtime::{Device, Error, profile::range};
/// # let device = Device::simulator();
/// let mut x = device.zeros::<f32>(1024)?;
/// let profile = device.profile(|| range("reset", || device.fill(&mut x, 0.0)))?;
/// assert_eq!(profile.ranges()[0].name, "reset");
/// # Ok::<_, Error>(())
/// ```
#[doc(alias("nvtxRangePush", "nvtxRangePushA", "nvtxRangePop", "NVTX"))]
pub fn range<R>(name: impl Display, work: impl FnOnce() -> R) -> R {
    #[cfg(feature = "nvtx")]
    let _pushed = nvtx::PushedRange::new(&name);
    let _open = slow_path::is_forced()
        .then(|| (OpenRange::new(Kind::Range, &name), RecordedRange::new(&name)));
    work()
}
