//! Shared memory, and the barriers of a block and of the grid.

use kernel_runtime::atomic::Ordering::{Acquire, Release};
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, Simulator};
use kernel_tests::{Outcome, dynamic_shared_layout, on_both};

/// Has shared memory of its own for each type.
fn mirrored<T: Pod, const N: usize>(value: T) -> (T, usize) {
    let (tile, t) = (shared![T; N], thread::rank() as usize);
    tile[t].set(value);
    block::sync();
    (tile[N - 1 - t].get(), tile.as_ptr().addr())
}

#[kernel]
fn mirror_three_types(out: &[Slot<[u32; 3]>]) {
    let t = thread::rank();
    let (a, b, c) = (mirrored::<_, 64>(t), mirrored::<_, 64>(t as f32), mirrored::<_, 64>(t as u8));
    assert!(a.1 != b.1 && (a.1 | b.1 | c.1).is_multiple_of(16));
    out[thread::global_index()].set([a.0, b.0 as u32, c.0.into()]);
}

#[kernel]
fn transpose(input: &[u32], out: &[Slot<u32>]) {
    let (tile, (x, y)) = (shared![[u32; 17]; 16], thread::global_index_2d());
    let (tx, ty) = (x % 16, y % 16);
    tile[ty][tx].set(input[y * 32 + x]);
    block::sync();
    out[(x - tx + ty) * 48 + y - ty + tx].set(tile[tx][ty].get());
}

#[kernel]
fn cut(out: &[Slot<u64>], len: usize) {
    let (memory, fixed, t) = (dynamic_shared!(), shared![u64; 32], thread::rank() as usize);
    let (bytes, longs, rest) =
        (memory.take::<u8>(33), memory.take::<u64>(len), memory.rest::<u32>());
    bytes[t].set(1);
    longs[t].set(20);
    rest[rest.len() - 1 - t].set(300);
    fixed[t].set(4000);
    block::sync();
    let small = u64::from(bytes[31 - t].get()) + u64::from(rest[rest.len() - 32 + t].get());
    out[t].set(small + longs[31 - t].get() + fixed[31 - t].get() + 10_000 * rest.len() as u64);
}

#[kernel]
fn layout(out: &[Slot<[usize; 2]>]) {
    out[0].set(dynamic_shared_layout());
}

#[kernel(debug)]
fn layout_for_a_debugger(out: &[Slot<[usize; 2]>]) {
    out[0].set(dynamic_shared_layout());
}

#[kernel]
fn vote(out: &[Slot<[u32; 5]>]) {
    let t = thread::rank();
    if t >= 70 {
        return;
    }
    let count = block::sync_count(t.is_multiple_of(3));
    let all = [block::sync_and(t < 70), block::sync_and(t != 69)].map(u32::from);
    let any = [block::sync_or(t == 40), block::sync_or(t > 99)].map(u32::from);
    out[t as usize].set([count, all[0], all[1], any[0], any[1]]);
}

/// rustc's jump threading gives each side of `low` its own copy of the barrier.
#[kernel]
fn same_test_twice(out: &[Slot<u32>], divisor: u32) {
    let (tile, t) = (shared![u32; 64], thread::rank());
    let low = t.is_multiple_of(2);
    if low {
        tile[t as usize].set(t * 6 / divisor);
    }
    block::sync();
    if low {
        out[t as usize].set(tile[62 - t as usize].get());
    }
}

#[kernel]
fn rotate(ring: &[Slot<u32>], steps: u32) {
    let i = block::rank() * block::size() as usize + thread::rank() as usize;
    for _ in 0..steps {
        let next = ring[(i + 37) % ring.len()].get();
        grid::sync();
        ring[i].set(next);
        grid::sync();
    }
}

/// Each block waits for the total of those before it.
#[kernel]
pub fn chain(totals: &[Slot<u32>], ready: &[Slot<u32>], backwards: bool) {
    let turn = if backwards { totals.len() - 1 - block::rank() } else { block::rank() };
    let count = block::sync_count(true);
    if thread::rank() == 0 {
        let before = turn.checked_sub(1).map_or(0, |earlier| {
            thread::spin_until(|| ready[earlier].atomic(Acquire, Scope::Device).load() == 1);
            totals[earlier].get() + totals[0].get() - count
        });
        totals[turn].set(before + count);
        ready[turn].atomic(Release, Scope::Device).store(1);
    }
}

fn check_cut(device: &Device, bytes: usize) -> Outcome {
    let mut out = device.zeros(32)?;
    device.launch(Grid::new(1, 32).with_shared(bytes), cut(&mut out, 32))?;
    assert_eq!(out.to_vec()?, [4321 + 10_000 * ((bytes - 40 - 256) / 4) as u64; 32]);
    Ok(())
}

