//! Grids, limits, occupancy, a kernel's info and the tuner.

use crate::common::*;
use kernel_runtime::prelude::*;
use kernel_runtime::{Dim3, Error, Simulator, Tuner};
use kernel_tests::{Outcome, on_both};
use std::cell::Cell;

#[kernel]
fn shape(out: &[Slot<u32>]) {
    if thread::global_index_3d() == (0, 0, 0) {
        let (b, t) = (grid::dim(), block::dim());
        out.iter().zip([b.x, b.y, b.z, t.x, t.y, t.z]).for_each(|(out, size)| out.set(size));
    }
}

#[kernel(max_threads = 96)]
fn narrow(out: &[Slot<u32>]) {
    out[0].atomic_max(block::size());
}

#[kernel(arch = 90)]
fn recent(out: &[Slot<u32>]) {
    out[0].set(1);
}

#[kernel]
fn both_shared(words: usize, out: &[Slot<u32>]) {
    let (fixed, dynamic) = (shared![u32; 256], dynamic_shared!());
    let dynamic = dynamic.take::<u32>(words);
    let t = thread::global_index();
    fixed[t].set(1);
    dynamic[words - 1 - t].set(2);
    block::sync();
    out[t].set(fixed[31 - t].get() + dynamic[words - 32 + t].get());
}

#[kernel]
fn meet(out: &[Slot<u32>]) {
    out[0].atomic_add(1);
    grid::sync();
    if thread::global_index() == 0 {
        out[1].set(out[0].get());
    }
}

#[inline(never)]
fn descend(depth: u32, x: &[u32]) -> u32 {
    if depth == 0 { 0 } else { descend(depth - 1, x).rotate_left(x[depth as usize % 2]) ^ depth }
}

#[kernel]
fn recurse(depth: u32, x: &[u32], out: &[Slot<u32>]) {
    out[0].set(descend(depth, x));
}

#[kernel]
fn churn<const ROUNDS: u32>(x: &[Slot<u32>]) {
    let mix = |x: u32, round: u32| (x ^ x >> 7).wrapping_mul(round | 1);
    x[0].set((0..ROUNDS).fold(x[0].get(), mix));
}

fn launched(device: &Device, grid: impl Into<Grid>) -> Result<[u32; 6], Error> {
    let (mut out, mut sizes) = (device.uninit(6)?, [0; 6]);
    device.launch(grid, shape(&mut out))?;
    device.download(&out, &mut sizes).map(|()| sizes)
}

