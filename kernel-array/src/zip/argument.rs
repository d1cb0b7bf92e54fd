//! Arguments that are either arrays or scalars. A scalar travels in the kernel's closure.

use super::collect;
use super::operand::{Source, Typed, typed};
use crate::array::{Array, ArrayBase};
use crate::bits::Item;
use crate::elementwise::accessor::{Accessor, Offset, Read, Write};
use crate::elementwise::{Launch, OperandInfo, Role};
use crate::error::Result;
use crate::raw::RawArray;
use crate::storage::{Data, DataMut};
use ndarray::{DimMax, Dimension, Ix0};

/// A `T`, or a reference to an array of them, which is broadcast by NumPy's rules.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a `{T}` nor a reference to an array of them",
    note = "borrow an array with `&`, and convert its elements with `cast`"
)]
pub trait ArrayOrScalar<T>: Argument<T> {
    /// The array's dimension, or `Ix0` for a scalar.
    type Dim: Dimension;
}

/// The result of a function of an array of dimension `D` and an [`ArrayOrScalar`] of dimension `E`.
pub(crate) type Broadcast<U, D, E> = Array<U, <D as DimMax<E>>::Output>;

/// Pairs an argument with its operand. No other crate can name this trait.
pub trait Argument<T> {
    type Kind: Kind<T>;

    /// A scalar's operand accesses no memory, and takes the stream of `like`.
    fn operand<'a>(
        &'a self,
        like: RawArray<'a>,
    ) -> (Self::Kind, Typed<'a, <Self::Kind as Kind<T>>::Accessor>);
}

/// How a kernel gets an argument's value. It names neither rank nor storage, so those share a kernel.
pub trait Kind<T>: Copy + Send + 'static {
    type Accessor: Accessor;

    fn value(self, item: <Self::Accessor as Accessor>::Item<'_>) -> T;
}

#[derive(Clone, Copy, Debug)]
pub struct Scalar<T>(T);

impl<T: Item + Send> Kind<T> for Scalar<T> {
    type Accessor = Offset;

    #[inline(always)]
    fn value(self, _: u64) -> T {
        self.0
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Elements;

impl<T: Item> Kind<T> for Elements {
    type Accessor = Read<T>;

    #[inline(always)]
    fn value(self, element: T) -> T {
        element
    }
}

impl<T: Item + Send> ArrayOrScalar<T> for T {
    type Dim = Ix0;
}

impl<T: Item + Send> Argument<T> for T {
    type Kind = Scalar<T>;

    fn operand<'a>(&'a self, like: RawArray<'a>) -> (Scalar<T>, Typed<'a, Offset>) {
        (Scalar(*self), typed::<u8, _>(like.with(like.layout.select([])), Role::Counter, 0))
    }
}

impl<T: Item, D: Dimension, S: Data> ArrayOrScalar<T> for &ArrayBase<T, D, S> {
    type Dim = D;
}

impl<T: Item, D: Dimension, S: Data> Argument<T> for &ArrayBase<T, D, S> {
    type Kind = Elements;

    fn operand<'a>(&'a self, _: RawArray<'a>) -> (Elements, Typed<'a, Read<T>>) {
        (Elements, (*self).info())
    }
}

impl<T: Item, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// A new array of `body(element, other)`.
    pub(crate) fn map_with<U: Item, B: ArrayOrScalar<T>>(
        &self,
        other: B,
        body: impl Fn(T, T) -> U + Copy + Send + 'static,
    ) -> Result<Broadcast<U, D, B::Dim>>
    where
        D: DimMax<B::Dim>,
    {
        let (kind, other) = other.operand(self.raw());
        // SAFETY: each operand came with its accessor, and `collect` appends the result.
        collect(vec![self.info().0, other.0], |all| unsafe { binary(all, kind, body) })
    }

    /// A new array of `body(element, second, third)`. `R` must be the dimension that all broadcast to.
    pub(crate) fn map_with_two<U: Item, R>(
        &self,
        second: impl ArrayOrScalar<U>,
        third: impl ArrayOrScalar<U>,
        body: impl Fn(T, U, U) -> U + Copy + Send + 'static,
    ) -> Result<Array<U, R>> {
        let (second, third) = (second.operand(self.raw()), third.operand(self.raw()));
        let operands = vec![self.info().0, second.1.0, third.1.0];
        // SAFETY: each operand came with its accessor, and `collect` appends the result.
        collect(operands, |all| unsafe { ternary(all, second.0, third.0, body) })
    }

    /// Sets each element where `mask` is true to `value`, or to its match in that array. Both are
    /// broadcast to this shape, so a mask for the rows of a matrix must have the shape `(rows, 1)`.
    ///
    /// # Errors
    ///
    /// If `mask` or `value` can't be broadcast to this shape, or this array overlaps itself.
    #[doc(alias("putmask", "copyto", "masked_fill"))]
    pub fn assign_where<E: Dimension>(
        &mut self,
        mask: &ArrayBase<bool, E, impl Data>,
        value: impl ArrayOrScalar<T>,
    ) -> Result<()>
    where
        S: DataMut,
    {
        let (kind, value) = value.operand(mask.raw());
        let operands = [OperandInfo::plain(self.raw_mut(), Role::Output), mask.info().0, value.0];
        // SAFETY: each operand matches its accessor, and there is one output.
        unsafe { masked::<T, _>(&operands, kind) }
    }
}

// The closures are made in free functions, so that their types, and thus their kernels, depend on
// neither rank nor storage.

/// # Safety
///
/// The operands must be an input of `T`s, that of `kind`, and an output of `U`s.
unsafe fn binary<T: Item, U: Item, K: Kind<T>>(
    operands: &[OperandInfo<'_>],
    kind: K,
    body: impl Fn(T, T) -> U + Copy + Send + 'static,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        Launch::<(Read<T>, K::Accessor)>::collect(operands, move |a, b| body(a, kind.value(b)))
    }
}

/// # Safety
///
/// The operands must be an input of `T`s, those of `second` and `third`, and an output of `U`s.
unsafe fn ternary<T: Item, U: Item, K: Kind<U>, L: Kind<U>>(
    operands: &[OperandInfo<'_>],
    second: K,
    third: L,
    body: impl Fn(T, U, U) -> U + Copy + Send + 'static,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        Launch::<(Read<T>, K::Accessor, L::Accessor)>::collect(operands, move |a, b, c| {
            body(a, second.value(b), third.value(c))
        })
    }
}

/// # Safety
///
/// The operands must be an output of `T`s, an input of `bool`s, and that of `kind`.
unsafe fn masked<T: Item, K: Kind<T>>(operands: &[OperandInfo<'_>], kind: K) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        Launch::<(Write<T, true>, Read<bool>, K::Accessor)>::for_each(
            operands,
            move |to, is_set, from| *to = if is_set { kind.value(from) } else { *to },
        )
    }
}
