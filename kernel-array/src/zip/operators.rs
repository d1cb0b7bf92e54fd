//! Arithmetic on whole arrays. Each operator is one launch, and panics where a [`Zip`] would
//! return an error.

use super::Zip;
use crate::array::{Array, ArrayBase};
use crate::bits::Item;
use crate::error::or_panic;
use crate::storage::{Data, DataMut};
use kernel_runtime::{bf16, f16};
use ndarray::{DimMax, Dimension};
use num_complex::Complex;
use std::ops;

// The closures are made in free functions, so that their types, and thus their kernels, depend on
// neither rank nor storage.

fn with_right<T: Item + Send>(
    operator: impl Fn(T, T) -> T + Copy + Send + 'static,
    right: T,
) -> impl Fn(T) -> T + Copy + Send + 'static {
    move |left| operator(left, right)
}

fn with_left<T: Item + Send>(
    operator: impl Fn(T, T) -> T + Copy + Send + 'static,
    left: T,
) -> impl Fn(T) -> T + Copy + Send + 'static {
    move |right| operator(left, right)
}

fn assigning<T: Item>(
    operator: impl Fn(T, T) -> T + Copy + Send + 'static,
) -> impl Fn(&mut T, T) + Copy + Send + 'static {
    move |left, right| *left = operator(*left, right)
}

macro_rules! between_arrays {
    ($trait:ident $method:ident [$($left:tt)?] [$($right:tt)?]) => {
        impl<T, D, E, S, R> ops::$trait<$($right)? ArrayBase<T, E, R>> for $($left)? ArrayBase<T, D, S>
        where
            T: Item + ops::$trait<Output = T>,
            D: Dimension + DimMax<E>,
            E: Dimension,
            S: Data,
            R: Data,
        {
            type Output = Array<T, <D as DimMax<E>>::Output>;

            #[track_caller]
            fn $method(self, other: $($right)? ArrayBase<T, E, R>) -> Self::Output {
                or_panic(Zip::from(&self.view()).and(&other.view()).map_collect(T::$method))
            }
        }
    };
}

/// The impls that take an array by reference if `$by` is `&`, and otherwise by value.
macro_rules! forms {
    ($trait:ident $method:ident $assign:ident $assign_method:ident [$($by:tt)?]) => {
        between_arrays!($trait $method [$($by)?] [&]);
        between_arrays!($trait $method [$($by)?] []);

        impl<T, D: Dimension, S: Data> ops::$trait<T> for $($by)? ArrayBase<T, D, S>
        where
            T: Item + Send + ops::$trait<Output = T>,
        {
            type Output = Array<T, D>;

            #[track_caller]
            fn $method(self, scalar: T) -> Array<T, D> {
                or_panic(self.mapv(with_right(T::$method, scalar)))
            }
        }

        impl<T, D, E, S, R> ops::$assign<$($by)? ArrayBase<T, E, R>> for ArrayBase<T, D, S>
        where
            T: Item + ops::$trait<Output = T>,
            D: Dimension,
            E: Dimension,
            S: DataMut,
            R: Data,
        {
            #[track_caller]
            fn $assign_method(&mut self, other: $($by)? ArrayBase<T, E, R>) {
                or_panic(self.zip_mut_with(&other, assigning(T::$method)))
            }
        }
    };
}

macro_rules! scalar_first {
    ($trait:ident $method:ident [$($scalar:ty),*]) => {$(
        scalar_first!($trait $method $scalar, &);
        scalar_first!($trait $method $scalar,);
    )*};
    ($trait:ident $method:ident $scalar:ty, $($by:tt)?) => {
        #[doc(hidden)]
        impl<D: Dimension, S: Data> ops::$trait<$($by)? ArrayBase<$scalar, D, S>> for $scalar {
            type Output = Array<$scalar, D>;

            #[track_caller]
            fn $method(self, array: $($by)? ArrayBase<$scalar, D, S>) -> Self::Output {
                or_panic(array.mapv(with_left(<$scalar as ops::$trait>::$method, self)))
            }
        }
    };
}

macro_rules! binary {
    ($scalars:tt $($trait:ident $method:ident $assign:ident $assign_method:ident;)*) => {$(
        forms!($trait $method $assign $assign_method [&]);
        forms!($trait $method $assign $assign_method []);
        scalar_first!($trait $method $scalars);

        impl<T, D: Dimension, S: DataMut> ops::$assign<T> for ArrayBase<T, D, S>
        where
            T: Item + Send + ops::$trait<Output = T>,
        {
            #[track_caller]
            fn $assign_method(&mut self, scalar: T) {
                or_panic(self.mapv_inplace(with_right(T::$method, scalar)))
            }
        }
    )*};
}

binary! {
    [u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f16, bf16, f32, f64, Complex<f32>, Complex<f64>]
    Add add AddAssign add_assign;
    Sub sub SubAssign sub_assign;
    Mul mul MulAssign mul_assign;
    Div div DivAssign div_assign;
    Rem rem RemAssign rem_assign;
}

binary! {
    []
    BitAnd bitand BitAndAssign bitand_assign;
    BitOr bitor BitOrAssign bitor_assign;
    BitXor bitxor BitXorAssign bitxor_assign;
    Shl shl ShlAssign shl_assign;
    Shr shr ShrAssign shr_assign;
}

macro_rules! unary {
    ($($trait:ident $method:ident [$($by:tt)?])*) => {$(
        impl<T, D: Dimension, S: Data> ops::$trait for $($by)? ArrayBase<T, D, S>
        where
            T: Item + ops::$trait<Output = T>,
        {
            type Output = Array<T, D>;

            #[track_caller]
            fn $method(self) -> Array<T, D> {
                or_panic(self.mapv(T::$method))
            }
        }
    )*};
}
unary!(Neg neg [&] Neg neg [] Not not [&] Not not []);
