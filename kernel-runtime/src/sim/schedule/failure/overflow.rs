//! The handler of page faults. It stops a thread that overflows its stack, or that would on a GPU,
//! and one that reads a guarded page of an unwritten input.
//!
//! The host's frames have other sizes than a GPU's, so bytes tell little. Instead the stack of a
//! recursive kernel faults at each new page. The handler counts the levels of recursion on it, and
//! charges each the compiler's estimate of a GPU's frame.

use crate::sim::memory::{guard, page_size};
use crate::sim::schedule::current::current;
use crate::sim::schedule::stack::BYTES;
use crate::sim::schedule::worker::{PageFault, Worker, YieldReason, switch};
use kernel_image::Stack;
use std::ffi::c_void;
use std::io::Write;
use std::sync::OnceLock;
use std::{mem, ptr};

const SIGNALS: [libc::c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];

/// The bytes at the top of a stack, which are never guarded.
const UNGUARDED: usize = 8 << 10;
/// The bytes at the bottom of a stack, which are always guarded. A thread that reaches them has
/// room to unwind.
const RESERVE: usize = 64 << 10;
/// Unwinding needs more than the signal stack that Rust gives a thread.
const SIGNAL_STACK: usize = 128 << 10;

static PREVIOUS: OnceLock<[libc::sigaction; 2]> = OnceLock::new();

/// This host thread's signal stack, and the one to put back.
pub(crate) struct SignalStack(
    #[expect(dead_code, reason = "it owns the memory")] Vec<u8>,
    libc::stack_t,
);

impl Drop for SignalStack {
    fn drop(&mut self) {
        // SAFETY: this is what the thread had before.
        unsafe { libc::sigaltstack(&self.1, ptr::null_mut()) };
    }
}

/// Installs the handler. The result must be kept while this host thread runs a kernel that
/// `recurses`.
pub(crate) fn install(recurses: bool) -> Option<SignalStack> {
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature that its flags ask
    // for.
    PREVIOUS.get_or_init(|| unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        // The handler may never return, and must not leave the signal blocked.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER;
        SIGNALS.map(|signal| {
            let mut previous = mem::zeroed();
            libc::sigaction(signal, &action, &mut previous);
            previous
        })
    });
    // SAFETY: zeros are a valid `stack_t`, and the memory lives until the old stack is put back.
    recurses.then(|| unsafe {
        let (mut memory, mut previous) = (Vec::<u8>::with_capacity(SIGNAL_STACK), mem::zeroed());
        let stack =
            libc::stack_t { ss_sp: memory.as_mut_ptr().cast(), ss_flags: 0, ss_size: SIGNAL_STACK };
        libc::sigaltstack(&stack, &mut previous);
        SignalStack(memory, previous)
    })
}

/// Makes the stack that ends at `top` fault: most of it if `every_page`, or else only its reserve.
pub(crate) fn protect(top: usize, every_page: bool) {
    let (bottom, most) = (top - BYTES, BYTES - UNGUARDED.next_multiple_of(page_size()));
    let len = if every_page { most } else { RESERVE };
    // SAFETY: the pages are the stack's own, and no frame is in them.
    unsafe {
        libc::mprotect(bottom as *mut c_void, len, libc::PROT_NONE);
        libc::mprotect(
            (bottom + len) as *mut c_void,
            most - len,
            libc::PROT_READ | libc::PROT_WRITE,
        );
    }
}

/// How often the commonest function is on the running thread's stack.
fn recursion_depth() -> usize {
    /// Each function's address and count.
    type Counts = [[usize; 2]; 256];
    unsafe extern "C" {
        fn _Unwind_Backtrace(
            each: extern "C" fn(*mut c_void, *mut Counts) -> i32,
            counts: *mut Counts,
        ) -> i32;
        fn _Unwind_GetRegionStart(frame: *mut c_void) -> usize;
    }
    extern "C" fn count(frame: *mut c_void, counts: *mut Counts) -> i32 {
        // SAFETY: the unwinder passes a live frame, and the table that it was given.
        let (function, counts) = unsafe { (_Unwind_GetRegionStart(frame), &mut *counts) };
        if let Some(entry) = counts.iter_mut().find(|entry| entry[0] == function || entry[1] == 0) {
            *entry = [function, entry[1] + 1];
        }
        0
    }
    let mut counts = [[0; 2]; 256];
    // SAFETY: `count` takes such a table.
    unsafe { _Unwind_Backtrace(count, &mut counts) };
    counts.iter().map(|entry| entry[1]).max().unwrap_or(0)
}

/// Handles a fault on a guarded page of the stack. Returns whether it was one, and is now
/// accessible.
fn grow_stack(worker: &Worker<'_>, top: usize, address: usize) -> bool {
    if !(top - BYTES..top).contains(&address) {
        return false;
    }
    let is_too_deep = |&(stack, limit): &(Stack, usize)| {
        recursion_depth().saturating_sub(1) * stack.frame as usize > limit
    };
    let mut lowest = top - BYTES;
    // Counting frames uses the unwinder, which a panicking thread is already in. Any other thread
    // that is too deep gets the whole stack, and unwinds at its next operation.
    if !std::thread::panicking() {
        match worker.launch.job.recursion.filter(is_too_deep) {
            Some((_, limit)) => worker.stop(PageFault::Overflow(limit)),
            None if address < lowest + RESERVE => worker.stop(PageFault::Overflow(BYTES)),
            None => lowest = address / page_size() * page_size(),
        }
    }
    // SAFETY: the pages are the stack's own.
    unsafe {
        libc::mprotect(lowest as *mut c_void, top - lowest, libc::PROT_READ | libc::PROT_WRITE) == 0
    }
}

/// The thread has no stack left. It is abandoned, unless it may hold a lock.
fn abandon_or_abort(worker: &Worker<'_>) -> ! {
    let job = worker.launch.job;
    let may_print = job.instance.is_none_or(|instance| instance.prints());
    if !may_print && !std::thread::panicking() && worker.state.try_borrow_mut().is_ok() {
        worker.stop(PageFault::Overflow(BYTES));
        switch(YieldReason::Abandoned);
    }
    let (declaration, mut text) = (job.kernel.declaration, std::io::Cursor::new([0; 1024]));
    let _ = writeln!(
        text,
        "kernel `{}` at {}:{} overflowed its stack of {} KiB, in thread {} of block {}: look for a \
         recursion that never ends, or a huge local array",
        declaration.name,
        declaration.file,
        declaration.line,
        BYTES / 1024,
        current().thread.get().idx(),
        current().block.get()
    );
    // SAFETY: that many bytes are written, and `write` may be called in a handler.
    unsafe { libc::write(2, text.get_ref().as_ptr().cast(), text.position() as usize) };
    super::abort::abort_process();
}

extern "C" fn handle(signal: libc::c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the system passes a valid record, which has an address for these signals.
    let address = unsafe { (*info).si_addr() }.addr();
    if let Some(worker) =
        current().try_worker().filter(|it| it.launch.job.guarded_input(address).is_some())
    {
        worker.stop(PageFault::Unwritten(address));
        let page = address / page_size() * page_size();
        if guard(page..page + page_size(), false) {
            return;
        }
    }
    // A fiber's yielder lies in the top page of its stack, and the guard page follows the stack.
    let top = current().yielder.get().addr().next_multiple_of(page_size());
    if let Some(worker) = current().try_worker().filter(|_| top != 0) {
        if grow_stack(worker, top, address) {
            return;
        } else if (top - BYTES).wrapping_sub(address) < 1 << 16 {
            abandon_or_abort(worker);
        }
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
