//! The warp and block levels, in kernels as a user would write them.

use crate::cases::{Matrix, panic_of, times};
use crate::scan::running;
use kernel_algorithms::{Order, block, warp};
use kernel_runtime::prelude::*;
use kernel_tests::{on_both, seeded};
use rand::RngExt;

const INIT: Matrix = [3, 7, 9];

#[kernel]
fn block_folds(input: &[Matrix], output: &[Slot<[Matrix; 3]>]) {
    let (at, value) = (thread::rank() as usize, input[thread::rank() as usize]);
    let total = block::reduce(value, times);
    output[at].set([
        total,
        block::inclusive_scan(value, times),
        block::exclusive_scan(value, INIT, times),
    ]);
}

#[kernel]
fn warp_folds(input: &[Matrix], output: &[Slot<[Matrix; 3]>]) {
    let (at, value) = (thread::rank() as usize, input[thread::rank() as usize]);
    let total = warp::reduce(value, times);
    output[at].set([
        total,
        warp::inclusive_scan(value, times),
        warp::exclusive_scan(value, INIT, times),
    ]);
}

fn folds(data: &[Matrix]) -> Vec<[Matrix; 3]> {
    let (through, before) = (running(data, times), running(&[&[INIT], data].concat(), times));
    (0..data.len()).map(|at| [through[data.len() - 1], through[at], before[at]]).collect()
}

/// The greater value with its index, or the earlier of equals.
fn first_max(a: (f64, u32), b: (f64, u32)) -> (f64, u32) {
    if b.0 > a.0 { b } else { a }
}

#[kernel]
fn arg_maxima(input: &[f64], output: &[Slot<[u32; 6]>]) {
    let (at, whole_warps) = (thread::rank() as usize, block::size() / 32);
    let (own, none) = ((input[at], thread::rank()), (f64::MIN, u32::MAX));
    let found = [
        block::reduce(own, first_max),
        block::inclusive_scan(own, first_max),
        block::exclusive_scan(own, none, first_max),
        if warp::index() < whole_warps { warp::reduce(own, first_max) } else { none },
        warp::inclusive_scan(own, first_max),
        warp::exclusive_scan(own, none, first_max),
    ];
    assert!(found.iter().all(|&(value, at)| value == *input.get(at as usize).unwrap_or(&none.0)));
    output[at].set(found.map(|(_, at)| at));
}

/// Sorts each block's tile downwards, and tells where in the tile each key was.
#[kernel]
fn block_sorts(keys: &[Slot<i16>], sources: &[Slot<u32>]) {
    let (key_stage, value_stage) = (shared![i16; 96 * 4], shared![u32; 96 * 4]);
    let first = block::rank() as usize * block::size() as usize * 4;
    let own = block::load::<_, 4>(&keys[first..], i16::MIN, key_stage);
    let places = std::array::from_fn(|item| thread::rank() * 4 + item as u32);
    let (sorted, places) =
        block::sort_pairs(own, places, Order::Descending, key_stage, value_stage);
    assert!(block::sort(own, Order::Descending, key_stage) == sorted);
    block::store(sorted, &keys[first..], key_stage);
    block::store(places, &sources[first..], value_stage);
}

/// The same for each warp, upwards, with an odd number of items.
#[kernel]
fn warp_sorts(input: &[i16], keys: &[Slot<i16>], sources: &[Slot<u32>]) {
    let (key_stages, value_stages) = (shared![[i16; 96]; 4], shared![[u32; 96]; 4]);
    let (key_stage, value_stage) =
        (&*key_stages[warp::index() as usize], &*value_stages[warp::index() as usize]);
    let first = input.len().min(thread::global_index() / 32 * 96);
    let own = warp::load::<_, 3>(&input[first..], i16::MAX, key_stage);
    let places = std::array::from_fn(|item| warp::lane() * 3 + item as u32);
    let (sorted, places) = warp::sort_pairs(own, places, Order::Ascending, key_stage, value_stage);
    assert!(warp::sort(own, Order::Ascending, key_stage) == sorted);
    warp::store(sorted, &keys[first..], key_stage);
    warp::store(places, &sources[first..], value_stage);
}

