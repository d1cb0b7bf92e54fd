//! Strided n-dimensional arrays on a GPU or the simulator, with the names and the slicing syntax
//! of [`ndarray`].
//!
//! ```
//! use kernel_array::prelude::*;
//! use kernel_runtime::Device;
//!
//! // A crate with no `#[kernel]` of its own needs this line.
//! kernel_runtime::compile_kernels!();
//!
//! fn main() -> Result<(), kernel_array::Error> {
//!     let device = Device::simulator();
//!     let a = Array::from_shape_slice(&device, (2, 3), &[1, 2, 3, 4, 5, 6])?;
//!     let sums = Zip::from(&a).and(&a.slice(s![.., ..;-1])).map_collect(|a, b| a + b)?;
//!     assert_eq!(sums.to_vec()?, [4, 4, 4, 10, 10, 10]);
//!     Ok(())
//! }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Make, slice, select, compare and reduce arrays | [`ArrayBase`] |
//! | Join arrays, or choose between them | [`concatenate`], [`stack`], [`where_`] |
//! | Multiply vectors and matrices | [`dot`](ArrayBase::dot), [`matmul`](ArrayBase::matmul) |
//! | Take Fourier transforms | [`fft`] |
//! | Run a closure over several arrays in one kernel | [`Zip`] |
//! | Take an array in a kernel of your own | [`View`] |
//! | Write to an array that is also read | [`CellView`] |
//! | Tell whether arrays overlap | [`shares_memory`] |

#![allow(clippy::needless_range_loop, reason = "constant indices keep arrays in registers")]

// Each module imports only from those before it.
// Layers: error, repeat, layout, bits, statistic, number, storage, raw, addressed, offset, view, diophantine, elementwise, overlap, array, zip, reduce, ufunc, select, join, generate, statistics, product, fft

mod addressed;
mod array;
mod bits;
mod diophantine;
mod elementwise;
mod error;
pub mod fft;
mod generate;
mod join;
mod layout;
mod number;
mod offset;
mod overlap;
mod product;
mod raw;
mod reduce;
mod repeat;
mod select;
mod statistic;
mod statistics;
pub mod storage;
mod ufunc;
mod view;
mod zip;

pub use array::{
    Array, Array1, Array2, Array3, ArrayBase, ArrayD, ArrayView, ArrayViewMut, CellView, CowArray,
    may_share_memory, shares_memory,
};
#[cfg(feature = "npy")]
pub use array::{NpzReader, NpzWriter};
pub use bits::Item;
pub use elementwise::FixedRank;
pub use error::Error;
pub use join::{PadMode, PadWidth, concatenate, stack};
pub use kernel_algorithms::Side;
pub use layout::MAX_AXES;
pub use ndarray;
pub use num_complex::Complex;
pub use number::{Cast, Float, Logical, Number, Real};
pub use overlap::Effort;
pub use product::{DotDim, LinalgScalar, MatmulDim, general_mat_mul, general_mat_vec_mul};
pub use reduce::{Accumulator, Axes};
pub use select::Indices;
pub use statistics::{Factor, Label};
pub use ufunc::where_;
pub use view::{View, ViewRef};
pub use zip::{ArrayOrScalar, Operand, Subviews, Zip};

/// The names that most programs need.
///
/// It leaves out [`ndarray::Order`], which would clash with the sort order of `kernel_algorithms`.
pub mod prelude {
    pub use crate::{
        Array, Array1, Array2, Array3, ArrayD, ArrayView, ArrayViewMut, Effort, View, Zip,
    };
    pub use ndarray::{Axis, Ix0, Ix1, Ix2, Ix3, IxDyn, NewAxis, ShapeBuilder, s};
}
