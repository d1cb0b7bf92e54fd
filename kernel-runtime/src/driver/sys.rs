//! The part of the CUDA driver API that the runtime calls, under the names of `cuda.h`.
//!
//! It is declared here, and not taken from cudarc, so that no `nvcc` on `PATH` matters and a
//! program may use any version of cudarc beside it. All of it is in CUDA 12.0, unless it says so.

#![allow(non_snake_case, clippy::too_many_arguments)]

use libloading::Library;
use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

pub type CUresult = u32;
pub type CUdevice = i32;
pub type CUdeviceptr = u64;
pub type CUcontext = *mut c_void;
pub type CUevent = *mut c_void;
pub type CUfunction = *mut c_void;
pub type CUgraph = *mut c_void;
pub type CUgraphExec = *mut c_void;
pub type CUlinkState = *mut c_void;
pub type CUmemoryPool = *mut c_void;
pub type CUmodule = *mut c_void;
pub type CUstream = *mut c_void;

pub const CUDA_SUCCESS: u32 = 0;
pub const CUDA_ERROR_INVALID_VALUE: u32 = 1;
pub const CUDA_ERROR_STUB_LIBRARY: u32 = 34;
pub const CUDA_ERROR_NO_DEVICE: u32 = 100;
pub const CUDA_ERROR_INVALID_CONTEXT: u32 = 201;
pub const CUDA_ERROR_INVALID_HANDLE: u32 = 400;
pub const CUDA_ERROR_NOT_FOUND: u32 = 500;
pub const CUDA_ERROR_NOT_READY: u32 = 600;
pub const CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: u32 = 1;
pub const CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X: u32 = 2;
pub const CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: u32 = 3;
pub const CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: u32 = 4;
pub const CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: u32 = 5;
pub const CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: u32 = 6;
pub const CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: u32 = 7;
pub const CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: u32 = 16;
pub const CU_DEVICE_ATTRIBUTE_INTEGRATED: u32 = 18;
pub const CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: u32 = 38;
pub const CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: u32 = 39;
pub const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: u32 = 75;
pub const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: u32 = 76;
pub const CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS: u32 = 89;
pub const CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: u32 = 97;
pub const CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: u32 = 115;
pub const CU_EVENT_BLOCKING_SYNC: u32 = 1;
pub const CU_EVENT_DEFAULT: u32 = 0;
pub const CU_EVENT_DISABLE_TIMING: u32 = 2;
pub const CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: u32 = 0;
pub const CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: u32 = 1;
pub const CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES: u32 = 2;
pub const CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: u32 = 3;
pub const CU_FUNC_ATTRIBUTE_NUM_REGS: u32 = 4;
pub const CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;
pub const CU_JIT_ERROR_LOG_BUFFER: u32 = 5;
pub const CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;
pub const CU_JIT_GENERATE_DEBUG_INFO: u32 = 11;
pub const CU_JIT_GENERATE_LINE_INFO: u32 = 13;
pub const CU_JIT_INPUT_CUBIN: u32 = 0;
pub const CU_JIT_INPUT_FATBINARY: u32 = 2;
pub const CU_JIT_INPUT_PTX: u32 = 1;
pub const CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION: u32 = 4;
pub const CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;
pub const CU_LIMIT_STACK_SIZE: u32 = 0;
pub const CU_MEM_ALLOCATION_TYPE_PINNED: u32 = 1;
pub const CU_MEM_ATTACH_GLOBAL: u32 = 1;
pub const CU_MEM_LOCATION_TYPE_DEVICE: u32 = 1;
pub const CU_MEMHOSTALLOC_DEVICEMAP: u32 = 2;
pub const CU_MEMHOSTALLOC_PORTABLE: u32 = 1;
pub const CU_MEMORYTYPE_HOST: u32 = 1;
pub const CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: u32 = 4;
pub const CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: u32 = 5;
pub const CU_MEMPOOL_ATTR_USED_MEM_CURRENT: u32 = 7;
pub const CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: u32 = 9;
pub const CU_POINTER_ATTRIBUTE_IS_MANAGED: u32 = 8;
pub const CU_POINTER_ATTRIBUTE_MEMORY_TYPE: u32 = 2;
pub const CU_STREAM_CAPTURE_MODE_RELAXED: u32 = 2;
pub const CU_STREAM_CAPTURE_STATUS_NONE: u32 = 0;
pub const CU_STREAM_NON_BLOCKING: u32 = 1;
pub const CU_TENSOR_MAP_DATA_TYPE_UINT16: u32 = 1;
pub const CU_TENSOR_MAP_DATA_TYPE_UINT32: u32 = 2;
pub const CU_TENSOR_MAP_DATA_TYPE_UINT64: u32 = 4;
pub const CU_TENSOR_MAP_DATA_TYPE_UINT8: u32 = 0;
pub const CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE: u32 = 0;
pub const CU_TENSOR_MAP_INTERLEAVE_NONE: u32 = 0;
pub const CU_TENSOR_MAP_L2_PROMOTION_L2_128B: u32 = 2;
pub const CU_TENSOR_MAP_SWIZZLE_128B: u32 = 3;
pub const CU_TENSOR_MAP_SWIZZLE_32B: u32 = 1;
pub const CU_TENSOR_MAP_SWIZZLE_64B: u32 = 2;
pub const CU_TENSOR_MAP_SWIZZLE_NONE: u32 = 0;

