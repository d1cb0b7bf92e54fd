//! Inputs of more than 2^32 elements.

use crate::cases::refusal;
use crate::select::below;
use kernel_algorithms::random::{Generator, Philox, fill_bits};
use kernel_algorithms::{Order, Side, histogram_even, inclusive_scan, min, run_length_encode};
use kernel_algorithms::{searchsorted, select, sort, sort_by, wrapping_sum};
use kernel_runtime::prelude::*;
use kernel_tests::on_gpu;
use rand::Rng;

const LEN: usize = (1 << 32) + 100_003;

#[kernel]
fn check_running_sum(input: &[u8], sums: &[u8]) {
    for at in grid::stride(input.len()) {
        let before = if at == 0 { 0 } else { sums[at - 1] };
        assert!(sums[at] == before.wrapping_add(input[at]), "at {at}");
    }
}

on_gpu! {
    /// Each result is checked against others that were found in a different way.
    fn every_kernel_counts_past_32_bits(device) {
        let (mut data, mut other) = (device.uninit::<u8>(LEN)?, device.uninit::<u8>(LEN)?);
        let (mut rng, mut end) = (Philox::new(1, 0), [0; 3]);
        fill_bits(device, &mut data, &mut { rng })?;
        rng.skip(LEN as u64 / 4);
        rng.fill_bytes(&mut end);
        assert_eq!(data.slice(LEN - 3..).to_vec()?, end);

        inclusive_scan(device, &data, &mut other, u8::wrapping_add)?;
        device.launch(1 << 22, check_running_sum(&data, &other))?;
        assert_eq!(other.slice(LEN - 1..).to_vec()?, [wrapping_sum(device, &data)?]);

        let mut counts = device.zeros::<u64>(256)?;
        histogram_even(device, &data, .., &mut counts)?;
        let counts = counts.to_vec()?;
        assert_eq!(counts.iter().sum::<u64>(), LEN as u64);
        let bytes: Vec<u8> = (0..=255).collect();

        device.copy(&data, &mut other)?;
        sort(device, &mut data, Order::Ascending)?;
        sort_by(device, &mut other, u8::cmp)?;
        for sorted in [&data, &other] {
            let (mut values, mut lengths) = (device.zeros(256)?, device.zeros::<u64>(256)?);
            assert_eq!(run_length_encode(device, sorted, &mut values, &mut lengths)?, 256);
            assert_eq!((&values.to_vec()?, &lengths.to_vec()?), (&bytes, &counts));
        }
        let mut ends = device.zeros::<u64>(256)?;
        searchsorted(device, &data, &device.upload(&bytes)?, &mut ends, Side::Right)?;
        assert_eq!(ends.to_vec()?, crate::scan::running(&counts, u64::wrapping_add));

        device.fill(&mut data, 5)?;
        device.upload_into(&[9, 4, 3, 3], &mut data.slice_mut(LEN - 4..))?;
        assert_eq!(min(device, &data)?.map(|least| least.index()), Some(LEN - 2));
        assert_eq!(select(device, &data, &mut other, below(6))?, LEN - 1);
        assert_eq!(other.slice(LEN - 5..LEN - 1).to_vec()?, [5, 4, 3, 3]);

        let (wide, mut places) = (device.uninit::<f32>(1 << 31)?, device.zeros::<i32>(1)?);
        let result = searchsorted(device, &wide, &device.zeros(1)?, &mut places, Side::Left);
        assert_eq!(refusal(result), "a position could reach 2147483648, so the index type must be wider than `i32`");
    }
}
