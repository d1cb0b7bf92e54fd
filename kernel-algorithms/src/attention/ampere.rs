//! Attention for sm_80 and later, with `cp.async` and `mma.sync`. sm_90 decodes with it too.
//!
//! Four warps go through the keys 64 at a time. With many queries, each warp has 16 rows of them. In
//! decoding there are only 16 rows, so the warps share each tile of keys and merge their results at the
//! end. Where that leaves too few blocks, several also split the keys, and [`combine`] merges theirs.

use super::Element;
use super::combine::{self, Partials, PartialsArgs};
use super::problem::{Params, Problem, from_token};
use super::scores::{Modify, Rows};
use super::softmax::{Softmax, multiply, normalise};
use crate::Result;
use kernel_runtime::prelude::*;
use kernel_runtime::tile::{Fragment, Matrix, PerRow};
use kernel_runtime::{SharedParams, Tile};

const WARPS: usize = 4;
const THREADS: u32 = 32 * WARPS as u32;
const TILE_KEYS: u32 = 64;
const STAGES: usize = 2;
/// The most queries of a sequence that count as decoding.
pub(super) const MAX_DECODED: u32 = 16;
const MAX_SPLITS: u64 = 256;

/// How many blocks have room for their registers on a multiprocessor.
const fn resident_blocks(head_size: usize, rows: usize) -> usize {
    4 - head_size / 128 - rows / 64
}

/// How the work is divided among blocks.
#[derive(Clone, Copy)]
struct Division {
    /// See [`Rows::are_heads`].
    rows_are_heads: bool,
    /// The tiles of rows along the heads of a group, or along the queries.
    row_tiles: u32,
    /// The tiles of rows for each head of keys.
    tiles_per_head: u32,
    /// The parts of the keys.
    splits: u32,
}

pub(super) fn launch<T: Element, X: SharedParams, M: Modify<X>, const D: usize>(
    problem: Problem<'_, T, X, M>,
) -> Result<()> {
    let is_decoding = problem.params.queries <= MAX_DECODED;
    if const { D == 64 } {
        match is_decoding {
            true => launch_with::<T, X, M, 64, 1, 16, 16>(problem),
            false => launch_with::<T, X, M, 64, 1, 64, 64>(problem),
        }
    } else {
        match is_decoding {
            true => launch_with::<T, X, M, 128, 2, 16, 16>(problem),
            false => launch_with::<T, X, M, 128, 2, 64, 64>(problem),
        }
    }
}

/// A head of `D` elements is `PANELS` tiles wide. A block has `ROWS` rows, and a warp `KEYS` keys of
/// each tile.
fn launch_with<T, X, M, const D: usize, const PANELS: usize, const ROWS: usize, const KEYS: usize>(
    Problem { stream, inputs: [q, k, v], mut out, lengths, extra, params }: Problem<'_, T, X, M>,
) -> Result<()>
where
    T: Element,
    X: SharedParams,
    M: Modify<X>,
{
    let Params { sequences, heads, group, queries, keys, .. } = params;
    let tiles =
        |along: u32, across: u32| u64::from(along.div_ceil(ROWS as u32)) * u64::from(across);
    let rows_are_heads = tiles(group, queries) < tiles(queries, group);
    let (along, across) = if rows_are_heads { (group, queries) } else { (queries, group) };
    let unsplit = tiles(along, across) * u64::from(sequences) * u64::from(heads / group);

    let shared = 2 * D * (ROWS + 2 * STAGES * TILE_KEYS as usize) + 2 * 1024;
    let resident = (stream.info().max_shared_per_block / (shared + 1024))
        .clamp(1, resident_blocks(D, ROWS)) as u64;
    let filling = resident * u64::from(stream.info().multiprocessors) / unsplit;
    // Each part has enough tiles to fill the stages.
    let most = u64::from(keys.div_ceil(STAGES as u32 * TILE_KEYS));
    let splits = filling.min(most).clamp(1, MAX_SPLITS) as u32;
    let (row_tiles, tiles_per_head) = (along.div_ceil(ROWS as u32), tiles(along, across) as u32);
    let division = Division { rows_are_heads, row_tiles, tiles_per_head, splits };

    let rows = sequences as usize * heads as usize * queries as usize;
    let len = splits as usize * rows;
    let mut scratch = match splits {
        1 => None,
        _ => Some((stream.uninit(len * D)?, stream.uninit(len)?)),
    };
    let partials = scratch.as_mut().map(|(outputs, totals)| PartialsArgs { outputs, totals });
    let lengths = lengths.as_ref().map(|it| it as _);
    let grid = Grid::new(unsplit as usize * splits as usize, THREADS).with_shared(shared);
    let call = attention_ampere::<T, X, M, D, PANELS, ROWS, KEYS>(
        [&q, &k, &v],
        &mut out,
        partials,
        lengths,
        extra,
        params,
        division,
    );
    stream.launch(grid, call)?;
    let Some((outputs, totals)) = scratch else { return Ok(()) };
    let shape = [sequences, heads, queries];
    combine::launch::<T, D>(
        stream,
        &outputs,
        &totals,
        &mut out,
        (shape, params.strides[3]),
        params.factor.value,
    )
}

