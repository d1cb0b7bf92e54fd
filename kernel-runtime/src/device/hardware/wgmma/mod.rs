//! Asynchronous warpgroup-level matrix multiply-accumulate (MMA): `wgmma`, for sm_90a.
//!
//! An [`Accumulator`] accumulates A × B, where each operand is a [`Factor`] in shared memory. All 128
//! threads of the [warpgroup](crate::warpgroup) must make each call here together, from the same
//! line. Tiles that threads wrote need [`tma::fence`](crate::tma::fence) and then a barrier first.

mod element;
mod fragment;
mod operand;
mod simulated;

pub use element::Element;
pub use fragment::Earlier;
pub use operand::{Factor, Transposed, transposed, transposed_if};

use super::number::AccumulatorType;
use super::warpgroup::{self, liveness_barrier};
use crate::compiler_abi::on_device;
use crate::{arch, block, mma, ptx, sim, thread, unroll};
use operand::Layout;

/// A thread's `N` accumulators, of a matrix of 64 rows and `2 * N` columns. `N` must be a multiple of
/// 4, up to 128.
///
/// The tensor cores may be writing them, so only [`wait`](Self::wait) gives access to them:
///
/// ```compile_fail,E0499
/// use kernel_runtime::{Tile, bf16, wgmma::Accumulator};
/// fn early(accumulator: &mut Accumulator<f32, 32>, tile: &Tile<bf16, 64, 64>) -> f32 {
///     let values = accumulator.wait();
///     accumulator.add_product(tile, tile);
///     values[0]
/// }
/// ```
pub struct Accumulator<S, const N: usize> {
    registers: [S; N],
}

impl<S: AccumulatorType, const N: usize> Accumulator<S, N> {
    /// All zeros.
    ///
    /// # Panics
    ///
    /// Unless the block is made of whole warpgroups.
    #[inline(always)]
    #[track_caller]
    pub fn zeros() -> Self {
        // Unlike a repeated element, this leaves no loop that would force the array into local memory.
        Self::new(bytemuck::Zeroable::zeroed())
    }

    /// Starts `a × b` in new accumulators.
    ///
    /// # Panics
    ///
    /// As [`zeros`](Self::zeros) does.
    #[doc(alias = "wgmma.mma_async")]
    #[inline(always)]
    #[track_caller]
    pub fn product<T: Element<Sum = S>>(a: impl Factor<T>, b: impl Factor<T>) -> Self {
        // ptxas sees that the zeros are never read. Undefined registers would be live everywhere.
        let mut product = Self::zeros();
        product.set_product(a, b);
        product
    }

    #[inline(always)]
    #[track_caller]
    fn new(mut registers: [S; N]) -> Self {
        const {
            assert!(
                N > 0 && N <= 128 && N.is_multiple_of(4),
                "an accumulator's `N` must be a multiple of 4, from 4 to 128"
            )
        };
        arch::require_exactly::<90>();
        let threads = block::size();
        assert!(
            threads.is_multiple_of(warpgroup::SIZE),
            "a block that uses `wgmma` must have a multiple of 128 threads, not {threads}"
        );
        // Hides the values from LLVM. If it rematerialised them on a path around a loop of `wgmma`
        // instructions, ptxas would serialise those.
        // SAFETY: no instruction.
        unsafe { ptx!("/* {} */", inout(reg) registers, options(nomem), simulator {}) };
        Self { registers }
    }

    /// Starts to add `a × b`, as one wgmma-group. `a` must have 64 rows, and `b` as many columns as
    /// the accumulator. Their tiles can be written again once a wait has covered the group.
    #[doc(alias = "wgmma.mma_async")]
    #[inline(always)]
    #[track_caller]
    pub fn add_product<T: Element<Sum = S>>(&mut self, a: impl Factor<T>, b: impl Factor<T>) {
        self.issue(a, b, true);
    }

    /// Like [`add_product`](Self::add_product), but `a × b` replaces the accumulators.
    #[doc(alias = "wgmma.mma_async")]
    #[inline(always)]
    #[track_caller]
    pub fn set_product<T: Element<Sum = S>>(&mut self, a: impl Factor<T>, b: impl Factor<T>) {
        self.issue(a, b, false);
    }

    #[inline(always)]
    #[track_caller]
    fn issue<T: Element<Sum = S>, A: Factor<T>, B: Factor<T>>(
        &mut self,
        a: A,
        b: B,
        accumulate: bool,
    ) {
        let steps = const {
            assert!(A::LAYOUT.mn_extent() == 64, "the A operand of `wgmma` must have 64 rows");
            A::LAYOUT.check::<T>();
            Self::check_b::<T>(B::LAYOUT, A::LAYOUT.k_steps())
        };
        if !on_device() {
            let (a, b) = ((A::LAYOUT, a.base().addr()), (B::LAYOUT, b.base().addr()));
            return simulated::issue::<T>(&mut self.registers, Ok(a), b, accumulate);
        }
        self.fence();
        for step in 0..steps {
            unroll!();
            let (a, b) =
                (A::LAYOUT.descriptor(a.base(), step), B::LAYOUT.descriptor(b.base(), step));
            // SAFETY: the descriptors are of whole operands of this shape, and the accumulators
            // can't be reached until a wait.
            unsafe {
                T::__from_shared::<N, A, B>(&mut self.registers, a, b, accumulate | (step > 0))
            };
        }
        commit();
    }

