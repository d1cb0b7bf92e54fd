//! The needs that a fast copy rests on, without those that follow from others.

use crate::passes::optimise::prover::polynomial::{Interval, Polynomial, Symbol};
use crate::passes::optimise::prover::symbols::{Invariant, Meaning, Need, Needs, Symbols};
use std::collections::{BTreeMap, BTreeSet};

/// An invariant must lie in a range, unless `runs` is zero.
pub struct Test {
    pub value: Polynomial,
    pub range: Interval,
    pub runs: Polynomial,
}

#[derive(Default)]
pub struct Precondition {
    /// The needs that are about one symbol.
    ranges: BTreeMap<Symbol, Interval>,
    /// The other polynomials that must not be negative.
    others: Vec<Polynomial>,
    /// The needs of blocks that some launches never run, each after its block's `runs`.
    optional: Vec<(Polynomial, Need)>,
    fitted: BTreeSet<Symbol>,
}

/// The range that a need puts on a symbol, if that is all it does.
fn as_range(need: &Need) -> Option<(Symbol, Interval)> {
    let (constant, rest) = match need {
        Need::Fits(symbol) => return Some((*symbol, Interval::I32)),
        Need::NonNegative(value) => value.split_constant(),
    };
    let &[(monomial, by)] = rest.terms() else { return None };
    let symbol = monomial.symbols().next().filter(|_| monomial.degree() == 1)?;
    let (Interval(least, most), limit) = (Interval::ALL, constant.div_euclid(by.abs()));
    Some((symbol, if by > 0 { Interval(-limit, most) } else { Interval(least, limit) }))
}

impl Precondition {
    pub fn add(&mut self, symbols: &Symbols, needs: &Needs, runs: &Polynomial) {
        for need in symbols.list(needs) {
            if let Need::Fits(symbol) = need {
                self.fitted.insert(*symbol);
            }
            match (as_range(need), need) {
                _ if runs.as_constant().is_none() => {
                    let entry = (runs.clone(), need.clone());
                    self.optional.extend((!self.optional.contains(&entry)).then_some(entry));
                }
                (Some((symbol, range)), _) => {
                    let known = self.ranges.entry(symbol).or_insert(range);
                    *known = known.intersection(range);
                }
                (None, Need::NonNegative(value)) if !self.others.contains(value) => {
                    self.others.push(value.clone());
                }
                _ => {}
            }
        }
    }

    /// Whether `needs` ask nothing more of a block that has this `runs`.
    pub fn implies(&self, symbols: &Symbols, needs: &Needs, runs: &Polynomial) -> bool {
        symbols.list(needs).all(|need| {
            self.optional.iter().any(|it| it.0 == *runs && it.1 == *need)
                || self.always_implies(symbols, need)
        })
    }

    /// Whether `needs` put no limit on an input that had none.
    pub fn knows_inputs(&self, symbols: &Symbols, needs: &Needs) -> bool {
        symbols.list(needs).all(|need| !matches!(need, Need::Fits(it) if !self.fitted.contains(it)))
    }

    fn always_implies(&self, symbols: &Symbols, need: &Need) -> bool {
        match need {
            Need::Fits(symbol) => {
                self.ranges.get(symbol).is_some_and(|&it| Interval::I32.contains(it))
            }
            Need::NonNegative(value) => self.others.contains(value) || self.follows(symbols, value),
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
            let derived = match &symbols[symbol].meaning {
                // Only inputs' ranges go into those of other symbols, so that the cost is bounded.
                Meaning::Invariant(it @ Invariant::Quotient(..)) => it.interval(|operand| {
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
        let test = |need: &Need, runs: &Polynomial| {
            let (value, range) = match need {
                Need::Fits(symbol) => ((*symbol).into(), Interval::I32),
                Need::NonNegative(value) => {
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
        let others = self.others.iter().map(|it| test(&Need::NonNegative(it.clone()), &always));
        let optional = self.optional.iter().filter(|it| !self.always_implies(symbols, &it.1));
        ranges.chain(others).chain(optional.map(|(runs, need)| test(need, runs))).collect()
    }
}
