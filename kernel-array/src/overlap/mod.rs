//! Whether arrays share memory.

mod device;
mod equation;
mod search;

use crate::layout::Layout;
use crate::raw::Raw;
use crate::storage::Data;
use crate::{ArrayBase, Error, Result};
use device::Meeting;
use equation::{Equation, Term};
use kernel_runtime::Stream;
use search::Search;

/// The host's steps before the device is considered. They take about as long as a trip there.
const HOST_STEPS: u64 = 1 << 13;

/// How much work an overlap test may do: NumPy's `max_work`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Effort {
    /// Compare only the bounds, so that `true` means "perhaps".
    Bounds,
    /// Do whatever an exact answer takes. That can grow exponentially with the number of axes.
    #[default]
    Exact,
    /// Give the exact answer, or [`Error::TooHard`] if it needs more candidates than this.
    AtMost(u64),
}

/// Whether the bytes from each array's lowest to its highest overlap. `false` is certain.
pub fn may_share_memory<T, D, U, E>(
    a: &ArrayBase<T, D, impl Data>,
    b: &ArrayBase<U, E, impl Data>,
) -> bool {
    bounds_meet(&a.raw(), &b.raw())
}

/// Whether some byte belongs to an element of each array. Empty arrays share nothing, nor do arrays
/// on different devices.
///
/// Ordinary cases are decided on the host. A hard one runs on the stream of `a`, and waits for it.
pub fn shares_memory<T, D, U, E>(
    a: &ArrayBase<T, D, impl Data>,
    b: &ArrayBase<U, E, impl Data>,
    effort: Effort,
) -> Result<bool> {
    between(&a.raw(), &b.raw(), effort)
}

/// [`shares_memory`] by the device's route, however easy the case. It is for tests.
pub fn __shares_memory_on_device<T, D, U, E>(
    a: &ArrayBase<T, D, impl Data>,
    b: &ArrayBase<U, E, impl Data>,
) -> Result<bool> {
    let (a, b) = (a.raw(), b.raw());
    match bounds_meet(&a, &b).then(|| Equation::between(&a, &b).simplified()).flatten() {
        Some(equation) => Meeting::new(&equation).ok_or(Error::TooHard)?.run(a.loan.stream),
        None => Ok(false),
    }
}

impl<T, D, S: Data> ArrayBase<T, D, S> {
    /// Whether two indices reach the same element, as in a broadcast or a sliding window.
    pub fn overlaps_itself(&self, effort: Effort) -> Result<bool> {
        within(&self.raw(), effort)
    }
}

/// Every device's memory has its own part of the process's one address space.
fn bounds_meet(a: &Raw<'_>, b: &Raw<'_>) -> bool {
    let (a, b) = (a.bounds(), b.bounds());
    a.start.max(b.start) < a.end.min(b.end)
}

pub(crate) fn between(a: &Raw<'_>, b: &Raw<'_>, effort: Effort) -> Result<bool> {
    if !bounds_meet(a, b) {
        return Ok(false);
    }
    Solver::new(a.loan.stream, effort).solve(Equation::between(a, b))
}

/// False only if the arrays share nothing. It neither launches nor takes long.
pub(crate) fn is_likely(a: &Raw<'_>, b: &Raw<'_>) -> bool {
    between(a, b, Effort::AtMost(HOST_STEPS)).unwrap_or(true)
}

pub(crate) fn within(raw: &Raw<'_>, effort: Effort) -> Result<bool> {
    let layout = &raw.layout;
    if layout.is_empty() {
        return Ok(false);
    }
    // Strides are whole elements, so two that overlap at all are the same.
    if layout.len() > layout.span().len() / layout.size || layout.repeats() {
        return Ok(true);
    }
    let term = |axis: usize| Term {
        step: layout.strides()[axis].unsigned_abs() as u64,
        most: layout.shape()[axis] as u64 - 1,
    };
    let terms: Vec<_> = layout.by_stride().map(term).filter(|term| term.most > 0).collect();
    let mut solver = Solver::new(raw.loan.stream, effort);
    for equation in (0..terms.len()).filter_map(|at| Equation::within(terms[at], &terms[..at])) {
        if solver.solve(equation)? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(crate) fn unwritable(layout: &Layout) -> Error {
    let (shape, strides) = (layout.shape(), layout.strides());
    Error::Invalid(format!(
        "can't write to shape {shape:?} with strides {strides:?}, whose elements overlap"
    ))
}

/// Chooses a route for each equation, within one budget.
struct Solver<'a> {
    stream: &'a Stream,
    /// `None` allows no solving at all.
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
        // A GPU takes a hundred steps or more for each of the host's, and a simulator far fewer.
        let cost = |steps: u64| match self.stream.info().ordinal {
            Some(_) => steps / 128,
            None => steps.saturating_mul(64),
        };
        let meeting = Meeting::new(&equation).filter(|meeting| {
            meeting.steps() <= *steps && cost(meeting.steps()) < search.worst_case()
        });
        match meeting.filter(|_| !self.stream.is_recording()) {
            Some(meeting) => {
                *steps -= meeting.steps();
                meeting.run(self.stream)
            }
            None => search.run(steps).ok_or(Error::TooHard),
        }
    }
}
