//! Lengths that stay on the device. The elements past a count are random, so reading one shows.

use crate::cases::{Case, Matrix, Tiny, cases, long_case, panic_of, refusal, times};
use crate::scan::running;
use crate::select::below;
use crate::sort::{Portions, by_first};
use kernel_algorithms::Order::{Ascending, Descending};
use kernel_algorithms::tuning::{inclusive_scan_tuned, sort_by_tuned, sort_pairs_tuned};
use kernel_algorithms::{
    Counted, Side, all, argsort, exclusive_scan_in_place, histogram_even, min, min_into, reduce,
    run_length_encode, searchsorted, select, select_into, sort, sort_pairs, sum, sum_as_into,
    wrapping_sum,
};
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, Stream};
use kernel_tests::{on_both, seeded};
use rand::Rng;
use std::sync::{Arc, Mutex};

/// A capacity, a count, and the count on the device.
type Trial<'a> = (Case<'a>, usize, Buffer<usize>);

/// Each of the usual capacities, both full and partly used. `capacity` also gets counts of 0, of 1
/// and around `tile`.
fn trials(device: &Device, capacity: usize, tile: usize) -> impl Iterator<Item = Trial<'_>> {
    let longest = move || cases(device, capacity).nth(4).unwrap();
    let edges = [0, 1, tile - 1, tile, tile + 1].into_iter().map(move |len| (longest(), len));
    let full = cases(device, capacity).map(|case| (case.len, case));
    let partial = cases(device, capacity).skip(3).chain(long_case(device));
    let usual = full.chain(partial.map(|case| (case.len * 2 / 3, case)));
    edges.chain(usual.map(|(len, case)| (case, len))).map(|(case, len)| {
        println!("{len} of {} elements", case.len);
        (case, len, device.upload(&[len]).unwrap())
    })
}

/// Appends the elements below `limit`, in no fixed order. The count may pass the capacity.
#[kernel]
fn append_below(input: &[u8], limit: &u8, output: &[Slot<u8>], count: &Slot<u32>) {
    if let Some(&element) = input.get(thread::global_index())
        && element < *limit
        && let Some(slot) = output.get(count.atomic_add(1) as usize)
    {
        slot.set(element);
    }
}

