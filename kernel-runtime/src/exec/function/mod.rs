//! A kernel loaded on one device.

mod cache;
mod library;
mod load;
mod occupancy;
mod stack;

pub(crate) use cache::{CachedFunction, FunctionCache, FunctionKey};
pub(crate) use library::{Library, OnceMap};
pub use occupancy::Occupancy;

use super::grid::limits::Limits;
use super::statics::LinkedStatic;
use crate::base::{DeviceInfo, Resources, Shape, lock};
use crate::driver;
use crate::error::Result;
use crate::registry::Kernel;
use kernel_image::contract::abi::MAX_STATIC_SHARED;
use kernel_image::{Instance, Variant};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// A kernel that is ready to launch on one device, with its limits there.
pub(crate) struct Function {
    /// `None` for another compiler's kernel, which has `parameters` instead.
    pub kernel: Option<Kernel>,
    /// Where each argument lies among a launch's bytes.
    pub parameters: Option<Box<[std::ops::Range<usize>]>>,
    /// `None` on a simulator whose build could not compile kernels.
    pub instance: Option<&'static Instance>,
    pub variant: Option<&'static Variant>,
    /// `None` on a simulator.
    pub code: Option<driver::Function>,
    /// What runs in its place when the variant's precondition fails.
    pub checked: Option<driver::Function>,
    /// The code was loaded from a cubin.
    pub precompiled: bool,
    pub resources: Resources,
    pub limits: Limits,
    pub prints: bool,
    pub statics: Vec<LinkedStatic>,
    /// The bytes that its recursion may use.
    pub stack_limit: AtomicUsize,
    /// The driver has been told that blocks may use all of the shared memory.
    opted_in: AtomicBool,
    /// The threads and shared bytes of the last cooperative launch, and the blocks that fit.
    last_resident: Mutex<(u32, u32, u32)>,
}

impl Function {
    /// Does what a launch of this shape needs first, and checks that a cooperative one fits.
    #[inline]
    pub fn prepare(&self, shape: &Shape, device: &DeviceInfo) -> Result<()> {
        self.allow_shared(shape.shared, device)?;
        if shape.cooperative { self.check_resident(shape, device) } else { Ok(()) }
    }

    #[inline]
    fn allow_shared(&self, dynamic: u32, device: &DeviceInfo) -> Result<()> {
        // Static memory counts toward the amount that needs no opt-in.
        if dynamic as usize + self.resources.shared > MAX_STATIC_SHARED as usize
            && !self.opted_in.load(Acquire)
        {
            for code in self.code.into_iter().chain(self.checked) {
                code.allow_dynamic_shared(device.max_shared_per_block - self.resources.shared)?;
            }
            self.opted_in.store(true, Release);
        }
        Ok(())
    }

    fn check_resident(&self, shape: &Shape, device: &DeviceInfo) -> Result<()> {
        let &Shape { blocks, threads, shared, .. } = shape;
        let threads = threads.x * threads.y * threads.z;
        let blocks = u64::from(blocks.x) * u64::from(blocks.y) * u64::from(blocks.z);
        let mut last = lock(&self.last_resident);
        if (last.0, last.1) != (threads, shared) {
            *last = (threads, shared, self.occupancy(threads, shared, device)?.blocks);
        }
        if blocks > last.2.into() {
            return Err(self.limits.refuse(format_args!(
                "it waits for its whole grid, so all {blocks} blocks must run at once, but at \
                 most {} blocks of {threads} threads fit on {device}",
                last.2
            )));
        }
        Ok(())
    }
}
