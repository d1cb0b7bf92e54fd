//! A CUDA graph of whatever is queued on a raw stream, such as cuBLAS's kernels.

use cudarc::driver::sys;
use kernel_benches::Outcome;
use std::ptr::null_mut;

pub struct Captured {
    graph: sys::CUgraphExec,
    stream: sys::CUstream,
}

impl Captured {
    /// # Safety
    ///
    /// `stream` and the memory of `work` must outlive the result and its replays.
    pub unsafe fn new(
        stream: usize,
        work: impl FnOnce() -> Outcome,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let (stream, mut recorded, mut graph) = (stream as sys::CUstream, null_mut(), null_mut());
        // SAFETY: the caller's promise.
        unsafe {
            sys::cuStreamBeginCapture_v2(
                stream,
                sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED,
            )
            .result()?;
            let queued = work();
            sys::cuStreamEndCapture(stream, &mut recorded).result()?;
            queued?;
            sys::cuGraphInstantiateWithFlags(&mut graph, recorded, 0).result()?;
            sys::cuGraphDestroy(recorded).result()?;
        }
        Ok(Self { graph, stream })
    }

    pub fn replay(&self) -> Outcome {
        // SAFETY: the promise to `new`.
        Ok(unsafe { sys::cuGraphLaunch(self.graph, self.stream) }.result()?)
    }
}

impl Drop for Captured {
    fn drop(&mut self) {
        // SAFETY: the driver frees it once its replays have ended.
        unsafe { sys::cuGraphExecDestroy(self.graph) };
    }
}
