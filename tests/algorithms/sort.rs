use crate::cases::{Matrix, Tiny, cases, long_case, panic_of, refusal};
use kernel_algorithms::Order::{Ascending, Descending};
use kernel_algorithms::random::{Philox, fill_bits};
use kernel_algorithms::tuning::{
    Merge, Policy, Sort, SortPairs, Tuned, sort_by_tuned, sort_pairs_tuned, sort_tuned,
};
use kernel_algorithms::{Key, argsort, sort, sort_by, sort_by_into, sort_into, sort_pairs};
use kernel_runtime::prelude::*;
use kernel_runtime::{Simulator, bf16, f16};
use kernel_tests::{Outcome, on_both, on_gpu};
use std::cmp::{Ordering, Reverse};

/// The least tile, and two of them to a launch.
pub struct Portions;

impl Tuned for Portions {
    const SM75: Policy = Self::SM80;
    const SM80: Policy = Policy { threads: 256, bytes: 16, look_back_span: 2, ..Policy::SMALL };
    const PORTION: usize = 1024;
}

/// A value too large to be staged in shared memory.
type Large = [u32; 5];

fn in_portions(device: &Device) -> Outcome {
    for mut case in cases(device, 2500).filter(|case| case.len < 100_000) {
        let keys: Vec<_> = case.random::<i16>().iter().map(|key| key & !0x7878).collect();
        let values = case.random::<Large>();
        let (mut sorted_keys, mut sorted_values) = (case.room(case.len)?, case.room(case.len)?);
        sort_pairs_tuned::<Portions, _, _>(
            device,
            &case.place(&keys)?.get(),
            &case.place(&values)?.get(),
            &mut sorted_keys.get_mut(),
            &mut sorted_values.get_mut(),
            Ascending,
        )?;
        let mut pairs: Vec<_> = keys.into_iter().zip(values).collect();
        pairs.sort_by_key(|pair| pair.0);
        let (keys, values): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        sorted_keys.expect(&keys)?;
        sorted_values.expect(&values)?;
    }
    Ok(())
}

/// Short inputs would not get the long tiles by themselves.
fn in_full_tiles(device: &Device) -> Outcome {
    for mut case in cases(device, 16_000).filter(|case| case.len > 10_000).chain(long_case(device))
    {
        let (mut data, mut order) = (case.random::<u8>(), (0..case.len as u32).collect::<Vec<_>>());
        let (keys, values) = (case.place(&data)?, case.place(&order)?);
        let [mut alone, mut paired] = [case.room(case.len)?, case.room(case.len)?];
        let [mut indices, mut moved] = [case.room(case.len)?, case.room(case.len)?];
        let (keys, values) = (&keys.get(), &values.get());
        argsort(device, keys, &mut indices.get_mut(), Ascending)?;
        sort_tuned::<Sort, _>(device, keys, &mut alone.get_mut(), Ascending)?;
        let outputs = (&mut paired.get_mut(), &mut moved.get_mut());
        sort_pairs_tuned::<SortPairs, _, _>(device, keys, values, outputs.0, outputs.1, Ascending)?;
        order.sort_by_key(|&at| data[at as usize]);
        data.sort_unstable();
        indices.expect(&order)?;
        moved.expect(&order)?;
        alone.expect(&data)?;
        paired.expect(&data)?;
    }
    Ok(())
}

pub fn by_first(a: &Matrix, b: &Matrix) -> Ordering {
    assert!(a[0] != 255 && b[0] != 255, "no order for 255");
    // Among these, there is no order.
    if a[0] >= 200 && b[0] >= 200 { (a[0].abs_diff(b[0]) % 3).cmp(&1) } else { a[0].cmp(&b[0]) }
}

/// Since no two are equal, each index is there once.
#[kernel]
fn check_rises(keys: &[u8], indices: &[u32]) {
    if let Some(&[a, b]) = indices.get(thread::global_index()..thread::global_index() + 2) {
        assert!((keys[a as usize], a) < (keys[b as usize], b), "{a} comes before {b}");
    }
}

