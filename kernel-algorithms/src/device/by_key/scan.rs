//! The kernel of the scans by key.
//!
//! An inclusive scan restarts at each head, with the head's value. An exclusive one restarts at
//! each tail, with `init` in place of the tail's value, which no output needs.

use super::carry::Carry;
use super::tile::{Shape, WarpTile, item_mask, read_items, write_items};
use crate::Result;
use crate::common::host::check_len;
use crate::common::look_back::{Epoch, StatusLayout, TileState, with_tile_state};
use crate::common::pack::{clamped, unstage};
use crate::common::{LANES, ThreadIds};
use crate::tuning::{Policy, Tuned};
use kernel_runtime::prelude::*;
use kernel_runtime::storage::{Storage, StorageMut};

/// Either scan by key, with the policies of `U`. An inclusive scan ignores `init`.
pub fn scan_by_key_tuned<U: Tuned, K: Pod + PartialEq, V: Pod + Send, const EXCLUSIVE: bool>(
    stream: &Stream,
    keys: &Buffer<K, impl Storage>,
    values: &Buffer<V, impl Storage>,
    output: &mut Buffer<V, impl StorageMut>,
    init: V,
    op: impl Fn(V, V) -> V + Copy + Send + 'static,
) -> Result<()> {
    check_len("values", values.len(), keys.len())?;
    check_len("output", output.len(), keys.len())?;
    let policy = Policy::for_stream::<U>(stream);
    let shape = Shape::new::<K, V>(policy);
    with_tile_state(stream, shape.tiles(keys.len()) * layout::<V>(policy).words, |words, epoch| {
        let call = scan_runs::<U, K, V, EXCLUSIVE>(keys, values, output, init, op, words, epoch);
        stream.launch(shape.grid(keys.len()), call)
    })
}

#[inline(always)]
fn layout<V>(policy: Policy) -> StatusLayout {
    StatusLayout::new(size_of::<V>(), policy.look_back_span)
}

#[kernel(max_threads = U::SM80.threads, min_blocks = U::SM80.blocks)]
fn scan_runs<U: Tuned, K: Pod + PartialEq, V: Pod, const EXCLUSIVE: bool>(
    keys: &[K],
    values: &[V],
    output: &[Slot<V>],
    init: V,
    op: impl Fn(V, V) -> V + Copy,
    words: &[Slot<u64>],
    epoch: Epoch,
) {
    let (policy, ThreadIds { warp, lane, .. }) = (Policy::current::<U>(), ThreadIds::current());
    let shape @ Shape { threads, items, .. } = Shape::new::<K, V>(policy);
    let (memory, totals, flags) =
        (dynamic_shared!(), (shared![V], shared![V; LANES]), shared![u32; LANES]);
    let tile = WarpTile::load(memory, (keys, values), shape);
    let restarts = tile.boundaries >> u32::from(EXCLUSIVE) & item_mask(items);
    let restart = |value| if EXCLUSIVE { init } else { value };
    let step = |total, value, item: usize| {
        if restarts & 1 << item != 0 { restart(value) } else { op(total, value) }
    };

    let own = read_items(tile.values, lane, items);
    let mut total = if restarts & 1 != 0 { restart(own[0]) } else { own[0] };
    for item in 1..items {
        unroll!();
        total = step(total, own[item], item);
    }
    let carry = Carry::scan_warp(totals, flags, (total, restarts != 0), op);
    block::sync();

    let has_carry = EXCLUSIVE || restarts & 1 == 0;
    if warp == 0 {
        let tile_state = TileState { words, epoch, layout: layout::<V>(policy) };
        let (seed, is_needed) = (EXCLUSIVE.then_some(init), warp::ballot(has_carry) & 1 != 0);
        carry.look_back((tile_state, policy.backoff_ns), threads / LANES, seed, is_needed, op);
    }
    block::sync();

    let mut total = if has_carry { carry.get(op) } else { init };
    let mut own = read_items(tile.values, lane, items);
    for item in 0..items {
        unroll!();
        let previous = total;
        total = step(total, own[item], item);
        own[item] = if EXCLUSIVE { previous } else { total };
    }
    write_items(tile.values, lane, &own[..items]);
    warp::sync();
    unstage(tile.values, clamped(output, tile.first, LANES * items), lane);
}
