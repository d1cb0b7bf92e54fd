//! Device globals and constants.

use crate::common::*;
use kernel_runtime::prelude::*;
use kernel_tests::on_both;

// A GPU has one value of each, so each test has statics of its own.
device_static! {
    static HITS: Global<u32> = 5;
    static BINS: Global<[u64; 4]> = [1, 2, 3, 4];
    static KEPT: Global<u32> = 0;
    static ORDERED: Global<u32> = 0;
    static TAPS: Constant<[f32; 3]> = [1.0, 2.0, 3.0];
    static SCALE: Constant<u32> = 1;
    static RECORDED: Constant<u32> = 1;
    static OWN: Global<u8> = 1;
}

#[kernel]
fn count() {
    HITS.atomic_add(1);
    BINS[thread::global_index() % 4].atomic_add(10);
}

#[kernel]
fn read_counts(out: &[Slot<u64>]) {
    out[0].set(u64::from(HITS.get()) + BINS.slots().iter().map(Slot::get).sum::<u64>());
}

#[kernel]
fn double_kept() {
    KEPT.set(KEPT.get() * 2);
}

#[kernel]
fn append_digit(delay: u64, digit: u32) {
    linger(delay);
    ORDERED.set(ORDERED.get() * 10 + digit);
}

#[kernel]
fn read_taps<const FIRST: usize>(out: &[Slot<f32>]) {
    for i in grid::stride(out.len()) {
        out[i].set(TAPS.with(|taps| taps[FIRST + i]));
    }
}

#[kernel]
fn read_scale(delay: u64, out: &[Slot<u32>]) {
    linger(delay);
    out[0].set(SCALE.get());
}

#[kernel]
fn append_recorded(out: &[Slot<u32>]) {
    out[0].set(out[0].get() * 10 + RECORDED.get());
}

fn one() -> Grid {
    Grid::new(1, 1)
}

on_both! {
    fn kernels_and_the_host_share_a_global(device) {
        device.launch(Grid::new(2, 4), count())?;
        assert_eq!((HITS.on(device)?.read()?, BINS.on(device)?.read()?), (13, [21, 22, 23, 24]));
        HITS.on(device)?.write(&1000)?;
        let mut out = device.uninit(1)?;
        device.launch(one(), read_counts(&mut out))?;
        assert_eq!(out.to_vec()?, [1090]);
    }

    fn dropping_a_handle_to_a_global_frees_nothing(device) {
        let handle = KEPT.on(&device.stream()?)?;
        handle.write(&21)?;
        drop(handle);
        let _reused = [device.filled(1, 77_u32)?, device.filled(1, 77_u32)?];
        device.launch(one(), double_kept())?;
        assert_eq!(KEPT.on(device)?.read()?, 42);
    }

    fn launches_are_ordered_by_a_global(device) {
        let (a, b) = (device.stream()?, device.stream()?);
        a.launch(one(), append_digit(2 * delay(device), 1))?;
        b.launch(one(), append_digit(delay(device), 2))?;
        a.launch(one(), append_digit(0, 3))?;
        assert_eq!(ORDERED.on(device)?.read()?, 123);
    }

    fn a_constant_reaches_kernels_loaded_before_and_after_a_write(device) {
        let (mut early, mut late) = (device.uninit(3)?, device.uninit(2)?);
        device.launch(3, read_taps::<0>(&mut early))?;
        assert_eq!(early.to_vec()?, [1.0, 2.0, 3.0]);
        TAPS.on(device)?.write(&[4.0, 5.0, 6.0])?;
        device.launch(3, read_taps::<0>(&mut early))?;
        device.launch(2, read_taps::<1>(&mut late))?;
        assert_eq!((early.to_vec()?, late.to_vec()?), (vec![4.0, 5.0, 6.0], vec![5.0, 6.0]));
        assert_eq!(TAPS.on(device)?.read()?, [4.0, 5.0, 6.0]);
    }

    fn each_launch_sees_the_constant_as_it_was_then(device) {
        let streams = [device.stream()?, device.stream()?];
        let (scale, mut seen) = (SCALE.on(device)?, device.zeros(4)?);
        for (i, mut out) in seen.chunks_mut(1).enumerate() {
            streams[i % 2].launch(one(), read_scale(delay(device), &mut out))?;
            scale.write(&(10 + i as u32))?;
        }
        assert_eq!(seen.to_vec()?, [1, 10, 11, 12]);
    }

    fn graphs_read_and_write_constants(device) {
        let mut out = device.zeros(1)?;
        let reads = device.record(|stream| stream.launch(one(), append_recorded(&mut out)))?;
        let writes = device.record(|stream| RECORDED.on(stream)?.write(&3))?;
        device.replay(&reads)?;
        RECORDED.on(device)?.write(&2)?;
        device.replay(&reads)?;
        device.launch(one(), append_recorded(&mut out))?;
        device.replay(&writes)?;
        device.launch(one(), append_recorded(&mut out))?;
        assert_eq!(out.to_vec()?, [1223]);
        let both = device.record(|stream| {
            stream.replay(&reads)?;
            RECORDED.on(stream)?.write(&4)?;
            stream.launch(one(), append_recorded(&mut out))?;
            stream.launch(one(), append_recorded(&mut out))
        })?;
        device.replay(&both)?;
        assert_eq!(out.to_vec()?, [1_223_344]);
    }

    fn each_device_has_its_own_value(device) {
        OWN.on(device)?.write(&2)?;
        assert_eq!((OWN.on(&Device::simulator())?.read()?, OWN.on(device)?.read()?), (1, 2));
    }
}

#[test]
#[should_panic(expected = "outside a kernel")]
fn the_host_cannot_use_a_static_directly() {
    OWN.get();
}
