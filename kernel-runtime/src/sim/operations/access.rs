//! Loads, stores, atomics and fences.
//!
//! All are atomic on the host, so that a kernel's race is never undefined behaviour there.

use crate::base::Scope;
use crate::sim::memory::{atomic_copy_from, atomic_copy_to, differ, sized};
use crate::sim::race::{AccessKind, AtomicOp, Region};
use crate::sim::schedule::{POLL_FUEL, burn_fuel, current};
use crate::sim::violation::SourceLocation;
use bytemuck::Pod;
use std::mem::MaybeUninit;
use std::panic::Location;
use std::sync::atomic::Ordering::{self, SeqCst};

/// A plain load.
///
/// # Safety
///
/// `from` must point to a slot.
#[inline]
#[track_caller]
pub(crate) unsafe fn load<T: Pod>(from: *const T) -> T {
    let current = current();
    let fuel = current.fuel.get().wrapping_sub(1);
    current.fuel.set(fuel);
    if fuel <= 0 || current.slow_path.get() {
        before_load(from.addr(), size_of::<T>(), Location::caller());
    }
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: both point to a `T`, and any bytes make one.
    unsafe {
        atomic_copy_from(from.cast(), value.as_mut_ptr().cast(), size_of::<T>(), align_of::<T>());
        value.assume_init()
    }
}

/// A plain store.
///
/// # Safety
///
/// `to` must point to a slot.
#[inline]
#[track_caller]
pub(crate) unsafe fn store<T: Pod>(to: *mut T, value: T) {
    let (to, size, align) = (to.cast(), size_of::<T>(), align_of::<T>());
    // SAFETY: both point to a `T`, which has no padding.
    unsafe {
        if !current().slow_path.get() || {
            let copy = value;
            before_store((&raw const copy).cast(), to, size, align, Location::caller())
        } {
            atomic_copy_to((&raw const value).cast(), to, size, align);
        }
    }
}

#[inline(never)]
fn before_load(address: usize, size: usize, at: SourceLocation) {
    burn_fuel(0, at);
    let written = current().worker().with(
        #[inline(always)]
        |state| {
            state.note_read(address, false);
            state.check(address, size, AccessKind::Read, true, at)
        },
    );
    stop_if_unwritten(written);
}

/// A thread that read unwritten memory goes no further, since it could do anything with the value.
#[inline(always)]
pub(crate) fn stop_if_unwritten(written: Option<bool>) {
    #[cold]
    fn stop() {
        current().worker().wait(|_| Ok(()));
    }
    if written == Some(false) {
        stop();
    }
}

/// Checks a store, and returns whether it is to happen.
///
/// # Safety
///
/// As for [`atomic_copy_to`].
#[inline(never)]
unsafe fn before_store(
    from: *const u8,
    to: *mut u8,
    size: usize,
    align: usize,
    at: SourceLocation,
) -> bool {
    let allowed = current().worker().with(
        #[inline(always)]
        |state| {
            // SAFETY: the caller's promise is the one that `differ` needs.
            if state.watching() && unsafe { differ(from, to, size, align) } {
                state.note_progress();
            }
            state.check(to.addr(), size, AccessKind::Write, false, at)
        },
    );
    allowed.is_some()
}

/// Replaces the bits at `cell` with what `change` makes of them, if anything. Gives the old bits.
///
/// # Safety
///
/// `cell` must point to a slot whose size and alignment are `op.size`.
#[track_caller]
#[allow(clippy::unnecessary_cast, reason = "the casts are for the narrower sizes")]
pub(crate) unsafe fn atomic(
    cell: *mut u8,
    op: AtomicOp,
    change: &dyn Fn(u64) -> Option<u64>,
) -> u64 {
    let (worker, at) = (current().worker(), Location::caller());
    let allowed = worker.with(|_| Ok(())).is_some();
    let mut new = None;
    let old = sized!(op.size, Int, Atomic => {
        // SAFETY: the caller promises a slot of this size and alignment.
        let cell = unsafe { &*cell.cast::<Atomic>() };
        let (Ok(old) | Err(old)) = cell.try_update(SeqCst, SeqCst, |old| {
            new = change(old as u64).filter(|_| allowed);
            new.map(|new| new as Int)
        });
        old as u64
    });
    let changed = new.is_some_and(|new| new != old);
    if current().slow_path.get() {
        let kind = match (op.scope, new) {
            (Scope::Block, None) => AccessKind::BlockAtomicRead,
            (Scope::Block, Some(_)) => AccessKind::BlockAtomicWrite,
            (_, None) => AccessKind::AtomicRead,
            (_, Some(_)) => AccessKind::AtomicWrite,
        };
        stop_if_unwritten(worker.with(|state| {
            if changed {
                state.note_progress();
            } else {
                state.note_read(cell.addr(), true);
            }
            let written = state.check(cell.addr(), op.size, kind, op.reads, at)?;
            let rank = state.id().rank();
            state.order(|order| order.atomic(rank, cell.addr(), op, new.is_some()))?;
            Ok(written)
        }));
    }
    burn_fuel(if changed { 1 } else { POLL_FUEL }, at);
    old
}

#[track_caller]
pub(crate) fn fence(ordering: Ordering, scope: Scope) {
    let rank = current().thread.get().rank.into();
    current().worker().with(|state| state.order(|order| order.fence(rank, ordering, scope)));
    std::sync::atomic::fence(SeqCst);
}

/// Marks these bytes as written: the running thread holds them as `&mut`, and the checker can't see
/// its writes.
#[inline]
pub(crate) fn mark_borrowed_mut(address: usize, size: usize) {
    #[inline(never)]
    fn mark(address: usize, size: usize) {
        current().worker().with(|state| {
            if let Some(checker) = state.checker.as_deref_mut().filter(|_| size > 0) {
                Region::find(&mut checker.regions, address).mark_written(address, size);
            }
            Ok(())
        });
    }
    if current().slow_path.get() {
        mark(address, size);
    }
}
