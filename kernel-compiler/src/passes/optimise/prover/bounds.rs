//! Bounds a polynomial by one in invariant symbols, by Fourier–Motzkin elimination.

use super::polynomial::{Interval, Polynomial, Symbol};
use super::symbols::{Assumptions, SymbolKind, Term, Tightness};
use super::{Known, Prover};

/// The most eliminations that one bound may try, and that all of a region's may.
const FUEL: u32 = 400;
pub const REGION_FUEL: u32 = 3000;

/// What a step of the search knows.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Step {
    known: Known,
    /// The symbols already eliminated, which no fact may reintroduce.
    eliminated: Vec<Symbol>,
}

impl Step {
    fn without(&self, symbol: Symbol, rest: &Polynomial) -> Self {
        let mut next = self.clone();
        if !rest.contains(symbol) {
            next.eliminated.push(symbol);
        }
        next
    }
}

impl Prover<'_> {
    /// An invariant that `value` is never below.
    pub(super) fn lower_bound(&mut self, value: &Polynomial, known: Known) -> Option<Term> {
        let outer = std::mem::replace(&mut self.fuel, FUEL);
        let bound = self.search(value, &Step { known, eliminated: Vec::new() });
        self.fuel = outer;
        bound
    }

    pub(super) fn upper_bound(&mut self, value: &Polynomial, known: Known) -> Option<Term> {
        Some(self.lower_bound(&-value.clone(), known)?.map(|it| -it))
    }

    /// The assumptions under which `term` is not negative.
    pub(super) fn prove(&mut self, term: &Term, known: Known) -> Option<Assumptions> {
        if self.symbols.range(&term.value).0 >= 0 {
            return Some(term.assumptions.clone());
        }
        let bound = self.lower_bound(&term.value, known)?;
        Some(self.require(bound)?.and(&term.assumptions))
    }

    /// The assumptions under which the invariant `bound` is not negative.
    pub(super) fn require(&mut self, Term { value, assumptions }: Term) -> Option<Assumptions> {
        Some(self.symbols.require(value)?.and(&assumptions))
    }

    /// The assumptions under which `term` lies in `range`.
    pub(super) fn within(
        &mut self,
        term: &Term,
        range: Interval,
        known: Known,
    ) -> Option<Assumptions> {
        if range.contains(self.symbols.range(&term.value)) {
            return Some(term.assumptions.clone());
        }
        // The tests are made in 64 bits.
        let Interval(least, most) = range.intersection(Interval::of_type(63, true));
        let above = self.prove(&term.clone().offset(-least), known)?;
        Some(self.prove(&Term::from(most).minus(term), known)?.and(&above))
    }

    fn search(&mut self, value: &Polynomial, step: &Step) -> Option<Term> {
        let (varying, fixed) = value.partition(|symbol| self.symbols.varies(symbol));
        let Some(symbol) = varying.symbols().filter(|&it| self.symbols.varies(it)).max() else {
            return (!fixed.has_overflowed()).then(|| fixed.into());
        };
        let key = (varying, step.clone());
        let bound = match self.bounds.get(&key) {
            Some(bound) => bound.clone(),
            None if step.eliminated.contains(&symbol) => None,
            None => {
                self.fuel = self.fuel.checked_sub(1)?;
                self.region_fuel = self.region_fuel.checked_sub(1)?;
                let bound = self.eliminate(&key.0, symbol, step);
                self.bounds.insert(key, bound.clone());
                bound
            }
        };
        Some(bound?.map(|it| it + &fixed)).filter(|it| !it.value.has_overflowed())
    }

    fn eliminate(&mut self, value: &Polynomial, symbol: Symbol, step: &Step) -> Option<Term> {
        if let SymbolKind::Recurrence(phi) = self.symbols[symbol].kind {
            self.bound_recurrence(symbol, phi);
        }
        let by_facts = match self.sign(&value.coefficient(symbol), step) {
            Some((rises, assumptions)) => {
                self.at_end(value, symbol, rises, step).map(|it| it.given(&assumptions))
            }
            // Whichever the sign is, the least value lies at one end.
            None => self.at_end(value, symbol, true, step).and_then(|low| {
                let high = self.at_end(value, symbol, false, step)?;
                Some(self.lesser(low, &high))
            }),
        };
        let by_cases = self.by_cases(value, symbol, step);
        self.better(by_facts, by_cases)
    }

    /// Whether `value` is at least zero or else at most zero, and under which assumptions.
    fn sign(&mut self, value: &Polynomial, step: &Step) -> Option<(bool, Assumptions)> {
        [true, false].into_iter().find_map(|positive| {
            let signed = if positive { value.clone() } else { -value.clone() };
            let bound = self.search(&signed, step)?;
            let parts = [bound.value.clone(), bound.value.split_constant().1];
            let is_likely = parts.iter().any(|it| self.symbols.likely(it).0 >= 0);
            Some((positive, self.require(Some(bound).filter(|_| is_likely)?)?))
        })
    }

    /// Bounds `value` with `symbol` at its least if the value `rises` with it, or else at its most.
    fn at_end(
        &mut self,
        value: &Polynomial,
        symbol: Symbol,
        rises: bool,
        step: &Step,
    ) -> Option<Term> {
        let toward = |it: Polynomial| if rises { it } else { -it };
        let slope = toward(value.coefficient(symbol));
        let own = self.symbols[symbol].facts.iter();
        let facts = own.chain(self.known[step.known.0].iter()).filter(|fact| {
            fact.value.contains(symbol)
                && !step.eliminated.iter().any(|&it| fact.value.contains(it))
        });
        let mut best = None;
        for fact in facts.cloned().collect::<Vec<_>>() {
            // The fact says `scale * toward(symbol) + rest >= 0`.
            let scale = toward(fact.value.coefficient(symbol));
            if !self.symbols.is_invariant(&scale) || self.symbols.likely(&scale).0 < 1 {
                continue;
            }
            let Some(assumptions) = self.symbols.require(scale.clone() + -1) else { continue };
            let assumptions = assumptions.and(&fact.assumptions);
            let mut subtract =
                |this: &mut Self, multiple: Polynomial, assumptions: &Assumptions| {
                    let rest = value.clone() - &multiple;
                    let bound = this.search(&rest, &step.without(symbol, &rest));
                    best = this.better(best.take(), bound.map(|it| it.given(assumptions)));
                };
            let factor = slope.divide(&scale);
            if let Some(factor) = &factor {
                subtract(self, fact.value.clone() * factor, &assumptions);
            }
            // That lets other symbols cancel, but only a division rounds down.
            let is_quotient = matches!(self.symbols[symbol].kind, SymbolKind::Derived);
            if factor.is_none() || (is_quotient && scale.as_constant() != Some(1)) {
                let negated = -fact.value.partition(|it| it == symbol).1;
                if let Some(most) = self.search(&negated, &step.without(symbol, &negated)) {
                    let limit = self.symbols.quotient(&-most.value, &scale);
                    subtract(
                        self,
                        (toward(symbol.into()) + &limit) * &slope,
                        &assumptions.and(&most.assumptions),
                    );
                }
            }
        }
        best
    }

    fn by_cases(&mut self, value: &Polynomial, symbol: Symbol, step: &Step) -> Option<Term> {
        let (slope, mut least) = (value.coefficient(symbol), None::<Term>);
        for case in self.symbols[symbol].cases.clone() {
            let rest = (case.value.value - &symbol.into()) * &slope + value;
            let known = self.extend(step.known, case.facts);
            let bound = self.search(&rest, &Step { known, ..step.without(symbol, &rest) })?;
            let bound = bound.given(&case.value.assumptions);
            least = Some(least.map_or(bound.clone(), |least| self.lesser(least, &bound)));
        }
        least
    }

    fn lesser(&mut self, a: Term, b: &Term) -> Term {
        a.map(|it| self.symbols.min(&it, &b.value)).given(&b.assumptions)
    }

    /// The better of two bounds that both hold.
    pub(super) fn better(&mut self, a: Option<Term>, b: Option<Term>) -> Option<Term> {
        let (Some(a), Some(b)) = (&a, &b) else { return a.or(b) };
        let gap = a.value.clone() - &b.value;
        // An input that is only added, and is no factor, may well be a negative offset.
        let is_linear = gap.terms().iter().all(|it| it.0.degree() < 2 && it.1.abs() < 1 << 16);
        let Interval(least, most) =
            if is_linear { self.symbols.range(&gap) } else { self.symbols.likely(&gap) };
        let is_loose = |it: &Term| it.assumptions.tightness >= Tightness::ByType;
        Some(match (is_loose(a), is_loose(b)) {
            (false, true) => a.clone(),
            (true, false) => b.clone(),
            _ if a.value == b.value && b.assumptions.tightness < a.assumptions.tightness => {
                b.clone()
            }
            _ if least >= 0 => a.clone(),
            _ if most <= 0 => b.clone(),
            _ => {
                let mut both =
                    a.clone().map(|it| self.symbols.max(&it, &b.value)).given(&b.assumptions);
                if !is_loose(a) {
                    both.assumptions.tightness =
                        a.assumptions.tightness.min(b.assumptions.tightness);
                }
                both
            }
        })
    }
}
