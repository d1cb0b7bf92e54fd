//! Fields of slots.

use bytemuck::Zeroable;
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, ViolationKind};
use kernel_tests::{Outcome, on_both, seeded};
use rand::RngExt;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Range(i32, i32);

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
struct Total<T>(T);

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Cell {
    corner: Vector2<u32>,
    sum: Total<Total<u64>>,
    ranges: [Range; 3],
    seen: [[u8; 2]; 2],
    count: u32,
}

fn add_to<T: atomic::Summable>(total: &Slot<Total<Total<T>>>, amount: T) {
    field!(total, 0.0).atomic_add(amount);
}

/// A sample is a cell, a range and a value.
#[kernel]
fn deposit(samples: &[[i32; 3]], cells: &[Slot<Cell>]) {
    for i in grid::stride(samples.len()) {
        let [at, range, value] = samples[i];
        let cell = &cells[at as usize];
        field!(cell, ranges[range as usize].0).atomic_min(value);
        field!(field!(cell, ranges), [range as usize].1).atomic_max(value);
        field!(cells[at as usize], count).atomic_add(1);
        add_to(field!(cell, sum), value.unsigned_abs().into());
        field!(cell, corner[i % 2]).atomic_xor(value as u32);
        field!(cell, corner).cast::<u64>().atomic_xor(1 << 40);
        field!(cell, seen[i % 2][i / 2 % 2]).atomic_store(1);
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed(4))]
struct Packed {
    small: u16,
    bytes: [u8; 2],
    wide: u64,
    word: u32,
}

/// Four threads write a field each of one struct in shared memory, and the fifth copies it.
#[kernel]
fn assemble(out: &Slot<Packed>, is_synchronised: bool) {
    let shared = shared![Packed];
    match thread::rank() {
        0 => field!(shared, small).set(0x1234),
        at @ (1 | 2) => field!(shared, bytes[at as usize - 1]).set(at as u8),
        3 => {
            field!(shared, word).set(7);
            shared.cast::<[u32; 4]>()[1..3].iter().for_each(|half| half.set(9));
        }
        _ => {}
    }
    if is_synchronised {
        block::sync();
    }
    if thread::rank() == 4 {
        out.set(shared.get());
    }
}

#[kernel]
fn share_tuples(out: &[Slot<[u64; 3]>]) {
    let (tuples, t) = (shared![(u8, (f64, u16)); 40], thread::rank() as usize);
    tuples[t].set_fields((t as u8, (t as f64, 1)));
    field!(tuples[t], 1.1).set(1000 + t as u16);
    block::sync();
    let (a, (b, c)) = tuples[39 - t].get_fields();
    out[t].set([a.into(), b as u64, c.into()]);
}

on_both! {
    fn atomics_reach_nested_fields(device) {
        let rng = &mut seeded(1);
        let samples: Vec<[i32; 3]> = (0..1001).map(|_| [rng.random_range(0..7), rng.random_range(0..3), rng.random()]).collect();
        let mut wanted = [Cell::zeroed(); 8];
        let mut cells = device.upload(&wanted)?;
        device.launch(Grid::new(3, 50), deposit(&device.upload(&samples)?, &mut cells))?;
        for (i, [at, range, value]) in samples.into_iter().enumerate() {
            let cell = &mut wanted[at as usize];
            let Range(least, most) = cell.ranges[range as usize];
            cell.ranges[range as usize] = Range(least.min(value), most.max(value));
            cell.count += 1;
            cell.sum.0.0 += u64::from(value.unsigned_abs());
            cell.corner[i % 2] ^= value as u32;
            cell.corner.y ^= 1 << 8;
            cell.seen[i % 2][i / 2 % 2] = 1;
        }
        assert_eq!(cells.to_vec()?, wanted);
    }

    fn an_index_in_a_path_is_checked(device) {
        let mut cells = device.zeros(2)?;
        device.launch(1, deposit(&device.upload(&[[0, 3, -5]])?, &mut cells))?;
        let Err(Error::Panic(panic)) = device.synchronize() else { panic!("no panic") };
        assert_eq!((panic.out_of_bounds.map(|it| (it.index, it.len)), &*panic.file), (Some((3, 3)), file!()));
        assert_eq!(cells.to_vec()?, [Cell::zeroed(); 2]);
    }

    fn threads_write_different_fields_with_no_race(device) {
        let mut out = device.uninit(1)?;
        device.launch(Grid::new(1, 5), assemble(&mut out, true))?;
        let Packed { small, bytes, wide, word } = out.to_vec()?[0];
        assert_eq!((small, bytes, wide, word), (0x1234, [1, 2], 9 << 32 | 9, 7));
    }

    fn shared_memory_holds_tuples_and_never_reads_their_padding(device) {
        let mut out = device.uninit(40)?;
        device.launch(Grid::new(1, 40), share_tuples(&mut out))?;
        assert_eq!(out.to_vec()?, Vec::from_iter((0..40).rev().map(|t| [t, t, 1000 + t])));
    }
}

#[test]
fn a_field_races_with_its_whole_struct() -> Outcome {
    let device = Device::simulator();
    device.launch(Grid::new(1, 5), assemble(&mut device.uninit(1)?, false))?;
    let Err(Error::Violation(report)) = device.synchronize() else { panic!("no report") };
    assert_eq!(report.kind, ViolationKind::Race, "{report}");
    Ok(())
}
