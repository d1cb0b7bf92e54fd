//! `mma.sync`, `ldmatrix`, `stmatrix` and `wgmma`, on whole numbers, so that results are exact.

use crate::{is_hopper, small};
use kernel_runtime::prelude::*;
use kernel_runtime::wgmma::{Accumulator, transposed, transposed_if};
use kernel_runtime::{F8E4M3, F8E5M2, Tf32, Tile, bf16, f16, mma, tma, wgmma};
use kernel_tests::{Outcome, on_both};

trait Whole: Pod {
    fn of(number: i8) -> Self;

    /// What `of` makes of it.
    fn kept(number: i8) -> f64 {
        number.into()
    }
}

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Whole for $type {
            fn of(number: i8) -> Self {
                Self::from_f32(number.into())
            }
        }
    )*};
}
floats!(f16, bf16, Tf32, F8E4M3, F8E5M2);

impl Whole for i8 {
    fn of(number: i8) -> Self {
        number
    }
}

impl Whole for u8 {
    fn of(number: i8) -> Self {
        number as u8
    }

    fn kept(number: i8) -> f64 {
        (number as u8).into()
    }
}

/// Launches on a random `a` of `m` by `k` and `b` of `k` by `n`, and expects `times` their product.
fn check<T: Whole, S: Pod + Into<f64>>(
    device: &Device,
    [m, n, k]: [usize; 3],
    times: f64,
    launch: impl FnOnce(&Buffer<T>, &Buffer<T>, &mut Buffer<S>) -> Result<(), kernel_runtime::Error>,
) -> Outcome {
    let mut c = device.uninit(m * n)?;
    launch(
        &device.upload(&small(1, m * k, T::of))?,
        &device.upload(&small(2, k * n, T::of))?,
        &mut c,
    )?;
    let (a, b) = (small(1, m * k, T::kept), small(2, k * n, T::kept));
    for (at, found) in c.to_vec()?.into_iter().enumerate() {
        let expected: f64 = (0..k).map(|step| a[at / n * k + step] * b[step * n + at % n]).sum();
        assert_eq!(found.into(), times * expected, "sum {at} of {}", std::any::type_name::<T>());
    }
    Ok(())
}

/// Has the block fill tiles that lie along a factor's span, from `element(span, depth)`.
fn fill<T: Pod, const R: usize, const C: usize>(
    tiles: &[Tile<T, R, C>],
    flip: bool,
    element: impl Fn(usize, usize) -> T,
) {
    for at in (thread::rank() as usize..tiles.len() * R * C).step_by(block::size() as usize) {
        unroll!(1);
        let (tile, row, column) = (at / (R * C), at / C % R, at % C);
        tiles[tile].at(row, column).set(if flip {
            element(tile * C + column, row)
        } else {
            element(tile * R + row, column)
        });
    }
}

/// Once from fragments that each lane picks, and once from `ldmatrix`.
#[kernel]
fn warp_product<T: mma::Element, const K: usize>(a: &[T], b: &[T], c: &[Slot<T::Sum>]) {
    let memory = dynamic_shared!();
    let tiles = memory.tiles::<T, 16, K>(2);
    fill(&tiles[..1], false, |row, k| a[row * K + k]);
    fill(&tiles[1..], false, |column, k| b[k * 16 + column]);
    warp::sync();
    for (half, loaded) in mma::B::load(&tiles[1], 0, 0).into_iter().enumerate() {
        let left = mma::A::from_fn(|row, k| a[row * K + k]);
        let right = mma::B::from_fn(|k, column| b[k * 16 + 8 * half + column]);
        let sums = mma::multiply(left, loaded, bytemuck::Zeroable::zeroed());
        let sums = mma::multiply(mma::A::load(&tiles[0], 0, 0), right, sums);
        for (at, sum) in sums.into_iter().enumerate() {
            let (row, column) = mma::position(4 * half + at);
            c[row * 16 + column].set(sum);
        }
    }
}

/// rustc likes to copy what lies between two tests of one condition into both of its arms.
#[kernel]
fn product_between_branches(a: &[f16], b: &[f16], c: &[Slot<f32>]) {
    let (note, odd) = (shared![u32; 32], warp::lane() % 2 == 1);
    let own = &note[warp::lane() as usize];
    let left = mma::A::from_fn(|row, k| a[row * 16 + k]);
    let right = mma::B::from_fn(|k, column| b[k * 8 + column]);
    let zeros = [0.0; 4];
    if odd {
        own.set(1);
    }
    let sums = mma::multiply(left, right, zeros);
    if odd {
        own.set(own.get() + 1);
    }
    for (at, sum) in sums.into_iter().enumerate() {
        let (row, column) = mma::position(at);
        c[row * 8 + column].set(sum);
    }
}

#[kernel]
fn move_matrices<const N: usize>(output: &[Slot<[[u32; N]; 2]>], stored: &[Slot<[u16; 8]>]) {
    let (all, lane) = (shared![u16; 256], warp::lane() as usize);
    let row = &memory::runs::<8, _>(&all[..]).0[lane];
    row.set(std::array::from_fn(|at| (8 * lane + at) as u16));
    warp::sync();
    let both = [mma::load_matrices(row), mma::load_matrices_transposed(row)];
    output[lane].set(both);
    mma::store_matrices(row, both[1]);
    stored[lane].set(row.get());
}

fn store<S: Pod, const N: usize>(sums: &[S; N], c: &[Slot<S>]) {
    for (at, &sum) in sums.iter().enumerate() {
        let (row, column) = wgmma::position(at);
        c[row * 2 * N + column].set(sum);
    }
}

