//! What the compiler looks for in the runtime's inline PTX, and what that PTX may use of the
//! compiler's. A `ptx!` template must be a literal, so `tests/tensor` checks that it has these.

/// Starts a wait for an mbarrier, which ends the thread if the launch has panicked.
pub const MBARRIER_WAIT: &str = "/* mbarrier wait */";

/// Starts a barrier that lets a warpgroup pass only if all its threads are alive, and otherwise ends
/// them. The compiler removes those that no thread can miss.
pub const LIVENESS_BARRIER: &str = "/* liveness barrier */";

/// The [`ExitState`] in shared memory.
pub const EXIT_STATE: &str = "kernel_exit_state";

/// One block's state in the exit protocol, which keeps its shared memory alive while TMA and other
/// blocks may reach it. In each count, the upper 16 bits count those that ended in a panic.
#[derive(Debug)]
#[repr(C)]
pub struct ExitState {
    /// How many threads of this block have ended.
    pub threads: u32,
    /// How many blocks of its cluster have.
    pub blocks: u32,
    /// For each warpgroup, the mbarrier of its liveness barriers.
    pub liveness: [u64; 8],
    /// For each warpgroup, not zero once one of its threads has ended.
    pub has_lost_thread: [u64; 8],
}
