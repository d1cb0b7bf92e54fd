//! The polynomial of each integer and address.

use super::polynomial::{Interval, Polynomial, Symbol};
use super::symbols::{Case, Invariant, SymbolKind, Term, Tightness};
use super::{Known, Prover, Region};
use crate::ir::parameters;
use crate::ir::patterns::{self, Relation, arithmetic, constant, integer_bits, intrinsic};
use crate::llvm::{Opcode, TypeKind, Value};
use crate::passes::optimise::prover;
use kernel_image::precondition::Node;

/// Past these a value is opaque.
const MAX_DEPTH: u32 = 48;
const MAX_TERMS: usize = 24;
const MAX_CASES: usize = 4;

const MAX_BLOCK_DIM: i128 = 1024;
const MAX_GRID_DIM: [i128; 3] = [i32::MAX as i128, 65535, 65535];

pub(super) fn combine(opcode: Opcode, a: Term, b: &Term) -> Term {
    match opcode {
        Opcode::Add => a.plus(b),
        Opcode::Sub => a.minus(b),
        _ => a.times(b),
    }
}

/// IR has no signed types, but the users of a value tell how it is meant.
pub(super) fn seems_signed(value: Value) -> bool {
    fn search(value: Value, depth: u32) -> bool {
        value.users().into_iter().any(|user| match user.opcode() {
            Opcode::SExt | Opcode::SDiv | Opcode::SRem | Opcode::SIToFP => true,
            Opcode::ICmp => matches!(
                patterns::comparison(user, true),
                Some((Relation::Less { signed: true, .. }, ..))
            ),
            Opcode::Call => {
                matches!(intrinsic(user).as_deref(), Some("smin" | "smax"))
                    || patterns::checked_operation(user).is_some_and(|(_, signed)| signed)
            }
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Phi => {
                depth > 0 && search(user, depth - 1)
            }
            _ => false,
        })
    }
    search(value, 2)
}

