//! Survives a kernel's panic that can't unwind: a second one in a `Drop`, or one that reaches an
//! `extern "C"` function.
//!
//! A GPU would end the thread at the first panic, which is on record by then. Here the standard
//! library aborts. So the handler of that signal abandons the thread's fiber, and the launch fails
//! as usual.

use crate::sim::schedule::current::current;
use crate::sim::schedule::worker::{YieldReason, switch};
use std::sync::OnceLock;
use std::{mem, ptr};

static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

/// Called when a kernel panics, so that other programs keep their own handler.
pub(crate) fn install() {
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature that its flags ask
    // for.
    PREVIOUS.get_or_init(|| unsafe {
        let (mut action, mut previous): (libc::sigaction, _) = mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        // The handler may never return, and must not leave the signal blocked.
        action.sa_flags = libc::SA_NODEFER;
        libc::sigaction(libc::SIGABRT, &action, &mut previous);
        previous
    });
}

extern "C" fn handle(_: libc::c_int) {
    let is_free = current().try_worker().is_some_and(|it| it.state.try_borrow_mut().is_ok());
    if is_free && !current().yielder.get().is_null() && std::thread::panicking() {
        switch(YieldReason::Abandoned);
    }
    uninstall();
    // SAFETY: it only sends a signal, which now goes where it would have without this handler.
    unsafe { libc::raise(libc::SIGABRT) };
}

fn uninstall() {
    if let Some(previous) = PREVIOUS.get() {
        // SAFETY: this is what the process had before.
        unsafe { libc::sigaction(libc::SIGABRT, previous, ptr::null_mut()) };
    }
}

/// Aborts the process.
pub(crate) fn abort_process() -> ! {
    uninstall();
    std::process::abort()
}
