//! Merges the results of blocks that split the keys, in a fixed order.

use super::Element;
use super::problem::from_token;
use super::softmax::{reciprocal, weight};
use crate::Result;
use kernel_runtime::SliceMut;
use kernel_runtime::prelude::*;

/// One result for each split, sequence, head and query, in that order.
#[derive(Params)]
pub(super) struct Partials<'a> {
    /// The weighted sums of values.
    pub outputs: &'a [Slot<f32>],
    /// The greatest score, and the sum of the weights.
    pub totals: &'a [Slot<[f32; 2]>],
}

const THREADS: usize = 256;

/// `layout` is the shape and the strides of `out`.
pub(super) fn launch<T: Element, const D: usize>(
    stream: &Stream,
    outputs: &Buffer<f32>,
    totals: &Buffer<[f32; 2]>,
    out: &mut SliceMut<'_, T>,
    layout @ (shape, _): ([u32; 3], [usize; 3]),
    factor: f32,
) -> Result<()> {
    let rows: usize = shape.iter().map(|&size| size as usize).product();
    let ways = (totals.len() / rows).div_ceil(IN_FLIGHT).min(THREADS / (D / 4));
    let grid = Grid::new(rows, (D / 4, ways));
    stream.launch(grid, attention_combine::<T, D>(outputs, totals, out, layout, factor))
}

const IN_FLIGHT: usize = 8;

/// Four elements of a row over some of the keys.
#[derive(Clone, Copy)]
struct Partial {
    output: [f32; 4],
    max: f32,
    sum: f32,
}

impl Partial {
    const NONE: Self = Self { output: [0.0; 4], max: f32::NEG_INFINITY, sum: 0.0 };

    #[inline(always)]
    fn merge(self, other: Self, factor: f32) -> Self {
        let max = self.max.max(other.max);
        let (own, others) = (weight(self.max, max, factor), weight(other.max, max, factor));
        let mix = |x: f32, y: f32| x.mul_add(own, y * others);
        let ([a, b, c, d], [w, x, y, z]) = (self.output, other.output);
        Self {
            output: [mix(a, w), mix(b, x), mix(c, y), mix(d, z)],
            max,
            sum: mix(self.sum, other.sum),
        }
    }
}

/// A block has one row. Its threads go along the row in `x`, and share the splits in `y`.
#[kernel(max_threads = THREADS, dependent_launch)]
fn attention_combine<T: Element, const D: usize>(
    outputs: &[f32],
    totals: &[[f32; 2]],
    out: &[Slot<T>],
    layout: ([u32; 3], [usize; 3]),
    factor: f32,
) {
    let (outputs, ([_, heads, queries], strides)) = (memory::runs::<4, _>(outputs).0, layout);
    let (row, rows) = (block::idx().x, grid::dim().x as usize);
    let (run, way, ways) =
        (thread::idx().x as usize, thread::idx().y as usize, block::dim().y as usize);
    let (mut merged, mut at) = (Partial::NONE, way * rows + row as usize);
    while at < totals.len() {
        unroll!(1);
        let mut parts = [Partial::NONE; IN_FLIGHT];
        for part in &mut parts {
            unroll!();
            if let (Some(&[max, sum]), Some(output)) =
                (totals.get(at), outputs.get(at.wrapping_mul(D / 4) | run))
            {
                *part = Partial { output: output.get(), max, sum };
            }
            at = at.wrapping_add(ways.wrapping_mul(rows));
        }
        for part in parts {
            unroll!();
            merged = merged.merge(part, factor);
        }
    }
    let (others, Partial { output, max, sum }) = (shared![([f32; 4], f32, f32); THREADS], merged);
    others[way * (D / 4) + run].set_fields((output, max, sum));
    block::sync();
    if way > 0 {
        return;
    }
    for other in 1..ways {
        let (output, max, sum) = others[other * (D / 4) + run].get_fields();
        merged = merged.merge(Partial { output, max, sum }, factor);
    }
    let at = [row / queries / heads, row / queries % heads, row % queries];
    for (to, value) in from_token(out, strides, at)[4 * run..][..4].iter().zip(merged.output) {
        unroll!();
        to.set(T::narrow(value * reciprocal(merged.sum)));
    }
}
