//! Which tiles of queries each block takes.
//!
//! Causal tiles differ in cost, and an even share needs no counter if they come in the right order.
//! The heads form sections whose keys fit the L2 cache. Within a section the tiles are sorted by cost,
//! upward in one and downward in the next, so that the cost never jumps. Blocks take them forward in one
//! round and backward in the next, so that each pair of rounds costs every block about the same.

use crate::attention::problem::Params;
use crate::common::divider::Divider;
use kernel_runtime::{DeviceInfo, block};

#[derive(Clone, Copy)]
pub struct Schedule {
    blocks: u32,
    /// The queries in a tile.
    rows: u32,
    tiles_per_head: u32,
    tiles: u32,
    last_section: u32,
    /// The tiles of any section but the last.
    section_tiles: Divider,
    /// The heads of such a section, and of the last.
    section_heads: [Divider; 2],
    sequence_heads: Divider,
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
        let last_section = (heads - 1) / heads_per_section;
        Self {
            blocks,
            rows,
            tiles_per_head,
            tiles: heads * tiles_per_head,
            last_section,
            section_tiles: Divider::new(heads_per_section * tiles_per_head),
            section_heads: [heads_per_section, heads - last_section * heads_per_section]
                .map(Divider::new),
            sequence_heads: Divider::new(params.heads),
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
        let Self {
            blocks, rows, tiles_per_head, last_section, section_heads: [usual, last], ..
        } = *self;
        let from_end = |index: u32, len: u32| len.wrapping_sub(1).wrapping_sub(index);
        let own =
            if round.is_multiple_of(2) { block::idx().x } else { from_end(block::idx().x, blocks) };
        let index = round.wrapping_mul(blocks).wrapping_add(own);
        if index >= self.tiles {
            return None;
        }
        let (section, index) = self.section_tiles.divide(index);
        let (step, head) = if section == last_section { last } else { usual }.divide(index);
        // The last section ends with its cheapest tiles.
        let tile =
            if (section ^ last_section) % 2 == 0 { from_end(step, tiles_per_head) } else { step };
        let (sequence, head) =
            self.sequence_heads.divide(section.wrapping_mul(usual.value).wrapping_add(head));
        let top = tile.wrapping_mul(rows);
        let key_tiles =
            params.visible_keys(top.wrapping_add(rows), params.keys).div_ceil(KEYS as u32).max(1);
        Some(QueryTile { sequence, head, top, key_tiles })
    }
}
