//! Graphs and searches.

use crate::data::{below, csr, floats};
use crate::race::Argument::Output;
use crate::race::{Case, Match, Race, line, plane};
use kernel_benches::Outcome;
use kernel_runtime::prelude::*;

#[kernel(fma)]
fn page_rank(starts: &[u32], sources: &[u32], rank: &[f32], next: &[Slot<f32>]) {
    let v = thread::global_index();
    if v < next.len() {
        let mut sum = 0.0;
        for edge in starts[v]..starts[v + 1] {
            let u = sources[edge as usize] as usize;
            sum += rank[u] / (starts[u + 1] - starts[u]) as f32;
        }
        next[v].set(0.15 + 0.85 * sum);
    }
}

/// Counts each vertex's triangles, by merging sorted lists of neighbours.
#[kernel]
fn triangles(starts: &[u32], targets: &[u32], counts: &[Slot<u32>]) {
    let v = thread::global_index();
    if v >= counts.len() {
        return;
    }
    let (start, end) = (starts[v] as usize, starts[v + 1] as usize);
    let mut count = 0;
    for edge in start..end {
        let u = targets[edge] as usize;
        let (mut i, mut j, last) = (start, starts[u] as usize, starts[u + 1] as usize);
        while i < end && j < last {
            let (a, b) = (targets[i], targets[j]);
            if a == b {
                count += 1;
            }
            if a <= b {
                i += 1;
            }
            if b <= a {
                j += 1;
            }
        }
    }
    counts[v].set(count);
}

/// One round of Floyd and Warshall's shortest paths.
#[kernel]
fn floyd_warshall(n: usize, k: usize, distance: &[u32], next: &[Slot<u32>]) {
    let (j, i) = thread::global_index_2d();
    if i < n && j < n {
        next[i * n + j].set(distance[i * n + j].min(distance[i * n + k] + distance[k * n + j]));
    }
}

#[kernel]
fn binary_search(sorted: &[u32], keys: &[u32], found: &[Slot<u32>]) {
    let i = thread::global_index();
    if i < keys.len() {
        let (mut low, mut high) = (0, sorted.len());
        while low < high {
            let middle = (low + high) / 2;
            if sorted[middle] < keys[i] {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        found[i].set(low as u32);
    }
}

pub fn run(race: &mut Race, device: &Device) -> Outcome {
    let (results, len) = (Match::Bits, 1 << 19);
    let (starts, edges) = csr(device, 61, len, 2..30)?;
    let rank = floats::<f32>(device, 62, len, 0.0..1.0)?;
    let arguments = &[(&starts).into(), (&edges).into(), (&rank).into(), Output, len.into()];
    let case =
        Case { name: "page_rank", shape: line(len), arguments, len, results: Match::Floats(1e-5) };
    race.run(case, |grid, next| device.launch(grid, page_rank(&starts, &edges, &rank, next)))?;

    let arguments = &[(&starts).into(), (&edges).into(), Output, len.into()];
    let case = Case { name: "triangles", shape: line(len), arguments, len, results };
    race.run(case, |grid, counts| device.launch(grid, triangles(&starts, &edges, counts)))?;

    let (n, k) = (5000, 1234);
    let distance = device.upload(&below(63, n * n, 1000))?;
    let arguments = &[n.into(), k.into(), (&distance).into(), Output];
    let case = Case { name: "floyd_warshall", shape: plane(n, n), arguments, len: n * n, results };
    race.run(case, |grid, next| device.launch(grid, floyd_warshall(n, k, &distance, next)))?;

    let (mut sorted, len) = (below(64, 50_000, 1 << 30), 1 << 23);
    sorted.sort_unstable();
    let (sorted, keys) = (device.upload(&sorted)?, device.upload(&below(65, len, 1 << 30))?);
    let arguments = &[(&sorted).into(), sorted.len().into(), (&keys).into(), Output, len.into()];
    let case = Case { name: "binary_search", shape: line(len), arguments, len, results };
    race.run(case, |grid, found| device.launch(grid, binary_search(&sorted, &keys, found)))
}
