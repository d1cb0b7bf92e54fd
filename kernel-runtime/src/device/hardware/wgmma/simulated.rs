//! `wgmma` on the simulator. It computes at once, but its tiles count as being read until a wait.

use super::operand::Layout;
use super::{Element, position};
use crate::base::swizzle::offset;
use crate::device::hardware::number::{AccumulatorType, dot, widen_all};
use crate::{mma, sim};

/// An operand in shared memory: its layout and its address.
type Operand = (Layout, usize);

/// The K elements of each row of an A operand, or of each column of a B operand.
type KVectors = Vec<Vec<f64>>;

fn address_range((layout, base): Operand) -> std::ops::Range<usize> {
    base..base + layout.tiles * layout.tile_bytes()
}

fn k_vectors<T: Element>(operand @ (layout, _): Operand) -> KVectors {
    let Layout { rows, columns, row_bytes, transposed, .. } = layout;
    let mut vectors = Vec::new();
    for tile in sim::read_unchecked(address_range(operand)).chunks(layout.tile_bytes()) {
        let row = |row| {
            let chunks =
                (0..row_bytes).step_by(16).map(|byte| &tile[offset(row, byte, row_bytes)..][..16]);
            chunks.flat_map(widen_all::<T>).collect::<Vec<_>>()
        };
        let rows: KVectors = (0..rows).map(row).collect();
        if transposed {
            vectors.extend((0..columns).map(|column| rows.iter().map(|row| row[column]).collect()));
        } else {
            vectors.extend(rows);
        }
    }
    vectors
}

/// Gathers the A operand from the warpgroup's fragments.
#[track_caller]
pub fn rows<T: Element>(fragments: &[mma::A<T>]) -> KVectors {
    let mut rows = vec![Vec::new(); 64];
    for fragment in fragments {
        let [a, b, c, d] = fragment.registers();
        let rendezvous = sim::rendezvous(128, "wgmma", [a, b, c, d, 0, 0]);
        let all = rendezvous.once(|threads| {
            let row = |at: usize| {
                mma::k_vector::<T>(&threads[at / 16 * 32..], at % 8, [0, 2].map(|r| r + at / 8 % 2))
            };
            (0..64).flat_map(row).collect()
        });
        rows.iter_mut().zip(all.chunks(all.len() / 64)).for_each(|(row, part)| row.extend(part));
    }
    rows
}

/// Runs one wgmma-group. `a` is `Ok` for an operand in shared memory, and `Err` for the [`rows`] of
/// one in registers.
#[track_caller]
pub fn issue<T: Element>(
    accumulators: &mut [T::Sum],
    a: Result<Operand, KVectors>,
    b: Operand,
    accumulate: bool,
) {
    let rendezvous = sim::rendezvous(128, "wgmma", [0; 6]);
    sim::start_mma(a.iter().copied().chain([b]).map(address_range));
    let dot_products = rendezvous.once(|_| {
        let columns = k_vectors::<T>(b);
        let rows = a.map_or_else(|rows| rows, k_vectors::<T>);
        rows.iter().flat_map(|row| columns.iter().map(|column| dot(row, column))).collect()
    });
    let columns = 2 * accumulators.len();
    let (top, left) = position(0);
    for (index, accumulator) in accumulators.iter_mut().enumerate() {
        let (row, column) = (top + (index & 2) * 4, left + index / 4 * 8 + index % 2);
        *accumulator = if accumulate { *accumulator } else { AccumulatorType::ZERO }
            .accumulate(dot_products[row * columns + column]);
    }
}
