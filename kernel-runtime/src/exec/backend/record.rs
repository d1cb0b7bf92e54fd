//! Where a GPU's first failing thread describes its panic.

use crate::base::lock;
use crate::driver::{Context, HostMemory};
use crate::error::{Error, Result};
use crate::report;
use kernel_image::contract::abi;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Acquire;

/// Records are reused, since pinned memory is slow to allocate and freeing it stalls the GPU.
static IDLE: Mutex<Vec<u64>> = Mutex::new(Vec::new());

/// An [`abi::Record`] in host memory that every GPU maps.
pub(crate) struct Record {
    pub address: u64,
}

impl Record {
    pub fn new(context: Context) -> Result<Self> {
        const BATCH: usize = 32;
        const SIZE: usize = size_of::<abi::Record>();
        let mut idle = lock(&IDLE);
        if idle.is_empty() {
            let memory = HostMemory::pinned(context, BATCH * SIZE)?;
            idle.extend((0..BATCH).map(|i| memory.address() + (i * SIZE) as u64));
            std::mem::forget(memory);
        }
        let record = Self { address: idle.pop().expect("just filled") };
        // SAFETY: an idle record has no other user.
        unsafe { record.pointer().write_bytes(0, 1) };
        Ok(record)
    }

    fn pointer(&self) -> *mut abi::Record {
        std::ptr::with_exposed_provenance_mut(self.address as usize)
    }

    pub fn is_ready(&self) -> bool {
        // SAFETY: the field is aligned and alive, and the GPU stores it whole.
        unsafe { AtomicU32::from_ptr(&raw mut (*self.pointer()).ready) }.load(Acquire) != 0
    }

    pub fn failure(&self) -> Option<Error> {
        // SAFETY: nothing writes to a record once it is ready.
        let record = self.is_ready().then(|| unsafe { &*self.pointer() })?;
        let panic = Error::Panic(Box::new(report::decode_panic(record)));
        Some(if record.ready == abi::UPSTREAM { panic.upstream() } else { panic })
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        lock(&IDLE).push(self.address);
    }
}
