//! Image processing.

use crate::data::{bytes, floats};
use crate::race::Argument::Output;
use crate::race::{Case, Match, Race, line, plane};
use kernel_benches::Outcome;
use kernel_runtime::prelude::*;

#[kernel(fma)]
fn resize(from_w: usize, from_h: usize, w: usize, h: usize, image: &[f32], out: &[Slot<f32>]) {
    let (x, y) = thread::global_index_2d();
    if x < w && y < h {
        let (fx, fy) = (x as f32 * from_w as f32 / w as f32, y as f32 * from_h as f32 / h as f32);
        let (x0, y0) = (fx as usize, fy as usize);
        let (x1, y1) = ((x0 + 1).min(from_w - 1), (y0 + 1).min(from_h - 1));
        let (s, t) = (fx - x0 as f32, fy - y0 as f32);
        let top = image[y0 * from_w + x0] * (1.0 - s) + image[y0 * from_w + x1] * s;
        let bottom = image[y1 * from_w + x0] * (1.0 - s) + image[y1 * from_w + x1] * s;
        out[y * w + x].set(top * (1.0 - t) + bottom * t);
    }
}

/// The greatest byte in a window, with the image's edges repeated.
#[kernel]
fn dilate(w: usize, h: usize, r: isize, image: &[u8], out: &[Slot<u8>]) {
    let (x, y) = thread::global_index_2d();
    if x < w && y < h {
        let mut most = 0;
        for dy in -r..=r {
            for dx in -r..=r {
                let row = (y as isize + dy).clamp(0, h as isize - 1) as usize;
                let column = (x as isize + dx).clamp(0, w as isize - 1) as usize;
                most = image[row * w + column].max(most);
            }
        }
        out[y * w + x].set(most);
    }
}

#[kernel(fma)]
fn bilateral(w: usize, h: usize, r: usize, sigma: f32, image: &[f32], out: &[Slot<f32>]) {
    let (x, y) = thread::global_index_2d();
    if x < w && y < h {
        let (centre, mut sum, mut total) = (image[y * w + x], 0.0, 0.0);
        for row in y.saturating_sub(r)..(y + r + 1).min(h) {
            for column in x.saturating_sub(r)..(x + r + 1).min(w) {
                let value = image[row * w + column];
                let (dx, dy) = (column as f32 - x as f32, row as f32 - y as f32);
                let weight = (-0.1 * (dx * dx + dy * dy) - sigma * (value - centre).powi(2)).exp();
                sum += weight * value;
                total += weight;
            }
        }
        out[y * w + x].set(sum / total);
    }
}

/// The hue of each pixel, after undoing its gamma.
#[kernel(fma)]
fn hue(gamma: f32, rgb: &[f32], out: &[Slot<f32>]) {
    let i = thread::global_index();
    if i < out.len() {
        let r = rgb[3 * i].powf(gamma);
        let g = rgb[3 * i + 1].powf(gamma);
        let b = rgb[3 * i + 2].powf(gamma);
        out[i].set((1.732_050_8 * (g - b)).atan2(2.0 * r - g - b));
    }
}

pub fn run(race: &mut Race, device: &Device) -> Outcome {
    let results = Match::Floats(1e-4);
    let (w, h) = (3840, 2160);
    let (len, shape) = (w * h, plane(w, h));
    let image = floats::<f32>(device, 41, 3 * len, 0.0..1.0)?;

    let (to_w, to_h) = (7000, 4000);
    let arguments = &[w.into(), h.into(), to_w.into(), to_h.into(), (&image).into(), Output];
    let case =
        Case { name: "resize", shape: plane(to_w, to_h), arguments, len: to_w * to_h, results };
    race.run(case, |grid, out| device.launch(grid, resize(w, h, to_w, to_h, &image, out)))?;

    let grey = bytes(device, 42, len, 256)?;
    let arguments = &[w.into(), h.into(), 4_usize.into(), (&grey).into(), Output];
    let case = Case { name: "dilate", shape, arguments, len, results: Match::Bits };
    race.run(case, |grid, out| device.launch(grid, dilate(w, h, 4, &grey, out)))?;

    let arguments = &[w.into(), h.into(), 4_usize.into(), 8.0.into(), (&image).into(), Output];
    let case = Case { name: "bilateral", shape, arguments, len, results };
    race.run(case, |grid, out| device.launch(grid, bilateral(w, h, 4, 8.0, &image, out)))?;

    // The angle jumps by a turn where green equals blue.
    let (arguments, results) =
        (&[2.2.into(), (&image).into(), Output, len.into()], Match::Floats(1e-2));
    let case = Case { name: "hue", shape: line(len), arguments, len, results };
    race.run(case, |grid, out| device.launch(grid, hue(2.2, &image, out)))
}
