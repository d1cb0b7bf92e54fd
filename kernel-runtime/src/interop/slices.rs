//! cudarc's streams as devices, and its slices as arguments and buffers.

use super::streams::check_adoptable;
use crate::driver::{self, CudarcArg};
use crate::error::{Error, Located, Result};
use crate::exec::allocation::{Access, Allocation, Mode};
use crate::exec::backend::{Backing, Origin};
use crate::exec::queue::Work;
use crate::host::device::in_context;
use crate::host::launch::arg::like_slice;
use crate::host::{Buffer, Device, Simulator, Stream};
use crate::{Arg, ArgMut, DevicePtr, Element, Exclusive, Pod, Slot};
use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, SyncOnDrop};
use cudarc::driver::{DevicePtr as Readable, DevicePtrMut as Writable};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, LazyLock};

impl Device {
    /// The GPU of a cudarc stream, in its context, with that stream as the default stream.
    ///
    /// A context other than the primary one makes a device of its own, and is never destroyed.
    ///
    /// # Errors
    ///
    /// If the stream is the per-thread default stream, or the driver fails.
    #[track_caller]
    pub fn from_cudarc(stream: &Arc<CudaStream>) -> Result<Self> {
        check_adoptable(stream.cu_stream().addr())?;
        let (theirs, ordinal) = (stream.context(), stream.context().ordinal());
        let (primary, _) = in_context(ordinal, 0, driver::Context::primary).located()?;
        let primary = primary.gpu().expect("it has a context").context;
        let (backend, library) =
            in_context(ordinal, primary.id_of(theirs), |_| primary.for_cudarc(theirs)).located()?;
        let stream =
            driver::Stream::from_cudarc(backend.gpu().expect("it is a GPU").context, stream);
        Self::on(&backend, library, Origin::Adopted(stream)).located()
    }
}

impl Stream {
    /// This very stream as cudarc's type, for its slices and libraries. Either may outlive the other.
    ///
    /// # Errors
    ///
    /// On a simulator, and while a graph is being recorded.
    #[track_caller]
    pub fn to_cudarc(&self) -> Result<Arc<CudaStream>> {
        self.as_cudarc().cloned().located()
    }

    pub(super) fn as_cudarc(&self) -> Result<&Arc<CudaStream>> {
        self.driver("share a stream with cudarc")?
            .as_cudarc(self.info().ordinal.expect("it is a GPU"))
    }

    /// A buffer that owns a slice of cudarc's, with no copy. Dropping it waits for its last use.
    ///
    /// A launch takes the slice itself. This is for graphs, copies and functions that take buffers.
    ///
    /// # Errors
    ///
    /// If the slice is of a context that this device does not use, and as for
    /// [`to_cudarc`](Self::to_cudarc).
    #[track_caller]
    pub fn adopt<T: Element>(&self, mut slice: CudaSlice<T>) -> Result<Buffer<T>> {
        let ((first, len), access) = write(&mut slice);
        let bytes = access.len();
        self.with_cudarc_args(&[access], |_| "the slice".into(), |_| Ok(())).located()?;
        let backing = Backing::Foreign {
            simulated: None,
            lender: None,
            _owner: AssertUnwindSafe(Box::new(slice)),
        };
        let allocation = Allocation::of(self.queue(), backing, first.address(), bytes);
        // Other streams must wait until this one has caught up with cudarc's.
        self.queue()
            .submit(Work::Other, [allocation.whole(Mode::Replace)], |_| Ok(()))
            .located()?;
        Ok(Buffer::new(allocation, len))
    }
}

/// The allocation that the access of a cudarc slice names. It starts at address 0, and no stream owns
/// it, so a launch leaves its fast path when it meets one.
static PLACEHOLDER: LazyLock<Arc<Allocation>> = LazyLock::new(|| {
    let simulator = Simulator::new().checks(false).seed(0).workers(1).arch(90).memory(0).build();
    let simulator = simulator.unwrap_or_else(|error: Error| unreachable!("{error}"));
    Allocation::of(simulator.queue(), Backing::Borrowed, 0, 0)
});

type Bound<'a, T> = ((DevicePtr<T>, usize), Access<'a>);

fn bound<'a, T>(
    stream: &'a CudaStream,
    (address, mut end): (u64, SyncOnDrop<'a>),
    len: usize,
    mode: Mode,
) -> Bound<'a, T> {
    let event = match &mut end {
        SyncOnDrop::Record(target) => target.take().map(|(event, _)| event),
        SyncOnDrop::Sync(_) => None,
    };
    let (element, cudarc_arg) = (size_of::<T>(), Some(CudarcArg { stream, event }));
    let bytes = len * element;
    // cudarc's empty slices are null.
    let start = if bytes == 0 { align_of::<T>() } else { address as usize };
    assert!(
        start.is_multiple_of(align_of::<T>()),
        "cudarc's slice is not aligned for its elements"
    );
    let access =
        Access { cudarc_arg, ..Access::new(&PLACEHOLDER, start..start + bytes, element, mode) };
    ((access.as_device_ptr(), len), access)
}

fn read<T>(slice: &impl Readable<T>) -> Bound<'_, T> {
    bound(slice.stream(), slice.device_ptr(slice.stream()), slice.len(), Mode::Read)
}

fn write<T>(slice: &mut impl Writable<T>) -> Bound<'_, T> {
    // SAFETY: only cudarc's own slices come here. Each keeps its stream, behind an `Arc`, for as
    // long as it is borrowed.
    let (stream, len) = (unsafe { &*Arc::as_ptr(slice.stream()) }, slice.len());
    bound(stream, slice.device_ptr_mut(stream), len, Mode::Update)
}

macro_rules! readable {
    ($($slice:ty),*) => {$(
        // SAFETY: the access is the elements, and the launch orders itself with their stream.
        unsafe impl<T: Element> Arg<[T]> for $slice {
            fn bind(&self) -> Bound<'_, T> {
                read(self)
            }
        }

        like_slice!(read [] $slice);
    )*};
}
readable!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);

macro_rules! writable {
    ($($slice:ty),*) => {$(
        // SAFETY: as above, for writing.
        unsafe impl<T: Pod> ArgMut<[Slot<T>]> for $slice {
            fn bind_mut(&mut self) -> Bound<'_, T> {
                write(self)
            }
        }

        // SAFETY: as above.
        unsafe impl<T: Element, const N: usize> ArgMut<Exclusive<T, N>> for $slice {
            fn bind_mut(&mut self) -> Bound<'_, T> {
                write(self)
            }
        }

        like_slice!(write [] $slice);
    )*};
}
writable!(CudaSlice<T>, CudaViewMut<'_, T>);
