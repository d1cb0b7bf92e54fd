//! Safe code that breaks every rule that the compiler can't check. Results may be junk or errors,
//! but nothing outside the outputs is written, nothing hangs, and the device goes on working.

use crate::cases::{Tiny, cases};
use bytemuck::Zeroable;
use kernel_algorithms::tuning::{Policy, Tuned, segmented_sort_tuned, top_k_unsorted_tuned};
use kernel_algorithms::tuning::{sort_by_tuned, sort_pairs_tuned};
use kernel_algorithms::{Key, Order, Side, searchsorted_by, select, sort_into, sum};
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, Simulator};
use kernel_tests::{Outcome, on_both, on_gpu};
use std::cmp::Ordering;

/// Another number on each call, in each thread.
fn noise() -> u32 {
    let seed = thread::clock() as u32 ^ (thread::global_index() as u32) << 12;
    seed.wrapping_mul(0x9E37_79B9).rotate_left(15).wrapping_mul(0x85EB_CA6B)
}

/// Overwrites a word of the shared memory in which the library keeps its tile and its counters.
fn scribble() {
    let memory = dynamic_shared!();
    let words = memory.rest::<u32>();
    if let Some(at) = (noise() as usize).checked_rem(words.len()) {
        words[at].set(noise());
    }
}

/// A key whose bits are never the same twice. An odd one scribbles, too.
#[derive(Clone, Copy, Debug, bytemuck::Pod, Zeroable)]
#[repr(transparent)]
struct Fickle(u16);

impl Key for Fickle {
    type Bits = u16;

    fn to_ordered(self) -> u16 {
        if self.0 % 2 == 1 {
            scribble();
        }
        (noise() >> 16) as u16
    }

    fn from_ordered(bits: u16) -> Self {
        if bits.is_multiple_of(16) {
            scribble();
        }
        Self(bits)
    }
}

/// Blocks of one warp, in which a thread has one vector.
struct OneWarp;

impl Tuned for OneWarp {
    const SM75: Policy = Self::SM80;
    const SM80: Policy = Policy { threads: 32, ..Policy::SMALL };
}

fn toss(_: &u8, _: &u8) -> Ordering {
    (noise() >> 31).cmp(&(noise() >> 30 & 1))
}

/// Waits, and says whether there was no panic. Any other error, such as a bad address, is a failure.
fn ends_well<T>(device: &Device, queued: Result<T, Error>) -> Result<bool, Error> {
    let ended = match queued.and_then(|_| device.synchronize()) {
        Err(Error::Panic(_)) => false,
        other => other.map(|()| true)?,
    };
    assert_eq!(sum(device, &device.filled(7, 3_u8)?)?, 21);
    Ok(ended)
}

fn closures_that_contradict_themselves(device: &Device) -> Outcome {
    for mut case in cases(device, 3000).filter(|case| case.len < 100_000) {
        let (keys, values) = (case.random::<Fickle>(), case.random::<u32>());
        let (keys, values) = (case.place(&keys)?, case.place(&values)?);
        let (mut new_keys, mut new_values) = (case.room(case.len)?, case.room(case.len)?);
        let sorts = sort_pairs_tuned::<crate::sort::Portions, _, _>(
            device,
            &keys.get(),
            &values.get(),
            &mut new_keys.get_mut(),
            &mut new_values.get_mut(),
            Order::Ascending,
        );
        ends_well(device, sorts)?;
        new_keys.inside()?;
        new_values.inside()?;

        let (mut top, mut indices) = (case.room(case.len / 2)?, case.room::<u32>(case.len / 2)?);
        let (to_top, to_indices) = (&mut top.get_mut(), &mut indices.get_mut());
        let select_top = top_k_unsorted_tuned::<OneWarp, _, _>;
        ends_well(device, select_top(device, &keys.get(), to_top, to_indices, Order::Ascending))?;
        top.inside()?;
        indices.inside()?;

        let offsets = device.upload(&[0, case.len as i32 / 100, case.len as i32])?;
        let (sort, to) = (segmented_sort_tuned::<OneWarp, _, _>, &mut new_keys.get_mut());
        ends_well(device, sort(device, &keys.get(), &offsets, to, Order::Ascending))?;
        new_keys.inside()?;

        let mut data = case.random::<u8>();
        let (mut bytes, mut kept) = (case.place(&data)?, case.room(case.len / 4)?);
        let test = |_| {
            scribble();
            noise() >> 30 == 0
        };
        ends_well(device, select(device, &bytes.get(), &mut kept.get_mut(), test))?;
        kept.inside()?;

        let mut places = case.room::<u32>(case.len)?;
        searchsorted_by(
            device,
            &bytes.get(),
            &bytes.get(),
            &mut places.get_mut(),
            Side::Left,
            toss,
        )?;
        assert!(places.inside()?.iter().all(|&place| place as usize <= case.len));

        let sorts = sort_by_tuned::<Tiny, _>(device, &mut bytes.get_mut(), toss);
        let (is_permutation, mut found) = (ends_well(device, sorts)?, bytes.inside()?);
        found.sort_unstable();
        data.sort_unstable();
        assert!(!is_permutation || found == data, "elements were lost with no error");
    }
    Ok(())
}

/// With its checks on, the simulator would stop at the first scribble.
#[test]
fn closures_may_contradict_themselves_on_the_simulator() -> Outcome {
    closures_that_contradict_themselves(&Simulator::new().checks(false).build()?)
}

on_gpu! {
    fn closures_may_contradict_themselves(device) {
        closures_that_contradict_themselves(device)?;
    }
}

on_both! {
    fn scratch_and_inputs_outlive_their_owners(device) {
        let (mut case, stream) = (cases(device, 3000).last().unwrap(), device.stream()?);
        let (mut data, mut output) = (case.random::<u8>(), case.room(case.len)?);
        let input = device.upload(&data)?;
        let graph = stream.record(|stream| sort_into(stream, &input, &mut output.get_mut(), Order::Ascending))?;
        stream.replay(&graph)?;
        drop((input, graph));
        std::mem::forget(stream);
        let reusers: Result<Vec<_>, _> = (0..4).map(|_| device.filled(case.len, 0xFF_u8)).collect();
        data.sort_unstable();
        output.expect(&data)?;
        assert!(reusers?[0].to_vec()?.iter().all(|&byte| byte == 0xFF));
    }
}
