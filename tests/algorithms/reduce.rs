use crate::cases::{Matrix, add, cases, long_case, panic_of, refusal, times};
use kernel_algorithms::{all, any, any_index, map_reduce, max, max_into, min, reduce};
use kernel_algorithms::{reduce_indices, segmented_reduce, sum, sum_as, sum_into, wrapping_sum};
use kernel_runtime::bf16;
use kernel_tests::on_both;
use rand::RngExt;

pub fn is_seven(x: u8) -> bool {
    x == 7
}

on_both! {
    fn integer_sums_widen_or_wrap_as_asked(device) {
        for mut case in cases(device, 70_000) {
            let data = case.random::<u8>();
            let (exact, placed) = (data.iter().copied().map(u64::from).sum::<u64>(), case.place(&data)?);
            assert_eq!(wrapping_sum(device, &placed.get())?, exact as u8);
            assert_eq!(sum_as::<u64, _>(device, &placed.get())?, exact);
        }
    }

    fn a_narrow_sum_is_exact_or_an_error(device) {
        let why = sum(device, &device.filled(1000, 200_u8)?).unwrap_err().to_string();
        assert!(why.contains("the sum 200000 is outside 0..=255"), "{why}");
        assert_eq!(sum(device, &device.upload(&[i32::MAX, i32::MAX, i32::MIN, -5])?)?, i32::MAX - 6);
        assert!(sum(device, &device.upload(&[i32::MIN, -1])?).is_err());
        assert_eq!(sum(device, &device.filled(4000, bf16::ONE)?)?, bf16::from_f32(4000.0));
    }

    fn float_sums_are_close_and_repeat_to_the_bit(device) {
        for mut case in cases(device, 20_000) {
            let data: Vec<f32> = (0..case.len).map(|_| case.rng.random()).collect();
            let exact: f64 = data.iter().copied().map(f64::from).sum();
            let found = sum(device, &case.place(&data)?.get())?;
            assert!((f64::from(found) - exact).abs() <= exact * 1e-6, "{found} is not {exact}");
            // Not even the alignment changes the order of the additions.
            assert_eq!(sum(device, &device.upload(&data)?)?.to_bits(), found.to_bits());
        }
    }

    fn an_operator_need_not_commute_nor_have_an_identity(device) {
        for mut case in cases(device, 5000).chain(long_case(device)) {
            let (data, init) = (case.matrices(), [3, 1, 5]);
            let found = reduce(device, &case.place(&data)?.get(), init, times)?;
            assert_eq!(found, data.iter().copied().fold(init, times));
        }
    }

    fn terms_come_from_elements_or_indices(device) {
        for mut case in cases(device, 17_000) {
            let (data, salt) = (case.random::<u32>(), case.rng.random::<u32>());
            let matrix = move |x: u32| [x as u8 | 1, ((x ^ salt) >> 8) as u8, (x >> 16) as u8 | 1];
            let (input, init) = (case.place(&data)?, [1, 2, 3]);
            let forwards = data.iter().copied().map(matrix).fold(init, times);
            assert_eq!(map_reduce(device, &input.get(), matrix, init, times)?, forwards);

            let from_end = move |data: &[u32], at: usize| matrix(data[data.len() - 1 - at]);
            let backwards = data.iter().copied().rev().map(matrix).fold(init, times);
            assert_eq!(reduce_indices(device, &input.get(), case.len, from_end, init, times)?, backwards);
        }
    }

    fn a_reduction_reads_two_buffers(device) {
        for mut case in cases(device, 20_000) {
            let (x, y) = (case.random::<u32>(), case.random::<u8>());
            let dot = x.iter().zip(&y).map(|(&x, &y)| u64::from(x) * u64::from(y)).sum::<u64>();
            let (x, y) = (case.place(&x)?, std::sync::Arc::new(device.upload(&y)?));
            let found = reduce_indices(device, (&x.get(), &y), case.len, |(x, y), i| u64::from(x[i]) * u64::from(y[i]), 0, |a, b| a + b)?;
            assert_eq!(found, dot);
        }
    }

    fn extrema_are_the_first_of_their_equals(device) {
        for mut case in cases(device, 40_000) {
            let data = case.random::<u8>();
            let expected = data.iter().copied().enumerate().min_by_key(|&(_, x)| x);
            let found = min(device, &case.place(&data)?.get())?;
            assert_eq!(found.map(|found| (found.index(), found.value())), expected);
        }
    }

    fn the_first_nan_is_the_extremum(device) {
        let mut data: Vec<f64> = (0..5000).map(|i| f64::from(i % 1000)).collect();
        let greatest = |data: &[f64]| max(device, &device.upload(data)?).map(|found| found.unwrap().index());
        assert_eq!(greatest(&data)?, 999);
        (data[4500], data[4999]) = (f64::NAN, f64::NAN);
        assert_eq!(greatest(&data)?, 4500);

        let why = refusal(max_into(device, &device.zeros::<f64>(0)?, &mut device.zeros(1)?));
        assert_eq!(why, "`input` must not be empty: it has no least or greatest element");
    }

    fn one_element_decides_any_and_all(device) {
        for mut case in cases(device, 34_000) {
            let (mut sevens, mut others) = (vec![7; case.len], vec![0; case.len]);
            assert!(all(device, &case.place(&sevens)?.get(), is_seven)?);
            assert!(!any(device, &case.place(&others)?.get(), is_seven)?);
            if case.len > 0 {
                let at = case.rng.random_range(0..case.len);
                (sevens[at], others[at]) = (0, 7);
                assert!(!all(device, &case.place(&sevens)?.get(), is_seven)?);
                assert!(any(device, &case.place(&others)?.get(), is_seven)?);
            }
        }
    }

    fn any_index_tests_only_the_indices_below_its_length(device) {
        let data = device.upload(&(0..3000).map(|i| i % 2999).collect::<Vec<u32>>())?;
        let falls = |data: &[u32], at: usize| data[at] > data[at + 1];
        assert!(!any_index(device, &data, 2998, falls)?);
        assert!(any_index(device, &data, 2999, falls)?);
    }

    fn segments_of_every_length_fold_in_order(device) {
        for mut case in cases(device, 12_000) {
            let (data, init) = (case.matrices(), [5, 4, 3]);
            let mut offsets = vec![(case.len / 9) as i32];
            while let end = offsets[offsets.len() - 1] && end < case.len as i32 {
                let most = [1, 3, 30, 60, 500, 9000][case.rng.random_range(0..6)];
                offsets.push((case.len as i32).min(end + case.rng.random_range(most / 2..=most)));
            }
            let fold = |ends: &[i32]| data[ends[0] as usize..ends[1] as usize].iter().copied().fold(init, times);
            let expected: Vec<_> = offsets.windows(2).map(fold).collect();
            let (input, mut output) = (case.place(&data)?, case.room(expected.len())?);
            segmented_reduce(device, &input.get(), &device.upload(&offsets)?, &mut output.get_mut(), init, times)?;
            output.expect(&expected)?;
        }
    }

    fn bad_offsets_are_named(device) {
        let (input, mut output) = (device.zeros::<Matrix>(10)?, device.zeros(2)?);
        let mut run = |offsets: &[i32]| {
            segmented_reduce(device, &input, &device.upload(offsets)?, &mut output, [0; 3], times)
        };
        assert_eq!(panic_of(device, run(&[0, 5, 4])), "segment 1 is 5..4, but it must be a range within 0..10");
        assert_eq!(panic_of(device, run(&[0, 5, 11])), "segment 1 is 5..11, but it must be a range within 0..10");
        assert!(panic_of(device, run(&[-1, 5, 10])).starts_with("segment 0 is "));
        assert_eq!(refusal(run(&[0, 10])), "`offsets` has 2 elements, but it must have 3");
    }

    fn an_operators_panic_is_an_error_and_the_next_call_works(device) {
        let mut data = vec![1; 20_000];
        data[100] = u32::MAX;
        assert_eq!(panic_of(device, reduce(device, &device.upload(&data)?, 0, add)), "too much");
        assert_eq!(reduce(device, &device.upload(&data[101..])?, 1, add)?, 19_900);
    }

    fn a_result_has_one_element(device) {
        let why = refusal(sum_into(device, &device.zeros::<u8>(4)?, &mut device.zeros(0)?));
        assert_eq!(why, "`result` has 0 elements, but it must have 1");
    }
}
