//! Accessors: how the kernel loads each kind of operand, passes it to the closure and stores it.

use crate::bits::{Bits, Item, reference_at, slot};
use crate::layout::Layout;
use crate::repeat::repeat;
use crate::view::{RawView, View};
use kernel_runtime::__private::on_device;
use kernel_runtime::Slot;
use kernel_runtime::memory::Run;
use ndarray::{Dim, Dimension};
use std::marker::PhantomData;

/// The addresses of one thread's elements in one array. With `is_vector` they are contiguous, and
/// aligned for vector loads and stores.
#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    pub(super) first: u64,
    pub(super) step: i64,
    pub(super) is_vector: bool,
}

impl Addresses {
    #[inline(always)]
    pub(super) fn at(self, index: usize) -> u64 {
        self.first.wrapping_add((self.step as u64).wrapping_mul(index as u64))
    }
}

/// How the kernel accesses one operand.
pub trait Accessor: Copy + Send + 'static {
    /// What a thread holds for one element.
    type Value: Copy;

    /// What the closure gets.
    type Item<'a>;

    /// The size of an element in bytes. The widest operand decides how many elements a thread
    /// takes.
    const WIDTH: usize;

    fn new(layout: &Layout) -> Self;

    /// # Safety
    ///
    /// `addresses` must be those of `V` elements of this operand, which no other thread writes.
    unsafe fn load<const V: usize>(&self, addresses: Addresses) -> [Self::Value; V];

    /// # Safety
    ///
    /// `value` must come from `load`, in the running launch.
    unsafe fn item(value: &mut Self::Value) -> Self::Item<'_>;

    /// # Safety
    ///
    /// `addresses` must be those that the values were loaded from. If the operand is an output, no
    /// other thread may access them.
    #[inline(always)]
    unsafe fn store<const V: usize>(_: Addresses, _: [Self::Value; V]) {}
}

/// # Safety
///
/// `addresses` must be those of `V` elements of type `T`, which the launch may read.
#[inline(always)]
pub(super) unsafe fn load<T: Item, const V: usize>(addresses: Addresses) -> [Bits<T>; V] {
    // SAFETY: the caller's promise.
    unsafe {
        if addresses.is_vector {
            return reference_at::<Run<Slot<Bits<T>>, V>>(addresses.first).get();
        }
        let mut values = [Bits::ZERO; V];
        repeat!(index < V => { values[index] = slot(addresses.at(index)).get() });
        values
    }
}

/// # Safety
///
/// `addresses` must be those of `V` elements of type `T`, which this thread may write.
#[inline(always)]
pub(super) unsafe fn store<T: Item, const V: usize>(addresses: Addresses, values: [Bits<T>; V]) {
    // SAFETY: the caller's promise.
    unsafe {
        if addresses.is_vector {
            return reference_at::<Run<Slot<Bits<T>>, V>>(addresses.first).set(values);
        }
        repeat!(index < V => { slot(addresses.at(index)).set(values[index]) });
    }
}

/// An input element.
#[derive(Clone, Copy, Debug)]
pub struct Read<T>(PhantomData<fn() -> T>);

impl<T: Item> Accessor for Read<T> {
    type Value = Bits<T>;
    type Item<'a> = T;
    const WIDTH: usize = size_of::<T>();

    fn new(_: &Layout) -> Self {
        Self(PhantomData)
    }

    #[inline(always)]
    unsafe fn load<const V: usize>(&self, addresses: Addresses) -> [Bits<T>; V] {
        // SAFETY: the caller's promise.
        unsafe { load(addresses) }
    }

    #[inline(always)]
    unsafe fn item(value: &mut Bits<T>) -> T {
        // SAFETY: it came from an array.
        unsafe { value.value() }
    }
}

/// An output element. With `READ` the closure sees its old value, and the optimiser drops that load
/// if the closure only assigns. Without it, the closure sees zero.
#[derive(Clone, Copy, Debug)]
pub struct Write<T, const READ: bool>(PhantomData<fn() -> T>);

impl<T: Item, const READ: bool> Accessor for Write<T, READ> {
    type Value = Bits<T>;
    type Item<'a> = &'a mut T;
    const WIDTH: usize = size_of::<T>();

    fn new(_: &Layout) -> Self {
        Self(PhantomData)
    }

    #[inline(always)]
    unsafe fn load<const V: usize>(&self, addresses: Addresses) -> [Bits<T>; V] {
        // SAFETY: the caller's promise.
        unsafe {
            match READ {
                false => [Bits::ZERO; V],
                true if on_device() => load(addresses),
                // The closure may only assign, so the simulator must not count this as a read.
                true => std::array::from_fn(|index| slot(addresses.at(index)).as_ptr().read()),
            }
        }
    }

