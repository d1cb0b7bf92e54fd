//! The CUDA driver, behind owning types. No code outside this folder holds a raw handle.
//!
//! Nothing here runs before [`version`] has found a driver of CUDA 12.0 or later.

#[cfg(feature = "cudarc")]
mod bridge;
mod context;
mod link;
mod memory;
mod module;
mod shared;
mod stream;
mod sys;
mod tensor_map;

#[cfg(feature = "cudarc")]
pub(crate) use bridge::CudarcArg;
pub(crate) use context::Context;
pub(crate) use memory::HostMemory;
pub(crate) use module::{Function, Module};
#[cfg(feature = "dlpack")]
pub(crate) use shared::MemoryLocation;
pub(crate) use shared::despite_capture;
pub(crate) use stream::{Event, Graph, Stream};

use crate::Dim3;
use crate::base::DeviceInfo;
use crate::error::{DriverError, Error, Result};
use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::{LazyLock, Mutex};

const OLDEST_DRIVER: u32 = 12000;

const STUB: &str = "the `libcuda.so.1` that was loaded is the CUDA toolkit's stub, which hides any GPU; \
                    take its `stubs` folder off `LD_LIBRARY_PATH`, or set `KERNEL_DEVICE=sim`";

/// Calls a driver function, and names it in the error.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::check(sys::$function($($argument),*), stringify!($function))
    };
}

/// Like [`call!`], for a function whose first parameter receives the result.
macro_rules! fetch {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut out = std::mem::MaybeUninit::uninit();
        call!($function(out.as_mut_ptr() $(, $argument)*)).map(|()| out.assume_init())
    }};
}
use {call, fetch};

#[inline]
fn check(result: sys::CUresult, operation: &'static str) -> Result<()> {
    if result == sys::CUDA_SUCCESS { Ok(()) } else { Err(failure(result, operation)) }
}

#[cold]
fn failure(result: sys::CUresult, operation: &'static str) -> Error {
    let text = |get: unsafe fn(sys::CUresult, *mut *const c_char) -> sys::CUresult| {
        let mut text = ptr::null();
        // SAFETY: the driver gives a static C string, or leaves the pointer null.
        unsafe {
            let _ = get(result, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    };
    Error::Driver(Box::new(DriverError {
        code: result,
        name: text(sys::cuGetErrorName).unwrap_or_else(|| format!("error {result}")),
        description: text(sys::cuGetErrorString).unwrap_or_default(),
        operation: operation.trim_end_matches("_v2"),
        location: std::panic::Location::caller(),
        log: None,
    }))
}

/// The version of the started driver, or `None` if there is no driver or it sees no GPU.
fn version() -> Result<Option<u32>> {
    static VERSION: LazyLock<Result<Option<u32>>> = LazyLock::new(|| {
        if !sys::is_installed() {
            return Ok(None);
        }
        // SAFETY: the library is present, and every release has these two functions.
        let version = unsafe {
            match sys::cuInit(0) {
                sys::CUDA_ERROR_NO_DEVICE => return Ok(None),
                sys::CUDA_ERROR_STUB_LIBRARY => return Err(Error::Unsupported(STUB.into())),
                result => check(result, "cuInit")?,
            }
            fetch!(cuDriverGetVersion())? as u32
        };
        if version < OLDEST_DRIVER {
            return Err(Error::Unsupported(format!(
                "the NVIDIA driver supports CUDA {}, but {} or later is needed; update the driver",
                release(version),
                release(OLDEST_DRIVER)
            )));
        }
        Ok(Some(version))
    });
    VERSION.clone()
}

/// A driver version as people write it, such as 12.4.
pub(crate) fn release(version: u32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

/// Why [`gpus`] is empty.
pub(crate) fn absence() -> &'static str {
    if sys::is_installed() {
        "the NVIDIA driver sees no GPU"
    } else {
        "no NVIDIA driver is installed"
    }
}

/// Describes each GPU, without making a context on it.
pub(crate) fn gpus() -> Result<Vec<DeviceInfo>> {
    let Some(driver) = version()? else { return Ok(Vec::new()) };
    // SAFETY: the driver is started.
    let count = unsafe { fetch!(cuDeviceGetCount()) }?;
    (0..count).map(|ordinal| describe(ordinal, driver)).collect()
}

fn attribute(device: sys::CUdevice, attribute: u32) -> Result<u32> {
    // SAFETY: the driver is started, and checks both arguments.
    Ok(unsafe { fetch!(cuDeviceGetAttribute(attribute, device)) }? as u32)
}

fn describe(ordinal: i32, driver: u32) -> Result<DeviceInfo> {
    let mut name = [0_u8; 256];
    // SAFETY: the driver is started, and `name` has room for the length given and a terminator.
    let (device, memory) = unsafe {
        let device = fetch!(cuDeviceGet(ordinal))?;
        call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        (device, fetch!(cuDeviceTotalMem_v2(device))?)
    };
    let get = |which| attribute(device, which);
    Ok(DeviceInfo {
        ordinal: Some(ordinal as usize),
        name: text_in(&name),
        arch: get(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
            + get(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        driver: Some(driver),
        memory,
        multiprocessors: get(sys::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        max_threads_per_multiprocessor: get(
            sys::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
        )?,
        max_threads_per_block: get(sys::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        max_block: Dim3::new(
            get(sys::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            get(sys::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            get(sys::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ),
        max_grid: Dim3::new(
            get(sys::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            get(sys::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
            get(sys::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
        ),
        max_shared_per_block: get(sys::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
            as usize,
        l2_cache: get(sys::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize,
        managed_memory: get(sys::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)? != 0,
    })
}

/// The C string at the start of `bytes`.
fn text_in(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// Without the feature, no argument is cudarc's.
#[cfg(not(feature = "cudarc"))]
#[derive(Clone, Copy)]
pub(crate) struct CudarcArg<'a>(std::convert::Infallible, std::marker::PhantomData<&'a ()>);

#[cfg(not(feature = "cudarc"))]
impl CudarcArg<'_> {
    pub fn ordinal(self) -> usize {
        match self.0 {}
    }

    pub fn stream_in_context_of(self, _: &Stream) -> Option<Stream> {
        match self.0 {}
    }

    pub fn record_end_of_use(self, _: &Stream) {}
}

/// Held during a stream capture, which a wait for the whole context would invalidate.
static CAPTURE: Mutex<()> = Mutex::new(());
