//! A kernel parameter that only tells the runtime which memory a launch reaches.
//!
//! The addresses themselves travel in the launch's plan, so one kernel serves any mix of arrays.

use kernel_runtime::{Access, Arg, Param};

pub(crate) struct AccessToken;

pub(crate) struct TokenArg<'a>(pub Access<'a>);

// SAFETY: a lease reaches no memory.
unsafe impl Param for AccessToken {
    type Raw = ();

    #[inline(always)]
    unsafe fn from_raw((): &()) -> &Self {
        &Self
    }
}

// SAFETY: as above. The kernels that take leases are `unsafe`, and their callers cover the plan.
unsafe impl Arg<AccessToken> for TokenArg<'_> {
    #[inline]
    fn bind(&self) -> ((), Access<'_>) {
        ((), self.0)
    }
}
