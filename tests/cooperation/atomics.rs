//! Atomic operations, in global and shared memory.

use half::{bf16, f16};
use kernel_runtime::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use kernel_runtime::atomic::{Integer, Number, Summable, Unsigned};
use kernel_runtime::prelude::*;
use kernel_tests::{Outcome, on_both};
use std::fmt::Debug;

/// Each thread applies `op` with its value to `N` global cells, and to `N` shared ones that start
/// equal and end up in the second half of `cells`.
#[kernel]
fn apply<T: Pod, const N: usize>(
    values: &[T],
    cells: &[Slot<T>],
    op: impl Fn(&[Slot<T>], T) + Copy + Send + 'static,
) {
    let (local, t) = (shared![T; N], thread::rank() as usize);
    if t < N {
        local[t].set(cells[t].get());
    }
    block::sync();
    op(cells, values[t]);
    op(local, values[t]);
    block::sync();
    if t < N {
        cells[N + t].set(local[t].get());
    }
}

/// Compares as text, so that NaN and -0 count.
fn check<T: Pod + Debug, const N: usize>(
    device: &Device,
    values: &[T],
    [start, end]: [[T; N]; 2],
    op: impl Fn(&[Slot<T>], T) + Copy + Send + 'static,
) -> Outcome {
    let (input, mut cells) = (device.upload(values)?, device.upload([start; 2].as_flattened())?);
    device.launch(Grid::new(1, values.len()), apply::<T, N>(&input, &mut cells, op))?;
    assert_eq!(format!("{:?}", cells.to_vec()?), format!("{:?}", [end; 2].as_flattened()));
    Ok(())
}

fn sums<T: Summable>(cells: &[Slot<T>], value: T) {
    cells[0].atomic_add(value);
    cells[1].atomic_sub(value);
    cells[2].atomic(AcqRel, Scope::System).add(value);
}

fn extremes<T: Number>(cells: &[Slot<T>], value: T) {
    cells[0].atomic_min(value);
    cells[1].atomic_max(value);
    cells[2].atomic(Release, Scope::Block).min_number(value);
    cells[3].atomic(SeqCst, Scope::Device).max_number(value);
}

fn integers<T: Integer>(cells: &[Slot<T>], value: T) {
    sums(cells, value);
    extremes(&cells[3..], value);
    cells[7].atomic_and(value);
    cells[8].atomic_or(value);
    cells[9].atomic_xor(value);
}

fn counters<T: Unsigned>(cells: &[Slot<T>], limit: T) {
    cells[0].atomic_inc(limit);
    cells[1].atomic_dec(limit);
    cells[2].atomic(Acquire, Scope::Device).inc(limit);
    cells[3].atomic(Relaxed, Scope::System).dec(limit);
}

macro_rules! check_integers {
    ($device:expr, $($type:ty),*) => {$(
        let values = Vec::from_iter((1..=70_u64).map(|i| (i.wrapping_mul(0x9E37_79B9_7F4A_7C15) | 9) as $type));
        let fold = |op: fn($type, $type) -> $type| values.iter().copied().fold(11, op);
        let (sum, least, most) = (fold(<$type>::wrapping_add), fold(Ord::min), fold(Ord::max));
        let bits = [fold(|a, b| a & b), fold(|a, b| a | b), fold(|a, b| a ^ b)];
        let end = [sum, fold(<$type>::wrapping_sub), sum, least, most, least, most, bits[0], bits[1], bits[2]];
        check($device, &values, [[11; 10], end], integers)?;
    )*};
}

/// Passes a token from thread to thread, with the ordering and scope chosen at run time.
#[kernel]
fn exchange(cells: &[Slot<u64>], olds: &[Slot<u64>], ordering: Ordering, scope: Scope) {
    let t = u64::from(thread::rank());
    olds[t as usize].set(cells[0].atomic(ordering, scope).swap(t + 1));
    if cells[1].atomic(ordering, scope).compare_exchange(0, t + 1).is_ok() {
        cells[2].atomic(ordering, scope).store(cells[1].atomic(ordering, scope).load() - t);
    }
    atomic::fence(ordering, scope);
    cells[3].atomic(ordering, scope).update(|old| old * 3 % 1_000_003);
}

