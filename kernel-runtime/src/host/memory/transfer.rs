//! Making buffers, and moving bytes into, out of and between them.

use super::storage::{Storage, StorageMut};
use crate::error::{Error, Located, Result};
use crate::exec::allocation::{Access, Allocation, Mode, layout_of};
use crate::exec::backend::Placement;
use crate::exec::command::Command;
use crate::exec::copy::{copy_via_host, read, write};
use crate::host::graph::recording;
use crate::host::{Buffer, Stream};
use crate::{Element, Pod};
use bytemuck::Zeroable;
use std::alloc::Layout;

/// How much of a fill is built on the host, when the driver can't repeat the element itself.
const SEED_BYTES: usize = 16 << 10;

impl Stream {
    /// A buffer that holds a copy of `data`.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) if it does not fit.
    #[doc(alias("cudaMemcpyHostToDevice", "to_device"))]
    #[track_caller]
    pub fn upload<T: Element>(&self, data: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.allocate(data.len()).located()?;
        self.initialise(|stream| stream.write(bytemuck::cast_slice(data), buffer.access_mut()))
            .located()?;
        Ok(buffer)
    }

    /// A buffer of `len` zeros.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) if it does not fit.
    #[track_caller]
    pub fn zeros<T: Element + Zeroable>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.allocate(len).located()?;
        self.initialise(|stream| stream.repeat(&[0], buffer.access_mut())).located()?;
        Ok(buffer)
    }

    /// A buffer of `len` copies of `value`.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) if it does not fit.
    #[track_caller]
    pub fn filled<T: Element>(&self, len: usize, value: T) -> Result<Buffer<T>> {
        let mut buffer = self.allocate(len).located()?;
        self.initialise(|stream| stream.repeat(bytemuck::bytes_of(&value), buffer.access_mut()))
            .located()?;
        Ok(buffer)
    }

    /// A buffer of `len` elements that nothing has written, which saves the time of a fill.
    ///
    /// Reading one gives some value of `T` on a GPU, and an error or a NaN on the simulator.
    /// So every bit pattern must be a valid `T`:
    ///
    /// ```compile_fail,E0277
    /// kernel_runtime::Device::simulator().uninit::<bool>(4);
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) if it does not fit.
    #[doc(alias("cudaMalloc", "cudaMallocAsync"))]
    #[track_caller]
    pub fn uninit<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = self.allocate(len).located()?;
        if let Some(memory) = buffer.access().allocation.backing.simulated() {
            // SAFETY: the memory is new, and no work has it yet.
            unsafe { memory.poison() };
        }
        Ok(buffer)
    }

    /// Copies `data` into a buffer of the same length. `data` is free again on return.
    ///
    /// # Errors
    ///
    /// If the lengths differ, or the buffer is another device's.
    #[doc(alias = "cuMemcpyHtoD")]
    #[track_caller]
    pub fn upload_into<T: Element>(
        &self,
        data: &[T],
        to: &mut Buffer<T, impl StorageMut>,
    ) -> Result<()> {
        check_lengths(data.len(), to.len())?;
        self.write(bytemuck::cast_slice(data), to.access_mut()).located()
    }

    /// Copies a buffer into a slice of the same length, and waits for this stream.
    ///
    /// # Errors
    ///
    /// If the lengths differ, or the buffer is another device's. The failure of a kernel that it
    /// waits for is returned too.
    #[doc(alias("cudaMemcpyDeviceToHost", "cuMemcpyDtoH"))]
    #[track_caller]
    pub fn download<T: Element>(&self, from: &Buffer<T, impl Storage>, to: &mut [T]) -> Result<()> {
        check_lengths(from.len(), to.len())?;
        self.check_owns("the buffer", from.access())?;
        // SAFETY: the bytes that arrive are those of valid elements.
        let to = unsafe { std::slice::from_raw_parts_mut(to.as_mut_ptr().cast(), size_of_val(to)) };
        read(self.live_queue_for("download")?, from.access(), to)
    }

    /// Queues a copy between two buffers of the same length, of which at least one is this
    /// device's. To overlap a transfer with other work, make one a
    /// [`HostBuffer`](crate::HostBuffer).
    ///
    /// # Errors
    ///
    /// If the lengths differ, or neither buffer is this device's.
    #[doc(alias("cudaMemcpy", "cudaMemcpyAsync", "cudaMemcpyPeer"))]
    #[track_caller]
    pub fn copy<T: Element>(
        &self,
        from: &Buffer<T, impl Storage>,
        to: &mut Buffer<T, impl StorageMut>,
    ) -> Result<()> {
        check_lengths(from.len(), to.len())?;
        self.copy_bytes(from.access(), to.access_mut()).located()
    }

    /// Queues setting each element to `value`.
    ///
    /// # Errors
    ///
    /// If the buffer is another device's.
    #[doc(alias("cudaMemset", "cudaMemsetAsync"))]
    #[track_caller]
    pub fn fill<T: Element>(&self, to: &mut Buffer<T, impl StorageMut>, value: T) -> Result<()> {
        self.repeat(bytemuck::bytes_of(&value), to.access_mut()).located()
    }

    /// The caller writes every element before anyone reads one, unless `T` is `Pod`.
    fn allocate<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        Ok(Buffer::new(
            Allocation::new(self.queue(), layout_of::<T>(len)?, Placement::Device)?,
            len,
        ))
    }

    /// A buffer made during a recording must be valid before the first replay too.
    fn initialise(&self, mut write: impl FnMut(&Self) -> Result<()>) -> Result<()> {
        recording::with_active(None, || write(self.live()))?;
        if self.is_recording() { write(self) } else { Ok(()) }
    }

    pub(crate) fn write(&self, data: &[u8], to: Access<'_>) -> Result<()> {
        self.check_owns("the buffer", to)?;
        if !self.is_recording() {
            self.check_not_missed()?;
            return write(self.queue(), data, to);
        }
        let kept = Allocation::new(self.queue(), Layout::for_value(data), Placement::Device)?;
        write(self.queue(), data, kept.whole(Mode::Replace))?;
        self.copy_bytes(kept.whole(Mode::Read), to)
    }

    fn copy_bytes(&self, from: Access<'_>, to: Access<'_>) -> Result<()> {
        let source = self.check_owns("the source", from);
        let target = self.check_owns("the destination", to);
        if self.is_recording() {
            source.and(target)?;
        } else {
            source.or(target)?;
        }
        if to.len() == 0 {
            Ok(())
        } else if from.allocation.backend.reaches(&to.allocation.backend) {
            self.run(Command::copy(from, to))
        } else {
            self.check_not_missed().and_then(|()| copy_via_host(from, to))
        }
    }

    /// Fills `to`, which is a whole number of elements, with one element's bytes.
    pub(crate) fn repeat(&self, element: &[u8], to: Access<'_>) -> Result<()> {
        self.check_owns("the buffer", to)?;
        if to.len() == 0 {
            return Ok(());
        }
        let repeats_every = |width: usize| {
            element.len().is_multiple_of(width)
                && to.address().is_multiple_of(width as u64)
                && element[width..] == element[..element.len() - width]
        };
        if let Some(width) = [1, 2, 4].into_iter().find(|&width| repeats_every(width)) {
            let mut pattern = [0; 4];
            pattern[..width].copy_from_slice(&element[..width]);
            return self.run(Command::Set {
                to: to.to(Mode::Replace).to_owned_access(),
                pattern,
                width,
            });
        }
        let seed = element.repeat(SEED_BYTES.min(to.len()).div_ceil(element.len()));
        let mut filled = seed.len();
        self.write(&seed, to.narrow(0..filled))?;
        while filled < to.len() {
            let more = filled.min(to.len() - filled);
            self.run(Command::copy(to.narrow(0..more), to.narrow(filled..filled + more)))?;
            filled += more;
        }
        Ok(())
    }
}

fn check_lengths(from: usize, to: usize) -> Result<()> {
    if from == to {
        return Ok(());
    }
    Err(Error::Invalid(format!("can't copy {from} elements to a destination that holds {to}")))
}
