//! The running thread's warpgroup: four warps, or 128 threads of consecutive rank.

use crate::compiler_abi::on_device;
use crate::{arch, ptx, sim, thread, warp};
use kernel_image::contract::ptx::ExitState;
use std::mem::offset_of;

/// How many threads a warpgroup has.
pub const SIZE: u32 = 128;

/// The warpgroup's index in its block. The whole warp must call it, because it shuffles: that shows
/// ptxas that the index is warp-uniform, and so lets it use uniform registers.
#[inline(always)]
#[track_caller]
pub fn index() -> u32 {
    warp::shuffle(thread::rank() / SIZE, 0)
}

const fn checked(registers: u32) -> u32 {
    assert!(
        registers >= 24 && registers <= 256 && registers.is_multiple_of(8),
        "the register count must be a multiple of 8, from 24 to 256"
    );
    registers
}

macro_rules! set_registers {
    ($($(#[$doc:meta])* $name:ident $action:literal $grows:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// This is `setmaxnreg`, for sm_90a. The kernel needs the options `max_threads` and
        /// `min_blocks`, which set how many registers each thread starts with.
        ///
        /// # Safety
        ///
        /// The whole warpgroup must make this call together, and no thread of the block may panic
        /// before it has made its own call. `lower_registers` must not raise the count, nor
        /// `raise_registers` lower it, and the block's total must end no higher than it began. The
        /// simulator checks all but the panics.
        #[inline(always)]
        #[track_caller]
        pub unsafe fn $name<const REGISTERS: u32>() {
            arch::require_exactly::<90>();
            // SAFETY: the caller's promise.
            unsafe {
                ptx!(
                    concat!("setmaxnreg.", $action, ".sync.aligned.u32 {};"),
                    const checked(REGISTERS),
                    simulator { sim::set_registers(const { checked(REGISTERS) }, $grows) },
                );
            }
        }
    )*};
}

set_registers! {
    /// Gives registers to the block, until each thread of the warpgroup has this many.
    #[doc(alias = "setmaxnreg.dec")]
    lower_registers "dec" false;
    /// Waits for registers from the block, until each thread of the warpgroup has this many.
    #[doc(alias = "setmaxnreg.inc")]
    raise_registers "inc" true;
}

/// The exit protocol's liveness barrier. `wgmma` needs all 128 threads, so this lets the warpgroup
/// pass only if they are all alive. If one has exited, the others exit too.
///
/// The compiler declares `kernel_exit_state`, and removes the barriers that no thread can miss. It
/// knows both by the names in `kernel_image::contract::ptx`.
#[inline(always)]
pub(super) fn liveness_barrier() {
    if on_device() {
        // SAFETY: the memory is the compiler's, and a thread may end at any point after a panic.
        unsafe {
            ptx!(
                "/* liveness barrier */ {{ .reg .pred %k_p; .reg .b32 %k_at, %k_gone; .reg .b64 %k_phase;",
                "mov.u32 %k_at, kernel_exit_state; mad.lo.u32 %k_at, {group}, 8, %k_at;",
                "mbarrier.arrive.shared::cta.b64 %k_phase, [%k_at + {liveness}];",
                "k_again: ld.volatile.shared.u32 %k_gone, [%k_at + {lost}];",
                "mbarrier.try_wait.shared::cta.b64 %k_p, [%k_at + {liveness}], %k_phase;",
                "@%k_p bra k_here; setp.eq.u32 %k_p, %k_gone, 0; @%k_p bra k_again; exit;",
                "k_here: }}",
                group = in(reg) thread::rank() / SIZE,
                liveness = const offset_of!(ExitState, liveness),
                lost = const offset_of!(ExitState, has_lost_thread),
            );
        }
    }
}
