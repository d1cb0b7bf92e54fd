//! Byte copies made of relaxed atomics, so that a kernel's race is never undefined behaviour on the
//! host.

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut as pointer;
use std::sync::atomic::Ordering::Relaxed;

/// Evaluates `$body` with `$int` and `$atomic` naming the integer of `$size` bytes, at most 8, and
/// its atomic type.
macro_rules! sized {
    ($size:expr, $int:ident, $atomic:ident => $body:expr) => {
        match $size {
            1 => sized!(@ $int = u8, $atomic = std::sync::atomic::AtomicU8, $body),
            2 => sized!(@ $int = u16, $atomic = std::sync::atomic::AtomicU16, $body),
            4 => sized!(@ $int = u32, $atomic = std::sync::atomic::AtomicU32, $body),
            _ => sized!(@ $int = u64, $atomic = std::sync::atomic::AtomicU64, $body),
        }
    };
    (@ $int:ident = $i:ty, $atomic:ident = $a:ty, $body:expr) => {{
        type $int = $i;
        type $atomic = $a;
        $body
    }};
}

pub(crate) use sized;

/// Copies from simulated memory to private memory, with atomic loads.
///
/// # Safety
///
/// Both pointers must be valid for `size` bytes and aligned to `align`, which must divide `size`.
#[inline]
pub(crate) unsafe fn atomic_copy_from(from: *const u8, to: *mut u8, size: usize, align: usize) {
    sized!(align, Int, Atomic => for piece in 0..size / size_of::<Int>() {
        // SAFETY: the piece is within `size` bytes, for which both pointers are valid and aligned.
        unsafe { to.cast::<Int>().add(piece).write((*from.cast::<Atomic>().add(piece)).load(Relaxed)) }
    })
}

/// Copies from private memory to simulated memory, with atomic stores.
///
/// # Safety
///
/// As for [`atomic_copy_from`].
#[inline]
pub(crate) unsafe fn atomic_copy_to(from: *const u8, to: *mut u8, size: usize, align: usize) {
    sized!(align, Int, Atomic => for piece in 0..size / size_of::<Int>() {
        // SAFETY: the piece is within `size` bytes, for which both pointers are valid and aligned.
        unsafe { (*to.cast::<Atomic>().add(piece)).store(from.cast::<Int>().add(piece).read(), Relaxed) }
    })
}

/// Whether [`atomic_copy_to`] would change any byte.
///
/// # Safety
///
/// As for [`atomic_copy_from`].
#[cold]
pub(crate) unsafe fn differ(from: *const u8, to: *mut u8, size: usize, align: usize) -> bool {
    sized!(align, Int, Atomic => (0..size / size_of::<Int>()).any(|piece| {
        // SAFETY: the piece is within `size` bytes, for which both pointers are valid and aligned.
        unsafe { (*to.cast::<Atomic>().add(piece)).load(Relaxed) != from.cast::<Int>().add(piece).read() }
    }))
}

/// Reads a tile or a part of a mapped tensor, without telling the race checker.
pub(crate) fn read_unchecked(from: Range<usize>) -> Vec<u8> {
    let mut bytes = vec![0; from.len()];
    // SAFETY: the callers' types keep the range within memory that the kernel can reach.
    unsafe { atomic_copy_from(pointer(from.start), bytes.as_mut_ptr(), from.len(), 1) };
    bytes
}
