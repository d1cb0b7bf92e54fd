//! Polynomials with integer coefficients, and intervals of their values.

use std::ops::{Add, Mul, Neg, Sub};

/// An unknown integer. Symbols count from 1, and each comes after those that define it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(pub u16);

/// A product of symbols, the latest first and then zeros. The derived order is a monomial order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Monomial([u16; 8]);

impl Monomial {
    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.0[..self.degree()].iter().map(|&it| Symbol(it))
    }

    pub fn degree(&self) -> usize {
        let mut degree = 0;
        while degree < self.0.len() && self.0[degree] != 0 {
            degree += 1;
        }
        degree
    }

    fn times(mut self, other: &Self) -> Option<Self> {
        let (own, more) = (self.degree(), other.degree());
        self.0.get_mut(own..own + more)?.copy_from_slice(&other.0[..more]);
        self.0[..own + more].sort_unstable_by(|a, b| b.cmp(a));
        Some(self)
    }

    fn over(mut self, symbol: Symbol) -> Option<Self> {
        let at = self.0.iter().position(|&it| it == symbol.0)?;
        self.0[at] = 0;
        self.0[at..].rotate_left(1);
        Some(self)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Polynomial {
    /// In rising order, and none is zero.
    terms: Vec<(Monomial, i128)>,
    /// It, or one that it was made from, outgrew this type. Its terms then mean nothing.
    overflowed: bool,
}

impl From<i128> for Polynomial {
    fn from(constant: i128) -> Self {
        Self::term(Monomial::default(), constant)
    }
}

impl From<Symbol> for Polynomial {
    fn from(symbol: Symbol) -> Self {
        Self::term(Monomial([symbol.0, 0, 0, 0, 0, 0, 0, 0]), 1)
    }
}

impl Polynomial {
    const MAX_TERMS: usize = 64;
    const MAX_COEFFICIENT: u128 = 1 << 100;
    const OVERFLOWED: Self = Self { terms: Vec::new(), overflowed: true };

    fn term(monomial: Monomial, by: i128) -> Self {
        if by.unsigned_abs() > Self::MAX_COEFFICIENT {
            return Self::OVERFLOWED;
        }
        Self { terms: if by == 0 { Vec::new() } else { vec![(monomial, by)] }, overflowed: false }
    }

    pub fn has_overflowed(&self) -> bool {
        self.overflowed
    }

    pub fn terms(&self) -> &[(Monomial, i128)] {
        &self.terms
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.terms.iter().flat_map(|term| term.0.symbols())
    }

    pub fn contains(&self, symbol: Symbol) -> bool {
        self.terms.iter().any(|term| term.0.0.contains(&symbol.0))
    }

    pub fn as_constant(&self) -> Option<i128> {
        let (constant, rest) = self.split_constant();
        (rest == Self::default()).then_some(constant)
    }

    pub fn split_constant(&self) -> (i128, Self) {
        let mut rest = self.clone();
        let has_one = rest.terms.first().is_some_and(|term| term.0.degree() == 0);
        (if has_one { rest.terms.remove(0).1 } else { 0 }, rest)
    }

    /// The terms that have a symbol that `picks`, and the others.
    pub fn partition(&self, picks: impl Fn(Symbol) -> bool) -> (Self, Self) {
        let (a, b) = self.terms.iter().partition(|term| term.0.symbols().any(&picks));
        let overflowed = self.overflowed;
        (Self { terms: a, overflowed }, Self { terms: b, overflowed })
    }

    /// The `a` of `a * symbol + b`, where `b` does not have the symbol.
    pub fn coefficient(&self, symbol: Symbol) -> Self {
        let terms = self.terms.iter().filter_map(|&(it, by)| Some((it.over(symbol)?, by)));
        Self { terms: terms.collect(), overflowed: self.overflowed }
    }

    /// The quotient, if there is no remainder.
    pub fn divide(&self, divisor: &Self) -> Option<Self> {
        let (leading, by) = *divisor.terms.last()?;
        let (mut rest, mut quotient) = (self.clone(), Self::default());
        while let Some(&(monomial, coefficient)) = rest.terms.last() {
            let monomial = leading.symbols().try_fold(monomial, Monomial::over)?;
            let part = (coefficient % by == 0).then(|| Self::term(monomial, coefficient / by))?;
            (rest, quotient) = (rest - &(divisor.clone() * &part), quotient + &part);
        }
        (!rest.overflowed).then_some(quotient)
    }

    pub fn interval(&self, of: impl Fn(Symbol) -> Interval) -> Interval {
        let mut sum = if self.overflowed { Interval::ALL } else { Interval(0, 0) };
        for (monomial, by) in &self.terms {
            sum = sum + monomial.symbols().fold(Interval(*by, *by), |all, it| all * of(it));
        }
        sum
    }
}

impl Add<&Self> for Polynomial {
    type Output = Self;

    fn add(mut self, other: &Self) -> Self {
        for &(monomial, by) in &other.terms {
            match self.terms.binary_search_by(|term| term.0.cmp(&monomial)) {
                Err(at) => self.terms.insert(at, (monomial, by)),
                Ok(at) if self.terms[at].1 == -by => _ = self.terms.remove(at),
                Ok(at) => {
                    self.terms[at].1 += by;
                    self.overflowed |= self.terms[at].1.unsigned_abs() > Self::MAX_COEFFICIENT;
                }
            }
        }
        let overflowed = self.overflowed || other.overflowed || self.terms.len() > Self::MAX_TERMS;
        if overflowed { Self::OVERFLOWED } else { self }
    }
}

impl Add<i128> for Polynomial {
    type Output = Self;

    fn add(self, constant: i128) -> Self {
        self + &constant.into()
    }
}

impl Neg for Polynomial {
    type Output = Self;

    fn neg(mut self) -> Self {
        self.terms.iter_mut().for_each(|term| term.1 = -term.1);
        self
    }
}

impl Sub<&Self> for Polynomial {
    type Output = Self;

    fn sub(self, other: &Self) -> Self {
        -(-self + other)
    }
}

impl Mul<&Self> for Polynomial {
    type Output = Self;

    fn mul(self, other: &Self) -> Self {
        let mut sum = Self { terms: Vec::new(), overflowed: self.overflowed || other.overflowed };
        for (a, by) in &self.terms {
            for (b, more) in &other.terms {
                let term = a.times(b).map(|it| Self::term(it, by.saturating_mul(*more)));
                sum = sum + &term.unwrap_or(Self::OVERFLOWED);
            }
        }
        sum
    }
}

/// The least and the greatest value. An end as far out as [`Self::ALL`]'s stands for infinity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval(pub i128, pub i128);

impl Interval {
    const INFINITY: i128 = 1 << 120;
    pub const ALL: Self = Self(-Self::INFINITY, Self::INFINITY);
    pub const NON_NEGATIVE: Self = Self(0, Self::INFINITY);
    pub const I32: Self = Self::of_type(32, true);

    pub const fn of_type(bits: u32, signed: bool) -> Self {
        if signed {
            Self(-1 << (bits - 1), (1 << (bits - 1)) - 1)
        } else {
            Self(0, (1 << bits) - 1)
        }
    }

    /// Rounds huge ends outwards.
    fn widened(least: i128, most: i128) -> Self {
        const HUGE: i128 = Interval::INFINITY / 4;
        let least = if least < -HUGE { -Self::INFINITY } else { least.min(HUGE) };
        Self(least, if most > HUGE { Self::INFINITY } else { most.max(-HUGE) })
    }

    pub fn contains(self, other: Self) -> bool {
        self.0 <= other.0 && other.1 <= self.1
    }

    pub fn hull(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    pub fn intersection(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.min(other.1))
    }

    pub fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.min(other.1))
    }

    pub fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.max(other.1))
    }

    /// Rounds down. A divisor below 1 counts as 1.
    pub fn divide(self, by: Self) -> Self {
        let over = |by: i128| Self(self.0.div_euclid(by.max(1)), self.1.div_euclid(by.max(1)));
        let ends = over(by.0).hull(over(by.1));
        let keep = |own: i128, new| if own.abs() >= Self::INFINITY { own } else { new };
        Self(keep(self.0, ends.0), keep(self.1, ends.1))
    }
}

