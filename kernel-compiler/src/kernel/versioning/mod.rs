//! Takes checks out of the code that runs, without changing what a failing one does.
//!
//! Each pass copies a region, removes checks from one copy, and chooses that copy where a test
//! shows that they would pass. The other copy is the code as it was, so a panic has the same index
//! and follows the same writes.

mod back_edges;
mod batch;
mod launch;
mod loops;
mod narrow;
mod plan;
mod precondition;
mod streams;

use super::flow::{Flow, Loop};
use super::{effects, entry};
use crate::llvm::{Block, Machine, Module, Value};
use kernel_image::precondition::Precondition;

/// The most instructions in a loop that is copied, and that a function's loops may grow by.
const MAX_LOOP: usize = 600;
const MAX_GROWTH: usize = 2400;

const CANONICAL: &str = "loop-simplify,lcssa";

/// `has_host` says whether our runtime launches the entry, and can pass it one more parameter.
pub fn apply(
    module: &Module,
    machine: &Machine,
    has_host: bool,
) -> Result<Option<Precondition>, String> {
    let functions = || module.functions().filter(|it| !it.is_declaration());
    for function in functions() {
        if let Some(flow) = Flow::of(function).filter(|it| !it.loops.is_empty()) {
            flow.loops.iter().for_each(back_edges::simplify);
            machine.run_on(function, "instsimplify,loop-simplify")?;
        }
    }
    let precondition = has_host.then(|| launch::apply(module)).flatten();
    for function in functions() {
        let has_copy = precondition.is_some() && entry::is_entry(function);
        let cleanup = if has_copy {
            "simplifycfg,early-cse,instcombine<no-verify-fixpoint>,loop-mssa(licm),"
        } else {
            ""
        };
        machine.run_on(function, &format!("{cleanup}{CANONICAL}"))?;
        let checked = has_copy.then(|| launch::checked_copy(function)).flatten();
        version_loops(module, function, checked);
    }
    Ok(precondition)
}

/// `checked` starts code that is left as it is.
fn version_loops(module: &Module, function: Value, checked: Option<Block>) {
    let (mut checked, mut budget) = (Vec::from_iter(checked), MAX_GROWTH);
    let mut tried = Vec::new();
    // Threads of a warp may choose different copies, and they must meet at the same barriers.
    let may_copy = |flow: &Flow, it: &Loop, checked: &[Block]| {
        !checked.iter().any(|&start| flow.dominates(start, it.header))
            && it.instructions().all(effects::may_diverge)
    };
    // From the outside in: an inner loop's limits may vary in the loop around it.
    loop {
        let Some(flow) = Flow::of(function) else { return };
        let untried = flow.loops.iter().filter(|it| !tried.contains(&it.header));
        let Some(depth) = untried.clone().map(|it| it.depth).min() else { break };
        for region in untried.filter(|it| it.depth == depth).collect::<Vec<_>>() {
            tried.push(region.header);
            let size = region.instructions().count();
            if size <= MAX_LOOP.min(budget)
                && may_copy(&flow, region, &checked)
                && let Some(header) = loops::apply(module, &flow, region)
            {
                checked.push(header);
                budget -= size;
            }
        }
    }
    let Some(flow) = Flow::of(function) else { return };
    let innermost =
        flow.loops.iter().filter(|it| flow.is_innermost(it) && may_copy(&flow, it, &checked));
    innermost.take(8).for_each(|region| batch::apply(&flow, region));
}
