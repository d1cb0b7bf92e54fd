//! The element types and devices that DLPack has names for.

use super::sys::{self, DLDataType, DLDevice};
use crate::{DeviceInfo, Element, bf16, f16};
use num_complex::Complex;
use std::fmt;

/// An element type that DLPack can describe.
pub trait Dtype: Element + Send + Sync {
    /// Its description. Import and export refuse one whose size is not that of the type.
    const DTYPE: DLDataType;
}

const NAMES: [&str; 7] = ["int", "uint", "float", "handle", "bfloat", "complex", "bool"];

macro_rules! dtypes {
    ($($code:literal: $($type:ty),*;)*) => {$($(
        impl Dtype for $type {
            const DTYPE: DLDataType =
                DLDataType { code: $code, bits: 8 * size_of::<Self>() as u8, lanes: 1 };
        }
    )*)*};
}

dtypes! {
    0: i8, i16, i32, i64;
    1: u8, u16, u32, u64;
    2: f16, f32, f64;
    4: bf16;
    5: Complex<f32>, Complex<f64>;
    6: bool;
}

/// As NumPy and PyTorch name it, such as `float32`.
impl fmt::Display for DLDataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, bits, lanes } = *self;
        match NAMES.get(usize::from(code)) {
            Some(&"bool") if bits == 8 => f.write_str("bool")?,
            Some(name) => write!(f, "{name}{bits}")?,
            None => write!(f, "code {code} of {bits} bits")?,
        }
        if lanes == 1 { Ok(()) } else { write!(f, "x{lanes}") }
    }
}

/// A simulator's memory is the host's.
impl From<&DeviceInfo> for DLDevice {
    fn from(device: &DeviceInfo) -> Self {
        match device.ordinal {
            Some(ordinal) => Self { device_type: sys::CUDA, device_id: ordinal as i32 },
            None => Self { device_type: sys::CPU, device_id: 0 },
        }
    }
}

impl DLDevice {
    /// Checks that kernels on `device` can reach memory here.
    ///
    /// # Errors
    ///
    /// If the memory belongs to another device.
    pub fn check_reached_by(self, device: &DeviceInfo) -> Result<(), crate::Error> {
        let shared = matches!(self.device_type, sys::CUDA_HOST | sys::CUDA_MANAGED);
        if self == device.into() || shared && device.ordinal.is_some() {
            return Ok(());
        }
        let why = format!("wrong device: the tensor is on {self}, but was given to {device}");
        Err(crate::Error::WrongDevice(why))
    }
}

impl fmt::Display for DLDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { device_type: sys::CPU, .. } => f.write_str("the CPU"),
            Self { device_type: sys::CUDA, device_id } => write!(f, "GPU {device_id}"),
            Self { device_type: sys::CUDA_HOST, .. } => f.write_str("the CPU, pinned"),
            Self { device_type: sys::CUDA_MANAGED, .. } => f.write_str("CUDA's managed memory"),
            Self { device_type, device_id } => {
                write!(f, "device {device_id} of DLPack's type {device_type}")
            }
        }
    }
}
