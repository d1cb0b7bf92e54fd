//! Mbarriers: barriers in shared memory that count arrivals and TMA's bytes, and at which arriving and
//! waiting are separate steps. For sm_90 and later.

use super::cluster;
use crate::compiler_abi::on_device;
use crate::device::shared::StaticShared;
use crate::ptx;
use crate::ptx::shared_address;
use crate::{Slot, arch, block, sim, thread};
use std::ops::Deref;

/// `mbarriers![arrivals; N]` makes a `&[Mbarrier; N]`, whose phases each take that many arrivals.
///
/// All the threads of the cluster must reach it, as it waits for them. Like [`shared!`](crate::shared),
/// it is one allocation for each call site, and the borrow ends with the enclosing scope:
///
/// ```compile_fail,E0515
/// use kernel_runtime::{Mbarrier, mbarriers};
/// fn escape() -> &'static [Mbarrier; 2] {
///     let barriers = mbarriers![1; 2];
///     barriers
/// }
/// ```
///
/// # Panics
///
/// Unless `arrivals` is from 1 to 1,048,575, or if the block's first thread returned without
/// reaching it.
#[doc(alias = "mbarrier.init")]
#[macro_export]
macro_rules! mbarriers {
    ($arrivals:expr; $len:expr) => {
        &*{
            let arrivals = $arrivals;
            // SAFETY: the expansion gives only a borrow of the temporary, which ends with the scope.
            unsafe { $crate::__private::Mbarriers::<{ $len }>::new(arrivals, || ()) }
        }
    };
}

/// The limit of an mbarrier's arrival count, and of its transaction count in bytes.
const MAX_COUNT: u32 = (1 << 20) - 1;

/// A barrier in shared memory, made by [`mbarriers!`](crate::mbarriers). For sm_90 and later.
///
/// It goes through phases, numbered from 0. A phase completes when it has had all its arrivals, and
/// TMA has delivered the bytes that they expect. A thread that has waited for a phase sees what the
/// arriving threads did before they arrived.
#[doc(alias = "cuda::barrier", alias = "__mbarrier_t")]
#[derive(Debug)]
#[repr(transparent)]
pub struct Mbarrier(Slot<u64>);

/// The temporary that [`mbarriers!`](crate::mbarriers) borrows from.
#[derive(Debug)]
pub struct Mbarriers<const N: usize>(StaticShared<[u64; N]>);

impl<const N: usize> Mbarriers<N> {
    /// Allocates and initialises the barriers, and waits for the cluster.
    ///
    /// # Panics
    ///
    /// As [`mbarriers!`](crate::mbarriers) does.
    ///
    /// # Safety
    ///
    /// The result must not outlive the running thread.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn new<F>(arrivals: u32, site: F) -> Self {
        arch::require::<90>();
        assert!(
            arrivals.wrapping_sub(1) < MAX_COUNT,
            "an mbarrier's arrival count must be 1 to 1,048,575, not {arrivals}"
        );
        // SAFETY: the caller's promise.
        let all = Self(unsafe { StaticShared::new::<u64, _, F>(site) });
        if thread::rank() == 0 {
            for barrier in all.iter() {
                // SAFETY: the memory is the barrier's own.
                unsafe {
                    ptx!(
                        "mbarrier.init.shared::cta.b64 [{}], {};",
                        in(reg) barrier.address(), in(reg) arrivals,
                        simulator { sim::mbarrier_init(barrier.key(), arrivals) },
                    );
                }
            }
            // SAFETY: a fence.
            unsafe { ptx!("fence.mbarrier_init.release.cluster;", simulator {}) };
        }
        if on_device() && cluster::size() > 1 {
            // SAFETY: a barrier. It can be relaxed, because the fence above releases the writes.
            unsafe { ptx!("barrier.cluster.arrive.relaxed; barrier.cluster.wait;") };
        } else if cluster::size() > 1 {
            cluster::sync();
        }
        // The vote fails if the first thread has ended without initialising the barriers.
        assert!(block::sync_or(thread::rank() == 0), "every thread must reach `mbarriers!`");
        all
    }
}

impl<const N: usize> Deref for Mbarriers<N> {
    type Target = [Mbarrier; N];

