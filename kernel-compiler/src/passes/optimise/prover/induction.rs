//! Induction variables, and how often a loop can repeat.

use super::polynomial::{Interval, Symbol};
use super::symbols::{SymbolKind, Term, Tightness};
use super::{Known, Prover};
use crate::ir::flow::Loop;
use crate::ir::patterns::{self, Relation, arithmetic, comparison, integer_bits};
use crate::llvm::{Block, Opcode, Value};
use crate::passes::optimise::checks::Check;

/// Each iteration adds the sum of these values, each times its factor.
type Stride = Vec<(Value, i128)>;

/// What `next` adds to `phi`, if that is the same in each iteration.
fn stride(region: &Loop, phi: Value, next: Value) -> Option<Stride> {
    if next == phi {
        return Some(Vec::new());
    } else if !region.defines(next) {
        return None;
    }
    let (rest, by, factor) = match arithmetic(next) {
        Some((Opcode::Add, a, b)) if region.defines(b) => (b, a, 1),
        Some((Opcode::Add, a, b)) => (a, b, 1),
        Some((Opcode::Sub, a, b)) => (a, b, -1),
        _ if next.opcode() == Opcode::GetElementPtr && next.operands().count() == 2 => {
            let index = Some(next.operand(1)).filter(|&it| integer_bits(it) == Some(64))?;
            (next.operand(0), index, next.stride().into())
        }
        _ => return None,
    };
    let mut all = stride(region, phi, rest).filter(|_| !region.defines(by))?;
    all.push((by, factor));
    Some(all)
}

