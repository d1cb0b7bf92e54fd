//! Tests a run of bounds and overflow checks at once, ahead of the work between them.
//!
//! A GPU hides latency by issuing loads together, and no load can pass the branch of a check. So
//! where straight-line code has several checks that need no loaded value, one branch now guards
//! all of it. The old code remains on the failing side, where it does what comes before the first
//! check that fails, and then panics.

use crate::ir::effects::{self, is_hint, is_pure};
use crate::llvm::{Block, Builder, Module, Opcode, Value};
use std::collections::{HashMap, HashSet};

/// Each index that is computed early holds its registers for longer.
const MOST_IN_A_RUN: usize = 16;

/// A block that ends by branching to a panic or going on.
#[derive(Clone)]
pub struct Check {
    pub block: Block,
    /// Which successor panics: 0 if the condition is true then.
    failing: usize,
    pub next: Block,
    /// The condition, and what the panic's blocks use.
    inputs: Vec<Value>,
}

impl Check {
    pub fn of(block: Block) -> Option<Self> {
        let (branch, successors) = (block.terminator(), block.successors());
        if branch.opcode() != Opcode::Br || successors.len() != 2 {
            return None;
        }
        let (failing, region) = match [0, 1].map(|side| effects::panic_region(successors[side])) {
            [Some(region), None] => (0, region),
            [None, Some(region)] => (1, region),
            _ => return None,
        };
        let mut inputs = vec![branch.operand(0)];
        for instruction in region.iter().flat_map(|block| block.instructions()) {
            if instruction.opcode() == Opcode::Phi {
                let edges = instruction
                    .incoming()
                    .filter(|(_, from)| *from == block || region.contains(from));
                inputs.extend(edges.map(|(value, _)| value));
            } else {
                inputs.extend(instruction.operands());
            }
        }
        Some(Self { block, failing, next: successors[1 - failing], inputs })
    }
}

pub fn merge(module: &Module) {
    for function in module.functions() {
        let mut done = HashSet::new();
        for block in function.blocks() {
            let mut start =
                Check::of(block).filter(|_| !done.contains(&block) && !continues_a_run(block));
            while let Some(first) = start {
                let (run, early) = extend(first);
                done.extend(run.iter().map(|check| check.block));
                let next = run[run.len() - 1].next;
                start = Check::of(next).filter(|_| next.predecessors().len() == 1);
                if run.len() > 1 {
                    rewrite(&run, &early);
                }
            }
        }
    }
}

fn continues_a_run(block: Block) -> bool {
    matches!(block.predecessors()[..], [only] if Check::of(only).is_some())
}

/// The longest run from `first`, and the instructions that must move ahead of it.
fn extend(first: Check) -> (Vec<Check>, HashSet<Value>) {
    let (mut run, mut early, mut later) = (vec![first], HashSet::new(), HashSet::new());
    while run.len() < MOST_IN_A_RUN {
        let block = run[run.len() - 1].next;
        if block.predecessors().len() != 1 || !block.instructions().all(may_be_copied) {
            break;
        }
        let Some(check) = Check::of(block) else { break };
        later.insert(block);
        let (mut needed, mut pending) = (HashSet::new(), check.inputs.clone());
        while let Some(value) = pending.pop() {
            if value.is_instruction() && later.contains(&value.block()) && needed.insert(value) {
                pending.extend(value.operands());
            }
        }
        if !needed.iter().all(|&instruction| is_pure(instruction)) {
            break;
        }
        early.extend(needed);
        run.push(check);
    }
    (run, early)
}

/// Barriers and warp operations must stay in one place, for all their threads to meet there.
fn may_be_copied(instruction: Value) -> bool {
    match instruction.opcode() {
        Opcode::Call => is_pure(instruction) || is_hint(instruction),
        Opcode::Load | Opcode::Store => instruction.is_plain(),
        Opcode::Fence
        | Opcode::AtomicCmpXchg
        | Opcode::AtomicRMW
        | Opcode::Unknown
        | Opcode::Phi
        | Opcode::Alloca => false,
        _ => true,
    }
}

fn rewrite(run: &[Check], early: &HashSet<Value>) {
    let (first, last) = (&run[0], &run[run.len() - 1]);
    let (branch, function) = (first.block.terminator(), first.block.terminator().function());
    let (fast, slow, never) = (function.add_block(), function.add_block(), function.add_block());

    let (ahead, passing) = (Builder::before(branch), Builder::at_end(fast, branch));
    let work: Vec<_> = run[1..].iter().flat_map(|check| check.block.instructions()).collect();
    let writes = work
        .iter()
        .any(|&part| part.opcode() == Opcode::Store && !effects::is_shared(part.operand(1)));
    let mut copies = HashMap::new();
    for instruction in work.into_iter().filter(|&part| part != part.block().terminator()) {
        if early.contains(&instruction) {
            ahead.take(instruction);
            continue;
        }
        // Without a write that outlasts the block, nothing can tell that the work was skipped.
        if writes {
            let copied = |operand| copies.get(&operand).copied().unwrap_or(operand);
            let copy = Builder::before(instruction).copy(instruction, copied);
            copies.insert(instruction, copy);
        }
        passing.take(instruction);
    }
    let fails = run.iter().map(|check| {
        let condition = check.block.terminator().operand(0);
        if check.failing == 0 { condition } else { ahead.not(condition) }
    });
    let any = fails.reduce(|a, b| effects::either(&ahead, a, b)).expect("a run has checks");

    passing.branch(last.next);
    last.next.rename_predecessor(last.block, fast);
    last.block.terminator().set_successor(1 - last.failing as u32, never);
    Builder::at_end(never, branch).unreachable();

    first.block.successors()[first.failing].rename_predecessor(first.block, slow);
    Builder::at_end(slow, branch).take(branch);
    Builder::at_end(first.block, branch).branch_if(any, slow, fast);
}