#[kernel(arch = 80, max_threads = THREADS, min_blocks = resident_blocks(D, ROWS), dependent_launch)]
fn attention_ampere<
    T: Element,
    X: SharedParams,
    M: Modify<X>,
    const D: usize,
    const PANELS: usize,
    const ROWS: usize,
    const KEYS: usize,
>(
    inputs: [&[T]; 3],
    out: &[Slot<T>],
    partials: Option<Partials<'_>>,
    lengths: Option<&[u32]>,
    extra: X::InKernel<'_>,
    params: Params<M>,
    division: Division,
) {
    assert!(block::size() == THREADS);
    let memory = dynamic_shared!();
    let stages: &[[[Tile<T, 64, 64>; PANELS]; 2]] =
        memory.tiles(2 * STAGES * PANELS).as_chunks().0.as_chunks().0;
    let q_tile: &[Tile<T, ROWS, 64>; PANELS] = &memory.tiles(PANELS).as_chunks().0[0];
    let Work { rows, count, key_head, split } = Work::of_block::<M, ROWS>(&params, division);
    let at = [rows.sequence, rows.head, rows.query];
    let row_stride = |strides: [usize; 3]| if rows.are_heads { strides[1] } else { strides[2] };
    let q = from_token(inputs[0], params.strides[0], at);
    Matrix::new(q, [count as usize, D], row_stride(params.strides[0])).load_async(q_tile, [0, 0]);
    memory::commit_copies();

    let keys = lengths
        .map_or(params.keys, |all| all[(rows.sequence as usize).min(all.len().wrapping_sub(1))]);
    assert!(
        keys <= params.keys,
        "a length of {keys} is more than the {} keys that there are",
        params.keys
    );
    let end =
        params.visible_keys(rows.query.wrapping_add(if rows.are_heads { 1 } else { count }), keys);
    let [k, v] = [1, 2].map(
        #[inline(always)]
        |input| {
            let strides = params.strides[input];
            Matrix::new(
                from_token(inputs[input], strides, [rows.sequence, key_head, 0]),
                [end as usize, D],
                strides[2],
            )
        },
    );
    let share = end.div_ceil(TILE_KEYS).div_ceil(division.splits.max(1)).max(STAGES as u32);
    let first = split.wrapping_mul(share);
    let tiles = end.div_ceil(TILE_KEYS).saturating_sub(first).min(share);

    let warp = thread::idx().x as usize / 32 % WARPS;
    let (top, left) = if KEYS == 64 { (16 * warp, 0) } else { (0, KEYS * warp) };
    let (head, query) = if rows.are_heads { (top as u32, 0) } else { (0, top as u32) };
    let own_rows =
        Rows { head: rows.head.wrapping_add(head), query: rows.query.wrapping_add(query), ..rows };
    let (mut softmax, mut output) = (Softmax::new(), Fragment::<f32, D>::zeros());
    let mut queries = Fragment::<T, D>::zeros();
    // The loads run one tile ahead of the products.
    for ahead in 0..tiles + 1 {
        unroll!(1);
        if ahead < tiles {
            let (stage, key) = (
                &stages[ahead as usize % STAGES],
                first.wrapping_add(ahead).wrapping_mul(TILE_KEYS),
            );
            k.load_async(&stage[0], [key as usize, 0]);
            v.load_async(&stage[1], [key as usize, 0]);
        }
        memory::commit_copies();
        let Some(tile) = ahead.checked_sub(1) else { continue };
        memory::wait_copies::<1>();
        block::sync();
        if tile == 0 {
            queries = Fragment::load(q_tile, [top, 0]);
        }
        let ([k, v], key) =
            (&stages[tile as usize % STAGES], first.wrapping_add(tile).wrapping_mul(TILE_KEYS));
        let mut products = Fragment::<f32, KEYS>::zeros();
        products.add_product_transposed(&queries, k, [left, 0]);
        let scores = params.scores::<X, KEYS>(
            products,
            own_rows,
            [key.wrapping_add(left as u32), keys],
            &extra,
        );
        let (weights, correction) = softmax.advance(scores, params.factor);
        output = correction.apply(output);
        output.add_product(&weights.cast(), v, [left, 0]);
        block::sync();
    }
    memory::wait_copies::<0>();

    let mut sum = softmax.sum();
    if KEYS < 64 {
        (output, sum) = merge_warps(&mut softmax, output, params.factor.value);
        if warp > 0 {
            return;
        }
    }
    let shape = [count as usize, D];
    if let Some(Partials { outputs, totals }) = partials {
        let [sequences, heads, queries] =
            [params.sequences, params.heads, params.queries].map(|it| it as usize);
        let [sequence, head, query] = at.map(|it| it as usize);
        let first = ((split as usize * sequences + sequence) * heads + head) * queries + query;
        let step = if rows.are_heads { queries } else { 1 };
        output.store(Matrix::new(&outputs[first * D..], shape, step * D), [top, 0]);
        softmax.max.zip(sum, |max, sum| [max, sum]).for_each(
            #[inline(always)]
            |total, row| {
                if top + row < count as usize {
                    totals[first + (top + row) * step].set(total);
                }
            },
        );
    } else {
        let out = Matrix::new(
            from_token(out, params.strides[3], at),
            shape,
            row_stride(params.strides[3]),
        );
        normalise(&output, sum).cast::<T>().store(out, [top, 0]);
    }
}

