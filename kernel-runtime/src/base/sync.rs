//! Small helpers for data that host threads share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// Ignores poisoning: no lock in this crate guards data that a panic could leave half changed.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Adds to a list, and drops its dead entries seldom enough that this takes constant time.
pub(crate) fn push_weak<T>(list: &mut Vec<Weak<T>>, item: &Arc<T>) {
    if list.len() == list.capacity() {
        list.retain(|it| it.strong_count() > 0);
        list.reserve(list.len());
    }
    list.push(Arc::downgrade(item));
}