on_both! {
    fn a_grid_is_launched_as_given(device) {
        assert_eq!(launched(device, Grid::new(4, 256))?, [4, 1, 1, 256, 1, 1]);
        assert_eq!(launched(device, Grid::new((8, 8), (16, 16)))?, [8, 8, 1, 16, 16, 1]);
        let computed = Grid::new((2_usize, 3_u64, 4_u32), Dim3::new(5, 6, 7));
        assert_eq!(launched(device, computed)?, [2, 3, 4, 5, 6, 7]);
        assert_eq!(launched(device, Grid::covering((100, 7), (33, 7)))?, [4, 1, 1, 33, 7, 1]);
    }

    fn an_extent_gets_a_block_that_suits_it(device) {
        assert_eq!(launched(device, 1)?, [1; 6]);
        assert_eq!(launched(device, 257_usize)?, [2, 1, 1, 256, 1, 1]);
        assert_eq!(launched(device, (100, 100))?, [4, 13, 1, 32, 8, 1]);
        assert_eq!(launched(device, (3, 1000))?, [1, 16, 1, 4, 64, 1]);
        assert_eq!(launched(device, (1000, 2))?, [8, 1, 1, 128, 2, 1]);
        assert_eq!(launched(device, (5, 5, 11))?, [1, 1, 3, 8, 8, 4]);
        assert_eq!(launched(device, (1, 1, 500))?, [1, 1, 8, 1, 1, 64]);
        let mut out = device.zeros(1)?;
        device.launch(1000, narrow(&mut out))?;
        assert_eq!(out.to_vec()?, [96]);
        // Eight rows to a block would be more blocks than a grid has. Recording runs nothing.
        device.record(|stream| stream.launch((64, 1_000_000), shape(&mut out)))?;
    }

    fn a_bad_shape_names_the_limit(device) {
        let shared = device.info().max_shared_per_block;
        for (grid, parts) in [
            (Grid::new(1, 1025), ["1025 threads in a block", "at most 1024"]),
            (Grid::new(1, (64, 32)), ["2048 threads in a block", "at most 1024"]),
            (Grid::new(1, (u64::MAX, u64::MAX, 2)), ["threads in a block", "at most 1024"]),
            (Grid::new(1, (1, 1, 65)), ["65 threads in a block along z", "at most 64"]),
            (Grid::new((1, 65536), 1), ["65536 blocks along y", "at most 65535"]),
            (Grid::new(1_usize << 32, 1), ["4294967296 blocks along x", "at most 2147483647"]),
            (Grid::from(usize::MAX), ["blocks along x", "at most 2147483647"]),
            (Grid::from((usize::MAX, usize::MAX, usize::MAX)), ["blocks along", "at most"]),
            (Grid::from((4, -3)), ["negative", "-3"]),
            (Grid::covering(5, 0), ["no threads", "cover"]),
            (Grid::from(1).with_shared(shared + 1), ["shared memory", &shared.to_string()]),
            (Grid::from(1).with_shared(usize::MAX), ["shared memory", "at most"]),
        ] {
            assert_error!(launched(device, grid), Launch, "kernel `shape`", parts[0], parts[1]);
        }
        let mut out = device.zeros(1)?;
        assert_error!(device.launch(Grid::new(1, 97), narrow(&mut out)), Launch, "max_threads", "96");
        assert_eq!(launched(device, Grid::new(1, 1024))?[3], 1024);
    }

    fn static_and_dynamic_shared_memory_share_the_limit(device) {
        let mut out = device.uninit(32)?;
        let room = device.info().max_shared_per_block - 1024;
        for bytes in [128, 48 << 10, room] {
            device.launch(Grid::new(1, 32).with_shared(bytes), both_shared(bytes / 4, &mut out))?;
            assert_eq!(out.to_vec()?, [3; 32]);
        }
        let launch = device.launch(Grid::new(1, 32).with_shared(room + 1), both_shared(32, &mut out));
        assert_error!(launch, Launch, "1024 of static");
    }

    fn a_cooperative_grid_must_fit(device) {
        let mut out = device.zeros(2)?;
        assert!(device.kernel_info(&meet(&mut out))?.cooperative);
        let blocks = device.occupancy(&meet(&mut out), 32, 0)?.blocks;
        let too_many = device.launch(Grid::new(blocks + 1, 32), meet(&mut out));
        assert_error!(too_many, Launch, format!("at most {blocks} blocks of 32"));
        device.launch(Grid::new(blocks, 32), meet(&mut out))?;
        assert_eq!(out.to_vec()?, [blocks * 32; 2]);
        device.replay(&device.record(|it| it.launch(Grid::new(2, 32), meet(&mut out)))?)?;
        assert_eq!(out.to_vec()?, [blocks * 32 + 64; 2]);
    }

    fn occupancy_falls_with_shared_memory(device) {
        let (mut out, info) = (device.zeros(6)?, device.info());
        let full = device.occupancy(&shape(&mut out), 256, 0)?;
        assert_eq!(full.blocks, full.blocks_per_multiprocessor * info.multiprocessors);
        assert_eq!(full.fraction, 1.0, "{full:?}");
        let least = device.occupancy(&shape(&mut out), 256, info.max_shared_per_block)?;
        assert_eq!(least.blocks_per_multiprocessor, 1);
        assert_error!(device.occupancy(&shape(&mut out), 2000, 0), Launch, "at most 1024");
        assert_error!(device.occupancy(&shape(&mut out), 0, 0), Invalid);
    }

    fn a_kernel_describes_itself(device) {
        let info = device.kernel_info(&both_shared(0, &mut device.zeros(0)?))?;
        assert_eq!((info.name, info.shared_memory), ("both_shared", 1024));
        assert!(info.ptx.is_some_and(|ptx| ptx.contains(".entry") && ptx.contains(".shared")));
        let measured = [info.registers.is_some_and(|count| count > 0), info.local_memory.is_some()];
        assert_eq!(measured, [is_gpu(device); 2], "{info:?}");
        assert!(info.arch <= Some(device.info().arch) && !info.cooperative);
    }

    fn deep_recursion_gets_its_stack(device) {
        if is_gpu(device) && !is_rerun() {
            // The limit is the whole process's.
            rerun_on(device, "shapes::deep_recursion_gets_its_stack", &[]);
            return Ok(());
        }
        let (x, mut out) = (device.upload(&[3, 5])?, device.uninit(1)?);
        device.launch(Grid::new(1, 1), recurse(1500, &x, &mut out))?;
        assert_error!(device.synchronize(), Panic, "kernel `recurse`", "`Device::set_stack_size`");
        device.set_stack_size(120 << 10)?;
        device.launch(Grid::new(1, 1), recurse(1500, &x, &mut out))?;
        assert_eq!(out.to_vec()?, [descend(1500, &[3, 5])]);
        assert_error!(device.set_stack_size(1 << 20), Invalid, "at most");
    }

    fn the_tuner_keeps_the_cheapest_variant_that_launches(device) {
        let path = std::env::temp_dir().join(format!("tuned-{}-{}", std::process::id(), is_gpu(device)));
        let (mut x, runs) = (device.filled(1, 1_u32)?, Cell::new(0));
        let mut tune = |tuner: &Tuner, label| {
            let best = tuner.best(device, label, &["long", "refused", "short"], |&variant| {
                runs.set(runs.get() + 1);
                match variant {
                    "long" => device.launch(Grid::new(1, 1), churn::<500_000>(&mut x)),
                    "short" => device.launch(Grid::new(1, 1), churn::<1>(&mut x)),
                    _ => device.launch(Grid::new(1, 2000), churn::<1>(&mut x)),
                }
            });
            best.map(|&best| (best, runs.replace(0) > 0))
        };
        let tuner = Tuner::with_file(&path)?;
        assert_eq!(tune(&tuner, "two\nlines")?, ("short", true));
        assert_eq!(tune(&tuner, "two\nlines")?, ("short", false));
        assert_eq!(tune(&Tuner::with_file(&path)?, "two\nlines")?, ("short", false));
        assert_eq!(tune(&tuner, "another")?, ("short", true));

        std::fs::write(&path, "a shopping list\n")?;
        assert_error!(Tuner::with_file(&path), Invalid, "line 1");
        std::fs::remove_file(&path)?;
        let refused = |&size: &u32| device.launch(Grid::new(1, size), churn::<1>(&mut x));
        assert_error!(Tuner::new().best(device, "", &[2000], refused), Launch, "at most 1024");
        assert_error!(Tuner::new().best(device, "", &[(); 0], |()| Ok(())), Invalid);
    }
}

#[test]
fn a_device_too_old_for_a_kernel_says_what_is_needed() -> Outcome {
    let (old, new) = (Simulator::new().arch(80).build()?, Simulator::new().arch(90).build()?);
    let launch = old.launch(Grid::new(1, 1), recent(&mut old.zeros(1)?));
    assert_error!(launch, Unsupported, "`recent`", "sm_90", "sm_80");
    let mut out = new.zeros(1)?;
    new.launch(Grid::new(1, 1), recent(&mut out))?;
    assert_eq!(out.to_vec()?, [1]);
    Ok(())
}
