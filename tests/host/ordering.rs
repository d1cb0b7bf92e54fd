//! Work on different streams waits where it conflicts, and only there.

use crate::common::*;
use kernel_runtime::prelude::*;
use kernel_runtime::{DevicePtr, Simulator};
use kernel_tests::{Outcome, on_both, seeded};
use rand::RngExt;
use std::collections::HashSet;

/// Adds one to a counter that no argument tracks, and notes the count that it found.
#[kernel]
fn take_turn(delay: u64, counter: DevicePtr<u32>, turn: &[Slot<u32>]) {
    linger(delay);
    // SAFETY: the tests keep the counter alive, and run these kernels one at a time.
    unsafe {
        turn[0].set(*counter.as_ptr());
        *counter.as_ptr() += 1;
    }
}

/// Runs `test` on the GPU, or on simulators with several schedules.
fn on_each_schedule(device: &Device, test: impl Fn(&Device) -> Outcome) -> Outcome {
    if is_gpu(device) {
        warm_up(device)?;
        return test(device);
    }
    (0..6).try_for_each(|seed| test(&Simulator::new().seed(seed).workers(1).build()?))
}

/// Random copies, fills, launches and reads of random ranges on four streams, beside a model.
fn random_program(device: &Device, seed: u64) -> Outcome {
    const LEN: usize = 256;
    let mut random = seeded(seed);
    let streams = [device.stream()?, device.stream()?, device.stream()?, device.stream()?];
    let mut buffers = [device.zeros::<u32>(LEN)?, device.zeros(LEN)?, device.zeros(LEN)?];
    let mut models = [[0_u32; LEN]; 3];
    for number in 0..400 {
        let stream = &streams[random.random_range(0..4)];
        let i = random.random_range(0..3);
        let pair = [i, (i + random.random_range(1..3)) % 3];
        let [x, y] = buffers.get_disjoint_mut(pair)?;
        let [model_x, model_y] = models.get_disjoint_mut(pair)?;
        let len = [1, 3, 8, 40, LEN][random.random_range(0..5)];
        let [from, to] =
            [(); 2].map(|()| random.random_range(0..=LEN - len)).map(|at| at..at + len);
        let (x, mut y) = (x.slice(from.clone()), y.slice_mut(to.clone()));
        let (model_x, model_y) = (&model_x[from], &mut model_y[to]);
        let delay = delay(device) / random.random_range(25..500);
        match random.random_range(0..41) {
            0..12 => {
                stream.launch(32, add(delay, number, &x, &mut y))?;
                model_y.iter_mut().zip(model_x).for_each(|(y, x)| *y = x.wrapping_add(number));
            }
            12..24 => {
                stream.launch(32, step(delay, 3, number, &mut y))?;
                model_y.iter_mut().for_each(|y| *y = y.wrapping_mul(3).wrapping_add(number));
            }
            24..34 => {
                stream.copy(&x, &mut y)?;
                model_y.copy_from_slice(model_x);
            }
            34..37 => {
                stream.fill(&mut y, number)?;
                model_y.fill(number);
            }
            37..40 => {
                model_y.fill(!number);
                stream.upload_into(model_y, &mut y)?;
            }
            _ => assert_eq!(x.to_vec()?, model_x, "seed {seed}, step {number}"),
        }
    }
    for (buffer, model) in buffers.iter().zip(models) {
        assert_eq!(buffer.to_vec()?, model, "seed {seed}");
    }
    Ok(())
}

