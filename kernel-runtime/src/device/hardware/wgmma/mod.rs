//! A warpgroup's matrix product, which runs while its threads go on: `wgmma`, for sm_90a.
//!
//! An [`Accumulator`] sums products of [`Factor`]s in shared memory. All 128 threads of the
//! [warpgroup](crate::warpgroup) must make each call here together, from the same line. Tiles that
//! threads wrote need [`tma::fence`](crate::tma::fence) and then a barrier first.

mod element;
mod factor;
mod simulated;

pub use element::Element;
pub use factor::{Factor, Transposed, transposed, transposed_if};

use super::number::Sum;
use super::warpgroup::{self, liveness_barrier};
use crate::compiler_abi::on_device;
use crate::{arch, block, mma, ptx, sim, thread, unroll};
use factor::Layout;

/// A thread's `N` sums of a matrix of 64 rows and `2 * N` columns. `N` is a multiple of 4, up to 128.
///
/// The tensor cores may be writing them, so only [`wait`](Self::wait) shows them:
///
/// ```compile_fail,E0499
/// use kernel_runtime::{Tile, bf16, wgmma::Accumulator};
/// fn early(accumulator: &mut Accumulator<f32, 32>, tile: &Tile<bf16, 64, 64>) -> f32 {
///     let sums = accumulator.wait();
///     accumulator.add_product(tile, tile);
///     sums[0]
/// }
/// ```
pub struct Accumulator<S, const N: usize> {
    sums: [S; N],
}

impl<S: Sum, const N: usize> Accumulator<S, N> {
    /// All zeros. Panics unless the block is made of whole warpgroups.
    #[inline(always)]
    #[track_caller]
    pub fn zeros() -> Self {
        const {
            assert!(
                N > 0 && N <= 128 && N.is_multiple_of(4),
                "an accumulator has from 4 to 128 sums, in steps of 4"
            )
        };
        arch::require_exactly::<90>();
        let threads = block::size();
        assert!(
            threads.is_multiple_of(warpgroup::SIZE),
            "`wgmma` needs whole warpgroups of 128 threads, and the block has {threads}"
        );
        // Unlike a repeated element, this leaves no loop to keep the sums out of registers.
        let mut sums: [S; N] = bytemuck::Zeroable::zeroed();
        // Zeros written anew on a path around a loop of products would make ptxas run those singly.
        // SAFETY: no instruction.
        unsafe { ptx!("/* {} */", inout(reg) sums, options(nomem), simulator {}) };
        Self { sums }
    }

    /// Starts to add `a × b`, as one batch. `a` spans 64 rows, and `b` the accumulator's columns.
    /// Their tiles can be written again once a wait has covered the batch.
    #[inline(always)]
    #[track_caller]
    pub fn add_product<T: Element<Sum = S>>(&mut self, a: impl Factor<T>, b: impl Factor<T>) {
        self.product(a, b, true);
    }

    /// Like [`add_product`](Self::add_product), but the product replaces the sums.
    #[inline(always)]
    #[track_caller]
    pub fn set_product<T: Element<Sum = S>>(&mut self, a: impl Factor<T>, b: impl Factor<T>) {
        self.product(a, b, false);
    }

    #[inline(always)]
    #[track_caller]
    fn product<T: Element<Sum = S>, A: Factor<T>, B: Factor<T>>(&mut self, a: A, b: B, keep: bool) {
        let steps = const {
            assert!(A::LAYOUT.span() == 64, "the left factor of `wgmma` spans 64 rows");
            A::LAYOUT.check::<T>();
            Self::steps::<T>(B::LAYOUT, A::LAYOUT.steps())
        };
        if !on_device() {
            let (a, b) = ((A::LAYOUT, a.first().addr()), (B::LAYOUT, b.first().addr()));
            return simulated::product::<T>(&mut self.sums, Ok(a), b, keep);
        }
        self.begin();
        for step in 0..steps {
            unroll!();
            let (a, b) =
                (A::LAYOUT.descriptor(a.first(), step), B::LAYOUT.descriptor(b.first(), step));
            // SAFETY: the descriptors are of whole factors of this shape, and the sums stay
            // hidden until a wait.
            unsafe { T::__from_shared::<N, A, B>(&mut self.sums, a, b, keep | (step > 0)) };
        }
        commit();
    }

