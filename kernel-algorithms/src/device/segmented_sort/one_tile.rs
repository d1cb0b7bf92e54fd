//! A stable sort of a few pairs in a single launch, as one segment that needs no list.

use super::classify::Entry;
use super::tile::{Group, Shape, Tile};
use crate::common::ThreadIds;
use crate::tuning::{OneTile, Policy, Tuned};
use crate::{Key, Order, Result};
use kernel_runtime::prelude::*;
use kernel_runtime::storage::StorageMut;

/// The most pairs that [`sort`] takes.
pub(crate) fn capacity<K: Key, V: Pod>(stream: &Stream) -> usize {
    Shape::new::<K, V, true>(Policy::for_stream::<OneTile>(stream)).len()
}

/// The buffers must have the same length, from 1 to [`capacity`].
pub(crate) fn sort<K: Key, V: Pod>(
    stream: &Stream,
    keys: &mut Buffer<K, impl StorageMut>,
    values: &mut Buffer<V, impl StorageMut>,
    order: Order,
) -> Result<()> {
    let shape = Shape::new::<K, V, true>(Policy::for_stream::<OneTile>(stream));
    let class = shape.class_of(keys.len());
    let grid = Grid::new(1, (1_u32 << class).max(warp::SIZE)).with_shared(shape.shared_bytes);
    stream.launch(grid, sort_one_tile::<K, V>(keys, values, class, order.flip()))
}

#[kernel(max_threads = OneTile::SM80.threads)]
fn sort_one_tile<K: Key, V: Pod>(keys: &[Slot<K>], values: &[Slot<V>], class: u32, flip: K::Bits) {
    let memory = dynamic_shared!();
    let tile = Tile::<K, V, true>::new(memory, Policy::current::<OneTile>(), flip);
    let len = if ThreadIds::current().thread >> class == 0 { keys.len() } else { 0 };
    let group = Group { segment: Entry::new(0, len), class };
    tile.sort(group, tile.load(group, keys, values), (keys, values));
}
