//! Chooses what a fast copy leaves out or narrows.
//!
//! One assumption that fails sends the whole region to its checked copy. So an assumption is
//! accepted only where a correct program is likely to meet it: for a check whose bound is tight,
//! and for a value that serves as an index. Other values are narrowed if that adds no assumption.

use super::narrow::Narrowing;
use super::precondition::Precondition;
use crate::ir::flow::Flow;
use crate::ir::parameters;
use crate::ir::patterns::{
    Relation, arithmetic, clamp, comparison, edge_conditions, integer_bits, intrinsic,
};
use crate::llvm::{Block, Opcode, Value};
use crate::passes::optimise::checks::Check;
use crate::passes::optimise::prover::polynomial::{Interval, Polynomial};
use crate::passes::optimise::prover::symbols::{Assumptions, Tightness};
use crate::passes::optimise::prover::{Prover, Region};
use kernel_image::precondition::{MAX_DIVISORS, Reciprocal};
use std::collections::{HashMap, HashSet};

const NATURAL: Interval = Interval(0, Interval::I32.1);
const U32: Interval = Interval::of_type(32, false);

/// Which assumptions may be added to the precondition in order to narrow a value.
#[derive(Clone, Copy, PartialEq)]
enum Policy {
    All,
    /// Those that constrain no new input. A new one might be a random seed, of any size.
    KnownInputs,
    Implied,
}

pub struct Plan<'a> {
    pub prover: Prover<'a>,
    pub precondition: Precondition,
    /// The checks that can't fail.
    pub checks: Vec<Check>,
    pub narrowed: HashMap<Value, Narrowing>,
    pub divisors: Vec<(Polynomial, Reciprocal)>,
    /// Each division by an invariant, with its index in `divisors`.
    pub divisions: HashMap<Value, usize>,
    is_kernel: bool,
}

impl<'a> Plan<'a> {
    /// It removes the checks whose bounds are at least as tight as `limit`.
    pub fn new(flow: &'a Flow, region: Region<'a>, limit: Tightness) -> Self {
        let blocks = match region {
            Region::Kernel => &flow.blocks,
            Region::Loop(region) => &region.blocks,
        };
        let mut plan = Self {
            prover: Prover::new(flow, region),
            precondition: Precondition::default(),
            checks: Vec::new(),
            narrowed: HashMap::new(),
            divisors: Vec::new(),
            divisions: HashMap::new(),
            is_kernel: matches!(region, Region::Kernel),
        };
        let checks = Vec::from_iter(blocks.iter().copied().filter_map(Check::of));
        let bounds_checks = bounds_checks(&checks);
        let mut doubtful = Vec::new();
        for check in checks {
            match plan.prover.passes(&check) {
                Some(assumptions)
                    if assumptions.tightness <= limit
                        && (assumptions.tightness < Tightness::ByType || is_lookup(&check)) =>
                {
                    plan.accept(&assumptions, check.block, Policy::All);
                    plan.checks.push(check);
                }
                Some(assumptions) => doubtful.push((check, assumptions)),
                None => {}
            }
        }
        if !plan.is_kernel && plan.checks.is_empty() {
            return plan;
        }

        let live = blocks.iter().filter(|block| block.terminator().opcode() != Opcode::Unreachable);
        let instructions = Vec::from_iter(live.flat_map(|block| block.instructions()));
        let mut roots = Vec::new();
        if plan.is_kernel {
            let addresses = instructions.iter().filter(|it| it.opcode() == Opcode::GetElementPtr);
            roots.extend(addresses.flat_map(|it| it.operands().skip(1)).chain(bounds_checks));
            roots.extend(instructions.iter().filter(|&&it| plan.is_plain_comparison(it)));
        }
        let indices = indices(roots);
        let (divisions, rest): (Vec<_>, Vec<_>) =
            instructions.into_iter().partition(|&it| is_division(it));
        let (first, rest): (Vec<_>, Vec<_>) = rest.into_iter().partition(|it| indices.contains(it));
        first.into_iter().for_each(|it| plan.narrow(it, Policy::All));
        divisions.into_iter().for_each(|it| plan.divide(it));
        rest.into_iter().for_each(|it| plan.narrow(it, Policy::Implied));
        plan.extend_arguments(blocks);
        for (check, assumptions) in doubtful {
            if plan.accept(&assumptions, check.block, Policy::Implied) {
                plan.checks.push(check);
            }
        }
        plan
    }

