//! Reduce ops: what each reduction computes.

use crate::bits::Item;
use crate::number::sealed::{Accumulate, Average};
use crate::number::{Cast, Logical, Number, Real, is_nan};
use bytemuck::Zeroable;
use kernel_runtime::{PodFields, Slice, SliceMut, Stream};
use std::marker::PhantomData;
use std::num::Wrapping;

/// `map` turns each element into an accumulator, `combine` merges accumulators in any order and
/// grouping, and `project` turns the last one into the output.
pub trait ReduceOp: Copy + Send + 'static {
    type Input: Item;
    /// `()` unless the accumulator is a tuple.
    type Marker;
    type Acc: PodFields<Self::Marker>;
    type Output;

    /// Whether `map` uses the index.
    const USES_INDEX: bool = false;

    /// The reduction's name, if it is undefined for no elements.
    const NEEDS_ELEMENTS: Option<&'static str> = None;

    /// Fails if one output can't take this many elements.
    fn check_terms(_: usize) -> Result<(), kernel_runtime::Error> {
        Ok(())
    }

    /// Queues the reduction of a whole buffer, if `kernel_algorithms` has a kernel for that.
    fn reduce_buffer(
        _: &Stream,
        _: &Slice<'_, Self::Input>,
        _: &mut SliceMut<'_, Self::Output>,
    ) -> Option<Result<(), kernel_runtime::Error>> {
        None
    }

    fn identity(&self) -> Self::Acc;
    fn map(&self, element: Self::Input, index: u64) -> Self::Acc;
    fn combine(&self, left: Self::Acc, right: Self::Acc) -> Self::Acc;
    fn project(&self, acc: Self::Acc, count: u64) -> Self::Output;
}

/// Writes the four methods of a [`ReduceOp`].
macro_rules! methods {
    (
        $this:ident: $identity:expr,
        |$element:pat_param, $index:pat_param| $map:expr,
        |$left:ident, $right:ident| $combine:expr,
        |$acc:ident, $count:pat_param| $project:expr $(,)?
    ) => {
        #[inline(always)]
        fn identity(&$this) -> Self::Acc {
            $identity
        }

        #[inline(always)]
        fn map(&$this, $element: Self::Input, $index: u64) -> Self::Acc {
            $map
        }

        #[inline(always)]
        fn combine(&$this, $left: Self::Acc, $right: Self::Acc) -> Self::Acc {
            $combine
        }

        #[inline(always)]
        fn project(&$this, $acc: Self::Acc, $count: u64) -> Self::Output {
            $project
        }
    };
}
pub(crate) use methods;

#[derive(Clone, Copy)]
pub(super) struct Sum<T, W = T>(pub PhantomData<(T, W)>);

impl<T: Item + Send, W: Number + From<T>> ReduceOp for Sum<T, W> {
    type Input = T;
    type Marker = ();
    type Acc = W::Total;
    type Output = W;

    fn check_terms(accs: usize) -> Result<(), kernel_runtime::Error> {
        W::check_terms(accs)
    }

    fn reduce_buffer(
        stream: &Stream,
        terms: &Slice<'_, T>,
        sum: &mut SliceMut<'_, W>,
    ) -> Option<Result<(), kernel_runtime::Error>> {
        W::sum_buffer(stream, terms, sum)
    }

    methods!(self: Zeroable::zeroed(), |x, _| W::from(x).widen(), |a, b| W::plus(a, b), |acc, _| W::narrow(acc));
}

#[derive(Clone, Copy)]
pub(super) struct WrappingSum<T>(pub PhantomData<T>);

impl<T: Number> ReduceOp for WrappingSum<T>
where
    Wrapping<T>: std::ops::Add<Output = Wrapping<T>>,
{
    type Input = T;
    type Marker = ();
    type Acc = T;
    type Output = T;

    methods!(self: Zeroable::zeroed(), |x, _| x, |a, b| (Wrapping(a) + Wrapping(b)).0, |acc, _| acc);
}

#[derive(Clone, Copy)]
pub(super) struct Mean<T>(pub PhantomData<T>);

impl<T: Number> ReduceOp for Mean<T> {
    type Input = T;
    type Marker = ();
    type Acc = <T::Mean as Accumulate>::Total;
    type Output = T::Mean;
    const NEEDS_ELEMENTS: Option<&'static str> = Some("mean");

    methods!(
        self: Zeroable::zeroed(),
        |x, _| x.cast().widen(),
        |a, b| T::Mean::plus(a, b),
        |acc, count| T::Mean::divide(acc, count),
    );
}