    /// Adds `a × b` and waits for it, with `a` in registers. Each warp gives its 16 rows, as one
    /// fragment for each 32 bytes of K.
    #[doc(alias = "wgmma.mma_async")]
    #[inline(always)]
    #[track_caller]
    pub fn add_fragments<T: Element<Sum = S>, B: Factor<T>, const STEPS: usize>(
        &mut self,
        a: [mma::A<T>; STEPS],
        b: B,
    ) -> &mut [S; N] {
        const { Self::check_b::<T>(B::LAYOUT, STEPS) };
        let mut a = a;
        // SAFETY: the wait comes before any change to `a`.
        unsafe { self.issue_from_registers(&mut a, b) };
        self.wait()
    }

    /// Starts to add `a × b`, with one fragment of `a` for each of `b`'s K steps.
    ///
    /// # Safety
    ///
    /// `a` must not change until a wait has covered the group.
    #[inline(always)]
    #[track_caller]
    unsafe fn issue_from_registers<T: Element<Sum = S>, B: Factor<T>>(
        &mut self,
        a: &mut [mma::A<T>],
        b: B,
    ) {
        if !on_device() {
            let (a, b) = (simulated::rows(a), (B::LAYOUT, b.base().addr()));
            return simulated::issue::<T>(&mut self.registers, Err(a), b, true);
        }
        for step in 0..const { B::LAYOUT.k_steps() } {
            unroll!();
            let mut registers = a[step].registers();
            // SAFETY: no instruction. It keeps the registers' writes ahead of the fence.
            unsafe { ptx!("/* {} */", inout(reg) registers, options(nomem)) };
            a[step] = mma::A::from_registers(registers);
        }
        self.fence();
        for step in 0..const { B::LAYOUT.k_steps() } {
            unroll!();
            let b = B::LAYOUT.descriptor(b.base(), step);
            // SAFETY: as in `issue`, and the caller keeps `a` as it is.
            unsafe { T::__from_registers::<N, B>(&mut self.registers, a[step].registers(), b) };
        }
        commit();
    }

    /// Checks the B operand against the accumulators and against A's K `steps`, which it returns.
    const fn check_b<T: Element>(b: Layout, steps: usize) -> usize {
        b.check::<T>();
        assert!(
            b.mn_extent() == 2 * N,
            "the B operand of `wgmma` must have as many columns as the accumulator"
        );
        assert!(b.k_steps() == steps, "the operands of `wgmma` must have the same K");
        assert!(
            T::__FLOAT || N <= 16 || N.is_multiple_of(8),
            "an integer `wgmma` must have at most 32 columns, or a multiple of 16"
        );
        steps
    }

    #[inline(always)]
    fn fence(&mut self) {
        liveness_barrier();
        // SAFETY: a fence. The operand keeps other uses of the accumulators from crossing it.
        unsafe { ptx!("wgmma.fence.sync.aligned; /* {} */", inout(reg) self.registers) };
    }

    /// Waits for all the warpgroup's wgmma-groups, and gives the accumulators. [`position`] tells
    /// the row and column of each.
    #[doc(alias = "wgmma.wait_group")]
    #[inline(always)]
    #[track_caller]
    pub fn wait(&mut self) -> &mut [S; N] {
        // SAFETY: no group stays pending.
        unsafe { self.wait_for_all_but::<0>() }
    }

    /// # Safety
    ///
    /// None of the last `PENDING` groups may write these accumulators.
    #[inline(always)]
    #[track_caller]
    unsafe fn wait_for_all_but<const PENDING: usize>(&mut self) -> &mut [S; N] {
        wait::<PENDING>();
        // This keeps other uses of the accumulators after the wait. It is a statement of its own because
        // LLVM may copy an operand just ahead of one, and ptxas would then serialise every `wgmma`.
        // SAFETY: no instruction.
        unsafe { ptx!("/* {} */", inout(reg) self.registers, simulator {}) };
        &mut self.registers
    }
}

impl<S, const N: usize> std::fmt::Debug for Accumulator<S, N> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Accumulator").finish_non_exhaustive()
    }
}

#[inline(always)]
fn commit() {
    // SAFETY: it only commits the wgmma-group.
    unsafe { ptx!("wgmma.commit_group.sync.aligned;") };
}

/// Waits for all the warpgroup's wgmma-groups but the last `PENDING`. This warp has then finished
/// reading their tiles.
#[doc(alias = "wgmma.wait_group")]
#[inline(always)]
#[track_caller]
pub fn wait<const PENDING: usize>() {
    arch::require_exactly::<90>();
    liveness_barrier();
    // SAFETY: it only waits.
    unsafe {
        ptx!(
            "wgmma.wait_group.sync.aligned {};", const PENDING,
            simulator { sim::wait_mmas(PENDING) },
        );
    }
}

/// The row and column of this thread's accumulator number `index`.
#[inline(always)]
#[track_caller]
pub fn position(index: usize) -> (usize, usize) {
    let (row, column) = mma::position(index);
    (row | ((thread::rank() as usize >> 1) & 48), column)
}
