//! Exclusive output, vector runs, cache hints and asynchronous copies.

use bytemuck::{CheckedBitPattern, NoUninit};
use kernel_runtime::Error;
use kernel_runtime::memory::{Load, Store};
use kernel_runtime::prelude::*;
use kernel_tests::{Outcome, on_both};

#[derive(Clone, Copy, Debug, PartialEq, NoUninit, CheckedBitPattern)]
#[repr(u8)]
enum Sign {
    Negative = 3,
    Positive = 9,
}

#[kernel]
fn classify(input: &[i32], even: &mut Exclusive<bool>, signs: &mut Exclusive<Sign>) {
    if let (Some(even), Some(sign)) = (even.get_mut(), signs.get_mut()) {
        let value = input[thread::global_index()];
        *even = value % 2 == 0;
        *sign = if value < 0 { Sign::Negative } else { Sign::Positive };
    }
}

#[kernel]
fn number_chunks(out: &mut Exclusive<usize, 3>) {
    for (i, element) in out.iter_mut() {
        *element += i;
    }
    if let Some(last) = out.chunk_mut().last_mut() {
        *last += 10_000;
    }
}

#[kernel]
fn square(out: &mut Exclusive<usize>) {
    out.iter_mut().for_each(|(i, element)| *element = i * i);
}

#[kernel]
fn sum_runs(input: &[u16], total: &[Slot<u32>]) {
    let (head, body, tail) = memory::split_runs::<8, _>(input);
    let mut sum = grid::stride(body.len()).flat_map(|i| body[i].get()).map(u32::from).sum::<u32>();
    if thread::global_index() == 0 {
        sum += head.iter().chain(tail).map(|&value| u32::from(value)).sum::<u32>();
    }
    total[0].atomic_add(sum);
}

#[kernel]
fn double_quads(input: &[f32], out: &[Slot<f32>]) {
    let (input, out) = (memory::runs::<4, _>(input).0, memory::runs::<4, _>(out).0);
    let i = thread::global_index();
    out[i].set(input[i].get().map(|value| value * 2.0));
}

#[kernel]
fn copy_with_hints<const N: usize>(input: &[u8], out: &[Slot<u8>], load: Load, store: Store) {
    let (input, out) = (memory::runs::<N, _>(input).0, memory::runs::<N, _>(out).0);
    let (t, tile) = (thread::rank() as usize, shared![u8; 256]);
    let (staged, _) = memory::runs::<N, _>(tile);
    memory::store(&staged[t], memory::load(&input[t], load), store);
    memory::store(&out[t], memory::load(&staged[t], load), store);
}

/// Sums rows through two stages of shared memory, reading each row backwards.
#[kernel]
fn pipeline<const N: usize>(input: &[u32], out: &[Slot<u32>]) {
    let (stages, t) = (shared![[u32; 128]; 2], thread::rank() as usize);
    let start = |row: usize| {
        if let Some(from) = input.chunks_exact(128).nth(row).filter(|_| t < 128 / N) {
            let to = memory::runs::<N, _>(&stages[row % 2][..]).0;
            memory::copy_async(&to[t], &memory::runs::<N, _>(from).0[t]);
        }
        memory::commit_copies();
    };
    start(0);
    let mut sum = 0;
    for row in 0..input.len() / 128 {
        start(row + 1);
        memory::wait_copies::<1>();
        block::sync();
        sum += stages[row % 2][127 - t].get();
        block::sync();
    }
    out[t].set(sum);
}

fn check_hints<const N: usize>(device: &Device) -> Outcome {
    let bytes = Vec::from_iter((1..=8 * N).map(|i| i as u8));
    let input = device.upload(&bytes)?;
    let loads = [Load::CacheAll, Load::CacheGlobal, Load::Streaming, Load::LastUse, Load::Uncached];
    let stores = [Store::WriteBack, Store::CacheGlobal, Store::Streaming, Store::WriteThrough];
    for (load, store) in loads.into_iter().zip(stores.into_iter().cycle()) {
        let mut out = device.zeros(bytes.len())?;
        device.launch(Grid::new(1, 8), copy_with_hints::<N>(&input, &mut out, load, store))?;
        assert_eq!(out.to_vec()?, bytes, "{N} bytes, {load:?}, {store:?}");
    }
    Ok(())
}

fn check_pipeline<const N: usize>(device: &Device) -> Outcome {
    let (input, mut out) = (device.upload(&Vec::from_iter(0..640))?, device.uninit(128)?);
    device.launch(Grid::new(1, 128), pipeline::<N>(&input, &mut out))?;
    assert_eq!(
        out.to_vec()?,
        Vec::from_iter((0..128).map(|t| 5 * (127 - t) + 1280)),
        "runs of {N}"
    );
    Ok(())
}

on_both! {
    fn exclusive_output_holds_bools_and_enums(device) {
        let input = device.upload(&[-3, 4, 7])?;
        let (mut even, mut signs) = (device.zeros(3)?, device.filled(3, Sign::Positive)?);
        device.launch(Grid::new(1, 32), classify(&input, &mut even, &mut signs))?;
        assert_eq!(even.to_vec()?, [false, true, false]);
        assert_eq!(signs.to_vec()?, [Sign::Negative, Sign::Positive, Sign::Positive]);
    }

    fn each_chunk_has_one_owner_in_any_grid(device) {
        for grid in [Grid::new(2, 24), Grid::new((2, 2), (3, 2, 2))] {
            let mut out = device.zeros(400)?;
            device.launch(grid, number_chunks(&mut out))?;
            let expected = (0..400).map(|i| if i < 144 && i % 3 == 2 { i + 10_000 } else { i });
            assert_eq!(out.to_vec()?, Vec::from_iter(expected));
        }
    }

    fn exclusive_output_counts_as_written(device) {
        let mut out = device.uninit(100)?;
        device.launch(Grid::new(2, 16), square(&mut out))?;
        assert_eq!(out.to_vec()?, Vec::from_iter((0..100).map(|i| i * i)));
    }

    fn runs_cover_a_slice_at_any_offset(device) {
        let input = device.upload(&Vec::from_iter(0..200))?;
        for range in [0..200, 3..197, 5..7, 8..8] {
            let mut total = device.zeros(1)?;
            device.launch(Grid::new(1, 8), sum_runs(&input.slice(range.clone()), &mut total))?;
            assert_eq!(total.to_vec()?, [range.sum::<usize>() as u32]);
        }
    }

    fn runs_need_their_alignment(device) {
        let (input, mut out) = (device.filled(33, 1.5)?, device.uninit(32)?);
        device.launch(Grid::new(1, 8), double_quads(&input, &mut out))?;
        assert_eq!(out.to_vec()?, [3.0; 32]);
        device.launch(Grid::new(1, 8), double_quads(&input.slice(1..), &mut out))?;
        let Err(Error::Panic(panic)) = device.synchronize() else { panic!("no panic") };
        assert!(panic.message.contains("4 bytes past a multiple of 16"), "{panic}");
    }

    fn hints_change_no_value(device) {
        check_hints::<3>(device)?;
        check_hints::<2>(device)?;
        check_hints::<4>(device)?;
        check_hints::<8>(device)?;
        check_hints::<32>(device)?;
    }

    fn copies_overlap_with_work(device) {
        check_pipeline::<1>(device)?;
        check_pipeline::<2>(device)?;
        check_pipeline::<4>(device)?;
    }
}
