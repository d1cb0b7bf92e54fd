use crate::cases::{Case, Matrix, cases, long_case, margin, panic_of, refusal};
use kernel_algorithms::Order::{self, Ascending, Descending};
use kernel_algorithms::tuning::{Policy, Tuned, segmented_sort_pairs_tuned};
use kernel_algorithms::{Key, segmented_sort, segmented_sort_into};
use kernel_algorithms::{segmented_sort_pairs, segmented_sort_pairs_into};
use kernel_runtime::Simulator;
use kernel_runtime::prelude::*;
use kernel_tests::{Outcome, on_both};
use rand::RngExt;

/// Tiles of 256 keys of eight bytes, so that a short segment takes several rounds of merging.
struct SmallTiles;

impl Tuned for SmallTiles {
    const SM75: Policy = Self::SM80;
    const SM80: Policy = Policy { threads: 128, bytes: 16, ..Policy::SMALL };
}

/// The offsets of segments of these lengths, after a gap. The case gets one more key after them.
fn offsets_of(case: &mut Case<'_>, lengths: impl IntoIterator<Item = usize>) -> Vec<i32> {
    let mut offsets = vec![2];
    lengths.into_iter().for_each(|len| offsets.push(offsets[offsets.len() - 1] + len as i32));
    case.len = offsets[offsets.len() - 1] as usize + 1;
    offsets
}

/// Lengths that add up to the case's, with about as many keys in each power of two.
fn mixed_lengths(case: &mut Case<'_>) -> Vec<usize> {
    let (mut lengths, mut rest) = (Vec::new(), case.len);
    while rest > 0 {
        let power = case.rng.random::<u32>().trailing_zeros().min(20);
        lengths.push(case.rng.random_range(0..4 << power).min(rest));
        rest -= lengths[lengths.len() - 1];
    }
    lengths
}

/// Both sides of each power of two up to `tile`, and some empty segments.
fn edge_lengths(tile: usize) -> impl Iterator<Item = usize> {
    (0..=tile.ilog2()).flat_map(|power| [1 << power, 0, (1 << power) + 1])
}

/// `data`, in the order that sorts the segments of `keys`.
fn by_loop<K: Key, T: Copy>(keys: &[K], data: &[T], offsets: &[i32], order: Order) -> Vec<T> {
    let mut indices: Vec<_> = (0..keys.len()).collect();
    for ends in offsets.windows(2) {
        indices[ends[0] as usize..ends[1] as usize].sort_by_key(|&at| {
            if order == Ascending { keys[at].to_ordered() } else { !keys[at].to_ordered() }
        });
    }
    indices.into_iter().map(|at| data[at]).collect()
}

/// What an `_into` form gives, which leaves the elements outside the segments as they were.
fn only_segments<T: Pod>(mut sorted: Vec<T>) -> Vec<T> {
    sorted[..2].fill(margin());
    sorted.pop();
    sorted
}

fn in_small_tiles(
    device: &Device,
    case: &mut Case<'_>,
    lengths: Vec<usize>,
    order: Order,
) -> Outcome {
    let offsets = offsets_of(case, lengths);
    let pick = |x: i64| [i64::MIN, i64::MAX, x % 9, x][(x >> 8) as usize % 4];
    let (keys, values) =
        (case.random().into_iter().map(pick).collect::<Vec<_>>(), case.random::<Matrix>());
    let (mut sorted_keys, mut sorted_values) = (case.room(case.len)?, case.room(case.len)?);
    segmented_sort_pairs_tuned::<SmallTiles, _, _, _>(
        device,
        &case.place(&keys)?.get(),
        &case.place(&values)?.get(),
        &case.place(&offsets)?.get(),
        &mut sorted_keys.get_mut(),
        &mut sorted_values.get_mut(),
        order,
    )?;
    sorted_keys.expect(&only_segments(by_loop(&keys, &keys, &offsets, order)))?;
    Ok(sorted_values.expect(&only_segments(by_loop(&keys, &values, &offsets, order)))?)
}

