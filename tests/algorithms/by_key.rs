use crate::cases::{Case, add, cases, long_case, panic_of, refusal, times};
use kernel_algorithms::tuning::{Policy, Tuned, reduce_by_key_tuned, scan_by_key_tuned};
use kernel_algorithms::{exclusive_scan_by_key, inclusive_scan_by_key};
use kernel_algorithms::{reduce_by_key, reduce_by_key_into};
use kernel_runtime::Simulator;
use kernel_runtime::prelude::*;
use kernel_tests::{Outcome, on_both};
use rand::RngExt;

/// The default tile for keys and values of four bytes.
const TILE: usize = 256 * 20;

/// Two warps. With `u16` keys and matrices, each thread has three elements.
struct TwoWarps;

impl Tuned for TwoWarps {
    const SM75: Policy = Self::SM80;
    const SM80: Policy = Policy { threads: 64, bytes: 16, ..Policy::SMALL };
}

/// What each of the three operations should give.
struct Expected<K, V> {
    run_keys: Vec<K>,
    totals: Vec<V>,
    inclusive: Vec<V>,
    exclusive: Vec<V>,
}

fn by_loop<K: Copy + PartialEq, V: Copy>(
    (keys, values): (&[K], &[V]),
    init: V,
    op: impl Fn(V, V) -> V,
) -> Expected<K, V> {
    let (mut run_keys, mut totals) = (Vec::new(), Vec::<V>::new());
    let (mut inclusive, mut exclusive) = (Vec::new(), Vec::new());
    for (at, (&key, &value)) in keys.iter().zip(values).enumerate() {
        if let Some(total) = totals.last_mut().filter(|_| keys[at - 1] == key) {
            exclusive.push(op(init, *total));
            *total = op(*total, value);
        } else {
            exclusive.push(init);
            run_keys.push(key);
            totals.push(value);
        }
        inclusive.push(totals[totals.len() - 1]);
    }
    Expected { run_keys, totals, inclusive, exclusive }
}

/// Each element's run, for runs whose mean length is `mean`.
fn runs(case: &mut Case<'_>, mean: u32) -> Vec<u16> {
    let mut run = 0_u16;
    let mut next = || {
        run = run.wrapping_add(u16::from(case.rng.random_ratio(1, mean)));
        run
    };
    (0..case.len).map(|_| next()).collect()
}

fn sums(device: &Device, case: &mut Case<'_>, keys: &[f32]) -> Outcome {
    let values: Vec<u32> = case.random::<u8>().into_iter().map(u32::from).collect();
    let expected = by_loop((keys, &values), 9, add);
    let (keys, values, mut output) =
        (case.place(keys)?, case.place(&values)?, case.room(case.len)?);
    let (keys, values, count) = (&keys.get(), &values.get(), expected.totals.len());
    inclusive_scan_by_key(device, keys, values, &mut output.get_mut(), add)?;
    output.expect(&expected.inclusive)?;
    exclusive_scan_by_key(device, keys, values, &mut output.get_mut(), 9, add)?;
    output.expect(&expected.exclusive)?;

    let (mut run_keys, mut totals) = (case.room(count)?, case.room(count + 2)?);
    let (to_keys, to_totals) = (&mut run_keys.get_mut(), &mut totals.get_mut());
    assert_eq!(reduce_by_key(device, keys, values, to_keys, to_totals, add)?, count);
    run_keys.expect(&expected.run_keys)?;
    Ok(totals.expect(&expected.totals)?)
}

fn products(device: &Device, longest: usize) -> Outcome {
    for mut case in cases(device, longest).filter(|case| case.len < 100_000) {
        for mean in [1, 3, 150, u32::MAX] {
            let (keys, values, init) = (runs(&mut case, mean), case.matrices(), [3, 5, 7]);
            let expected = by_loop((&keys, &values), init, times);
            let (keys, values) = (case.place(&keys)?, case.place(&values)?);
            let (keys, values, mut output) = (&keys.get(), &values.get(), case.room(case.len)?);
            let inclusive = scan_by_key_tuned::<TwoWarps, _, _, false>;
            inclusive(device, keys, values, &mut output.get_mut(), init, times)?;
            output.expect(&expected.inclusive)?;
            let exclusive = scan_by_key_tuned::<TwoWarps, _, _, true>;
            exclusive(device, keys, values, &mut output.get_mut(), init, times)?;
            output.expect(&expected.exclusive)?;

            let (mut run_keys, mut totals) = (case.room(case.len)?, case.room(case.len)?);
            let (to_keys, to_totals) = (&mut run_keys.get_mut(), &mut totals.get_mut());
            let (reduce, mut count) = (reduce_by_key_tuned::<TwoWarps, _, _>, device.uninit(1)?);
            reduce(device, keys, values, to_keys, to_totals, &mut count, times)?;
            assert_eq!(count.to_vec()?, [expected.totals.len()]);
            run_keys.expect(&expected.run_keys)?;
            totals.expect(&expected.totals)?;
        }
    }
    Ok(())
}

