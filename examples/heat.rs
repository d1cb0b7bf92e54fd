//! The heat equation. One launch takes every step, with `grid::sync` between them.

use anyhow::{Result, ensure};
use kernel_examples::{seconds, sized};
use kernel_runtime::prelude::*;
use pictures::{Size, save_picture};
use std::{f64::consts::PI, path::PathBuf};

/// Lets hot rings cool on a plate whose edges are insulated
#[derive(clap::Args)]
struct Args {
    /// The plate's size in cells, such as 1920x1080
    #[arg(long)]
    size: Option<Size>,
    /// The steps in time
    #[arg(long)]
    steps: Option<u32>,
    /// The file to write
    #[arg(long, default_value = "heat.png")]
    output: PathBuf,
}

/// The share of a difference that flows between neighbours in a step. Past 0.25 it is unstable.
const RATE: f32 = 0.2;
const THREADS: u32 = 256;

/// The result is in `even` after an even number of steps, and otherwise in `odd`.
#[kernel(fma)]
fn diffuse(size: Size, steps: u32, even: &[Slot<f32>], odd: &[Slot<f32>]) {
    let (mut now, mut next, width) = (even, odd, size.width as usize);
    for _ in 0..steps {
        for i in grid::stride(now.len()) {
            let ((x, y), here) = (size.place(i), now[i].get());
            // A cell on the edge is its own neighbour, so no heat leaves the plate.
            let neighbours = [
                if x > 0 { i - 1 } else { i },
                if x + 1 < size.width { i + 1 } else { i },
                if y > 0 { i - width } else { i },
                if y + 1 < size.height { i + width } else { i },
            ];
            let flow: f32 = neighbours.iter().map(|&j| now[j].get() - here).sum();
            next[i].set(here + RATE * flow);
        }
        grid::sync();
        (now, next) = (next, now);
    }
}

fn run(device: &Device, args: Args) -> Result<()> {
    let size = args.size.unwrap_or(sized(device, Size::new(192, 108), Size::new(1920, 1080)));
    let steps = args.steps.unwrap_or(sized(device, 20, 2000));
    let before = rings(size);
    let start = device.upload(&before)?;
    let (mut even, mut odd) = (device.uninit(size.area())?, device.uninit(size.area())?);
    let time = seconds(device, || {
        device.copy(&start, &mut even)?;
        // Blocks that wait for one another must all be on the device at once.
        let call = diffuse(size, steps, &mut even, &mut odd);
        let fit = device.occupancy(&call, THREADS, 0)?.blocks as usize;
        device.launch(Grid::new(fit.min(size.area().div_ceil(THREADS as usize)), THREADS), call)
    })?;
    let after = if steps.is_multiple_of(2) { even.to_vec()? } else { odd.to_vec()? };
    println!("took {steps} steps on {size} cells in {:.3} ms on {device}", time * 1e3);

    check(size, steps, &before, &after)?;
    let hottest = after.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    let glow = |heat: &f32| {
        let t = heat / hottest;
        [2.2 * t, 1.9 * t * t - 0.2, 0.15 + 2.4 * t - 8.0 * t * t + 6.3 * t * t * t]
            .map(|level| (255.0 * level) as u8)
    };
    save_picture(&args.output, size, &after.iter().map(glow).collect::<Vec<_>>())
}

/// Three hot rings of different thickness.
fn rings(size: Size) -> Vec<f32> {
    let rings = [(0.3, 0.45, 0.16, 0.016), (0.58, 0.6, 0.12, 0.011), (0.76, 0.36, 0.1, 0.02)];
    let cell = |i| {
        let ((x, y), width) = (size.place(i), size.width as f32);
        let on = |&(u, v, radius, half): &(f32, f32, f32, f32)| {
            let (dx, dy) = (x as f32 - u * width, y as f32 - v * size.height as f32);
            ((dx * dx + dy * dy).sqrt() / width - radius).abs() < half
        };
        rings.iter().filter(|ring| on(ring)).count().min(1) as f32
    };
    (0..size.area()).map(cell).collect()
}

/// On this plate each cosine wave fades at a known rate, whatever else is there. The wave (0, 0) is
/// the total heat, which does not fade.
fn check(size: Size, steps: u32, before: &[f32], after: &[f32]) -> Result<()> {
    for (p, q) in [(0, 0), (1, 0), (0, 1), (5, 4), (13, 7)] {
        let wave = |turns: u32, len: u32| {
            let angle = PI * f64::from(turns) / f64::from(len);
            let shape = (0..len).map(|at| (angle * (f64::from(at) + 0.5)).cos());
            (shape.collect::<Vec<_>>(), 2.0 * f64::from(RATE) * (1.0 - angle.cos()))
        };
        let ((across, loss_x), (down, loss_y)) = (wave(p, size.width), wave(q, size.height));
        let strength = |plate: &[f32]| {
            let row = |row: &[f32]| row.iter().zip(&across).map(|(&t, u)| f64::from(t) * u).sum();
            let rows = plate.chunks(across.len()).map(row).zip(&down);
            rows.map(|(sum, v): (f64, _)| sum * v).sum::<f64>() / size.area() as f64
        };
        let wanted = strength(before) * (1.0 - loss_x - loss_y).powf(steps.into());
        let (got, rounding) = (strength(after), 1e-6 + 1e-10 * f64::from(steps));
        ensure!((got - wanted).abs() < rounding, "wave ({p}, {q}) is {got:e}, not {wanted:e}");
    }
    println!("checked: no heat is lost, and four waves fade as the exact solution says");
    Ok(())
}

fn main() -> std::process::ExitCode {
    kernel_examples::main(run)
}
