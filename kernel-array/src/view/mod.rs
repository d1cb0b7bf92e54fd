//! Arrays as a kernel sees them.

mod borrowed;
mod contiguous;
mod slicing;

pub use borrowed::ViewRef;

use crate::layout::Layout;
use crate::raw::RawArray;
use crate::repeat::repeat;
use kernel_runtime::__private::{ParamElement, on_device};
use kernel_runtime::{Access, DevicePtr, Param};
use std::marker::PhantomData;
use std::ops::Index;

/// An array of `N` axes, inside a kernel.
///
/// | The kernel takes | The host passes | An element is |
/// |---|---|---|
/// | `&View<T, N>` | `&array` | `a[[i, j]]` |
/// | `&View<Slot<T>, N>` | `&mut array` | `a[[i, j]].get()`, `.set(..)` and the atomics |
///
/// Indexing out of bounds panics, and the message gives the axis, the index and the shape.
///
/// | To | Call |
/// |---|---|
/// | Take a part, as a [`ViewRef`] | [`row`](Self::row), [`column`](Self::column), [`slice`](Self::slice), [`slice_axis`](Self::slice_axis), `index_axis`, [`t`](Self::t) |
/// | Move up to 16 bytes in one instruction | [`load`](Self::load), [`store`](Self::store), [`run`](Self::run) |
/// | Use what takes slices | [`as_slice`](Self::as_slice) |
///
/// A kernel can't take a [`CellView`](crate::CellView) as plain elements, which it might also write:
///
/// ```compile_fail,E0277
/// # use kernel_array::prelude::*;
/// fn pass(_: &impl kernel_runtime::Arg<View<f32, 1>>) {}
/// fn cells(a: &mut Array1<f32>) {
///     pass(&a.cell_view());
/// }
/// ```
///
/// A reference to an element can't outlive the call that received the view:
///
/// ```compile_fail,E0521
/// # use kernel_array::prelude::*;
/// fn keep(_: &'static f32) {}
/// fn escape(a: &Array2<f32>) {
///     Zip::from(a.rows()).for_each(|row| keep(&row[0]));
/// }
/// ```
#[doc(alias = "mdspan")]
#[derive(Debug)]
#[repr(transparent)]
pub struct View<E, const N: usize> {
    raw: RawView<N>,
    elements: PhantomData<*const E>,
}

/// What is sent to the device for a [`View`].
#[derive(Clone, Copy, Debug)]
pub struct RawView<const N: usize> {
    /// A part of a view keeps its address, by which the compiler knows memory that is only read.
    address: u64,
    /// The bytes from there to the first element. It is zero in a kernel's argument.
    offset: isize,
    shape: [usize; N],
    /// In bytes.
    strides: [isize; N],
}

impl<const N: usize> RawView<N> {
    /// The last `N` axes of `layout`.
    pub(crate) fn new(address: u64, layout: &Layout) -> Self {
        let first = layout.ndim() - N;
        Self {
            address,
            offset: 0,
            shape: std::array::from_fn(|axis| layout.shape()[first + axis]),
            strides: std::array::from_fn(|axis| layout.byte_stride(first + axis)),
        }
    }

    /// The same shape and strides, with the first element at `address`.
    #[inline(always)]
    pub(crate) fn at(&self, address: u64) -> Self {
        Self { address, offset: 0, ..*self }
    }

    #[inline(always)]
    fn pointer<E>(&self, offset: isize) -> *mut E {
        DevicePtr::<E>::new(self.address).as_ptr().wrapping_byte_offset(offset)
    }

    pub(crate) fn bind(raw: RawArray<'_>) -> (Self, Access<'_>) {
        assert_eq!(raw.layout.ndim(), N, "an array's number of axes must match its type");
        (Self::new(raw.address(), &raw.layout), raw.access())
    }
}

impl<E, const N: usize> View<E, N> {
    /// # Safety
    ///
    /// The running launch must have access to every element. Unless `E` is a
    /// [`Slot`](kernel_runtime::Slot), nothing may write them during the launch.
    #[inline(always)]
    pub(crate) unsafe fn new(raw: &RawView<N>) -> &Self {
        // SAFETY: the type is a transparent wrapper.
        unsafe { std::mem::transmute(raw) }
    }

    /// The length of each axis.
    #[inline(always)]
    pub fn shape(&self) -> [usize; N] {
        self.raw.shape
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        let mut len = 1_usize;
        repeat!(axis < N => { len = len.wrapping_mul(self.raw.shape[axis]) });
        len
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The element at `index`, or `None` if that is out of bounds.
    #[inline(always)]
    pub fn get(&self, index: [usize; N]) -> Option<&E> {
        // SAFETY: each index is below its axis's length.
        if self.contains(index) { Some(unsafe { self.uget(index) }) } else { None }
    }

    #[inline(always)]
    fn contains(&self, index: [usize; N]) -> bool {
        let mut inside = true;
        repeat!(axis < N => { inside &= index[axis] < self.raw.shape[axis] });
        inside
    }

    /// Panics unless each index is below its axis's length.
    #[inline(always)]
    #[track_caller]
    fn check(&self, index: [usize; N]) {
        if self.contains(index) {
            return;
        }
        let (shape, mut axis, mut bad) = (self.shape(), 0, 0);
        let mut found = false;
        repeat!(at < N => {
            if !found && index[at] >= shape[at] {
                (axis, bad, found) = (at, index[at], true);
            }
        });
        slicing::out_of_bounds(bad, axis, shape)
    }

    #[inline(always)]
    fn address_of(&self, index: [usize; N]) -> *mut E {
        let mut address = self.raw.pointer::<E>(self.raw.offset);
        repeat!(axis < N => {
            address = address.wrapping_byte_add(index[axis].wrapping_mul(self.raw.strides[axis] as usize));
        });
        address
    }

    /// The element at `index`, without a check.
    ///
    /// # Safety
    ///
    /// Each index must be below its axis's length.
    #[inline(always)]
    pub unsafe fn uget(&self, index: [usize; N]) -> &E {
        #[allow(clippy::transmute_ptr_to_ref, reason = "`&*` would put checks into dev builds")]
        // SAFETY: the element is in bounds, and the launch has access to the whole array.
        unsafe {
            std::mem::transmute(self.address_of(index))
        }
    }
}

impl<E> View<E, 1> {
    /// The elements in order.
    #[inline(always)]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &E> + ExactSizeIterator + Clone {
        // SAFETY: each index is below the length.
        (0..self.len()).map(|index| unsafe { self.uget([index]) })
    }
}

impl<E, const N: usize> Index<[usize; N]> for View<E, N> {
    type Output = E;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: [usize; N]) -> &E {
        self.check(index);
        // SAFETY: each index is below its axis's length.
        unsafe { self.uget(index) }
    }
}

impl<E> Index<usize> for View<E, 1> {
    type Output = E;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: usize) -> &E {
        &self[[index]]
    }
}

// SAFETY: a view gives out only shared references, and the `Arg` and `ArgMut` impls of arrays bind
// it either to elements that nothing writes or to slots.
unsafe impl<E: ParamElement, const N: usize> Param for View<E, N> {
    type Raw = RawView<N>;

    #[inline(always)]
    unsafe fn from_raw(raw: &RawView<N>) -> &Self {
        // SAFETY: it is an argument's address and offset, and only slots are written.
        unsafe {
            if on_device() {
                // `assert_unchecked` would put a check into dev builds.
                kernel_runtime::__gpu!((); "call llvm.assume", raw.offset == 0);
            }
            E::declare(raw.address);
            Self::new(raw)
        }
    }
}
