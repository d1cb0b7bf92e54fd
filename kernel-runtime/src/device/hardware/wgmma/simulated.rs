//! The product on the simulator. It happens at once, and its tiles stay in use until a wait.

use super::factor::Layout;
use super::{Element, position};
use crate::base::swizzle::offset;
use crate::device::hardware::number::{Sum, dot, widen_all};
use crate::{mma, sim};

/// A factor, and its address.
type Placed = (Layout, usize);

/// For each row of a left factor or column of a right one, its elements.
type Lines = Vec<Vec<f64>>;

fn extent((layout, first): Placed) -> std::ops::Range<usize> {
    first..first + layout.tiles * layout.tile_bytes()
}

fn lines<T: Element>(factor @ (layout, _): Placed) -> Lines {
    let Layout { rows, columns, row_bytes, transposed, .. } = layout;
    let mut lines = Vec::new();
    for tile in sim::bulk::peek(extent(factor)).chunks(layout.tile_bytes()) {
        let row = |row| {
            let pieces =
                (0..row_bytes).step_by(16).map(|byte| &tile[offset(row, byte, row_bytes)..][..16]);
            pieces.flat_map(widen_all::<T>).collect::<Vec<_>>()
        };
        let rows: Lines = (0..rows).map(row).collect();
        if transposed {
            lines.extend((0..columns).map(|column| rows.iter().map(|row| row[column]).collect()));
        } else {
            lines.extend(rows);
        }
    }
    lines
}

/// The left factor that the warpgroup's fragments make.
#[track_caller]
pub fn rows<T: Element>(fragments: &[mma::A<T>]) -> Lines {
    let mut rows = vec![Vec::new(); 64];
    for fragment in fragments {
        let [a, b, c, d] = fragment.registers();
        let party = sim::gather(128, "wgmma", [a, b, c, d, 0, 0]);
        let all = party.once(|threads| {
            let row = |at: usize| {
                mma::line::<T>(&threads[at / 16 * 32..], at % 8, [0, 2].map(|r| r + at / 8 % 2))
            };
            (0..64).flat_map(row).collect()
        });
        rows.iter_mut().zip(all.chunks(all.len() / 64)).for_each(|(row, part)| row.extend(part));
    }
    rows
}

/// `a` is a factor in shared memory, or else its rows.
#[track_caller]
pub fn product<T: Element>(sums: &mut [T::Sum], a: Result<Placed, Lines>, b: Placed, keep: bool) {
    let party = sim::gather(128, "wgmma", [0; 6]);
    sim::bulk::start_product(a.iter().copied().chain([b]).map(extent));
    let products = party.once(|_| {
        let columns = lines::<T>(b);
        let rows = a.map_or_else(|rows| rows, lines::<T>);
        rows.iter().flat_map(|row| columns.iter().map(|column| dot(row, column))).collect()
    });
    let columns = 2 * sums.len();
    let (top, left) = position(0);
    for (index, sum) in sums.iter_mut().enumerate() {
        let (row, column) = (top + (index & 2) * 4, left + index / 4 * 8 + index % 2);
        *sum = if keep { *sum } else { Sum::ZERO }.plus(products[row * columns + column]);
    }
}
