//! Our buffers as arguments of cudarc's libraries.

use crate::Pod;
use crate::error::{Located, Result};
use crate::exec::allocation::{Access, OwnedAccess};
use crate::exec::queue::Work;
use crate::host::memory::storage::{Storage, StorageMut};
use crate::host::{Buffer, Stream};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};
use std::marker::PhantomData;
use std::sync::Arc;

/// A buffer as a slice for cudarc's libraries, such as cuBLAS and NCCL. `B` is `&[T]` to read it,
/// or `&mut [T]` to write it too.
///
/// On the stream that lent it, this costs no wait. A call on any other stream blocks until its work
/// is done.
pub struct Lent<B> {
    stream: Stream,
    wrapper: Arc<CudaStream>,
    /// Owned, so that forgetting the loan leaks the memory and does not free it early.
    memory: OwnedAccess,
    len: usize,
    borrow: PhantomData<B>,
}

impl Stream {
    /// Lends a buffer to cudarc, to read.
    ///
    /// # Errors
    ///
    /// If the buffer is another device's, and as for [`to_cudarc`](Self::to_cudarc).
    #[track_caller]
    pub fn lend<'a, T>(&self, buffer: &'a Buffer<T, impl Storage>) -> Result<Lent<&'a [T]>> {
        self.lent(buffer.access(), buffer.len()).located()
    }

    /// Lends a buffer to cudarc, to read and write.
    ///
    /// # Errors
    ///
    /// As for [`lend`](Self::lend).
    #[track_caller]
    pub fn lend_mut<'a, T: Pod>(
        &self,
        buffer: &'a mut Buffer<T, impl StorageMut>,
    ) -> Result<Lent<&'a mut [T]>> {
        let len = buffer.len();
        self.lent(buffer.access_mut(), len).located()
    }

    fn lent<B>(&self, access: Access<'_>, len: usize) -> Result<Lent<B>> {
        let wrapper = self.as_cudarc()?.clone();
        self.check_owns("the buffer", access)?;
        self.check_not_missed()?;
        self.queue().submit(Work::External, [access], |_| Ok(()))?;
        Ok(Lent {
            stream: self.clone(),
            wrapper,
            memory: access.to_owned_access(),
            len,
            borrow: PhantomData,
        })
    }
}

impl<B> Lent<B> {
    fn note(&self, work: Work) {
        // A failure means that the context is dead, which the next wait reports.
        let _ = self.stream.queue().submit(work, [self.memory.access()], |_| Ok(()));
    }

    fn address_on<'a>(&self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        // A graph may have used the buffer since the loan began.
        self.note(Work::External);
        let other = (*stream != *self.wrapper).then_some(stream);
        other.inspect(|other| other.context().record_err(other.join(&self.wrapper)));
        (self.memory.access().address(), SyncOnDrop::Sync(other))
    }
}

impl<B> Drop for Lent<B> {
    fn drop(&mut self) {
        // This use stands after all that cudarc queued, so later work waits for that too.
        self.note(Work::Copy);
    }
}

macro_rules! readable {
    ($($borrow:ty),*) => {$(
        impl<T> DeviceSlice<T> for Lent<$borrow> {
            fn len(&self) -> usize {
                self.len
            }

            fn stream(&self) -> &Arc<CudaStream> {
                &self.wrapper
            }
        }

        impl<T> DevicePtr<T> for Lent<$borrow> {
            fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
                self.address_on(stream)
            }
        }
    )*};
}
readable!(&[T], &mut [T]);

impl<T> DevicePtrMut<T> for Lent<&mut [T]> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.address_on(stream)
    }
}

impl<B> std::fmt::Debug for Lent<B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Lent({} elements on {})", self.len, self.stream.info())
    }
}
