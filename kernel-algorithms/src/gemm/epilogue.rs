//! The epilogue that the kernels share: from sums to elements of C.

use super::element::{Element, Real};
use super::problem::{Params, Work};
use kernel_runtime::memory::Run;
use kernel_runtime::prelude::*;
use kernel_runtime::{SharedParams, Tile, mma};

/// The user's closure, on accumulators of type `A`.
pub trait Epilogue<A, X: SharedParams>:
    Fn(A, usize, usize, X::InKernel<'_>) -> A + Copy + Send + 'static
{
}

impl<A, X: SharedParams, F: Fn(A, usize, usize, X::InKernel<'_>) -> A + Copy + Send + 'static>
    Epilogue<A, X> for F
{
}

/// Shared memory in which a warp stores accumulators times `alpha`, so that one short loop can run
/// the epilogue on them row by row.
pub(super) type EpilogueScratch<A> = Tile<A, 16, 32>;

impl<A: Real, F> Params<A, F> {
    /// Stores 16 accumulators per lane, from index `first` on, to `scratch`, times `alpha`. They
    /// are in the MMA accumulator layout.
    #[inline(always)]
    pub fn store_scratch<const N: usize>(
        &self,
        scratch: &EpilogueScratch<A>,
        accumulators: &[A; N],
        first: usize,
    ) {
        for pair in 0..8 {
            unroll!();
            let ((row, column), at) = (mma::position(2 * pair), first + 2 * pair);
            scratch
                .run::<2>(row, column)
                .set([self.alpha * accumulators[at], self.alpha * accumulators[at + 1]]);
        }
    }
}

/// Where a block's sums go, once they have been multiplied by `alpha`: through the epilogue to one
/// matrix of C or, if K is split, as they are to one matrix of partial sums.
///
/// The host has checked the sizes of both, so an index past the end is skipped. A panic would only add
/// code wherever this is inlined.
pub(super) struct Output<'a, 'x, O: Element, X: SharedParams, F> {
    params: &'a Params<O::Accumulator, F>,
    work: Work,
    c: &'a [Slot<O>],
    partials: Option<&'a [Slot<O::Accumulator>]>,
    extra: &'a X::InKernel<'x>,
}

impl<'a, 'x, O: Element, X: SharedParams, F: Epilogue<O::Accumulator, X>> Output<'a, 'x, O, X, F> {
    #[inline(always)]
    pub fn new(
        params: &'a Params<O::Accumulator, F>,
        work: Work,
        c: &'a [Slot<O>],
        partials: Option<&'a [Slot<O::Accumulator>]>,
        extra: &'a X::InKernel<'x>,
    ) -> Self {
        Self { params, work, c, partials, extra }
    }

    /// The index of an element in C.
    #[inline(always)]
    pub fn index(&self, row: usize, column: usize) -> usize {
        let first = self.params.batch_stride.wrapping_mul(self.work.batch as usize);
        row.wrapping_mul(self.params.stride).wrapping_add(column).wrapping_add(first)
    }

    /// The index of an element among the partial sums, which are `splits` dense batches.
    #[inline(always)]
    fn partial_index(&self, row: usize, column: usize) -> usize {
        let Params { batches, m, n, .. } = *self.params;
        let matrix = self.work.split.wrapping_mul(batches).wrapping_add(self.work.batch) as usize;
        matrix
            .wrapping_mul(m as usize)
            .wrapping_add(row)
            .wrapping_mul(n as usize)
            .wrapping_add(column)
    }

    /// The row that the closure knows `row` as.
    #[inline(always)]
    pub fn closure_row(&self, row: usize) -> usize {
        (self.work.batch as usize).wrapping_mul(self.params.m as usize).wrapping_add(row)
    }

    /// Calls the user's closure.
    #[inline(always)]
    pub fn apply(
        &self,
        value: O::Accumulator,
        closure_row: usize,
        column: usize,
    ) -> O::Accumulator {
        (self.params.epilogue)(value, closure_row, column, X::copy(self.extra))
    }

    /// Finishes one element, which must be inside the result.
    #[inline(always)]
    pub fn put(&self, row: usize, column: usize, mut value: O::Accumulator) {
        if let Some(partials) = self.partials {
            if let Some(to) = partials.get(self.partial_index(row, column)) {
                to.set(value);
            }
        } else if let Some(to) = self.c.get(self.index(row, column)) {
            if self.params.beta != Real::ZERO {
                value = self.params.beta.mul_add(to.get().widen(), value);
            }
            to.set(O::narrow(self.apply(value, self.closure_row(row), column)));
        }
    }

    /// Finishes the warp's `scratch`, which holds the sums from row `top` and column `left` on.
    #[inline(always)]
    pub fn put_scratch(&self, scratch: &EpilogueScratch<O::Accumulator>, [top, left]: [u32; 2]) {
        warp::sync();
        let (lane, Params { m, n, .. }) = (warp::lane() as usize % 32, *self.params);
        let column = left as usize + lane;
        let rows = if column < n as usize { m.saturating_sub(top).min(16) } else { 0 };
        for row in 0..rows as usize {
            unroll!(1);
            self.put(top as usize + row, column, scratch.at(row, lane).get());
        }
        warp::sync();
    }

    /// Finishes a warp's `count` subtiles of 16 × 32 in one loop. `store` puts one in `scratch`, and
    /// returns its first row and column, which are multiples of those.
    #[inline(always)]
    pub fn put_subtiles(
        &self,
        scratch: &EpilogueScratch<O::Accumulator>,
        count: usize,
        store: impl Fn(usize) -> [u32; 2],
    ) {
        let (row, column) = (warp::lane() / 8 % 4 * 4, warp::lane() % 8 * 4);
        for turn in 0..count {
            unroll!(1);
            let mut origin = [0; 2];
            // Registers take only constant indices.
            for subtile in 0..count {
                unroll!();
                if subtile == turn {
                    origin = store(subtile);
                }
            }
            let rows = self.params.m.saturating_sub(origin[0]).min(16);
            let columns = self.params.n.saturating_sub(origin[1]).min(32);
            if !(rows | columns).is_multiple_of(4) {
                self.put_scratch(scratch, origin);
                continue;
            }
            warp::sync();
            let mut patch = [[Real::ZERO; 4]; 4];
            for pair in 0..8 {
                unroll!();
                let run =
                    scratch.run::<2>(row as usize | pair >> 1, column as usize | (pair % 2 * 2));
                patch[pair / 2].as_chunks_mut().0[pair % 2] = run.get();
            }
            warp::sync();
            if (row < rows) & (column < columns) {
                self.put_patch([origin[0] | row, origin[1] | column], patch);
            }
        }
    }

    /// Finishes `ROWS` × 4 elements, which must be inside the result. All their loads come before any
    /// store, so that they are in flight together.
    #[inline(always)]
    pub fn put_patch<const ROWS: usize>(
        &self,
        [top, left]: [u32; 2],
        mut values: [[O::Accumulator; 4]; ROWS],
    ) {
        let (top, left, beta) = (top as usize, left as usize, self.params.beta);
        if let Some(partials) = self.partials {
            let stride = self.params.n as usize;
            if let Some(patch) =
                Patch::<_, ROWS>::new(partials, self.partial_index(top, left), stride)
            {
                patch.set(values);
            }
            return;
        }
        let Some(patch) = Patch::<_, ROWS>::new(self.c, self.index(top, left), self.params.stride)
        else {
            return;
        };
        if beta != Real::ZERO {
            let old = patch.get();
            for at in 0..4 * ROWS {
                unroll!();
                let value = &mut values[at / 4][at % 4];
                *value = beta.mul_add(old[at / 4][at % 4].widen(), *value);
            }
        }
        let (first_row, mut results) = (self.closure_row(top), [[O::zeroed(); 4]; ROWS]);
        for step in 0..4 * ROWS {
            unroll!();
            // From the last to the first, so that one bounds check in the closure proves the rest.
            let (row, column) = (ROWS - 1 - step / 4, 3 - step % 4);
            let value = self.apply(values[row][column], first_row.wrapping_add(row), left + column);
            results[row][column] = O::narrow(value);
        }
        patch.set(results);
    }
}

/// `ROWS` × 4 slots of a matrix, which move a row at a time if they are aligned for that.
struct Patch<'a, T, const ROWS: usize> {
    /// From the first to the last.
    slots: &'a [Slot<T>],
    stride: usize,
}

impl<'a, T: Pod, const ROWS: usize> Patch<'a, T, ROWS> {
    #[inline(always)]
    fn new(all: &'a [Slot<T>], first: usize, stride: usize) -> Option<Self> {
        let slots = all
            .get(first..)?
            .get(..stride.checked_mul(ROWS)?.wrapping_sub(stride).wrapping_add(4))?;
        Some(Self { slots, stride })
    }

    #[inline(always)]
    fn is_aligned(&self) -> bool {
        ((self.slots.as_ptr().addr() / size_of::<T>()) | self.stride).is_multiple_of(4)
    }

    /// Row `row`, below `ROWS`, as a `P`.
    ///
    /// # Safety
    ///
    /// `P` must be an array of four slots, or a run of them if the patch is aligned.
    #[inline(always)]
    unsafe fn row<P>(&self, row: usize) -> &P {
        let first = self.slots.as_ptr().wrapping_add((row % ROWS).wrapping_mul(self.stride));
        // SAFETY: `new` has checked that the rows are inside.
        unsafe { deref_unchecked(first.cast()) }
    }

    #[inline(always)]
    fn get(&self) -> [[T; 4]; ROWS] {
        let mut values = [[T::zeroed(); 4]; ROWS];
        // SAFETY: rows are runs only if they are aligned.
        unsafe {
            if self.is_aligned() {
                for row in 0..ROWS {
                    unroll!();
                    values[row] = self.row::<Run<Slot<T>, 4>>(row).get();
                }
            } else {
                for at in 0..4 * ROWS {
                    unroll!();
                    values[at / 4][at % 4] = self.row::<[Slot<T>; 4]>(at / 4)[at % 4].get();
                }
            }
        }
        values
    }

    #[inline(always)]
    fn set(&self, values: [[T; 4]; ROWS]) {
        // SAFETY: rows are runs only if they are aligned.
        unsafe {
            if self.is_aligned() {
                for row in 0..ROWS {
                    unroll!();
                    self.row::<Run<Slot<T>, 4>>(row).set(values[row]);
                }
            } else {
                for at in 0..4 * ROWS {
                    unroll!();
                    self.row::<[Slot<T>; 4]>(at / 4)[at % 4].set(values[at / 4][at % 4]);
                }
            }
        }
    }
}

/// `&*pointer`, without the checks that a dev build would put at every use.
///
/// # Safety
///
/// `pointer` must be aligned and point to a valid `P`, which may be borrowed for `'a`.
#[inline(always)]
#[allow(clippy::transmute_ptr_to_ref)]
pub(super) unsafe fn deref_unchecked<'a, P>(pointer: *const P) -> &'a P {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute(pointer) }
}
