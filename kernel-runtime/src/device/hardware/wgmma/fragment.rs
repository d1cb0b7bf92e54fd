//! Joins `wgmma` to the [tile operations](crate::tile). Each warp of the warpgroup has a
//! [`Fragment`] of 16 of the 64 rows, in the order of the warps.

use super::{Accumulator, Element, Factor};
use crate::device::hardware::fragment::{Fragment, Half};
use crate::mma;

/// The most K steps of an operand, whose tile has at most 256 rows.
const MAX_STEPS: usize = 16;

impl<const N: usize> Accumulator<f32, N> {
    /// Accumulators that start with these values. `COLUMNS` must be `2 * N`.
    ///
    /// # Panics
    ///
    /// As [`zeros`](Self::zeros) does.
    #[inline(always)]
    #[track_caller]
    pub fn from_fragment<const COLUMNS: usize>(fragment: Fragment<f32, COLUMNS>) -> Self {
        Self::new(fragment.to_accumulators())
    }

    /// [Waits](Self::wait), and gives this warp's rows. `COLUMNS` must be `2 * N`.
    #[inline(always)]
    #[track_caller]
    pub fn wait_fragment<const COLUMNS: usize>(&mut self) -> Fragment<f32, COLUMNS> {
        Fragment::from_accumulators(self.wait())
    }

    /// Adds `a × b`, waits for it, and gives this warp's rows.
    #[doc(alias = "wgmma.mma_async")]
    #[inline(always)]
    #[track_caller]
    pub fn add_fragment<T, B, const K: usize, const COLUMNS: usize>(
        &mut self,
        a: &Fragment<T, K>,
        b: B,
    ) -> Fragment<f32, COLUMNS>
    where
        T: Half + Element<Sum = f32>,
        B: Factor<T>,
    {
        self.add_fragment_around(a, b, || ()).0
    }

    /// Like [`add_fragment`](Self::add_fragment), and runs `work` while the tensor cores multiply.
    /// `work` can wait for `earlier` alone, so that attention's softmax of one tile overlaps its
    /// product with the one before.
    #[doc(alias = "wgmma.mma_async")]
    #[inline(always)]
    #[track_caller]
    pub fn add_fragment_during<T, B, R, const K: usize, const COLUMNS: usize, const M: usize>(
        &mut self,
        a: &Fragment<T, K>,
        b: B,
        earlier: &mut Accumulator<f32, M>,
        work: impl FnOnce(Earlier<'_, M>) -> R,
    ) -> (Fragment<f32, COLUMNS>, R)
    where
        T: Half + Element<Sum = f32>,
        B: Factor<T>,
    {
        self.add_fragment_around(
            a,
            b,
            #[inline(always)]
            || work(Earlier(earlier)),
        )
    }

    #[inline(always)]
    #[track_caller]
    fn add_fragment_around<T, B, R, const K: usize, const COLUMNS: usize>(
        &mut self,
        a: &Fragment<T, K>,
        b: B,
        work: impl FnOnce() -> R,
    ) -> (Fragment<f32, COLUMNS>, R)
    where
        T: Half + Element<Sum = f32>,
        B: Factor<T>,
    {
        const {
            assert!(K <= 16 * MAX_STEPS, "the A operand of `wgmma` must have at most 256 columns");
            Self::check_b::<T>(B::LAYOUT, K / 16)
        };
        let mut steps: [mma::A<T>; MAX_STEPS] = a.to_operands();
        // SAFETY: nothing else can reach `steps`, and the wait comes before its end.
        unsafe { self.issue_from_registers(&mut steps, b) };
        let result = work();
        (self.wait_fragment(), result)
    }
}

/// Accumulators whose products all started before the one that is now running. See
/// [`Accumulator::add_fragment_during`].
#[derive(Debug)]
pub struct Earlier<'a, const N: usize>(&'a mut Accumulator<f32, N>);

impl<const N: usize> Earlier<'_, N> {
    /// Waits for their products, and gives this warp's rows. `COLUMNS` must be `2 * N`.
    #[doc(alias = "wgmma.wait_group")]
    #[inline(always)]
    #[track_caller]
    pub fn wait_fragment<const COLUMNS: usize>(self) -> Fragment<f32, COLUMNS> {
        // SAFETY: they have been borrowed since before a later group was committed.
        Fragment::from_accumulators(unsafe { self.0.wait_for_all_but::<1>() })
    }
}
