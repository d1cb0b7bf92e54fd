//! The tile operations, on whole numbers, so that results are exact.

use crate::{is_hopper, small};
use kernel_runtime::prelude::*;
use kernel_runtime::tile::{Fragment, Matrix, PerRow};
use kernel_runtime::wgmma::{Accumulator, transposed};
use kernel_runtime::{Tile, f16, tma};
use kernel_tests::{on_both, seeded};
use rand::RngExt;

/// A matrix's rows, columns and stride, and where a tile starts in it.
type Layout = ([usize; 2], usize, [usize; 2]);

#[kernel]
fn load_tile<T: Pod, const COLUMNS: usize>(input: &[T], layout: Layout, output: &[Slot<T>]) {
    let (memory, (shape, stride, origin)) = (dynamic_shared!(), layout);
    let tiles: &[Tile<T, 12, COLUMNS>; 2] = &memory.tiles(2).as_chunks().0[0];
    Matrix::new(input, shape, stride).load_async(tiles, origin);
    memory::wait_all_copies();
    block::sync();
    for at in block::stride(output.len()) {
        output[at].set(tiles[at / COLUMNS % 2].at(at / COLUMNS / 2, at % COLUMNS).get());
    }
}

#[kernel]
fn store_fragment(singles: &[Slot<f32>], halves: &[Slot<f16>], layout: Layout) {
    let (shape, stride, origin) = layout;
    let numbers = Fragment::<f32, 32>::from_fn(|row, column| (32 * row + column + 1) as f32);
    numbers.store(Matrix::new(singles, shape, stride), origin);
    numbers.cast::<f16>().store(Matrix::new(halves, shape, stride), origin);
}

/// For each row: its greatest element, the sum of its elements less that, and its index.
#[kernel]
fn along_rows(input: &[f32], output: &[Slot<[f32; 2]>]) {
    let values = Fragment::<f32, 24>::from_fn(|row, column| input[24 * row + column]);
    let max = values.reduce_rows(f32::max);
    let shifted =
        values.zip_rows(max, |x, max| x - max).zip(&values.map(|x| 2.0 * x), |x, y| x + y);
    let sum =
        shifted.reduce_rows(|x, y| x + y).zip(PerRow::from_fn(|row| row as f32), |x, y| x + y);
    max.zip(sum, |max, sum| [max, sum]).for_each(|both, row| output[row].set(both));
}

/// (X × Xᵀ) × X, and then X × Xᵀ, for an X of 64 × 64.
#[kernel]
fn chained<const USES_WGMMA: bool>(x: &[f16], output: &[Slot<f32>]) {
    let (memory, top) = (dynamic_shared!(), 16 * warp::index() as usize);
    let tile: &Tile<f16, 64, 64> = &memory.tiles(1)[0];
    Matrix::new(x, [64, 64], 64).load_async(tile, [0, 0]);
    memory::wait_all_copies();
    let (mut first, mut second) = (Fragment::<f32, 64>::zeros(), Fragment::<f32, 64>::zeros());
    if USES_WGMMA {
        tma::fence();
        block::sync();
        let weights =
            Accumulator::<f32, 32>::product(tile, tile).wait_fragment::<64>().cast::<f16>();
        let (mut sums, mut again) = (
            Accumulator::<f32, 32>::from_fragment(second),
            Accumulator::<f32, 32>::product(tile, tile),
        );
        (second, first) =
            sums.add_fragment_during(&weights, transposed(tile), &mut again, |again| {
                again.wait_fragment()
            });
    } else {
        block::sync();
        first.add_product_transposed(&Fragment::<f16, 64>::load(tile, [top, 0]), tile, [0, 0]);
        second.add_product(&first.cast::<f16>(), tile, [0, 0]);
    }
    let output = Matrix::new(output, [128, 64], 64);
    second.store(output, [top, 0]);
    first.store(output, [64 + top, 0]);
}

/// Half of them have whole, aligned runs of 16 elements.
fn random_layout(seed: u64) -> (Layout, usize) {
    let (mut rng, unit) = (seeded(seed), if seed.is_multiple_of(2) { 16 } else { 1 });
    let mut columns = |most: usize| rng.random_range(0..=most) / unit * unit;
    let (width, gap, left, start) = (columns(80), columns(20), columns(40), columns(20));
    (([rng.random_range(0..30), width], width + gap, [rng.random_range(0..12), left]), start)
}