/// Whether `a` is strictly greater than `b` if `MAX`, or else strictly less. A NaN beats any
/// number.
#[inline(always)]
fn beats<T: Real, const MAX: bool>(a: T, b: T) -> bool {
    (if MAX { a > b } else { a < b }) | (is_nan(&a) & !is_nan(&b))
}

#[derive(Clone, Copy)]
pub(super) struct MinMax<T, const MAX: bool>(pub PhantomData<T>);

impl<T: Real, const MAX: bool> ReduceOp for MinMax<T, MAX> {
    type Input = T;
    type Marker = ();
    type Acc = T;
    type Output = T;
    const NEEDS_ELEMENTS: Option<&'static str> = Some(if MAX { "max" } else { "min" });

    methods!(
        self: if MAX { T::LEAST } else { T::GREATEST },
        |x, _| x,
        |a, b| if (if MAX { a > b } else { a < b }) | is_nan(&a) { a } else { b },
        |acc, _| acc,
    );
}

/// An element in the first bytes of a word.
#[derive(Clone, Copy)]
#[repr(C)]
union Word<T: Copy> {
    value: T,
    bits: u64,
}

#[inline(always)]
fn to_word<T: Real>(value: T) -> u64 {
    let mut word = Word { bits: 0 };
    word.value = value;
    // SAFETY: no real number is larger than the word, and none has padding.
    unsafe { word.bits }
}

#[inline(always)]
fn from_word<T: Real>(bits: u64) -> T {
    // SAFETY: no real number is larger than the word, and every bit pattern is a valid one.
    unsafe { Word { bits }.value }
}

#[derive(Clone, Copy)]
pub(super) struct ArgMinMax<T, const MAX: bool>(pub PhantomData<T>);

impl<T: Real, const MAX: bool> ReduceOp for ArgMinMax<T, MAX> {
    type Input = T;
    type Marker = ();
    /// An element and its index.
    type Acc = [u64; 2];
    type Output = usize;
    const USES_INDEX: bool = true;
    const NEEDS_ELEMENTS: Option<&'static str> = Some(if MAX { "argmax" } else { "argmin" });

    methods!(
        self: [to_word(if MAX { T::LEAST } else { T::GREATEST }), u64::MAX],
        |x, index| [to_word(x), index],
        |a, b| {
            let (x, y) = (from_word::<T>(a[0]), from_word::<T>(b[0]));
            let first = beats::<T, MAX>(x, y) | (!beats::<T, MAX>(y, x) & (a[1] < b[1]));
            [if first { a[0] } else { b[0] }, if first { a[1] } else { b[1] }]
        },
        |acc, _| acc[1] as usize,
    );
}

#[derive(Clone, Copy)]
pub(super) struct CountNonzero<T>(pub PhantomData<T>);

impl<T: Logical> ReduceOp for CountNonzero<T> {
    type Input = T;
    type Marker = ();
    type Acc = usize;
    type Output = usize;

    methods!(self: 0, |x, _| Cast::<bool>::cast(x) as usize, |a, b| a.wrapping_add(b), |acc, _| acc);
}

/// `any` looks for `true` and `all` for `false`, so one kernel serves both.
#[derive(Clone, Copy)]
pub(super) struct AnyAll(pub bool);

impl ReduceOp for AnyAll {
    type Input = bool;
    type Marker = ();
    type Acc = u32;
    type Output = bool;

    methods!(self: 0, |x, _| (x == self.0) as u32, |a, b| a | b, |acc, _| (acc != 0) == self.0);
}

/// The user's closures. `map` gets a meaningful index only if `INDEXED`.
pub(super) struct Custom<T, U, M, F, C, const INDEXED: bool> {
    pub identity: U,
    pub map: F,
    pub combine: C,
    pub types: PhantomData<fn(T, M)>,
}

impl<T, U: Copy, M, F: Copy, C: Copy, const INDEXED: bool> Clone
    for Custom<T, U, M, F, C, INDEXED>
{
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, U: Copy, M, F: Copy, C: Copy, const INDEXED: bool> Copy for Custom<T, U, M, F, C, INDEXED> {}

impl<T: Item, U, M: 'static, F, C, const INDEXED: bool> ReduceOp for Custom<T, U, M, F, C, INDEXED>
where
    U: PodFields<M> + Send,
    F: Fn(usize, T) -> U + Copy + Send + 'static,
    C: Fn(U, U) -> U + Copy + Send + 'static,
{
    type Input = T;
    type Marker = M;
    type Acc = U;
    type Output = U;
    const USES_INDEX: bool = INDEXED;

    methods!(
        self: self.identity,
        |x, index| (self.map)(index as usize, x),
        |a, b| (self.combine)(a, b),
        |acc, _| acc,
    );
}
