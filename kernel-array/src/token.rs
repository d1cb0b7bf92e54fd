//! Access tokens: kernel parameters that only tell the runtime which memory a launch reads or
//! writes.
//!
//! The addresses are passed in the launch's plan, so one kernel serves any mix of arrays.

use kernel_runtime::{Access, Arg, Param};

/// The kernel's side of a token. It is empty.
pub(crate) struct AccessToken;

/// The host's side of a token.
pub(crate) struct TokenArg<'a>(pub Access<'a>);

// SAFETY: a token gives no way to access memory.
unsafe impl Param for AccessToken {
    type Raw = ();

    #[inline(always)]
    unsafe fn from_raw((): &()) -> &Self {
        &Self
    }
}

// SAFETY: as above. The kernels that take tokens are `unsafe`, and their callers promise that the
// tokens cover every address in the plan.
unsafe impl Arg<AccessToken> for TokenArg<'_> {
    #[inline]
    fn bind(&self) -> ((), Access<'_>) {
        ((), self.0)
    }
}
