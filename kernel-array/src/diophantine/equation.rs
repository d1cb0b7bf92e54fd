//! Overlap as a bounded linear Diophantine equation.

use crate::layout::MAX_AXES;
use crate::raw::Raw;
use num_integer::gcd;

/// The axes of two arrays, and the bytes within their elements.
pub(super) const MAX_TERMS: usize = 2 * MAX_AXES + 1;

/// `step · x`, for any `x` in `0..=most`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Term {
    pub step: u64,
    pub most: u64,
}

impl Term {
    pub fn reach(self) -> u64 {
        self.step * self.most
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
    pub fn between(a: &Raw<'_>, b: &Raw<'_>) -> Self {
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
    /// Their difference is in `1..=most` along the one, and in `-most..=most` along the others.
    pub fn within(first: Term, rest: &[Term]) -> Option<Self> {
        let target = rest.iter().map(|term| term.reach()).sum::<u64>().checked_sub(first.step)?;
        let mut equation = Self { target, ..Self::default() };
        equation.add(first.step, first.most - 1);
        rest.iter().for_each(|term| equation.add(term.step, 2 * term.most));
        Some(equation)
    }

    fn add(&mut self, step: u64, most: u64) {
        if step > 0 && most > 0 {
            self.terms[self.len] = Term { step, most };
            self.len += 1;
        }
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms[..self.len]
    }

    /// The same question with fewer and smaller terms, or `None` if the answer is plainly no.
    pub fn simplified(mut self) -> Option<Self> {
        self.terms[..self.len].sort_unstable_by_key(|term| term.step);
        self = self.joined();
        // If the other steps have a common divisor, the target fixes the ones modulo that.
        if let [Term { step: 1, most }, rest @ ..] = &mut self.terms[..self.len]
            && let divisor @ 2.. = rest.iter().fold(0, |all, term| gcd(all, term.step))
        {
            let fixed = self.target % divisor;
            self.terms[0] = Term { step: divisor, most: most.checked_sub(fixed)? / divisor };
            self.target -= fixed;
            self = self.joined();
        }
        // Counting each term down from its top asks the same, so take the nearer end.
        let reach: u64 = self.terms().iter().map(|term| term.reach()).sum();
        let target = self.target.min(reach.checked_sub(self.target)?);
        let mut clipped = Self { target, ..Self::default() };
        self.terms()
            .iter()
            .for_each(|term| clipped.add(term.step, term.most.min(target / term.step)));
        Some(clipped)
    }

    /// Folds each term into one of a smaller step that fills its gaps. The steps are in order.
    fn joined(&self) -> Self {
        let mut joined = Self { target: self.target, ..Self::default() };
        for term in self.terms() {
            let fills = |small: &&mut Term| {
                term.step.is_multiple_of(small.step) && term.step / small.step <= small.most + 1
            };
            match joined.terms[..joined.len].iter_mut().find(fills) {
                Some(small) => small.most += term.step / small.step * term.most,
                None => joined.add(term.step, term.most),
            }
        }
        joined
    }
}
