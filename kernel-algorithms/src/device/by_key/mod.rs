//! Reduce by key and scan by key, over runs of equal adjacent keys.
//!
//! Both make a single pass. A block stages a [`tile`] of keys and values, each thread folds its own
//! consecutive values, and a segmented scan gives it the [`carry`] from the earlier part of its
//! first run. A run's first element is its *head*, and its last is its *tail*.

mod carry;
mod reduce;
mod scan;
mod tile;

use crate::Result;
use crate::common::host::fetch;
use crate::tuning::{ReduceByKey, ScanByKey};
use kernel_runtime::storage::{Storage, StorageMut};
use kernel_runtime::{Buffer, Pod, Stream};
pub use reduce::reduce_by_key_tuned;
pub use scan::scan_by_key_tuned;

/// Reduces the values of each run of equal adjacent keys with `op`, and counts the runs.
///
/// Run `i` puts its first key in `run_keys[i]` and its reduction in `totals[i]`. The outputs may be
/// shorter than the inputs, and their elements past the count are left as they were. Keys are
/// compared with `==`, so each NaN is a run of its own.
///
/// `op` need only be associative. How the operations are grouped varies from run to run, so sums of
/// floats may differ in their last bits.
///
/// ```
/// # use kernel_runtime::prelude::*;
/// # kernel_runtime::compile_kernels!();
/// # fn main() -> Result<(), kernel_runtime::Error> {
/// # let device = Device::simulator();
/// let (keys, values) = (device.upload(&[7, 7, 2, 7])?, device.upload(&[1, 2, 3, 4])?);
/// let (mut runs, mut sums) = (device.zeros(3)?, device.zeros(3)?);
/// kernel_algorithms::reduce_by_key(&device, &keys, &values, &mut runs, &mut sums, |a, b| a + b)?;
/// assert_eq!((runs.to_vec()?, sums.to_vec()?), (vec![7, 2, 7], vec![3, 3, 4]));
/// # Ok(())
/// # }
/// ```
///
/// # Errors
///
/// `Error::Invalid` if `keys` and `values` differ in length. `Error::Panic` if an output is too
/// short. See also [the common errors](crate#errors).
#[doc(alias("DeviceReduce::ReduceByKey", "ReduceByKey"))]
pub fn reduce_by_key<K: Pod + PartialEq, V: Pod>(
    stream: &Stream,
    keys: &Buffer<K, impl Storage>,
    values: &Buffer<V, impl Storage>,
    run_keys: &mut Buffer<K, impl StorageMut>,
    totals: &mut Buffer<V, impl StorageMut>,
    op: impl Fn(V, V) -> V + Copy + Send + 'static,
) -> Result<usize> {
    fetch(stream, stream.uninit(1)?, |count| {
        reduce_by_key_into(stream, keys, values, run_keys, totals, count, op)
    })
}

/// Queues [`reduce_by_key`], with the count of runs going into the one element of `count`.
///
/// # Errors
///
/// `Error::Invalid` if `count`'s length is not 1. Also those of [`reduce_by_key`].
pub fn reduce_by_key_into<K: Pod + PartialEq, V: Pod>(
    stream: &Stream,
    keys: &Buffer<K, impl Storage>,
    values: &Buffer<V, impl Storage>,
    run_keys: &mut Buffer<K, impl StorageMut>,
    totals: &mut Buffer<V, impl StorageMut>,
    count: &mut Buffer<usize, impl StorageMut>,
    op: impl Fn(V, V) -> V + Copy + Send + 'static,
) -> Result<()> {
    reduce_by_key_tuned::<ReduceByKey, K, V>(stream, keys, values, run_keys, totals, count, op)
}

/// An [`inclusive_scan`](crate::inclusive_scan) of `values` that starts again at each run of equal
/// adjacent keys.
///
/// Keys are compared with `==`, so each NaN is a run of its own.
///
/// # Errors
///
/// `Error::Invalid` if the buffers differ in length. See also [the common errors](crate#errors).
#[doc(alias("DeviceScan::InclusiveScanByKey", "InclusiveScanByKey", "InclusiveSumByKey"))]
pub fn inclusive_scan_by_key<K: Pod + PartialEq, V: Pod + Send>(
    stream: &Stream,
    keys: &Buffer<K, impl Storage>,
    values: &Buffer<V, impl Storage>,
    output: &mut Buffer<V, impl StorageMut>,
    op: impl Fn(V, V) -> V + Copy + Send + 'static,
) -> Result<()> {
    scan_by_key_tuned::<ScanByKey, K, V, false>(stream, keys, values, output, V::zeroed(), op)
}

/// An [`exclusive_scan`](crate::exclusive_scan) of `values` that starts again from `init` at each
/// run of equal adjacent keys.
///
/// Keys are compared with `==`, so each NaN is a run of its own.
///
/// # Errors
///
/// `Error::Invalid` if the buffers differ in length. See also [the common errors](crate#errors).
#[doc(alias("DeviceScan::ExclusiveScanByKey", "ExclusiveScanByKey", "ExclusiveSumByKey"))]
pub fn exclusive_scan_by_key<K: Pod + PartialEq, V: Pod + Send>(
    stream: &Stream,
    keys: &Buffer<K, impl Storage>,
    values: &Buffer<V, impl Storage>,
    output: &mut Buffer<V, impl StorageMut>,
    init: V,
    op: impl Fn(V, V) -> V + Copy + Send + 'static,
) -> Result<()> {
    scan_by_key_tuned::<ScanByKey, K, V, true>(stream, keys, values, output, init, op)
}
