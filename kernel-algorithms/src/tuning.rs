//! The tuning policies of the device-level kernels.
//!
//! The `tuning` feature makes this module public, for the benchmark's sweep and for tests with
//! small tiles. None of it is stable.

use kernel_runtime::{Stream, arch};

#[cfg(feature = "tuning")]
pub use crate::device::{
    by_key::{reduce_by_key_tuned, scan_by_key_tuned},
    histogram::histogram_even_tuned,
    merge_sort::{sort_by_into_tuned, sort_by_tuned},
    reduce::sum::sum_tuned,
    scan::inclusive_scan_tuned,
    segmented_sort::{segmented_sort_pairs_tuned, segmented_sort_tuned},
    select::select_tuned,
    sort::{sort_pairs_tuned, sort_tuned},
    top_k::top_k_unsorted_tuned,
};

#[cfg(feature = "tuning")]
pub use crate::gemm::plan::{Kernel, Plan, ThinPolicy, TiledPolicy, gemm_planned};

/// One kernel's tuning parameters on one architecture.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// Threads per block, a multiple of 32.
    pub threads: usize,
    /// Bytes of input per thread in one tile.
    pub bytes: usize,
    /// Resident blocks per multiprocessor. It sizes the grid of a grid-stride kernel, and is the
    /// launch bound that limits the registers of most others.
    pub blocks: usize,
    /// The most waves of resident blocks in a reduction. More waves shorten the tail, in which part
    /// of the GPU is idle.
    pub waves: usize,
    /// In the radix sort, how many earlier tiles a look-back reads at once. Elsewhere, the least
    /// stride in words between two tiles' statuses.
    pub look_back_span: usize,
    /// How long a look-back sleeps before it polls again.
    pub backoff_ns: u32,
}

/// One kernel's policy for each architecture.
pub trait Tuned: 'static {
    /// For sm_75, whose blocks have 64 KiB of shared memory.
    const SM75: Policy;
    /// For sm_80 and later, whose blocks have 99 KiB or more.
    const SM80: Policy;
    /// The most keys in one launch of a radix sort's pass, whose look-back counts have 30 bits.
    const PORTION: usize = (1 << 30) - 1;
    /// How far the bounds of a top-k lie from where its sample puts the `k`th key, in standard
    /// deviations. Wider bounds keep more candidates, and narrower ones miss more often.
    const DEVIATIONS: f64 = 4.0;
}

macro_rules! table {
    ($($name:ident $($arch:ident [$threads:expr, $bytes:expr, $blocks:expr, $waves:expr, $look_back_span:expr, $backoff_ns:expr])*;)*) => {$(
        #[doc = concat!("The default policies for `", stringify!($name), "`.")]
        #[derive(Debug)]
        pub struct $name;

        impl Tuned for $name {$(
            const $arch: Policy = Policy {
                threads: $threads, bytes: $bytes, blocks: $blocks,
                waves: $waves, look_back_span: $look_back_span, backoff_ns: $backoff_ns,
            };
        )*}
    )*};
}