    /// What stays in 64 bits is cheaper if LLVM knows that a size's high half is zero.
    fn extend_arguments(&mut self, blocks: &[Block]) {
        for load in blocks.iter().take(self.is_kernel.into()).flat_map(|block| block.instructions())
        {
            let is_argument = integer_bits(load) == Some(64) && parameters::read_by(load).is_some();
            if is_argument && self.confine(&[load], NATURAL, load, Policy::Implied) {
                self.narrowed.insert(load, Narrowing::Argument);
            }
        }
    }

    fn accept(&mut self, assumptions: &Assumptions, block: Block, policy: Policy) -> bool {
        let (path, symbols) = (self.prover.path(block), &self.prover.symbols);
        match policy {
            Policy::Implied => return self.precondition.implies(symbols, assumptions, &path.runs),
            Policy::KnownInputs if !self.precondition.knows_inputs(symbols, assumptions) => {
                return false;
            }
            _ => self.precondition.add(symbols, assumptions, &path.runs),
        }
        true
    }

    /// Whether a value is about as large as its inputs, as a size or a thread's index is.
    fn is_plain(&mut self, value: Value) -> bool {
        let term = self.prover.term(value).value;
        let varies = |it: &_| self.prover.symbols.varies(*it);
        term.terms().iter().all(|(monomial, by)| {
            let varying = monomial.symbols().filter(varies).count();
            varying <= 1 && monomial.degree() <= 2 && (by.abs() <= 1024 || monomial.degree() == 0)
        })
    }

    fn is_invariant(&mut self, value: Value) -> bool {
        let term = self.prover.term(value);
        self.prover.symbols.is_invariant(&term.value)
    }

    fn is_plain_comparison(&mut self, it: Value) -> bool {
        it.opcode() == Opcode::ICmp
            && it.operands().any(|operand| !self.is_invariant(operand))
            && it
                .operands()
                .all(|operand| integer_bits(operand) == Some(64) && self.is_plain(operand))
    }

    /// Accepts the assumptions that keep all `values` in `range` where `user` runs.
    fn confine(&mut self, values: &[Value], range: Interval, user: Value, policy: Policy) -> bool {
        let assumptions = values.iter().try_fold(Assumptions::default(), |all, &value| {
            let is_known = range == Interval::I32
                && self.narrowed.get(&value).is_some_and(|it| it.is_signed());
            if is_known {
                Some(all)
            } else {
                Some(all.and(&self.prover.in_range(value, range, user.block())?))
            }
        });
        // A loaded index is scaled and added to an address in one instruction as it is.
        assumptions.filter(|it| it.tightness < Tightness::Loose).is_some_and(|assumptions| {
            let policy = if self.prover.symbols.hold_only_for_tiny_sizes(&assumptions) {
                Policy::Implied
            } else {
                policy
            };
            self.accept(&assumptions, user.block(), policy)
        })
    }

    fn narrow(&mut self, it: Value, policy: Policy) {
        let bits = integer_bits(it).unwrap_or(0);
        let mut confine = |values: &[Value], range| self.confine(values, range, it, policy);
        let pair = || [it.operand(0), it.operand(1)];
        let is_wide = |index| integer_bits(it.operand(index)) == Some(64);
        let narrowing = match (it.opcode(), arithmetic(it)) {
            (_, Some((_, a, b))) if bits == 32 || bits == 64 => {
                confine(&[it, a, b], Interval::I32).then_some(Narrowing::Arithmetic)
            }
            (Opcode::ICmp, _) if is_wide(0) => {
                let is_signed =
                    matches!(comparison(it, true), Some((Relation::Less { signed: true, .. }, ..)));
                (confine(&pair(), Interval::I32) || (!is_signed && confine(&pair(), U32)))
                    .then_some(Narrowing::Comparison)
            }
            (Opcode::UIToFP | Opcode::SIToFP, _) if is_wide(0) => {
                let range = if it.opcode() == Opcode::UIToFP { NATURAL } else { Interval::I32 };
                confine(&[it.operand(0)], range).then_some(Narrowing::Conversion)
            }
            _ if bits != 64 => None,
            (Opcode::Select, _)
                if clamp(it).is_some_and(|(value, most)| {
                    confine(&[value], Interval::I32) && confine(&[most], NATURAL)
                }) =>
            {
                Some(Narrowing::Clamp)
            }
            (Opcode::Phi | Opcode::Select | Opcode::And | Opcode::Or | Opcode::Xor, _) => {
                confine(&[it], Interval::I32).then_some(Narrowing::Truncated)
            }
            (Opcode::ZExt, _) if integer_bits(it.operand(0)) == Some(32) => {
                let is_sum =
                    arithmetic(it.operand(0)).is_some() || it.operand(0).opcode() == Opcode::Phi;
                (is_sum && confine(&[it], NATURAL)).then_some(Narrowing::Extension)
            }
            (Opcode::LShr | Opcode::AShr, _)
                if it.operand(1).integer().is_some_and(|by| by < 32) =>
            {
                let range = if it.opcode() == Opcode::LShr { NATURAL } else { Interval::I32 };
                let is_plain = self.is_plain(it.operand(0));
                let policy = if is_plain { policy } else { Policy::Implied };
                self.confine(&[it.operand(0)], range, it, policy).then_some(Narrowing::Truncated)
            }
            (Opcode::Call, _) if is_extremum(it) => {
                let range = if it.callee_name().contains("sat") { NATURAL } else { Interval::I32 };
                confine(&pair(), range).then_some(Narrowing::Intrinsic)
            }
            _ => None,
        };
        self.narrowed.extend(narrowing.map(|narrowing| (it, narrowing)));
    }

