//! Import and export.

use super::sys::{self, DLDevice, DLTensor};
use super::{Claim, Dtype, Managed, Tensor, bad_layout, c_strides, span_of};
use crate::driver::MemoryLocation;
use crate::error::{Error, Located, Result};
use crate::exec::allocation::{Allocation, Mode};
use crate::exec::backend::Backing;
use crate::exec::queue::Work;
use crate::host::{Buffer, Stream};
use crate::{DevicePtr, sim};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

impl<T: Dtype> Tensor<T> {
    const SIZED: () = assert!(
        T::DTYPE.bits as usize * T::DTYPE.lanes as usize == 8 * size_of::<T>()
            && size_of::<T>() > 0,
        "a `Dtype` must describe the size of its type"
    );

    /// Takes another library's tensor.
    ///
    /// # Errors
    ///
    /// If the dtype, the device or the layout is wrong, or the memory overlaps an import that is
    /// written.
    ///
    /// # Safety
    ///
    /// The producer has ordered its work on the tensor before `stream`, whose
    /// [`as_raw`](Stream::as_raw) it was given. While the import lives, its elements are valid, and
    /// nothing but imports uses its memory in a way that conflicts with this one's use.
    #[doc(alias = "from_dlpack")]
    #[track_caller]
    pub unsafe fn import(stream: &Stream, managed: Managed) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::take(stream, managed, Return::AfterWait) }
    }

    /// Like [`import`](Self::import), but dropping the tensor does not wait for the GPU. It orders
    /// the tensor's uses before the later work on `stream`, and calls the deleter at once. So the
    /// producer may be capturing `stream` into a graph.
    ///
    /// Memory that the host can reach is still waited for.
    ///
    /// # Errors
    ///
    /// As for `import`.
    ///
    /// # Safety
    ///
    /// As for `import`, and the producer orders its later use or reuse of the memory after the work
    /// on `stream`. PyTorch does so for its current stream.
    #[track_caller]
    pub unsafe fn borrow(stream: &Stream, managed: Managed) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::take(stream, managed, Return::InStreamOrder) }
    }

    /// # Safety
    ///
    /// As for [`import`](Self::import) or [`borrow`](Self::borrow), whichever `how` stands for.
    #[track_caller]
    unsafe fn take(stream: &Stream, managed: Managed, how: Return) -> Result<Self> {
        let DLTensor { data, device, ndim, dtype, shape, strides, byte_offset } =
            *managed.tensor()?;
        // PyTorch gives its pinned tensors as the CPU's, so for those the driver is asked.
        if device.device_type != sys::CPU || stream.as_raw().is_none() {
            device.check_reached_by(stream.info())?;
        }
        if dtype != T::DTYPE {
            let why = format!("wrong dtype: the tensor holds {dtype}, but {} is needed", T::DTYPE);
            return Err(Error::Invalid(why));
        }
        let list = |first: *mut i64| match usize::try_from(ndim) {
            Ok(0) => Some(&[][..]),
            Ok(axes) if !first.is_null() => {
                // SAFETY: a list that is present has an entry for each axis.
                Some(unsafe { std::slice::from_raw_parts(first, axes) })
            }
            _ => None,
        };
        let lengths = list(shape);
        let shape = lengths.and_then(|all| all.iter().map(|&len| len.try_into().ok()).collect());
        let shape: Vec<usize> = shape.ok_or_else(|| {
            let lengths = lengths.unwrap_or_default();
            Error::Invalid(format!("wrong layout: {ndim} axes of lengths {lengths:?}"))
        })?;
        let strides =
            list(strides).map(|all| all.iter().map(|&by| by as isize).collect::<Vec<_>>());
        let first = DevicePtr::new((data.expose_provenance() as u64).wrapping_add(byte_offset));
        let flags = managed.flags();
        // SAFETY: the caller's promise, and the memory lives until the deleter is called.
        let mut tensor =
            unsafe { Self::over(stream, first, &shape, strides.as_deref(), managed, how) }?;
        if flags & sys::READ_ONLY != 0 {
            tensor.read_only = Some(READ_ONLY);
        } else if flags & sys::IS_COPIED != 0 {
            tensor.read_only = Some("its producer handed over a copy");
        }
        Ok(tensor)
    }

    /// Takes memory that `owner` keeps alive. `first` is the element whose indices are all zero,
    /// and no `strides` means C order.
    ///
    /// # Errors
    ///
    /// As for [`import`](Self::import).
    ///
    /// # Safety
    ///
    /// All from the lowest element to the highest is in one allocation, and otherwise as for
    /// [`import`](Self::import).
    #[track_caller]
    pub unsafe fn from_raw_parts(
        stream: &Stream,
        first: DevicePtr<T>,
        shape: &[usize],
        strides: Option<&[isize]>,
        writable: bool,
        owner: impl Send + Sync + 'static,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let tensor =
            unsafe { Self::over(stream, first, shape, strides, owner, Return::AfterWait) }?;
        Ok(Self { read_only: (!writable).then_some(READ_ONLY), ..tensor })
    }

    /// # Safety
    ///
    /// As for [`from_raw_parts`](Self::from_raw_parts) and [`take`](Self::take).
    #[track_caller]
    unsafe fn over(
        stream: &Stream,
        first: DevicePtr<T>,
        shape: &[usize],
        strides: Option<&[isize]>,
        owner: impl Send + Sync + 'static,
        how: Return,
    ) -> Result<Self> {
        let () = Self::SIZED;
        let (queue, strides) =
            (stream.queue(), strides.map_or_else(|| c_strides(shape), Vec::from));
        let (span, first) = (span_of::<T>(shape, &strides)?, first.address());
        let (size, align) = (size_of::<T>(), align_of::<T>() as u64);
        let bytes = span.len() * size;
        let (mut address, mut claim, mut simulated, mut lender) = (align, None, None, None);
        if bytes > 0 {
            let low = first.checked_add_signed((span.start * size as isize) as i64);
            let range = low.and_then(|low| Some(low..low.checked_add(bytes as u64)?));
            let Some(range) = range.filter(|it| it.start != 0 && it.start.is_multiple_of(align))
            else {
                let why = format_args!("can't be at {first:#x}, for elements aligned to {align}");
                return Err(bad_layout(shape, &strides, why));
            };
            address = range.start;
            match check_memory(stream, address, bytes).located()? {
                Memory::Simulated(memory) => simulated = Some(memory),
                Memory::Gpu if how == Return::InStreamOrder => lender = Some(queue.clone()),
                Memory::Gpu | Memory::Host => {}
            }
            claim = Some(Arc::new(Claim::new(range)?));
        }
        // The claim ends first: once the owner has the memory back, another import may have it.
        let _owner = AssertUnwindSafe(Box::new((claim.clone(), owner)) as Box<dyn Send + Sync>);
        let allocation =
            Allocation::of(queue, Backing::Foreign { simulated, lender, _owner }, address, bytes);
        // Other streams must wait until this one has caught up with the producer.
        queue.submit(Work::Other, [allocation.whole(Mode::Replace)], |_| Ok(())).located()?;
        let memory = Buffer::new(allocation, span.len());
        let offset = span.start.unsigned_abs();
        Ok(Self { claim, memory, shape: shape.into(), strides, offset, read_only: None })
    }

    /// Where its memory is.
    pub fn device(&self) -> DLDevice {
        (&self.memory.access().allocation.backend.info).into()
    }

    /// Shares the tensor with another library, whose stream `consumer` is made to wait for our work
    /// on it. With `None`, and on a simulator, this call waits.
    ///
    /// Libraries call the deleter with their work still queued, so like `cudaFree` it waits for the
    /// whole GPU.
    ///
    /// # Errors
    ///
    /// The failure of a kernel that it waits for.
    ///
    /// # Safety
    ///
    /// `consumer` is as for [`Stream::precede_raw`]. Until the deleter is called, the consumer
    /// writes only valid elements, and not while other work uses them.
    #[doc(alias = "to_dlpack")]
    #[track_caller]
    pub unsafe fn export(self: &Arc<Self>, consumer: Option<usize>) -> Result<Managed> {
        let () = Self::SIZED;
        let access =
            self.memory.access().to(if self.is_read_only() { Mode::Read } else { Mode::Update });
        let queue = access.allocation.history.home();
        queue.submit(Work::Copy, [access], |_| Ok(())).located()?;
        match queue.stream.gpu().zip(consumer) {
            Some((stream, consumer)) => {
                // SAFETY: the caller's promise.
                unsafe { stream.handle.sibling(consumer) }.follow(&stream.handle)
            }
            None => queue.wait(),
        }
        .located()?;

        let first = self.memory.as_device_ptr().address() as usize + self.offset * size_of::<T>();
        let lengths = self.shape.iter().map(|&len| len as i64);
        let mut lists: Vec<_> = lengths.chain(self.strides.iter().map(|&by| by as i64)).collect();
        let shape = lists.as_mut_ptr();
        let tensor = DLTensor {
            // DLPack asks that a tensor with no elements have no address.
            data: std::ptr::with_exposed_provenance_mut(if self.shape.contains(&0) {
                0
            } else {
                first
            }),
            device: self.device(),
            ndim: self.shape.len() as i32,
            dtype: T::DTYPE,
            shape,
            strides: shape.wrapping_add(self.shape.len()),
            byte_offset: 0,
        };
        let flags = if self.is_read_only() { sys::READ_ONLY } else { 0 };
        Ok(Managed::new(tensor, flags, Box::new((lists, Exported(self.clone())))))
    }
}

