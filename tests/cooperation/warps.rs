//! Operations among lanes.

use kernel_runtime::Error;
use kernel_runtime::prelude::*;
use kernel_runtime::warp::Group;
use kernel_tests::{Outcome, on_both};

#[kernel]
fn shuffles<T: Pod, const WIDTH: u32>(input: &[T], out: &[Slot<[T; 4]>], n: u32) {
    let (i, group) = (thread::global_index(), Group::tile::<WIDTH>());
    let own = input[i];
    let (up, down) = (group.shuffle_up(own, n), group.shuffle_down(own, n));
    out[i].set([group.shuffle(own, n), up, down, group.shuffle_xor(own, n % WIDTH)]);
}

fn check_shuffles<T: Pod + PartialEq + std::fmt::Debug, const WIDTH: u32>(
    device: &Device,
    make: fn(u8) -> T,
) -> Outcome {
    let values = Vec::from_iter((0..64).map(make));
    let (input, mut out) = (device.upload(&values)?, device.uninit(64)?);
    for n in [0, 1, 5, 13, 31] {
        device.launch(Grid::new(1, 64), shuffles::<T, WIDTH>(&input, &mut out, n))?;
        let expected = (0..64).map(|i| {
            let (lane, up) = (i % WIDTH, if i % WIDTH >= n { i - n } else { i });
            let down = if lane + n < WIDTH { i + n } else { i };
            [i - lane + n % WIDTH, up, down, i ^ (n % WIDTH)].map(|from| values[from as usize])
        });
        assert_eq!(out.to_vec()?, Vec::from_iter(expected), "operand {n}");
    }
    Ok(())
}

#[kernel]
fn votes(out: &[Slot<[u32; 14]>]) {
    let lane = warp::lane();
    let active = warp::active_mask();
    out[thread::global_index()].set([
        warp::ballot(lane.is_multiple_of(2)),
        Group::tile::<8>().ballot(lane % 8 == lane / 8),
        warp::any(lane == 20).into(),
        warp::all(lane < 20).into(),
        warp::match_any(lane / 4),
        warp::match_any([7, u64::from(lane % 2) << 40]),
        warp::match_all(1.5_f64).into(),
        warp::match_all(lane / 16).into(),
        active & warp::lane_mask_eq(),
        warp::lane_mask_lt(),
        warp::lane_mask_le(),
        warp::lane_mask_gt(),
        warp::lane_mask_ge(),
        Group::tile::<4>().lane(),
    ]);
}

#[kernel]
fn reductions(input: &[i32], out: &[Slot<[i32; 8]>], classes: u32) {
    let i = thread::global_index();
    let (group, own) = (Group::new(warp::match_any(warp::lane() % classes)), input[i]);
    let (least, most) = (group.reduce_min(own as u32) as i32, group.reduce_max(own as u32) as i32);
    let [and, or, xor] = [group.reduce_and(own), group.reduce_or(own), group.reduce_xor(own)];
    out[i].set([
        group.reduce_add(own),
        group.reduce_min(own),
        group.reduce_max(own),
        least,
        most,
        and,
        or,
        xor,
    ]);
}

#[kernel]
fn foreign_group(mask: u32) {
    Group::new(mask).sync();
}

/// One atomic addition for all the lanes that happen to be together.
#[kernel]
fn append_odd(count: &[Slot<u32>], out: &[Slot<u32>]) {
    let i = thread::global_index() as u32;
    if i % 2 == 1 {
        let group = Group::new(warp::active_mask());
        let (leader, below) = (group.mask().trailing_zeros(), group.mask() & warp::lane_mask_lt());
        let first = if below == 0 { count[0].atomic_add(group.mask().count_ones()) } else { 0 };
        out[(group.shuffle(first, leader) + below.count_ones()) as usize].set(i);
    }
}

on_both! {
    fn each_shuffle_mode_reads_the_lane_asked_for(device) {
        check_shuffles::<u32, 32>(device, |i| u32::from(i) * 0x0101_0101)?;
        check_shuffles::<u32, 8>(device, u32::from)?;
    }

    fn values_of_any_size_are_shuffled(device) {
        check_shuffles::<u8, 32>(device, |i| i)?;
        check_shuffles::<f64, 16>(device, |i| f64::from(i) / 7.0)?;
        check_shuffles::<[u8; 7], 32>(device, |i| [i, 1, 2, !i, 4, 5, i * 3])?;
    }

    fn votes_count_the_lanes_of_a_partial_warp(device) {
        let mut out = device.uninit(44)?;
        device.launch(Grid::new(1, 44), votes(&mut out))?;
        for (t, row) in (0..).zip(out.to_vec()?) {
            let (lane, whole): (u32, _) = (t % 32, t < 32);
            let (present, own) = (if whole { u32::MAX } else { 0xFFF }, 1_u32 << lane);
            let ballots = [0x5555_5555 & present, 1 << (lane / 8), whole.into(), (!whole).into()];
            let matches = [15 << (lane & !3), 0x5555_5555 << (lane % 2) & present, 1, (!whole).into()];
            let masks = [own, own - 1, own - 1 + own, !(own - 1 + own), !(own - 1), lane % 4];
            assert_eq!(row[..], [&ballots[..], &matches, &masks].concat(), "thread {t}");
        }
    }

    fn groups_reduce(device) {
        let values = Vec::from_iter((0..50_i32).map(|i| (i + 1).wrapping_mul(0x3D4D_51CB) | 6));
        let (input, mut out) = (device.upload(&values)?, device.uninit(50)?);
        for classes in [1, 3] {
            device.launch(Grid::new(1, 50), reductions(&input, &mut out, classes as u32))?;
            for (i, row) in out.to_vec()?.into_iter().enumerate() {
                let peers = (0..50).filter(|j| j / 32 == i / 32 && j % 32 % classes == i % 32 % classes);
                let ops: [fn(i32, i32) -> i32; 8] = [
                    i32::wrapping_add, i32::min, i32::max,
                    |a, b| (a as u32).min(b as u32) as i32, |a, b| (a as u32).max(b as u32) as i32,
                    |a, b| a & b, |a, b| a | b, |a, b| a ^ b,
                ];
                assert_eq!(row.map(Some), ops.map(|op| peers.clone().map(|j| values[j]).reduce(op)), "thread {i}");
            }
        }
    }

    fn a_group_without_its_own_lane_is_a_panic(device) {
        device.launch(Grid::new(1, 4), foreign_group(0b0111))?;
        let Err(Error::Panic(panic)) = device.synchronize() else { panic!("no panic") };
        assert_eq!((&*panic.message, &*panic.file), ("lane 3 is not in the mask 0x00000007", file!()));
    }

    fn active_lanes_form_a_group(device) {
        let (mut count, mut out) = (device.zeros(1)?, device.uninit(100)?);
        device.launch(Grid::new(2, 100), append_odd(&mut count, &mut out))?;
        let mut out = out.to_vec()?;
        out.sort_unstable();
        assert_eq!(out, Vec::from_iter((1..200).step_by(2)));
    }
}
