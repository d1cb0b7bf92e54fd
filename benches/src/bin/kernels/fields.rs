//! Finite fields.

use crate::data::{below, bytes};
use crate::race::Argument::Output;
use crate::race::{Case, Match, Race, line};
use kernel_benches::Outcome;
use kernel_runtime::prelude::*;

const PRIME: u64 = 998_244_353;

/// One stage of a number-theoretic transform, with butterflies `half` apart.
#[kernel]
fn ntt_stage(half: usize, twiddles: &[u32], x: &[u32], y: &[Slot<u32>]) {
    let t = thread::global_index();
    if t < x.len() / 2 {
        let (j, start) = (t % half, t / half * 2 * half);
        let u = u64::from(x[start + j]);
        let v = u64::from(x[start + j + half]) * u64::from(twiddles[j]) % PRIME;
        y[start + j].set(((u + v) % PRIME) as u32);
        y[start + j + half].set(((u + PRIME - v) % PRIME) as u32);
    }
}

/// A polynomial at many points, modulo a prime that is known only at run time.
#[kernel]
fn horner_mod(prime: u64, coefficients: &[u32], points: &[u32], values: &[Slot<u32>]) {
    let i = thread::global_index();
    if i < points.len() {
        let mut value = 0;
        for k in (0..coefficients.len()).rev() {
            value = (value * u64::from(points[i]) + u64::from(coefficients[k])) % prime;
        }
        values[i].set(value as u32);
    }
}

/// A parity shard over GF(256), by tables of logarithms and powers.
#[kernel]
fn reed_solomon(factors: &[u8], logs: &[u8], powers: &[u8], shards: &[u8], parity: &[Slot<u8>]) {
    let (i, len) = (thread::global_index(), parity.len());
    if i < len {
        let mut sum = 0;
        for shard in 0..factors.len() {
            let (a, b) = (shards[shard * len + i], factors[shard]);
            if a != 0 && b != 0 {
                sum ^= powers[logs[a as usize] as usize + logs[b as usize] as usize];
            }
        }
        parity[i].set(sum);
    }
}

pub fn run(race: &mut Race, device: &Device) -> Outcome {
    let (results, len, half) = (Match::Bits, 1 << 25, 1 << 10);
    let x = device.upload(&below(81, len, PRIME as usize))?;
    let twiddles = device.upload(&below(82, half, PRIME as usize))?;
    let arguments = &[half.into(), (&twiddles).into(), (&x).into(), Output, len.into()];
    let case = Case { name: "ntt_stage", shape: line(len / 2), arguments, len, results };
    race.run(case, |grid, y| device.launch(grid, ntt_stage(half, &twiddles, &x, y)))?;

    let len = 1 << 18;
    let points = device.upload(&below(83, len, PRIME as usize))?;
    let arguments = &[
        (PRIME as usize).into(),
        (&twiddles).into(),
        half.into(),
        (&points).into(),
        Output,
        len.into(),
    ];
    let case = Case { name: "horner_mod", shape: line(len), arguments, len, results };
    race.run(case, |grid, y| device.launch(grid, horner_mod(PRIME, &twiddles, &points, y)))?;

    let times_two = |&x: &u8| Some((x << 1) ^ if x >= 128 { 0x1d } else { 0 });
    let powers = Vec::from_iter(std::iter::successors(Some(1), times_two).take(510));
    let mut logs = [0; 256];
    (0..255).for_each(|log| logs[usize::from(powers[usize::from(log)])] = log);
    let (logs, powers) = (device.upload(&logs)?, device.upload(&powers)?);
    let (count, len) = (10, 1 << 23);
    let (factors, shards) = (bytes(device, 84, count, 256)?, bytes(device, 85, count * len, 256)?);
    let arguments = &[
        (&factors).into(),
        count.into(),
        (&logs).into(),
        (&powers).into(),
        (&shards).into(),
        Output,
        len.into(),
    ];
    let case = Case { name: "reed_solomon", shape: line(len), arguments, len, results };
    race.run(case, |grid, parity| {
        device.launch(grid, reed_solomon(&factors, &logs, &powers, &shards, parity))
    })
}