fn keys() -> Vec<i16> {
    let mut rng = seeded(1);
    (0..700).map(|_| rng.random::<i16>() & !0x36D2).collect()
}

/// Each tile stably sorted by `rank`, and where in its tile each key was.
fn sorted_tiles(keys: &[i16], tile: usize, rank: impl Fn(i16) -> i32) -> (Vec<i16>, Vec<u32>) {
    let sort = |tile: &[i16]| {
        let mut pairs: Vec<_> = tile.iter().copied().zip(0..).collect();
        pairs.sort_by_key(|pair| rank(pair.0));
        pairs
    };
    keys.chunks(tile).flat_map(sort).unzip()
}

on_both! {
    fn folds_keep_the_order_of_threads(device) {
        let mut rng = seeded(0);
        let data: Vec<Matrix> = (0..1024).map(|_| [rng.random::<u8>() | 1, rng.random(), rng.random::<u8>() | 1]).collect();
        let input = device.upload(&data)?;
        for (x, y) in [(1, 1), (32, 1), (11, 7), (128, 8)] {
            let mut output = device.zeros(x * y)?;
            device.launch(Grid::new(1, (x, y)), block_folds(&input, &mut output))?;
            assert_eq!(output.to_vec()?, folds(&data[..x * y]), "{x} by {y}");
        }
        let mut output = device.zeros(96)?;
        device.launch(Grid::new(1, 96), warp_folds(&input, &mut output))?;
        assert_eq!(output.to_vec()?, data[..96].chunks(32).flat_map(folds).collect::<Vec<_>>());
    }

    fn folds_take_a_value_with_its_index(device) {
        let mut rng = seeded(2);
        for threads in [1, 31, 77, 256, 1024] {
            let data: Vec<_> = (0..threads).map(|_| f64::from(rng.random_range(-150..150)) / 7.0).collect();
            let mut output = device.zeros(threads)?;
            device.launch(Grid::new(1, threads), arg_maxima(&device.upload(&data)?, &mut output))?;
            let best = |range: std::ops::Range<usize>| range.map(|at| (data[at], at as u32)).fold((f64::MIN, u32::MAX), first_max).1;
            for (at, found) in output.to_vec()?.into_iter().enumerate() {
                let first = at / 32 * 32;
                let warp = if first + 32 <= threads { first..first + 32 } else { 0..0 };
                assert_eq!(found, [0..threads, 0..at + 1, 0..at, warp, first..at + 1, first..at].map(best), "thread {at} of {threads}");
            }
        }
    }

    fn a_block_loads_sorts_and_stores_a_tile(device) {
        let (mut sorted, mut sources) = (device.upload(&keys())?, device.zeros(700)?);
        device.launch(Grid::new(2, 96), block_sorts(&mut sorted, &mut sources))?;
        assert_eq!((sorted.to_vec()?, sources.to_vec()?), sorted_tiles(&keys(), 384, |key| -i32::from(key)));

        let mut with = |threads| panic_of(device, device.launch(Grid::new(1, threads), block_sorts(&mut sorted, &mut sources)));
        assert_eq!(with(40), "the block size must be a multiple of 32, not 40");
        assert_eq!(with(128), "the stage has 384 elements, but it must have at least 512");
    }

    fn a_warp_loads_sorts_and_stores_a_tile(device) {
        let (input, mut sorted, mut sources) = (device.upload(&keys())?, device.zeros(700)?, device.zeros(700)?);
        device.launch(Grid::new(3, 128), warp_sorts(&input, &mut sorted, &mut sources))?;
        assert_eq!((sorted.to_vec()?, sources.to_vec()?), sorted_tiles(&keys(), 96, i32::from));
    }

    fn a_short_warp_is_an_error(device) {
        let (input, mut keys, mut sources) = (device.zeros(700)?, device.zeros(700)?, device.zeros(700)?);
        let sorts = device.launch(Grid::new(1, 40), warp_sorts(&input, &mut keys, &mut sources));
        assert_eq!(panic_of(device, sorts), "the warp must have all 32 lanes active, not 8");
        let folds = device.launch(Grid::new(1, 31), warp_folds(&device.zeros(31)?, &mut device.zeros(31)?));
        assert_eq!(panic_of(device, folds), "the warp must have all 32 lanes active, not 31");
    }
}