#[repr(C)]
pub struct CUmemPoolProps {
    pub alloc_type: u32,
    pub handle_types: u32,
    pub location_type: u32,
    pub location_id: i32,
    /// Later releases give some of it a meaning, in which zero is the default.
    pub reserved: [u64; 9],
}

#[repr(C)]
pub struct CUlaunchAttribute {
    pub id: u32,
    pub padding: u32,
    /// The start of a union of 64 bytes.
    pub value: [u32; 3],
    pub rest: [u32; 13],
    pub alignment: [u64; 0],
}

#[repr(C)]
pub struct CUlaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub stream: CUstream,
    pub attributes: *const CUlaunchAttribute,
    pub attribute_count: u32,
}

#[repr(C, align(128))]
pub struct CUtensorMap(pub [u64; 16]);

/// A result and two nodes.
pub type CUgraphExecUpdateResultInfo = [usize; 3];

static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| {
    // SAFETY: the driver's initialisers are sound to run at any time.
    unsafe { Library::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" }) }.ok()
});

pub fn is_installed() -> bool {
    LIBRARY.is_some()
}

/// Each function is looked up on its first call. One that the driver lacks gives
/// [`CUDA_ERROR_NOT_FOUND`].
macro_rules! functions {
    ($($(#[$meta:meta])* $name:ident($($argument:ident: $type:ty),*);)*) => {$(
        $(#[$meta])*
        ///
        /// # Safety
        ///
        /// The arguments are as the driver's documentation asks.
        #[inline]
        pub unsafe fn $name($($argument: $type),*) -> CUresult {
            type Function = unsafe extern "system" fn($($type),*) -> CUresult;
            static FUNCTION: LazyLock<Option<Function>> = LazyLock::new(|| {
                // SAFETY: the type is that of the header, and the library is never unloaded.
                unsafe { LIBRARY.as_ref()?.get(stringify!($name)) }.ok().map(|symbol| *symbol)
            });
            // SAFETY: the caller's promise.
            FUNCTION.map_or(CUDA_ERROR_NOT_FOUND, |function| unsafe { function($($argument),*) })
        }
    )*};
}

functions! {
    cuInit(flags: u32);
    cuDriverGetVersion(version: *mut i32);
    cuGetErrorName(error: CUresult, text: *mut *const c_char);
    cuGetErrorString(error: CUresult, text: *mut *const c_char);

    cuDeviceGetCount(count: *mut i32);
    cuDeviceGet(device: *mut CUdevice, ordinal: i32);
    cuDeviceGetName(name: *mut c_char, room: i32, device: CUdevice);
    cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: CUdevice);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxSetCurrent(context: CUcontext);
    cuCtxGetLimit(value: *mut usize, limit: u32);
    cuCtxSetLimit(limit: u32, value: usize);
    cuCtxSynchronize();

    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemAllocManaged(address: *mut CUdeviceptr, bytes: usize, flags: u32);
    cuMemAllocFromPoolAsync(address: *mut CUdeviceptr, bytes: usize, pool: CUmemoryPool, stream: CUstream);
    cuMemHostAlloc(address: *mut *mut c_void, bytes: usize, flags: u32);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemFreeAsync(address: CUdeviceptr, stream: CUstream);
    cuMemFreeHost(address: *mut c_void);
    cuMemPoolCreate(pool: *mut CUmemoryPool, properties: *const CUmemPoolProps);
    cuMemPoolGetAttribute(pool: CUmemoryPool, attribute: u32, value: *mut c_void);
    cuMemPoolSetAttribute(pool: CUmemoryPool, attribute: u32, value: *mut c_void);
    cuMemPoolTrimTo(pool: CUmemoryPool, kept: usize);
    cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyPeerAsync(to: CUdeviceptr, target: CUcontext, from: CUdeviceptr, source: CUcontext, bytes: usize, stream: CUstream);
    cuMemsetD8Async(to: CUdeviceptr, value: u8, count: usize, stream: CUstream);
    cuMemsetD16Async(to: CUdeviceptr, value: u16, count: usize, stream: CUstream);
    cuMemsetD32Async(to: CUdeviceptr, value: u32, count: usize, stream: CUstream);
    cuPointerGetAttributes(count: u32, attributes: *mut u32, values: *mut *mut c_void, address: CUdeviceptr);
    cuTensorMapEncodeTiled(map: *mut CUtensorMap, element: u32, rank: u32, address: *mut c_void, shape: *const u64, strides: *const u64, tile: *const u32, steps: *const u32, interleave: u32, swizzle: u32, promotion: u32, fill: u32);

    cuModuleLoadDataEx(module: *mut CUmodule, image: *const c_void, count: u32, options: *mut u32, values: *mut *mut c_void);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuModuleGetGlobal_v2(address: *mut CUdeviceptr, bytes: *mut usize, module: CUmodule, name: *const c_char);
    cuLinkCreate_v2(count: u32, options: *mut u32, values: *mut *mut c_void, link: *mut CUlinkState);
    cuLinkAddData_v2(link: CUlinkState, kind: u32, data: *mut c_void, bytes: usize, name: *const c_char, count: u32, options: *mut u32, values: *mut *mut c_void);
    cuLinkComplete(link: CUlinkState, cubin: *mut *mut c_void, bytes: *mut usize);
    cuLinkDestroy(link: CUlinkState);
    cuFuncGetAttribute(value: *mut i32, attribute: u32, function: CUfunction);
    cuFuncSetAttribute(function: CUfunction, attribute: u32, value: i32);
    /// From CUDA 12.4 on.
    cuFuncGetParamInfo(function: CUfunction, index: usize, offset: *mut usize, bytes: *mut usize);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut i32, function: CUfunction, threads: i32, shared: usize);
    cuLaunchKernel(function: CUfunction, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32, shared: u32, stream: CUstream, parameters: *mut *mut c_void, extra: *mut *mut c_void);
    cuLaunchCooperativeKernel(function: CUfunction, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32, shared: u32, stream: CUstream, parameters: *mut *mut c_void);
    cuLaunchKernelEx(config: *const CUlaunchConfig, function: CUfunction, parameters: *mut *mut c_void, extra: *mut *mut c_void);

    cuStreamCreateWithPriority(stream: *mut CUstream, flags: u32, priority: i32);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: u32);
    cuStreamBeginCapture_v2(stream: CUstream, mode: u32);
    cuStreamIsCapturing(stream: CUstream, status: *mut u32);
    cuThreadExchangeStreamCaptureMode(mode: *mut u32);
    cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    cuEventCreate(event: *mut CUevent, flags: u32);
    cuEventDestroy_v2(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventQuery(event: CUevent);
    cuEventSynchronize(event: CUevent);
    cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);
    cuGraphDestroy(graph: CUgraph);
    cuGraphInstantiateWithFlags(instance: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphExecUpdate_v2(instance: CUgraphExec, graph: CUgraph, why: *mut CUgraphExecUpdateResultInfo);
    cuGraphExecDestroy(instance: CUgraphExec);
    cuGraphLaunch(instance: CUgraphExec, stream: CUstream);
}

const _: () = assert!(size_of::<CUmemPoolProps>() == 88 && size_of::<CUlaunchAttribute>() == 72);
