//! Unrolls a loop whose checks are on loaded indices, and tests several iterations at once.
//!
//! No load can pass the branch of a check, so such a loop has one gather in flight. A new loop now
//! runs ahead of it, which loads the indices of several iterations, tests them all, and then does
//! those iterations with no checks. When too few are left or a test fails, it hands over to the old
//! loop, which has done nothing twice and so panics as it always did.

use crate::kernel::aliasing::is_read_only;
use crate::kernel::cfg;
use crate::kernel::checks::Check;
use crate::kernel::effects::{self, is_pure};
use crate::kernel::flow::{Flow, Loop};
use crate::kernel::patterns::edge_conditions;
use crate::llvm::{Block, Builder, Opcode, Value};
use std::collections::{HashMap, HashSet};

const ITERATIONS: usize = 4;
const MAX_INSTRUCTIONS: usize = 120;

/// A branch that every iteration takes, and that can be tested early.
struct Test {
    block: Block,
    /// Where it goes if it passes.
    next: Block,
    /// How many rounds of tests must pass before its loads are safe.
    level: usize,
}

pub fn apply(flow: &Flow, region: &Loop) {
    let Some((exit, checks)) = find_tests(flow, region) else { return };
    let (function, model) = (region.latch.terminator().function(), region.latch.terminator());
    let (header, handover) = (function.add_block(), function.add_block());
    let old_phis: Vec<_> = region.header.phis().collect();
    let new_phi = |old: &Value| {
        let start = (old.incoming_from(region.preheader), region.preheader);
        Builder::at_end(header, model).choose(&[start])
    };
    let phis: Vec<_> = old_phis.iter().map(new_phi).collect();

    let mut early = Early { region, model, block: header, values: HashMap::new() };
    early.values.extend(old_phis.iter().zip(&phis).map(|(&old, &new)| ((old, 0), new)));
    let levels = checks.iter().map(|it| it.level).max().unwrap_or(0);
    for level in 0..=levels {
        let mut tests = Vec::new();
        for iteration in 0..ITERATIONS {
            tests.extend(
                checks.iter().filter(|it| level > 0 && it.level == level).map(|it| (it, iteration)),
            );
            // The last iteration keeps its own exit, unless that comes before its work.
            let is_needed = iteration + 1 < ITERATIONS || exit.block != region.latch;
            tests.extend((level == 0 && is_needed).then_some((&exit, iteration)));
        }
        if !tests.is_empty() {
            early.branch(&tests, handover);
        }
    }

    let (mut from, mut inputs) = (early.block, phis.clone());
    let mut copies = Vec::new();
    for iteration in 0..ITERATIONS {
        let copy = cfg::copy(&region.blocks);
        let start = copy.block(region.header);
        match copies.last() {
            Some(&(previous, _)) => cfg::redirect(from, previous, start),
            None => Builder::at_end(from, model).branch(start),
        }
        let next = |phi: &Value| {
            let next = phi.incoming_from(region.latch);
            old_phis.iter().position(|&it| it == next).map_or(copy.value(next), |at| inputs[at])
        };
        let outputs = old_phis.iter().map(next).collect();
        old_phis.iter().zip(&inputs).for_each(|(&old, &input)| copy.value(old).replace(input));
        let keeps_exit = iteration + 1 == ITERATIONS && exit.block == region.latch;
        let tested = checks.iter().chain((!keeps_exit).then_some(&exit));
        let folds = Vec::from_iter(tested.map(|it| (copy.block(it.block), copy.block(it.next))));
        (from, inputs) = (copy.block(region.latch), outputs);
        copies.push((start, folds));
    }
    for (block, next) in copies.iter().flat_map(|it| &it.1) {
        // A latch leads to the next copy by now.
        let stays = |it: &Block| it == next || copies.iter().any(|copy| copy.0 == *it);
        cfg::fold_branch(
            *block,
            block.successors().into_iter().find(stays).expect("it had that edge"),
        );
    }
    cfg::redirect(from, copies[ITERATIONS - 1].0, header);
    phis.iter().zip(inputs).for_each(|(phi, next)| phi.add_incoming(next, from));

    cfg::redirect(region.preheader, region.header, header);
    Builder::at_end(handover, model).branch(region.header);
    for (old, new) in old_phis.into_iter().zip(phis) {
        let index = old.incoming().position(|edge| edge.1 == region.preheader);
        old.set_operand(index.expect("the preheader is a predecessor") as u32, new);
    }
    region.header.rename_predecessor(region.preheader, handover);
    for latch in [from, region.latch] {
        Value::set_loop_property(&[latch.terminator()], "llvm.loop.unroll.disable", None);
    }
}

