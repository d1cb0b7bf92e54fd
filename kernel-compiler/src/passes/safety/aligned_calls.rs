//! Joins the copies that rustc has made of a call that leads to an `.aligned` instruction.
//!
//! Given `if c {..} f(); if c {..}`, rustc may put `f()` into both arms, before LLVM can forbid
//! that. The lanes of a warp would then diverge between two copies, but `.aligned` requires them
//! all to run the same one. The copies have the same callee and source position, and neither
//! follows the other.

use crate::error::Result;
use crate::ir::cfg::{back_edges, split};
use crate::llvm::{Block, Builder, Machine, Module, Value};
use std::collections::HashSet;

pub fn apply(module: &Module, machine: &Machine) -> Result<()> {
    let is_aligned = |call: &Value| {
        call.callee().and_then(Value::assembly).is_some_and(|text| text.contains(".aligned"))
    };
    let mut calls: Vec<_> = module.instructions().filter(is_aligned).collect();
    let (mut leading, mut functions) = (HashSet::new(), Vec::new());
    while let Some(call) = calls.pop() {
        if leading.insert(call.function()) {
            functions.push(call.function());
            calls.extend(call.function().calls());
        }
    }
    for function in functions {
        while let Some(twins) = find_twins(function, &leading) {
            for call in twins {
                split(call);
                split(next(call));
            }
            // No value may cross the new paths in a register.
            machine.run(module, "function(reg2mem)")?;
            join(module, twins);
            machine.run(module, "function(mem2reg)")?;
        }
    }
    Ok(())
}

fn find_twins(function: Value, callees: &HashSet<Value>) -> Option<[Value; 2]> {
    let calls = function.instructions().filter_map(|call| {
        let callee = call.callee().filter(|callee| callees.contains(callee))?;
        Some((call, (callee, call.frames().next()?)))
    });
    let calls: Vec<_> = calls.collect();
    let pairs = calls.iter().enumerate().flat_map(|(at, (later, site))| {
        let same = calls[..at].iter().filter(move |(_, other)| other == site);
        same.map(|(earlier, _)| [*earlier, *later])
    });
    pairs.into_iter().find(|&[a, b]| !leads(a, b) && !leads(b, a))
}

/// Whether `to` can run after `from` without going round a loop.
fn leads(from: Value, to: Value) -> bool {
    let loops = back_edges(from.function());
    let (mut seen, mut pending) = (HashSet::new(), vec![from.block()]);
    while let Some(block) = pending.pop() {
        if seen.insert(block) {
            let forward = |next: &Block| loops.get(next).is_none_or(|ends| !ends.contains(&block));
            pending.extend(block.successors().into_iter().filter(forward));
        }
    }
    seen.contains(&to.block())
}

fn next(call: Value) -> Value {
    let mut rest = call.block().instructions().skip_while(|&other| other != call);
    rest.nth(1).expect("a terminator follows")
}

fn join(module: &Module, twins @ [kept, dropped]: [Value; 2]) {
    let (sources, common) = (twins.map(Value::block), kept.function().add_block());
    let tails = twins.map(|call| split(next(call)));
    sources.into_iter().for_each(|source| source.terminator().set_successor(0, common));

    let builder = Builder::at_end(common, kept);
    let phi_of = |values: [Value; 2]| builder.phi_of(&[0, 1].map(|at| (values[at], sources[at])));
    let flag = module.context.int(1);
    let which = phi_of([flag.constant(1), flag.constant(0)]);
    for (index, (a, b)) in (0..).zip(kept.arguments().into_iter().zip(dropped.arguments())) {
        if a != b {
            kept.set_operand(index, phi_of([a, b]));
        }
    }
    builder.take(kept);
    dropped.replace(kept);
    builder.branch_if(which, tails[0], tails[1]);
}
