//! A panic amid copies, products and waits comes back as an error, and the device works on.

use crate::is_hopper;
use kernel_runtime::prelude::*;
use kernel_runtime::tma::Tiled;
use kernel_runtime::wgmma::Accumulator;
use kernel_runtime::{Error, TensorMap, bf16, cluster, mbarriers, mma, warpgroup, wgmma};
use kernel_tests::{on_both, on_gpu};

const ROUNDS: u32 = 4;

/// The thread whose global index is `victim` panics in round `when`. The first warpgroup loads for
/// both blocks, and the second multiplies.
#[kernel]
pub fn stumble(input: &TensorMap<bf16, 64, 16>, output: &[Slot<f32>], victim: usize, when: u32) {
    let trip = |round| {
        assert!((thread::global_index(), round) != (victim, when), "stumbled in round {round}")
    };
    let (memory, [full], [free]) = (dynamic_shared!(), mbarriers![1; 1], mbarriers![8; 1]);
    let (tiles, own) = (memory.tiles(2), cluster::block_rank());
    if warpgroup::index() == 0 {
        for round in (0..ROUNDS).filter(|_| thread::rank() == 0) {
            free.wait(round.wrapping_sub(1));
            full.arrive_expecting(4096);
            // SAFETY: both blocks expect both tiles, and wait for each round.
            unsafe { input.multicast(&tiles[own as usize], [0, 0], full, 0b11) };
            trip(round);
        }
        return;
    }
    let mut accumulator = Accumulator::<f32, 32>::zeros();
    for round in 0..ROUNDS {
        full.wait(round);
        accumulator.add_product(&tiles[0], &tiles[1]);
        trip(round);
        wgmma::wait::<0>();
        if warp::lane() < 2 {
            free.arrive_in(warp::lane());
        }
    }
    trip(ROUNDS);
    output[thread::global_index()].set(accumulator.wait()[0]);
}

/// Lanes from `leaver` on panic, or else return, between two MMAs.
#[kernel]
fn lose_lanes(leaver: u32, panics: bool, output: &[Slot<f32>]) {
    let (a, b) = (mma::A::from_fn(|_, _| bf16::ONE), mma::B::from_fn(|_, _| bf16::ONE));
    let mut sums = [0.0; 4];
    if panics {
        sums = mma::multiply(a, b, sums);
        assert!(warp::lane() < leaver, "stumbled");
    } else if warp::lane() >= leaver {
        return;
    }
    output[thread::global_index()].set(mma::multiply(a, b, sums)[0]);
}

on_gpu! {
    fn a_warp_that_has_lost_a_lane_runs_no_mma(device) {
        let mut output = device.zeros(32)?;
        for (panics, message) in [(true, "stumbled"), (false, "all 32 lanes")] {
            device.launch(32, lose_lanes(20, panics, &mut output))?;
            let Err(Error::Panic(panic)) = device.synchronize() else { panic!("it went on") };
            assert!(panic.message.starts_with(message), "{panic}");
            assert_eq!(output.to_vec()?, [0.0; 32]);
        }
        device.launch(32, lose_lanes(32, true, &mut output))?;
        assert_eq!(output.to_vec()?, [32.0; 32]);
    }
}

on_both! {
    fn any_thread_may_panic(device) {
        if is_hopper(device) {
            let (input, mut output) = (device.filled(1024, bf16::ONE)?, device.zeros(512)?);
            let (input, grid) = (Tiled::new(&input, [64, 16], [16, 1])?, Grid::new(2, 256).with_cluster(2).with_shared(5 << 10));
            for (victim, when) in [(0, 0), (256, ROUNDS - 1), (128, 0), (256 + 200, 2), (255, ROUNDS)] {
                device.launch(grid, stumble(&input, &mut output, victim, when))?;
                // This one must do nothing.
                device.launch(grid, stumble(&input, &mut output, 128, 1))?;
                let Err(Error::Panic(panic)) = device.synchronize() else { panic!("thread {victim} went on") };
                assert_eq!(panic.message, format!("stumbled in round {when}"));
                assert_eq!((panic.block.x * 256 + panic.thread.x) as usize, victim);
            }
            device.fill(&mut output, 0.0)?;
            device.launch(grid, stumble(&input, &mut output, usize::MAX, 0))?;
            let expected = (0..512).map(|at| if at % 256 < 128 { 0.0 } else { 16.0 * ROUNDS as f32 });
            assert_eq!(output.to_vec()?, Vec::from_iter(expected));
        }
    }
}
