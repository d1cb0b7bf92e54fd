//! Overlap as a bounded linear Diophantine equation.

use crate::layout::MAX_AXES;
use crate::raw::RawArray;
use num_integer::gcd;

/// The axes of two arrays, and the bytes within their elements.
pub(super) const MAX_TERMS: usize = 2 * MAX_AXES + 1;

/// `coefficient · x`, for any `x` in `0..=bound`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Term {
    pub coefficient: u64,
    pub bound: u64,
}

impl Term {
    pub fn max_sum(self) -> u64 {
        self.coefficient * self.bound
    }
}

/// Asks whether the terms can add up to `target`. All of them together reach less than 2⁶⁴.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Equation {
    terms: [Term; MAX_TERMS],
    len: usize,
    pub target: u64,
}

impl Equation {
    /// It has a solution if the arrays, whose bounds meet, share a byte.
    ///
    /// Such a byte is some way up from the lowest of `a` and some way down from the highest of `b`,
    /// and the two ways add up to the distance between those.
    pub fn between(a: &RawArray<'_>, b: &RawArray<'_>) -> Self {
        let mut equation =
            Self { target: b.bounds().end - 1 - a.bounds().start, ..Self::default() };
        for layout in [&a.layout, &b.layout] {
            for (axis, &len) in layout.shape().iter().enumerate() {
                equation.add(layout.byte_stride(axis).unsigned_abs() as u64, len as u64 - 1);
            }
        }
        equation.add(1, (a.layout.size + b.layout.size - 2) as u64);
        equation
    }

    /// It has a solution if two different indices give one element, and differ along `first` but
    /// along no axis outside `first` and `rest`. `None` if it plainly has none.
    ///
    /// Their difference is in `1..=bound` along the one, and in `-bound..=bound` along the others.
    pub fn internal(first: Term, rest: &[Term]) -> Option<Self> {
        let target =
            rest.iter().map(|term| term.max_sum()).sum::<u64>().checked_sub(first.coefficient)?;
        let mut equation = Self { target, ..Self::default() };
        equation.add(first.coefficient, first.bound - 1);
        rest.iter().for_each(|term| equation.add(term.coefficient, 2 * term.bound));
        Some(equation)
    }

    fn add(&mut self, coefficient: u64, bound: u64) {
        if coefficient > 0 && bound > 0 {
            self.terms[self.len] = Term { coefficient, bound };
            self.len += 1;
        }
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms[..self.len]
    }

    /// The same question with fewer and smaller terms, or `None` if the answer is plainly no.
    pub fn simplified(mut self) -> Option<Self> {
        self.terms[..self.len].sort_unstable_by_key(|term| term.coefficient);
        self = self.merged();
        // If the other steps have a common divisor, the target fixes the ones modulo that.
        if let [Term { coefficient: 1, bound }, rest @ ..] = &mut self.terms[..self.len]
            && let divisor @ 2.. = rest.iter().fold(0, |all, term| gcd(all, term.coefficient))
        {
            let fixed = self.target % divisor;
            self.terms[0] =
                Term { coefficient: divisor, bound: bound.checked_sub(fixed)? / divisor };
            self.target -= fixed;
            self = self.merged();
        }
        // Counting each term down from its top asks the same, so take the nearer end.
        let max_sum: u64 = self.terms().iter().map(|term| term.max_sum()).sum();
        let target = self.target.min(max_sum.checked_sub(self.target)?);
        let mut clipped = Self { target, ..Self::default() };
        self.terms().iter().for_each(|term| {
            clipped.add(term.coefficient, term.bound.min(target / term.coefficient))
        });
        Some(clipped)
    }

    /// Folds each term into one of a smaller step that fills its gaps. The steps are in order.
    fn merged(&self) -> Self {
        let mut merged = Self { target: self.target, ..Self::default() };
        for term in self.terms() {
            let fills = |small: &&mut Term| {
                term.coefficient.is_multiple_of(small.coefficient)
                    && term.coefficient / small.coefficient <= small.bound + 1
            };
            match merged.terms[..merged.len].iter_mut().find(fills) {
                Some(small) => small.bound += term.coefficient / small.coefficient * term.bound,
                None => merged.add(term.coefficient, term.bound),
            }
        }
        merged
    }
}
