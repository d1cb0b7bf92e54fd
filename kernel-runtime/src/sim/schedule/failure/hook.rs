//! The panic hook. Only a hook sees a panic's source location, which is lost once unwinding starts.

use crate::report::Panic;
use crate::sim::schedule::current::current;
use crate::sim::schedule::job::Failure;
use crate::sim::schedule::worker::Worker;
use kernel_image::Location;
use std::any::Any;
use std::panic;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

static INSTALLED: AtomicBool = AtomicBool::new(false);

/// Owned by our hook, so that it is dropped when the program replaces the hook.
struct Installed;

impl Drop for Installed {
    fn drop(&mut self) {
        INSTALLED.store(false, Ordering::Release);
    }
}

/// Puts our hook in front of the program's, which still gets every panic outside a kernel.
pub(crate) fn install() {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    if INSTALLED.swap(true, Ordering::AcqRel) {
        return;
    }
    let (previous, installed) = (panic::take_hook(), Installed);
    panic::set_hook(Box::new(move |info| {
        let _ = &installed;
        match (current().try_worker(), info.location()) {
            (Some(worker), Some(at)) if !current().yielder.get().is_null() => {
                let location = Location { file: at.file().into(), line: at.line() };
                let location = crate::report::user_location(worker.launch.job.instance, location);
                // A second panic may be one that aborts, which only Unix lets a launch survive.
                #[cfg(not(unix))]
                worker.launch.print_failure();
                report(worker, info.payload(), location);
                #[cfg(unix)]
                super::abort::install();
            }
            _ => previous(info),
        }
    }));
}

/// Fails the launch with the running thread's panic.
pub(crate) fn report(worker: &Worker<'_>, payload: &(dyn Any + Send), location: Location) {
    let literal = payload.downcast_ref::<&str>().copied();
    let message = literal.or(payload.downcast_ref::<String>().map(String::as_str));
    let panic = Panic::new(
        worker.launch.job.kernel.declaration.name,
        message.unwrap_or("Box<dyn Any>").into(),
        location,
        current().thread.get().idx(),
        current().block.get(),
    );
    worker.fail(Failure::Panic(Box::new(panic)));
}