/// 64 by 32, three times over: replacing, adding, and adding from registers.
#[kernel]
fn group_product<T: wgmma::Element, const K: usize, const STEPS: usize>(
    a: &[T],
    b: &[T],
    c: &[Slot<T::Sum>],
) {
    let memory = dynamic_shared!();
    let (left, right) = (memory.tiles::<T, 64, K>(1), memory.tiles::<T, 32, K>(1));
    fill(left, false, |row, k| a[row * K + k]);
    fill(right, false, |column, k| b[k * 32 + column]);
    tma::fence();
    block::sync();
    let (left, right, top) = (&left[0], &right[0], 16 * (warp::index() as usize % 4));
    let mut accumulator = Accumulator::<_, 16>::zeros();
    accumulator.add_product(left, right);
    accumulator.set_product(left, right);
    accumulator.add_product(left, right);
    accumulator.wait();
    let fragments: [_; STEPS] =
        std::array::from_fn(|step| mma::A::load(left, top, step * K / STEPS));
    store(accumulator.add_fragments(fragments, right), c);
}

/// 64 by 64 by 32, from arrays of `N` tiles of `C` columns.
#[kernel]
fn transposed_product<const C: usize, const N: usize>(a: &[bf16], b: &[bf16], c: &[Slot<f32>]) {
    let memory = dynamic_shared!();
    let (left, right) = memory.tiles::<bf16, 32, C>(2 * N).split_at(N);
    let straight = memory.tiles::<bf16, 16, 32>(4);
    fill(left, true, |row, k| a[row * 32 + k]);
    fill(right, true, |column, k| b[k * 64 + column]);
    fill(straight, false, |row, k| a[row * 32 + k]);
    tma::fence();
    block::sync();
    let (left, right) = (&left.as_chunks::<N>().0[0], transposed(&right.as_chunks::<N>().0[0]));
    let mut accumulator = Accumulator::<_, 32>::zeros();
    accumulator.add_product(transposed(left), right);
    accumulator.add_product(transposed_if::<false, _>(&straight.as_chunks::<4>().0[0]), right);
    store(accumulator.wait(), c);
}

fn threads(count: u32) -> Grid {
    Grid::new(1, count).with_shared(16 << 10)
}

fn check_matrices<const N: usize>(device: &Device) -> Outcome {
    let (mut output, mut stored) = (device.uninit(32)?, device.uninit(32)?);
    device.launch(threads(32), move_matrices::<N>(&mut output, &mut stored))?;
    for (lane, (loaded, stored)) in (0..).zip(output.to_vec()?.into_iter().zip(stored.to_vec()?)) {
        let pair = |first: u32, step: u32| {
            std::array::from_fn(|at| (64 * at as u32 + first) * 0x1_0001 + (step << 16))
        };
        assert_eq!(loaded, [pair(2 * lane, 1), pair(lane % 4 * 16 + lane / 4, 8)], "lane {lane}");
        let flipped = |at| {
            if lane < 8 * N as u32 { lane / 8 * 64 + 8 * at + lane % 8 } else { 8 * lane + at }
        };
        assert_eq!(stored, std::array::from_fn(|at| flipped(at as u32) as u16), "row {lane}");
    }
    Ok(())
}

on_both! {
    fn a_warp_multiplies_each_type(device) {
        macro_rules! each {
            ($($type:ty, $k:literal;)*) => {$(
                check(device, [16, 16, $k], 2.0, |a, b, c| device.launch(threads(32), warp_product::<$type, $k>(a, b, c)))?;
            )*};
        }
        each!(f16, 16; bf16, 16; Tf32, 8; i8, 32; u8, 32;);
    }

    fn lanes_meet_again_for_a_product(device) {
        check(device, [16, 8, 16], 1.0, |a, b, c| device.launch(threads(32), product_between_branches(a, b, c)))?;
        let (x, mut c) = (device.zeros(0)?, device.zeros(0)?);
        let ptx = device.kernel_info(&product_between_branches(&x, &x, &mut c))?.ptx.unwrap();
        assert!(ptx.split(".entry").skip(1).all(|entry| entry.matches("mma.sync").count() == 1));
    }

    fn matrices_move_through_registers(device) {
        if is_hopper(device) {
            check_matrices::<1>(device)?;
            check_matrices::<2>(device)?;
            check_matrices::<4>(device)?;
        }
    }

    fn a_warpgroup_multiplies_each_type_and_swizzle(device) {
        macro_rules! each {
            ($($type:ty, $k:literal, $steps:literal;)*) => {$(
                check(device, [64, 32, $k], 3.0, |a, b, c| {
                    device.launch(threads(128), group_product::<$type, $k, $steps>(a, b, c))
                })?;
            )*};
        }
        if is_hopper(device) {
            each!(f16, 64, 4; bf16, 32, 2; Tf32, 8, 1; F8E4M3, 32, 1; F8E5M2, 64, 2; i8, 128, 4; u8, 32, 1;);
        }
    }

    fn a_warpgroup_multiplies_transposed_tiles(device) {
        if is_hopper(device) {
            let size = [64, 64, 32];
            check(device, size, 2.0, |a, b, c| device.launch(threads(128), transposed_product::<32, 2>(a, b, c)))?;
            check(device, size, 2.0, |a, b, c| device.launch(threads(128), transposed_product::<16, 4>(a, b, c)))?;
        }
    }
}
