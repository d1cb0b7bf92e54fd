//! The number of axes that a product has.

use crate::array::Array;
use crate::bits::Item;
use crate::error::Result;
use ndarray::{DimMax, Dimension, Ix0, Ix1, Ix2, Ix3, Ix4, Ix5, Ix6, IxDyn};

/// The dimension of a left operand of [`matmul`](crate::ArrayBase::matmul), whose right one has `E`.
pub trait MatmulDim<E>: Dimension {
    /// The result's dimension.
    type Product: Dimension;
}

impl<E: Dimension> MatmulDim<E> for Ix1 {
    type Product = E::Smaller;
}

macro_rules! matrices {
    (@each $rights:tt $($left:ty)*) => {$(
        impl MatmulDim<Ix1> for $left {
            type Product = <Self as Dimension>::Smaller;
        }

        matrices!(@pairs $left, $rights);
    )*};
    (@pairs $left:ty, [$($right:ty)*]) => {$(
        impl MatmulDim<$right> for $left {
            type Product = <Self as DimMax<$right>>::Output;
        }
    )*};
    ($($left:ty)*) => {
        matrices!(@each [$($left)*] $($left)*);
    };
}
matrices!(Ix2 Ix3 Ix4 Ix5 Ix6 IxDyn);

/// The dimension of a left operand of [`dot`](crate::ArrayBase::dot), whose right one has `E`.
#[diagnostic::on_unimplemented(
    message = "`dot` takes vectors and matrices, not `{Self}` and `{E}`",
    note = "use `matmul` for a batch of matrices"
)]
pub trait DotDim<E>: MatmulDim<E> {
    /// `T` for two vectors, and otherwise an array.
    type Dot<T>;

    #[doc(hidden)]
    fn finish<T: Item>(product: Array<T, Self::Product>) -> Result<Self::Dot<T>>;
}

impl DotDim<Ix1> for Ix1 {
    type Dot<T> = T;

    #[track_caller]
    fn finish<T: Item>(product: Array<T, Ix0>) -> Result<T> {
        product.get(())
    }
}

macro_rules! arrays {
    ($($left:ty, $right:ty;)*) => {$(
        impl DotDim<$right> for $left {
            type Dot<T> = Array<T, <Self as MatmulDim<$right>>::Product>;

            fn finish<T: Item>(
                product: <Self as DotDim<$right>>::Dot<T>,
            ) -> Result<<Self as DotDim<$right>>::Dot<T>> {
                Ok(product)
            }
        }
    )*};
}

arrays! {
    Ix1, Ix2;
    Ix2, Ix1;
    Ix2, Ix2;
    IxDyn, IxDyn;
}
