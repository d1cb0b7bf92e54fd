//! Clusters, their shared memory, and barriers that count.

use crate::is_hopper;
use kernel_runtime::prelude::*;
use kernel_runtime::tma::Tiled;
use kernel_runtime::{Error, Simulator, TensorMap, cluster, mbarriers};
use kernel_tests::{Outcome, on_both};

/// Each block reads its neighbour's memory, which must outlast that block, and all add to the first's.
#[kernel]
fn neighbours(output: &[Slot<[u32; 6]>]) {
    let (cells, own) = (shared![u32; 2], cluster::block_rank());
    if thread::rank() == 0 {
        cells[0].set(block::rank() as u32);
        cells[1].set(0);
    }
    cluster::sync();
    cluster::peer(&cells[..], 0)[1].atomic_add(1);
    cluster::sync();
    if thread::rank() == 7 {
        thread::nanosleep(50_000 * own);
        let [next, total] = [((own + 1) % cluster::size(), 0), (0, 1)]
            .map(|(block, at)| cluster::peer(&cells[..], block)[at].get());
        output[block::rank()].set([
            own,
            cluster::idx().x,
            cluster::idx().y,
            cluster::dim().y,
            next,
            total,
        ]);
    }
}

/// Each block loads one row for all, three times over.
#[kernel]
fn share_rows(input: &TensorMap<u32, 1, 32>, output: &[Slot<u32>]) {
    let (memory, [full], [free]) = (dynamic_shared!(), mbarriers![1; 1], mbarriers![4; 1]);
    let (rows, own, lane) = (memory.tiles(4), cluster::block_rank(), warp::lane());
    let mut sum = 0;
    for round in 0..3_u32 {
        if lane == 0 {
            free.wait(round.wrapping_sub(1));
            full.arrive_expecting(4 * 128);
            // SAFETY: each block expects all four rows, and waits for them.
            unsafe {
                input.multicast(&rows[own as usize], [(4 * round + own) as i32, 0], full, 0b1111)
            };
        }
        full.wait(round);
        sum += rows.iter().map(|row| row.at(0, lane as usize).get()).sum::<u32>();
        warp::sync();
        if lane < 4 {
            free.arrive_in(lane);
        }
    }
    output[thread::global_index()].set(sum);
}

/// One warp hands numbers to another.
#[kernel]
fn hand_over(output: &[Slot<u32>]) {
    let (cells, [full, free], lane) = (shared![u32; 32], mbarriers![32; 2], warp::lane());
    for round in 0..5_u32 {
        if warp::index() == 0 {
            free.wait(round.wrapping_sub(1));
            cells[lane as usize].set(100 * round + lane);
            full.arrive();
        } else {
            full.wait(round);
            output[(32 * round + lane) as usize].set(cells[31 - lane as usize].get());
            free.arrive();
        }
    }
}

fn check_neighbours(device: &Device) -> Outcome {
    let mut output = device.uninit(24)?;
    device.launch(Grid::new((4, 6), 40).with_cluster((2, 3)), neighbours(&mut output))?;
    for (block, found) in (0..).zip(output.to_vec()?) {
        let (x, y) = (block % 4, block / 4);
        let own = y % 3 * 2 + x % 2;
        let next = (y / 3 * 3 + (own + 1) % 6 / 2) * 4 + x / 2 * 2 + (own + 1) % 2;
        assert_eq!(found, [own, x / 2, y / 3, 3, next, 240], "block {block}");
    }
    Ok(())
}

fn check_rows(device: &Device) -> Outcome {
    let (input, mut output) = (device.upload(&Vec::from_iter(0..12 * 32))?, device.uninit(8 * 32)?);
    let grid = Grid::new(8, 32).with_cluster(4).with_shared(5 << 10);
    device.launch(grid, share_rows(&Tiled::new(&input, [12, 32], [32, 1])?, &mut output))?;
    assert_eq!(output.to_vec()?, Vec::from_iter((0..8 * 32).map(|at| 66 * 32 + 12 * (at % 32))));
    Ok(())
}

on_both! {
    fn blocks_reach_each_other(device) {
        if is_hopper(device) {
            check_neighbours(device)?;
        }
    }

    fn a_block_alone_is_a_cluster(device) {
        if is_hopper(device) {
            let mut output = device.uninit(2)?;
            device.launch(Grid::new(2, 32), neighbours(&mut output))?;
            assert_eq!(output.to_vec()?, [[0, 0, 0, 1, 0, 32], [0, 1, 0, 1, 1, 32]]);
        }
    }

    fn a_multicast_reaches_every_block(device) {
        if is_hopper(device) {
            check_rows(device)?;
        }
    }

    fn barriers_order_a_producer_and_a_consumer(device) {
        if is_hopper(device) {
            let mut output = device.uninit(160)?;
            device.launch(Grid::new(1, 64), hand_over(&mut output))?;
            assert_eq!(output.to_vec()?, Vec::from_iter((0..160).map(|at| at / 32 * 100 + 31 - at % 32)));
        }
    }

    fn bad_clusters_are_refused(device) {
        if is_hopper(device) {
            let mut output = device.zeros(64)?;
            for (blocks, size, text) in [(16, 16, "have 1 to 8"), (4, 0, "have 1 to 8"), (6, 4, "don't divide")] {
                match device.launch(Grid::new(blocks, 32).with_cluster(size), neighbours(&mut output)) {
                    Err(Error::Launch(why)) => assert!(why.contains(text), "{why}"),
                    other => panic!("clusters of {size} gave {other:?}"),
                }
            }
        }
    }
}

#[test]
fn any_schedule_gives_the_same() -> Outcome {
    for seed in 1..7 {
        let device = Simulator::new().seed(seed).checks(seed % 3 != 0).workers(2).build()?;
        check_neighbours(&device)?;
        check_rows(&device)?;
    }
    Ok(())
}
