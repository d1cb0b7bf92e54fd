//! Solves an equation on the host, by depth-first search. A value of a term is tried only if what
//! remains of the target is within the range of the later terms, and divisible by their GCD.

use super::equation::{Equation, MAX_TERMS, Term};
use num_integer::{Integer, gcd};

/// One term, and what is known of those after it.
#[derive(Clone, Copy, Default)]
struct Level {
    term: Term,
    rest_max: u64,
    /// The greatest common divisor of this coefficient and the later ones.
    divisor: u64,
    /// The values worth trying are this far apart.
    period: u64,
    /// The inverse of `coefficient / divisor`, modulo the period.
    inverse: u64,
    /// The most values that are worth trying for one target.
    choices: u64,
}

impl Level {
    fn new(term: Term, rest: impl Iterator<Item = Term>) -> Self {
        let (rest_max, rest_divisor) = rest.fold((0, 0), |(max_sum, all), term| {
            (max_sum + term.max_sum(), gcd(all, term.coefficient))
        });
        let divisor = gcd(term.coefficient, rest_divisor);
        let period = (rest_divisor / divisor).max(1);
        let choices = term.bound.min(rest_max / term.coefficient) / period + 1;
        Self { term, rest_max, divisor, period, inverse: 0, choices }
    }
}

pub(crate) struct Search {
    levels: [Level; MAX_TERMS],
    len: usize,
    target: u64,
}

impl Search {
    /// Orders the terms greedily: each level takes the one with the fewest choices.
    pub fn new(equation: &Equation) -> Self {
        let (mut levels, len) = ([Level::default(); MAX_TERMS], equation.terms().len());
        levels.iter_mut().zip(equation.terms()).for_each(|(level, &term)| level.term = term);
        for depth in 0..len {
            let level = |at: usize| {
                let rest = (depth..len).filter(|&other| other != at);
                (at, Level::new(levels[at].term, rest.map(|other| levels[other].term)))
            };
            let best = (depth..len).rev().map(level).min_by_key(|(_, level)| level.choices);
            let (at, mut best) = best.expect("a term is left");
            if best.period > 1 {
                let (coefficient, period) =
                    ((best.term.coefficient / best.divisor) as i64, best.period as i64);
                best.inverse = coefficient.extended_gcd(&period).x.rem_euclid(period) as u64;
            }
            levels[at] = levels[depth];
            levels[depth] = best;
        }
        Self { levels, len, target: equation.target }
    }

    /// About the most steps that [`run`](Self::run) can take. The last two terms take one each.
    pub fn worst_case(&self) -> u64 {
        let free = &self.levels[..self.len.saturating_sub(2)];
        free.iter().map(|level| level.choices).fold(1, u64::saturating_mul)
    }

    /// Whether there is a solution, or `None` if `steps` run out first.
    pub fn run(&self, steps: &mut u64) -> Option<bool> {
        solve(&self.levels[..self.len], self.target, steps)
    }
}

fn solve(levels: &[Level], target: u64, steps: &mut u64) -> Option<bool> {
    let Some((level, rest)) = levels.split_first() else { return Some(target == 0) };
    let &Level { term, rest_max, divisor, period, inverse, .. } = level;
    if !target.is_multiple_of(divisor) {
        return Some(false);
    }
    let least = target.saturating_sub(rest_max).div_ceil(term.coefficient);
    let residue = u128::from(target / divisor % period) * u128::from(inverse) % u128::from(period);
    let mut value = least + (residue as u64 + period - least % period) % period;
    while value <= term.bound.min(target / term.coefficient) {
        *steps = steps.checked_sub(1)?;
        if solve(rest, target - value * term.coefficient, steps)? {
            return Some(true);
        }
        value += period;
    }
    Some(false)
}
