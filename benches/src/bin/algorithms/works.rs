//! What is timed.

use crate::measure::{Data, Lengths};
use kernel_algorithms::{Order, histogram_even, inclusive_scan, min_into, reduce_into};
use kernel_algorithms::{exclusive_scan_by_key, inclusive_scan_by_key, reduce_by_key_into};
use kernel_algorithms::{run_length_encode_into, segmented_reduce, select_into, sort_by_into};
use kernel_algorithms::{segmented_sort_into, segmented_sort_pairs_into, top_k, top_k_unsorted};
use kernel_algorithms::{sort_into, sort_pairs_into, sum_into, unique_into};
use kernel_runtime::{Error, Slice, SliceMut, Stream};

/// Two inputs and two outputs, as words.
pub type Ours = fn(&Stream, [Slice<'_, u32>; 2], &mut [SliceMut<'_, u32>; 2]) -> Result<(), Error>;

pub struct Work {
    pub name: &'static str,
    /// The function of the CUB twin.
    pub twin: &'static str,
    pub data: Data,
    /// The bytes of an element, and those that must be read and written for each.
    pub bytes: (usize, usize),
    /// The words of each output, for a number of elements.
    pub outputs: fn(usize) -> [usize; 2],
    /// The most time against CUB at the large sizes.
    pub target: Option<f64>,
    pub ours: Ours,
}

pub fn is_odd(x: u32) -> bool {
    x % 2 == 1
}

const HISTOGRAM: Work = Work {
    name: "histogram u8, uniform",
    twin: "histogram",
    data: Data::Bits,
    bytes: (1, 1),
    outputs: |_| [256, 0],
    target: Some(1.0),
    ours: |stream, [x, _], [counts, _]| histogram_even(stream, &x.cast::<u8>()?, .., counts),
};

const SORT: Work = Work {
    name: "sort u32 keys",
    twin: "sort_keys",
    data: Data::Bits,
    bytes: (4, 4 + 4 * 8),
    outputs: |len| [len, 0],
    target: Some(1.1),
    ours: |stream, [x, _], [y, _]| sort_into(stream, &x, y, Order::Ascending),
};

const TOP_K: Work = Work {
    name: "top 1024 of u32",
    twin: "top_k_u32",
    data: Data::Bits,
    bytes: (4, 4),
    outputs: |_| [1024; 2],
    target: Some(1.0),
    ours: |stream, [x, _], [y, at]| top_k_unsorted(stream, &x, y, at, Order::Descending),
};

const REDUCE_BY_KEY: Work = Work {
    name: "reduce by key u32, runs of 2",
    twin: "reduce_by_key",
    data: Data::Masked(1),
    bytes: (4, 12),
    outputs: |len| [len, len],
    target: Some(1.0),
    ours: |stream, [x, v], [y, rest]| {
        let (mut count, mut totals) = rest.split_at_mut(4);
        let mut count = count.slice_mut(..2);
        let count = &mut count.cast_mut()?;
        reduce_by_key_into(stream, &x, &v, y, &mut totals, count, u32::wrapping_add)
    },
};

const SCAN_BY_KEY: Work = Work {
    name: "inclusive scan by key u32, runs of 2",
    twin: "inclusive_by_key",
    outputs: |len| [len, 0],
    ours: |stream, [x, v], [y, _]| inclusive_scan_by_key(stream, &x, &v, y, u32::wrapping_add),
    ..REDUCE_BY_KEY
};

const SEGMENTED_KEYS: Work = Work {
    name: "segmented sort u32 keys, mixed",
    twin: "segmented_keys",
    data: Data::Segments(Lengths::Mixed),
    bytes: (4, 8),
    outputs: |len| [len, 0],
    target: Some(1.0),
    ours: |stream, [x, offsets], [y, _]| {
        segmented_sort_into(stream, &x, &offsets, y, Order::Ascending)
    },
};

/// The first input is the keys and then the values.
const SEGMENTED_PAIRS: Work = Work {
    name: "segmented sort u32 pairs, mixed",
    twin: "segmented_pairs",
    bytes: (8, 16),
    outputs: |len| [len, len],
    ours: |stream, [both, offsets], [y, w]| {
        let (x, v) = (both.slice(..y.len()), both.slice(y.len()..));
        segmented_sort_pairs_into(stream, &x, &v, &offsets, y, w, Order::Ascending)
    },
    ..SEGMENTED_KEYS
};

