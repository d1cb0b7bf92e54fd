//! Runs a generated function on the host, and reports its panic as a kernel would.

use std::cell::Cell;
use std::panic;
use std::sync::Once;

/// A message, and a line unless the panic is inside the standard library. A kernel reports such a
/// panic at the line that called it.
pub type Caught = (String, Option<u32>);

thread_local! {
    /// `Some` while a generated function runs, and then the line of its panic.
    static LINE: Cell<Option<Option<u32>>> = const { Cell::new(None) };
}

pub fn catch<T>(function: impl FnOnce() -> T) -> Result<T, Caught> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| match LINE.take() {
            Some(_) => {
                let own = info.location().filter(|at| at.file().ends_with("functions.rs"));
                LINE.set(Some(own.map(|at| at.line())));
            }
            None => previous(info),
        }));
    });
    LINE.set(Some(None));
    let result = panic::catch_unwind(panic::AssertUnwindSafe(function));
    let line = LINE.take().flatten();
    result.map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        (text.or(payload.downcast_ref::<&str>().copied()).unwrap_or_default().to_owned(), line)
    })
}
