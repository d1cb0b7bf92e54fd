//! Allocation, copies and fills.

use super::{Context, Stream, call, fetch, sys};
use crate::error::Result;

impl Context {
    /// The bytes that are free on the GPU or idle in the pool.
    pub fn free_memory(self) -> Result<usize> {
        let _current = self.bind()?;
        let mut total = 0;
        // SAFETY: both results have room.
        let free = unsafe { fetch!(cuMemGetInfo_v2(&mut total)) }?;
        let reserved = self.pool_bytes(sys::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?;
        let used = self.pool_bytes(sys::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?;
        Ok(free + reserved.saturating_sub(used))
    }

    fn pool_bytes(self, which: u32) -> Result<usize> {
        let mut bytes = 0_u64;
        if !self.pool.is_null() {
            // SAFETY: the attributes that count bytes are 64 bits wide.
            unsafe { call!(cuMemPoolGetAttribute(self.pool, which, (&raw mut bytes).cast())) }?;
        }
        Ok(bytes as usize)
    }

    /// Hands the pool's idle memory back to the driver.
    pub fn trim(self) -> Result<()> {
        if self.pool.is_null() {
            return Ok(());
        }
        let _current = self.bind()?;
        // SAFETY: this releases only memory that is not in use.
        unsafe { call!(cuMemPoolTrimTo(self.pool, 0)) }
    }
}

/// Pinned or managed memory, which has one address on the host and on every GPU.
pub(crate) struct HostMemory {
    context: Context,
    address: u64,
    managed: bool,
}

impl HostMemory {
    /// Not write-combined, which would be slow to read.
    pub fn pinned(context: Context, bytes: usize) -> Result<Self> {
        let _current = context.bind()?;
        let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the context is current.
        let pointer = unsafe { fetch!(cuMemHostAlloc(bytes, flags)) }?;
        Ok(Self { context, address: pointer.expose_provenance() as u64, managed: false })
    }

    pub fn managed(context: Context, bytes: usize) -> Result<Self> {
        let _current = context.bind()?;
        let flags = sys::CU_MEM_ATTACH_GLOBAL;
        // SAFETY: the context is current.
        let address = unsafe { fetch!(cuMemAllocManaged(bytes, flags)) }?;
        Ok(Self { context, address, managed: true })
    }

    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: this owns the memory, and whoever queued work on it promised to keep it alive.
        // A failure means that the context is dead, which the next wait reports.
        let _ = self.context.bind().and_then(|_current| unsafe {
            if self.managed {
                call!(cuMemFree_v2(self.address))
            } else {
                call!(cuMemFreeHost(self.address as *mut _))
            }
        });
    }
}

impl Stream {
    /// Memory that is aligned to 256, for work queued after this call.
    pub fn allocate(&self, bytes: usize) -> Result<u64> {
        let (stream, pool) = (self.bound()?, self.context.pool);
        // SAFETY: the context is current.
        unsafe {
            if pool.is_null() {
                fetch!(cuMemAlloc_v2(bytes))
            } else {
                fetch!(cuMemAllocFromPoolAsync(bytes, pool, *stream))
            }
        }
    }

    /// # Safety
    ///
    /// `address` came from [`Self::allocate`], and this stream follows all of its uses.
    pub unsafe fn free(&self, address: u64) -> Result<()> {
        let stream = self.bound()?;
        // SAFETY: the caller's promise.
        unsafe {
            if self.context.pool.is_null() {
                self.synchronize()?;
                call!(cuMemFree_v2(address))
            } else {
                call!(cuMemFreeAsync(address, *stream))
            }
        }
    }

    /// Copies between any two kinds of memory: the driver tells them apart by address.
    ///
    /// # Safety
    ///
    /// The memory at each address is valid for `bytes`, and nothing else uses it in a way that
    /// conflicts, until the stream has done the work.
    pub unsafe fn copy(&self, from: u64, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemcpyAsync(to, from, bytes, *self.bound()?)) }
    }

    /// Copies between the pools of two GPUs, which do not map each other's memory.
    ///
    /// # Safety
    ///
    /// As for [`Self::copy`].
    pub unsafe fn copy_between(
        &self,
        (source, from): (Context, u64),
        (target, to): (Context, u64),
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemcpyPeerAsync(to, target.raw, from, source.raw, bytes, *self.bound()?)) }
    }

    /// # Safety
    ///
    /// As for [`Self::copy`].
    pub unsafe fn upload(&self, from: *const u8, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.copy(from.expose_provenance() as u64, to, bytes) }
    }

    /// Returns when the bytes have arrived.
    ///
    /// # Safety
    ///
    /// As for [`Self::copy`].
    pub unsafe fn download(&self, from: u64, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.copy(from, to.expose_provenance() as u64, bytes) }?;
        self.synchronize()
    }

    /// Repeats the low `width` bytes of `value`. The width is 1, 2 or 4, and divides `to`.
    ///
    /// # Safety
    ///
    /// As for [`Self::copy`].
    pub unsafe fn set(&self, to: u64, bytes: usize, value: u32, width: usize) -> Result<()> {
        let stream = self.bound()?;
        // SAFETY: the caller's promise.
        unsafe {
            match width {
                1 => call!(cuMemsetD8Async(to, value as u8, bytes, *stream)),
                2 => call!(cuMemsetD16Async(to, value as u16, bytes / 2, *stream)),
                _ => call!(cuMemsetD32Async(to, value, bytes / 4, *stream)),
            }
        }
    }
}
