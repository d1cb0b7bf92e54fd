//! A consumer warpgroup: the products, the softmax and the stores.
//!
//! The compiler puts a liveness barrier ahead of each `wgmma` that a thread may fail to reach. So the
//! main loop has nothing that can panic, and no branch between a wait for an mbarrier and its product.

use super::QUERY_STAGES;
use super::ring::Ring;
use super::schedule::{QueryTile, Schedule};
use crate::attention::Element;
use crate::attention::problem::{Params, from_token};
use crate::attention::scores::{Modify, Rows};
use crate::attention::softmax::{Correction, Softmax, normalise};
use kernel_runtime::prelude::*;
use kernel_runtime::tile::{Fragment, Matrix};
use kernel_runtime::wgmma::{Accumulator, transposed};
use kernel_runtime::{Mbarrier, SharedParams, Tile};

pub struct Consumer<
    'a,
    'x,
    T,
    X: SharedParams,
    M,
    const PANELS: usize,
    const GROUPS: usize,
    const KEYS: usize,
    const SCORES: usize,
    const STAGES: usize,
> {
    pub queries: Ring<'a, [[Tile<T, 64, 64>; PANELS]; GROUPS], QUERY_STAGES>,
    pub keys: Ring<'a, [Tile<T, KEYS, 64>; PANELS], STAGES>,
    pub values: Ring<'a, [Tile<T, KEYS, 64>; PANELS], STAGES>,
    /// Each warpgroup's completes when the one before it has started its products.
    pub turns: &'a [Mbarrier; GROUPS],
    /// Its index among the consumers.
    pub warp: u32,
    pub out: &'a [Slot<T>],
    pub extra: &'a X::InKernel<'x>,
    pub(in crate::attention) params: &'a Params<M>,
}

/// One tile of scores, in the order in which a block goes through them.
#[derive(Clone, Copy)]
struct Step {
    /// How many steps came before it.
    count: u32,
    /// How many tiles of queries came before its own.
    round: u32,
    tile: QueryTile,
    key_tile: u32,
}

impl Step {
    #[inline(always)]
    fn is_last_of_tile(self) -> bool {
        self.key_tile.wrapping_add(1) == self.tile.key_tiles
    }

    #[inline(always)]
    fn next<M, const KEYS: usize>(self, schedule: &Schedule, params: &Params<M>) -> Option<Self> {
        let (count, round) = (self.count.wrapping_add(1), self.round.wrapping_add(1));
        if self.is_last_of_tile() {
            Some(Self { count, round, tile: schedule.tile::<M, KEYS>(params, round)?, key_tile: 0 })
        } else {
            Some(Self { count, key_tile: self.key_tile.wrapping_add(1), ..self })
        }
    }
}

impl<
    T: Element,
    X: SharedParams,
    M: Modify<X>,
    const PANELS: usize,
    const GROUPS: usize,
    const KEYS: usize,
    const SCORES: usize,
    const STAGES: usize,
> Consumer<'_, '_, T, X, M, PANELS, GROUPS, KEYS, SCORES, STAGES>
{
    /// The steps of all the block's tiles of queries form one pipeline, with no gap between tiles.
    #[inline(always)]
    pub fn run<const D: usize, const N: usize>(&self, schedule: Schedule) {
        let Some(tile) = schedule.tile::<M, KEYS>(self.params, 0) else { return };
        let (mut step, mut softmax) =
            (Step { count: 0, round: 0, tile, key_tile: 0 }, Softmax::new());
        let mut products = self.start_products(step);
        self.pass_turn();
        let mut weights = self.weigh(step, products.wait_fragment(), &mut softmax).0.cast::<T>();
        let mut sums = Accumulator::<f32, N>::zeros();

        while let Some(next) = step.next::<M, KEYS>(&schedule, self.params) {
            unroll!(1);
            let (finished, is_first) = (softmax, next.key_tile == 0);
            if is_first {
                softmax = Softmax::new();
            }
            let values = transposed(self.values.wait(step.count));
            let mut products = self.start_products(next);
            let (output, (next_weights, correction)): (Fragment<f32, D>, _) = sums
                .add_fragment_during(
                    &weights,
                    values,
                    &mut products,
                    #[inline(always)]
                    |products| {
                        self.pass_turn();
                        self.weigh(next, products.wait_fragment(), &mut softmax)
                    },
                );
            self.values.release(step.count, true);
            weights = next_weights.cast();
            sums = if is_first {
                self.store(step.tile, &output, &finished);
                Accumulator::zeros()
            } else {
                Accumulator::from_fragment(correction.apply(output))
            };
            step = next;
        }

        let output: Fragment<f32, D> =
            sums.add_fragment(&weights, transposed(self.values.wait(step.count)));
        self.store(step.tile, &output, &softmax);
    }

    /// Waits for the operands and for this warpgroup's turn, and starts Q × Kᵀ.
    #[inline(always)]
    fn start_products(&self, step: Step) -> Accumulator<f32, SCORES> {
        let group = self.warp as usize / 4;
        let (q, k) = (&self.queries.wait(step.round)[group], self.keys.wait(step.count));
        // The first warpgroup has the first turn.
        self.turns[group].wait(step.count.wrapping_sub(u32::from(group == 0)));
        let mut products = Accumulator::product(&q[0], &k[0]);
        for panel in 1..PANELS {
            unroll!();
            products.add_product(&q[panel], &k[panel]);
        }
        products
    }

    #[inline(always)]
    fn pass_turn(&self) {
        self.turns[(self.warp as usize / 4 + 1) % GROUPS].arrive_if(warp::lane() == 0);
    }

    /// Releases the operands of the finished `products`, and takes them into the softmax.
    #[inline(always)]
    fn weigh(
        &self,
        step: Step,
        products: Fragment<f32, KEYS>,
        softmax: &mut Softmax,
    ) -> (Fragment<f32, KEYS>, Correction) {
        self.keys.release(step.count, true);
        let QueryTile { sequence, head, .. } = step.tile;
        let rows = Rows { sequence, head, query: self.first_query(step.tile), are_heads: false };
        let keys = [step.key_tile.wrapping_mul(KEYS as u32), self.params.keys];
        let scores = self.params.scores::<X, KEYS>(products, rows, keys, self.extra);
        let weighed = softmax.advance(scores, self.params.factor);
        // ptxas would move the wait for P × V above the exponentials, but it keeps that below an arrival.
        self.queries.release(step.round, step.is_last_of_tile() & softmax.true_after_weights());
        weighed
    }

    /// That of this warp's rows.
    #[inline(always)]
    fn first_query(&self, tile: QueryTile) -> u32 {
        tile.top.wrapping_add(self.warp << 4)
    }

    #[inline(always)]
    fn store<const D: usize>(&self, tile: QueryTile, output: &Fragment<f32, D>, softmax: &Softmax) {
        let (strides, results) =
            (self.params.strides[3], normalise(output, softmax.sum()).cast::<T>());
        let head = from_token(self.out, strides, [tile.sequence, tile.head, 0]);
        // The host has checked that it fits.
        if let Some(out) = Matrix::try_new(head, [self.params.queries as usize, D], strides[2]) {
            results.store(out, [self.first_query(tile) as usize, 0]);
        }
    }
}
