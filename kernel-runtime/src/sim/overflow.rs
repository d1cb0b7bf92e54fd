//! Says which kernel overflowed its stack.
//!
//! Rust's own handler knows only the stacks of host threads, so this would otherwise be a bare
//! segmentation fault. Like Rust's, it aborts: the fault may be anywhere, even inside a lock.

use super::here::here;
use super::stack::BYTES;
use std::io::Write;
use std::sync::OnceLock;
use std::{mem, ptr};

const SIGNALS: [libc::c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];

static PREVIOUS: OnceLock<[libc::sigaction; 2]> = OnceLock::new();

pub(super) fn install() {
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature that its flags ask for.
    PREVIOUS.get_or_init(|| unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        // Each thread that Rust starts has a spare stack for this.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        SIGNALS.map(|signal| {
            let mut previous = mem::zeroed();
            libc::sigaction(signal, &action, &mut previous);
            previous
        })
    });
}

extern "C" fn handle(signal: libc::c_int, info: *mut libc::siginfo_t, context: *mut libc::c_void) {
    // SAFETY: the system passes a valid record, which has an address for these signals.
    let fault = unsafe { (*info).si_addr() }.addr();
    // A fiber's yielder lies in the top page of its stack, and the guard page follows the stack.
    let depth = here().yielder.get().addr().wrapping_sub(fault);
    if let Some(worker) = here().try_worker().filter(|_| depth.abs_diff(BYTES) < 1 << 16) {
        let declaration = worker.crew.job.kernel.declaration;
        let mut text = std::io::Cursor::new([0; 1024]);
        let _ = writeln!(
            text,
            "kernel `{}` at {}:{} overflowed its stack of {} KiB, in thread {} of block {}: look for \
             a recursion that never ends, or a huge local array",
            declaration.name,
            declaration.file,
            declaration.line,
            BYTES / 1024,
            here().place.get().idx(),
            here().block.get()
        );
        // SAFETY: that many bytes are written, and `write` may be called in a handler.
        unsafe { libc::write(2, text.get_ref().as_ptr().cast(), text.position() as usize) };
        std::process::abort();
    }
    let Some(previous) = PREVIOUS.get() else { return };
    let previous = &previous[usize::from(signal != SIGNALS[0])];
    // SAFETY: the flag says that the previous handler has this signature. Any other disposition is
    // put back, and takes effect when the fault happens again.
    unsafe {
        if previous.sa_flags & libc::SA_SIGINFO != 0 && previous.sa_sigaction > libc::SIG_IGN {
            let previous: extern "C" fn(_, _, _) = mem::transmute(previous.sa_sigaction);
            previous(signal, info, context);
        } else {
            libc::sigaction(signal, previous, ptr::null_mut());
        }
    }
}
