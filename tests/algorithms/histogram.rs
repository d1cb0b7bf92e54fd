use crate::cases::{cases, panic_of, refusal};
use kernel_algorithms::{histogram_by, histogram_edges, histogram_even};
use kernel_tests::on_both;
use rand::RngExt;

fn count<T: Copy>(data: &[T], bins: usize, bin: impl Fn(T) -> Option<usize>) -> Vec<u64> {
    let mut counts = vec![0; bins];
    data.iter().filter_map(|&x| bin(x)).for_each(|bin| counts[bin] += 1);
    counts
}

/// The bin in exact arithmetic.
fn even(x: i128, range: std::ops::Range<i128>, bins: usize) -> Option<usize> {
    range
        .contains(&x)
        .then(|| ((x - range.start) * bins as i128 / (range.end - range.start)) as usize)
}

on_both! {
    fn bytes_are_counted(device) {
        for mut case in cases(device, 17_000) {
            let data = case.random::<u8>();
            let (input, mut each, mut few) = (case.place(&data)?, case.room(256)?, case.room(7)?);
            histogram_even(device, &input.get(), .., &mut each.get_mut())?;
            histogram_even(device, &input.get(), 10..=200, &mut few.get_mut())?;
            each.expect(&count(&data, 256, |x| Some(x.into())))?;
            few.expect(&count(&data, 7, |x| even(x.into(), 10..201, 7)))?;
        }
    }

    fn wide_integers_land_exactly_in_few_or_many_bins(device) {
        for (mut case, bins) in cases(device, 3000).zip([1, 20_000, 3, 9000, 1000].into_iter().cycle()) {
            let (low, high) = (i64::MIN + case.rng.random_range(1..1000), case.rng.random_range(0..i64::MAX));
            let (width, bins_wide) = (i128::from(high) - i128::from(low), bins as i128);
            let near_an_edge = |_| {
                let edge = i128::from(low) + case.rng.random_range(0..=bins_wide) * width / bins_wide;
                edge as i64 + case.rng.random_range(-1..=1)
            };
            let data: Vec<_> = (0..case.len).map(near_an_edge).collect();
            let mut counts = case.room(bins)?;
            histogram_even(device, &case.place(&data)?.get(), low..high, &mut counts.get_mut())?;
            counts.expect(&count(&data, bins, |x| even(x.into(), low.into()..high.into(), bins)))?;
        }
    }

    fn a_float_on_an_edge_is_in_the_upper_bin(device) {
        let mut data: Vec<f32> = (-1..=50).map(|x| x as f32).collect();
        data.extend([f32::NAN, f32::INFINITY, 1.0_f32.next_down()]);
        let (data, mut counts, mut expected) = (device.upload(&data)?, device.zeros::<u32>(49)?, [1; 49]);
        expected[0] = 2;
        histogram_even(device, &data, 0.0..49.0, &mut counts)?;
        assert_eq!(counts.to_vec()?, expected);
        expected[48] = 2;
        histogram_even(device, &data, 0.0..=49.0, &mut counts)?;
        assert_eq!(counts.to_vec()?, expected);

        assert_eq!(refusal(histogram_even(device, &data, 1.0..1.0, &mut counts)), "can't cut 1.0..1.0 into 49 bins: the range must not be empty");
        assert!(refusal(histogram_even(device, &data, 0.0..f32::NAN, &mut counts)).contains("must be a finite number"));
        assert!(refusal(histogram_even(device, &data, 0.0.., &mut counts)).contains("`low..high`"));
        assert!(refusal(histogram_even(device, &data, 0.0..1.0, &mut counts.slice_mut(..0))).contains("into 0 bins"));
    }

    /// Values away from an edge take a shorter way, in `f32`.
    fn floats_on_either_side_of_an_edge_land_exactly(device) {
        for (mut case, bins) in cases(device, 3000).zip([7, 1000, 256, 49, 5000].into_iter().cycle()) {
            // All are multiples of 2^-23, so integers give the exact answer.
            let (low, high) = (case.rng.random_range(1 << 23..9 << 20), case.rng.random_range(15 << 20..1 << 24));
            let float = |x: i128| x as f32 / (1 << 23) as f32;
            let near_an_edge = |_| {
                let edge = low + case.rng.random_range(0..=bins as i128) * (high - low) / bins as i128;
                (edge + case.rng.random_range(-9..=9)).clamp(1 << 23, 1 << 24)
            };
            let exact: Vec<i128> = (0..case.len).map(near_an_edge).collect();
            let far = [f32::MAX, f32::MIN, 1e9, -1e9, 3e3, -3e3, 0.0];
            let data: Vec<_> = exact.iter().copied().map(float).chain(far).collect();
            let mut counts = case.room::<u32>(bins)?;
            histogram_even(device, &case.place(&data)?.get(), float(low)..float(high), &mut counts.get_mut())?;
            let expected = count(&exact, bins, |x| even(x, low..high, bins));
            counts.expect(&expected.iter().map(|&count| count as u32).collect::<Vec<_>>())?;
        }
    }

    fn given_edges_may_repeat_but_not_fall(device) {
        let edges = [-5.0, -1.0, -1.0, 0.0, 2.0, 8.0_f32];
        for mut case in cases(device, 5000) {
            let data: Vec<_> = case.random::<i8>().iter().map(|&x| if x > 120 { f32::NAN } else { f32::from(x / 12) }).collect();
            let mut counts = case.room(5)?;
            histogram_edges(device, &case.place(&data)?.get(), &device.upload(&edges)?, &mut counts.get_mut())?;
            let bin = |x| edges.windows(2).position(|ends| (ends[0]..ends[1]).contains(&x)).or((x == 8.0).then_some(4));
            counts.expect(&count(&data, 5, bin))?;
        }
        let result = histogram_edges::<f32, u64>(device, &device.zeros(9)?, &device.upload(&[0.0, 2.0, 1.0])?, &mut device.zeros(2)?);
        assert_eq!(panic_of(device, result), "edge 2 must be at least the one before it");
    }

    fn a_closure_picks_the_bins(device) {
        let (data, mut counts) = (device.upload(&[[1, 2], [0, 0], [2, 1], [3, 3_u16]])?, device.zeros::<u32>(7)?);
        let bin = |[a, b]: [u16; 2]| (a > 0).then(|| usize::from(a + b));
        histogram_by(device, &data, &mut counts, bin)?;
        assert_eq!(counts.to_vec()?, [0, 0, 0, 2, 0, 0, 1]);
        let result = histogram_by(device, &data, &mut counts.slice_mut(..6), bin);
        assert_eq!(panic_of(device, result), "an element is in bin 6, but its bin must be less than 6");
    }
}