// The `SM80` column was tuned on sm_90, and `SM75` is the same cut down to fit.
//
// - `SortShort` and `MergeShort` are for short inputs. `SortLong` is for long ones with values, on
//   GPUs with enough shared memory.
// - The first kernel of a merge sort has twice the threads, and half the blocks.
// - By key, `bytes` covers a key and its value.
// - `OneTile` sorts the result of a top-k.
table! {
    //                      threads, bytes, blocks, waves, look_back_span, backoff_ns
    Reduce             SM75 [ 256, 128, 4, 8,  1,   0]  SM80 [ 256, 128, 4, 8,  1,   0];
    Segmented          SM75 [ 256,  32, 0, 0,  0,   0]  SM80 [ 256,  32, 0, 0,  0,   0];
    Scan               SM75 [ 256,  80, 0, 0, 16, 200]  SM80 [ 256, 144, 0, 0, 16, 200];
    Select             SM75 [ 256,  64, 0, 0, 16, 200]  SM80 [ 256, 128, 0, 0, 16, 200];
    Histogram          SM75 [1024,  64, 1, 0,  0,   0]  SM80 [1024,  64, 1, 0,  0,   0];
    Sort               SM75 [ 384, 128, 2, 0,  8,   0]  SM80 [ 384, 160, 2, 0,  8,   0];
    SortPairs          SM75 [ 512,  56, 2, 0,  8,   0]  SM80 [ 512, 104, 2, 0,  4,   0];
    SortLong           SM75 [1024, 104, 1, 0,  8,   0]  SM80 [1024, 104, 1, 0,  8,   0];
    SortShort          SM75 [ 256,  48, 3, 0, 16,   0]  SM80 [ 256,  48, 3, 0, 16,   0];
    Merge              SM75 [ 256,  72, 3, 0,  0,   0]  SM80 [ 256, 136, 4, 0,  0,   0];
    MergeShort         SM75 [ 128,  72, 8, 0,  0,   0]  SM80 [ 128,  72, 8, 0,  0,   0];
    ScanByKey          SM75 [ 256,  96, 4, 0, 16, 200]  SM80 [ 256, 160, 4, 0, 16, 200];
    ReduceByKey        SM75 [ 256,  96, 4, 0, 16, 200]  SM80 [ 256, 224, 3, 0, 16, 200];
    TopK               SM75 [ 512, 128, 1, 0,  0,   0]  SM80 [ 512, 128, 1, 0,  0,   0];
    OneTile            SM75 [1024,  16, 1, 0,  0,   0]  SM80 [1024,  16, 1, 0,  0,   0];
    SegmentedSort      SM75 [ 512,  64, 2, 0,  0,   0]  SM80 [ 512,  64, 2, 0,  0,   0];
    SegmentedSortPairs SM75 [ 256,  64, 4, 0,  0,   0]  SM80 [ 256,  64, 4, 0,  0,   0];
}

impl Policy {
    /// A small policy that suits every kernel.
    #[cfg(feature = "tuning")]
    pub const SMALL: Self =
        Self { threads: 256, bytes: 16, blocks: 2, waves: 1, look_back_span: 1, backoff_ns: 0 };

    /// The policy for the GPU that runs this code. In a kernel it is a constant.
    #[inline(always)]
    pub(crate) fn current<U: Tuned>() -> Self {
        // Testing the architecture makes the compiler build one more variant, so avoid it if
        // possible.
        if const { U::SM75.equals(U::SM80) } {
            return U::SM80;
        }
        if arch::at_least::<80>() { U::SM80 } else { U::SM75 }
    }

    /// What [`Self::current`] gives in a kernel on `stream`.
    pub(crate) fn for_stream<U: Tuned>(stream: &Stream) -> Self {
        const { assert!(U::SM75.threads <= U::SM80.threads, "`SM75` must not have more threads") };
        const { assert!((U::SM75.threads | U::SM80.threads).is_multiple_of(32), "warps must be full") };
        if stream.info().arch >= 80 { U::SM80 } else { U::SM75 }
    }

    const fn equals(self, other: Self) -> bool {
        let Self { threads, bytes, blocks, waves, look_back_span, backoff_ns } = self;
        (threads == other.threads && bytes == other.bytes && blocks == other.blocks)
            && (waves == other.waves
                && look_back_span == other.look_back_span
                && backoff_ns == other.backoff_ns)
    }

    /// Threads per block for a kernel that keeps its tile in shared memory. It is less than
    /// `threads` if one `T` is larger than `bytes`.
    #[inline(always)]
    pub(crate) fn threads_for<T>(self) -> usize {
        const { assert!(matches!(size_of::<T>(), 1..=256), "an element must be 1 to 256 bytes") };
        (self.threads * self.bytes / size_of::<T>() / 32 * 32).max(32).min(self.threads)
    }

    /// The number of blocks for a grid-stride loop over `tiles` tiles.
    pub(crate) fn grid_stride_blocks(self, stream: &Stream, tiles: usize) -> usize {
        tiles.clamp(1, self.blocks * stream.info().multiprocessors as usize)
    }
}
