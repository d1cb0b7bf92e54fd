//! Removes the roll calls that no thread can miss.
//!
//! A warpgroup's instruction may wait for ever for a warp that has panicked. So the runtime puts a
//! roll call ahead of each, which no thread passes unless all 128 are there. It is needed only
//! where a thread can end on its way from the last one.

use crate::ir::entry;
use crate::llvm::{Module, Value};
use crate::passes::safety::liveness::{Exits, Since, text_of};
use kernel_image::contract::ptx::LIVENESS_BARRIER;

pub fn is_roll_call(instruction: Value) -> bool {
    text_of(instruction).is_some_and(|text| text.starts_with(LIVENESS_BARRIER))
}

pub fn prune(module: &Module) {
    let entry = entry::of(module);
    let (exits, calls) = (Exits::of(entry), entry.instructions().filter(|&it| is_roll_call(it)));
    let needless = calls.filter(|&call| exits.before(call, is_roll_call) != Since::MayHaveEnded);
    needless.collect::<Vec<_>>().into_iter().for_each(Value::erase);
}
