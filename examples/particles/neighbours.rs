//! A neighbour grid with no bounds: a hash table of the cells that hold points, and a linked list
//! of each cell's points.

use crate::hash_table::{Finder, HashTable, Inserter};
use glam::Vec3;
use kernel_runtime::Error;
use kernel_runtime::prelude::*;

/// The end of a list.
const NONE: u32 = u32::MAX;

/// The grid's memory, on the host's side.
pub struct NeighbourGrid {
    cells: HashTable,
    /// The first point of each entry of `cells`, and the one after each point.
    heads: Buffer<u32>,
    next: Buffer<u32>,
    radius: f32,
}

impl NeighbourGrid {
    /// A grid for finding the neighbours within `radius` of each of `points` points.
    pub fn new(stream: &Stream, points: usize, radius: f32) -> Result<Self, Error> {
        let cells = HashTable::new(stream, points)?;
        let (heads, next) = (stream.uninit(cells.entries())?, stream.uninit(points)?);
        Ok(Self { cells, heads, next, radius })
    }

    /// Queues the work that puts each point in its cell.
    pub fn build(&mut self, stream: &Stream, points: &Buffer<Vec3>) -> Result<(), Error> {
        let Self { cells, heads, next, radius } = self;
        cells.clear(stream)?;
        stream.fill(heads, NONE)?;
        stream.launch(points.len(), link(points, *radius, cells.inserter(), heads, next))
    }

    pub fn neighbours<'a>(&'a self, points: &'a Buffer<Vec3>) -> NeighboursArgs<'a> {
        let Self { cells, heads, next, radius } = self;
        NeighboursArgs { points, cells: cells.finder(), heads, next, radius: *radius }
    }
}

/// The key of the cell that is `offset` cells from that of `point`. Cells 2²¹ apart share a key.
fn cell(point: Vec3, radius: f32, offset: [i32; 3]) -> u64 {
    let index = (point / radius).floor().to_array();
    let bits = |axis: usize| (index[axis] as i32).wrapping_add(offset[axis]) as u64 & 0x1F_FFFF;
    bits(0) | bits(1) << 21 | bits(2) << 42
}

#[kernel]
fn link(
    points: &[Vec3],
    radius: f32,
    cells: Inserter<'_>,
    heads: &[Slot<u32>],
    next: &mut Exclusive<u32>,
) {
    for (i, next) in next.iter_mut() {
        *next = heads[cells.insert(cell(points[i], radius, [0; 3]))].atomic_swap(i as u32);
    }
}

/// The grid and its points, in a kernel.
#[derive(Params)]
pub struct Neighbours<'a> {
    pub points: &'a [Vec3],
    cells: Finder<'a>,
    heads: &'a [u32],
    next: &'a [u32],
    radius: f32,
}

impl Neighbours<'_> {
    /// Calls `visit` with the way from point `i` to each other point within the radius.
    pub fn for_each(&self, i: usize, mut visit: impl FnMut(Vec3)) {
        for near in 0..27 {
            let offset = [near % 3 - 1, near / 3 % 3 - 1, near / 9 - 1];
            let entry = self.cells.find(cell(self.points[i], self.radius, offset));
            let mut other = entry.map_or(NONE, |entry| self.heads[entry]);
            while other != NONE {
                let apart = self.points[other as usize] - self.points[i];
                if other as usize != i && apart.length() < self.radius {
                    visit(apart);
                }
                other = self.next[other as usize];
            }
        }
    }
}
