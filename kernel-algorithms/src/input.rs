//! What the algorithms take: a whole buffer, or as much of one as a count on the device says.

use crate::common::host::check_len;
use crate::common::length::CountArgs;
use crate::{Index, Result};
use kernel_runtime::storage::{Mut, Ref, Storage, StorageMut};
use kernel_runtime::{Buffer, Element, Error, Slice, SliceMut};
use sealed::{Parts, PartsMut};
use std::cell::{self, RefMut};
use std::fmt;
use std::rc::Rc;
use std::sync::{Arc, MutexGuard, RwLockReadGuard, RwLockWriteGuard};

/// Elements that an algorithm reads: a [`Buffer`], a slice of one, or a [`Counted`].
///
/// The standard library's pointers and guards to those are inputs too.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer of `{T}`",
    note = "pass a `Buffer`, a slice of one or a `Counted`; write `&*x` for a type that dereferences to one"
)]
pub trait Input<T>: Parts<T> {}

/// An [`Input`] that an algorithm changes in place.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable buffer of `{T}`",
    note = "pass a `Buffer`, or what `slice_mut` or `Counted::new_mut` gives"
)]
pub trait InputMut<T>: Input<T> + PartsMut<T> {}

pub(crate) mod sealed {
    use crate::common::length::LengthArg;
    use kernel_runtime::{Slice, SliceMut};

    pub trait Parts<T> {
        type Length<'a>: LengthArg
        where
            Self: 'a;

        /// The whole buffer, and what tells a kernel how much of it to use.
        fn parts(&self) -> (Slice<'_, T>, Self::Length<'_>);
    }

    pub trait PartsMut<T>: Parts<T> {
        fn parts_mut(&mut self) -> (SliceMut<'_, T>, Self::Length<'_>);
    }
}

/// The first elements of a buffer, whose number stays on the device.
///
/// It pairs the buffer with a count: a buffer of one element, of any [`Index`] type. Kernels read
/// the count when they run. So the host need not wait for the work that writes it, and each replay
/// of a graph uses the count of that replay.
///
/// ```
/// use kernel_algorithms::{Counted, Order, select_into, sort, sum_into};
/// use kernel_runtime::prelude::*;
///
/// kernel_runtime::compile_kernels!();
///
/// fn main() -> Result<(), kernel_runtime::Error> {
///     let device = Device::simulator();
///     let x = device.upload(&[5_u32, 8, 1, 4])?;
///     let (mut even, mut count, mut total) = (device.uninit(4)?, device.uninit(1)?, device.uninit(1)?);
///     select_into(&device, &x, &mut even, &mut count, |x| x % 2 == 0)?;
///
///     let mut selected = Counted::new_mut(&mut even, &count)?;
///     sort(&device, &mut selected, Order::Ascending)?;
///     sum_into(&device, &selected, &mut total)?;
///     assert_eq!((selected.to_vec()?, total.to_vec()?), (vec![4, 8], vec![12]));
///     Ok(())
/// }
/// ```
///
/// The buffer's own length is the *capacity*. Where a function asks for buffers of equal length,
/// such as a scan's output or a sort's values, they must match the capacity, and the count applies
/// to them too. Elements past the count are neither read nor changed. A count that is negative or
/// above the capacity makes the kernel panic before it touches any element.
///
/// The count can't change while it is in use:
///
/// ```compile_fail,E0502
/// # use kernel_algorithms::{Counted, unique_into};
/// # let device = kernel_runtime::Device::simulator();
/// let (x, mut y) = (device.zeros::<u32>(8).unwrap(), device.zeros(8).unwrap());
/// let mut count = device.zeros::<usize>(1).unwrap();
/// unique_into(&device, &Counted::new(&x, &count).unwrap(), &mut y, &mut count);
/// ```
#[doc(alias("d_num_items", "d_num_selected_out"))]
#[derive(Clone, Copy)]
pub struct Counted<'a, T, S = Ref<'a>> {
    buffer: Buffer<T, S>,
    words: Slice<'a, u32>,
    is_signed: bool,
}

impl<'a, T> Counted<'a, T> {
    /// The first `count[0]` elements of `buffer`, to read.
    ///
    /// # Errors
    ///
    /// `Error::Invalid` if `count`'s length is not 1.
    pub fn new<I: Index>(
        buffer: &'a Buffer<T, impl Storage>,
        count: &'a Buffer<I, impl Storage>,
    ) -> Result<Self> {
        Self::pair(buffer.slice(..), count)
    }
}

