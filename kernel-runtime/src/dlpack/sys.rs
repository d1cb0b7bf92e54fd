//! The structs of `dlpack.h`, version 1.

#![expect(missing_docs, reason = "the fields are those of the header")]

use std::ffi::c_void;

/// [`DLDevice::device_type`] for the host's ordinary memory.
pub const CPU: i32 = 1;
/// [`DLDevice::device_type`] for a GPU's own memory.
pub const CUDA: i32 = 2;
/// [`DLDevice::device_type`] for pinned memory.
pub const CUDA_HOST: i32 = 3;
/// [`DLDevice::device_type`] for managed memory.
pub const CUDA_MANAGED: i32 = 13;

/// The bit of [`DLManagedTensorVersioned::flags`] that forbids writing.
pub const READ_ONLY: u64 = 1;
/// The bit of [`DLManagedTensorVersioned::flags`] which says that the producer made a copy.
pub const IS_COPIED: u64 = 2;

/// Where memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLDevice {
    pub device_type: i32,
    pub device_id: i32,
}

/// The type of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLDataType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

/// A view of memory. Strides count elements, and are those of C order if null.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DLTensor {
    pub data: *mut c_void,
    pub device: DLDevice,
    pub ndim: i32,
    pub dtype: DLDataType,
    pub shape: *mut i64,
    pub strides: *mut i64,
    pub byte_offset: u64,
}

/// A tensor with its owner, from before version 1.
#[derive(Debug)]
#[repr(C)]
pub struct DLManagedTensor {
    pub dl_tensor: DLTensor,
    pub manager_ctx: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// A tensor with its owner. The version is the major number, then the minor.
#[derive(Debug)]
#[repr(C)]
pub struct DLManagedTensorVersioned {
    pub version: [u32; 2],
    pub manager_ctx: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub flags: u64,
    pub dl_tensor: DLTensor,
}