/// The loop's one exit, and the checks that are worth testing early.
fn find_tests(flow: &Flow, region: &Loop) -> Option<(Test, Vec<Test>)> {
    let is_small = region.instructions().count() <= MAX_INSTRUCTIONS;
    if !is_small || region.latch.terminator().has_loop_property("llvm.loop.unroll") {
        return None;
    }
    let (mut exit, mut checks) = (None, Vec::<Test>::new());
    // The round of tests after which each block's loads are safe.
    let (mut safe_after, mut level) = (HashMap::new(), Some(0));
    for &block in &region.blocks {
        let is_always_run = flow.dominates(block, region.latch);
        safe_after.extend(level.filter(|_| is_always_run).map(|level| (block, level)));
        let successors = block.successors();
        if successors.iter().all(|&it| region.contains(it)) {
            continue;
        }
        let next = successors.into_iter().find(|&it| region.contains(it))?;
        edge_conditions(block, next)?;
        let needs = is_always_run
            .then(|| slice(region, block.terminator().operand(0), &safe_after))
            .flatten();
        match (Check::of(block), needs) {
            (None, Some(None)) if exit.is_none() => exit = Some(Test { block, next, level: 0 }),
            (None, _) => return None,
            (Some(_), Some(loads)) => {
                let own = loads.unwrap_or(0) + 1;
                checks.push(Test { block, next, level: own });
                level = level.map(|level| level.max(own));
            }
            (Some(_), None) if is_always_run => level = None,
            (Some(_), None) => {}
        }
    }
    let loads_later = |it: Value| {
        it.opcode() == Opcode::Load
            && checks.iter().any(|check| flow.dominates(check.next, it.block()))
    };
    let is_worth_it = region.instructions().any(loads_later);
    Some((exit?, checks)).filter(|_| is_worth_it)
}

/// `None` if `value` can't be computed for later iterations. Otherwise the round after which its
/// loads are safe, if it has any.
fn slice(region: &Loop, value: Value, safe_after: &HashMap<Block, usize>) -> Option<Option<usize>> {
    let (mut level, mut seen, mut pending) = (None, HashSet::new(), vec![(value, false)]);
    while let Some((value, is_carried)) = pending.pop() {
        match value.opcode() {
            _ if !region.defines(value) || !seen.insert((value, is_carried)) => {}
            Opcode::Phi if value.block() == region.header => {
                pending.push((value.incoming_from(region.latch), true))
            }
            Opcode::Freeze => return None,
            _ if is_pure(value) => pending.extend(value.operands().map(|it| (it, is_carried))),
            // A chain of loads can't be run ahead.
            Opcode::Load if !is_carried && value.is_plain() && is_read_only(value.operand(0)) => {
                level = level.max(Some(*safe_after.get(&value.block())?));
                pending.push((value.operand(0), false));
            }
            _ => return None,
        }
    }
    Some(level)
}

/// Computes the loop's values for the coming iterations.
struct Early<'a> {
    region: &'a Loop,
    model: Value,
    block: Block,
    values: HashMap<(Value, usize), Value>,
}

impl Early<'_> {
    fn value(&mut self, value: Value, iteration: usize) -> Value {
        if !self.region.defines(value) {
            return value;
        } else if let Some(&known) = self.values.get(&(value, iteration)) {
            return known;
        } else if value.opcode() == Opcode::Phi {
            return self.value(value.incoming_from(self.region.latch), iteration - 1);
        }
        let operands: HashMap<_, _> =
            value.operands().map(|it| (it, self.value(it, iteration))).collect();
        let copy = Builder::at_end(self.block, value).copy(value, |it| operands[&it]);
        self.values.insert((value, iteration), copy);
        copy
    }

    /// Goes on in a new block if all the tests pass.
    fn branch(&mut self, tests: &[(&Test, usize)], otherwise: Block) {
        let conditions = tests.iter().map(|&(test, iteration)| {
            (
                self.value(test.block.terminator().operand(0), iteration),
                test.block.successors()[0] == test.next,
            )
        });
        let (conditions, builder) =
            (Vec::from_iter(conditions), Builder::at_end(self.block, self.model));
        let fails =
            conditions.into_iter().map(|(it, passes)| if passes { builder.not(it) } else { it });
        // A later test may be poison where an earlier one fails.
        let any = fails.reduce(|a, b| effects::either(&builder, a, b)).expect("a round has tests");
        self.block = self.model.function().add_block();
        builder.branch_if(any, otherwise, self.block);
    }
}
