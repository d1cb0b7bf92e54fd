//! One test that tells a launch whether its thread is recording a graph or running a profile.

use std::cell::Cell;

thread_local! {
    static IS_FORCED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with this thread's launches and replays on the slow path, which looks for both.
pub(super) fn force<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            IS_FORCED.set(self.0);
        }
    }
    let _restore = Restore(IS_FORCED.replace(true));
    work()
}

#[inline]
pub(super) fn is_forced() -> bool {
    IS_FORCED.get()
}
