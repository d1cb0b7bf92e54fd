//! Scan ops: what each scan computes.

use crate::bits::Item;
use crate::number::Number;
use crate::number::sealed::Accumulate;
use kernel_runtime::{Pod, bf16, f16};
use num_complex::Complex;
use std::marker::PhantomData;

/// `map` turns each element into an accumulator, `combine` joins those of adjacent ranges, and
/// `project` turns each prefix into an output. Between equal types, `map` and `project` must change
/// nothing. `map` may also be called on padding.
pub(super) trait ScanOp: Copy + Send + 'static {
    type Input: Item;
    type Acc: Pod + Send;
    type Output: Pod;

    fn map(element: Self::Input) -> Self::Acc;
    fn combine(&self, earlier: Self::Acc, later: Self::Acc) -> Self::Acc;
    fn project(prefix: Self::Acc) -> Self::Output;
}

/// Writes the items of a [`ScanOp`].
macro_rules! items {
    ($input:ty => $acc:ty => $output:ty, $map:expr, |$this:ident| $combine:expr, $project:expr) => {
        type Input = $input;
        type Acc = $acc;
        type Output = $output;

        #[inline(always)]
        fn map(element: $input) -> $acc {
            $map(element)
        }

        #[inline(always)]
        fn combine(&$this, earlier: $acc, later: $acc) -> $acc {
            $combine(earlier, later)
        }

        #[inline(always)]
        fn project(prefix: $acc) -> $output {
            $project(prefix)
        }
    };
}

#[derive(Clone, Copy)]
pub(super) struct Sum<T, W>(pub PhantomData<(T, W)>);

impl<T: Item + Send, W: Number + From<T>> ScanOp for Sum<T, W> {
    items!(T => W::Total => W, |x| W::from(x).widen(), |self| W::plus, W::narrow);
}

#[derive(Clone, Copy)]
pub(super) struct Product<T>(pub PhantomData<T>);

impl<T: Factor> ScanOp for Product<T> {
    items!(T => T::Product => T, T::to_product, |self| T::times, T::from_product);
}

/// The user's closure.
#[derive(Clone, Copy)]
pub(super) struct Custom<T, F>(pub F, pub PhantomData<T>);

impl<T: Pod + Send, F: Fn(T, T) -> T + Copy + Send + 'static> ScanOp for Custom<T, F> {
    items!(T => T => T, T::from, |self| self.0, T::from);
}

/// A [`Number`] that has running products. They all do.
pub trait Factor: Number + sealed::Multiply {}

mod sealed {
    pub trait Multiply {
        /// The accumulator type.
        type Product: super::Pod + Send;

        fn to_product(self) -> Self::Product;
        fn times(left: Self::Product, right: Self::Product) -> Self::Product;
        fn from_product(product: Self::Product) -> Self;
    }
}

macro_rules! factors {
    ($($($type:ty),* => $product:ty: $widen:expr, $times:expr, $narrow:expr;)*) => {$($(
        impl Factor for $type {}

        impl sealed::Multiply for $type {
            type Product = $product;

            #[inline(always)]
            fn to_product(self) -> $product {
                $widen(self)
            }

            #[inline(always)]
            fn times(left: $product, right: $product) -> $product {
                $times(left, right)
            }

            #[inline(always)]
            fn from_product(product: $product) -> Self {
                $narrow(product)
            }
        }
    )*)*};
}

factors! {
    u8, u16, u32, u64, usize, i8, i16, i32, i64, isize => Self: Self::from, Self::wrapping_mul, Self::from;
    f16, bf16, f32, f64, Complex<f32>, Complex<f64> => <Self as Accumulate>::Total: Self::widen, std::ops::Mul::mul, Self::narrow;
}
