//! Which tiles of queries each block takes.
//!
//! Causal tiles differ in cost, and an even share needs no counter if they come in the right order.
//! The heads form sections whose keys fit the L2 cache. Within a section the tiles are sorted by cost,
//! upward in one and downward in the next, so that the cost never jumps. Blocks take them forward in one
//! round and backward in the next, so that each pair of rounds costs every block about the same.

use crate::attention::problem::Params;
use kernel_runtime::{DeviceInfo, block};

#[derive(Clone, Copy)]
pub struct Schedule {
    blocks: u32,
    /// The queries in a tile.
    rows: u32,
    tiles_per_head: u32,
    /// Those of all the sequences.
    heads: u32,
    heads_per_section: u32,
    sections: u32,
}

/// A tile of queries.
#[derive(Clone, Copy)]
pub struct QueryTile {
    pub sequence: u32,
    pub head: u32,
    /// Its first query.
    pub top: u32,
    /// The tiles of keys that it goes through, which are at least one.
    pub key_tiles: u32,
}

impl Schedule {
    /// There must be fewer than 2³⁰ tiles.
    pub(in crate::attention) fn new<M>(
        params: &Params<M>,
        rows: u32,
        head_size: usize,
        device: &DeviceInfo,
    ) -> Self {
        let (heads, tiles_per_head) =
            (params.sequences * params.heads, params.queries.div_ceil(rows));
        let blocks = (heads * tiles_per_head).min(device.multiprocessors);
        let cached =
            device.l2_cache / 2 / (4 * head_size * params.keys as usize) * params.group as usize;
        let least = match params.is_causal {
            true => (cached.min(heads as usize) as u32).max((2 * blocks).div_ceil(tiles_per_head)),
            false => 1,
        };
        let heads_per_section = heads.div_ceil((heads / least).max(1));
        Self {
            blocks,
            rows,
            tiles_per_head,
            heads,
            heads_per_section,
            sections: heads.div_ceil(heads_per_section),
        }
    }

    pub fn blocks(&self) -> u32 {
        self.blocks
    }

    /// This block's tile in `round`. Each block has one in round 0, and none after the first `None`.
    #[inline(always)]
    pub(in crate::attention) fn tile<M, const KEYS: usize>(
        &self,
        params: &Params<M>,
        round: u32,
    ) -> Option<QueryTile> {
        let Self { blocks, rows, tiles_per_head, heads, heads_per_section, sections } = *self;
        let divide = |index: u32, by: u32| (index / by.max(1), index % by.max(1));
        let from_end = |index: u32, len: u32| len.wrapping_sub(1).wrapping_sub(index);
        let own = if round % 2 == 0 { block::idx().x } else { from_end(block::idx().x, blocks) };
        let index = round.wrapping_mul(blocks).wrapping_add(own);
        if index >= heads.wrapping_mul(tiles_per_head) {
            return None;
        }
        let (section, index) = divide(index, heads_per_section.wrapping_mul(tiles_per_head));
        let first = section.wrapping_mul(heads_per_section);
        let (step, head) = divide(index, heads.wrapping_sub(first).min(heads_per_section));
        // The last section ends with its cheapest tiles.
        let tile = if from_end(section, sections) % 2 == 0 {
            from_end(step, tiles_per_head)
        } else {
            step
        };
        let ((sequence, head), top) =
            (divide(first.wrapping_add(head), params.heads), tile.wrapping_mul(rows));
        let key_tiles =
            params.visible_keys(top.wrapping_add(rows), params.keys).div_ceil(KEYS as u32).max(1);
        Some(QueryTile { sequence, head, top, key_tiles })
    }
}
