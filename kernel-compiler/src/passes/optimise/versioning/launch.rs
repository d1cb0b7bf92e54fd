//! Gives a kernel a fast copy, whose precondition the host tests at each launch.

use super::narrow;
use super::plan::Plan;
use super::precondition::Test;
use crate::ir::flow::Flow;
use crate::ir::{cfg, entry};
use crate::llvm::{Block, Builder, Module, Opcode, Predicate, Value};
use crate::passes::optimise::prover::polynomial::{Monomial, Polynomial, Symbol};
use crate::passes::optimise::prover::symbols::{Invariant, SymbolKind, Symbols, Tightness};
use crate::passes::optimise::prover::{MAX_INSTRUCTIONS, Region};
use kernel_image::precondition::{Condition, Node, Precondition};
use std::collections::HashMap;

pub fn apply(module: &Module) -> Option<Precondition> {
    let kernel = entry::of(module);
    let size = kernel.instructions().count();
    let flow = Flow::of(kernel).filter(|_| size <= MAX_INSTRUCTIONS)?;
    let mut plan = Plan::new(&flow, Region::Kernel, Tightness::Tight);
    if !is_worth_a_copy(&plan, &flow, size) {
        return None;
    }
    let symbols = &plan.prover.symbols;
    let mut program =
        Program { symbols, precondition: Precondition::default(), known: HashMap::new() };
    for Test { value, range, runs } in std::mem::take(&mut plan.precondition).into_tests(symbols) {
        let only_if = if runs.as_constant().is_some() { None } else { Some(program.sum(&runs)?) };
        let least = range.0.max(i64::MIN.into()).try_into().ok()?;
        let most = range.1.min(i64::MAX.into()).try_into().ok()?;
        let node = program.sum(&value)?;
        program.precondition.conditions.push(Condition { node, least, most, only_if });
    }
    for (value, form) in &plan.divisors {
        let node = program.sum(value)?;
        program.precondition.divisors.push((node, *form));
    }

    if program.precondition.nodes.is_empty() {
        narrow::apply(module, &plan, &flow.blocks, None);
        return None;
    }
    let verdict = entry::add_parameter(module, 8 * (1 + plan.divisors.len() as u64));
    let (fast, checked) = (flow.blocks[0], cfg::copy(&flow.blocks).block(flow.blocks[0]));
    let start = entry::of(module).add_block();
    start.move_before(fast);
    let builder = Builder::at_end(start, fast.terminator());
    let slots = [fast, checked].into_iter().flat_map(Block::instructions);
    slots.filter(|it| it.opcode() == Opcode::Alloca).for_each(|slot| builder.take(slot));
    let flag = builder.load(builder.int(32), verdict);
    builder.branch_if(builder.compare(Predicate::Ne, flag, flag.ty().zero()), fast, checked);
    narrow::apply(module, &plan, &flow.blocks, Some(verdict));
    Some(program.precondition)
}

/// The first block of the checked copy.
pub fn checked_copy(kernel: Value) -> Option<Block> {
    let start = kernel.blocks().next()?;
    let (&[then, otherwise], test) = (&start.successors()[..], start.terminator().operand(0))
    else {
        return None;
    };
    let flag = (test.opcode() == Opcode::ICmp).then(|| test.operand(0))?;
    let is_flag = flag.opcode() == Opcode::Load && flag.operand(0) == kernel.param(2);
    is_flag.then(|| if test.predicate() == Predicate::Ne { otherwise } else { then })
}

/// A second copy costs time to build and to load.
fn is_worth_a_copy(plan: &Plan, flow: &Flow, size: usize) -> bool {
    // Roughly in instructions, times the iterations of a short loop.
    let weight = |block: Block| if flow.depth(block) > 0 { 8 } else { 1 };
    let checks = plan.checks.iter().map(|check| 3 * weight(check.block));
    let narrowed =
        plan.narrowed.keys().filter(|it| it.opcode() != Opcode::Load).map(|it| weight(it.block()));
    let divisions = plan.divisions.keys().map(|it| 20 * weight(it.block()));
    checks.chain(narrowed).chain(divisions).sum::<usize>() >= 14.max(size / 8)
}

struct Program<'a> {
    symbols: &'a Symbols,
    precondition: Precondition,
    known: HashMap<Symbol, u8>,
}

impl Program<'_> {
    /// `None` if there is no room.
    fn node(&mut self, node: Node) -> Option<u8> {
        let nodes = &mut self.precondition.nodes;
        let index = nodes.iter().position(|&it| it == node).unwrap_or_else(|| {
            nodes.push(node);
            nodes.len() - 1
        });
        index.try_into().ok()
    }

    fn sum(&mut self, value: &Polynomial) -> Option<u8> {
        let mut terms = Some(value.terms().to_vec()).filter(|_| !value.has_overflowed())?;
        terms.sort_by_key(|term| (term.1 < 0, term.0.degree() == 0));
        let mut sum = None;
        for (monomial, by) in terms {
            let term = self.product(monomial, if sum.is_some() { by.abs() } else { by })?;
            let combine = if by < 0 { Node::Sub } else { Node::Add };
            sum = Some(sum.map_or(Some(term), |sum| self.node(combine(sum, term)))?);
        }
        sum.or_else(|| self.node(Node::Constant(0)))
    }

    fn product(&mut self, monomial: Monomial, by: i128) -> Option<u8> {
        let mut factors: Vec<_> =
            monomial.symbols().map(|it| self.symbol(it)).collect::<Option<_>>()?;
        if by != 1 || factors.is_empty() {
            factors.push(self.node(Node::Constant(by.try_into().ok()?))?);
        }
        factors[1..].iter().try_fold(factors[0], |all, &next| self.node(Node::Mul(all, next)))
    }

    fn symbol(&mut self, symbol: Symbol) -> Option<u8> {
        if let Some(&node) = self.known.get(&symbol) {
            return Some(node);
        }
        let SymbolKind::Invariant(invariant) = &self.symbols[symbol].kind else { return None };
        let node = match invariant {
            Invariant::Launch(node) => *node,
            Invariant::Value(..) => return None,
            Invariant::Quotient(a, b) => Node::Quotient(self.sum(a)?, self.sum(b)?),
            Invariant::Min(a, b) => Node::Min(self.sum(a)?, self.sum(b)?),
            Invariant::Max(a, b) => Node::Max(self.sum(a)?, self.sum(b)?),
            Invariant::PowerOfTwo(exponent) => Node::PowerOfTwo(self.sum(exponent)?),
        };
        let node = self.node(node)?;
        self.known.insert(symbol, node);
        Some(node)
    }
}