on_both! {
    fn floats_in_segments_of_every_class(device) {
        let mut case = cases(device, 1).last().unwrap();
        let offsets = offsets_of(&mut case, edge_lengths(8192));
        let special = [f32::from_bits(u32::MAX), f32::from_bits(u32::MAX >> 1), 0.0, -0.0];
        let pick = |x: f32| special.get(x.to_bits() as usize % 40).copied().unwrap_or(x);
        let keys: Vec<_> = case.random().into_iter().map(pick).collect();
        let (mut data, mut output, on_device) = (case.place(&keys)?, case.room(case.len)?, device.upload(&offsets)?);
        segmented_sort_into(device, &data.get(), &on_device, &mut output.get_mut(), Descending)?;
        output.expect(&only_segments(by_loop(&keys, &keys, &offsets, Descending)))?;
        segmented_sort(device, &mut data.get_mut(), &on_device, Ascending)?;
        data.expect(&by_loop(&keys, &keys, &offsets, Ascending))?;
    }

    fn pairs_in_a_mix_of_lengths_keep_their_order(device) {
        for mut case in cases(device, 3000).chain(long_case(device)) {
            let mut lengths = mixed_lengths(&mut case);
            lengths.push(case.len * 3);
            let offsets = offsets_of(&mut case, lengths);
            let (keys, values) = (case.random::<u8>(), (0..case.len as u32).collect::<Vec<_>>());
            let (mut new_keys, mut new_values) = (case.place(&keys)?, case.place(&values)?);
            let on_device = device.upload(&offsets)?;
            segmented_sort_pairs(device, &mut new_keys.get_mut(), &mut new_values.get_mut(), &on_device, Descending)?;
            new_keys.expect(&by_loop(&keys, &keys, &offsets, Descending))?;
            new_values.expect(&by_loop(&keys, &values, &offsets, Descending))?;
        }
    }

    fn long_segments_need_different_numbers_of_rounds(device) {
        for mut case in cases(device, 2000).filter(|case| case.len < 100_000) {
            let lengths = mixed_lengths(&mut case);
            in_small_tiles(device, &mut case, lengths, Descending)?;
        }
        let mut case = cases(device, 1).last().unwrap();
        in_small_tiles(device, &mut case, edge_lengths(2048).chain([767, 3]).collect(), Ascending)?;
        in_small_tiles(device, &mut case, vec![257; 9], Ascending)?;
        in_small_tiles(device, &mut case, vec![1; 2500], Ascending)?;
        in_small_tiles(device, &mut case, vec![], Ascending)?;
    }

    fn a_graph_sorts_by_new_offsets(device) {
        let (keys, values) = (device.filled(5000, 7_u8)?, device.upload(&(0..5000).collect::<Vec<u32>>())?);
        let (mut offsets, mut new_keys, mut new_values) = (device.zeros::<i32>(3)?, device.zeros(5000)?, device.zeros(5000)?);
        let graph = device.record(|stream| {
            segmented_sort_pairs_into(stream, &keys, &values, &offsets, &mut new_keys, &mut new_values, Descending)
        })?;
        for end in [40, 5000] {
            device.upload_into(&[0, 3, end], &mut offsets)?;
            device.replay(&graph)?;
            assert!(new_values.to_vec()?.into_iter().eq((0..5000).map(|at| if at < end as u32 { at } else { 0 })));
        }
    }

    fn bad_offsets_and_lengths_are_reported(device) {
        let mut keys = device.zeros::<f32>(5000)?;
        let overlapping = [[0, 5000]; 40].concat();
        for (offsets, what) in [(&[0, 4, 3][..], "1 is 4..3"), (&[0, 5001], "0 is 0..5001"), (&overlapping, "is 5000..0"), (&[-1, 2], "..2")] {
            let result = segmented_sort(device, &mut keys, &device.upload::<i32>(offsets)?, Ascending);
            let message = panic_of(device, result);
            assert!(message.ends_with(&format!("{what}, but it must be a range within 0..5000")), "{message}");
        }
        let offsets = device.zeros::<i32>(2)?;
        segmented_sort(device, &mut keys.slice_mut(..0), &offsets, Ascending)?;
        device.synchronize()?;
        assert!(refusal(segmented_sort(device, &mut keys, &offsets.slice(..0), Ascending)).starts_with("`offsets` is empty"));
        let result = segmented_sort_into(device, &keys, &offsets, &mut device.zeros(3)?, Ascending);
        assert_eq!(refusal(result), "`output` has 3 elements, but it must have 5000");
    }
}

#[test]
fn threads_may_run_in_a_shuffled_order() -> Outcome {
    let device = Simulator::new().arch(75).seed(9).build()?;
    let mut case = cases(&device, 1).last().unwrap();
    in_small_tiles(&device, &mut case, edge_lengths(512).collect(), Descending)
}