fn check_rotation(device: &Device) -> Outcome {
    let mut ring = device.upload(&Vec::from_iter(0..240))?;
    for _ in 0..2 {
        device.launch(Grid::new((3, 2), (8, 5)), rotate(&mut ring, 3))?;
    }
    assert_eq!(ring.to_vec()?, Vec::from_iter((0..240).map(|i| (i + 6 * 37) % 240)));
    Ok(())
}

fn check_chain(device: &Device, blocks: u32, backwards: bool) -> Outcome {
    let (mut totals, mut ready) = (device.uninit(blocks as usize)?, device.zeros(blocks as usize)?);
    device.launch(Grid::new(blocks, 8), chain(&mut totals, &mut ready, backwards))?;
    assert_eq!(totals.to_vec()?, Vec::from_iter((1..=blocks).map(|n| n * 8)));
    Ok(())
}

on_both! {
    fn each_instantiation_has_its_own_shared_memory(device) {
        let mut out = device.uninit(128)?;
        device.launch(Grid::new(2, 64), mirror_three_types(&mut out))?;
        assert_eq!(out.to_vec()?, Vec::from_iter((0..128).map(|i| [63 - i % 64; 3])));
    }

    fn a_tile_has_rows(device) {
        let (input, mut out) = (device.upload(&Vec::from_iter(0..1536))?, device.uninit(1536)?);
        device.launch(Grid::new((2, 3), (16, 16)), transpose(&input, &mut out))?;
        assert_eq!(out.to_vec()?, Vec::from_iter((0..1536).map(|i| i % 48 * 32 + i / 48)));
    }

    fn slices_of_dynamic_memory_do_not_alias(device) {
        check_cut(device, 40 + 256 + 128)?;
    }

    fn exactly_48_kib_of_dynamic_memory_fits_beside_static(device) {
        check_cut(device, 48 * 1024)?;
    }

    fn dynamic_memory_reaches_the_opt_in_limit(device) {
        check_cut(device, device.info().max_shared_per_block - 256)?;
    }

    fn dynamic_memory_is_aligned_and_whole_after_an_odd_static_size(device) {
        let (grid, mut out) = (Grid::new(1, 1).with_shared(1000), device.zeros(2)?);
        device.launch(grid, layout(&mut out.slice_mut(..1)))?;
        device.launch(grid, layout_for_a_debugger(&mut out.slice_mut(1..)))?;
        assert_eq!(out.to_vec()?, [[0, 1000]; 2]);
        let ptx = device.kernel_info(&layout_for_a_debugger(&mut out))?.ptx.unwrap();
        assert!(ptx.contains(".extern .shared .align 16 "), "it counts on more than ptxas gives");
    }

    fn a_slice_past_the_dynamic_memory_is_a_panic(device) {
        let mut out = device.zeros(32)?;
        device.launch(Grid::new(1, 32).with_shared(128), cut(&mut out, usize::MAX / 8 + 2))?;
        let Err(Error::Panic(panic)) = device.synchronize() else { panic!("no panic") };
        assert!(panic.message.contains("room for 11 more") && panic.file == file!(), "{panic}");
    }

    fn barriers_count_the_threads_that_remain(device) {
        let mut out = device.uninit(70)?;
        device.launch(Grid::new(1, 128), vote(&mut out))?;
        assert_eq!(out.to_vec()?, [[24, 1, 0, 1, 0]; 70]);
    }

    fn a_barrier_between_two_equal_tests_is_one_barrier(device) {
        let mut out = device.zeros(64)?;
        device.launch(Grid::new(1, 64), same_test_twice(&mut out, 2))?;
        let expected = (0..64).map(|t| if t % 2 == 0 { (62 - t) * 3 } else { 0 });
        assert_eq!(out.to_vec()?, Vec::from_iter(expected));
    }

    fn the_grid_meets(device) {
        check_rotation(device)?;
    }

    fn a_grid_too_large_to_meet_names_the_largest(device) {
        let mut ring = device.zeros(256)?;
        let most = device.occupancy(&rotate(&mut ring, 1), 256, 0)?.blocks;
        let error = device.launch(Grid::new(most + 1, 256), rotate(&mut ring, 1)).unwrap_err();
        assert!(error.to_string().contains(&format!(" {most}")), "{error}");
    }

    fn a_block_waits_for_earlier_ones(device) {
        check_chain(device, 1000, false)?;
    }

    fn a_block_waits_for_later_ones_that_fit(device) {
        check_chain(device, 6, true)?;
    }
}

#[test]
fn waits_work_under_every_seed_and_on_many_workers() -> Outcome {
    for (seed, checks) in [(1, true), (2, true), (0, false), (3, false)] {
        let device = Simulator::new().seed(seed).checks(checks).workers(3).build()?;
        check_rotation(&device)?;
        check_chain(&device, 50, false)?;
        check_chain(&device, 6, true)?;
    }
    Ok(())
}
