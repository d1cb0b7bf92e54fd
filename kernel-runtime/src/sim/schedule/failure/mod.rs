//! Turns a kernel's panics, aborts and page faults into a failed launch, so that the process
//! survives.

#[cfg(unix)]
pub(super) mod abort;
pub(super) mod hook;
#[cfg(unix)]
pub(super) mod overflow;