on_both! {
    fn a_tile_has_zeros_outside_its_matrix(device) {
        for seed in 0..40 {
            let (layout @ ([rows, columns], stride, [top, left]), start) = random_layout(seed);
            macro_rules! each {
                ($($type:ty, $columns:literal;)*) => {$(
                    let all = Vec::from_iter((0..start + rows * stride).map(|at| (at % 251 + 1) as $type));
                    let (input, mut output) = (device.upload(&all)?, device.uninit(24 * $columns)?);
                    let grid = Grid::new(1, (7, 1 + seed as u32 % 9)).with_shared(8 << 10);
                    device.launch(grid, load_tile::<$type, $columns>(&input.slice(start..), layout, &mut output))?;
                    for (at, found) in output.to_vec()?.into_iter().enumerate() {
                        let (row, column) = (top + at / (2 * $columns), left + at % (2 * $columns));
                        let expected = if row < rows && column < columns { all[start + row * stride + column] } else { 0 };
                        assert_eq!(found, expected, "({row}, {column}) of {layout:?} from {start}");
                    }
                )*};
            }
            each!(u8, 48; u16, 16; u64, 16;);
        }
    }

    fn a_store_leaves_out_what_is_outside(device) {
        for seed in 0..40 {
            let (layout @ ([rows, columns], stride, [top, left]), start) = random_layout(seed);
            let (mut singles, mut halves) = (device.zeros(start + rows * stride)?, device.zeros(start + rows * stride)?);
            device.launch(32, store_fragment(&mut singles.slice_mut(start..), &mut halves.slice_mut(start..), layout))?;
            let mut expected = vec![0.0; singles.len()];
            for row in top..rows.min(top + 16) {
                for column in left..columns.min(left + 32) {
                    expected[start + row * stride + column] = (32 * (row - top) + column - left + 1) as f32;
                }
            }
            assert_eq!(singles.to_vec()?, expected, "{layout:?} from {start}");
            assert!(halves.to_vec()?.into_iter().map(f32::from).eq(expected), "{layout:?} from {start}");
        }
    }

    fn a_matrix_must_fit_its_slice(device) {
        let (mut singles, mut halves) = (device.zeros(11)?, device.zeros(12)?);
        for stride in [4, usize::MAX / 2 + 1] {
            device.launch(32, store_fragment(&mut singles, &mut halves, ([3, 4], stride, [0, 0])))?;
            let error = device.synchronize().unwrap_err().to_string();
            assert!(error.contains(&format!("3×4 with a stride of {stride} must fit in 11 elements")), "{error}");
        }
    }

    fn rows_are_reduced_and_broadcast(device) {
        let (input, mut output) = (Vec::from_iter((0..16 * 24).map(|at| (at * 37 % 101) as f32)), device.uninit(16)?);
        device.launch(32, along_rows(&device.upload(&input)?, &mut output))?;
        for (row, (values, found)) in input.chunks(24).zip(output.to_vec()?).enumerate() {
            let max = values.iter().copied().fold(0.0, f32::max);
            assert_eq!(found, [max, values.iter().map(|x| 3.0 * x - max).sum::<f32>() + row as f32]);
        }
    }

    fn accumulators_become_the_next_operand(device) {
        let x = small(1, 64 * 64, f32::from);
        let product = |element: &dyn Fn(usize, usize, usize) -> f32| {
            Vec::from_iter((0..64 * 64).map(|at| (0..64).map(|k| element(at / 64, at % 64, k)).sum::<f32>()))
        };
        let first = product(&|row, column, k| x[64 * row + k] * x[64 * column + k]);
        let expected = [product(&|row, column, k| first[64 * row + k] * x[64 * k + column]), first].concat();
        let (x, grid) = (device.upload(&small(1, 64 * 64, f16::from))?, Grid::new(1, 128).with_shared(9 << 10));
        let mut outputs = [device.uninit(128 * 64)?, device.uninit(128 * 64)?];
        device.launch(grid, chained::<false>(&x, &mut outputs[0]))?;
        assert!(outputs[0].to_vec()? == expected);
        if is_hopper(device) {
            device.launch(grid, chained::<true>(&x, &mut outputs[1]))?;
            assert!(outputs[1].to_vec()? == expected);
        }
    }
}