    /// Adds `a × b` and waits for it, with `a` in registers. Each warp gives its 16 rows, as one
    /// fragment for each 32 bytes of the shared dimension.
    #[inline(always)]
    #[track_caller]
    pub fn add_fragments<T: Element<Sum = S>, B: Factor<T>, const STEPS: usize>(
        &mut self,
        a: [mma::A<T>; STEPS],
        b: B,
    ) -> &mut [S; N] {
        const { Self::steps::<T>(B::LAYOUT, STEPS) };
        if on_device() {
            let mut registers = [[0; 4]; STEPS];
            for step in 0..STEPS {
                unroll!();
                registers[step] = a[step].registers();
                // SAFETY: no instruction. It keeps the registers' writes ahead of the fence.
                unsafe { ptx!("/* {} */", inout(reg) registers[step], options(nomem)) };
            }
            self.begin();
            for (step, a) in registers.into_iter().enumerate() {
                unroll!();
                let b = B::LAYOUT.descriptor(b.first(), step);
                // SAFETY: as in `product`, and the wait below comes before any change to `a`.
                unsafe { T::__from_registers::<N, B>(&mut self.sums, a, b) };
            }
            commit();
        } else {
            let (a, b) = (simulated::rows(&a), (B::LAYOUT, b.first().addr()));
            simulated::product::<T>(&mut self.sums, Err(a), b, true);
        }
        self.wait()
    }

    /// Checks a right factor against the sums and the left one.
    const fn steps<T: Element>(b: Layout, steps: usize) -> usize {
        b.check::<T>();
        assert!(b.span() == 2 * N, "the right factor of `wgmma` spans the accumulator's columns");
        assert!(b.steps() == steps, "the factors of `wgmma` differ in their shared dimension");
        assert!(
            T::__FLOAT || N <= 16 || N.is_multiple_of(8),
            "past 32, an integer product's columns go in steps of 16"
        );
        steps
    }

    #[inline(always)]
    fn begin(&mut self) {
        liveness_barrier();
        // SAFETY: a fence. Naming the sums keeps other uses of them on their side of it.
        unsafe { ptx!("wgmma.fence.sync.aligned; /* {} */", inout(reg) self.sums) };
    }

    /// Waits for all the warpgroup's batches, and gives the sums. [`position`] tells where they lie.
    #[inline(always)]
    #[track_caller]
    pub fn wait(&mut self) -> &mut [S; N] {
        liveness_barrier();
        // SAFETY: it only waits. Naming the sums keeps other uses of them after it.
        unsafe {
            ptx!(
                "wgmma.wait_group.sync.aligned 0; /* {} */", inout(reg) self.sums,
                simulator { sim::bulk::wait_products(0) },
            );
        }
        &mut self.sums
    }
}

impl<S, const N: usize> std::fmt::Debug for Accumulator<S, N> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Accumulator").finish_non_exhaustive()
    }
}

#[inline(always)]
fn commit() {
    // SAFETY: it only closes the batch.
    unsafe { ptx!("wgmma.commit_group.sync.aligned;") };
}

/// Waits for all the warpgroup's batches but the last `PENDING`. This warp has then read their tiles.
#[inline(always)]
#[track_caller]
pub fn wait<const PENDING: usize>() {
    arch::require_exactly::<90>();
    liveness_barrier();
    // SAFETY: it only waits.
    unsafe {
        ptx!(
            "wgmma.wait_group.sync.aligned {};", const PENDING,
            simulator { sim::bulk::wait_products(PENDING) },
        );
    }
}

/// The row and column of this thread's sum number `index`.
#[inline(always)]
#[track_caller]
pub fn position(index: usize) -> (usize, usize) {
    let (row, column) = mma::position(index);
    (row | ((thread::rank() as usize >> 1) & 48), column)
}