const READ_ONLY: &str = "its producer marked it read-only";

/// How an import goes back to its producer.
#[derive(Clone, Copy, PartialEq)]
enum Return {
    AfterWait,
    InStreamOrder,
}

enum Memory {
    Gpu,
    /// Pinned or managed.
    Host,
    Simulated(Arc<sim::Memory>),
}

/// Checks that a GPU reaches the memory, or makes a simulator's record of it.
fn check_memory(stream: &Stream, address: u64, bytes: usize) -> Result<Memory> {
    let Some(gpu) = stream.queue().backend.gpu() else {
        let memory = sim::Memory::foreign(address as usize, bytes);
        let memory = memory.ok_or_else(|| Error::out_of_memory(bytes / 8, None))?;
        return Ok(Memory::Simulated(Arc::new(memory)));
    };
    let (device_type, device_id) = match gpu.context.locate(address)? {
        MemoryLocation::Unknown => (sys::CPU, 0),
        MemoryLocation::Host => (sys::CUDA_HOST, 0),
        MemoryLocation::Gpu(ordinal) => (sys::CUDA, ordinal as i32),
    };
    DLDevice { device_type, device_id }.check_reached_by(stream.info())?;
    Ok(if device_type == sys::CUDA { Memory::Gpu } else { Memory::Host })
}

struct Exported<T>(Arc<Tensor<T>>);

impl<T> Drop for Exported<T> {
    fn drop(&mut self) {
        // The consumer's stream may be gone by now, so an event on it is no way to wait. A failure
        // means that the context is dead.
        if let Some(gpu) = self.0.memory.access().allocation.backend.gpu() {
            let _ = gpu.context.synchronize();
        }
    }
}
