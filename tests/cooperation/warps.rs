//! Operations among lanes.

use kernel_runtime::Error;
use kernel_runtime::prelude::*;
use kernel_runtime::warp::Group;
use kernel_tests::{Outcome, on_both, seeded};
use rand::RngExt;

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

type Mixed = (u8, (f64, [u8; 3]), [(i16, u32); 2]);

fn mixed(bits: u64) -> Mixed {
    let [a, b, c, d, ..] = bits.to_le_bytes();
    (a, (bits as f64, [b, c, d]), [(bits as i16, (bits >> 32) as u32), (!bits as i16, bits as u32)])
}

/// Compares each shuffle of a tuple with that of the word which it was made from.
#[kernel]
fn tuple_shuffles(input: &[u64], matches: &[Slot<[u32; 2]>], n: u32) {
    let (i, group) = (thread::global_index(), Group::tile::<8>());
    let (bits, own) = (input[i], mixed(input[i]));
    assert!(warp::shuffle(own, n) == mixed(warp::shuffle(bits, n)));
    assert!(warp::shuffle_up(own, n) == mixed(warp::shuffle_up(bits, n)));
    assert!(group.shuffle_down(own, n) == mixed(group.shuffle_down(bits, n)));
    assert!(warp::shuffle_xor((bits as f32, i as u32), n).1 == i as u32 ^ n);
    let key = (bits as u8 % 2, bits >> 63);
    matches[i].set([warp::match_any(key), Group::tile::<2>().match_all(key).into()]);
}

#[kernel]
fn shuffle_from_absent_lane() {
    warp::shuffle((1.0_f64, 2_u32), 20);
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

    fn tuples_are_shuffled_and_matched(device) {
        let values: Vec<u64> = seeded(1).random_iter().take(64).collect();
        let (input, mut matches) = (device.upload(&values)?, device.uninit(64)?);
        let same = |i: usize, j: usize| (values[i] ^ values[j]) & (1 << 63 | 1) == 0;
        let lanes = |i| (0..32).filter(|lane| same(i, i / 32 * 32 + lane)).map(|lane| 1 << lane).sum();
        for n in [0, 3, 31] {
            device.launch(Grid::new(1, 64), tuple_shuffles(&input, &mut matches, n))?;
            assert_eq!(matches.to_vec()?, Vec::from_iter((0..64).map(|i| [lanes(i), same(i, i ^ 1).into()])));
        }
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

#[test]
fn a_tuple_from_an_absent_lane_is_reported_at_the_call() -> Outcome {
    let device = Device::simulator();
    device.launch(Grid::new(1, 8), shuffle_from_absent_lane())?;
    let Err(Error::Violation(report)) = device.synchronize() else { panic!("no report") };
    let text = report.to_string();
    assert!(text.contains("reads lane 20") && text.contains(file!()), "{text}");
    Ok(())
}
