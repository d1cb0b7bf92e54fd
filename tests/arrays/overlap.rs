//! Overlap tests. Easy cases reach the device's solver only in its own unit tests.

use crate::cases::{counting, is_gpu};
use kernel_array::prelude::*;
use kernel_array::{Error, may_share_memory, shares_memory};
use kernel_runtime::{Device, Pod, Slice};
use kernel_tests::{Outcome, on_both, seeded, skip};
use rand::{Rng, RngExt};

const BYTES: usize = 1 << 14;

/// A random layout in bytes, and the start of each of its elements.
struct Strided {
    start: usize,
    shape: Vec<usize>,
    strides: Vec<isize>,
    size: usize,
}

impl Strided {
    fn new(rng: &mut impl Rng, size: usize, most_stride: i32) -> Self {
        let ndim = rng.random_range(0..=4);
        let shape = (0..ndim).map(|_| rng.random_range(0..40_usize).div_ceil(8)).collect();
        let strides = (0..ndim).map(|_| rng.random_range(-most_stride..=most_stride) as isize);
        Self { strides: strides.collect(), start: rng.random_range(0..40), shape, size }
    }

    fn elements<'a, T: Pod>(&self, memory: &'a Slice<'_, T>) -> Slice<'a, T> {
        memory.slice(self.start..)
    }

    fn view<'a, T: Pod>(
        &self,
        device: &'a Device,
        elements: &'a Slice<'_, T>,
    ) -> ArrayView<'a, T, IxDyn> {
        let strides: Vec<_> = self.strides.iter().map(|&stride| stride as usize).collect();
        ArrayView::from_shape(device, IxDyn(&self.shape).strides(IxDyn(&strides)), elements)
            .unwrap()
    }

    /// Each byte of each element, in order of address.
    fn bytes(&self) -> Vec<usize> {
        let mut offsets = vec![self.start];
        for (&len, stride) in self.shape.iter().zip(&self.strides) {
            let along = |at: usize| (0..len).map(move |index| at + index * stride.unsigned_abs());
            offsets = offsets.into_iter().flat_map(along).collect();
        }
        let mut bytes: Vec<_> =
            offsets.iter().flat_map(|at| at * self.size..(at + 1) * self.size).collect();
        bytes.sort_unstable();
        bytes
    }
}

/// Tries `count` pairs whose bounds meet, and those that come up on the way.
fn against_brute_force<A: Pod, B: Pod>(device: &Device, count: usize) -> Outcome {
    let (memory, rng) = (device.zeros::<u8>(BYTES)?, &mut seeded(count as u64));
    let (of_a, of_b) = (memory.slice(..BYTES / 24 * 24), memory.slice(..BYTES / 24 * 24));
    let (of_a, of_b) = (of_a.cast::<A>()?, of_b.cast::<B>()?);
    let mut answers = [0; 2];
    while answers[0].min(answers[1]) < count / 2 {
        let most = [3, 20, 100][rng.random_range(0..3)];
        let (a, b) =
            (Strided::new(rng, size_of::<A>(), most), Strided::new(rng, size_of::<B>(), most));
        let (left, right, elements) =
            (a.bytes(), b.bytes(), (a.elements(&of_a), b.elements(&of_b)));
        let (x, y) = (a.view(device, &elements.0), b.view(device, &elements.1));
        let shares = left.iter().any(|byte| right.binary_search(byte).is_ok());
        let near = !left.is_empty()
            && !right.is_empty()
            && left.first() <= right.last()
            && right.first() <= left.last();
        let case = format!("{:?}", [&a, &b].map(|it| (it.start, &it.shape, &it.strides, it.size)));
        assert_eq!(may_share_memory(&x, &y), near, "{case}");
        assert_eq!(shares_memory(&x, &y, Effort::Bounds)?, near, "{case}");
        assert_eq!(shares_memory(&x, &y, Effort::Exact)?, shares, "{case}");
        match shares_memory(&y, &x, Effort::AtMost(3)) {
            Err(Error::TooHard) => assert!(near),
            answer => assert_eq!(answer?, shares, "{case}"),
        }
        assert_eq!(
            x.overlaps_itself(Effort::Exact)?,
            left.windows(2).any(|pair| pair[0] == pair[1]),
            "{case}"
        );
        answers[usize::from(shares)] += usize::from(near);
    }
    Ok(())
}