on_both! {
    fn reductions_stop_at_the_count(device) {
        for (mut case, len, count) in trials(device, 40_000, 16_384) {
            let mut data: Vec<u8> = case.random::<u8>().iter().map(|x| x | 1).collect();
            data[len..].fill(0);
            let (placed, least) = (case.place(&data)?, data[..len].iter().copied().enumerate().min_by_key(|it| it.1));
            let whole = placed.get();
            let input = Counted::new(&whole, &count)?;
            assert_eq!(min(device, &input)?.map(|least| (least.index(), least.value())), least);
            assert!(all(device, &input, |x| x != 0)?);
        }
        for (mut case, len, count) in trials(device, 5000, 2048) {
            let data = case.matrices();
            let (placed, init) = (case.place(&data)?, [3, 5, 7]);
            let product = reduce(device, &Counted::new(&placed.get(), &count)?, init, times)?;
            assert_eq!(product, data[..len].iter().copied().fold(init, times));
        }
    }

    fn a_float_sum_does_not_depend_on_the_capacity(device) {
        for (mut case, len, count) in trials(device, 30_000, 8192) {
            let data: Vec<f32> = case.random::<i32>().iter().map(|&x| x as f32).collect();
            let input = device.upload(&data)?;
            let (counted, sliced) = (sum(device, &Counted::new(&input, &count)?)?, sum(device, &input.slice(..len))?);
            assert_eq!(counted.to_bits(), sliced.to_bits());
        }
    }

    fn scans_stop_at_the_count(device) {
        for (mut case, len, count) in trials(device, 1500, 32).filter(|trial| trial.0.len < 100_000) {
            let (data, mut output) = (case.matrices(), case.room(case.len)?);
            let input = case.place(&data)?;
            inclusive_scan_tuned::<Tiny, _>(device, &Counted::new(&input.get(), &count)?, &mut output.get_mut(), times)?;
            output.expect(&running(&data[..len], times))?;
        }
        for (mut case, len, count) in trials(device, 20_000, 9216) {
            let mut data = case.random::<u32>();
            let mut placed = case.place(&data)?;
            exclusive_scan_in_place(device, &mut Counted::new_mut(&mut placed.get_mut(), &count)?, 9, u32::wrapping_add)?;
            data[..len].iter_mut().fold(9, |total: u32, x| total.wrapping_add(std::mem::replace(x, total)));
            placed.expect(&data)?;
        }
    }

    fn selections_and_histograms_stop_at_the_count(device) {
        for (mut case, len, count) in trials(device, 17_000, 8192) {
            let data: Vec<u8> = case.random::<u8>().iter().map(|x| x & 0xC0).collect();
            let (placed, data) = (case.place(&data)?, &data[..len]);
            let whole = placed.get();
            let input = Counted::new(&whole, &count)?;

            let (low, mut output) = (data.iter().copied().filter(|&x| x < 128).collect::<Vec<_>>(), case.room(len)?);
            assert_eq!(select(device, &input, &mut output.get_mut(), below(128))?, low.len());
            output.expect(&low)?;

            let (values, lengths): (Vec<u8>, Vec<u32>) = data.chunk_by(u8::eq).map(|run| (run[0], run.len() as u32)).unzip();
            let mut outputs = (case.room(len)?, case.room(len)?);
            assert_eq!(run_length_encode(device, &input, &mut outputs.0.get_mut(), &mut outputs.1.get_mut())?, values.len());
            outputs.0.expect(&values)?;
            outputs.1.expect(&lengths)?;

            let mut bins = case.room::<u32>(2)?;
            histogram_even(device, &input, .., &mut bins.get_mut())?;
            bins.expect(&[low.len() as u32, (len - low.len()) as u32])?;
        }
    }

    fn radix_sorts_stop_at_the_count(device) {
        for (mut case, len, count) in trials(device, 6500, 3072) {
            let (mut keys, mut values) = (case.random::<u8>(), case.random::<u32>());
            let (mut placed, mut indices) = ((case.place(&keys)?, case.place(&values)?), case.room(case.len)?);
            let mut order: Vec<_> = (0..len as u32).collect();
            order.sort_by_key(|&at| !keys[at as usize]);
            argsort(device, &Counted::new(&placed.0.get(), &count)?, &mut indices.get_mut(), Descending)?;
            indices.expect(&order)?;

            sort_pairs(device, &mut Counted::new_mut(&mut placed.0.get_mut(), &count)?, &mut placed.1.get_mut(), Descending)?;
            let moved: Vec<_> = order.iter().map(|&at| values[at as usize]).collect();
            values[..len].copy_from_slice(&moved);
            keys[..len].sort_by_key(|key| !key);
            placed.0.expect(&keys)?;
            placed.1.expect(&values)?;
        }
    }

    fn a_count_may_end_in_any_portion_of_a_radix_sort(device) {
        for (mut case, len, count) in trials(device, 2500, 1024).filter(|trial| trial.0.len < 100_000) {
            let (keys, values) = (case.random::<i16>(), case.random::<u32>());
            let (inputs, mut outputs) = ((case.place(&keys)?, case.place(&values)?), (case.room(case.len)?, case.room(case.len)?));
            sort_pairs_tuned::<Portions, _, _>(
                device,
                &Counted::new(&inputs.0.get(), &count)?,
                &inputs.1.get(),
                &mut outputs.0.get_mut(),
                &mut outputs.1.get_mut(),
                Ascending,
            )?;
            let mut pairs: Vec<_> = keys.into_iter().zip(values).take(len).collect();
            pairs.sort_by_key(|pair| pair.0);
            let (keys, values): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
            outputs.0.expect(&keys)?;
            outputs.1.expect(&values)?;
        }
    }

    fn the_merge_sort_stops_at_the_count(device) {
        for (mut case, len, count) in trials(device, 1100, 64).filter(|trial| trial.0.len < 100_000) {
            let mut data: Vec<_> = case.random().into_iter().map(|[a, b, c]: Matrix| [a % 50, b, c]).collect();
            let mut placed = case.place(&data)?;
            sort_by_tuned::<Tiny, _>(device, &mut Counted::new_mut(&mut placed.get_mut(), &count)?, by_first)?;
            data[..len].sort_by(by_first);
            placed.expect(&data)?;
        }
    }

    fn a_search_takes_a_count_for_each_side(device) {
        let (sorted, needles) = (device.upload(&[1_u8, 3, 5, 0, 0, 0, 0])?, device.upload(&[4_u8, 9, 2])?);
        let (counts, mut output) = (device.upload(&[3_u32, 2])?, device.filled(3, 7_u32)?);
        let (three, two) = (counts.slice(..1), counts.slice(1..));
        searchsorted(device, &Counted::new(&sorted, &three)?, &Counted::new(&needles, &two)?, &mut output, Side::Left)?;
        assert_eq!(output.to_vec()?, [2, 3, 7]);
    }

    fn one_graph_appends_sorts_selects_and_sums(device) {
        let mut data = vec![0_u8; if device.info().ordinal.is_some() { 3_000_000 } else { 12_000 }];
        seeded(18).fill_bytes(&mut data);
        let (input, mut limit, capacity) = (device.upload(&data)?, device.zeros(1)?, data.len() * 3 / 4);
        let (mut appended, mut appended_count) = (device.uninit(capacity)?, device.uninit::<u32>(1)?);
        let (mut low, mut low_count, mut total) = (device.uninit(capacity)?, device.uninit(1)?, device.uninit::<u64>(1)?);
        let graph = device.record(|stream| {
            stream.fill(&mut appended_count, 0)?;
            stream.launch(input.len(), append_below(&input, &limit, &mut appended, &mut appended_count))?;
            let mut appended = Counted::new_mut(&mut appended, &appended_count)?;
            sort(stream, &mut appended, Ascending)?;
            select_into(stream, &appended, &mut low, &mut low_count, below(100))?;
            sum_as_into(stream, &Counted::new(&low, &low_count)?, &mut total)
        })?;
        data.sort_unstable();
        for new_limit in [3, 180, 0, 255, 70] {
            device.fill(&mut limit, new_limit)?;
            let (replayed, len) = (device.replay(&graph), data.partition_point(|&x| x < new_limit));
            if len > capacity {
                assert_eq!(panic_of(device, replayed), complaint(len, capacity));
                continue;
            }
            replayed?;
            assert!(Counted::new(&appended, &appended_count)?.to_vec()? == data[..len]);
            assert_eq!(total.to_vec()?, [data[..len].iter().filter(|&&x| x < 100).map(|&x| u64::from(x)).sum::<u64>()]);
        }
    }

    fn a_count_above_the_capacity_changes_nothing(device) {
        for mut case in cases(device, 99).take(5) {
            let (capacity, count) = (case.len, device.upload(&[case.len + 1])?);
            let data = (case.random::<u8>(), case.random::<u32>(), case.random::<Matrix>());
            let (mut bytes, mut words, mut matrices) = (case.place(&data.0)?, case.place(&data.1)?, case.place(&data.2)?);
            let check = |result: Result<(), Error>| assert_eq!(panic_of(device, result), complaint(capacity + 1, capacity));
            let (mut whole, mut all_words) = (bytes.get_mut(), words.get_mut());
            let mut counted = Counted::new_mut(&mut whole, &count)?;
            check(min(device, &counted).map(drop));
            check(select(device, &counted, &mut device.zeros(capacity + 1)?, below(1)).map(drop));
            check(histogram_even(device, &counted, .., &mut device.zeros::<u32>(2)?));
            check(argsort(device, &counted, &mut all_words, Ascending));
            check(searchsorted(device, &counted, &counted, &mut all_words, Side::Left));
            check(sort(device, &mut counted, Ascending));
            check(exclusive_scan_in_place(device, &mut Counted::new_mut(&mut all_words, &count)?, 0, u32::wrapping_add));
            check(sort_by_tuned::<Tiny, _>(device, &mut Counted::new_mut(&mut matrices.get_mut(), &count)?, by_first));
            assert_eq!(refusal(counted.to_vec()), complaint(capacity + 1, capacity));
            bytes.expect(&data.0)?;
            words.expect(&data.1)?;
            matrices.expect(&data.2)?;
        }
    }

    fn a_count_of_any_type_is_read_whole(device) {
        fn check<I: kernel_algorithms::Index>(device: &Device, count: I, expected: Result<u8, String>) -> Result<(), Error> {
            let (ones, count) = (device.filled(9, 1_u8)?, device.upload(&[count])?);
            let counted = Counted::new(&ones, &count)?;
            match expected {
                Ok(total) => assert_eq!((wrapping_sum(device, &counted)?, counted.to_vec()?.len()), (total, total.into())),
                Err(why) => assert_eq!([panic_of(device, wrapping_sum(device, &counted)), refusal(counted.to_vec())], [&*why; 2]),
            }
            Ok(())
        }
        check(device, 4_i32, Ok(4))?;
        check(device, 9_i64, Ok(9))?;
        check(device, -1_i32, Err(complaint(-1, 9)))?;
        check(device, i64::MIN, Err(complaint(i64::MIN, 9)))?;
        check(device, u32::MAX, Err(complaint(u32::MAX, 9)))?;
        check(device, 1_u64 << 32, Err(complaint(1_u64 << 32, 9)))?;

        let (bytes, counts) = (device.zeros::<u8>(9)?, device.zeros::<u32>(2)?);
        assert_eq!(refusal(Counted::new(&bytes, &counts)), "`count` has 2 elements, but it must have 1");
        let least = min_into(device, &Counted::new(&bytes, &counts.slice(1..))?, &mut device.zeros(1)?);
        assert!(panic_of(device, least).starts_with("the count must not be 0"));
    }
}

fn complaint(count: impl std::fmt::Display, capacity: usize) -> String {
    format!("the count is {count}, but it must be from 0 to the capacity, {capacity}")
}

#[test]
fn pointers_and_guards_to_buffers_are_inputs() -> Result<(), Error> {
    fn total(stream: &Stream, buffer: &mut Buffer<u8>) -> Result<u8, Error> {
        Ok(sum(stream, buffer)? + sum(stream, &buffer)?)
    }
    let device = Device::simulator();
    let shared = Arc::new(Mutex::new(Box::new(device.upload(&[2_u8, 1])?)));
    let mut guard = shared.lock().unwrap();
    sort(&device, &mut guard, Ascending)?;
    assert_eq!((guard.to_vec()?, total(&device, &mut guard)?), (vec![1, 2], 6));
    assert_eq!(sum(&device, &Arc::new(device.upload(&[2_u8, 1])?))?, 3);
    Ok(())
}