impl<'a, T> Counted<'a, T, Mut<'a>> {
    /// Like [`new`](Counted::new), to sort or scan in place as well.
    ///
    /// # Errors
    ///
    /// `Error::Invalid` if `count`'s length is not 1.
    pub fn new_mut<I: Index>(
        buffer: &'a mut Buffer<T, impl StorageMut>,
        count: &'a Buffer<I, impl Storage>,
    ) -> Result<Self> {
        Self::pair(buffer.slice_mut(..), count)
    }
}

impl<'a, T, S: Storage> Counted<'a, T, S> {
    fn pair<I: Index>(buffer: Buffer<T, S>, count: &'a Buffer<I, impl Storage>) -> Result<Self> {
        check_len("count", count.len(), 1)?;
        Ok(Self { buffer, words: count.cast()?, is_signed: I::IS_SIGNED })
    }

    /// The length of the whole buffer, which is the greatest valid count.
    pub fn capacity(&self) -> usize {
        self.buffer.len()
    }

    /// Waits for the count, and copies that many elements to the host.
    ///
    /// # Errors
    ///
    /// `Error::Invalid` if the count is negative or above the capacity. Also those of
    /// [`Buffer::to_vec`].
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>>
    where
        T: Element,
    {
        let (words, capacity) = (self.words.to_vec()?, self.capacity());
        let is_negative = self.is_signed && words.last().is_some_and(|top| top.cast_signed() < 0);
        let push = |high: i128, &word: &u32| high << u32::BITS | i128::from(word);
        let count = words.iter().rfold(-i128::from(is_negative), push);
        match usize::try_from(count) {
            Ok(len) if len <= capacity => self.buffer.slice(..len).to_vec(),
            _ => Err(Error::Invalid(format!(
                "the count is {count}, but it must be from 0 to the capacity, {capacity}"
            ))),
        }
    }
}

impl<T, S: Storage> fmt::Debug for Counted<'_, T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Counted").field("buffer", &self.buffer).finish_non_exhaustive()
    }
}

impl<T, S: Storage> Input<T> for Counted<'_, T, S> {}

impl<T, S: Storage> Parts<T> for Counted<'_, T, S> {
    type Length<'a>
        = CountArgs<'a>
    where
        Self: 'a;

    fn parts(&self) -> (Slice<'_, T>, CountArgs<'_>) {
        (self.buffer.slice(..), CountArgs { words: &self.words, is_signed: self.is_signed })
    }
}

impl<T, S: StorageMut> InputMut<T> for Counted<'_, T, S> {}

impl<T, S: StorageMut> PartsMut<T> for Counted<'_, T, S> {
    fn parts_mut(&mut self) -> (SliceMut<'_, T>, CountArgs<'_>) {
        (self.buffer.slice_mut(..), CountArgs { words: &self.words, is_signed: self.is_signed })
    }
}

impl<T, S: Storage> Input<T> for Buffer<T, S> {}

impl<T, S: Storage> Parts<T> for Buffer<T, S> {
    type Length<'a>
        = ()
    where
        Self: 'a;

    fn parts(&self) -> (Slice<'_, T>, ()) {
        (self.slice(..), ())
    }
}

impl<T, S: StorageMut> InputMut<T> for Buffer<T, S> {}

impl<T, S: StorageMut> PartsMut<T> for Buffer<T, S> {
    fn parts_mut(&mut self) -> (SliceMut<'_, T>, ()) {
        (self.slice_mut(..), ())
    }
}

/// A generic parameter gets no deref coercion, so these stand in for it.
macro_rules! forward {
    (read: $($reader:ty),*; write: $($writer:ty),*) => {
        forward!(@read $($reader,)* $($writer),*);
        $(
            impl<T, B: InputMut<T>> InputMut<T> for $writer {}

            impl<T, B: PartsMut<T>> PartsMut<T> for $writer {
                fn parts_mut(&mut self) -> (SliceMut<'_, T>, Self::Length<'_>) {
                    B::parts_mut(self)
                }
            }
        )*
    };
    (@read $($pointer:ty),*) => {$(
        impl<T, B: Input<T>> Input<T> for $pointer {}

        impl<T, B: Parts<T>> Parts<T> for $pointer {
            type Length<'a> = B::Length<'a> where Self: 'a;

            fn parts(&self) -> (Slice<'_, T>, Self::Length<'_>) {
                B::parts(self)
            }
        }
    )*};
}

forward! {
    read: &B, Rc<B>, Arc<B>, cell::Ref<'_, B>, RwLockReadGuard<'_, B>;
    write: &mut B, Box<B>, RefMut<'_, B>, MutexGuard<'_, B>, RwLockWriteGuard<'_, B>
}