    #[inline(always)]
    unsafe fn item(value: &mut Bits<T>) -> &mut T {
        // SAFETY: it came from an array or is zero, so it is a `T`.
        unsafe { std::mem::transmute(value) }
    }

    #[inline(always)]
    unsafe fn store<const V: usize>(addresses: Addresses, values: [Bits<T>; V]) {
        // SAFETY: the caller's promise.
        unsafe { store(addresses, values) }
    }
}

/// A view of the last `N` axes, at one index of the others.
#[derive(Debug)]
pub struct Subview<E, const N: usize>(RawView<N>, PhantomData<fn() -> E>);

impl<E, const N: usize> Clone for Subview<E, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E, const N: usize> Copy for Subview<E, N> {}

impl<E: 'static, const N: usize> Accessor for Subview<E, N> {
    type Value = RawView<N>;
    type Item<'a> = &'a View<E, N>;
    const WIDTH: usize = usize::MAX;

    fn new(layout: &Layout) -> Self {
        Self(RawView::new(0, layout), PhantomData)
    }

    #[inline(always)]
    unsafe fn load<const V: usize>(&self, addresses: Addresses) -> [RawView<N>; V] {
        let mut views = [self.0; V];
        repeat!(index < V => { views[index] = self.0.at(addresses.at(index)) });
        views
    }

    #[inline(always)]
    unsafe fn item(value: &mut RawView<N>) -> &View<E, N> {
        // SAFETY: the launch has access to the whole array, and writes it only if `E` is a slot.
        unsafe { View::new(value) }
    }
}

/// A dimension type whose number of axes is fixed: all of `ndarray`'s but `IxDyn`.
pub trait FixedRank: Dimension + Copy + 'static {
    #[doc(hidden)]
    fn unpack(word: u64, starts: &[u32; 7]) -> Self::Pattern;
}

/// The bits of `word` in `starts[axis]..starts[axis + 1]`.
#[inline(always)]
fn field(word: u64, starts: &[u32; 7], axis: usize) -> usize {
    (word & !u64::MAX.wrapping_shl(starts[axis.wrapping_add(1)])).wrapping_shr(starts[axis])
        as usize
}

macro_rules! ranks {
    ($($rank:literal: $($axis:literal)*;)*) => {$(
        impl FixedRank for Dim<[usize; $rank]> {
            #[inline(always)]
            #[allow(unused, clippy::unused_unit)]
            fn unpack(word: u64, starts: &[u32; 7]) -> Self::Pattern {
                ($(field(word, starts, $axis)),*)
            }
        }
    )*};
}
ranks!(0:; 1: 0; 2: 0 1; 3: 0 1 2; 4: 0 1 2 3; 5: 0 1 2 3 4; 6: 0 1 2 3 4 5;);

/// The element's index. Its "address" is the index packed into one bit field for each axis, so the
/// ordinary stride arithmetic computes it, however the plan reorders the axes.
#[derive(Clone, Copy, Debug)]
pub struct Indices<D>([u32; 7], PhantomData<fn() -> D>);

/// The bit at which each axis's field starts, and where the last ends.
pub(crate) fn fields(shape: &[usize]) -> [u32; 7] {
    let bits = |len: &usize| len.next_power_of_two().ilog2();
    std::array::from_fn(|axis| shape.iter().take(axis).map(bits).sum())
}

impl<D: FixedRank> Accessor for Indices<D> {
    type Value = (u64, [u32; 7]);
    type Item<'a> = D::Pattern;
    const WIDTH: usize = 0;

    fn new(layout: &Layout) -> Self {
        Self(fields(layout.shape()), PhantomData)
    }

    #[inline(always)]
    unsafe fn load<const V: usize>(&self, addresses: Addresses) -> [Self::Value; V] {
        let mut words = [(0, self.0); V];
        repeat!(index < V => { words[index].0 = addresses.at(index) });
        words
    }

    #[inline(always)]
    unsafe fn item((word, starts): &mut Self::Value) -> D::Pattern {
        D::unpack(*word, starts)
    }
}

/// The element's offset, as a number.
#[derive(Clone, Copy, Debug)]
pub struct Offset;

impl Accessor for Offset {
    type Value = u64;
    type Item<'a> = u64;
    const WIDTH: usize = 0;

    fn new(_: &Layout) -> Self {
        Self
    }

    #[inline(always)]
    unsafe fn load<const V: usize>(&self, addresses: Addresses) -> [u64; V] {
        let mut offsets = [0; V];
        repeat!(index < V => { offsets[index] = addresses.at(index) });
        offsets
    }

    #[inline(always)]
    unsafe fn item(value: &mut u64) -> u64 {
        *value
    }
}
