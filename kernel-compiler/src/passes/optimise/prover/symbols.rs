//! What each symbol stands for, and the conditions that proofs rest on.

use super::polynomial::{Interval, Polynomial, Symbol};
use crate::llvm::Value;
use kernel_image::precondition::Node;
use std::collections::{HashMap, HashSet};

/// How likely a proof's assumptions are to hold when the code that it is about does not fail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tightness {
    #[default]
    Tight,
    /// It allows for iterations or paths that the data may rule out.
    Doubtful,
    /// It allows for every value of a type.
    ByType,
    /// It rests on another check, and so perhaps on the length of another slice.
    Loose,
}

/// A condition on invariant symbols, to be tested at run time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Assumption {
    NonNegative(Polynomial),
    /// A 64-bit input fits an `i32`, as its symbol's range says.
    Fits(Symbol),
}

/// A set of [`Assumption`]s, by number.
#[derive(Clone, Debug, Default)]
pub struct Assumptions {
    numbers: Vec<u32>,
    pub tightness: Tightness,
}

impl Assumptions {
    pub fn and(mut self, other: &Self) -> Self {
        for &number in &other.numbers {
            if let Err(at) = self.numbers.binary_search(&number) {
                self.numbers.insert(at, number);
            }
        }
        self.at_best(other.tightness)
    }

    pub fn at_best(mut self, tightness: Tightness) -> Self {
        self.tightness = self.tightness.max(tightness);
        self
    }
}

/// A polynomial that is a value, a bound or not negative, provided that the assumptions hold.
#[derive(Clone, Debug, Default)]
pub struct Term {
    pub value: Polynomial,
    pub assumptions: Assumptions,
}

impl<P: Into<Polynomial>> From<P> for Term {
    fn from(value: P) -> Self {
        Self { value: value.into(), assumptions: Assumptions::default() }
    }
}

impl Term {
    pub fn given(self, assumptions: &Assumptions) -> Self {
        Self { assumptions: self.assumptions.and(assumptions), ..self }
    }

    pub fn at_best(self, tightness: Tightness) -> Self {
        Self { assumptions: self.assumptions.at_best(tightness), ..self }
    }

    pub fn map(self, change: impl FnOnce(Polynomial) -> Polynomial) -> Self {
        Self { value: change(self.value), ..self }
    }

    pub fn plus(self, other: &Self) -> Self {
        self.map(|it| it + &other.value).given(&other.assumptions)
    }

    pub fn minus(self, other: &Self) -> Self {
        self.map(|it| it - &other.value).given(&other.assumptions)
    }

    pub fn times(self, other: &Self) -> Self {
        self.map(|it| it * &other.value).given(&other.assumptions)
    }

    pub fn offset(self, by: i128) -> Self {
        self.map(|it| it + by)
    }
}

/// A value that is the same throughout the region, and that can be computed ahead of it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Invariant {
    /// An argument, or a dimension of the launch.
    Launch(Node),
    /// A value from outside the loop, and whether it is read as signed.
    Value(Value, bool),
    /// Rounded down. A divisor below 1 counts as 1.
    Quotient(Polynomial, Polynomial),
    Min(Polynomial, Polynomial),
    Max(Polynomial, Polynomial),
    /// The exponent is clamped to `0..=62`.
    PowerOfTwo(Polynomial),
}

pub enum SymbolKind {
    Invariant(Invariant),
    /// An index of the thread or its block, or a loop's count of iterations.
    Index,
    /// Any other value, known only by its facts and cases.
    Derived,
    /// A phi in a loop's header that is not affine, whose bound has yet to be looked for.
    Recurrence(Value),
}

/// One value that a symbol may have, and what is known when it does.
#[derive(Clone)]
pub struct Case {
    pub value: Term,
    pub facts: Vec<Term>,
}

pub struct Definition {
    pub kind: SymbolKind,
    pub range: Interval,
    /// Where it lies in a launch that is worth making fast. This guides guesses, and no proof.
    likely: Interval,
    /// The same if no size is tiny.
    large: Interval,
    /// Polynomials that are not negative, and that bound it by earlier symbols.
    pub facts: Vec<Term>,
    /// It equals one of these, if there are any.
    pub cases: Vec<Case>,
}

