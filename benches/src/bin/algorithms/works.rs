//! What is timed.

use crate::measure::Data;
use kernel_algorithms::{Order, histogram_even, inclusive_scan, min_into, reduce_into};
use kernel_algorithms::{run_length_encode_into, segmented_reduce, select_into, sort_by};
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
        data: Data::Segments(1024),
        bytes: (4, 4),
        outputs: |len| [len / 1024, 0],
        target: None,
        ours: |stream, [x, offsets], [y, _]| {
            segmented_reduce(stream, &x, &offsets.slice(..=y.len()), y, 0, u32::wrapping_add)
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
        target: None,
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
        target: None,
        ours: |stream, [x, _], [y, _]| {
            stream.copy(&x, y)?;
            sort_by(stream, y, u32::cmp)
        },
        ..SORT
    },
];