    fn divide(&mut self, it: Value) {
        let (dividend, divisor, bits) = (it.operand(0), it.operand(1), it.ty().bits());
        let is_signed = matches!(it.opcode(), Opcode::SDiv | Opcode::SRem);
        let is_plain = self.is_kernel && self.is_plain(dividend);
        let policy = if is_plain { Policy::KnownInputs } else { Policy::Implied };
        let is_natural = self.confine(&[dividend], NATURAL, it, policy)
            && self.confine(&[divisor], NATURAL, it, if is_plain { Policy::All } else { policy });
        let is_unsigned = is_natural
            || (!is_signed
                && bits == 64
                && self.confine(&[dividend, divisor], U32, it, Policy::Implied));
        if is_unsigned {
            self.narrowed.insert(it, Narrowing::Division);
        } else if is_signed {
            return;
        }

        let term = self.prover.term(divisor);
        let is_known = self.prover.symbols.is_invariant(&term.value)
            && self.accept(&term.assumptions, it.block(), Policy::Implied);
        let value = if is_known { Some(term.value) } else { self.prover.argument(divisor) };
        let Some(value) = value.filter(|it| self.is_kernel && it.as_constant().is_none()) else {
            return;
        };
        let form = match (is_natural, is_unsigned || bits == 32) {
            (true, _) => Reciprocal::Exact31,
            (_, true) => Reciprocal::Estimate32,
            _ => Reciprocal::Estimate64,
        };
        let entry = (value, form);
        let index = self.divisors.iter().position(|it| *it == entry).unwrap_or(self.divisors.len());
        if index < MAX_DIVISORS {
            self.divisors.extend((index == self.divisors.len()).then_some(entry));
            self.divisions.insert(it, index);
        }
    }
}

fn is_division(it: Value) -> bool {
    matches!(it.opcode(), Opcode::UDiv | Opcode::URem | Opcode::SDiv | Opcode::SRem)
        && matches!(integer_bits(it), Some(32 | 64))
}

fn is_extremum(it: Value) -> bool {
    matches!(intrinsic(it).as_deref(), Some("umin" | "umax" | "smin" | "smax" | "usub.sat"))
}

/// Whether the index is a narrow integer or a field of bits, for all of which a table may have room.
fn is_lookup(check: &Check) -> bool {
    let is_field = |it: Value| matches!(it.opcode(), Opcode::ZExt | Opcode::And | Opcode::LShr);
    bounds_checks(std::slice::from_ref(check)).iter().any(|it| {
        it.operands().any(|it| {
            is_field(it)
                && !it
                    .operands()
                    .any(|it| parameters::read_by(it).is_some() || arithmetic(it).is_some())
        })
    })
}

fn bounds_checks(checks: &[Check]) -> Vec<Value> {
    let conditions = checks.iter().flat_map(|it| edge_conditions(it.block, it.next)).flatten();
    let is_below = |&(it, truth): &(Value, bool)| {
        matches!(comparison(it, truth), Some((Relation::Less { signed: false, strict: true }, ..)))
    };
    conditions.filter(is_below).map(|it| it.0).collect()
}

/// `pending`, and the values that they are computed from, short of any that reduce a range.
fn indices(mut pending: Vec<Value>) -> HashSet<Value> {
    let mut all = HashSet::new();
    while let Some(value) = pending.pop() {
        if !value.is_instruction() || !all.insert(value) {
            continue;
        }
        match (value.opcode(), arithmetic(value)) {
            (_, Some((_, a, b))) => pending.extend([a, b]),
            (Opcode::Phi | Opcode::ZExt | Opcode::SExt | Opcode::ICmp, _) => {
                pending.extend(value.operands())
            }
            (Opcode::Select, _) => pending.extend(value.operands().skip(1)),
            (Opcode::Call, _) if is_extremum(value) => pending.extend(value.arguments()),
            _ => {}
        }
    }
    all
}
