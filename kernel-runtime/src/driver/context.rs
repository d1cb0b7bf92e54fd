//! Contexts, and which one is current.
//!
//! The current context belongs to the caller: to PyTorch it is the current device. So each call makes
//! ours current and then puts the caller's back. The exception is a thread that has none, which keeps
//! GPU 0's primary context. The CUDA runtime would give it the same, and launches are then faster.

use super::{CAPTURE, attribute, call, check, fetch, sys};
use crate::base::{DeviceInfo, lock};
use crate::error::Result;
use std::cell::Cell;
use std::ptr;

thread_local! {
    /// The context of ours that was last seen to be current. Other code may have changed it.
    static BOUND: Cell<sys::CUcontext> = const { Cell::new(ptr::null_mut()) };
}

/// Keeps a context current. It holds the one to put back, if that differs.
#[must_use]
pub(super) struct Current(Option<sys::CUcontext>);

impl Current {
    /// Puts the present context back after a call into cudarc, which leaves its own current.
    #[cfg(feature = "cudarc")]
    pub fn keep() -> Self {
        // SAFETY: the driver is started.
        Self(unsafe { fetch!(cuCtxGetCurrent()) }.ok())
    }
}

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        if let Some(callers) = self.0 {
            BOUND.set(ptr::null_mut());
            // SAFETY: it was current a moment ago, or is null. A failure means that it is dead.
            let _ = unsafe { sys::cuCtxSetCurrent(callers) };
        }
    }
}

/// A GPU's primary context and a memory pool. Both stay until the process ends, so that nothing
/// depends on the order of teardown.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Context {
    pub(super) raw: sys::CUcontext,
    /// Null on the virtual GPUs that have no pools.
    pub(super) pool: sys::CUmemoryPool,
    /// It is GPU 0's primary context.
    pub(super) is_default: bool,
    /// The GPU's memory is the host's.
    pub is_integrated: bool,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    /// `gpu` comes from [`gpus`].
    pub fn primary(gpu: &DeviceInfo) -> Result<Self> {
        let ordinal = gpu.ordinal.expect("a GPU has an ordinal") as i32;
        // SAFETY: the driver is started.
        unsafe {
            let device = fetch!(cuDeviceGet(ordinal))?;
            let raw = fetch!(cuDevicePrimaryCtxRetain(device))?;
            let is_integrated = attribute(device, sys::CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
            let mut context =
                Self { raw, pool: ptr::null_mut(), is_default: ordinal == 0, is_integrated };
            let _current = context.bind()?;
            if attribute(device, sys::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0 {
                let properties = sys::CUmemPoolProps {
                    alloc_type: sys::CU_MEM_ALLOCATION_TYPE_PINNED,
                    handle_types: 0,
                    location_type: sys::CU_MEM_LOCATION_TYPE_DEVICE,
                    location_id: ordinal,
                    reserved: [0; 9],
                };
                context.pool = fetch!(cuMemPoolCreate(&properties))?;
                // By default a pool hands its free memory back at every wait.
                let mut keep = u64::MAX;
                let threshold = sys::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
                call!(cuMemPoolSetAttribute(context.pool, threshold, (&raw mut keep).cast()))?;
            }
            Ok(context)
        }
    }

    /// Makes the context current. It asks each time, as other libraries may switch contexts too.
    #[inline]
    pub(super) fn bind(self) -> Result<Current> {
        // SAFETY: the context is never released.
        let callers = unsafe {
            let callers = fetch!(cuCtxGetCurrent())?;
            if callers != self.raw {
                call!(cuCtxSetCurrent(self.raw))?;
            }
            callers
        };
        BOUND.set(self.raw);
        let stays = callers == self.raw || callers.is_null() && self.is_default;
        Ok(Current((!stays).then_some(callers)))
    }

    /// Runs a driver call that refuses to work under another context. That spares a launch the
    /// question of which one is current.
    #[inline]
    pub(super) fn within(
        self,
        mut call: impl FnMut() -> sys::CUresult,
        operation: &'static str,
    ) -> Result<()> {
        if BOUND.get() == self.raw {
            let result = call();
            if !matches!(result, sys::CUDA_ERROR_INVALID_CONTEXT | sys::CUDA_ERROR_INVALID_HANDLE) {
                return check(result, operation);
            }
        }
        let _current = self.bind()?;
        check(call(), operation)
    }

    pub fn stack_size(self) -> Result<usize> {
        let _current = self.bind()?;
        // SAFETY: the context is current.
        unsafe { fetch!(cuCtxGetLimit(sys::CU_LIMIT_STACK_SIZE)) }
    }

    pub fn set_stack_size(self, bytes: usize) -> Result<()> {
        let _no_capture = lock(&CAPTURE);
        let _current = self.bind()?;
        // SAFETY: the driver checks the value.
        unsafe { call!(cuCtxSetLimit(sys::CU_LIMIT_STACK_SIZE, bytes)) }
    }
}
