//! Computes a loop's values and tests for iterations that have not begun.

use crate::ir::effects::{self, is_pure};
use crate::ir::flow::Loop;
use crate::ir::patterns::{Relation, arithmetic, comparison, edge_conditions};
use crate::llvm::{Block, Builder, Opcode, Predicate, Value};
use crate::passes::optimise::aliasing::is_read_only;
use std::collections::{HashMap, HashSet};

/// A branch that every iteration takes, and that can be tested early.
pub struct Test {
    pub block: Block,
    /// Where it goes if it passes.
    pub next: Block,
    /// How many rounds of tests must pass before its loads are safe.
    pub round: usize,
}

impl Test {
    pub fn edge(&self) -> (Block, Block) {
        (self.block, self.next)
    }
}

/// The one loaded number that a bounds check's index rises with, if nothing else in it varies.
fn gathered(region: &Loop, test: &Test) -> Option<Value> {
    let [(condition, truth)] = edge_conditions(test.block, test.next)?[..] else { return None };
    let (Relation::Less { signed: false, .. }, index, len) = comparison(condition, truth)? else {
        return None;
    };
    rises(region, index).filter(|_| !region.defines(len))?.0
}

/// The load that `value` never falls with, if it varies, and the most that it can be.
fn rises(region: &Loop, value: Value) -> Option<(Option<Value>, u128)> {
    let most =
        u128::MAX >> (128 - Some(value.ty().bits()).filter(|bits| (1..=64).contains(bits))?);
    match (value.opcode(), arithmetic(value)) {
        (Opcode::ZExt, _) => rises(region, value.operand(0)),
        _ if !region.defines(value) => Some((None, value.integer().map_or(most, u128::from))),
        (Opcode::Load, _) => Some((Some(value), most)),
        (Opcode::Add | Opcode::Mul | Opcode::Shl, Some((opcode, a, b))) => {
            let ((first, a), (second, b)) = (rises(region, a)?, rises(region, b)?);
            let result = if opcode == Opcode::Add { a + b } else { a * b };
            (result <= most && first.zip(second).is_none()).then_some((first.or(second), result))
        }
        _ => None,
    }
}

/// `None` if `value` can't be computed for later iterations. Otherwise the round after which its
/// loads are safe, if it has any.
pub fn slice(
    region: &Loop,
    value: Value,
    safe_after: &HashMap<Block, usize>,
) -> Option<Option<usize>> {
    let (mut round, mut seen, mut pending) = (None, HashSet::new(), vec![(value, false)]);
    while let Some((value, is_carried)) = pending.pop() {
        match value.opcode() {
            _ if !region.defines(value) || !seen.insert((value, is_carried)) => {}
            Opcode::Phi if value.block() == region.header => {
                pending.push((value.incoming_from(region.latch), true))
            }
            // A copy of it may have another value.
            Opcode::Freeze => return None,
            _ if is_pure(value) => pending.extend(value.operands().map(|it| (it, is_carried))),
            // A chain of loads can't be run ahead.
            Opcode::Load if !is_carried && value.is_plain() && is_read_only(value.operand(0)) => {
                round = round.max(Some(*safe_after.get(&value.block())?));
                pending.push((value.operand(0), false));
            }
            _ => return None,
        }
    }
    Some(round)
}

/// Computes the loop's values for the coming iterations, and branches on them.
pub struct Lookahead<'a> {
    region: &'a Loop,
    pub block: Block,
    values: HashMap<(Value, usize), Value>,
    /// The blocks that branch away.
    pub exits: Vec<Block>,
}

impl<'a> Lookahead<'a> {
    /// The header's `phis` have the `values` in the first iteration.
    pub fn new(region: &'a Loop, block: Block, phis: &[Value], values: &[Value]) -> Self {
        let values = phis.iter().zip(values).map(|(&phi, &value)| ((phi, 0), value)).collect();
        Self { region, block, values, exits: Vec::new() }
    }

    pub fn builder(&self) -> Builder {
        Builder::at_end(self.block, self.region.latch.terminator())
    }

    pub fn value(&mut self, value: Value, iteration: usize) -> Value {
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

    pub fn fails(&mut self, test: &Test, iteration: usize) -> Value {
        let condition = self.value(test.block.terminator().operand(0), iteration);
        if test.block.successors()[0] == test.next {
            self.builder().not(condition)
        } else {
            condition
        }
    }

    /// Whether `test` fails in each of `count` iterations, or in as few as stand for them all.
    pub fn all_fail(&mut self, test: &Test, count: usize) -> Vec<Value> {
        let Some(load) = gathered(self.region, test) else {
            return (0..count).map(|iteration| self.fails(test, iteration)).collect();
        };
        // The iteration after the last stands for the one with the greatest index.
        if !self.values.contains_key(&(load, count)) {
            let all = Vec::from_iter((0..count).map(|iteration| self.value(load, iteration)));
            let builder = self.builder();
            let greater = |a, b| builder.select(builder.compare(Predicate::Ugt, a, b), a, b);
            self.values.extend(all.into_iter().reduce(greater).map(|most| ((load, count), most)));
        }
        vec![self.fails(test, count)]
    }

    /// Goes on in a new block if nothing `fails`.
    pub fn branch(&mut self, fails: Vec<Value>, otherwise: Block) {
        let builder = self.builder();
        let any = fails.into_iter().reduce(|a, b| effects::either(&builder, a, b));
        self.exits.push(self.block);
        self.block = self.region.latch.terminator().function().add_block();
        builder.branch_if(any.expect("a round has tests"), otherwise, self.block);
    }
}
