//! The copy engine and its tensor maps.

use crate::is_hopper;
use kernel_runtime::prelude::*;
use kernel_runtime::tma::{self, Tiled};
use kernel_runtime::{Error, Simulator, TensorMap, Tile, mbarriers};
use kernel_tests::{Outcome, on_both};

/// Loads a tile, shows it in `seen`, turns it upside down, and stores it.
#[kernel]
fn flip<T: Pod, const C: usize, const RANK: usize>(
    input: &TensorMap<T, 16, C, RANK>,
    output: &TensorMap<Slot<T>, 16, C, RANK>,
    seen: &[Slot<T>],
    [from, to]: [[i32; RANK]; 2],
) {
    let (memory, [barrier]) = (dynamic_shared!(), mbarriers![1; 1]);
    let (tiles, row) = (memory.tiles(2), thread::rank() as usize);
    if row == 0 {
        barrier.arrive_expecting(Tile::<T, 16, C>::BYTES);
        // SAFETY: the bytes are expected, and all wait below.
        unsafe { input.load(&tiles[0], from, barrier) };
    }
    barrier.wait(0);
    for column in 0..C {
        unroll!(1);
        seen[row * C + column].set(tiles[0].at(row, column).get());
        tiles[1].at(15 - row, column).set(tiles[0].at(row, column).get());
    }
    tma::fence();
    block::sync();
    if row == 0 {
        output.store(to, &tiles[1]);
    }
}

const GRID: fn() -> Grid = || Grid::new(1, 16).with_shared(16 << 10);

/// The index in a buffer of one element of the tile at `corner`, if that is inside the array.
fn index(
    shape: &[usize],
    strides: &[usize],
    corner: &[i32],
    row: usize,
    column: usize,
) -> Option<usize> {
    let step = |axis: usize| {
        let within = [column, row, 0, 0, 0][shape.len() - 1 - axis];
        let at = usize::try_from(corner[axis] + within as i32).ok()?;
        (at < shape[axis]).then(|| at * strides[axis])
    };
    (0..shape.len()).map(step).sum()
}

fn check<T: Pod + From<u8> + PartialEq + std::fmt::Debug, const C: usize, const RANK: usize>(
    device: &Device,
    (shape, strides): ([usize; RANK], [usize; RANK]),
    moves: &[[[i32; RANK]; 2]],
) -> Outcome {
    let values: Vec<T> =
        (0..shape[0] * strides[0]).map(|at| T::from((at % 251) as u8 + 1)).collect();
    let (input, blank) = (device.upload(&values)?, T::from(255));
    for &[from, to] in moves {
        let (mut output, mut seen) = (device.filled(values.len(), blank)?, device.uninit(16 * C)?);
        let (a, mut b) =
            (Tiled::new(&input, shape, strides)?, Tiled::new_mut(&mut output, shape, strides)?);
        device.launch(GRID(), flip::<T, C, RANK>(&a, &mut b, &mut seen, [from, to]))?;

        let at = |corner: &[i32], row, column| index(&shape, &strides, corner, row, column);
        let tile: Vec<_> = (0..16 * C)
            .map(|i| at(&from, i / C, i % C).map_or(T::from(0), |at| values[at]))
            .collect();
        assert_eq!(seen.to_vec()?, tile, "a load of {C} columns from {from:?}");
        let mut expected = vec![blank; values.len()];
        for (i, &value) in tile.iter().enumerate() {
            at(&to, 15 - i / C, i % C).into_iter().for_each(|at| expected[at] = value);
        }
        assert_eq!(output.to_vec()?, expected, "a store of {C} columns to {to:?}");
    }
    Ok(())
}

on_both! {
    fn tiles_keep_their_layout_and_stop_at_the_edges(device) {
        if is_hopper(device) {
            let moves = [[[0, 0], [16, 16]], [[-3, -16], [30, 64]], [[29, 64], [1, 0]], [[900, 0], [0, 160]]];
            let array = ([37, 80], [96, 1]);
            check::<u8, 32, 2>(device, array, &moves)?;
            check::<u16, 32, 2>(device, array, &moves)?;
            check::<u32, 32, 2>(device, array, &moves)?;
            check::<u64, 6, 2>(device, array, &moves)?;
        }
    }

    fn only_a_row_that_is_read_may_end_inside_a_piece(device) {
        if is_hopper(device) {
            let (input, mut output) = (device.filled(16 * 32, 7_u16)?, device.zeros(16 * 32)?);
            let error = Tiled::<_, 16, 32>::new_mut(&mut output, [16, 27], [32, 1]).unwrap_err();
            assert!(error.to_string().contains("multiple of 16 bytes, not 54"), "{error}");

            let (from, mut seen) = (Tiled::new(&input, [16, 27], [32, 1])?, device.uninit(16 * 32)?);
            let mut to = Tiled::new_mut(&mut output, [16, 32], [32, 1])?;
            device.launch(GRID(), flip::<u16, 32, 2>(&from, &mut to, &mut seen, [[0, 0]; 2]))?;
            let expected = (0..16 * 32).map(|at| if at % 32 < 27 { 7 } else { 0 });
            assert_eq!(output.to_vec()?, Vec::from_iter(expected));
        }
    }

    fn outer_dimensions_choose_a_matrix(device) {
        if is_hopper(device) {
            let array = ([2, 3, 2, 18, 8], [960, 320, 160, 8, 1]);
            check::<u32, 4, 5>(device, array, &[[[1, 2, 0, 1, 4], [0, 1, 1, 5, 0]], [[0, 3, 0, 0, 0], [1, 0, 0, 0, 4]]])?;
        }
    }

    fn a_corner_that_the_engine_refuses_is_a_panic(device) {
        if is_hopper(device) {
            for (corners, text) in [([[0, 3], [0, 0]], "column 3"), ([[0, 0], [-1, 0]], "negative index -1")] {
                let error = check::<u32, 32, 2>(device, ([16, 32], [32, 1]), &[corners]).unwrap_err().to_string();
                assert!(error.contains(text) && error.contains("copies.rs"), "{error}");
            }
            check::<u32, 32, 2>(device, ([16, 32], [32, 1]), &[[[0, 0]; 2]])?;
        }
    }

    fn bad_maps_are_refused(device) {
        if is_hopper(device) {
            let buffer = device.zeros::<f32>(1000)?;
            for (start, shape, strides, text) in [
                (0, [0, 8], [8, 1], "not 0"),
                (0, [1 << 31, 8], [0, 1], "not 2147483648"),
                (0, [8, 8], [16, 2], "last stride must be 1"),
                (0, [8, 8], [10, 1], "multiple of 16 bytes below 2^40, not 40"),
                (0, [1, 8], [usize::MAX - 3, 1], "below 2^40"),
                (1, [8, 8], [8, 1], "starts 4 bytes past"),
                (0, [11, 4], [100, 1], "needs 1004 elements, and the buffer has 1000"),
            ] {
                match Tiled::<_, 8, 8>::new(&buffer.slice(start..), shape, strides) {
                    Err(Error::Invalid(why)) => assert!(why.contains(text), "{why}"),
                    other => panic!("{shape:?} and {strides:?} gave {other:?}"),
                }
            }
        }
    }
}

#[test]
fn older_gpus_have_no_maps() -> Outcome {
    let buffer = Simulator::new().arch(80).build()?.zeros::<f32>(64)?;
    assert!(matches!(Tiled::<_, 8, 8>::new(&buffer, [8, 8], [8, 1]), Err(Error::Unsupported(_))));
    Ok(())
}
