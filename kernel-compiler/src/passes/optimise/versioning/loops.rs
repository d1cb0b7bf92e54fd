//! Gives a loop a fast copy, whose precondition each thread tests ahead of it.

use super::narrow;
use super::plan::Plan;
use super::precondition::Test;
use crate::ir::cfg;
use crate::ir::flow::{Flow, Loop};
use crate::llvm::{Block, Builder, Module, Opcode, Predicate, Value};
use crate::passes::optimise::prover::Region;
use crate::passes::optimise::prover::polynomial::{Interval, Polynomial, Symbol};
use crate::passes::optimise::prover::symbols::{Invariant, SymbolKind, Symbols, Tightness};
use std::collections::HashMap;

/// Returns the header of the checked copy.
pub fn apply(module: &Module, flow: &Flow, region: &Loop, limit: Tightness) -> Option<Block> {
    let mut plan = Plan::new(flow, Region::Loop(region), limit);
    if plan.checks.is_empty() {
        return None;
    }
    let entry = region.preheader.terminator();
    let (symbols, builder) = (&plan.prover.symbols, Builder::before(entry));
    let holds = builder.int(1).constant(1);
    let mut emitter = Emitter { symbols, builder, holds, known: HashMap::new() };
    for Test { value, range, .. } in std::mem::take(&mut plan.precondition).into_tests(symbols) {
        let value = emitter.sum(&value)?;
        emitter.confine(value, range)?;
    }
    let mut checked = None;
    if emitter.holds.integer() != Some(1) {
        let header = cfg::copy(&region.blocks).block(region.header);
        emitter.builder.branch_if(emitter.holds, region.header, header);
        entry.erase();
        checked = Some(header);
    }
    narrow::apply(module, &plan, &region.blocks, None);
    checked
}

/// An `i64`, with where it lies if the tests so far hold.
type Number = (Value, Interval);

const I64: Interval = Interval::of_type(64, true);

struct Emitter<'a> {
    symbols: &'a Symbols,
    builder: Builder,
    /// Whether the tests so far hold.
    holds: Value,
    known: HashMap<Symbol, Number>,
}

impl Emitter<'_> {
    fn constant(&self, value: i128) -> Option<Number> {
        let bits = i64::try_from(value).ok()? as u64;
        Some((self.builder.int(64).constant(bits), Interval(value, value)))
    }

    fn confine(&mut self, (value, own): Number, range: Interval) -> Option<Number> {
        let ends = [
            (own.0 < range.0, Predicate::Sge, range.0),
            (own.1 > range.1, Predicate::Sle, range.1),
        ];
        for (_, predicate, end) in ends.into_iter().filter(|it| it.0) {
            let test = self.builder.compare(predicate, value, self.constant(end)?.0);
            self.holds = self.builder.binary(Opcode::And, self.holds, test);
        }
        Some((value, own.intersection(range))).filter(|it| it.1.0 <= it.1.1)
    }

    /// Operands are tested to be small where the result could otherwise wrap.
    fn binary(&mut self, opcode: Opcode, mut a: Number, mut b: Number) -> Option<Number> {
        let range =
            |a: Number, b: Number| if opcode == Opcode::Add { a.1 + b.1 } else { a.1 * b.1 };
        for operand in 0..2 {
            if !I64.contains(range(a, b)) {
                let size = |it: Number| it.1.0.abs().max(it.1.1.abs());
                let larger = if (size(a) >= size(b)) || (operand == 1 && !b.0.is_instruction()) {
                    &mut a
                } else {
                    &mut b
                };
                *larger = self.confine(*larger, Interval::I32)?;
            }
        }
        I64.contains(range(a, b)).then(|| (self.builder.binary(opcode, a.0, b.0), range(a, b)))
    }

    fn sum(&mut self, value: &Polynomial) -> Option<Number> {
        let mut sum = self.constant(0).filter(|_| !value.has_overflowed())?;
        for (monomial, by) in value.terms() {
            let mut product = self.constant(1)?;
            for symbol in monomial.symbols() {
                let factor = self.symbol(symbol)?;
                product = self.binary(Opcode::Mul, product, factor)?;
            }
            product = self.binary(Opcode::Mul, product, self.constant(*by)?)?;
            sum = self.binary(Opcode::Add, sum, product)?;
        }
        Some(sum)
    }

    fn symbol(&mut self, symbol: Symbol) -> Option<Number> {
        if let Some(&number) = self.known.get(&symbol) {
            return Some(number);
        }
        let SymbolKind::Invariant(invariant) = &self.symbols[symbol].kind else { return None };
        let (narrow, wide) = (self.builder.int(32), self.builder.int(64));
        let number = match invariant {
            // The loop may never have used it, and then it may be poison.
            &Invariant::Value(value, signed) => {
                let extension = if signed { Opcode::SExt } else { Opcode::ZExt };
                let extended = self.builder.cast(extension, self.builder.freeze(value), wide);
                let number = (extended, Interval::of_type(value.ty().bits(), signed));
                self.confine(number, self.symbols[symbol].range)?
            }
            Invariant::Min(a, b) | Invariant::Max(a, b) => {
                let (a, b) = (self.sum(a)?, self.sum(b)?);
                let (predicate, range) = match invariant {
                    Invariant::Min(..) => (Predicate::Slt, a.1.min(b.1)),
                    _ => (Predicate::Sgt, a.1.max(b.1)),
                };
                (self.builder.select(self.builder.compare(predicate, a.0, b.0), a.0, b.0), range)
            }
            Invariant::Quotient(a, b) => {
                let (a, divisor) = (self.sum(a)?, self.sum(b)?);
                match b.as_constant().filter(|&by| by > 0 && by.count_ones() == 1) {
                    Some(by) => {
                        let count = wide.constant(by.ilog2().into());
                        (self.builder.binary(Opcode::AShr, a.0, count), a.1.divide(divisor.1))
                    }
                    None => {
                        let a = self.confine(a, Interval(0, Interval::I32.1))?;
                        let b = self.confine(divisor, Interval(1, Interval::I32.1))?;
                        let builder = &self.builder;
                        let [x, y] = [a.0, b.0].map(|it| builder.cast(Opcode::Trunc, it, narrow));
                        let is_zero = builder.compare(Predicate::Eq, y, narrow.zero());
                        let y = builder.select(is_zero, narrow.constant(1), y);
                        (builder.widen(builder.binary(Opcode::UDiv, x, y)), a.1.divide(b.1))
                    }
                }
            }
            Invariant::Launch(_) | Invariant::PowerOfTwo(_) => return None,
        };
        self.known.insert(symbol, number);
        Some(number)
    }
}
