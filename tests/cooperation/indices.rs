//! Where a thread is.

use kernel_runtime::Dim3;
use kernel_runtime::prelude::*;
use kernel_tests::on_both;

#[kernel]
fn locate(out: &[Slot<[usize; 21]>]) {
    let ((x, y, z), (width, height, depth)) = (thread::global_index_3d(), grid::size_3d());
    assert!(thread::global_index_2d() == (x, y) && grid::size_2d() == (width, height));
    let row = &out[(z * height + y) * width + x];
    let triples = [thread::idx(), block::idx(), block::dim(), grid::dim()];
    for (slots, Dim3 { x, y, z }) in row.chunks(3).zip(triples) {
        slots.iter().zip([x, y, z]).for_each(|(slot, value)| slot.set(value as usize));
    }
    let small = [thread::rank(), warp::lane(), warp::index(), block::size()].map(|n| n as usize);
    let rest = [block::rank(), thread::global_index(), width, height, depth];
    row[12..].iter().zip(small.into_iter().chain(rest)).for_each(|(slot, value)| slot.set(value));
}

#[kernel]
fn visit(by_block: bool, counts: &[Slot<u32>]) {
    let indices = if by_block { block::stride(counts.len()) } else { grid::stride(counts.len()) };
    let (expected, mut visited) = (indices.len(), 0);
    for i in indices {
        unroll!(2);
        counts[i].atomic_add(1);
        visited += 1;
    }
    assert!(visited == expected);
}

#[kernel]
fn wait_a_while(out: &[Slot<u64>]) {
    let (cycles, nanoseconds) = (thread::clock(), thread::nanoseconds());
    while thread::nanoseconds() - nanoseconds < 20_000 {
        thread::nanosleep(1000);
    }
    out[0].set(thread::clock() - cycles);
    out[1].set(u64::from(arch::at_least::<80>()));
}

on_both! {
    fn indices_in_three_dimensions(device) {
        let mut out = device.uninit(10 * 9 * 12)?;
        device.launch(Grid::new((2, 3, 4), (5, 3, 3)), locate(&mut out))?;
        for (i, row) in out.to_vec()?.into_iter().enumerate() {
            let (x, y, z) = (i % 10, i / 10 % 9, i / 90);
            let (rank, block) = (x % 5 + y % 3 * 5 + z % 3 * 15, x / 5 + y / 3 * 2 + z / 3 * 6);
            let triples = [x % 5, y % 3, z % 3, x / 5, y / 3, z / 3, 5, 3, 3, 2, 3, 4];
            let rest = [rank, rank % 32, rank / 32, 45, block, x, 10, 9, 12];
            assert_eq!((&row[..12], &row[12..]), (&triples[..], &rest[..]), "thread {i}");
        }
    }

    fn a_grid_stride_visits_each_index_once(device) {
        for len in [0, 1, 96, 1000] {
            let mut counts = device.zeros(len)?;
            device.launch(Grid::new(3, 32), visit(false, &mut counts))?;
            assert_eq!(counts.to_vec()?, vec![1; len]);
        }
    }

    fn a_block_stride_visits_each_index_once_in_each_block(device) {
        for len in [0, 1, 30, 100] {
            let mut counts = device.zeros(len)?;
            device.launch(Grid::new(3, (5, 3, 2)), visit(true, &mut counts))?;
            assert_eq!(counts.to_vec()?, vec![3; len]);
        }
    }

    fn clocks_advance_and_the_architecture_is_known(device) {
        let mut out = device.zeros(2)?;
        device.launch(Grid::new(1, 1), wait_a_while(&mut out))?;
        let out = out.to_vec()?;
        assert!(out[0] > 1000 && out[1] == u64::from(device.info().arch >= 80), "{out:?}");
    }
}
