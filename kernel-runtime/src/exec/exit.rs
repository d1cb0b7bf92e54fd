//! Reports the failures of streams that are never dropped: those in statics, or alive at `process::exit`.

use super::queue::Queue;
use crate::base::lock;
use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Arc, Mutex, Once, Weak};

pub(crate) const UNREPORTED: &str = "error on a stream that ended before any call waited for it";

/// By the queue's address.
static OPEN: Mutex<BTreeMap<usize, Weak<Queue>>> = Mutex::new(BTreeMap::new());

pub(crate) fn opened(queue: &Arc<Queue>) {
    unsafe extern "C" {
        safe fn atexit(callback: extern "C" fn()) -> std::ffi::c_int;
    }
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| _ = atexit(report));
    lock(&OPEN).insert(Arc::as_ptr(queue).addr(), Arc::downgrade(queue));
}

pub(crate) fn closed(queue: &Arc<Queue>) {
    lock(&OPEN).remove(&Arc::as_ptr(queue).addr());
}

/// It waits for nothing and calls no driver, since other threads may be anywhere by now.
extern "C" fn report() {
    let Ok(open) = OPEN.try_lock() else { return };
    let mut unknown = false;
    // While the list is locked, each stream in it still owns its queue.
    for queue in open.values().filter_map(Weak::upgrade) {
        // Another library waits for its stream, and replays its graphs, without telling us.
        let is_adopted = queue.stream.gpu().is_some_and(|stream| stream.handle.is_adopted());
        if !is_adopted && !queue.is_unchecked() {
            continue;
        }
        match queue.known_failure() {
            Some(error) => _ = writeln!(std::io::stderr(), "{UNREPORTED}: {error}"),
            None => unknown |= !is_adopted,
        }
    }
    if unknown {
        let note = "the process ended with kernels that no call waited for, which may have failed";
        _ = writeln!(std::io::stderr(), "warning: {note}");
    }
}
