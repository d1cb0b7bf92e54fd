//! The persistent kernel's ring of stages, between its producer and its consumers.

use super::maps::Loader;
use crate::gemm::element::Half;
use crate::gemm::problem::Work;
use kernel_runtime::prelude::*;
use kernel_runtime::wgmma::{self, Accumulator, transposed_if};
use kernel_runtime::{Mbarrier, Tile, cluster};

/// The K extent of a stage, and the side of the square tiles that TMA loads.
pub const TILE_K: usize = 64;
pub const STAGES: usize = 4;

/// Two tiles of `a`, then up to four of `b`.
pub type Stage<T> = [Tile<T, TILE_K, TILE_K>; 6];

/// Each thread has its own copy of this.
pub struct Pipeline<'a, T> {
    pub stages: &'a [Stage<T>],
    /// Completes when TMA has filled the stage.
    pub full: &'a [Mbarrier; STAGES],
    /// Each consumer warp of both blocks arrives here when it has read the stage.
    pub empty: &'a [Mbarrier; STAGES],
    /// How many stages this thread has passed through.
    pub count: u32,
}

impl<T: Half> Pipeline<'_, T> {
    /// Moves to the next stage. Returns its index and the phase of its barriers.
    #[inline(always)]
    fn advance(&mut self) -> (usize, u32) {
        let count = self.count;
        self.count = count.wrapping_add(1);
        ((count % STAGES as u32) as usize, count / STAGES as u32)
    }

    /// Waits for the next stage to be empty, and starts this block's TMA loads into it. The cluster's
    /// tile is `width` tiles of `b` wide.
    #[inline(always)]
    pub(in crate::gemm) fn produce(
        &mut self,
        [a, b]: [Loader<'_, T, TILE_K>; 2],
        Work { tile_origin: [top, left], matrices, .. }: Work,
        k: u32,
        width: u32,
        cluster_rank: u32,
    ) {
        let (at, phase) = self.advance();
        let (stage, full) = (&self.stages[at], &self.full[at]);
        self.empty[at].wait(phase.wrapping_sub(1));
        let top = top.wrapping_add(128 * cluster_rank);
        full.arrive_expecting(a.bytes(top, 2) + b.bytes(left, width));
        for own in 0..2 {
            unroll!();
            let (row, panel) = (top.wrapping_add(64 * own), 2 * own + cluster_rank);
            let column = left.wrapping_add(64 * panel);
            // SAFETY: each block expects all its tiles, and its warpgroups wait for every stage.
            unsafe {
                if row < a.len {
                    a.map(row).load(
                        &stage[own as usize],
                        a.coordinates([matrices[0], row, k]),
                        full,
                    );
                }
                if (panel < width) & (column < b.len) {
                    let from = b.coordinates([matrices[1], column, k]);
                    b.map(column).multicast(&stage[2 + panel as usize], from, full, 0b11);
                }
            }
        }
    }

    /// The main loop of one consumer warpgroup, over `k_tiles` stages, which must be at least one.
    /// It calls `overlapped` while the first stage's MMAs run. The `N` sums for `WIDTH` tiles of `b`
    /// are the last of the result, and are multiplied by `narrow_alpha` unless they fill it.
    #[inline(always)]
    pub fn consume<const TA: bool, const TB: bool, const WIDTH: usize, const N: usize>(
        &mut self,
        group: usize,
        k_tiles: u32,
        narrow_alpha: f32,
        overlapped: impl FnOnce(),
    ) -> [f32; 128] {
        let (lane, stages, full, empty) = (warp::lane(), self.stages, self.full, self.empty);
        // Asserting the cluster's size here removes its checks from the loop.
        assert!(cluster::size() == 2);
        let release = |at: usize| {
            if lane < 2 {
                empty[at].arrive_in(lane);
            }
        };
        let operands = |at: usize| {
            let b = wgmma::transposed(&stages[at][2..].as_chunks::<WIDTH>().0[0]);
            (transposed_if::<TA, _>(&stages[at][group]), transposed_if::<TB, _>(b))
        };
        let (mut last, phase) = self.advance();
        let (a, b) = operands(last);
        full[last].wait(phase);
        let mut accumulator = Accumulator::<f32, N>::product(a, b);
        overlapped();
        for _ in 1..k_tiles {
            unroll!(1);
            // Waiting for all MMAs releases the stage sooner, and the other warpgroup keeps the
            // tensor cores busy meanwhile.
            wgmma::wait::<0>();
            release(last);
            let (at, phase) = self.advance();
            let (a, b) = operands(at);
            full[at].wait(phase);
            accumulator.add_product(a, b);
            last = at;
        }
        let (sums, mut all) = (accumulator.wait(), [0.0; 128]);
        release(last);
        for at in 0..N {
            unroll!();
            // After a plain copy, ptxas would try to make one register part of two kinds of `wgmma`, and
            // serialise them all.
            all[128 - N + at] = if N == 128 { sums[at] } else { narrow_alpha * sums[at] };
        }
        all
    }
}