impl Add for Interval {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::widened(self.0 + other.0, self.1 + other.1)
    }
}

impl Mul for Interval {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let (a, b) = (self.0.saturating_mul(other.0), self.0.saturating_mul(other.1));
        let (c, d) = (self.1.saturating_mul(other.0), self.1.saturating_mul(other.1));
        Self::widened(a.min(b).min(c).min(d), a.max(b).max(c).max(d))
    }
}

#[cfg(test)]
mod tests {
    use super::{Interval, Polynomial, Symbol};

    /// Seeded polynomials in three symbols.
    fn samples() -> impl Iterator<Item = Polynomial> + Clone {
        (1..40_u64).map(|seed| {
            let word = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let factor = |at: u64| {
                Polynomial::from(Symbol(1 + (word >> at) as u16 % 3))
                    + (word >> (at + 8)) as i128 % 7
                    + -3
            };
            factor(10) * &factor(25) - &(factor(40) * &Polynomial::from(seed as i128 % 4))
        })
    }

    fn at(value: &Polynomial, point: [i128; 3]) -> i128 {
        value.interval(|it| Interval(point[usize::from(it.0) - 1], point[usize::from(it.0) - 1])).0
    }

    #[test]
    fn arithmetic_agrees_with_evaluation() {
        let point = [5, -3, 11];
        for (a, b) in samples().flat_map(|a| samples().map(move |b| (a.clone(), b))) {
            let product = a.clone() * &b;
            assert_eq!(at(&product, point), at(&a, point) * at(&b, point));
            assert_eq!(at(&(a.clone() - &b), point), at(&a, point) - at(&b, point));
            assert_eq!((product.divide(&b), (product.clone() + 1).divide(&b)), (Some(a), None));
            let value = at(&product, point);
            assert!(product.interval(|_| Interval(-3, 11)).contains(Interval(value, value)));
        }
    }

    #[test]
    fn an_overflow_is_never_forgotten() {
        let huge = Polynomial::from(1_i128 << 90);
        let square = huge.clone() * &huge;
        assert_eq!((square.clone() - &square).as_constant(), None);
        assert_eq!((square * &0.into()).interval(|_| Interval(0, 0)), Interval::ALL);
    }
}