on_both! {
    fn the_host_agrees_with_brute_force(device) {
        against_brute_force::<u8, u8>(device, 800)?;
        against_brute_force::<i32, u8>(device, 400)?;
        against_brute_force::<[u8; 3], u64>(device, 400)?;
    }

    fn sharing_is_exact_to_the_byte(device) {
        let words = counting(device, 2);
        let bytes = words.view().reinterpret::<u8>()?;
        assert!(shares_memory(&bytes.slice(s![1]), &words.slice(s![0]), Effort::Exact)?);
        assert!(!shares_memory(&bytes.slice(s![4]), &words.slice(s![0]), Effort::Exact)?);
        let elsewhere = counting(&Device::simulator(), 2);
        assert!(!may_share_memory(&words, &elsewhere) && !shares_memory(&words, &elsewhere, Effort::Exact)?);
    }

    /// While a graph is recorded nothing can wait, so these answers are the host's.
    fn ordinary_cases_take_a_few_steps_and_no_launch(device) {
        let a = Array3::<f32>::zeros(device, (100, 100, 100))?;
        let graph = device.record(|stream| {
            let a = a.view().on(stream);
            let shares = |x, y| shares_memory(&a.slice(x), &a.t().slice(y), Effort::AtMost(16)).unwrap();
            assert!(!shares(s![.., .., ..;2], s![1..;2, .., ..]));
            assert!(!shares(s![.., ..50, ..], s![.., 50.., ..;-3]));
            assert!(shares(s![1..;7, ..;3, 5..], s![..;2, 9..;5, ..;-11]));
            assert!(!a.slice(s![..;3, ..;-1, 1..]).overlaps_itself(Effort::AtMost(0)).unwrap());
            Ok::<_, kernel_runtime::Error>(())
        });
        graph.map(drop)?;
    }

    /// The case in NumPy's documentation.
    fn a_hard_case_is_decided_or_given_up(device) {
        let (memory, len) = (device.uninit::<i8>(192_163_377)?, 1049);
        let a = ArrayView::from_shape(device, (len, len, len).strides((36674, 61119, 85569)), &memory)?;
        let starts = [64_023_025, 500 * 36674 + 301 * 61119 + 7 * 85569 - 1000 * 12223 - 99 * 12224];
        for (start, shares) in starts.into_iter().zip([false, true]) {
            let rest = memory.slice(start..);
            let b = ArrayView::from_shape(device, (len, len, 1).strides((12223, 12224, 1)), &rest)?;
            assert!(shares || matches!(shares_memory(&a, &b, Effort::AtMost(1000)), Err(Error::TooHard)));
            if is_gpu(device) || !cfg!(debug_assertions) {
                assert_eq!(shares_memory(&a, &b, Effort::Exact)?, shares);
            } else if !shares {
                skip("the exact answer takes an unoptimised simulator minutes");
            }
        }
    }

    /// Few addresses are shared, so some searches outlast the host's first try.
    fn long_searches_agree_with_brute_force(device) {
        let strides = [[4_100_003, 4_900_081, 5_700_011], [3_300_001, 4_500_007, 6_100_013]];
        let memory = device.uninit::<u8>(600_000_000)?;
        let (rng, mut long, mut shared) = (&mut seeded(1), 0, 0);
        for round in 0..12 {
            // Even rounds put an element of the one array on an element of the other.
            let mut offset = |at: usize, from: i32| strides[at].map(|by| by * rng.random_range(from..from + 7) as isize).iter().sum::<isize>();
            let starts = [0, (offset(0, 9) - offset(1, 0) + round % 2) as usize];
            let [a, b] = [0, 1].map(|at| Strided { start: starts[at], shape: vec![20; 3], strides: strides[at].into(), size: 1 });
            let whole = memory.slice(..);
            let elements = (a.elements(&whole), b.elements(&whole));
            let (x, y, right) = (a.view(device, &elements.0), b.view(device, &elements.1), b.bytes());
            let shares = a.bytes().iter().any(|byte| right.binary_search(byte).is_ok());
            assert_eq!(shares_memory(&x, &y, Effort::Exact)?, shares, "{starts:?}");
            long += usize::from(shares_memory(&x, &y, Effort::AtMost(8192)).is_err());
            shared += usize::from(shares);
        }
        assert!(long > 0 && (6..12).contains(&shared), "{long} were long, and {shared} shared");
    }
}
