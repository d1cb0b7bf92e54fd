//! The host's overlap solver. It launches nothing, so any operation can use it.
//!
//! As in NumPy's `mem_overlap.c`, two arrays overlap if a bounded linear Diophantine equation has a
//! solution.

mod equation;
mod search;

pub(crate) use equation::{Equation, Term};
pub(crate) use search::Search;

use crate::raw::RawArray;

/// How many candidates the host tries before the device is considered. That takes about as long as
/// a round trip to the device.
pub(crate) const HOST_STEPS: u64 = 1 << 13;

/// Whether the arrays' address ranges intersect. All devices share the process's address space, so
/// arrays on different devices never do.
pub(crate) fn bounds_meet(a: &RawArray<'_>, b: &RawArray<'_>) -> bool {
    let (a, b) = (a.bounds(), b.bounds());
    a.start.max(b.start) < a.end.min(b.end)
}

/// False only if the arrays share no byte. It gives up, with `true`, after [`HOST_STEPS`].
pub(crate) fn may_overlap(a: &RawArray<'_>, b: &RawArray<'_>) -> bool {
    if !bounds_meet(a, b) {
        return false;
    }
    let Some(equation) = Equation::between(a, b).simplified() else { return false };
    let mut steps = HOST_STEPS;
    Search::new(&equation).run(&mut steps).unwrap_or(true)
}