pub const WORKS: &[Work] = &[
    Work {
        name: "sum f32",
        twin: "sum_f32",
        data: Data::Floats,
        bytes: (4, 4),
        outputs: |_| [1, 0],
        target: Some(1.0),
        ours: |stream, [x, _], [y, _]| sum_into::<f32>(stream, &x.cast()?, &mut y.cast_mut()?),
    },
    Work {
        name: "sum u64",
        twin: "sum_u64",
        data: Data::Bits,
        bytes: (8, 8),
        outputs: |_| [2, 0],
        target: Some(1.0),
        ours: |stream, [x, _], [y, _]| sum_into::<u64>(stream, &x.cast()?, &mut y.cast_mut()?),
    },
    HISTOGRAM,
    Work { name: "histogram u8, all equal", data: Data::Equal, ..HISTOGRAM },
    Work {
        name: "inclusive scan u32",
        twin: "scan",
        data: Data::Bits,
        bytes: (4, 8),
        outputs: |len| [len, 0],
        target: Some(1.03),
        ours: |stream, [x, _], [y, _]| inclusive_scan(stream, &x, y, u32::wrapping_add),
    },
    Work {
        name: "select half of u32",
        twin: "select_odd",
        data: Data::Bits,
        bytes: (4, 6),
        outputs: |len| [len, 2],
        target: Some(1.03),
        ours: |stream, [x, _], [y, count]| {
            select_into(stream, &x, y, &mut count.cast_mut()?, is_odd)
        },
    },
    SORT,
    Work {
        name: "sort u32 keys, 2 bits a byte",
        data: Data::Masked(0x0303_0303),
        target: None,
        ..SORT
    },
    Work { name: "sort u32 keys below 2^16", data: Data::Masked(0xFFFF), target: None, ..SORT },
    Work {
        name: "sort u32 pairs",
        twin: "sort_pairs",
        data: Data::Bits,
        bytes: (4, 4 + 4 * 16),
        outputs: |len| [len, len],
        target: Some(1.1),
        ours: |stream, [x, v], [y, w]| sort_pairs_into(stream, &x, &v, y, w, Order::Ascending),
    },
    Work {
        name: "reduce u32 in order",
        twin: "reduce_xor",
        data: Data::Bits,
        bytes: (4, 4),
        outputs: |_| [1, 0],
        target: None,
        ours: |stream, [x, _], [y, _]| reduce_into(stream, &x, y, 0, |a, b| a ^ b),
    },
    Work {
        name: "min f32 with index",
        twin: "argmin",
        data: Data::Floats,
        bytes: (4, 4),
        outputs: |_| [3, 0],
        target: None,
        ours: |stream, [x, _], [y, _]| min_into::<f32>(stream, &x.cast()?, &mut y.cast_mut()?),
    },
    Work {
        name: "reduce u32 segments of 1024",
        twin: "segmented",
        data: Data::Segments(Lengths::Equal(1024)),
        bytes: (4, 4),
        outputs: |len| [len / 1024, 0],
        target: None,
        ours: |stream, [x, offsets], [y, _]| {
            segmented_reduce(stream, &x, &offsets, y, 0, u32::wrapping_add)
        },
    },
    Work {
        name: "histogram f32, 256 bins",
        twin: "histogram_f32",
        data: Data::Floats,
        bytes: (4, 4),
        outputs: |_| [256, 0],
        target: None,
        ours: |stream, [x, _], [y, _]| histogram_even(stream, &x.cast::<f32>()?, 0.0..1.0, y),
    },
    Work {
        name: "unique u32, runs of 2",
        twin: "unique",
        data: Data::Masked(1),
        bytes: (4, 6),
        outputs: |len| [len, 2],
        target: None,
        ours: |stream, [x, _], [y, count]| unique_into(stream, &x, y, &mut count.cast_mut()?),
    },
    Work {
        name: "run-length encode u32, runs of 2",
        twin: "runs",
        data: Data::Masked(1),
        bytes: (4, 8),
        outputs: |len| [len, len],
        target: Some(1.0),
        ours: |stream, [x, _], [y, rest]| {
            let (mut count, mut lengths) = rest.split_at_mut(4);
            let mut count = count.slice_mut(..2);
            run_length_encode_into(stream, &x, y, &mut lengths, &mut count.cast_mut()?)
        },
    },
    Work {
        name: "merge sort u32",
        twin: "merge_sort",
        bytes: (4, 8),
        target: Some(1.0),
        ours: |stream, [x, _], [y, _]| sort_by_into(stream, &x, y, u32::cmp),
        ..SORT
    },
    TOP_K,
    Work {
        name: "top 1024 of u32, sorted",
        ours: |stream, [x, _], [y, at]| top_k(stream, &x, y, at, Order::Descending),
        ..TOP_K
    },
    Work { name: "top 1024 of u32 below 2^8", data: Data::Masked(0xFF), ..TOP_K },
    Work { name: "top 1024 of u32 in order", data: Data::Runs(1), ..TOP_K },
    Work {
        name: "top 1024 of f32",
        twin: "top_k_f32",
        data: Data::Floats,
        ours: |stream, [x, _], [y, at]| {
            top_k_unsorted::<f32, _>(stream, &x.cast()?, &mut y.cast_mut()?, at, Order::Descending)
        },
        ..TOP_K
    },
    Work { name: "top 64th of u32", outputs: |len| [len / 64; 2], ..TOP_K },
    Work { name: "top half of u32", bytes: (4, 8), outputs: |len| [len / 2; 2], ..TOP_K },
    REDUCE_BY_KEY,
    Work {
        name: "reduce by key u32, runs of 500",
        data: Data::Runs(500),
        bytes: (4, 8),
        ..REDUCE_BY_KEY
    },
    Work { name: "reduce by key u32, one run", data: Data::Equal, bytes: (4, 8), ..REDUCE_BY_KEY },
    SCAN_BY_KEY,
    Work { name: "inclusive scan by key u32, one run", data: Data::Equal, ..SCAN_BY_KEY },
    Work {
        name: "exclusive scan by key u32, runs of 500",
        twin: "exclusive_by_key",
        data: Data::Runs(500),
        ours: |stream, [x, v], [y, _]| {
            exclusive_scan_by_key(stream, &x, &v, y, 0, u32::wrapping_add)
        },
        ..SCAN_BY_KEY
    },
    Work {
        name: "segmented sort u32 keys, up to 16",
        data: Data::Segments(Lengths::UpTo(16)),
        ..SEGMENTED_KEYS
    },
    Work {
        name: "segmented sort u32 keys, up to 256",
        data: Data::Segments(Lengths::UpTo(256)),
        ..SEGMENTED_KEYS
    },
    Work {
        name: "segmented sort u32 keys, up to 8192",
        data: Data::Segments(Lengths::UpTo(8192)),
        ..SEGMENTED_KEYS
    },
    Work {
        name: "segmented sort u32 keys, each 4096",
        data: Data::Segments(Lengths::Equal(4096)),
        ..SEGMENTED_KEYS
    },
    Work {
        name: "segmented sort u32 keys, each 2^16",
        data: Data::Segments(Lengths::Equal(1 << 16)),
        ..SEGMENTED_KEYS
    },
    Work {
        name: "segmented sort u32 keys, each 2^22",
        data: Data::Segments(Lengths::Equal(1 << 22)),
        ..SEGMENTED_KEYS
    },
    SEGMENTED_KEYS,
    Work {
        name: "segmented sort u32 pairs, up to 16",
        data: Data::Segments(Lengths::UpTo(16)),
        ..SEGMENTED_PAIRS
    },
    Work {
        name: "segmented sort u32 pairs, up to 256",
        data: Data::Segments(Lengths::UpTo(256)),
        ..SEGMENTED_PAIRS
    },
    Work {
        name: "segmented sort u32 pairs, up to 8192",
        data: Data::Segments(Lengths::UpTo(8192)),
        ..SEGMENTED_PAIRS
    },
    Work {
        name: "segmented sort u32 pairs, each 4096",
        data: Data::Segments(Lengths::Equal(4096)),
        ..SEGMENTED_PAIRS
    },
    Work {
        name: "segmented sort u32 pairs, each 2^16",
        data: Data::Segments(Lengths::Equal(1 << 16)),
        ..SEGMENTED_PAIRS
    },
    Work {
        name: "segmented sort u32 pairs, each 2^22",
        data: Data::Segments(Lengths::Equal(1 << 22)),
        ..SEGMENTED_PAIRS
    },
    SEGMENTED_PAIRS,
];
