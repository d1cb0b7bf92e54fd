//! Gravity between all pairs: `glam` in buffers and shared memory, and a graph for each step.

use anyhow::{Result, ensure};
use glam::{DVec3, Vec3, Vec4};
use kernel_algorithms::random::{Generator, Philox};
use kernel_examples::{sized, spread};
use kernel_runtime::prelude::*;

/// Lets a spinning cloud of stars fall together
#[derive(clap::Args)]
struct Args {
    /// The number of stars
    #[arg(long, value_parser = clap::value_parser!(u32).range(2..=1 << 24))]
    bodies: Option<u32>,
    /// The steps in time
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    steps: u32,
}

const TILE: usize = 256;
const STEP: f32 = 0.005;
/// Stars count as this wide, so that a near miss has no huge force.
const SOFTENING: f32 = 0.1;

/// A body is a position and a mass. Its field is an acceleration and a potential.
///
/// A block reads each tile of bodies once, for all its threads.
#[kernel(fast_math, max_threads = TILE)]
fn attract(bodies: &[Vec4], fields: &mut Exclusive<Vec4>) {
    let (tile, t) = (shared![Vec4; TILE], thread::rank() as usize);
    let own = bodies.get(thread::global_index()).copied().unwrap_or_default();
    let (mut pull, mut potential) = (Vec3::ZERO, 0.0);
    for others in bodies.chunks(TILE) {
        tile[t].set(others.get(t).copied().unwrap_or_default()); // no mass, past the end
        block::sync();
        for other in tile {
            unroll!(8);
            let other = other.get();
            let apart = other.truncate() - own.truncate();
            let near = math::rsqrtf(apart.length_squared() + SOFTENING * SOFTENING);
            pull += apart * (other.w * near * near * near);
            potential -= other.w * near;
        }
        block::sync();
    }
    if let Some(field) = fields.get_mut() {
        *field = pull.extend(potential + own.w / SOFTENING); // less its own
    }
}

/// Changes the velocities by half a step, then moves the bodies for `time`.
#[kernel]
fn leap(
    time: f32,
    fields: &[Vec4],
    velocities: &mut Exclusive<Vec3>,
    bodies: &mut Exclusive<Vec4>,
) {
    for ((i, velocity), (_, body)) in velocities.iter_mut().zip(bodies.iter_mut()) {
        *velocity += fields[i].truncate() * (STEP / 2.0);
        *body += (*velocity * time).extend(0.0);
    }
}

/// The energy and the momentum, which should not change.
fn totals(bodies: &[Vec4], velocities: &[Vec3], fields: &[Vec4]) -> (f64, DVec3) {
    let (mut energy, mut momentum) = (0.0, DVec3::ZERO);
    for ((body, velocity), field) in bodies.iter().zip(velocities).zip(fields) {
        energy += f64::from(body.w * (velocity.length_squared() + field.w)) / 2.0;
        momentum += (velocity * body.w).as_dvec3();
    }
    (energy, momentum)
}

fn run(device: &Device, Args { bodies, steps }: Args) -> Result<()> {
    let count = bodies.unwrap_or(sized(device, 1000, 200_000)) as usize;
    let mut rng = Philox::new(1, 0);
    let mut star = || {
        let place = Vec3::new(rng.normal(), rng.normal(), rng.normal()) * 0.5;
        place.extend((0.5 + rng.uniform::<f32>()) / count as f32)
    };
    let cloud: Vec<Vec4> = (0..count).map(|_| star()).collect();
    let spin: Vec<Vec3> = cloud.iter().map(|star| star.truncate().cross(Vec3::Z) * 0.4).collect();

    let (mut bodies, mut velocities) = (device.upload(&cloud)?, device.upload(&spin)?);
    let (mut fields, grid) = (device.uninit(count)?, Grid::covering(count, TILE));
    device.launch(grid, attract(&bodies, &mut fields))?;
    let (energy, momentum) = totals(&cloud, &spin, &fields.to_vec()?);

    let step = device.record(|stream| {
        stream.launch(count, leap(STEP, &fields, &mut velocities, &mut bodies))?;
        stream.launch(grid, attract(&bodies, &mut fields))?;
        stream.launch(count, leap(0.0, &fields, &mut velocities, &mut bodies))
    })?;
    let time = device.time(|| (0..steps).try_for_each(|_| device.replay(&step)))?.as_secs_f64();
    let rate = (count as f64).powi(2) * f64::from(steps) / time / 1e9;
    println!("moved {count} bodies {steps} steps, at {rate:.2} billion pairs a second on {device}");

    let (bodies, fields) = (bodies.to_vec()?, fields.to_vec()?);
    for i in spread(count, 50) {
        let pull = |other: &Vec4| {
            let apart = (other - bodies[i]).truncate().as_dvec3();
            let square = apart.length_squared() + f64::from(SOFTENING).powi(2);
            apart * f64::from(other.w) / (square * square.sqrt())
        };
        let (got, wanted) = (fields[i].truncate().as_dvec3(), bodies.iter().map(pull).sum());
        ensure!(got.abs_diff_eq(wanted, 1e-3), "body {i} is pulled by {got}, not {wanted}");
    }
    ensure!(bodies != cloud, "nothing moved");
    let after = totals(&bodies, &velocities.to_vec()?, &fields);
    let drift = ((after.0 - energy).abs(), after.1.distance(momentum));
    ensure!(drift.0 < 1e-3 && drift.1 < 1e-4, "the energy and the momentum changed by {drift:?}");
    println!("checked: a sample of forces agrees with the CPU's");
    println!("checked: the energy changed by {:.1e}, and the momentum by {:.1e}", drift.0, drift.1);
    Ok(())
}

fn main() -> std::process::ExitCode {
    kernel_examples::main(run)
}