on_both! {
    fn a_read_follows_a_write(device) {
        on_each_schedule(device, |device| {
            let (a, b) = (device.stream()?, device.stream()?);
            let (mut x, mut y) = (a.filled(64, 1_u32)?, b.uninit(64)?);
            a.launch(64, step(delay(device), 5, 0, &mut x))?;
            b.launch(64, add(0, 1, &x, &mut y))?;
            assert_eq!(y.to_vec()?, [6; 64]);
            Ok(())
        })?;
    }

    fn a_write_follows_every_read(device) {
        on_each_schedule(device, |device| {
            let (a, b, c) = (device.stream()?, device.stream()?, device.stream()?);
            let (mut x, mut y, mut z) = (c.filled(64, 1_u32)?, a.uninit(64)?, b.uninit(64)?);
            device.synchronize()?;
            a.launch(64, add(2 * delay(device), 1, &x, &mut y))?;
            b.launch(64, add(delay(device), 2, &x, &mut z))?;
            c.fill(&mut x, 100)?;
            c.synchronize()?;
            assert_eq!((y.to_vec()?, z.to_vec()?), (vec![2; 64], vec![3; 64]));
            Ok(())
        })?;
    }

    fn a_write_follows_a_write(device) {
        on_each_schedule(device, |device| {
            let (a, b) = (device.stream()?, device.stream()?);
            let mut x = a.zeros::<u32>(64)?;
            a.launch(64, step(delay(device), 0, 1, &mut x))?;
            b.fill(&mut x, 2)?;
            b.synchronize()?;
            a.synchronize()?;
            assert_eq!(x.to_vec()?, [2; 64]);
            Ok(())
        })?;
    }

    fn a_buffer_dropped_while_other_streams_use_it_is_freed_after_them(device) {
        on_each_schedule(device, |device| {
            let (a, b) = (device.stream()?, device.stream()?);
            let (x, mut y, mut z) = (device.filled(256, 1_u32)?, a.uninit(256)?, b.uninit(256)?);
            a.launch(64, add(2 * delay(device), 1, &x, &mut y))?;
            b.launch(64, add(0, 2, &x, &mut z))?;
            drop(x);
            // A pool hands the memory straight out again, if it is free.
            let _reused = (b.filled(256, 77_u32)?.to_vec()?, device.filled(256, 77_u32)?.to_vec()?);
            assert_eq!((y.to_vec()?, z.to_vec()?), (vec![2; 256], vec![3; 256]));
            Ok(())
        })?;
    }

    fn a_kernel_on_another_stream_sees_an_upload_from_pageable_memory(device) {
        on_each_schedule(device, |device| {
            let stream = device.stream()?;
            for len in [64, 1 << 20] {
                let (mut data, mut y) = (vec![4_u32; len], stream.zeros(64)?);
                device.launch(1, step(delay(device), 1, 0, &mut device.zeros(1)?))?;
                let x = device.upload(&data)?;
                data[len - 64..].fill(9);
                stream.launch(64, add(0, 1, &x.slice(len - 64..), &mut y))?;
                assert_eq!(y.to_vec()?, [5; 64]);
            }
            Ok(())
        })?;
    }

    fn an_event_orders_what_no_argument_tracks(device) {
        on_each_schedule(device, |device| {
            let (a, b, counter) = (device.stream()?, device.stream()?, device.zeros(1)?);
            let (mut first, mut second) = (a.uninit(1)?, b.uninit(1)?);
            device.synchronize()?;
            let one = Grid::new(1, 1);
            a.launch(one, take_turn(delay(device), counter.as_device_ptr(), &mut first))?;
            b.wait(&a.event()?)?;
            b.launch(one, take_turn(0, counter.as_device_ptr(), &mut second))?;
            assert_eq!((second.to_vec()?, first.to_vec()?), (vec![1], vec![0]));
            Ok(())
        })?;
    }

    fn many_small_pending_writes_are_all_waited_for(device) {
        on_each_schedule(device, |device| {
            let streams = [device.stream()?, device.stream()?, device.stream()?];
            let (mut x, mut y) = (device.zeros::<u32>(150)?, device.uninit(150)?);
            for (i, mut part) in x.chunks_mut(1).enumerate() {
                streams[i % 3].launch(1, step(delay(device) / 50, 0, i as u32, &mut part))?;
            }
            for (from, mut to) in x.chunks(1).zip(y.chunks_mut(1)) {
                device.copy(&from, &mut to)?;
            }
            assert_eq!(y.to_vec()?, Vec::from_iter(0..150));
            Ok(())
        })?;
    }

    fn random_programs_act_as_if_on_one_stream(device) {
        (0..8).try_for_each(|seed| random_program(device, seed))?;
    }
}

/// The turns that two streams' kernels get, when each writes one half of a buffer.
fn turns(seed: u64) -> Result<Vec<u32>, kernel_runtime::Error> {
    let device = Simulator::new().seed(seed).build()?;
    let streams = [device.stream()?, device.stream()?];
    let (counter, mut turns) = (device.zeros(1)?, device.zeros(6)?);
    for (i, mut turn) in turns.chunks_mut(1).enumerate() {
        streams[i / 3].launch(Grid::new(1, 1), take_turn(0, counter.as_device_ptr(), &mut turn))?;
    }
    streams[1].synchronize()?;
    turns.to_vec()
}

#[test]
fn disjoint_work_interleaves_by_the_seed() -> Outcome {
    let orders = (0..24).map(turns).collect::<Result<HashSet<_>, _>>()?;
    assert!(orders.len() > 2, "{orders:?}");
    assert!(orders.iter().all(|turns| turns[..3].is_sorted() && turns[3..].is_sorted()));
    assert!(orders.iter().any(|turns| turns[5] < turns[0]), "{orders:?}");
    assert_eq!(turns(5)?, turns(5)?);
    Ok(())
}

#[test]
fn a_pipeline_waits_for_a_buffer_and_not_for_the_work_behind_it() -> Outcome {
    let mut overtook = false;
    for seed in 0..8 {
        let device = Simulator::new().seed(seed).build()?;
        let (upload, compute) = (device.stream()?, device.stream()?);
        let (counter, mut x, mut turn) = (device.zeros(1)?, upload.zeros(1)?, upload.zeros(1)?);
        let (one, mut later) = (Grid::new(1, 1), compute.zeros(1)?);
        device.synchronize()?;
        upload.fill(&mut x, 1)?;
        compute.launch(1, step(0, 1, 1, &mut x))?;
        compute.launch(one, take_turn(0, counter.as_device_ptr(), &mut later))?;
        upload.fill(&mut x, 2)?;
        upload.launch(one, take_turn(0, counter.as_device_ptr(), &mut turn))?;
        overtook |= turn.to_vec()? == [0];
        device.synchronize()?;
    }
    assert!(overtook);
    Ok(())
}