/// One block's work.
struct Work {
    /// Those of its first warp.
    rows: Rows,
    /// How many of its rows exist.
    count: u32,
    key_head: u32,
    split: u32,
}

impl Work {
    /// Blocks that read the same keys are neighbours, and those with the most keys come first.
    #[inline(always)]
    fn of_block<M, const ROWS: usize>(params: &Params<M>, division: Division) -> Self {
        let Division { rows_are_heads, row_tiles, tiles_per_head, splits } = division;
        let divide = |index: u32, by: u32| (index / by.max(1), index % by.max(1));
        let (rest, tile) = divide(block::idx().x, tiles_per_head);
        let (rest, split) = divide(rest, splits);
        let (sequence, key_head) = divide(rest, divide(params.heads, params.group).0);
        let (along, across) = divide(tile, divide(tiles_per_head, row_tiles).0);
        let first = row_tiles.wrapping_sub(along).wrapping_sub(1).wrapping_mul(ROWS as u32);
        let (head, query, len) = if rows_are_heads {
            (first, across, params.group)
        } else {
            (across, first, params.queries)
        };
        let head = key_head.wrapping_mul(params.group).wrapping_add(head);
        let rows = Rows { sequence, head, query, are_heads: rows_are_heads };
        Self { rows, count: len.wrapping_sub(first).min(ROWS as u32), key_head, split }
    }
}

/// Adds up the warps' results for the same rows, and gives the first warp the output and the sums of
/// weights. No thread of the block may still need the stages, which it overwrites.
#[inline(always)]
fn merge_warps<const D: usize>(
    softmax: &mut Softmax,
    output: Fragment<f32, D>,
    factor: f32,
) -> (Fragment<f32, D>, PerRow<f32>) {
    // The padding avoids bank conflicts.
    let (memory, pitch, warp) = (dynamic_shared!(), D + 8, thread::idx().x as usize / 32 % WARPS);
    let (maxima, sums) = (shared![[f32; 16]; WARPS], shared![[f32; 16]; WARPS]);
    let others = memory.take::<f32>((WARPS - 1) * 16 * pitch);
    let across = |all: &[Slot<[f32; 16]>; WARPS], op: fn(f32, f32) -> f32| {
        PerRow::from_fn(|row| {
            op(op(all[0][row].get(), all[1][row].get()), op(all[2][row].get(), all[3][row].get()))
        })
    };
    softmax.max.for_each(|max, row| maxima[warp][row].set(max));
    block::sync();
    let output = output.zip_rows(softmax.raise(across(maxima, f32::max), factor), multiply);
    softmax.sum().for_each(|sum, row| sums[warp][row].set(sum));
    if warp > 0 {
        output.store(Matrix::new(others, [(WARPS - 1) * 16, D], pitch), [16 * (warp - 1), 0]);
    }
    block::sync();
    if warp > 0 {
        return (output, PerRow::splat(0.0));
    }
    let output = output.map_indexed(
        #[inline(always)]
        |own, row, column| {
            let of = |warp: usize| others[(16 * warp + row) * pitch + column].get();
            (own + of(0)) + (of(1) + of(2))
        },
    );
    (output, across(sums, |x, y| x + y))
}
