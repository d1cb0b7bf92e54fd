//! Loads, stores and atomic operations on simulated memory.
//!
//! All are atomic on the host, so that a kernel's race is never the host's undefined behaviour.

use super::Line;
use super::check::Kind;
use super::here::here;
use super::progress::{POLL, burn};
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
pub(super) unsafe fn copy_out(from: *const u8, to: *mut u8, size: usize, align: usize) {
    sized!(align, Int, Atomic => for piece in 0..size / size_of::<Int>() {
        // SAFETY: the caller's promise.
        unsafe { to.cast::<Int>().add(piece).write((*from.cast::<Atomic>().add(piece)).load(Relaxed)) }
    })
}

/// # Safety
///
/// As for [`copy_out`].
#[inline]
pub(super) unsafe fn copy_in(from: *const u8, to: *mut u8, size: usize, align: usize) {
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
    let here = here();
    let fuel = here.fuel.get().wrapping_sub(1);
    here.fuel.set(fuel);
    if fuel <= 0 || here.closely.get() {
        before_load(from.addr(), size_of::<T>(), Location::caller());
    }
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: both point to a `T`, and any bytes make one.
    unsafe {
        copy_out(from.cast(), value.as_mut_ptr().cast(), size_of::<T>(), align_of::<T>());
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
        if !here().closely.get() || {
            let copy = value;
            before_store((&raw const copy).cast(), to, size, align, Location::caller())
        } {
            copy_in((&raw const value).cast(), to, size, align);
        }
    }
}

#[inline(never)]
fn before_load(address: usize, size: usize, at: Line) {
    burn(0, at);
    let written = here().worker().with(
        #[inline(always)]
        |state| {
            state.note_read(address, false);
            state.check(address, size, Kind::Read, true, at)
        },
    );
    stop_unless(written);
}

/// A thread that read unwritten memory goes no further, since it could do anything with the value.
#[inline(always)]
pub(super) fn stop_unless(written: Option<bool>) {
    #[cold]
    fn stop() {
        here().worker().wait(|_| Ok(()));
    }
    if written == Some(false) {
        stop();
    }
}

/// Says whether the store is to happen.
///
/// # Safety
///
/// As for [`copy_out`].
#[inline(never)]
unsafe fn before_store(from: *const u8, to: *mut u8, size: usize, align: usize, at: Line) -> bool {
    let allowed = here().worker().with(
        #[inline(always)]
        |state| {
            // SAFETY: the caller's promise.
            if state.watching() && unsafe { differ(from, to, size, align) } {
                state.sign_of_life();
            }
            state.check(to.addr(), size, Kind::Write, false, at)
        },
    );
    allowed.is_some()
}

/// # Safety
///
/// As for [`copy_out`].
#[cold]
unsafe fn differ(from: *const u8, to: *mut u8, size: usize, align: usize) -> bool {
    sized!(align, Int, Atomic => (0..size / size_of::<Int>()).any(|piece| {
        // SAFETY: the caller's promise.
        unsafe { (*to.cast::<Atomic>().add(piece)).load(Relaxed) != from.cast::<Int>().add(piece).read() }
    }))
}

/// An atomic operation, apart from its arithmetic.
#[derive(Clone, Copy)]
pub(crate) struct Atomically {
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
/// `cell` points to a slot whose size and alignment are `how.size`.
#[track_caller]
#[allow(clippy::unnecessary_cast, reason = "the casts are for the narrower sizes")]
pub(crate) unsafe fn atomic(
    cell: *mut u8,
    how: Atomically,
    change: &dyn Fn(u64) -> Option<u64>,
) -> u64 {
    let (worker, at) = (here().worker(), Location::caller());
    let allowed = worker.with(|_| Ok(())).is_some();
    let mut new = None;
    let old = sized!(how.size, Int, Atomic => {
        // SAFETY: the caller's promise.
        let cell = unsafe { &*cell.cast::<Atomic>() };
        let (Ok(old) | Err(old)) = cell.try_update(SeqCst, SeqCst, |old| {
            new = change(old as u64).filter(|_| allowed);
            new.map(|new| new as Int)
        });
        old as u64
    });
    let changed = new.is_some_and(|new| new != old);
    if here().closely.get() {
        let kind = match (how.scope, new) {
            (Scope::Block, None) => Kind::BlockAtomicRead,
            (Scope::Block, Some(_)) => Kind::BlockAtomicWrite,
            (_, None) => Kind::AtomicRead,
            (_, Some(_)) => Kind::AtomicWrite,
        };
        stop_unless(worker.with(|state| {
            if changed {
                state.sign_of_life();
            } else {
                state.note_read(cell.addr(), true);
            }
            let written = state.check(cell.addr(), how.size, kind, how.reads, at)?;
            let rank = state.id().rank();
            state.order(|order| order.atomic(rank, cell.addr(), how, new.is_some()))?;
            Ok(written)
        }));
    }
    burn(if changed { 1 } else { POLL }, at);
    old
}

#[track_caller]
pub(crate) fn fence(ordering: Ordering, scope: Scope) {
    let rank = here().place.get().rank.into();
    here().worker().with(|state| state.order(|order| order.fence(rank, ordering, scope)));
    std::sync::atomic::fence(SeqCst);
}

/// Notes that the running thread holds these bytes as `&mut`, through which it writes unseen.
#[inline]
pub(crate) fn hand_out(address: usize, size: usize) {
    #[inline(never)]
    fn mark(address: usize, size: usize) {
        here().worker().with(|state| {
            if let Some(checker) = state.checker.as_deref_mut().filter(|_| size > 0) {
                Region::find(&mut checker.regions, address).mark_written(address, size);
            }
            Ok(())
        });
    }
    if here().closely.get() {
        mark(address, size);
    }
}
