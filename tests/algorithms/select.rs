use crate::cases::{Matrix, cases, panic_of, refusal};
use kernel_algorithms::{partition, run_length_encode, select, select_flagged, unique};
use kernel_tests::on_both;
use rand::RngExt;

pub fn below(limit: u8) -> impl Fn(u8) -> bool + Copy {
    move |x| x < limit
}

fn is_odd(x: u32) -> bool {
    assert!(x != 0, "a zero");
    x % 2 == 1
}

on_both! {
    fn select_keeps_none_some_or_all(device) {
        for mut case in cases(device, 17_000) {
            let data: Vec<u8> = case.random::<u8>().iter().map(|x| x / 2).collect();
            let input = case.place(&data)?;
            for limit in [0, 40, 128] {
                let expected: Vec<_> = data.iter().copied().filter(|&x| x < limit).collect();
                let mut output = case.room(case.len)?;
                assert_eq!(select(device, &input.get(), &mut output.get_mut(), below(limit))?, expected.len());
                output.expect(&expected)?;
            }
        }
    }

    fn flags_select_elements_of_another_type(device) {
        for mut case in cases(device, 9000) {
            let data = case.random::<Matrix>();
            let flags: Vec<bool> = (0..case.len).map(|_| case.rng.random()).collect();
            let expected: Vec<_> = (0..case.len).filter(|&at| flags[at]).map(|at| data[at]).collect();
            let (input, mut output) = (case.place(&data)?, case.room(expected.len())?);
            let mut run = |flags: &[bool]| {
                select_flagged(device, &input.get(), &device.upload(flags)?, &mut output.get_mut(), |flag| flag)
            };
            assert!(refusal(run(&vec![true; case.len + 1])).starts_with("`flags` has "));
            assert_eq!(run(&flags)?, expected.len());
            output.expect(&expected)?;
        }
    }

    fn partition_keeps_both_sides_in_order(device) {
        for mut case in cases(device, 17_000) {
            let data: Vec<_> = case.random::<u32>().iter().map(|x| x | 2).collect();
            let (odd, even): (Vec<_>, Vec<_>) = data.iter().partition(|&&x| is_odd(x));
            let (mut selected, mut rejected) = (case.room(odd.len())?, case.room(even.len())?);
            let input = case.place(&data)?;
            let count = partition(device, &input.get(), &mut selected.get_mut(), &mut rejected.get_mut(), is_odd)?;
            assert_eq!(count, odd.len());
            selected.expect(&odd)?;
            rejected.expect(&even)?;
        }
    }

    fn runs_may_be_longer_than_a_tile(device) {
        for mut case in cases(device, 26_000) {
            let mut data = Vec::new();
            while data.len() < case.len {
                let len = if data.len() % 400 == 399 { 17_000 } else { case.rng.random_range(1..5) };
                data.extend(vec![case.rng.random_range(0..4_u8); len.min(case.len - data.len())]);
            }
            let (heads, lens): (Vec<_>, Vec<_>) = data.chunk_by(u8::eq).map(|run| (run[0], run.len() as u64)).unzip();
            let (mut values, mut lengths) = (case.room(case.len)?, case.room(case.len)?);
            let input = case.place(&data)?;
            assert_eq!(run_length_encode(device, &input.get(), &mut values.get_mut(), &mut lengths.get_mut())?, heads.len());
            values.expect(&heads)?;
            lengths.expect(&lens)?;
        }
    }

    fn unique_is_dedup(device) {
        for mut case in cases(device, 9000) {
            let choices = [0.0, -0.0, 1.5, f64::NAN];
            let mut data: Vec<_> = (0..case.len).map(|_| choices[case.rng.random_range(0..4)]).collect();
            let (input, mut output) = (case.place(&data)?, case.room(case.len)?);
            data.dedup();
            assert_eq!(unique(device, &input.get(), &mut output.get_mut())?, data.len());
            output.expect(&data)?;
        }
    }

    fn a_short_output_or_a_panicking_test_is_an_error(device) {
        let mut data: Vec<u32> = (1..=18_000).collect();
        let run = |data: &[u32], selected, rejected| {
            partition(device, &device.upload(data)?, &mut device.zeros(selected)?, &mut device.zeros(rejected)?, is_odd)
        };
        assert_eq!(panic_of(device, run(&data, 10, 9000)), "the output has 10 elements, but it must have at least 9000");
        assert_eq!(panic_of(device, run(&data, 9000, 8999)), "the second output has 8999 elements, but it must have at least 9000");
        data[3] = 0;
        assert_eq!(panic_of(device, run(&data, 9000, 9000)), "a zero");
        assert_eq!(run(&data[4..], 9000, 9000)?, 8998);
    }
}
