//! Loop and kernel versioning: removes checks from the hot path, without changing what a failing
//! one does.
//!
//! Each pass copies a region, removes checks from one copy, and chooses that copy where a test
//! shows that they would pass. The other copy is the code as it was, so a panic has the same index
//! and follows the same writes.

mod back_edges;
mod batch;
mod launch;
mod lookahead;
mod loops;
mod narrow;
mod plan;
mod precondition;
pub mod split;
mod strides;
#[cfg(test)]
mod tests;

use super::checks::Check;
use super::prover::symbols::Tightness;
use crate::error::Result;
use crate::ir::flow::{Flow, Loop};
use crate::ir::{effects, entry};
use crate::llvm::{Block, Machine, Module, Value};
use kernel_image::precondition::Precondition;

/// The most instructions in a loop that is copied, and that a function's loops may grow by.
const MAX_LOOP: usize = 600;
const MAX_GROWTH: usize = 2400;

/// The most loops of a function that are unrolled.
const MAX_BATCHED: usize = 8;

const CANONICAL: &str = "loop-simplify,lcssa";

/// `can_version_launch` says whether our runtime launches the entry, and can pass it one more parameter.
pub fn apply(
    module: &Module,
    machine: &Machine,
    can_version_launch: bool,
) -> Result<Option<Precondition>> {
    let functions = || module.functions().filter(|it| !it.is_declaration());
    for function in functions() {
        if let Some(flow) = Flow::of(function).filter(|it| !it.loops.is_empty()) {
            flow.loops.iter().for_each(back_edges::simplify);
            machine.run_on(function, "instsimplify,loop-simplify")?;
        }
    }
    let precondition = can_version_launch.then(|| launch::apply(module)).flatten();
    for function in functions() {
        let has_copy = precondition.is_some() && entry::is_entry(function);
        let cleanup = if has_copy {
            "simplifycfg,early-cse,instcombine<no-verify-fixpoint>,loop-mssa(licm),\
             simplifycfg<bonus-inst-threshold=8>,"
        } else {
            ""
        };
        machine.run_on(function, &format!("{cleanup}{CANONICAL}"))?;
        let checked = has_copy.then(|| launch::checked_copy(function)).flatten();
        version_loops(module, machine, function, checked)?;
    }
    Ok(precondition)
}

/// `checked` starts code that is left as it is.
fn version_loops(
    module: &Module,
    machine: &Machine,
    function: Value,
    checked: Option<Block>,
) -> Result<()> {
    let (mut checked, mut budget) = (Vec::from_iter(checked), MAX_GROWTH);
    // Threads of a warp may choose different copies, and they must meet at the same barriers.
    let may_copy = |flow: &Flow, it: &Loop, checked: &[Block]| {
        !checked.iter().any(|&start| flow.dominates(start, it.header))
            && it.instructions().all(effects::may_diverge)
    };
    let mut version = |flow: &Flow, region: &Loop, checked: &[Block], limit| {
        let size = region.instructions().count();
        let has_checks = region.blocks.iter().any(|&block| Check::of(block).is_some());
        let fits = size <= MAX_LOOP.min(budget) && region.preheader.successors().len() == 1;
        let header = (has_checks && fits && may_copy(flow, region, checked))
            .then(|| loops::apply(module, flow, region, limit))??;
        budget -= size;
        Some(header)
    };
    let Some(mut flow) = Flow::of(function) else { return Ok(()) };
    // From the outside in, since an inner loop's limits may vary in the loop around it. Last come
    // tables that are indexed by a byte or the like, which are often long enough for any.
    let depths = flow.loops.iter().map(|it| it.depth + 1).max().unwrap_or(0);
    for depth in (0..depths).map(Some).chain([None]) {
        let mut has_changed = false;
        for region in flow
            .loops
            .iter()
            .filter(|it| depth.map_or(flow.is_innermost(it), |depth| it.depth == depth))
        {
            let limit = if depth.is_some() { Tightness::Doubtful } else { Tightness::ByType };
            let copy = version(&flow, region, &checked, limit);
            has_changed |= copy.is_some();
            checked.extend(copy.filter(|_| depth.is_some()));
        }
        if has_changed {
            machine.run_on(function, CANONICAL)?;
        }
        let Some(next) = Flow::of(function) else { return Ok(()) };
        flow = next;
    }
    let innermost =
        flow.loops.iter().filter(|it| flow.is_innermost(it) && may_copy(&flow, it, &checked));
    innermost.take(MAX_BATCHED).for_each(|region| batch::apply(&flow, region));
    Ok(())
}
