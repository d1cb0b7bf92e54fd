//! The assumptions that a fast copy rests on, without those that follow from others.

use crate::passes::optimise::prover::polynomial::{Interval, Polynomial, Symbol};
use crate::passes::optimise::prover::symbols::{
    Assumption, Assumptions, Invariant, SymbolKind, Symbols,
};
use std::collections::{BTreeMap, BTreeSet};

/// An invariant must lie in a range, unless `runs` is zero.
pub struct Test {
    pub value: Polynomial,
    pub range: Interval,
    pub runs: Polynomial,
}

#[derive(Default)]
pub struct Precondition {
    /// The assumptions that are about one symbol.
    ranges: BTreeMap<Symbol, Interval>,
    /// The other polynomials that must not be negative.
    others: Vec<Polynomial>,
    /// The assumptions of blocks that some launches never run, each after its block's `runs`.
    optional: Vec<(Polynomial, Assumption)>,
    fitted: BTreeSet<Symbol>,
}

/// The range that an assumption puts on a symbol, if that is all it does.
fn as_range(assumption: &Assumption) -> Option<(Symbol, Interval)> {
    let (constant, rest) = match assumption {
        Assumption::Fits(symbol) => return Some((*symbol, Interval::I32)),
        Assumption::NonNegative(value) => value.split_constant(),
    };
    let &[(monomial, by)] = rest.terms() else { return None };
    let symbol = monomial.symbols().next().filter(|_| monomial.degree() == 1)?;
    let (Interval(least, most), limit) = (Interval::ALL, constant.div_euclid(by.abs()));
    Some((symbol, if by > 0 { Interval(-limit, most) } else { Interval(least, limit) }))
}

impl Precondition {
    pub fn add(&mut self, symbols: &Symbols, assumptions: &Assumptions, runs: &Polynomial) {
        for assumption in symbols.list(assumptions) {
            if let Assumption::Fits(symbol) = assumption {
                self.fitted.insert(*symbol);
            }
            match (as_range(assumption), assumption) {
                _ if runs.as_constant().is_none() => {
                    let entry = (runs.clone(), assumption.clone());
                    self.optional.extend((!self.optional.contains(&entry)).then_some(entry));
                }
                (Some((symbol, range)), _) => {
                    let known = self.ranges.entry(symbol).or_insert(range);
                    *known = known.intersection(range);
                }
                (None, Assumption::NonNegative(value)) if !self.others.contains(value) => {
                    self.others.push(value.clone());
                }
                _ => {}
            }
        }
    }

    /// Whether `assumptions` ask nothing more of a block that has this `runs`.
    pub fn implies(&self, symbols: &Symbols, assumptions: &Assumptions, runs: &Polynomial) -> bool {
        symbols.list(assumptions).all(|assumption| {
            self.optional.iter().any(|it| it.0 == *runs && it.1 == *assumption)
                || self.always_implies(symbols, assumption)
        })
    }

    /// Whether `assumptions` put no limit on an input that had none.
    pub fn knows_inputs(&self, symbols: &Symbols, assumptions: &Assumptions) -> bool {
        symbols.list(assumptions).all(
            |assumption| !matches!(assumption, Assumption::Fits(it) if !self.fitted.contains(it)),
        )
    }

    fn always_implies(&self, symbols: &Symbols, assumption: &Assumption) -> bool {
        match assumption {
            Assumption::Fits(symbol) => {
                self.ranges.get(symbol).is_some_and(|&it| Interval::I32.contains(it))
            }
            Assumption::NonNegative(value) => {
                self.others.contains(value) || self.follows(symbols, value)
            }
        }
    }

    fn follows(&self, symbols: &Symbols, value: &Polynomial) -> bool {
        let holds = |value: &Polynomial| self.interval(symbols, value).0 >= 0;
        let shares = |other: &&Polynomial| {
            other
                .terms()
                .iter()
                .any(|a| a.0.degree() > 0 && value.terms().iter().any(|b| a.0 == b.0))
        };
        holds(value) || self.others.iter().filter(shares).any(|it| holds(&(value.clone() - it)))
    }

    fn interval(&self, symbols: &Symbols, value: &Polynomial) -> Interval {
        value.interval(|symbol| {
            let own = self.ranges.get(&symbol).copied().unwrap_or(Interval::ALL);
            let derived = match &symbols[symbol].kind {
                // Only inputs' ranges go into those of other symbols, so that the cost is bounded.
                SymbolKind::Invariant(it @ Invariant::Quotient(..)) => it.interval(|operand| {
                    operand
                        .interval(|it| self.ranges.get(&it).copied().unwrap_or(symbols[it].range))
                }),
                _ => Interval::ALL,
            };
            own.intersection(symbols[symbol].range).intersection(derived)
        })
    }

    pub fn into_tests(mut self, symbols: &Symbols) -> Vec<Test> {
        for index in (0..self.others.len()).rev() {
            let value = self.others.remove(index);
            if !self.follows(symbols, &value) {
                self.others.insert(index, value);
            }
        }
        let test = |assumption: &Assumption, runs: &Polynomial| {
            let (value, range) = match assumption {
                Assumption::Fits(symbol) => ((*symbol).into(), Interval::I32),
                Assumption::NonNegative(value) => {
                    let (constant, rest) = value.split_constant();
                    (rest, Interval(-constant, Interval::ALL.1))
                }
            };
            Test { value, range, runs: runs.clone() }
        };
        let always = Polynomial::from(1);
        let ranges = self.ranges.iter().map(|(&it, &range)| Test {
            value: it.into(),
            range,
            runs: always.clone(),
        });
        let others =
            self.others.iter().map(|it| test(&Assumption::NonNegative(it.clone()), &always));
        let optional = self.optional.iter().filter(|it| !self.always_implies(symbols, &it.1));
        ranges
            .chain(others)
            .chain(optional.map(|(runs, assumption)| test(assumption, runs)))
            .collect()
    }
}