impl Prover<'_> {
    /// Gives each affine phi of those loops its term, `start + step * count`. So a symbol that is
    /// older than a loop's counter does not vary in that loop.
    pub(super) fn enter_loops_around(&mut self, value: Value) {
        for region in self.flow.loops.iter().filter(|it| it.defines(value)) {
            if !self.counters.contains_key(&region.header)
                && self.is_inside(region.header.terminator())
            {
                self.enter(region);
            }
        }
    }

    /// The start and the step of an affine phi.
    fn affine(&mut self, region: &Loop, phi: Value) -> Option<(Term, Term)> {
        let (start, next) = (phi.incoming_from(region.preheader), phi.incoming_from(region.latch));
        // One that takes its value from another lags it by an iteration.
        let lags = next != phi && next.opcode() == Opcode::Phi && next.block() == region.header;
        let leader = if lags { next } else { phi };
        let parts = stride(region, leader, leader.incoming_from(region.latch))?.into_iter();
        let step = parts.fold(Term::default(), |sum, (by, factor)| {
            sum.plus(&self.term(by).times(&factor.into()))
        });
        // The counter's facts would be of no use.
        if !self.symbols.is_invariant(&step.value) {
            return None;
        }
        let start = self.term(start);
        if !lags {
            return Some((start, step));
        }
        let gap = self.term(next.incoming_from(region.preheader)).minus(&start).minus(&step);
        (gap.value.as_constant() == Some(0)).then(|| (start.given(&gap.assumptions), step))
    }

    /// Makes the loop's counter. It comes after all that bounds it, so it is eliminated first.
    fn enter(&mut self, region: &Loop) {
        let exits = Vec::from_iter(region.blocks.iter().filter_map(|&block| {
            let stays = block.successors().into_iter().find(|&it| region.contains(it))?;
            let leaves = block.successors().into_iter().any(|it| !region.contains(it));
            (leaves && Check::of(block).is_none()).then_some((block, stays))
        }));
        let conditions = exits.iter().filter_map(|&(from, to)| patterns::edge_conditions(from, to));
        let compared = conditions.flatten().filter_map(|(it, truth)| comparison(it, truth));
        for limit in compared.flat_map(|(_, a, b)| [a, b]).filter(|&it| !region.defines(it)) {
            self.term(limit);
        }
        let known = self.path(region.header).known;
        let phis = region.header.phis().filter_map(|phi| Some((phi, self.affine(region, phi)?)));
        let phis: Vec<_> = phis.collect();
        if self.counters.contains_key(&region.header) {
            return;
        }
        let counter = self.symbols.add(SymbolKind::Index, Interval::NON_NEGATIVE);
        self.symbols[counter].facts.push(counter.into());
        self.counters.insert(region.header, counter);
        for (phi, (start, step)) in phis {
            let term = step.times(&counter.into()).plus(&start);
            if !term.value.has_overflowed() {
                self.terms.insert(phi, term);
            }
        }

        let (mut limits, mut tightness) = (Vec::new(), Tightness::Tight);
        for (from, to) in exits {
            let conditions = patterns::edge_conditions(from, to);
            let conditions = conditions.filter(|_| self.flow.dominates(from, region.latch));
            for condition in
                conditions.map_or(vec![None], |all| all.into_iter().map(Some).collect())
            {
                match condition.and_then(|it| self.limit(region, counter, it, known)) {
                    Some(limit) => limits.push(limit),
                    None => tightness = Tightness::Doubtful,
                }
            }
        }
        self.symbols[counter].facts.extend(limits.into_iter().map(|it| it.at_best(tightness)));
        self.bounds.clear();
    }

    /// A fact about `counter`, given that the loop repeats only while a condition holds.
    fn limit(
        &mut self,
        region: &Loop,
        counter: Symbol,
        (condition, truth): (Value, bool),
        known: Known,
    ) -> Option<Term> {
        let (relation, a, b) = comparison(condition, truth)?;
        let rises = region.defines(a);
        let (moving, end) = if rises { (a, b) } else { (b, a) };
        let moving = self.term(Some(moving).filter(|_| !region.defines(end))?);
        let step = moving.clone().map(|it| it.coefficient(counter));
        let first = moving.minus(&step.clone().times(&counter.into()));
        let is_outer = |it: Symbol| it < counter || !self.symbols.varies(it);
        if !first.value.symbols().chain(step.value.symbols()).all(is_outer) {
            return None;
        }
        // How far the loop may go, in units of `step`.
        let (room, step) = match relation {
            Relation::Equal => return None,
            // It ends at the latest when the two meet, even if they wrap on the way.
            Relation::Unequal => {
                let distance = self.term(end).minus(&first);
                let value = distance.value.divide(&step.value)?;
                (Term { value, ..distance }, 1.into())
            }
            Relation::Less { signed, strict } => {
                let range = Interval::of_type(integer_bits(end)?, signed);
                let toward = |it: Term| if rises { it } else { it.map(|it| -it) };
                let end = self.exact(end, signed, known)?;
                // The last value that is compared lies up to a step past the end.
                let excess = toward(step.clone()).offset(-i128::from(strict));
                let last = end.plus(&toward(excess));
                let mut assumptions = self.prove(&toward(step.clone()).offset(-1), known)?;
                assumptions = assumptions.and(&self.within(&first, range, known)?);
                assumptions = assumptions.and(&self.within(&last, range, known)?);
                assumptions.tightness = Tightness::Tight;
                (toward(last.minus(&first)).given(&assumptions), toward(step))
            }
        };
        let mut assumptions = self.prove(&room, known)?;
        assumptions.tightness = Tightness::Tight;
        Some(room.minus(&step.times(&counter.into())).given(&assumptions))
    }

    /// An induction variable whose increment has `nsw` or `nuw`.
    pub(super) fn exact_induction(
        &mut self,
        phi: Value,
        signed: bool,
        known: Known,
    ) -> Option<Term> {
        let region = self.flow.loop_at(phi.block())?;
        let (counter, next) =
            (*self.counters.get(&region.header)?, phi.incoming_from(region.latch));
        let (Opcode::Add, own, by) = arithmetic(next)? else { return None };
        if own != phi || region.defines(by) || !next.has_no_wrap(signed) {
            return None;
        }
        let start = self.exact(phi.incoming_from(region.preheader), signed, known)?;
        Some(self.exact(by, signed, known)?.times(&counter.into()).plus(&start))
    }

    /// Bounds a phi that is not affine by the greatest of the values that it takes in.
    pub(super) fn bound_recurrence(&mut self, symbol: Symbol, phi: Value) {
        self.symbols[symbol].kind = SymbolKind::Derived;
        let signed = self.symbols[symbol].range.0 < 0;
        let mut bounds = phi
            .incoming()
            .map(|(value, from)| self.bound_incoming(value, signed, from, phi.block()));
        if let (Some(Some(a)), Some(Some(b))) = (bounds.next(), bounds.next()) {
            let most = a.map(|it| self.symbols.max(&it, &b.value)).given(&b.assumptions);
            self.symbols[symbol]
                .facts
                .push(most.minus(&symbol.into()).at_best(Tightness::Doubtful));
            self.bounds.clear();
        }
    }

    fn bound_incoming(
        &mut self,
        value: Value,
        signed: bool,
        from: Block,
        to: Block,
    ) -> Option<Term> {
        let known = self.path(from).known;
        let conditions = patterns::edge_conditions(from, to).into_iter().flatten();
        let limit =
            conditions.filter_map(|(it, truth)| comparison(it, truth)).find_map(|it| match it {
                (Relation::Less { signed: own, strict }, a, b) if a == value && own == signed => {
                    Some((b, strict))
                }
                _ => None,
            });
        let (limit, strict) = limit.unwrap_or((value, false));
        let limit = self.exact(limit, signed, known)?.offset(-i128::from(strict));
        Some(self.upper_bound(&limit.value, known)?.given(&limit.assumptions))
    }
}