on_both! {
    fn each_nan_is_a_run_and_both_zeros_are_one(device) {
        for mut case in cases(device, 2 * TILE + 1).chain(long_case(device)) {
            for mean in [2, 3000] {
                let key = |(at, run): (usize, u16)| match run % 8 {
                    1 => f32::NAN,
                    2 => [0.0, -0.0][at % 2],
                    _ => f32::from(run) + 1.0,
                };
                let keys: Vec<_> = runs(&mut case, mean).into_iter().enumerate().map(key).collect();
                sums(device, &mut case, &keys)?;
            }
        }
    }

    fn runs_end_at_the_edges_of_threads_warps_and_tiles(device) {
        let mut case = cases(device, 1).last().unwrap();
        for (len, run) in [(TILE - 1, 20), (TILE, 640), (TILE + 1, TILE), (TILE + 2, TILE + 1), (TILE, 1)] {
            case.len = len;
            sums(device, &mut case, &(0..len).map(|at| (at / run) as f32).collect::<Vec<_>>())?;
        }
    }

    fn products_that_do_not_commute_cross_many_tiles(device) {
        products(device, 192 * 35)?;
    }

    fn the_operator_stays_within_a_run_and_skips_what_no_output_needs(device) {
        let len = TILE + 60;
        let keys = device.upload(&(0..len).map(|at| (at / 7) as f32).collect::<Vec<_>>())?;
        let values = |last| (0..len).map(|at| if at % 7 == 6 { last } else { 1 }).collect::<Vec<_>>();
        let mut output = device.zeros(len)?;
        exclusive_scan_by_key(device, &keys, &device.upload(&values(u32::MAX))?, &mut output, 1, add)?;
        assert!(output.to_vec()?.into_iter().eq((0..len as u32).map(|at| at % 7 + 1)));

        let values = device.upload(&values(u32::MAX - 6))?;
        inclusive_scan_by_key(device, &keys, &values, &mut output, add)?;
        let count = reduce_by_key(device, &keys, &values, &mut device.zeros(len)?, &mut output, add)?;
        assert_eq!(output.slice(..count).to_vec()?, vec![u32::MAX; len / 7]);
    }

    fn a_graph_reduces_and_scans_new_keys(device) {
        let (mut keys, values) = (device.zeros::<f32>(4)?, device.upload(&[1, 2, 3, 4])?);
        let (mut run_keys, mut count) = (device.zeros(2)?, device.zeros(1)?);
        let (mut totals, mut scanned) = (device.zeros(2)?, device.zeros(4)?);
        let graph = device.record(|stream| {
            reduce_by_key_into(stream, &keys, &values, &mut run_keys, &mut totals, &mut count, add)?;
            inclusive_scan_by_key(stream, &keys, &values, &mut scanned, add)
        })?;
        for (new, sums, scan) in [([1., 1., 1., 2.], [6, 4], [1, 3, 6, 4]), ([5., 6., 6., 6.], [1, 9], [1, 2, 5, 9])] {
            device.upload_into(&new, &mut keys)?;
            device.replay(&graph)?;
            assert_eq!((count.to_vec()?, totals.to_vec()?, scanned.to_vec()?), (vec![2], sums.into(), scan.into()));
        }
    }

    fn bad_lengths_and_panics_are_reported(device) {
        let (keys, values) = (device.upload(&[1.0_f32, 2.0, 2.0])?, device.upload(&[1, 1, u32::MAX])?);
        let result = inclusive_scan_by_key(device, &keys, &values.slice(1..), &mut device.zeros(3)?, add);
        assert_eq!(refusal(result), "`values` has 2 elements, but it must have 3");
        let result = exclusive_scan_by_key(device, &keys, &values, &mut device.zeros(4)?, 0, add);
        assert_eq!(refusal(result), "`output` has 4 elements, but it must have 3");
        let result = inclusive_scan_by_key(device, &keys, &values, &mut device.zeros(3)?, add);
        assert_eq!(panic_of(device, result), "too much");

        let (keys, values) = (keys.slice(..2), values.slice(..2));
        for (lens, name) in [([1, 2], "run_keys"), ([2, 1], "totals")] {
            let result = reduce_by_key(device, &keys, &values, &mut device.zeros(lens[0])?, &mut device.zeros(lens[1])?, add);
            assert_eq!(panic_of(device, result), format!("`{name}` has 1 elements, but it must have at least 2"));
        }
    }
}

#[test]
fn tiles_may_run_in_a_shuffled_order() -> Outcome {
    products(&Simulator::new().seed(5).build()?, 192 * 6)
}
