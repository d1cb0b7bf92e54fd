//! Reductions and broadcasts along a fragment's rows.
//!
//! A lane has elements of two rows, and shares them with three neighbouring lanes.

use super::Fragment;
use crate::{mma, unroll, warp};

/// One value for each of a [`Fragment`]'s 16 rows, such as its maximum.
#[derive(Clone, Copy, Debug)]
pub struct PerRow<V>([V; 2]);

impl<V: Copy> PerRow<V> {
    /// The same value for each row.
    #[inline(always)]
    pub fn splat(value: V) -> Self {
        Self([value, value])
    }

    /// `value(row)` for each row. Several lanes ask for the same row.
    #[inline(always)]
    #[track_caller]
    pub fn from_fn(mut value: impl FnMut(usize) -> V) -> Self {
        let top = mma::position(0).0;
        Self([value(top), value(top | 8)])
    }

    /// `f(value)` for each row.
    #[inline(always)]
    pub fn map<R>(self, mut f: impl FnMut(V) -> R) -> PerRow<R> {
        PerRow([f(self.0[0]), f(self.0[1])])
    }

    /// `f` of each row's two values.
    #[inline(always)]
    pub fn zip<W: Copy, R>(self, other: PerRow<W>, mut f: impl FnMut(V, W) -> R) -> PerRow<R> {
        PerRow([f(self.0[0], other.0[0]), f(self.0[1], other.0[1])])
    }

    /// Calls `f(value, row)` for each row, in one lane only.
    #[inline(always)]
    #[track_caller]
    pub fn for_each(self, mut f: impl FnMut(V, usize)) {
        if let (top, 0) = mma::position(0) {
            f(self.0[0], top);
            f(self.0[1], top | 8);
        }
    }
}

impl PerRow<f32> {
    /// Finishes a reduction that [`Fragment::reduce_rows_in_lane`] began.
    #[inline(always)]
    #[must_use]
    #[track_caller]
    pub fn reduce_lanes(mut self, op: impl Fn(f32, f32) -> f32) -> Self {
        for bit in 0..2 {
            unroll!();
            let [upper, lower] = self.0;
            let others = [warp::shuffle_xor(upper, 1 << bit), warp::shuffle_xor(lower, 1 << bit)];
            self = self.zip(Self(others), &op);
        }
        self
    }
}

impl<const COLUMNS: usize> Fragment<f32, COLUMNS> {
    /// Reduces each row. `op` must be associative and commutative.
    #[inline(always)]
    #[track_caller]
    pub fn reduce_rows(&self, op: impl Fn(f32, f32) -> f32) -> PerRow<f32> {
        self.reduce_rows_in_lane(&op).reduce_lanes(&op)
    }

    /// Reduces only this lane's share of each row, which takes no shuffles. A loop can add up such
    /// results, and call [`PerRow::reduce_lanes`] once at its end.
    #[inline(always)]
    pub fn reduce_rows_in_lane(&self, op: impl Fn(f32, f32) -> f32) -> PerRow<f32> {
        // Four chains, so that each operation need not wait for the one before.
        let mut totals = self.registers().as_chunks::<4>().0[0];
        for index in 4..Self::LEN {
            unroll!();
            totals[index & 3] = op(totals[index & 3], self.registers()[index]);
        }
        PerRow([op(totals[0], totals[1]), op(totals[2], totals[3])])
    }

    /// Replaces each element by `f` of it and of its row's value.
    #[doc(alias = "broadcast")]
    #[inline(always)]
    #[must_use]
    pub fn zip_rows<V: Copy>(&self, rows: PerRow<V>, mut f: impl FnMut(f32, V) -> f32) -> Self {
        Self::from_registers(
            #[inline(always)]
            |index| f(self.registers()[index], rows.0[index >> 1 & 1]),
        )
    }
}