impl Prover<'_> {
    /// A polynomial that equals `value` modulo the size of its type.
    pub fn term(&mut self, value: Value) -> Term {
        if let Some(number) = constant(value, value.ty().bits() > 1) {
            return number.into();
        } else if !self.terms.contains_key(&value) {
            self.enter_loops_around(value);
        }
        if let Some(term) = self.terms.get(&value) {
            return term.clone();
        }
        self.depth += 1;
        let term = (self.depth < MAX_DEPTH).then(|| self.read(value)).flatten();
        self.depth -= 1;
        let is_small =
            |it: &Term| !it.value.has_overflowed() && it.value.terms().len() <= MAX_TERMS;
        // A cycle through a phi may have got here first.
        let term = self.terms.get(&value).cloned().or(term.filter(is_small));
        let term = term.unwrap_or_else(|| self.opaque(value, SymbolKind::Derived).into());
        self.terms.insert(value, term.clone());
        term
    }

    /// A polynomial that equals the number that `value` stands for.
    pub(super) fn exact(&mut self, value: Value, signed: bool, known: Known) -> Option<Term> {
        if let Some(number) = constant(value, signed) {
            return Some(number.into());
        }
        let (term, range) = (self.term(value), Interval::of_type(integer_bits(value)?, signed));
        if range.contains(self.symbols.range(&term.value)) {
            return Some(term);
        }
        self.depth += 1;
        let by_flag = (self.depth < MAX_DEPTH).then(|| self.exact_by_flag(value, signed, known));
        self.depth -= 1;
        by_flag.flatten().or_else(|| {
            let assumptions = self.within(&term, range, known)?;
            // Far from the ends of a type, a loose bound is as good as any.
            let tightness = term.assumptions.tightness;
            let mut term = term.given(&assumptions);
            term.assumptions.tightness = tightness;
            Some(term)
        })
    }

    /// An operation with `nsw` or `nuw` that wraps gives poison, which no check can see.
    fn exact_by_flag(&mut self, value: Value, signed: bool, known: Known) -> Option<Term> {
        if !self.is_inside(value) || self.region_fuel == 0 {
            return None;
        }
        self.region_fuel -= 1;
        if value.opcode() == Opcode::Phi {
            return self.exact_induction(value, signed, known);
        }
        let (opcode, a, b) = arithmetic(value).filter(|_| value.has_no_wrap(signed))?;
        Some(combine(opcode, self.exact(a, signed, known)?, &self.exact(b, signed, known)?))
    }

    pub(super) fn is_inside(&self, value: Value) -> bool {
        match self.region {
            Region::Kernel => value.is_instruction(),
            Region::Loop(region) => region.defines(value),
        }
    }

    /// A symbol for `value` that has only its type's range.
    pub(super) fn opaque(&mut self, value: Value, kind: SymbolKind) -> Symbol {
        let range = integer_bits(value).map(|bits| Interval::of_type(bits, seems_signed(value)));
        self.bounded(kind, range.unwrap_or(Interval::ALL))
    }

    fn bounded(&mut self, kind: SymbolKind, range: Interval) -> Symbol {
        let symbol = self.symbols.add(kind, range);
        let Interval(least, most) = range;
        let below = if least < 0 { Tightness::ByType } else { Tightness::Tight };
        let facts = [
            Term::from(symbol).offset(-least).at_best(below),
            Term::from(most).minus(&symbol.into()).at_best(Tightness::ByType),
        ];
        self.symbols[symbol]
            .facts
            .extend(facts.into_iter().filter(|it| !it.value.has_overflowed()));
        symbol
    }

    /// An argument as it is, with no assumption that it is small.
    pub fn argument(&mut self, value: Value) -> Option<Polynomial> {
        if value.opcode() == Opcode::Freeze {
            return self.argument(value.operand(0));
        }
        let (bits, Region::Kernel) = (integer_bits(value)?, self.region) else { return None };
        let offset = parameters::read_by(value).filter(|_| matches!(bits, 8 | 16 | 32 | 64))?;
        let signed = bits == 64 || seems_signed(value);
        let node = Node::Argument { offset: offset as u16, bytes: bits as u8 / 8, signed };
        Some(self.symbols.input(Invariant::Launch(node), Interval::of_type(bits, signed)).into())
    }

    fn read(&mut self, value: Value) -> Option<Term> {
        if value.ty().kind() == TypeKind::Pointer {
            return self.address(value);
        }
        let bits = integer_bits(value).filter(|_| value.is_instruction())?;
        if let Some(argument) = self.argument(value) {
            let symbol = argument.symbols().next()?;
            return Some(match &self.symbols[symbol].kind {
                SymbolKind::Invariant(input) if bits == 64 => {
                    let input = input.clone();
                    self.symbols.small_input(input)
                }
                _ => argument.into(),
            });
        } else if !self.is_inside(value) {
            return Some(self.outer(value, bits));
        } else if let Some((opcode, a, b)) = arithmetic(value) {
            if let Some((dividend, divisor)) = rounded_up(opcode, a, b).or(rounded_up(opcode, b, a))
            {
                let known = self.path(value.block()).known;
                let (a, b) =
                    (self.exact(dividend, false, known)?, self.exact(divisor, false, known)?);
                return self.quotient(a.plus(&b).offset(-1), b);
            }
            return Some(combine(opcode, self.term(a), &self.term(b)));
        }
        let operand = |index| value.operand(index);
        match value.opcode() {
            Opcode::Phi => self.phi(value),
            Opcode::Trunc => Some(self.term(operand(0))),
            Opcode::PtrToInt if bits == 64 => Some(self.term(operand(0))),
            Opcode::Call => self.call(value),
            Opcode::ICmp => self.invariant_truth(value, true),
            Opcode::Select => self.select(value),
            Opcode::ZExt | Opcode::SExt => self.extension(value),
            Opcode::Shl => {
                let power = self.power_of_two(operand(1))?;
                Some(self.term(operand(0)).times(&power))
            }
            Opcode::UDiv | Opcode::LShr | Opcode::SDiv | Opcode::AShr => self.division(value),
            Opcode::URem | Opcode::SRem => self.remainder(value),
            Opcode::And => self.mask(value),
            Opcode::Or | Opcode::Xor => {
                let known = self.path(value.block()).known;
                let sum = self.natural(operand(0), known)?.plus(&self.natural(operand(1), known)?);
                Some(self.at_most(vec![sum.at_best(Tightness::ByType)], value))
            }
            _ => None,
        }
    }

    /// A value from outside the loop. Only what could hide a common factor is taken apart.
    fn outer(&mut self, value: Value, bits: u32) -> Term {
        let input = |value, signed| Invariant::Value(value, signed);
        match (value.opcode(), arithmetic(value)) {
            (_, Some((Opcode::Mul, a, b))) if b.integer().is_some() && bits == 64 => {
                self.term(a).times(&self.term(b))
            }
            (opcode @ (Opcode::ZExt | Opcode::SExt), _) if value.operand(0).is_instruction() => {
                let (narrow, signed) = (value.operand(0), opcode == Opcode::SExt);
                let range = Interval::of_type(narrow.ty().bits(), signed);
                self.symbols.input(input(narrow, signed), range).into()
            }
            _ if bits > 32 => self.symbols.small_input(input(value, true)),
            _ => {
                let signed = seems_signed(value);
                self.symbols.input(input(value, signed), Interval::of_type(bits, signed)).into()
            }
        }
    }

    /// The start of an allocation is opaque, so only differences of addresses have bounds.
    fn address(&mut self, value: Value) -> Option<Term> {
        match value.opcode() {
            _ if !value.is_instruction() => None,
            Opcode::GetElementPtr if value.operands().count() == 2 => {
                let index = Some(value.operand(1)).filter(|&it| integer_bits(it) == Some(64))?;
                let bytes = self.term(index).times(&i128::from(value.stride()).into());
                Some(self.term(value.operand(0)).plus(&bytes))
            }
            _ => None,
        }
    }

    fn extension(&mut self, value: Value) -> Option<Term> {
        let (narrow, known) = (value.operand(0), self.path(value.block()).known);
        let range = Interval::of_type(integer_bits(narrow)?, value.opcode() == Opcode::SExt);
        let term = self.term(narrow);
        if range.contains(self.symbols.range(&term.value)) {
            return Some(term);
        }
        let exact = self.exact(narrow, value.extends_sign(), known);
        Some(exact.unwrap_or_else(|| self.bounded(SymbolKind::Derived, range).into()))
    }

    /// The value, if it is not negative when read as signed.
    fn natural(&mut self, value: Value, known: Known) -> Option<Term> {
        let (term, most) = (self.term(value), Interval::of_type(integer_bits(value)?, true).1);
        let assumptions = self.within(&term, Interval(0, most), known)?;
        Some(term.given(&assumptions))
    }

    fn power_of_two(&mut self, count: Value) -> Option<Term> {
        let exponent = self.term(count);
        let is_invariant = self.symbols.is_invariant(&exponent.value);
        let is_cheap = matches!(self.region, Region::Kernel) || count.integer().is_some();
        let range = Interval(0, 62.min(i128::from(count.ty().bits()) - 1));
        let assumptions =
            self.within(Some(&exponent).filter(|_| is_invariant && is_cheap)?, range, Known(0))?;
        Some(exponent.map(|it| self.symbols.power_of_two(&it)).given(&assumptions))
    }

    fn division(&mut self, value: Value) -> Option<Term> {
        let (a, b, known) = (value.operand(0), value.operand(1), self.path(value.block()).known);
        let divisor = match value.opcode() {
            Opcode::UDiv => self.exact(b, false, known)?,
            Opcode::SDiv => self.natural(b, known)?,
            _ => self.power_of_two(b)?,
        };
        let dividend = match value.opcode() {
            Opcode::SDiv => self.natural(a, known)?,
            Opcode::AShr => self.exact(a, true, known)?,
            _ => self.exact(a, false, known).unwrap_or_else(|| {
                self.bounded(SymbolKind::Derived, Interval::of_type(a.ty().bits(), false)).into()
            }),
        };
        self.quotient(dividend, divisor)
    }

    fn quotient(&mut self, dividend: Term, divisor: Term) -> Option<Term> {
        if !self.symbols.is_invariant(&divisor.value) {
            return None;
        }
        let assumptions = self.require(divisor.clone().offset(-1))?.and(&dividend.assumptions);
        self.symbols.expect_positive(&divisor.value);
        if self.symbols.is_invariant(&dividend.value) {
            return Some(Term {
                value: self.symbols.quotient(&dividend.value, &divisor.value),
                assumptions,
            });
        }
        let range = self.symbols.range(&dividend.value).divide(self.symbols.range(&divisor.value));
        let symbol = self.symbols.add(SymbolKind::Derived, range);
        let remainder = dividend.minus(&Term::from(symbol).times(&divisor));
        self.symbols[symbol].facts = vec![divisor.offset(-1).minus(&remainder), remainder];
        Some(Term::from(symbol).given(&assumptions))
    }

    fn remainder(&mut self, value: Value) -> Option<Term> {
        let (a, b, known) = (value.operand(0), value.operand(1), self.path(value.block()).known);
        let divisor = match value.opcode() {
            Opcode::URem => self.exact(b, false, known)?,
            _ => self.natural(b, known)?.given(&self.natural(a, known)?.assumptions),
        };
        Some(self.at_most(vec![divisor.offset(-1)], value))
    }

    fn mask(&mut self, value: Value) -> Option<Term> {
        let known = self.path(value.block()).known;
        // `x & -4` is `x / 4 * 4`, and so is `x & 252` if `x` is below 256.
        let mask = constant(value.operand(1), true);
        if let Some(mask) = mask.filter(|mask| mask & 1 == 0 && *mask != 0) {
            let (unit, term) = (mask & -mask, self.term(value.operand(0)));
            let assumptions = match mask + unit {
                0 => Some(term.assumptions.clone()),
                end @ 0x4000_0000.. if end.count_ones() == 1 => {
                    self.within(&term, Interval(0, end - 1), known)
                }
                _ => None,
            };
            if let Some(assumptions) = assumptions {
                return Some(
                    self.quotient(term.given(&assumptions), unit.into())?.times(&unit.into()),
                );
            }
        }
        // The other operand may be a hash, which has no useful bound.
        let limits = Vec::from_iter(value.operands().filter_map(|operand| {
            let term = self.term(operand);
            self.symbols.is_invariant(&term.value).then(|| self.natural(operand, known))?
        }));
        (!limits.is_empty()).then(|| self.at_most(limits, value))
    }

    /// A symbol for `value` that lies between zero and each of `limits`.
    fn at_most(&mut self, limits: Vec<Term>, value: Value) -> Term {
        let mut range = Interval::of_type(value.ty().bits(), false);
        for limit in limits.iter().filter(|it| self.symbols.list(&it.assumptions).next().is_none())
        {
            range.1 = range.1.min(self.symbols.range(&limit.value).1).max(0);
        }
        let symbol = self.bounded(SymbolKind::Derived, range);
        self.symbols[symbol].facts.extend(limits.into_iter().map(|it| it.minus(&symbol.into())));
        symbol.into()
    }

    fn call(&mut self, call: Value) -> Option<Term> {
        let name = intrinsic(call)?;
        if let Some(register) = name.strip_prefix("nvvm.read.ptx.sreg.") {
            let axis = ["x", "y", "z"].iter().position(|it| call.callee_name().ends_with(it))?;
            return self.register(register, axis as u8).map(Term::from);
        }
        let is_min = matches!(&*name, "umin" | "smin");
        if !is_min && !matches!(&*name, "umax" | "smax" | "usub.sat") {
            return None;
        }
        let (signed, known) = (name.starts_with('s'), self.path(call.block()).known);
        let [a, b] = [0, 1].map(|index| self.exact(call.operand(index), signed, known));
        let (a, b) = match (a, b) {
            (Some(a), Some(b)) if name == "usub.sat" => (a.minus(&b), Term::default()),
            (Some(a), Some(b)) => (a, b),
            (Some(one), None) | (None, Some(one)) if name == "umin" => {
                return Some(self.at_most(vec![one], call));
            }
            _ => return None,
        };
        if self.symbols.is_invariant(&a.value) && self.symbols.is_invariant(&b.value) {
            let pick = if is_min { prover::Symbols::min } else { prover::Symbols::max };
            return Some(a.map(|it| pick(&mut self.symbols, &it, &b.value)).given(&b.assumptions));
        }
        let toward = |it: Term| if is_min { it } else { it.map(|it| -it) };
        let case = |own: &Term, other: &Term| Case {
            value: own.clone(),
            facts: vec![toward(other.clone().minus(own))],
        };
        let term = self.choice(vec![case(&a, &b), case(&b, &a)]);
        let symbol = term.value.symbols().next()?;
        let ranges = [&a, &b].map(|it| self.symbols.range(&it.value));
        let definition = &mut self.symbols[symbol];
        definition.range = if is_min { ranges[0].min(ranges[1]) } else { ranges[0].max(ranges[1]) };
        definition.facts.extend([a, b].map(|it| toward(it.minus(&symbol.into()))));
        Some(term)
    }

    fn register(&mut self, name: &str, axis: u8) -> Option<Symbol> {
        let (node, most) = match name {
            "tid" | "ntid" => (Node::BlockDim(axis), MAX_BLOCK_DIM),
            "ctaid" | "nctaid" => (Node::GridDim(axis), MAX_GRID_DIM[usize::from(axis)]),
            _ => return None,
        };
        if let Region::Loop(_) = self.region {
            return Some(self.bounded(SymbolKind::Derived, Interval(0, most)));
        }
        let size = self.symbols.input(Invariant::Launch(node), Interval(1, most));
        if name.starts_with('n') {
            return Some(size);
        } else if name == "ctaid" {
            // A block's index is eliminated first, which cancels the thread's in a global index.
            self.register("tid", axis);
        }
        Some(*self.indices.entry(size).or_insert_with(|| {
            let index = self.symbols.add(SymbolKind::Index, Interval(0, most - 1));
            self.symbols[index].facts =
                vec![index.into(), Term::from(size).minus(&index.into()).offset(-1)];
            index
        }))
    }

    fn select(&mut self, select: Value) -> Option<Term> {
        let [a, b] = [1, 2].map(|index| self.term(select.operand(index)));
        if [&a, &b].iter().all(|it| self.symbols.is_invariant(&it.value))
            && let Some(truth) = self.invariant_truth(select.operand(0), true)
        {
            return Some(a.minus(&b).times(&truth).plus(&b));
        }
        let known = self.path(select.block()).known;
        let cases = [(a, true), (b, false)].map(|(value, truth)| {
            self.case(value, Some(patterns::conjuncts(select.operand(0), truth)), known)
        });
        Some(self.choice(cases.into()))
    }

    fn phi(&mut self, phi: Value) -> Option<Term> {
        let block = phi.block();
        if self.flow.loop_at(block).is_some() {
            return Some(self.opaque(phi, SymbolKind::Recurrence(phi)).into());
        }
        let edges = Vec::from_iter(phi.incoming());
        if let [(only, _)] = edges[..] {
            return Some(self.term(only));
        }
        let common = self.path(block).known;
        let common = self.known[common.0].len();
        let cases =
            Some(edges).filter(|it| it.len() <= MAX_CASES)?.into_iter().map(|(value, from)| {
                let (value, known) = (self.term(value), self.path(from).known);
                let mut case = self.case(value, patterns::edge_conditions(from, block), known);
                case.facts.extend(self.known[known.0].iter().skip(common).cloned());
                case
            });
        let cases = cases.collect();
        Some(self.choice(cases))
    }

    fn choice(&mut self, cases: Vec<Case>) -> Term {
        let ranges = cases.iter().map(|case| self.symbols.range(&case.value.value));
        let range = ranges.reduce(Interval::hull).unwrap_or(Interval::ALL);
        let symbol = self.symbols.add(SymbolKind::Derived, range);
        let mut term =
            cases.iter().fold(Term::from(symbol), |all, it| all.given(&it.value.assumptions));
        term.assumptions.tightness = Tightness::Tight;
        self.symbols[symbol].cases = cases;
        term
    }
}

/// The dividend and the divisor of `x / d + (x % d != 0)`, which is how `div_ceil` is written.
fn rounded_up(opcode: Opcode, quotient: Value, carry: Value) -> Option<(Value, Value)> {
    let test =
        (opcode == Opcode::Add && carry.opcode() == Opcode::ZExt).then(|| carry.operand(0))?;
    let (Relation::Unequal, remainder, zero) = patterns::comparison(test, true)? else {
        return None;
    };
    let divisor = match (quotient.opcode(), remainder.opcode()) {
        (Opcode::UDiv, Opcode::URem) => {
            Some(quotient.operand(1)).filter(|&it| it == remainder.operand(1))?
        }
        (Opcode::LShr, Opcode::And) => {
            let power = 1_u64.checked_shl(quotient.operand(1).integer()?.try_into().ok()?)?;
            (remainder.operand(1).integer()? == power - 1).then(|| quotient.ty().constant(power))?
        }
        _ => return None,
    };
    let dividend = quotient.operand(0);
    (zero.integer() == Some(0) && dividend == remainder.operand(0)).then_some((dividend, divisor))
}