const SPECIAL: [f32; 8] =
    [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, -f32::NAN, 1e-45, -1e-45];

on_both! {
    fn floats_sort_in_total_order(device) {
        for mut case in cases(device, 2000) {
            let mut data = case.random::<f32>();
            data.iter_mut().step_by(4).zip(SPECIAL).for_each(|(x, special)| *x = special);
            let (mut keys, mut output) = (case.place(&data)?, case.room(case.len)?);
            sort_into(device, &keys.get(), &mut output.get_mut(), Ascending)?;
            keys.expect(&data)?;
            sort(device, &mut keys.get_mut(), Descending)?;
            data.sort_by(f32::total_cmp);
            output.expect(&data)?;
            data.reverse();
            keys.expect(&data)?;
        }
    }

    fn an_odd_number_of_passes_ends_in_place(device) {
        for mut case in cases(device, 4000) {
            let mut data = case.random::<u8>();
            let mut keys = case.place(&data)?;
            sort(device, &mut keys.get_mut(), Ascending)?;
            data.sort_unstable();
            keys.expect(&data)?;
        }
    }

    fn pairs_and_argsort_are_stable_in_both_directions(device) {
        for mut case in cases(device, 700) {
            // Bytes that are random, that take few values, and that are all equal.
            let data: Vec<_> = case.random::<i64>().iter().map(|key| key & (i64::MIN | 0x0100_00FF_0003)).collect();
            let mut order: Vec<u32> = (0..case.len as u32).collect();
            let (mut keys, mut values) = (case.place(&data)?, case.place(&order)?);
            let mut indices = case.room(case.len)?;
            argsort(device, &keys.get(), &mut indices.get_mut(), Descending)?;
            sort_pairs(device, &mut keys.get_mut(), &mut values.get_mut(), Ascending)?;

            order.sort_by_key(|&at| Reverse(data[at as usize]));
            indices.expect(&order)?;
            order.sort_by_key(|&at| data[at as usize]);
            values.expect(&order)?;
            keys.expect(&order.iter().map(|&at| data[at as usize]).collect::<Vec<_>>())?;
        }
    }

    /// Only a full tile stages its values in shared memory.
    fn values_follow_their_keys_through_full_tiles(device) {
        in_full_tiles(device)?;
    }

    fn a_pass_may_take_several_launches(device) {
        in_portions(device)?;
    }

    fn merge_sort_is_stable(device) {
        for mut case in cases(device, 600).filter(|case| case.len < 100_000) {
            let mut data: Vec<_> = case.random().into_iter().map(|[a, b, c]: Matrix| [a % 50, b, c]).collect();
            let mut sorted = case.place(&data)?;
            sort_by_tuned::<Tiny, _>(device, &mut sorted.get_mut(), by_first)?;
            data.sort_by(by_first);
            sorted.expect(&data)?;
        }
    }

    fn merge_sort_fills_whole_tiles(device) {
        for mut case in cases(device, 6000).chain(long_case(device)) {
            let mut data = case.random::<u8>();
            let (mut sorted, mut copy) = (case.place(&data)?, case.room(case.len)?);
            sort_by_into(device, &sorted.get(), &mut copy.get_mut(), u8::cmp)?;
            sorted.expect(&data)?;
            sort_by(device, &mut sorted.get_mut(), u8::cmp)?;
            data.sort_unstable();
            sorted.expect(&data)?;
            copy.expect(&data)?;
        }
    }

    /// Large tiles, and the many rounds of tiny ones, with elements that move as vectors.
    fn merge_sort_of_words_is_stable(device) {
        let by_low_bits = |a: &u32, b: &u32| (a % 4096).cmp(&(b % 4096));
        let large = cases(device, 17_001).chain(long_case(device)).map(|case| (case, true));
        for (mut case, is_large) in large.chain(cases(device, 2047).map(|case| (case, false))) {
            let mut data = case.random::<u32>();
            // A part in order leaves some tiles with nothing from one of their runs.
            data[..case.len / 2].sort_by(by_low_bits);
            let mut sorted = case.place(&data)?;
            if is_large {
                sort_by_tuned::<Merge, _>(device, &mut sorted.get_mut(), by_low_bits)?;
            } else {
                sort_by_tuned::<Tiny, _>(device, &mut sorted.get_mut(), by_low_bits)?;
            }
            data.sort_by(by_low_bits);
            sorted.expect(&data)?;
        }
    }

    fn a_comparison_that_panics_or_is_no_order_is_an_error(device) {
        let run = |first: fn(u32) -> u32| {
            let data: Vec<Matrix> = (0..200).map(|at| [first(at) as u8, 0, 0]).collect();
            sort_by_tuned::<Tiny, _>(device, &mut device.upload(&data)?, by_first)
        };
        assert_eq!(panic_of(device, run(|at| if at == 70 { 255 } else { at })), "no order for 255");
        assert_eq!(panic_of(device, run(|at| 200 + at * 7 % 55)), "the comparison must be a total order");
    }

    fn lengths_must_match(device) {
        let result = sort_pairs::<i64, u32>(device, &mut device.zeros(3)?, &mut device.zeros(2)?, Ascending);
        assert_eq!(refusal(result), "`values` has 2 elements, but it must have 3");
        let result = sort_by_into(device, &device.zeros(3)?, &mut device.zeros(2)?, u8::cmp);
        assert_eq!(refusal(result), "`output` has 2 elements, but it must have 3");
    }
}

