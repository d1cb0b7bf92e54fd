//! The limits on one kernel's launches.

use crate::Dim3;
use crate::base::DeviceInfo;
use crate::error::{Error, Result};

/// What one kernel on one device adds to the device's limits.
pub(crate) struct Limits {
    pub kernel: &'static str,
    pub max_threads: u32,
    /// What sets `max_threads`.
    pub bound_by: &'static str,
    pub preferred_threads: u32,
    /// With the padding.
    pub static_shared: usize,
    /// The bytes that the kernel skips to align its dynamic shared memory.
    pub shared_padding: usize,
    pub starts_early: bool,
    pub cooperative: bool,
}

impl Limits {
    #[cold]
    pub fn refuse(&self, why: std::fmt::Arguments<'_>) -> Error {
        Error::Launch(format!("can't launch kernel `{}`: {why}", self.kernel))
    }

    #[inline]
    pub fn check_block(&self, threads: u64, shared: usize, device: &DeviceInfo) -> Result<()> {
        let &Self { max_threads, bound_by, static_shared, .. } = self;
        if threads > max_threads.into() {
            return Err(self.refuse(format_args!(
                "{threads} threads in a block, but {bound_by} at most {max_threads}"
            )));
        }
        let most = device.max_shared_per_block;
        if shared.saturating_add(static_shared) > most {
            return Err(self.refuse(format_args!(
                "{shared} bytes of dynamic and {static_shared} of static shared memory in a \
                 block, but the device allows at most {most} together"
            )));
        }
        Ok(())
    }

    /// What to ask the driver for, so that the kernel has `shared` bytes of dynamic memory.
    #[inline]
    pub fn padded(&self, shared: usize) -> u32 {
        if shared == 0 { 0 } else { (shared + self.shared_padding) as u32 }
    }

    #[inline]
    pub fn within(&self, sizes: [u64; 3], most: Dim3, what: &str) -> Result<Dim3> {
        for (size, most, axis) in
            [(sizes[0], most.x, 'x'), (sizes[1], most.y, 'y'), (sizes[2], most.z, 'z')]
        {
            if size > most.into() {
                return Err(self.refuse(format_args!(
                    "{size} {what} along {axis}, but the device allows at most {most}"
                )));
            }
        }
        Ok(Dim3::new(sizes[0] as u32, sizes[1] as u32, sizes[2] as u32))
    }
}
