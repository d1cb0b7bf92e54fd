//! Exclusive rows and tiles, whose size the host chooses.

use kernel_runtime::prelude::*;
use kernel_runtime::{Dim3, Error};
use kernel_tests::{Outcome, on_both, seeded};
use rand::{Rng, RngExt};

/// How often an element was visited, by whom, and at which row and column.
type Mark = [usize; 4];

fn mark(element: &mut Mark, owner: usize, row: usize, column: usize) {
    *element = [element[0] + 1, owner, row, column];
}

fn number([width, height, _]: [usize; 3]) -> usize {
    let (x, y, z) = thread::global_index_3d();
    (z * height + y) * width + x
}

#[kernel]
fn mark_rows(out: &mut ExclusiveRows<Mark>, extent: [usize; 3]) {
    for (i, row) in out.rows_mut() {
        row.iter_mut().enumerate().for_each(|(j, element)| mark(element, number(extent), i, j));
    }
}

#[derive(Params)]
struct Canvas<'a> {
    out: &'a mut ExclusiveTiles<Mark>,
    extent: [usize; 3],
}

#[kernel]
fn mark_tiles(Canvas { out, extent }: Canvas<'_>) {
    let [height, width] = out.tile_shape();
    for mut tile in out.tiles_mut() {
        let ([top, left], [down, across]) = (tile.origin(), tile.position());
        assert!(top == down * height && left == across * width);
        for (i, row) in tile.rows_mut().enumerate() {
            for (j, element) in row.iter_mut().enumerate() {
                mark(element, number(extent), top + i, left + j);
            }
        }
    }
}

#[kernel]
fn mark_block_rows(out: &mut ExclusiveBlockRows<Mark>) {
    let owner = block::rank() * block::size() as usize + thread::rank() as usize;
    for (i, mut own) in out.rows_mut() {
        own.iter_mut().for_each(|(j, element)| mark(element, owner, i, j));
        block::sync();
        assert!(own.iter_mut().all(|(_, element)| element[1] == owner));
    }
}

#[kernel]
fn flag_firsts(rows: &mut ExclusiveRows<bool>, tiles: &mut ExclusiveTiles<u16>, at: [usize; 2]) {
    if let Some(row) = rows.row_mut() {
        row[0] = true;
    }
    if let Some(mut tile) = tiles.tile_mut() {
        tile[at] = 1;
        tile.row_mut(0)[0] = tile[at] + 1;
    }
}

#[kernel]
fn fill_first_rows(out: &mut ExclusiveRows<f32>) {
    out.row_mut().into_iter().for_each(|row| row.fill(1.0));
}

fn extent(rng: &mut impl Rng) -> [usize; 3] {
    let mut side = |most| if rng.random() { rng.random_range(1..=most) } else { 1 };
    [side(40), side(5), side(3)]
}

/// Blocks that leave threads over on each axis.
fn covering(extent: [usize; 3]) -> Grid {
    Grid::covering(<(usize, usize, usize)>::from(extent), (7, 2, 2))
}

