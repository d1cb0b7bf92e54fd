//! Strings, dynamic programming and hashing.

use crate::data::{below, bytes};
use crate::race::Argument::Output;
use crate::race::{Case, Match, Race, line};
use kernel_benches::Outcome;
use kernel_runtime::prelude::*;

/// How much of `pattern` matches at each position of `text`.
#[kernel]
fn prefix_match(text: &[u8], pattern: &[u8], lengths: &[Slot<u8>]) {
    let i = thread::global_index();
    if i < lengths.len() {
        let mut k = 0;
        while k < pattern.len() && text[i + k] == pattern[k] {
            k += 1;
        }
        lengths[i].set(k as u8);
    }
}

/// The distance from `query` to each word of `len` letters.
#[kernel]
fn edit_distance(len: usize, words: &[u8], query: &[u8], distances: &[Slot<u32>]) {
    let w = thread::global_index();
    if w >= distances.len() {
        return;
    }
    let mut row = [0_u32; 65];
    for j in 0..=query.len() {
        row[j] = j as u32;
    }
    for i in 1..=len {
        let mut diagonal = row[0];
        row[0] = i as u32;
        for j in 1..=query.len() {
            let cost = u32::from(words[w * len + i - 1] != query[j - 1]);
            let best = (diagonal + cost).min(row[j] + 1).min(row[j - 1] + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    distances[w].set(row[query.len()]);
}

/// One knapsack for each thread, whose table is a column of `best`.
#[kernel]
fn knapsack(n: usize, capacity: usize, weights: &[u32], values: &[u32], best: &[Slot<u32>]) {
    let t = thread::global_index();
    if t < n {
        for item in 0..weights.len() {
            let (weight, value) = (weights[item] as usize, values[item * n + t]);
            for c in (weight..=capacity).rev() {
                let with = best[(c - weight) * n + t].get() + value;
                best[c * n + t].set(best[c * n + t].get().max(with));
            }
        }
    }
}

#[kernel]
fn fnv_hash(len: usize, records: &[u8], hashes: &[Slot<u64>]) {
    let i = thread::global_index();
    if i < hashes.len() {
        let mut hash = 0xcbf2_9ce4_8422_2325_u64;
        for k in 0..len {
            hash = (hash ^ u64::from(records[i * len + k])).wrapping_mul(0x100_0000_01b3);
        }
        hashes[i].set(hash);
    }
}

/// Looks each key up in a table with linear probing, where zero is an empty bucket.
#[kernel]
fn hash_probe(table: &[u32], keys: &[u32], buckets: &[Slot<u32>]) {
    let i = thread::global_index();
    if i < keys.len() {
        let mut bucket = keys[i].wrapping_mul(0x9e37_79b1) as usize % table.len();
        while table[bucket] != 0 && table[bucket] != keys[i] {
            bucket = (bucket + 1) % table.len();
        }
        buckets[i].set(bucket as u32);
    }
}

pub fn run(race: &mut Race, device: &Device) -> Outcome {
    let (results, len) = (Match::Bits, 1 << 25);
    let (text, pattern) = (bytes(device, 71, len * 2, 2)?, bytes(device, 72, 40, 2)?);
    let arguments = &[(&text).into(), (&pattern).into(), pattern.len().into(), Output, len.into()];
    let case = Case { name: "prefix_match", shape: line(len), arguments, len, results };
    race.run(case, |grid, out| device.launch(grid, prefix_match(&text, &pattern, out)))?;

    let (letters, len) = (30, 1 << 18);
    let arguments = &[
        letters.into(),
        (&text).into(),
        (&pattern).into(),
        pattern.len().into(),
        Output,
        len.into(),
    ];
    let case = Case { name: "edit_distance", shape: line(len), arguments, len, results };
    race.run(case, |grid, out| device.launch(grid, edit_distance(letters, &text, &pattern, out)))?;

    let (n, capacity, items) = (60_000, 100, 20);
    let weights = Vec::from_iter(below(73, items, 30).into_iter().map(|weight| weight + 1));
    let (weights, values) = (device.upload(&weights)?, device.upload(&below(74, items * n, 100))?);
    let arguments =
        &[n.into(), capacity.into(), (&weights).into(), items.into(), (&values).into(), Output];
    let case =
        Case { name: "knapsack", shape: line(n), arguments, len: n * (capacity + 1), results };
    race.run(case, |grid, out| device.launch(grid, knapsack(n, capacity, &weights, &values, out)))?;

    let (each, len) = (60, 1 << 20);
    let records = bytes(device, 75, each * len, 256)?;
    let arguments = &[each.into(), (&records).into(), Output, len.into()];
    let case = Case { name: "fnv_hash", shape: line(len), arguments, len, results };
    race.run(case, |grid, out| device.launch(grid, fnv_hash(each, &records, out)))?;

    let len = 1 << 23;
    let table = below(76, 1_000_003, 1 << 20).into_iter().map(|it| it.saturating_sub(1 << 18));
    let table = device.upload(&Vec::from_iter(table))?;
    let keys = device.upload(&below(77, len, 1 << 20))?;
    let arguments = &[(&table).into(), table.len().into(), (&keys).into(), Output, len.into()];
    let case = Case { name: "hash_probe", shape: line(len), arguments, len, results };
    race.run(case, |grid, out| device.launch(grid, hash_probe(&table, &keys, out)))
}
