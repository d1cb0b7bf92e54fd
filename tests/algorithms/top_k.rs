use crate::cases::{Case, cases, long_case, refusal};
use kernel_algorithms::Order::{self, Ascending, Descending};
use kernel_algorithms::tuning::{Policy, Tuned, top_k_unsorted_tuned};
use kernel_algorithms::{Key, top_k, top_k_unsorted};
use kernel_runtime::Simulator;
use kernel_runtime::prelude::*;
use kernel_tests::{Outcome, on_both};
use std::fmt::Debug;

/// Small blocks, so that 4,096 keys are enough to be sampled.
struct Sampled;

impl Tuned for Sampled {
    const SM75: Policy = Self::SM80;
    const SM80: Policy = Policy { threads: 64, bytes: 32, blocks: 1, ..Policy::SMALL };
}

/// The same, with bounds so tight that they often miss.
struct Reckless;

impl Tuned for Reckless {
    const SM75: Policy = Self::SM80;
    const SM80: Policy = Sampled::SM80;
    const DEVIATIONS: f64 = 0.1;
}

/// The indices of a stable sort.
fn ranking<K: Key>(keys: &[K], order: Order) -> Vec<u32> {
    let mut indices: Vec<_> = (0..keys.len() as u32).collect();
    indices.sort_by_key(|&at| {
        let bits = keys[at as usize].to_ordered();
        if order == Ascending { bits } else { !bits }
    });
    indices
}

fn gather<K: Copy>(keys: &[K], indices: &[u32]) -> Vec<K> {
    indices.iter().map(|&at| keys[at as usize]).collect()
}

fn check_unsorted<U: Tuned, K: Key + Debug>(
    device: &Device,
    case: &Case<'_>,
    keys: &[K],
) -> Outcome {
    let (input, len) = (case.place(keys)?, keys.len());
    for (turn, k) in [1, len / 40, len / 2, len.saturating_sub(1), len].into_iter().enumerate() {
        let (k, order) = (k.min(len), [Ascending, Descending][turn % 2]);
        let (mut top, mut indices) = (case.room(k)?, case.room::<u32>(k)?);
        let (to_top, to_indices) = (&mut top.get_mut(), &mut indices.get_mut());
        top_k_unsorted_tuned::<U, _, _>(device, &input.get(), to_top, to_indices, order)?;
        let mut expected = ranking(keys, order)[..k].to_vec();
        expected.sort_unstable();
        indices.expect(&expected)?;
        top.expect(&gather(keys, &expected))?;
    }
    Ok(())
}

/// Random, with many ties, all equal, mostly equal, and sorted.
fn distributions(case: &mut Case<'_>) -> [Vec<i64>; 5] {
    let random = case.random::<i64>();
    let map = |f: fn(i64) -> i64| random.iter().copied().map(f).collect();
    let sorted = (0..case.len as i64).map(|at| at / 3 - 100).collect();
    let sparse = map(|x| if x % 300 == 0 { x } else { 0 });
    [map(|x| x), map(|x| x % 50), map(|_| i64::MAX), sparse, sorted]
}

on_both! {
    fn floats_come_in_the_order_of_a_stable_sort(device) {
        for mut case in cases(device, 33_000).chain(long_case(device)) {
            let special = [f32::NAN, -f32::NAN, f32::INFINITY, 0.0, -0.0, 1.0];
            let pick = |x: f32| special.get(x.to_bits() as usize % 1000).copied().unwrap_or(x);
            let keys: Vec<_> = case.random().into_iter().map(pick).collect();
            let input = case.place(&keys)?;
            for (k, order) in [(0, Ascending), (100, Descending), (4096, Ascending), (4097, Descending)] {
                let k = k.min(case.len);
                let (mut top, mut indices) = (case.room(k)?, case.room::<u32>(k)?);
                top_k(device, &input.get(), &mut top.get_mut(), &mut indices.get_mut(), order)?;
                let expected = &ranking(&keys, order)[..k];
                indices.expect(expected)?;
                top.expect(&gather(&keys, expected))?;
            }
        }
    }

    fn ties_go_to_the_lower_index_in_any_distribution(device) {
        for mut case in cases(device, 6200).filter(|case| case.len < 100_000) {
            for keys in distributions(&mut case) {
                check_unsorted::<Sampled, _>(device, &case, &keys)?;
            }
        }
    }

    fn a_sample_that_misleads_costs_only_time(device) {
        for mut case in cases(device, 6200).filter(|case| (4096..100_000).contains(&case.len)) {
            for mask in [0xFF, 0xF3, 0x81] {
                let keys: Vec<_> = case.random::<u8>().iter().map(|key| key & mask).collect();
                check_unsorted::<Reckless, _>(device, &case, &keys)?;
            }
        }
    }

    fn a_graph_selects_from_new_keys(device) {
        let (mut keys, mut top, mut indices) = (device.zeros::<f32>(4)?, device.zeros(2)?, device.zeros::<u32>(2)?);
        let graph = device.record(|stream| top_k(stream, &keys, &mut top, &mut indices, Descending))?;
        for (new, expected) in [([1., 7., 9., 7.], [2, 1]), ([4., 0., 0., 5.], [3, 0])] {
            device.upload_into(&new, &mut keys)?;
            device.replay(&graph)?;
            assert_eq!(indices.to_vec()?, expected);
        }
    }

    fn the_outputs_must_match_and_fit_the_input(device) {
        let keys = device.zeros::<f32>(3)?;
        let result = top_k(device, &keys, &mut device.zeros(4)?, &mut device.zeros::<u32>(4)?, Ascending);
        assert_eq!(refusal(result), "`top` has 4 elements, but it must have at most the 3 of `keys`");
        let result = top_k_unsorted(device, &keys, &mut device.zeros(2)?, &mut device.zeros::<u32>(1)?, Ascending);
        assert_eq!(refusal(result), "`indices` has 1 elements, but it must have 2");
    }
}

#[test]
fn blocks_may_run_in_a_shuffled_order() -> Outcome {
    let device = Simulator::new().arch(75).seed(3).build()?;
    let mut case = cases(&device, 4200).last().unwrap();
    let keys = case.random::<i64>();
    check_unsorted::<Sampled, _>(&device, &case, &keys)
}
