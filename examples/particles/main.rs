//! Soft spheres that push each other apart: structs of buffers as reusable types, and a graph for
//! each step.

mod hash_table;
mod neighbours;

use anyhow::{Result, ensure};
use glam::{DVec3, Vec3};
use kernel_algorithms::random::{Generator, Philox};
use kernel_examples::{sized, spread};
use kernel_runtime::prelude::*;
use neighbours::{NeighbourGrid, Neighbours};

/// Lets a dense cloud of soft spheres expand
#[derive(clap::Args)]
struct Args {
    /// The number of spheres
    #[arg(long, value_parser = clap::value_parser!(u32).range(2..=1 << 26))]
    particles: Option<u32>,
    /// The steps in time
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    steps: u32,
}

const DIAMETER: f32 = 1.0;
const STEP: f32 = 0.02;

/// The force on a sphere from one that overlaps it, `apart` away.
fn repulsion(apart: Vec3) -> Vec3 {
    apart.normalize_or_zero() * (apart.length() - DIAMETER)
}

#[kernel]
fn repel(neighbours: Neighbours<'_>, forces: &mut Exclusive<Vec3>) {
    for (i, force) in forces.iter_mut() {
        *force = Vec3::ZERO;
        neighbours.for_each(i, |apart| *force += repulsion(apart));
    }
}

#[derive(Params)]
struct Motion<'a> {
    positions: &'a mut Exclusive<Vec3>,
    velocities: &'a mut Exclusive<Vec3>,
}

#[kernel]
fn advance(Motion { positions, velocities }: Motion<'_>, forces: &[Vec3]) {
    for ((i, position), (_, velocity)) in positions.iter_mut().zip(velocities.iter_mut()) {
        *velocity += forces[i] * STEP;
        *position += *velocity * STEP;
    }
}

fn run(device: &Device, Args { particles, steps }: Args) -> Result<()> {
    let count = particles.unwrap_or(sized(device, 300, 2_000_000)) as usize;
    // About four spheres in each unit of volume, around the origin.
    let (mut rng, side) = (Philox::new(1, 0), (count as f32 / 4.0).cbrt());
    let mut random = || (Vec3::new(rng.uniform(), rng.uniform(), rng.uniform()) - 0.5) * side;
    let cloud: Vec<Vec3> = (0..count).map(|_| random()).collect();

    let (mut positions, mut velocities) = (device.upload(&cloud)?, device.zeros(count)?);
    let (mut forces, mut grid) =
        (device.zeros(count)?, NeighbourGrid::new(device, count, DIAMETER)?);
    let step = device.record(|stream| {
        let motion = MotionArgs { positions: &mut positions, velocities: &mut velocities };
        stream.launch(count, advance(motion, &forces))?;
        grid.build(stream, &positions)?;
        stream.launch(count, repel(grid.neighbours(&positions), &mut forces))
    })?;
    let time = device.time(|| (0..steps).try_for_each(|_| device.replay(&step)))?.as_secs_f64();
    let each = time / f64::from(steps) * 1e3;
    println!("moved {count} spheres {steps} steps, at {each:.2} ms a step on {device}");

    let (positions, forces) = (positions.to_vec()?, forces.to_vec()?);
    for i in spread(count, 50) {
        let others = positions.iter().map(|&other| other - positions[i]);
        let wanted: Vec3 = others.filter(|apart| apart.length() < DIAMETER).map(repulsion).sum();
        ensure!(
            forces[i].abs_diff_eq(wanted, 1e-4),
            "sphere {i} feels {}, not {wanted}",
            forces[i]
        );
    }
    let momentum: DVec3 = velocities.to_vec()?.iter().map(|velocity| velocity.as_dvec3()).sum();
    let drift = momentum.length() / count as f64;
    ensure!(drift < 1e-5, "the mean velocity is {drift}, not zero");
    println!("checked: a sample of forces agrees with the CPU's search of all pairs");
    println!("checked: the mean velocity changed by {drift:.1e}");
    Ok(())
}

fn main() -> std::process::ExitCode {
    kernel_examples::main(run)
}
