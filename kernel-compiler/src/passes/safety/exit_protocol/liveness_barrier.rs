//! Removes the liveness barriers that every thread is sure to reach.
//!
//! A warpgroup's instruction may wait for ever for a warp that has panicked. So the runtime puts a
//! liveness barrier ahead of each, which no thread passes unless all 128 are there. It is needed
//! only where a thread can exit on its way from the last one.

use crate::ir::entry;
use crate::llvm::{Module, Value};
use crate::passes::safety::liveness::{Exits, Liveness, text_of};
use kernel_image::contract::ptx::LIVENESS_BARRIER;

pub fn is_liveness_barrier(instruction: Value) -> bool {
    text_of(instruction).is_some_and(|text| text.starts_with(LIVENESS_BARRIER))
}

pub fn prune(module: &Module) {
    let entry = entry::of(module);
    let (exits, calls) =
        (Exits::of(entry), entry.instructions().filter(|&it| is_liveness_barrier(it)));
    let needless =
        calls.filter(|&call| exits.before(call, is_liveness_barrier) != Liveness::MayHaveExited);
    needless.collect::<Vec<_>>().into_iter().for_each(Value::erase);
}