#[kernel]
fn small_flags(bytes: &[Slot<u8>], shorts: &[Slot<u16>]) {
    let t = thread::rank() as usize;
    bytes[t].atomic_store(t as u8);
    block::sync();
    shorts[t].atomic_store(u16::from(bytes[t ^ 1].atomic_load()) << 4);
}

#[kernel]
fn add_tiny(cells: &[Slot<f32>], tiny: f32) {
    let local = shared![f32];
    local.set(0.0);
    local.atomic_add(tiny);
    cells[0].atomic_add(tiny);
    cells[1].set(local.get());
}

on_both! {
    fn integers_of_each_width_and_sign(device) {
        check_integers!(device, u32, i32, u64, i64);
    }

    fn counters_wrap_at_their_limit(device) {
        check(device, &[9_u32; 64], [[0, 0, 50, 50], [4, 6, 3, 6]], counters)?;
        check(device, &[9_u64; 64], [[0, 0, 1 << 40, 1 << 40], [4, 6, 3, 6]], counters)?;
    }

    fn floats_of_each_width_add(device) {
        let ends = [[1.0_f32; 3], [33.0, -31.0, 33.0]];
        check(device, &[0.5; 64], ends, sums)?;
        check(device, &[0.5; 64], ends.map(|row| row.map(f64::from)), sums)?;
        check(device, &[f16::from_f32(0.5); 64], ends.map(|row| row.map(f16::from_f32)), sums)?;
        check(device, &[bf16::from_f32(0.5); 64], ends.map(|row| row.map(bf16::from_f32)), sums)?;
    }

    fn float_extremes_keep_or_ignore_nan(device) {
        let nan = f32::NAN;
        for (values, start, end) in [
            ([3.0, -2.0, 7.0, 0.5], 1.0, [-2.0, 7.0, -2.0, 7.0]),
            ([3.0, nan, 7.0, -0.5], 1.0, [nan, nan, -0.5, 7.0]),
            ([3.0, -2.0, 7.0, nan], nan, [nan, nan, -2.0, 7.0]),
            ([0.0, -0.0, 0.0, -0.0], 0.0, [-0.0, 0.0, -0.0, 0.0]),
        ] {
            let ends = [[start; 4], end];
            check(device, &values, ends, extremes)?;
            check(device, &values.map(f64::from), ends.map(|row| row.map(f64::from)), extremes)?;
        }
    }

    fn an_update_of_a_nan_ends(device) {
        check(device, &[2.0; 64], [[f32::NAN; 2]; 2], |cells, value| {
            cells[0].atomic_update(|old| old * value);
            cells[1].atomic_add(value);
        })?;
    }

    fn exchanges_at_every_ordering_and_scope(device) {
        for ordering in [Relaxed, Acquire, Release, AcqRel, SeqCst] {
            for scope in [Scope::Block, Scope::Device, Scope::System] {
                let (mut cells, mut olds) = (device.upload(&[0, 0, 0, 1])?, device.uninit(40)?);
                device.launch(Grid::new(1, 40), exchange(&mut cells, &mut olds, ordering, scope))?;
                let (cells, mut tokens) = (cells.to_vec()?, olds.to_vec()?);
                tokens.push(cells[0]);
                tokens.sort_unstable();
                assert_eq!(tokens, Vec::from_iter(0..=40), "{ordering:?} {scope:?}");
                assert_eq!(cells[2..], [1, 3_u64.pow(40) % 1_000_003], "{ordering:?} {scope:?}");
            }
        }
    }

    fn bytes_and_shorts_load_and_store(device) {
        let (mut bytes, mut shorts) = (device.uninit(64)?, device.uninit(64)?);
        device.launch(Grid::new(1, 64), small_flags(&mut bytes, &mut shorts))?;
        assert_eq!(shorts.to_vec()?, Vec::from_iter((0..64).map(|t| (t ^ 1) << 4)));
    }

    fn only_global_memory_flushes_subnormal_sums(device) {
        let mut cells = device.zeros(2)?;
        device.launch(Grid::new(1, 1), add_tiny(&mut cells, 1e-40))?;
        assert_eq!(cells.to_vec()?, [0.0, 1e-40]);
    }
}
