//! What each reduction computes.

use crate::bits::Item;
use crate::number::sealed::{Divides, Sums};
use crate::number::{Number, Real};
use bytemuck::Zeroable;
use kernel_runtime::Pod;
use std::marker::PhantomData;
use std::num::Wrapping;

/// Terms are combined in any order and grouping.
pub(super) trait Law: Copy + Send + 'static {
    type Input: Item;
    type Term: Pod;
    type Output: Item;

    /// Whether `term` uses the index.
    const COUNTS: bool = false;

    /// The reduction's name, if it has no value for no elements.
    const NEEDS_ELEMENTS: Option<&'static str> = None;

    /// Refuses more terms for each result than it can take.
    fn check_terms(_: usize) -> Result<(), kernel_runtime::Error> {
        Ok(())
    }

    fn identity(&self) -> Self::Term;
    fn term(&self, element: Self::Input, index: u64) -> Self::Term;
    fn combine(&self, left: Self::Term, right: Self::Term) -> Self::Term;
    fn finish(&self, all: Self::Term, count: u64) -> Self::Output;
}

/// Writes the four methods of a [`Law`].
macro_rules! law {
    (
        $this:ident: $identity:expr,
        |$element:pat_param, $index:pat_param| $term:expr,
        |$left:ident, $right:ident| $combine:expr,
        |$all:ident, $count:pat_param| $finish:expr $(,)?
    ) => {
        #[inline(always)]
        fn identity(&$this) -> Self::Term {
            $identity
        }

        #[inline(always)]
        fn term(&$this, $element: Self::Input, $index: u64) -> Self::Term {
            $term
        }

        #[inline(always)]
        fn combine(&$this, $left: Self::Term, $right: Self::Term) -> Self::Term {
            $combine
        }

        #[inline(always)]
        fn finish(&$this, $all: Self::Term, $count: u64) -> Self::Output {
            $finish
        }
    };
}

#[derive(Clone, Copy)]
pub(super) struct Sum<T, W = T>(pub PhantomData<(T, W)>);

impl<T: Item + Send, W: Number + From<T>> Law for Sum<T, W> {
    type Input = T;
    type Term = W::Total;
    type Output = W;

    fn check_terms(terms: usize) -> Result<(), kernel_runtime::Error> {
        W::check_terms(terms)
    }

    law!(self: Zeroable::zeroed(), |x, _| W::from(x).widen(), |a, b| W::plus(a, b), |all, _| W::narrow(all));
}

#[derive(Clone, Copy)]
pub(super) struct WrappingSum<T>(pub PhantomData<T>);

impl<T: Number> Law for WrappingSum<T>
where
    Wrapping<T>: std::ops::Add<Output = Wrapping<T>>,
{
    type Input = T;
    type Term = T;
    type Output = T;

    law!(self: Zeroable::zeroed(), |x, _| x, |a, b| (Wrapping(a) + Wrapping(b)).0, |all, _| all);
}

#[derive(Clone, Copy)]
pub(super) struct Mean<T>(pub PhantomData<T>);

impl<T: Number> Law for Mean<T> {
    type Input = T;
    type Term = <T::Mean as Sums>::Total;
    type Output = T::Mean;
    const NEEDS_ELEMENTS: Option<&'static str> = Some("mean");

    law!(
        self: Zeroable::zeroed(),
        |x, _| x.cast().widen(),
        |a, b| T::Mean::plus(a, b),
        |all, count| T::Mean::share(all, count),
    );
}

#[inline(always)]
#[allow(clippy::eq_op)]
fn is_nan<T: Real>(value: T) -> bool {
    value != value
}

/// Whether `a` is strictly the better. A NaN beats any number.
#[inline(always)]
fn beats<T: Real, const MAX: bool>(a: T, b: T) -> bool {
    (if MAX { a > b } else { a < b }) | (is_nan(a) & !is_nan(b))
}

#[derive(Clone, Copy)]
pub(super) struct Extreme<T, const MAX: bool>(pub PhantomData<T>);

impl<T: Real, const MAX: bool> Law for Extreme<T, MAX> {
    type Input = T;
    type Term = T;
    type Output = T;
    const NEEDS_ELEMENTS: Option<&'static str> = Some(if MAX { "max" } else { "min" });

    law!(
        self: if MAX { T::LEAST } else { T::GREATEST },
        |x, _| x,
        |a, b| if (if MAX { a > b } else { a < b }) | is_nan(a) { a } else { b },
        |all, _| all,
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
    // SAFETY: no real number is larger than the word, and any bytes make one.
    unsafe { Word { bits }.value }
}

#[derive(Clone, Copy)]
pub(super) struct ArgExtreme<T, const MAX: bool>(pub PhantomData<T>);

impl<T: Real, const MAX: bool> Law for ArgExtreme<T, MAX> {
    type Input = T;
    /// An element and its index.
    type Term = [u64; 2];
    type Output = usize;
    const COUNTS: bool = true;
    const NEEDS_ELEMENTS: Option<&'static str> = Some(if MAX { "argmax" } else { "argmin" });

    law!(
        self: [to_word(if MAX { T::LEAST } else { T::GREATEST }), u64::MAX],
        |x, index| [to_word(x), index],
        |a, b| {
            let (x, y) = (from_word::<T>(a[0]), from_word::<T>(b[0]));
            let first = beats::<T, MAX>(x, y) | (!beats::<T, MAX>(y, x) & (a[1] < b[1]));
            [if first { a[0] } else { b[0] }, if first { a[1] } else { b[1] }]
        },
        |all, _| all[1] as usize,
    );
}

/// `any` looks for `true` and `all` for `false`, so one kernel serves both.
#[derive(Clone, Copy)]
pub(super) struct Seek(pub bool);

impl Law for Seek {
    type Input = bool;
    type Term = u32;
    type Output = bool;

    law!(self: 0, |x, _| (x == self.0) as u32, |a, b| a | b, |all, _| (all != 0) == self.0);
}

#[derive(Clone, Copy)]
pub(super) struct Custom<T, U, M, C> {
    pub identity: U,
    pub map: M,
    pub combine: C,
    pub input: PhantomData<fn(T)>,
}

impl<T: Item, U: Pod + Send, M, C> Law for Custom<T, U, M, C>
where
    M: Fn(T) -> U + Copy + Send + 'static,
    C: Fn(U, U) -> U + Copy + Send + 'static,
{
    type Input = T;
    type Term = U;
    type Output = U;

    law!(self: self.identity, |x, _| (self.map)(x), |a, b| (self.combine)(a, b), |all, _| all);
}
