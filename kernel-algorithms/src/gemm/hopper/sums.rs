//! A small tile's sums in shared memory, from the accumulators of each block of its cluster.

use crate::gemm::epilogue::deref_unchecked;
use kernel_runtime::cluster;
use kernel_runtime::memory::Run;
use kernel_runtime::prelude::*;

/// Writes each warp's accumulators to its 16 rows of `to`, which must have them.
#[inline(always)]
pub fn store_sums<const N: usize>(accumulators: [f32; N], to: &[Slot<f32>], pitch: usize) {
    let (row, column) = kernel_runtime::mma::position(0);
    let top = (thread::idx().x as usize / 32) << 4 | row;
    let (pairs, first) =
        (memory::runs::<2, _>(to).0, top.wrapping_mul(pitch / 2).wrapping_add(column / 2));
    for half in 0..2 {
        unroll!();
        let row = &pairs[first.wrapping_add(half * 4 * pitch)..][..N - 3];
        for at in 0..N / 4 {
            unroll!();
            row[4 * at].set(accumulators.as_chunks().0[2 * at + half]);
        }
    }
}

/// The sums of a tile, of which each block of the cluster has a term.
pub struct ClusterSums<'a> {
    pub own: &'a [Slot<f32>],
    pub pitch: usize,
    pub blocks: u32,
    /// This thread's number in the cluster, of `threads`.
    pub thread: u32,
    pub threads: u32,
}

impl ClusterSums<'_> {
    /// Calls `f` for this thread's share of the whole 4 × 4 patches in `size` rows and columns. A row
    /// of the tile has `1 << shift` patches.
    #[inline(always)]
    pub fn for_each_patch(
        &self,
        size: [u32; 2],
        shift: u32,
        mut f: impl FnMut([u32; 2], [[f32; 4]; 4]),
    ) {
        let column = (self.thread & ((1 << shift) - 1)) << 2;
        let mut row = self.thread >> shift << 2;
        while (row | 3 < size[0]) & (column | 3 < size[1]) {
            unroll!(1);
            let first = (row as usize).wrapping_mul(self.pitch).wrapping_add(column as usize);
            let read = |all: &[Slot<f32>], row: usize| {
                let run =
                    all.as_ptr().wrapping_add(first).wrapping_add(row.wrapping_mul(self.pitch));
                // SAFETY: the patch is inside the tile, and rows start at multiples of 16 bytes.
                unsafe { deref_unchecked::<Run<Slot<f32>, 4>>(run.cast()) }.get()
            };
            let mut patch = [[0.0; 4]; 4];
            if self.blocks == 1 {
                patch =
                    [read(self.own, 0), read(self.own, 1), read(self.own, 2), read(self.own, 3)];
            } else {
                for block in 0..cluster::size() {
                    unroll!(2);
                    let terms = cluster::peer(self.own, block);
                    for row in 0..4 {
                        unroll!();
                        let ([a, b, c, d], [w, x, y, z]) = (patch[row], read(terms, row));
                        patch[row] = [a + w, b + x, c + y, d + z];
                    }
                }
            }
            f([row, column], patch);
            row = row.wrapping_add(self.threads >> shift << 2);
        }
    }

    /// Calls `f` for this thread's share of the elements that no whole patch has: first those of the
    /// last rows, and then those of the last columns.
    #[inline(always)]
    pub fn for_each_leftover(&self, [rows, columns]: [u32; 2], mut f: impl FnMut([u32; 2], f32)) {
        let (below, beside) =
            ((rows % 4) << 7, if columns % 4 == 0 { 0 } else { (rows & !3) << 2 });
        let mut at = self.thread;
        while at < below.wrapping_add(beside) {
            unroll!(1);
            let [row, column] = match at.checked_sub(below) {
                None => [rows & !3 | at >> 7, at % 128],
                Some(at) => [at / 4, columns & !3 | (at % 4)],
            };
            if column < columns {
                let (index, mut sum) =
                    ((row as usize).wrapping_mul(self.pitch).wrapping_add(column as usize), 0.0);
                for block in 0..cluster::size() {
                    unroll!(4);
                    sum += cluster::peer(self.own, block)[index].get();
                }
                f([row, column], sum);
            }
            at = at.wrapping_add(self.threads);
        }
    }
}
