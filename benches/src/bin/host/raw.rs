//! The peer: bare driver calls, in the context that opening the device made current.
//!
//! Nothing is destroyed, since the process soon ends.

use cudarc::driver::sys;
use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;

macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: the benchmark's handles live to its end, and it orders its own use of memory.
        assert_eq!(unsafe { sys::$function($($argument),*) }, sys::CUresult::CUDA_SUCCESS)
    };
}

/// Like [`call!`], for a function that makes a handle.
macro_rules! make {
    ($function:ident($($argument:expr),*)) => {{
        let mut handle = null_mut();
        call!($function(&mut handle $(, $argument)*));
        handle
    }};
}

#[derive(Clone, Copy)]
pub struct Function(sys::CUfunction);

impl Function {
    /// A kernel in `twins.ptx`.
    pub fn twin(name: &CStr) -> Self {
        Self::load(include_str!("twins.ptx"), name)
    }

    pub fn load(ptx: &str, name: &CStr) -> Self {
        let ptx = CString::new(ptx).expect("PTX is text");
        let module = make!(cuModuleLoadData(ptx.as_ptr().cast()));
        Self(make!(cuModuleGetFunction(module, name.as_ptr())))
    }
}

pub struct Event(sys::CUevent);

impl Event {
    pub fn new() -> Self {
        Self(make!(cuEventCreate(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32)))
    }
}

pub struct Graph(sys::CUgraphExec);

pub struct Stream(sys::CUstream);

impl Stream {
    pub fn new() -> Self {
        Self(make!(cuStreamCreate(sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)))
    }

    /// The driver reads only as many bytes of each argument as the parameter has.
    #[inline]
    pub fn launch<const N: usize>(
        &self,
        f: Function,
        (blocks, threads): (u32, u32),
        args: [u64; N],
    ) {
        let mut values =
            args.each_ref().map(|arg| std::ptr::from_ref(arg).cast_mut().cast::<c_void>());
        let values = values.as_mut_ptr();
        call!(cuLaunchKernel(f.0, blocks, 1, 1, threads, 1, 1, 0, self.0, values, null_mut()));
    }

    /// Launches one of our kernels: the address of a context, then the arguments in one block.
    #[inline]
    pub fn launch_ours(&self, f: Function, threads: u32, context: u64, block: &[u64]) {
        // The last is for a kernel with a fast copy, and says to run that.
        let mut values = [&raw const context, block.as_ptr(), &1];
        let values = values.as_mut_ptr().cast();
        call!(cuLaunchKernel(f.0, 1, 1, 1, threads, 1, 1, 0, self.0, values, null_mut()));
    }

    pub fn upload(&self, from: u64, to: u64, bytes: usize) {
        call!(cuMemcpyHtoDAsync_v2(to, from as *const c_void, bytes, self.0));
    }

    pub fn download(&self, from: u64, to: u64, bytes: usize) {
        call!(cuMemcpyDtoHAsync_v2(to as *mut c_void, from, bytes, self.0));
    }

    pub fn allocate_and_free(&self, bytes: usize) {
        let mut address = 0;
        call!(cuMemAllocAsync(&mut address, bytes, self.0));
        call!(cuMemFreeAsync(address, self.0));
    }

    pub fn record(&self, event: &Event) {
        call!(cuEventRecord(event.0, self.0));
    }

    pub fn wait(&self, event: &Event) {
        call!(cuStreamWaitEvent(self.0, event.0, 0));
    }

    pub fn capture(&self, work: impl FnOnce()) -> Graph {
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        call!(cuStreamBeginCapture_v2(self.0, mode));
        work();
        let mut template = null_mut();
        call!(cuStreamEndCapture(self.0, &mut template));
        Graph(make!(cuGraphInstantiateWithFlags(template, 0)))
    }

    pub fn replay(&self, graph: &Graph) {
        call!(cuGraphLaunch(graph.0, self.0));
    }

    pub fn synchronize(&self) {
        call!(cuStreamSynchronize(self.0));
    }
}
