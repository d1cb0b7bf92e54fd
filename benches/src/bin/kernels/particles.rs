//! Particles and points.

use crate::data::{below, floats};
use crate::race::Argument::Output;
use crate::race::{Case, Match, Race, line};
use bytemuck::{Pod, Zeroable};
use kernel_benches::{Outcome, random_floats};
use kernel_runtime::prelude::*;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
struct Particle {
    position: [f32; 3],
    mass: f32,
    velocity: [f32; 3],
    age: f32,
}

#[kernel(fma)]
fn advect(dt: f32, before: &[Particle], after: &[Slot<Particle>]) {
    let i = thread::global_index();
    if i < before.len() {
        let mut p = before[i];
        p.velocity[1] -= 9.8 * dt;
        for axis in 0..3 {
            p.position[axis] += p.velocity[axis] * dt;
        }
        p.age += dt;
        after[i].set(p);
    }
}

/// Each atom's energy, from a list of its neighbours.
#[kernel(fma)]
fn lennard_jones(count: usize, neighbours: &[u32], xyz: &[f32], energy: &[Slot<f32>]) {
    let (i, n) = (thread::global_index(), energy.len());
    if i < n {
        let mut sum = 0.0;
        for k in 0..count {
            let j = neighbours[k * n + i] as usize;
            let dx = xyz[3 * j] - xyz[3 * i];
            let dy = xyz[3 * j + 1] - xyz[3 * i + 1];
            let dz = xyz[3 * j + 2] - xyz[3 * i + 2];
            let r2 = dx * dx + dy * dy + dz * dz + 0.5;
            if r2 < 1.5 {
                let inverse6 = 1.0 / (r2 * r2 * r2);
                sum += inverse6 * (inverse6 - 1.0);
            }
        }
        energy[i].set(sum);
    }
}

/// The distance from each point to the nearest centre.
#[kernel(fma)]
fn k_means(dims: usize, k: usize, points: &[f32], centres: &[f32], nearest: &[Slot<f32>]) {
    let i = thread::global_index();
    if i < nearest.len() {
        let mut best = f32::INFINITY;
        for c in 0..k {
            let mut distance = 0.0;
            for d in 0..dims {
                let gap = points[i * dims + d] - centres[c * dims + d];
                distance += gap * gap;
            }
            if distance < best {
                best = distance;
            }
        }
        nearest[i].set(best.sqrt());
    }
}

/// The length of each leg of a route over a sphere.
#[kernel(fma)]
fn haversine(latitude: &[f64], longitude: &[f64], out: &[Slot<f64>]) {
    let i = thread::global_index();
    if i < out.len() {
        let north = ((latitude[i + 1] - latitude[i]) / 2.0).sin();
        let east = ((longitude[i + 1] - longitude[i]) / 2.0).sin();
        let a = north * north + latitude[i].cos() * latitude[i + 1].cos() * east * east;
        out[i].set(2.0 * 6371.0 * a.sqrt().asin());
    }
}

pub fn run(race: &mut Race, device: &Device) -> Outcome {
    let (results, len) = (Match::Floats(1e-5), 1 << 22);
    let before = floats::<Particle>(device, 51, len * 8, -1.0..1.0)?;
    let arguments = &[0.01.into(), (&before).into(), Output, len.into()];
    let case = Case { name: "advect", shape: line(len), arguments, len, results };
    race.run(case, |grid, after| device.launch(grid, advect(0.01, &before, after)))?;

    let x = floats::<f32>(device, 52, 1 << 23, 0.0..1.0)?;
    let (count, len) = (50, 1 << 18);
    let near = below(53, len * count, 128).into_iter().zip(0..);
    let near = device.upload(&Vec::from_iter(near.map(|(by, at)| (at + by) % len as u32)))?;
    let arguments = &[count.into(), (&near).into(), (&x).into(), Output, len.into()];
    // A pair at the cut-off may fall on either side.
    let case = Case {
        name: "lennard_jones",
        shape: line(len),
        arguments,
        len,
        results: Match::Floats(1e-4),
    };
    race.run(case, |grid, energy| device.launch(grid, lennard_jones(count, &near, &x, energy)))?;

    let (dims, k) = (20, 50);
    let centres = floats::<f32>(device, 54, dims * k, 0.0..1.0)?;
    let arguments = &[dims.into(), k.into(), (&x).into(), (&centres).into(), Output, len.into()];
    let case = Case { name: "k_means", shape: line(len), arguments, len, results };
    race.run(case, |grid, out| device.launch(grid, k_means(dims, k, &x, &centres, out)))?;

    let len = 1 << 23;
    let angles = |seed, most: f32| {
        let angles = random_floats(seed, len + 1, -most..most);
        device.upload(&Vec::from_iter(angles.into_iter().map(f64::from)))
    };
    let (latitude, longitude) = (angles(55, 1.5)?, angles(56, 3.1)?);
    let arguments = &[(&latitude).into(), (&longitude).into(), Output, len.into()];
    let results = Match::Doubles(1e-13);
    let case = Case { name: "haversine", shape: line(len), arguments, len, results };
    race.run(case, |grid, out| device.launch(grid, haversine(&latitude, &longitude, out)))
}
