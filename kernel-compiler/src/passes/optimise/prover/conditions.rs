//! Path conditions: the facts that dominating branches give, and the assumptions that make a check
//! pass.

use super::polynomial::{Interval, Polynomial, Symbol};
use super::symbols::{Assumptions, Case, SymbolKind, Term, Tightness};
use super::values::combine;
use super::{Known, Prover, Region};
use crate::ir::flow;
use crate::ir::patterns::{self, Relation, comparison, integer_bits};
use crate::llvm::{Block, Opcode, Value};
use crate::passes::optimise::checks::Check;
use std::rc::Rc;

/// What holds whenever a block runs.
#[derive(Clone)]
pub struct Path {
    pub(super) known: Known,
    /// For each condition that a proof may not be able to use, the symbols through which it can.
    doubts: Vec<Vec<Symbol>>,
    /// An invariant that is zero if the block never runs, as when an argument turns it off.
    pub runs: Polynomial,
}

impl Prover<'_> {
    pub fn path(&mut self, block: Block) -> Rc<Path> {
        // From the top down, as the tree may be deep.
        let mut pending = Vec::new();
        let mut above = Some(block);
        while let Some(next) = above.filter(|it| !self.paths.contains_key(it)) {
            above = self.flow.immediate_dominator(next).filter(|&it| match self.region {
                Region::Kernel => true,
                Region::Loop(region) => region.contains(it) && region.contains(next),
            });
            pending.push((above, next));
        }
        for (dominator, next) in pending.into_iter().rev() {
            let path = match dominator {
                Some(dominator) => self.step(dominator, next),
                None => Path { known: Known(0), doubts: Vec::new(), runs: 1.into() },
            };
            self.paths.insert(next, Rc::new(path));
        }
        self.paths[&block].clone()
    }

    fn step(&mut self, dominator: Block, block: Block) -> Path {
        let mut path = Path::clone(&self.paths[&dominator]);
        let is_edge = self.flow.loop_at(block).is_some() || block.predecessors().len() == 1;
        let conditions = is_edge.then(|| patterns::edge_conditions(dominator, block)).flatten();
        let is_check = is_edge && Check::of(dominator).is_some();
        let mut doubts = if conditions.is_none() { vec![Vec::new()] } else { Vec::new() };
        for (condition, truth) in conditions.into_iter().flatten() {
            if let Some(truth) = self.switch(condition, truth).filter(|_| !is_check) {
                path.runs = path.runs * &truth;
                continue;
            }
            let Some((facts, symbols)) = self.facts(condition, truth, path.known) else {
                doubts.push(Vec::new());
                continue;
            };
            let tightness = if is_check { Tightness::Loose } else { Tightness::Tight };
            let facts = facts.into_iter().map(|it| it.at_best(tightness)).collect();
            path.known = self.extend(path.known, facts);
            doubts.extend((!symbols.is_empty()).then_some(symbols));
        }
        if !is_check && !doubts.is_empty() && flow::can_avoid(dominator, block) {
            path.doubts.extend(doubts);
        }
        path
    }

    /// 1 or 0 for a test of one argument against a constant, such as a flag.
    fn switch(&mut self, condition: Value, truth: bool) -> Option<Polynomial> {
        let (difference, is_equal) = match comparison(condition, truth) {
            Some((Relation::Less { .. }, ..)) => return None,
            Some((relation, a, b)) => {
                let argument = self.argument(a)?;
                let signed = self.symbols.range(&argument).0 < 0;
                (argument + -patterns::constant(b, signed)?, relation == Relation::Equal)
            }
            None if condition.opcode() == Opcode::Trunc => {
                let argument = self.argument(condition.operand(0))?;
                let half = self.symbols.quotient(&argument, &2.into());
                (argument - &half - &half, !truth)
            }
            None => return None,
        };
        let differs = self.differs(&difference);
        Some(if is_equal { -differs + 1 } else { differs })
    }

    fn differs(&mut self, difference: &Polynomial) -> Polynomial {
        let distance = self.symbols.max(difference, &-difference.clone());
        self.symbols.is_positive(&distance)
    }

    /// 1 if a comparison of invariants has the value `truth`, and otherwise 0.
    pub(super) fn invariant_truth(&mut self, condition: Value, truth: bool) -> Option<Term> {
        let (relation, a, b) = comparison(condition, truth)?;
        let is_invariant =
            [a, b].map(|it| self.term(it)).iter().all(|it| self.symbols.is_invariant(&it.value));
        let signed = !matches!(relation, Relation::Less { signed: false, .. });
        let a = self.exact(Some(a).filter(|_| is_invariant)?, signed, Known(0))?;
        let gap = self.exact(b, signed, Known(0))?.minus(&a);
        self.symbols.is_invariant(&gap.value).then(|| {
            gap.map(|gap| match relation {
                Relation::Unequal => self.differs(&gap),
                Relation::Equal => -self.differs(&gap) + 1,
                Relation::Less { strict, .. } => {
                    self.symbols.is_positive(&(gap + i128::from(!strict)))
                }
            })
        })
    }

    /// What `condition` says, with those of its symbols that are neither indices nor invariant.
    fn facts(
        &mut self,
        condition: Value,
        truth: bool,
        known: Known,
    ) -> Option<(Vec<Term>, Vec<Symbol>)> {
        if let Some((result, range)) = self.unwrapped(condition, known).filter(|_| !truth) {
            let facts = [result.clone().offset(-range.0), Term::from(range.1).minus(&result)];
            return Some((facts.into(), Vec::new()));
        }
        let (relation, a, b) = comparison(condition, truth)?;
        let gap = self.term(b).minus(&self.term(a));
        if self.symbols.is_invariant(&gap.value) {
            return Some(Default::default());
        }
        let facts = match relation {
            Relation::Unequal => Vec::from_iter(
                [gap.clone(), gap.clone().map(|it| -it)].into_iter().find_map(|gap| {
                    let least = self.lower_bound(&gap.value, known)?;
                    (least.value.as_constant() == Some(0))
                        .then(|| gap.offset(-1).given(&least.assumptions))
                }),
            ),
            Relation::Equal => {
                let gap =
                    [true, false].into_iter().find_map(|signed| self.gap(a, b, signed, known))?;
                vec![gap.clone().map(|it| -it), gap]
            }
            Relation::Less { signed, strict } => {
                let strict = i128::from(strict);
                // One unsigned comparison often stands for `0 <= a && a < b`.
                let as_signed = (!signed).then(|| {
                    let (a, limit) = (self.exact(a, true, known)?, self.exact(b, true, known)?);
                    let limit = limit.given(&self.exact(b, false, known)?.assumptions);
                    let assumptions = self.prove(&limit, known)?;
                    let gap = limit.minus(&a).offset(-strict).given(&assumptions);
                    Some(vec![Term { value: a.value, assumptions: gap.assumptions.clone() }, gap])
                });
                match as_signed.flatten() {
                    Some(facts) => facts,
                    None => vec![self.gap(a, b, signed, known)?.offset(-strict)],
                }
            }
        };
        let is_derived = |it: &Symbol| {
            !matches!(self.symbols[*it].kind, SymbolKind::Index | SymbolKind::Invariant(_))
        };
        let symbols = gap.value.symbols().filter(is_derived).collect();
        let is_useful = |it: &Term| {
            !self.symbols.is_invariant(&it.value) && self.symbols.range(&it.value).0 < 0
        };
        Some((facts.into_iter().filter(is_useful).collect(), symbols))
    }

    fn gap(&mut self, a: Value, b: Value, signed: bool, known: Known) -> Option<Term> {
        Some(self.exact(b, signed, known)?.minus(&self.exact(a, signed, known)?))
    }

    /// The true result of the operation whose overflow `flag` reports, and the range of its type.
    fn unwrapped(&mut self, flag: Value, known: Known) -> Option<(Term, Interval)> {
        let call = (flag.opcode() == Opcode::ExtractValue && flag.field() == 1)
            .then(|| flag.operand(0))?;
        let (opcode, signed) = patterns::checked_operation(call)?;
        let (a, b) = (call.operand(0), call.operand(1));
        let result = combine(opcode, self.exact(a, signed, known)?, &self.exact(b, signed, known)?);
        Some((result, Interval::of_type(integer_bits(a)?, signed)))
    }

    /// `value`, as it is chosen under `conditions`.
    pub(super) fn case(
        &mut self,
        value: Term,
        conditions: Option<Vec<(Value, bool)>>,
        known: Known,
    ) -> Case {
        let mut case = Case { value, facts: Vec::new() };
        let mut is_understood = conditions.is_some();
        for (condition, truth) in conditions.into_iter().flatten() {
            let facts = self.facts(condition, truth, known);
            is_understood &= facts.as_ref().is_some_and(|it| !it.0.is_empty());
            case.facts.extend(facts.into_iter().flat_map(|it| it.0));
        }
        if !is_understood {
            case.value = case.value.at_best(Tightness::Doubtful);
        }
        case
    }

    /// The assumptions under which a check passes.
    pub fn passes(&mut self, check: &Check) -> Option<Assumptions> {
        let path = self.path(check.block);
        let mut all = Assumptions::default();
        for (condition, truth) in patterns::edge_conditions(check.block, check.next)? {
            let (assumptions, about) = self.holds(condition, truth, path.known)?;
            let is_used = |doubt: &Vec<Symbol>| doubt.iter().any(|&it| about.contains(it));
            let is_tight = path.doubts.iter().all(is_used);
            all = all.and(&assumptions).at_best(if is_tight {
                Tightness::Tight
            } else {
                Tightness::Doubtful
            });
        }
        Some(all)
    }

    /// The assumptions that give `condition` the value `truth`, and the polynomial that it is
    /// about.
    fn holds(
        &mut self,
        condition: Value,
        truth: bool,
        known: Known,
    ) -> Option<(Assumptions, Polynomial)> {
        if let Some(truth) = self.switch(condition, truth) {
            return Some((self.symbols.require(truth + -1)?, 0.into()));
        } else if !self.is_inside(condition) && condition.is_instruction() {
            let value = self.exact(condition, false, known)?;
            let goal = if truth { value.offset(-1) } else { value.map(|it| -it) };
            return Some((self.symbols.demand(goal.value).and(&goal.assumptions), 0.into()));
        } else if let Some((result, range)) = self.unwrapped(condition, known).filter(|_| !truth) {
            return Some((self.within(&result, range, known)?, result.value));
        }
        let (relation, a, b) = comparison(condition, truth)?;
        let gap = self.term(b).minus(&self.term(a));
        let negated = gap.clone().map(|it| -it);
        let assumptions = match relation {
            Relation::Equal => self.prove(&gap, known)?.and(&self.prove(&negated, known)?),
            Relation::Unequal => {
                let limit = Interval::of_type(integer_bits(a).unwrap_or(64), false).1;
                let assumptions = self.within(&gap, Interval(-limit, limit), known)?;
                let [above, below] = [&gap, &negated].map(|it| self.lower_bound(&it.value, known));
                let distance = self.better(above, below)?;
                let tightness = distance.assumptions.tightness;
                let mut assumptions = self.require(distance.offset(-1))?.and(&assumptions);
                assumptions.tightness = tightness;
                assumptions
            }
            Relation::Less { signed: true, strict } => {
                let gap = self.gap(a, b, true, known)?;
                self.prove(&gap.offset(-i128::from(strict)), known)?
            }
            // Between zero and an exact value, the lesser one is exact too.
            Relation::Less { signed: false, strict } => {
                let a = patterns::constant(a, false).map_or_else(|| self.term(a), Term::from);
                let gap = self.exact(b, false, known)?.minus(&a).offset(-i128::from(strict));
                self.prove(&a, known)?.and(&self.prove(&gap, known)?)
            }
        };
        Some((assumptions, gap.value))
    }
}
