//! The producer warps, which keep the rings filled.

use super::ring::Ring;
use super::schedule::Schedule;
use super::{HeadsMap, QUERY_STAGES};
use crate::attention::problem::Params;
use kernel_runtime::{Pod, Tile, unroll};

#[inline(always)]
pub(super) fn queries<T: Pod, M, const PANELS: usize, const GROUPS: usize, const KEYS: usize>(
    map: &HeadsMap<T, 64>,
    ring: &Ring<'_, [[Tile<T, 64, 64>; PANELS]; GROUPS], QUERY_STAGES>,
    params: &Params<M>,
    schedule: &Schedule,
) {
    let mut round = 0;
    while let Some(tile) = schedule.tile::<M, KEYS>(params, round) {
        unroll!(1);
        ring.fill(round, |stage, full| {
            for at in 0..GROUPS * PANELS {
                unroll!();
                let (group, panel) = (at / PANELS, at % PANELS);
                let from = [
                    tile.sequence,
                    tile.head,
                    tile.top.wrapping_add(64 * group as u32),
                    64 * panel as u32,
                ];
                // SAFETY: the barrier expects the whole stage, and the consumers wait for it.
                unsafe { map.load(&stage[group][panel], bytemuck::cast(from), full) };
            }
        });
        round = round.wrapping_add(1);
    }
}

/// For the values too.
#[inline(always)]
pub(super) fn keys<T: Pod, M, const PANELS: usize, const KEYS: usize, const STAGES: usize>(
    map: &HeadsMap<T, KEYS>,
    ring: &Ring<'_, [Tile<T, KEYS, 64>; PANELS], STAGES>,
    params: &Params<M>,
    schedule: &Schedule,
) {
    let (mut round, mut count) = (0, 0_u32);
    while let Some(tile) = schedule.tile::<M, KEYS>(params, round) {
        unroll!(1);
        let head = tile.head / params.group.max(1);
        for key_tile in 0..tile.key_tiles {
            unroll!(1);
            ring.fill(count, |stage, full| {
                for panel in 0..PANELS {
                    unroll!();
                    let from = [
                        tile.sequence,
                        head,
                        key_tile.wrapping_mul(KEYS as u32),
                        64 * panel as u32,
                    ];
                    // SAFETY: the barrier expects the whole stage, and the consumers wait for it.
                    unsafe { map.load(&stage[panel], bytemuck::cast(from), full) };
                }
            });
            count = count.wrapping_add(1);
        }
        round = round.wrapping_add(1);
    }
}
