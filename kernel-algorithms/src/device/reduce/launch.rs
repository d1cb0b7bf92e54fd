//! The one kernel behind every whole-buffer reduction.

use super::terms::{Share, Terms, fold};
use crate::Result;
use crate::block::reduce::reduce_warps;
use crate::parts::board::{Board, Epoch, Post, Spacing, with_board};
use crate::parts::host::check_len;
use crate::parts::{LANES, Place, Total};
use crate::tuning::{Tile, Tuned};
use crate::warp::reduce::reduce_some;
use kernel_runtime::prelude::*;
use kernel_runtime::{Arg, ArgMut, Param};

/// With fewer tiles for each block, another wave would cost more than it saves.
const LEAST_TILES: usize = 4;

/// What a reduction may assume of its operator.
pub(crate) trait Law<A>: 'static {
    const ORDERED: bool;

    /// Whether no other term can change a total.
    #[inline(always)]
    fn is_settled(_total: A) -> Option<bool> {
        None
    }
}

pub(crate) struct Associative;

impl<A> Law<A> for Associative {
    const ORDERED: bool = true;
}

pub(crate) struct Commutative;

impl<A> Law<A> for Commutative {
    const ORDERED: bool = false;
}

/// Queues the fold of `len` terms, and stores what `finish` makes of it in the one element of
/// `result`. The order of the operations depends only on `len` and the device.
pub(crate) fn queue<U: Tuned, L: Law<S::Term>, P: Param + ?Sized + 'static, S: Terms<P>, R: Pod>(
    stream: &Stream,
    (terms, data, len): (S, &impl Arg<P>, usize),
    (result, result_len): (&mut impl ArgMut<[Slot<R>]>, usize),
    op: impl Fn(S::Term, S::Term) -> S::Term + Copy + Send + 'static,
    finish: impl Fn(Option<S::Term>) -> R + Copy + Send + 'static,
) -> Result<()> {
    const { assert!(matches!(size_of::<S::Term>(), 1..=256), "a total has 1 to 256 bytes") };
    check_len("result", result_len, 1)?;
    let tile = Tile::on::<U>(stream);
    let tiles = len.div_ceil(tile.threads * S::loads(tile) * S::PACK);
    let resident = tile.looping_blocks(stream, usize::MAX);
    let waves = (tiles / (resident * LEAST_TILES)).clamp(1, tile.waves);
    // One more block gathers the totals as they arrive.
    let workers = tiles.min(resident * waves - 1).max(1);
    let grid = Grid::new(workers + usize::from(workers > 1), tile.threads);
    with_board(stream, 1 + workers * spacing::<S::Term>(tile).words, &mut |board, epoch| {
        stream.launch(
            grid,
            reduce::<U, L, P, S, R>(data, len, terms, op, finish, result, board, epoch),
        )
    })
}

#[inline(always)]
fn spacing<A>(tile: Tile) -> Spacing {
    Spacing::new(size_of::<A>(), tile.reach)
}

#[kernel(max_threads = U::SM80.threads, min_blocks = U::SM80.blocks)]
fn reduce<U: Tuned, L: Law<S::Term>, P: Param + ?Sized, S: Terms<P>, R: Pod>(
    input: &P,
    len: usize,
    terms: S,
    op: impl Fn(S::Term, S::Term) -> S::Term + Copy,
    finish: impl Fn(Option<S::Term>) -> R,
    result: &[Slot<R>],
    board: &[Slot<u64>],
    epoch: Epoch,
) {
    let (tile, Place { block, thread, warp, lane }) = (Tile::here::<U>(), Place::here());
    let (warps, workers) = (tile.threads / LANES, (grid::dim().x as usize - 1).max(1));
    let (settled, board) =
        (&board[0], Board { words: &board[1..], epoch, spacing: spacing::<S::Term>(tile) });
    let total = if block < workers {
        let share = Share { warp: block * warps + warp, warps: workers * warps, lane };
        let stop = |total| match L::is_settled(total) {
            Some(true) => {
                settled.atomic_store(epoch.flag());
                true
            }
            Some(false) => settled.atomic_load() == epoch.flag(),
            None => false,
        };
        if const { L::ORDERED } {
            fold::<P, S, true>((terms, input), 0..len, share, S::loads(tile), op, stop)
        } else {
            fold::<P, S, false>((terms, input), 0..len, share, S::loads(tile), op, stop)
        }
    } else {
        let (each, mut total) = (workers.div_ceil(tile.threads), Total::none());
        for turn in 0..each {
            unroll!(1);
            let worker =
                if L::ORDERED { thread * each + turn } else { turn * tile.threads + thread };
            if worker < workers {
                let mut post = Post::missing();
                thread::spin_until(|| {
                    post = board.read(worker);
                    post.is_ready
                });
                if post.is_final {
                    total.push(post.value, op);
                }
            }
        }
        reduce_some(total, op)
    };
    let total = reduce_warps(total, warps, op);
    if thread == 0 && block + 1 == grid::dim().x as usize {
        result[0].set(finish(total.get()));
    } else if thread == 0 {
        // A post that is not final says that the block had no terms.
        board.post(block, total.value, total.is_some);
    }
}
