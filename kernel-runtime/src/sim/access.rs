//! Loads, stores and atomic operations on simulated memory.
//!
//! All are atomic on the host, so that a kernel's race is never the host's undefined behaviour.

use super::SourceLocation;
use super::check::AccessKind;
use super::current::current;
use super::progress::{POLL_FUEL, burn_fuel};
use super::region::Region;
use crate::Pod;
use crate::base::Scope;
use std::mem::MaybeUninit;
use std::panic::Location;
use std::sync::atomic::Ordering;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

/// Evaluates `$body` with the integer of `$size` bytes, or of 8 if that is less, and its atomic.
macro_rules! sized {
    ($size:expr, $int:ident, $atomic:ident => $body:expr) => {
        match $size {
            1 => sized!(@ $int = u8, $atomic = AtomicU8, $body),
            2 => sized!(@ $int = u16, $atomic = AtomicU16, $body),
            4 => sized!(@ $int = u32, $atomic = AtomicU32, $body),
            _ => sized!(@ $int = u64, $atomic = AtomicU64, $body),
        }
    };
    (@ $int:ident = $i:ty, $atomic:ident = $a:ty, $body:expr) => {{
        type $int = $i;
        type $atomic = $a;
        $body
    }};
}

/// # Safety
///
/// Both pointers are valid for `size` bytes and aligned to `align`, which divides `size`.
#[inline]
pub(super) unsafe fn atomic_copy_from(from: *const u8, to: *mut u8, size: usize, align: usize) {
    sized!(align, Int, Atomic => for piece in 0..size / size_of::<Int>() {
        // SAFETY: the caller's promise.
        unsafe { to.cast::<Int>().add(piece).write((*from.cast::<Atomic>().add(piece)).load(Relaxed)) }
    })
}

/// # Safety
///
/// As for [`atomic_copy_from`].
#[inline]
pub(super) unsafe fn atomic_copy_to(from: *const u8, to: *mut u8, size: usize, align: usize) {
    sized!(align, Int, Atomic => for piece in 0..size / size_of::<Int>() {
        // SAFETY: the caller's promise.
        unsafe { (*to.cast::<Atomic>().add(piece)).store(from.cast::<Int>().add(piece).read(), Relaxed) }
    })
}

/// # Safety
///
/// `from` points to a slot.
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

/// # Safety
///
/// `to` points to a slot.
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
pub(super) fn stop_if_unwritten(written: Option<bool>) {
    #[cold]
    fn stop() {
        current().worker().wait(|_| Ok(()));
    }
    if written == Some(false) {
        stop();
    }
}

/// Says whether the store is to happen.
///
/// # Safety
///
/// As for [`atomic_copy_from`].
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
            // SAFETY: the caller's promise.
            if state.watching() && unsafe { differ(from, to, size, align) } {
                state.note_progress();
            }
            state.check(to.addr(), size, AccessKind::Write, false, at)
        },
    );
    allowed.is_some()
}

/// # Safety
///
/// As for [`atomic_copy_from`].
#[cold]
unsafe fn differ(from: *const u8, to: *mut u8, size: usize, align: usize) -> bool {
    sized!(align, Int, Atomic => (0..size / size_of::<Int>()).any(|piece| {
        // SAFETY: the caller's promise.
        unsafe { (*to.cast::<Atomic>().add(piece)).load(Relaxed) != from.cast::<Int>().add(piece).read() }
    }))
}

/// An atomic operation, apart from its arithmetic.
#[derive(Clone, Copy)]
pub(crate) struct AtomicOp {
    pub size: usize,
    /// False for a plain atomic store.
    pub reads: bool,
    pub ordering: Ordering,
    pub scope: Scope,
}

/// Replaces the bits at `cell` with what `change` makes of them, if anything. Gives the old bits.
///
/// # Safety
///
/// `cell` points to a slot whose size and alignment are `op.size`.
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
        // SAFETY: the caller's promise.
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
    let rank = current().place.get().rank.into();
    current().worker().with(|state| state.order(|order| order.fence(rank, ordering, scope)));
    std::sync::atomic::fence(SeqCst);
}

/// Notes that the running thread holds these bytes as `&mut`, through which it writes unseen.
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