#[derive(Default)]
pub struct Symbols {
    definitions: Vec<Definition>,
    invariants: HashMap<(Invariant, bool), Symbol>,
    /// Divisors, whose sign may not show in their terms.
    positive: HashSet<Polynomial>,
    assumptions: Vec<Assumption>,
    need_numbers: HashMap<Assumption, u32>,
}

impl std::ops::Index<Symbol> for Symbols {
    type Output = Definition;

    fn index(&self, symbol: Symbol) -> &Definition {
        &self.definitions[usize::from(symbol.0) - 1]
    }
}

impl std::ops::IndexMut<Symbol> for Symbols {
    fn index_mut(&mut self, symbol: Symbol) -> &mut Definition {
        &mut self.definitions[usize::from(symbol.0) - 1]
    }
}

const LIKELY: Interval = Interval(1, 1 << 24);

impl Symbols {
    pub fn add(&mut self, kind: SymbolKind, range: Interval) -> Symbol {
        let (facts, cases) = (Vec::new(), Vec::new());
        self.definitions.push(Definition {
            kind,
            range,
            likely: range,
            large: range,
            facts,
            cases,
        });
        Symbol(self.definitions.len().try_into().expect("regions and fuel are limited"))
    }

    /// `is_assumed` tells an input's narrow symbol from the one that has its type's range.
    fn invariant(&mut self, it: Invariant, is_assumed: bool, ranges: [Interval; 3]) -> Symbol {
        let key = (it, is_assumed);
        if let Some(&symbol) = self.invariants.get(&key) {
            return symbol;
        }
        let symbol = self.add(SymbolKind::Invariant(key.0.clone()), ranges[0]);
        (self[symbol].likely, self[symbol].large) = (ranges[1], ranges[2]);
        self.invariants.insert(key, symbol);
        symbol
    }

    /// An input that may have any value in `range`.
    pub fn input(&mut self, input: Invariant, range: Interval) -> Symbol {
        let least = if input == Invariant::Launch(Node::BlockDim(0)) { 8 } else { LIKELY.0 };
        let likely = range.intersection(Interval(least, LIKELY.1));
        self.invariant(input, false, [range, likely, likely])
    }

    /// A 64-bit input that must fit an `i32`.
    pub fn small_input(&mut self, input: Invariant) -> Term {
        let symbol = self.invariant(input, true, [Interval::I32, LIKELY, Interval(16, LIKELY.1)]);
        Term::from(symbol).given(&self.assumption(Assumption::Fits(symbol)))
    }

    fn derive(&mut self, it: Invariant) -> Polynomial {
        if let Invariant::Quotient(a, b) | Invariant::Min(a, b) | Invariant::Max(a, b) = &it
            && let Some(overflowed) = [a, b].into_iter().find(|it| it.has_overflowed())
        {
            return overflowed.clone();
        }
        let ranges = [
            it.interval(|it| self.range(it)),
            it.interval(|it| self.likely(it)),
            it.interval(|it| self.large(it)),
        ];
        match ranges[0] {
            Interval(least, most) if least == most => least.into(),
            _ => self.invariant(it, false, ranges).into(),
        }
    }

    pub fn quotient(&mut self, a: &Polynomial, b: &Polynomial) -> Polynomial {
        let exact = a.divide(b).filter(|_| self.range(b).0 >= 1);
        exact.unwrap_or_else(|| self.derive(Invariant::Quotient(a.clone(), b.clone())))
    }

    pub fn power_of_two(&mut self, exponent: &Polynomial) -> Polynomial {
        self.derive(Invariant::PowerOfTwo(exponent.clone()))
    }

    pub fn min(&mut self, a: &Polynomial, b: &Polynomial) -> Polynomial {
        match self.range(&(a.clone() - b)) {
            Interval(_, ..=0) => a.clone(),
            Interval(0.., _) => b.clone(),
            _ => self.derive(Invariant::Min(a.min(b).clone(), a.max(b).clone())),
        }
    }

