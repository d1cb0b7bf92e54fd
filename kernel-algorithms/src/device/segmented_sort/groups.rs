//! The kernel that sorts every segment of at most one tile, and every piece of a longer one.

use super::classify::{Entry, Extent, Lists, PIECES, Piece, rounds_for};
use super::tile::{Data, Group, Shape, Tile};
use super::{Inputs, Outputs};
use crate::common::ThreadIds;
use crate::tuning::{Policy, Tuned};
use crate::{Key, Order, Result};
use kernel_runtime::prelude::*;

pub(super) fn queue<U: Tuned, K: Key, V: Pod, const PAIRS: bool>(
    stream: &Stream,
    input: Inputs<'_, K, V>,
    output: &mut Outputs<'_, K, V>,
    spare: &mut Outputs<'_, K, V>,
    lists: &Lists,
    order: Order,
) -> Result<()> {
    let shape = Shape::new::<K, V, PAIRS>(Policy::for_stream::<U>(stream));
    let Extent { keys, segments } = lists.extent;
    let call = sort_groups::<U, K, V, PAIRS>(
        (&input.0, &input.1),
        (&mut output.0, &mut output.1),
        (&mut spare.0, &mut spare.1),
        (&lists.counts, &lists.entries, &lists.pieces),
        lists.extent,
        order.flip(),
    );
    // A segment takes less than twice its keys' share of a block, or else one thread.
    let blocks = (2 * keys).div_ceil(shape.len()) + segments.div_ceil(shape.threads);
    stream.launch(shape.resident(stream, &call, blocks)?, call)
}

/// If `input` is empty, it sorts `output` in place. A piece goes to whichever of `output` and
/// `spare` makes its segment's last round of merging end in `output`.
#[kernel(max_threads = U::SM80.threads, min_blocks = U::SM80.blocks)]
fn sort_groups<U: Tuned, K: Key, V: Pod, const PAIRS: bool>(
    input: (&[K], &[V]),
    output: (&[Slot<K>], &[Slot<V>]),
    spare: (&[Slot<K>], &[Slot<V>]),
    (counts, entries, pieces): (&[usize], &[u64], &[Piece]),
    extent: Extent,
    flip: K::Bits,
) {
    let (memory, ThreadIds { block, thread, .. }) = (dynamic_shared!(), ThreadIds::current());
    let tile = Tile::<K, V, PAIRS>::new(memory, Policy::current::<U>(), flip);
    let shape = tile.shape;

    // The blocks take turns through the batches of all lists, from the pieces down to class 0.
    let mut batch = block;
    for list in (0..=shape.classes()).rev() {
        unroll!(1);
        let (is_pieces, class) = (list == shape.classes(), list.min(shape.classes() - 1));
        let (count, first) =
            (counts[if is_pieces { PIECES } else { list }], extent.list_start(list, shape));
        let batches = (count << class).div_ceil(shape.threads);
        while batch < batches {
            unroll!(1);
            let (segment, to): (_, Data<'_, K, V>) = if is_pieces {
                let [start, len, index] = pieces[batch];
                let skipped = index * shape.len();
                let piece = Entry::new(start + skipped, (len - skipped).min(shape.len()));
                (piece, if rounds_for(len, shape) % 2 == 1 { spare } else { output })
            } else {
                let at = (batch * shape.threads + thread) >> class;
                (Entry(if at < count { entries[first + at] } else { 0 }), output)
            };
            let group = Group { segment, class: class as u32 };
            let items = if input.0.is_empty() {
                tile.load(group, output.0, output.1)
            } else {
                tile.load(group, input.0, input.1)
            };
            tile.sort(group, items, to);
            batch += grid::dim().x as usize;
        }
        batch -= batches;
    }
}