    #[inline(always)]
    fn deref(&self) -> &[Mbarrier; N] {
        // SAFETY: a barrier is a transparent slot.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

impl Mbarrier {
    #[inline(always)]
    pub(super) fn address(&self) -> u32 {
        shared_address(self)
    }

    /// The address by which the simulator identifies this barrier.
    pub(super) fn key(&self) -> usize {
        self.0.as_ptr().addr()
    }

    /// Counts one arrival, and does not wait.
    #[doc(alias = "mbarrier.arrive")]
    #[inline(always)]
    #[track_caller]
    pub fn arrive(&self) {
        // SAFETY: the barrier is initialised, and in this block.
        unsafe {
            ptx!(
                "mbarrier.arrive.shared::cta.b64 _, [{}];", in(reg) self.address(),
                simulator { sim::mbarrier_arrive(self.key(), 0) },
            );
        }
    }

    /// [Arrives](Self::arrive) if `condition` holds, with no branch. So when one lane arrives for its
    /// warp, ptxas still knows that the warp is converged, and can keep using uniform registers.
    #[doc(alias = "mbarrier.arrive")]
    #[inline(always)]
    #[track_caller]
    pub fn arrive_if(&self, condition: bool) {
        // SAFETY: the barrier is initialised, and in this block.
        unsafe {
            ptx!(
                "@{} mbarrier.arrive.shared::cta.b64 _, [{}];", in(reg) condition, in(reg) self.address(),
                simulator { if condition { self.arrive() } },
            );
        }
    }

    /// Arrives, and makes the phase last until [loads](crate::TensorMap::load) have brought this
    /// many more bytes.
    ///
    /// # Panics
    ///
    /// If `bytes` is over 1,048,575.
    #[doc(alias = "mbarrier.arrive.expect_tx", alias = "barrier_arrive_tx")]
    #[inline(always)]
    #[track_caller]
    pub fn arrive_expecting(&self, bytes: u32) {
        assert!(bytes <= MAX_COUNT, "an mbarrier must expect at most 1,048,575 bytes, not {bytes}");
        // SAFETY: the barrier is initialised, and in this block.
        unsafe {
            ptx!(
                "mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};",
                in(reg) self.address(), in(reg) bytes,
                simulator { sim::mbarrier_arrive(self.key(), bytes) },
            );
        }
    }

    /// Arrives at the same barrier in the block whose [`cluster::block_rank`] is `block`.
    ///
    /// That is enough to tell that block that a buffer has been read and is free again. To make
    /// writes visible to it too, put a release fence of `Scope::Device` before this, and an acquire
    /// fence after its wait.
    ///
    /// # Panics
    ///
    /// If the cluster has no such block.
    #[doc(alias = "mbarrier.arrive")]
    #[inline(always)]
    #[track_caller]
    pub fn arrive_in(&self, block: u32) {
        cluster::assert_member(block);
        // SAFETY: every block initialised the barrier, and keeps it until the cluster ends.
        unsafe {
            ptx!(
                "{{ .reg .b32 %k_twin; mapa.shared::cluster.u32 %k_twin, {}, {};",
                "mbarrier.arrive.shared::cluster.b64 _, [%k_twin]; }}",
                in(reg) self.address(), in(reg) block,
                simulator { sim::mbarrier_arrive(sim::map_shared_rank(self.key(), block), 0) },
            );
        }
    }

    /// Waits until `phase` completes. It must be the current phase or the one before, since only its
    /// parity counts. A new barrier acts as if phase `u32::MAX` had completed.
    ///
    /// If any thread of the launch has panicked and the phase does not complete, this thread exits.
    #[doc(alias = "mbarrier.try_wait.parity", alias = "wait_parity")]
    #[inline(always)]
    #[track_caller]
    pub fn wait(&self, phase: u32) {
        // Every 2^17 cycles the loop polls the stream's panic code, and it exits the thread once 16
        // polls have found that set. The PTX comment is the contract's `MBARRIER_WAIT`.
        // SAFETY: the barrier is initialised, and a thread may end at any point after a panic.
        unsafe {
            ptx!(
                "/* mbarrier wait */ {{ .reg .pred %k_p; .reg .b32 %k_since, %k_now, %k_strikes;",
                "mbarrier.try_wait.parity.shared::cta.b64 %k_p, [{barrier}], {parity};",
                "@%k_p bra k_open; mov.u32 %k_strikes, 0;",
                "k_round: mov.u32 %k_since, %clock;",
                "k_again: mbarrier.try_wait.parity.shared::cta.b64 %k_p, [{barrier}], {parity};",
                "@%k_p bra k_open; mov.u32 %k_now, %clock; sub.u32 %k_now, %k_now, %k_since;",
                "setp.lt.u32 %k_p, %k_now, 131072; @%k_p bra k_again;",
                "ld.relaxed.gpu.u32 %k_now, [{context}]; min.u32 %k_now, %k_now, 1;",
                "add.u32 %k_strikes, %k_strikes, %k_now; setp.lt.u32 %k_p, %k_strikes, 16;",
                "@%k_p bra k_round; exit; k_open: }}",
                barrier = in(reg) self.address(),
                parity = in(reg) phase & 1,
                context = in(reg) thread::context(),
                simulator { sim::mbarrier_wait(self.key(), phase) },
            );
        }
    }
}