    pub fn max(&mut self, a: &Polynomial, b: &Polynomial) -> Polynomial {
        match self.range(&(a.clone() - b)) {
            Interval(_, ..=0) => b.clone(),
            Interval(0.., _) => a.clone(),
            _ => self.derive(Invariant::Max(a.min(b).clone(), a.max(b).clone())),
        }
    }

    /// 1 if the invariant `value` is positive, and otherwise 0.
    pub fn is_positive(&mut self, value: &Polynomial) -> Polynomial {
        let at_least_zero = self.max(value, &0.into());
        self.min(&at_least_zero, &1.into())
    }

    pub fn range(&self, value: &Polynomial) -> Interval {
        value.interval(|symbol| self[symbol].range)
    }

    pub fn likely(&self, value: &Polynomial) -> Interval {
        let Interval(least, most) = value.interval(|symbol| self[symbol].likely);
        if least >= 1 || most < 0 {
            Interval(least, most)
        } else if self.positive.contains(value) {
            Interval(1, most)
        } else if self.positive.contains(&-value.clone()) {
            Interval(least, -1)
        } else {
            Interval(least, most)
        }
    }

    fn large(&self, value: &Polynomial) -> Interval {
        value.interval(|symbol| self[symbol].large)
    }

    /// Whether `assumptions` can hold only where some size is tiny.
    pub fn hold_only_for_tiny_sizes(&self, assumptions: &Assumptions) -> bool {
        self.list(assumptions)
            .any(|it| matches!(it, Assumption::NonNegative(value) if self.large(value).1 < 0))
    }

    pub fn expect_positive(&mut self, value: &Polynomial) {
        self.positive.insert(value.clone());
    }

    pub fn varies(&self, symbol: Symbol) -> bool {
        !matches!(self[symbol].kind, SymbolKind::Invariant(_))
    }

    pub fn is_invariant(&self, value: &Polynomial) -> bool {
        !value.has_overflowed() && !value.symbols().any(|symbol| self.varies(symbol))
    }

    fn assumption(&mut self, assumption: Assumption) -> Assumptions {
        let number = *self.need_numbers.entry(assumption).or_insert_with_key(|assumption| {
            self.assumptions.push(assumption.clone());
            self.assumptions.len() as u32 - 1
        });
        Assumptions { numbers: vec![number], tightness: Tightness::Tight }
    }

    /// The assumption that the invariant `value` is not negative, unless no likely launch would
    /// meet it.
    pub fn require(&mut self, value: Polynomial) -> Option<Assumptions> {
        if self.range(&value).0 >= 0 {
            return Some(Assumptions::default());
        } else if self.likely(&value).1 < 0 || value.has_overflowed() {
            return None;
        }
        // The signs of the factors serve many more proofs than that of their product.
        if let [(product, 1..)] = value.terms()
            && product.degree() > 1
        {
            let mut factors = product.symbols();
            let all = factors.try_fold(Assumptions::default(), |all, symbol| {
                Some(all.and(&self.require(symbol.into())?))
            });
            if all.is_some() {
                return all;
            }
        }
        Some(self.demand(value))
    }

    /// The assumption that the invariant `value` is not negative, however unlikely that is.
    pub fn demand(&mut self, value: Polynomial) -> Assumptions {
        self.assumption(Assumption::NonNegative(value))
    }

    pub fn list<'a>(
        &'a self,
        assumptions: &'a Assumptions,
    ) -> impl Iterator<Item = &'a Assumption> {
        assumptions.numbers.iter().map(|&number| &self.assumptions[number as usize])
    }
}

impl Invariant {
    /// Where a derived invariant lies, given where its operands do.
    pub fn interval(&self, of: impl Fn(&Polynomial) -> Interval) -> Interval {
        match self {
            Self::Launch(_) | Self::Value(..) => Interval::ALL,
            Self::Quotient(a, b) => of(a).divide(of(b)),
            Self::Min(a, b) => of(a).min(of(b)),
            Self::Max(a, b) => of(a).max(of(b)),
            Self::PowerOfTwo(exponent) => {
                let Interval(least, most) = of(exponent);
                Interval(1 << least.clamp(0, 62), 1 << most.clamp(0, 62))
            }
        }
    }
}
