//! The kernel of the reduction by key.
//!
//! Each warp compacts its heads' keys and its tails' totals in shared memory, so that its stores
//! are coalesced. Only a thread's first total can lack a carry, which is added afterwards. A tile
//! has two statuses, which two warps follow at once: the carry, and the number of heads.

use super::carry::Carry;
use super::tile::{Shape, WarpTile, item_mask, read_items};
use crate::Result;
use crate::common::host::check_len;
use crate::common::look_back::{Epoch, StatusLayout, TileState, with_tile_state};
use crate::common::pack::{clamped, unstage};
use crate::common::{LANES, ThreadIds};
use crate::tuning::{Policy, Tuned};
use kernel_runtime::prelude::*;
use kernel_runtime::storage::{Storage, StorageMut};

/// [`reduce_by_key_into`](super::reduce_by_key_into) with the policies of `U`.
pub fn reduce_by_key_tuned<U: Tuned, K: Pod + PartialEq, V: Pod>(
    stream: &Stream,
    keys: &Buffer<K, impl Storage>,
    values: &Buffer<V, impl Storage>,
    run_keys: &mut Buffer<K, impl StorageMut>,
    totals: &mut Buffer<V, impl StorageMut>,
    count: &mut Buffer<usize, impl StorageMut>,
    op: impl Fn(V, V) -> V + Copy + Send + 'static,
) -> Result<()> {
    check_len("values", values.len(), keys.len())?;
    check_len("count", count.len(), 1)?;
    if keys.is_empty() {
        return stream.fill(count, 0);
    }
    let policy = Policy::for_stream::<U>(stream);
    let (shape, (layout, _)) = (Shape::new::<K, V>(policy), layouts::<V>(policy));
    with_tile_state(stream, shape.tiles(keys.len()) * layout.words, |words, epoch| {
        let call = reduce_runs::<U, K, V>(keys, values, run_keys, totals, count, op, words, epoch);
        stream.launch(shape.grid(keys.len()), call)
    })
}

/// The layouts of the count and of the carry. They have one stride: a tile's first word is its
/// count, and its carry follows.
#[inline(always)]
fn layouts<V>(policy: Policy) -> (StatusLayout, StatusLayout) {
    let stride = (1 + StatusLayout::new(size_of::<V>(), 0).words).max(policy.look_back_span);
    // No device holds 2^48 elements, so a count needs only its low six bytes.
    (StatusLayout::new(size_of::<usize>() - 2, stride), StatusLayout::new(size_of::<V>(), stride))
}

#[kernel(max_threads = U::SM80.threads, min_blocks = U::SM80.blocks)]
fn reduce_runs<U: Tuned, K: Pod + PartialEq, V: Pod>(
    keys: &[K],
    values: &[V],
    run_keys: &[Slot<K>],
    totals: &[Slot<V>],
    count: &Slot<usize>,
    op: impl Fn(V, V) -> V + Copy,
    words: &[Slot<u64>],
    epoch: Epoch,
) {
    let (policy, ThreadIds { block, warp, lane, .. }) =
        (Policy::current::<U>(), ThreadIds::current());
    let shape @ Shape { threads, items, .. } = Shape::new::<K, V>(policy);
    let (memory, carries, flags) =
        (dynamic_shared!(), (shared![V], shared![V; LANES]), shared![u32; LANES]);
    let (warps, warp_heads) = (threads / LANES, shared![usize; LANES]);
    let tile = WarpTile::load(memory, (keys, values), shape);
    let restarts = tile.boundaries & item_mask(items);
    let (heads, tails) = (restarts & tile.valid, tile.boundaries >> 1 & tile.valid);

    // One scan ranks both: the heads in the low half of a word, and the tails in the high half.
    let halves = |word: u32| ((word & 0xFFFF) as usize, (word >> 16) as usize);
    let own_counts = heads.count_ones() | tails.count_ones() << 16;
    let inclusive = crate::warp::inclusive_scan(own_counts, u32::wrapping_add);
    let (first_head, first_tail) = halves(inclusive.wrapping_sub(own_counts));
    let (head_count, tail_count) = halves(warp::shuffle(inclusive, warp::SIZE - 1));
    if lane == 0 {
        warp_heads[warp].set(head_count);
    }

    let mut own = read_items(tile.values, lane, items);
    for item in 1..items {
        unroll!();
        own[item] =
            if restarts & 1 << item == 0 { op(own[item - 1], own[item]) } else { own[item] };
    }
    let carry = Carry::scan_warp(carries, flags, (own[items - 1], restarts != 0), op);
    let has_carry = restarts & 1 == 0;
    let warp_has_carry = warp::ballot(has_carry) & 1 != 0;
    block::sync();

    let (count_layout, carry_layout) = layouts::<V>(policy);
    if warp == warps - 1 {
        let own = if lane < warps { warp_heads[lane].get() as u32 } else { 0 };
        let inclusive = crate::warp::inclusive_scan(own, u32::wrapping_add);
        let in_tile = warp::shuffle(inclusive, warp::SIZE - 1) as usize;
        let before = TileState { words, epoch, layout: count_layout }
            .look_back((block, lane), Some(in_tile), policy.backoff_ns, usize::wrapping_add)
            .unwrap_or(0);
        warp_heads[lane].set(before + inclusive.wrapping_sub(own) as usize);
        if lane == 0 && block + 1 == grid::dim().x as usize {
            let runs = before + in_tile;
            check_room(run_keys.len(), totals.len(), runs);
            count.set(runs);
        }
    }
    if warp == 0 {
        let tile_state = TileState { words: &words[1..], epoch, layout: carry_layout };
        carry.look_back((tile_state, policy.backoff_ns), warps, None, warp_has_carry, op);
    }
    compact(tile.values, &own[..items], tails, first_tail);
    let own = read_items(tile.keys, lane, items);
    warp::sync();
    compact(tile.keys, &own[..items], heads, first_head);
    block::sync();

    if has_carry && tails != 0 {
        let total = &tile.values[first_tail];
        total.set(op(carry.get(op), total.get()));
    }
    warp::sync();
    let heads_before = warp_heads[warp].get();
    let tails_before = heads_before.wrapping_sub(usize::from(warp_has_carry));
    unstage(tile.keys, clamped(run_keys, heads_before, head_count), lane);
    unstage(tile.values, clamped(totals, tails_before, tail_count), lane);
}

/// Writes the items whose bits are set in `kept` to `stage`, from index `first` on.
#[inline(always)]
fn compact<T: Pod>(stage: &[Slot<T>], items: &[T], kept: u32, first: usize) {
    // The clamp lets one bounds check cover every store.
    let (to, mut at) = (&stage[first.min(stage.len() - items.len())..][..items.len()], 0);
    for item in 0..items.len() {
        unroll!();
        if kept & 1 << item != 0 {
            to[at].set(items[item]);
        }
        at += (kept >> item & 1) as usize;
    }
}

#[inline(always)]
fn check_room(keys: usize, totals: usize, runs: usize) {
    assert!(runs <= keys, "`run_keys` has {keys} elements, but it must have at least {runs}");
    assert!(runs <= totals, "`totals` has {totals} elements, but it must have at least {runs}");
}
