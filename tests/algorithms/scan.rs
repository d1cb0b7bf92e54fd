use crate::cases::{Tiny, add, cases, panic_of, refusal, times};
use kernel_algorithms::tuning::inclusive_scan_tuned;
use kernel_algorithms::{exclusive_scan, exclusive_scan_in_place};
use kernel_algorithms::{inclusive_scan, inclusive_scan_in_place};
use kernel_tests::on_both;

pub fn running<T: Copy>(data: &[T], op: impl Fn(T, T) -> T) -> Vec<T> {
    let mut totals = data.to_vec();
    (1..totals.len()).for_each(|at| totals[at] = op(totals[at - 1], totals[at]));
    totals
}

/// A value wider than a thread's share of a tile, which takes several status words.
type Wide = [[u8; 3]; 7];

fn each_times(a: Wide, b: Wide) -> Wide {
    std::array::from_fn(|at| times(a[at], b[at]))
}

on_both! {
    fn inclusive_sums_of_bytes(device) {
        for mut case in cases(device, 40_000) {
            let data = case.random::<u8>();
            let (mut input, mut output) = (case.place(&data)?, case.room(case.len)?);
            inclusive_scan(device, &input.get(), &mut output.get_mut(), u8::wrapping_add)?;
            inclusive_scan_in_place(device, &mut input.get_mut(), u8::wrapping_add)?;
            let expected = running(&data, u8::wrapping_add);
            output.expect(&expected)?;
            input.expect(&expected)?;
        }
    }

    fn exclusive_sums_start_from_init(device) {
        for mut case in cases(device, 20_000) {
            let data: Vec<u32> = case.random::<u8>().into_iter().map(u32::from).collect();
            let (mut input, mut output) = (case.place(&data)?, case.room(case.len)?);
            exclusive_scan(device, &input.get(), &mut output.get_mut(), 9, add)?;
            exclusive_scan_in_place(device, &mut input.get_mut(), 9, add)?;
            let expected = &running(&[&[9], &data[..]].concat(), add)[..case.len];
            output.expect(expected)?;
            input.expect(expected)?;
        }
    }

    fn wide_values_that_do_not_commute_cross_many_tiles(device) {
        for mut case in cases(device, 1500).filter(|case| case.len < 100_000) {
            let data: Vec<_> = case.random().into_iter().map(|wide: Wide| wide.map(|[a, b, d]| [a | 1, b, d | 1])).collect();
            let (input, mut output) = (case.place(&data)?, case.room(case.len)?);
            inclusive_scan_tuned::<Tiny, _>(device, &input.get(), &mut output.get_mut(), each_times)?;
            output.expect(&running(&data, each_times))?;
        }
    }

    fn the_operator_sees_only_what_the_output_needs(device) {
        for len in [1, 36, 1152, 9216, 9217] {
            let mut data = vec![1; len];
            data[len - 1] = u32::MAX;
            let mut data = device.upload(&data)?;
            exclusive_scan_in_place(device, &mut data, 1, add)?;
            assert_eq!(data.slice(len - 1..).to_vec()?, [len as u32]);
        }
    }

    fn a_panic_in_an_early_tile_leaves_no_later_one_waiting(device) {
        let len = if device.info().ordinal.is_some() { 1 << 24 } else { 20_000 };
        let (mut input, mut output) = (device.filled(len, 1)?, device.zeros(len)?);
        device.fill(&mut input.slice_mut(5..6), u32::MAX)?;
        assert_eq!(panic_of(device, exclusive_scan(device, &input, &mut output, 0, add)), "too much");

        exclusive_scan(device, &input.slice(6..), &mut output.slice_mut(6..), 6, add)?;
        assert_eq!(output.slice(len - 1..).to_vec()?, [len as u32 - 1]);
    }

    fn lengths_must_match(device) {
        let result = exclusive_scan(device, &device.zeros(3)?, &mut device.zeros(4)?, 0, add);
        assert_eq!(refusal(result), "`output` has 4 elements, but it must have 3");
    }
}
