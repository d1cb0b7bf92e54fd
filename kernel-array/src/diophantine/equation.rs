//! Overlap as a bounded linear Diophantine equation.

use crate::layout::MAX_AXES;
use crate::raw::RawArray;
use num_integer::gcd;

/// One term for each axis of two arrays, and one for the bytes within their elements.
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

/// Asks whether the terms can add up to `target`. Their largest possible sum is below 2⁶⁴.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Equation {
    terms: [Term; MAX_TERMS],
    len: usize,
    pub target: u64,
}

impl Equation {
    /// An equation that has a solution exactly if the arrays share a byte. Their bounds must
    /// intersect.
    ///
    /// A shared byte is at some offset above the lowest byte of `a`, and at some offset below the
    /// highest byte of `b`. The two offsets add up to the distance between those bytes.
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

    /// An equation for internal overlap. It has a solution if one element has two indices that
    /// differ along `first`, may differ along `rest`, and agree elsewhere. `None` if there is
    /// clearly no solution.
    ///
    /// The indices differ by `1..=bound` along `first`, and by `-bound..=bound` along the others.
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

    /// An equivalent equation with fewer and smaller terms, or `None` if there is clearly no
    /// solution.
    pub fn simplified(mut self) -> Option<Self> {
        self.terms[..self.len].sort_unstable_by_key(|term| term.coefficient);
        self = self.merged();
        // If all other coefficients have a common divisor, the target determines the term of
        // coefficient 1 modulo that divisor.
        if let [Term { coefficient: 1, bound }, rest @ ..] = &mut self.terms[..self.len]
            && let divisor @ 2.. = rest.iter().fold(0, |all, term| gcd(all, term.coefficient))
        {
            let fixed = self.target % divisor;
            self.terms[0] =
                Term { coefficient: divisor, bound: bound.checked_sub(fixed)? / divisor };
            self.target -= fixed;
            self = self.merged();
        }
        // Replacing each `x` with `bound - x` gives an equivalent equation. Take the one with the
        // smaller target.
        let max_sum: u64 = self.terms().iter().map(|term| term.max_sum()).sum();
        let target = self.target.min(max_sum.checked_sub(self.target)?);
        let mut clipped = Self { target, ..Self::default() };
        self.terms().iter().for_each(|term| {
            clipped.add(term.coefficient, term.bound.min(target / term.coefficient))
        });
        Some(clipped)
    }

    /// Merges each term into one with a smaller coefficient whose range fills its gaps. The terms
    /// must be sorted by coefficient.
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
