//! Output that no two threads share.

mod block_rows;
mod rows;
mod tiles;

pub use block_rows::{ColumnsMut, ExclusiveBlockRows};
pub use rows::{ExclusiveRows, RawMatrix};
pub use tiles::{ExclusiveTiles, RawTiles, TileMut};

use super::grid::{self, Stride};
use super::thread;
use crate::compiler_abi::{gpu, on_device, spec};
use crate::{DevicePtr, Element, Param, ParamMut, sim};
use std::marker::PhantomData;

/// A buffer of which each thread may write only its own part. A kernel takes it as
/// `&mut Exclusive<T>`, and the host passes `&mut Buffer<T>`.
///
/// The buffer is cut into chunks of `N` elements. Thread `i` of a launch of `n` owns the chunks `i`,
/// `i + n` and so on. Threads are numbered row by row over the extent that was launched, so in
/// `launch((w, h), ..)` the thread at `(x, y)` is number `y * w + x`. Threads outside the extent,
/// which only pad a block, own nothing. No write can race, so `T` may be `bool` or an enum.
///
/// For a size that is known only at run time, take [`ExclusiveRows`], [`ExclusiveBlockRows`] or
/// [`ExclusiveTiles`].
///
/// A thread can't hold its part twice:
///
/// ```compile_fail,E0499
/// fn twice(out: &mut kernel_runtime::Exclusive<u32>) {
///     let (a, b) = (out.get_mut(), out.chunk_mut());
///     drop((a, b));
/// }
/// ```
///
/// It can't copy the handle:
///
/// ```compile_fail,E0507
/// fn copy(out: &mut kernel_runtime::Exclusive<u32>) {
///     let second = *out;
/// }
/// ```
///
/// It can't write through a shared borrow:
///
/// ```compile_fail,E0596
/// fn shared(out: &kernel_runtime::Exclusive<u32>) {
///     out.get_mut();
/// }
/// ```
///
/// And it can't pick another thread's element:
///
/// ```compile_fail,E0608
/// fn pick(out: &mut kernel_runtime::Exclusive<u32>) {
///     out[0] = 1;
/// }
/// ```
#[derive(Debug)]
#[repr(transparent)]
pub struct Exclusive<T, const N: usize = 1> {
    raw: (DevicePtr<T>, usize),
    /// Makes it `!Send`: the handle is valid only in the thread that it was made for.
    thread: PhantomData<*mut T>,
}

/// The launch's extent in threads along `AXIS`. An `AXIS` of 3 gives the product of all three.
#[inline(always)]
#[track_caller]
fn extent<const AXIS: u32>() -> usize {
    if on_device() {
        // SAFETY: it only reads the launch's arguments.
        unsafe { gpu!(u64; spec::EXTENT, AXIS) as usize }
    } else {
        sim::current_thread().extent.get()[AXIS as usize] as usize
    }
}

/// The indices below `len` that this thread owns. A launch must have fewer than 2⁶³ threads, so no
/// thread's number wraps, nor does an index plus the count of all.
#[inline(always)]
#[track_caller]
fn owned(len: usize) -> Stride {
    let ((_, rows, layers), width) = (grid::size_3d(), extent::<0>());
    let (own, is_inside) = if rows | layers == 1 {
        let x = thread::global_index();
        (x, x < width)
    } else {
        let ((x, y, z), height) = (thread::global_index_3d(), extent::<1>());
        let row = z.wrapping_mul(height).wrapping_add(y);
        (row.wrapping_mul(width).wrapping_add(x), (x < width) & (y < height) & (z < extent::<2>()))
    };
    Stride::new(if is_inside { own } else { len }, extent::<3>(), len)
}

/// Lends elements to the running thread. The simulator can't see its writes, and so is told.
///
/// # Safety
///
/// The elements must be in an argument's buffer, and nothing else may reach them during `'a`.
#[inline(always)]
unsafe fn borrow<'a, T>(first: *mut T, len: usize) -> &'a mut [T] {
    if on_device() {
        // SAFETY: no buffer is at null. The hint removes an `Option`'s null check.
        unsafe { gpu!((); "call llvm.assume", !first.is_null()) };
    } else {
        sim::mark_borrowed_mut(first.addr(), len * size_of::<T>());
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(first, len) }
}

impl<T: Element, const N: usize> Exclusive<T, N> {
    /// The length of the whole buffer.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.raw.1
    }

    /// Whether the whole buffer is empty.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.raw.1 == 0
    }

    /// This thread's first chunk. It is short or empty where the buffer ends.
    #[inline]
    #[track_caller]
    pub fn chunk_mut(&mut self) -> &mut [T] {
        self.chunks_mut().next().map_or(&mut [], |(_, chunk)| chunk)
    }

    /// All this thread's chunks, each with the index of its first element.
    #[inline]
    #[track_caller]
    pub fn chunks_mut(&mut self) -> impl Iterator<Item = (usize, &mut [T])> {
        const { assert!(N > 0, "a chunk must have at least one element") };
        let (first, len) = self.raw;
        // SAFETY: it is the argument's address, from a mutable borrow.
        let first = unsafe { first.restrict() };
        owned(len.div_ceil(N)).map(move |chunk| {
            let start = chunk.wrapping_mul(N);
            let len = if N == 1 { 1 } else { N.min(len.wrapping_sub(start)) };
            // SAFETY: the chunk is in the buffer, no other thread has this number, and the
            // iterator borrows the thread's one handle and gives each chunk once.
            (start, unsafe { borrow(first.as_ptr().wrapping_add(start), len) })
        })
    }

    /// All this thread's elements, each with its index.
    #[inline]
    #[track_caller]
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (usize, &mut T)> {
        let mut chunks = self.chunks_mut();
        let (mut start, mut first, mut len, mut at) = (0, std::ptr::null_mut::<T>(), 0, 0);
        // Unlike `flat_map`, this lets the optimiser see that a chunk of one is no loop.
        std::iter::from_fn(move || {
            if N == 1 || at == len {
                let (index, chunk) = chunks.next()?;
                (start, first, len, at) = (index, chunk.as_mut_ptr(), chunk.len(), 0);
            }
            // SAFETY: no chunk is empty, and each of its elements is borrowed once.
            let item = (start.wrapping_add(at), unsafe { &mut *first.add(at) });
            at = at.wrapping_add(1);
            Some(item)
        })
    }
}

impl<T: Element> Exclusive<T> {
    /// This thread's first element, or `None` if it owns none.
    #[inline]
    #[track_caller]
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.chunk_mut().first_mut()
    }
}

// SAFETY: a shared borrow reaches no element.
unsafe impl<T: Element, const N: usize> Param for Exclusive<T, N> {
    type Raw = (DevicePtr<T>, usize);

    #[inline(always)]
    unsafe fn from_raw(raw: &Self::Raw) -> &Self {
        // SAFETY: the type is a transparent wrapper.
        unsafe { &*std::ptr::from_ref(raw).cast() }
    }
}

// SAFETY: each chunk has one owner, because `N` and the extent are the same for all threads.
unsafe impl<T: Element, const N: usize> ParamMut for Exclusive<T, N> {
    #[inline(always)]
    unsafe fn from_raw_mut(raw: &mut Self::Raw) -> &mut Self {
        // SAFETY: the type is a transparent wrapper.
        unsafe { &mut *std::ptr::from_mut(raw).cast() }
    }
}
