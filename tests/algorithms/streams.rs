//! Scratch memory across streams, graphs and many launches.

use crate::cases::{add, cases, refusal};
use crate::reduce::is_seven;
use crate::scan::running;
use crate::select::below;
use kernel_algorithms::{Order, any_into, exclusive_scan, histogram_even, inclusive_scan};
use kernel_algorithms::{select_into, sort_into, sum, sum_into, wrapping_sum_into};
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, Simulator, Stream};
use kernel_tests::{Outcome, on_both, on_gpu, seeded};
use rand::Rng;

/// The buffers of one chain of most operations.
struct Chain {
    input: Buffer<u8>,
    stages: [Buffer<u8>; 3],
    count: Buffer<usize>,
    total: Buffer<u8>,
    has_seven: Buffer<bool>,
    counts: Buffer<u64>,
}

impl Chain {
    fn new(device: &Device) -> Result<Self, Error> {
        let len = if device.info().ordinal.is_some() { 300_000 } else { 9000 };
        Ok(Self {
            input: device.zeros(len)?,
            stages: [device.zeros(len)?, device.zeros(len)?, device.zeros(len)?],
            count: device.zeros(1)?,
            total: device.zeros(1)?,
            has_seven: device.zeros(1)?,
            counts: device.zeros(2)?,
        })
    }

    fn data(&self, seed: u64) -> Vec<u8> {
        let mut data = vec![0; self.input.len()];
        seeded(seed).fill_bytes(&mut data);
        // Only with an odd seed can a running sum be seven.
        data.iter().map(|x| x & (0xFE | seed as u8)).collect()
    }

    fn load(&mut self, stream: &Stream, seed: u64) -> Result<(), Error> {
        stream.upload_into(&self.data(seed), &mut self.input)
    }

    fn queue(&mut self, stream: &Stream) -> Result<(), Error> {
        let [scanned, sorted, selected] = &mut self.stages;
        inclusive_scan(stream, &self.input, scanned, u8::wrapping_add)?;
        sort_into(stream, scanned, sorted, Order::Ascending)?;
        select_into(stream, sorted, selected, &mut self.count, below(100))?;
        wrapping_sum_into(stream, sorted, &mut self.total)?;
        any_into(stream, sorted, &mut self.has_seven, is_seven)?;
        histogram_even(stream, sorted, ..200, &mut self.counts)
    }

    fn check(&self, seed: u64) -> Outcome {
        let mut sorted = running(&self.data(seed), u8::wrapping_add);
        sorted.sort_unstable();
        let [low, high] = [100, 200].map(|limit| sorted.partition_point(|&x| x < limit));
        assert_eq!(self.count.to_vec()?, [low]);
        assert!(self.stages[2].slice(..low).to_vec()? == sorted[..low]);
        assert_eq!(self.total.to_vec()?, [sorted.iter().copied().fold(0, u8::wrapping_add)]);
        assert_eq!(self.has_seven.to_vec()?, [seed % 2 == 1]);
        assert_eq!(self.counts.to_vec()?, [low as u64, (high - low) as u64]);
        Ok(())
    }
}

on_both! {
    fn a_graph_replays_on_new_data_and_other_streams(device) {
        let (mut chain, other) = (Chain::new(device)?, device.stream()?);
        let graph = device.record(|stream| chain.queue(stream))?;
        for (seed, stream) in [(1, &**device), (2, &other)] {
            chain.load(stream, seed)?;
            stream.replay(&graph)?;
            chain.check(seed)?;
        }
        let waits = device.record(|stream| sum(stream, &chain.input).map(drop));
        assert!(refusal(waits.map(drop)).contains("call the `_into` form"));
    }

    fn streams_do_not_share_scratch(device) {
        let mut jobs = [(3, device.stream()?, Chain::new(device)?), (4, device.stream()?, Chain::new(device)?)];
        for (seed, stream, chain) in &mut jobs {
            chain.load(stream, *seed)?;
        }
        for (_, stream, chain) in &mut jobs {
            chain.queue(stream)?;
        }
        jobs.iter().try_for_each(|(seed, _, chain)| chain.check(*seed))?;
    }
}

on_gpu! {
    /// Epochs wrap around, and a stale tile status must not count.
    fn posts_from_long_ago_are_not_read(device) {
        let case = cases(device, 1).last().unwrap();
        let (short, mut total) = (device.zeros::<u8>(1)?, device.zeros(1)?);
        let mut output = device.zeros(case.len)?;
        for value in [1, 2, 3] {
            exclusive_scan(device, &device.filled(case.len, value)?, &mut output, 0, add)?;
            assert!(output.to_vec()?.into_iter().eq((0..case.len as u32).map(|at| at * value)));
            (2..1 << 15).try_for_each(|_| sum_into(device, &short, &mut total))?;
        }
    }
}

#[test]
fn the_oldest_architecture_works_in_a_shuffled_order() -> Outcome {
    let device = Simulator::new().arch(75).seed(11).build()?;
    let mut chain = Chain::new(&device)?;
    chain.load(&device, 5)?;
    chain.queue(&device)?;
    chain.check(5)
}