on_gpu! {
    /// These are enough for the longest tiles, and end in a part of one.
    fn a_long_argsort_is_stable(device) {
        let len = (device.info().multiprocessors << 17) + 12_345;
        let (mut keys, mut indices) = (device.uninit::<u8>(len as usize)?, device.uninit::<u32>(len as usize)?);
        fill_bits(device, &mut keys, &mut Philox::new(2, 0))?;
        argsort(device, &keys, &mut indices, Ascending)?;
        device.launch(indices.len() - 1, check_rises(&keys, &indices))?;
        device.synchronize()?;
    }
}

/// A GPU tends to serve lanes in order, and so does the simulator's seed 0. Others do not.
#[test]
fn the_sort_is_stable_when_lanes_are_served_out_of_order() -> Outcome {
    let device = Simulator::new().seed(5).build()?;
    in_portions(&device)?;
    floats_sort_in_total_order(&device)
}

#[test]
fn ordered_bits_keep_each_types_order() {
    #[track_caller]
    fn check<K: Key>(rising: &[K]) {
        assert!(rising.is_sorted_by(|a, b| a.to_ordered() < b.to_ordered()));
        let back: Vec<_> = rising.iter().map(|key| K::from_ordered(key.to_ordered())).collect();
        assert_eq!(bytemuck::cast_slice::<K, u8>(&back), bytemuck::cast_slice::<K, u8>(rising));
    }
    macro_rules! integers {
        ($($signed:ty, $unsigned:ty;)*) => {$(
            check(&[<$signed>::MIN, -1, 0, 1, <$signed>::MAX]);
            check(&[0, 1, <$unsigned>::MAX / 2 + 1, <$unsigned>::MAX]);
        )*};
    }
    integers!(i8, u8; i16, u16; i32, u32; i64, u64; i128, u128; isize, usize;);
    let floats =
        [-f32::NAN, f32::NEG_INFINITY, -2.0, -1.0, -0.0, 0.0, 1.0, f32::INFINITY, f32::NAN];
    check(&floats);
    check(&floats.map(f64::from));
    check(&floats.map(f16::from_f32));
    check(&floats.map(bf16::from_f32));
}
