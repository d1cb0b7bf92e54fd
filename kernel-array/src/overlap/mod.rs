//! Exact overlap tests, which choose between the host's solver and the device's.

mod device;

use crate::diophantine::{Equation, HOST_STEPS, Search, Term, bounds_meet};
use crate::error::{Error, Result};
use crate::raw::RawArray;
use device::MeetInTheMiddle;
use kernel_runtime::Stream;

/// How much work an overlap test may do: NumPy's `max_work`.
#[doc(alias = "max_work")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Effort {
    /// Compare only the address ranges, so that `true` means "perhaps".
    Bounds,
    /// Do whatever an exact answer takes. That can grow exponentially with the number of axes.
    #[default]
    Exact,
    /// Give the exact answer, or [`Error::TooHard`] if it needs more candidates than this.
    AtMost(u64),
}

/// Whether some byte belongs to an element of each array.
pub(crate) fn shares_memory(a: &RawArray<'_>, b: &RawArray<'_>, effort: Effort) -> Result<bool> {
    if !bounds_meet(a, b) {
        return Ok(false);
    }
    Solver::new(a.storage.stream, effort).solve(Equation::between(a, b))
}

/// Whether two indices reach the same element.
pub(crate) fn has_internal_overlap(raw: &RawArray<'_>, effort: Effort) -> Result<bool> {
    let layout = &raw.layout;
    if layout.is_empty() {
        return Ok(false);
    }
    // Strides are whole elements, so two that overlap at all are the same.
    if layout.len() > layout.span().len() / layout.size || layout.repeats() {
        return Ok(true);
    }
    let term = |axis: usize| Term {
        coefficient: layout.strides()[axis].unsigned_abs() as u64,
        bound: layout.shape()[axis] as u64 - 1,
    };
    let terms: Vec<_> = layout.by_stride().map(term).filter(|term| term.bound > 0).collect();
    let mut solver = Solver::new(raw.storage.stream, effort);
    for equation in (0..terms.len()).filter_map(|at| Equation::internal(terms[at], &terms[..at])) {
        if solver.solve(equation)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Chooses the host or the device for each equation. All equations draw on one budget of steps.
struct Solver<'a> {
    stream: &'a Stream,
    /// The steps left. With `None`, every equation is taken to have a solution.
    steps: Option<u64>,
}

impl<'a> Solver<'a> {
    fn new(stream: &'a Stream, effort: Effort) -> Self {
        let steps = match effort {
            Effort::Bounds => None,
            Effort::Exact => Some(u64::MAX),
            Effort::AtMost(steps) => Some(steps),
        };
        Self { stream, steps }
    }

    fn solve(&mut self, equation: Equation) -> Result<bool> {
        let Some(steps) = &mut self.steps else { return Ok(true) };
        let Some(equation) = equation.simplified() else { return Ok(false) };
        let search = Search::new(&equation);

        let mut first_try = HOST_STEPS.min(*steps);
        *steps -= first_try;
        if let Some(answer) = search.run(&mut first_try) {
            *steps += first_try;
            return Ok(answer);
        }
        if *steps == 0 {
            return Err(Error::TooHard);
        }
        // The cost in host steps. A GPU is over a hundred times faster than the host, and the
        // simulator is far slower.
        let cost = |steps: u64| match self.stream.info().ordinal {
            Some(_) => steps / 128,
            None => steps.saturating_mul(64),
        };
        let on_device = MeetInTheMiddle::new(&equation).filter(|on_device| {
            on_device.steps() <= *steps && cost(on_device.steps()) < search.worst_case()
        });
        match on_device.filter(|_| !self.stream.is_recording()) {
            Some(on_device) => {
                *steps -= on_device.steps();
                on_device.run(self.stream)
            }
            None => search.run(steps).ok_or(Error::TooHard),
        }
    }
}
