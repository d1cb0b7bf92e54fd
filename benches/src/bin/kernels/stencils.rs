//! Stencils and filters.

use crate::data::floats;
use crate::race::Argument::Output;
use crate::race::{Case, Match, Race, line, plane};
use kernel_benches::Outcome;
use kernel_runtime::prelude::*;

#[kernel(fma)]
fn blur_3x3(w: usize, h: usize, a: &[f32], out: &[Slot<f32>]) {
    let (x, y) = thread::global_index_2d();
    if x > 0 && y > 0 && x < w - 1 && y < h - 1 {
        let above = a[(y - 1) * w + x - 1] + 2.0 * a[(y - 1) * w + x] + a[(y - 1) * w + x + 1];
        let beside = a[y * w + x - 1] + 2.0 * a[y * w + x] + a[y * w + x + 1];
        let below = a[(y + 1) * w + x - 1] + 2.0 * a[(y + 1) * w + x] + a[(y + 1) * w + x + 1];
        out[y * w + x].set((above + 2.0 * beside + below) * 0.0625);
    }
}

#[kernel(fma)]
fn heat_3d(nx: usize, ny: usize, nz: usize, u: &[f32], out: &[Slot<f32>]) {
    let (x, y) = thread::global_index_2d();
    if x == 0 || y == 0 || x + 1 >= nx || y + 1 >= ny {
        return;
    }
    let at = |x: usize, y: usize, z: usize| (z * ny + y) * nx + x;
    for z in 1..nz - 1 {
        let around = u[at(x - 1, y, z)]
            + u[at(x + 1, y, z)]
            + u[at(x, y - 1, z)]
            + u[at(x, y + 1, z)]
            + u[at(x, y, z - 1)]
            + u[at(x, y, z + 1)];
        out[at(x, y, z)].set(0.4 * u[at(x, y, z)] + 0.1 * around);
    }
}

/// A window of run-time size, with zeros outside the image.
#[kernel(fma)]
fn convolve(w: usize, h: usize, r: usize, image: &[f32], weights: &[f32], out: &[Slot<f32>]) {
    let (x, y) = thread::global_index_2d();
    if x >= w || y >= h {
        return;
    }
    let mut sum = 0.0;
    for dy in 0..=2 * r {
        for dx in 0..=2 * r {
            if y + dy >= r && y + dy - r < h && x + dx >= r && x + dx - r < w {
                sum += image[(y + dy - r) * w + x + dx - r] * weights[dy * (2 * r + 1) + dx];
            }
        }
    }
    out[y * w + x].set(sum);
}

#[kernel(fma)]
fn fir(signal: &[f32], taps: &[f32], out: &mut Exclusive<f32>) {
    let i = thread::global_index();
    if let Some(out) = out.get_mut() {
        *out = taps.iter().enumerate().map(|(k, tap)| tap * signal[i + taps.len() - 1 - k]).sum();
    }
}

/// A convolutional layer with no padding.
#[kernel(fma)]
fn conv_layer(
    channels: usize,
    side: usize,
    k: usize,
    input: &[f32],
    filters: &[f32],
    out: &[Slot<f32>],
) {
    let (i, m) = (thread::global_index(), side - k + 1);
    if i < out.len() {
        let (x, y, f) = (i % m, i / m % m, i / (m * m));
        let mut sum = 0.0;
        for c in 0..channels {
            for p in 0..k {
                for q in 0..k {
                    sum += input[(c * side + y + p) * side + x + q]
                        * filters[((f * channels + c) * k + p) * k + q];
                }
            }
        }
        out[i].set(sum.max(0.0));
    }
}

pub fn run(race: &mut Race, device: &Device) -> Outcome {
    let results = Match::Floats(1e-5);
    let a = floats::<f32>(device, 31, 1 << 25, 0.0..1.0)?;
    let weights = floats::<f32>(device, 32, 1 << 16, -1.0..1.0)?;

    let (w, h) = (6000, 5000);
    let arguments = &[w.into(), h.into(), (&a).into(), Output];
    let case = Case { name: "blur_3x3", shape: plane(w, h), arguments, len: w * h, results };
    race.run(case, |grid, out| device.launch(grid, blur_3x3(w, h, &a, out)))?;

    let (nx, ny, nz) = (600, 500, 100);
    let (arguments, len) = (&[nx.into(), ny.into(), nz.into(), (&a).into(), Output], nx * ny * nz);
    let case = Case { name: "heat_3d", shape: plane(nx, ny), arguments, len, results };
    race.run(case, |grid, out| device.launch(grid, heat_3d(nx, ny, nz, &a, out)))?;

    let (w, h, r) = (3840, 2160, 3);
    let arguments = &[w.into(), h.into(), r.into(), (&a).into(), (&weights).into(), Output];
    let case = Case { name: "convolve", shape: plane(w, h), arguments, len: w * h, results };
    race.run(case, |grid, out| device.launch(grid, convolve(w, h, r, &a, &weights, out)))?;

    let (taps, len) = (floats::<f32>(device, 33, 101, -1.0..1.0)?, 1 << 23);
    let arguments = &[(&a).into(), (&taps).into(), taps.len().into(), Output, len.into()];
    let case = Case { name: "fir", shape: line(len), arguments, len, results };
    race.run(case, |grid, out| device.launch(grid, fir(&a, &taps, out)))?;

    let (c, side, k, len) = (16, 228, 5, 32 * 224 * 224);
    let arguments =
        &[c.into(), side.into(), k.into(), (&a).into(), (&weights).into(), Output, len.into()];
    let case = Case { name: "conv_layer", shape: line(len), arguments, len, results };
    race.run(case, |grid, out| device.launch(grid, conv_layer(c, side, k, &a, &weights, out)))
}
