//! Reduce, scan, select, sort, search, histogram and random numbers, on a GPU or the simulator.
//!
//! The functions at the top level queue work on a stream, over whole buffers or slices of them.
//! [`warp`] and [`block`] are for use inside kernels, and [`random`] is for both.
//!
//! ```
//! use kernel_algorithms::{Order, select, sort, sum};
//! use kernel_runtime::prelude::*;
//!
//! // A crate with no `#[kernel]` of its own needs this line.
//! kernel_runtime::compile_kernels!();
//!
//! fn main() -> Result<(), kernel_runtime::Error> {
//!     let device = Device::simulator();
//!     let mut x = device.upload(&[5_u32, 8, 1, 4])?;
//!     assert_eq!(sum(&device, &x)?, 18);
//!
//!     sort(&device, &mut x, Order::Descending)?;
//!     let mut even = device.zeros(x.len())?;
//!     let count = select(&device, &x, &mut even, |x| x % 2 == 0)?;
//!     assert_eq!(even.slice(..count).to_vec()?, [8, 4]);
//!     Ok(())
//! }
//! ```
//!
//! A function that returns a value waits for the stream. Its `_into` twin leaves the value in a
//! buffer of one element instead, so it does not wait and can be recorded in a graph. An
//! [`Input`] may be a [`Counted`], whose length stays on the device too.
//!
//! An output can't overlap an input:
//!
//! ```compile_fail,E0502
//! # let device = kernel_runtime::Device::simulator();
//! let mut x = device.zeros::<u32>(8).unwrap();
//! kernel_algorithms::inclusive_scan(&device, &x, &mut x, |a, b| a + b);
//! ```
//!
//! # Errors
//!
//! Besides the errors that it lists, any function that takes a stream can return these:
//!
//! - An error from allocating scratch memory or launching a kernel.
//! - [`Error::Panic`](kernel_runtime::Error::Panic), if a kernel or a closure in it panics. It
//!   comes from the next wait on the stream, so a function that only queues work has returned `Ok`
//!   by then. The outputs are left with unspecified elements.
//! - The same, if a [`Counted`]'s count is negative or above its capacity.
//! - [`Error::Invalid`](kernel_runtime::Error::Invalid), if a function that returns a value is
//!   called while the stream records a graph.

#![warn(missing_debug_implementations)]
#![allow(clippy::needless_range_loop, reason = "constant indices keep arrays in registers")]
#![allow(clippy::too_many_arguments, reason = "a kernel takes each buffer by itself")]

pub mod attention;
pub mod block;
mod common;
mod device;
pub mod fft;
pub mod gemm;
mod index;
mod input;
mod key;
pub mod random;
#[cfg(feature = "tuning")]
#[doc(hidden)]
pub mod tuning;
#[cfg(not(feature = "tuning"))]
mod tuning;
pub mod warp;

pub use device::any::{all, all_into, any, any_index, any_index_into, any_into};
pub use device::by_key::{
    exclusive_scan_by_key, inclusive_scan_by_key, reduce_by_key, reduce_by_key_into,
};
pub use device::extremum::{Indexed, max, max_into, min, min_by, min_by_into, min_into};
pub use device::gather::{gather, scatter};
pub use device::histogram::{Sample, histogram_by, histogram_edges, histogram_even};
pub use device::merge_sort::{sort_by, sort_by_into};
pub use device::reduce::sum::{
    Summand, sum, sum_as, sum_as_into, sum_into, wrapping_sum, wrapping_sum_into,
};
pub use device::reduce::{
    map_reduce, map_reduce_into, reduce, reduce_indices, reduce_indices_into, reduce_into,
};
pub use device::scan::{
    exclusive_scan, exclusive_scan_in_place, inclusive_scan, inclusive_scan_in_place,
};
pub use device::search::{Side, searchsorted, searchsorted_by};
pub use device::segmented::segmented_reduce;
pub use device::segmented_sort::{
    segmented_sort, segmented_sort_into, segmented_sort_pairs, segmented_sort_pairs_into,
};
pub use device::select::{
    partition, partition_into, run_length_encode, run_length_encode_into, select, select_flagged,
    select_flagged_into, select_into, unique, unique_into,
};
pub use device::sort::{argsort, sort, sort_into, sort_pairs, sort_pairs_into};
pub use device::top_k::{top_k, top_k_unsorted};
pub use index::Index;
pub use input::{Counted, Input, InputMut};
pub use key::{Bits, Key, Order};

type Result<T> = std::result::Result<T, kernel_runtime::Error>;