/// Runs `launch` on a matrix between two guard elements, and checks each element's one owner.
fn check(
    device: &Device,
    [rows, columns]: [usize; 2],
    launch: impl FnOnce(&mut kernel_runtime::SliceMut<'_, Mark>) -> Result<(), Error>,
    owner: impl Fn(usize, usize) -> usize,
) -> Outcome {
    let len = rows * columns;
    let mut out = device.zeros(len + 2)?;
    launch(&mut out.slice_mut(1..=len))?;
    let marks =
        (0..len).map(|at| (at / columns, at % columns)).map(|(i, j)| [1, owner(i, j), i, j]);
    let wanted = Vec::from_iter([[0; 4]].into_iter().chain(marks).chain([[0; 4]]));
    assert_eq!(out.to_vec()?, wanted, "{rows} by {columns}");
    Ok(())
}

fn refusal<T: std::fmt::Debug>(result: Result<T, Error>) -> String {
    let Err(Error::Invalid(why)) = result else { panic!("not refused: {result:?}") };
    why
}

on_both! {
    fn each_row_has_one_owner(device) {
        let rng = &mut seeded(1);
        for _ in 0..30 {
            let (shape, extent) = ([rng.random_range(0..70), rng.random_range(0..9)], extent(rng));
            let owner = |i, _| i % extent.iter().product::<usize>();
            check(device, shape, |out| device.launch(covering(extent), mark_rows(&mut out.by_rows(shape[1])?, extent)), owner)?;
        }
    }

    fn each_tile_has_one_owner(device) {
        let rng = &mut seeded(2);
        for round in 0..60 {
            let shape: [usize; 2] = [rng.random_range(0..25), rng.random_range(0..25)];
            let tile = [(); 2].map(|()| if rng.random_ratio(1, 9) { usize::MAX } else { rng.random_range(1..8) });
            let (across, mut extent) = (shape[1].div_ceil(tile[1]), extent(rng));
            if round % 2 == 0 {
                extent[0] = across.max(1);
            }
            let owner = |i, j| (i / tile[0] * across + j / tile[1]) % extent.iter().product::<usize>();
            check(device, shape, |out| {
                let out = &mut out.by_tiles(shape, tile)?;
                device.launch(covering(extent), mark_tiles(CanvasArgs { out, extent }))
            }, owner)?;
        }
    }

    fn a_block_shares_each_of_its_rows(device) {
        let rng = &mut seeded(3);
        for _ in 0..20 {
            let shape = [rng.random_range(0..20), rng.random_range(0..90)];
            let [blocks, threads] = [2, 5].map(|most| Dim3::new(rng.random_range(1..=2 * most), rng.random_range(1..=most), rng.random_range(1..=2)));
            let [count, size] = [blocks, threads].map(|it| (it.x * it.y * it.z) as usize);
            let (grid, owner) = (Grid::new(blocks, threads), |i, j| i % count * size + j % size);
            check(device, shape, |out| device.launch(grid, mark_block_rows(&mut out.by_rows(shape[1])?)), owner)?;
        }
    }

    fn an_index_stays_inside_its_tile(device) {
        let (mut flags, mut numbers) = (device.zeros(6)?, device.zeros(15)?);
        let mut run = |at| {
            let (mut rows, mut tiles) = (flags.by_rows(2)?, numbers.by_tiles([3, 5], [2, 3])?);
            assert_eq!((rows.extent(), tiles.extent()), (3, (2, 2)));
            device.launch(tiles.extent(), flag_firsts(&mut rows, &mut tiles, at))?;
            device.synchronize()
        };
        for (at, why) in [([1, 0], "row 1 is out of bounds for a tile of 1 rows"), ([0, 2], "column 2 is out of bounds for a tile of 2 columns")] {
            let Err(Error::Panic(panic)) = run(at) else { panic!("no panic") };
            assert_eq!((&*panic.message, &*panic.file), (why, file!()));
        }
        device.fill(&mut numbers, 0)?;
        device.launch(4, flag_firsts(&mut flags.by_rows(2)?, &mut numbers.by_tiles([3, 5], [2, 3])?, [0, 1]))?;
        assert_eq!(flags.to_vec()?, [true, false, true, false, true, false]);
        assert_eq!(numbers.to_vec()?, [2, 1, 0, 2, 1, 0, 0, 0, 0, 0, 2, 1, 0, 2, 1]);
    }

    fn a_shape_must_fit_its_buffer(device) {
        let mut x = device.zeros::<u8>(12)?;
        assert!(refusal(x.by_rows(5)).contains("a multiple of its rows' width 5, not 12"));
        assert!(refusal(x.by_rows(0)).contains("width 0, not 12"));
        assert!(refusal(x.by_tiles([4, 4], [2, 2])).contains("shape [4, 4] must have 16 elements, not 12"));
        assert!(refusal(x.by_tiles([(1 << 63) + 6, 2], [1, 1])).contains("elements, not 12"));
        assert!(refusal(x.by_tiles([3, 4], [2, 0])).contains("at least one row and one column, not [2, 0]"));
    }
}

#[test]
fn rows_that_no_thread_took_stay_unwritten() -> Outcome {
    let device = Device::simulator();
    let mut out = device.uninit(15)?;
    device.launch(2, fill_first_rows(&mut out.by_rows(5)?))?;
    assert_eq!(out.slice(..10).to_vec()?, [1.0; 10]);
    assert!(out.to_vec().unwrap_err().to_string().contains("unwritten"));
    Ok(())
}
