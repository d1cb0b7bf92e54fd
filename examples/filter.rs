//! Blurs a picture and finds its edges: 2-D launches, and a tile with a halo in shared memory.

use anyhow::{Result, ensure};
use glam::{DVec4, U8Vec4, Vec3, Vec4};
use image::{Rgba, RgbaImage};
use kernel_examples::{seconds, sized, spread};
use kernel_runtime::prelude::*;
use pictures::{Size, load_picture, save_picture};
use std::path::{Path, PathBuf};

/// Blurs a PNG or JPEG, finds its edges, and writes NAME-blurred.png and NAME-edges.png
#[derive(clap::Args)]
struct Args {
    /// The picture [default: a test card]
    file: Option<PathBuf>,
    /// The blur's standard deviation in pixels, up to 100
    #[arg(long, default_value_t = 2.0)]
    sigma: f64,
    /// The test card's size
    #[arg(long, conflicts_with = "file")]
    size: Option<Size>,
    /// The folder to write to
    #[arg(long, default_value = ".")]
    output: PathBuf,
}

type Pixel = Vector4<u8>;

const TILE: usize = 16;
const LUMA: Vec3 = Vec3::new(0.299, 0.587, 0.114);

/// `at - back`, but the border's pixels go on for ever.
fn clamped(at: usize, back: usize, len: usize) -> usize {
    at.saturating_sub(back).min(len - 1)
}

/// Colour is weighted by opacity, so that what is transparent does not bleed into the rest.
fn premultiplied(pixel: Pixel) -> Vec4 {
    let colour = U8Vec4::from(pixel.to_array()).as_vec4();
    (colour.truncate() * (colour.w * (1.0 / 255.0))).extend(colour.w)
}

#[kernel(fma)]
fn blur_rows(width: usize, weights: &[f32], input: &[Pixel], output: &[Slot<Vec4>]) {
    let (x, y) = thread::global_index_2d();
    if x < width && y * width < input.len() {
        let (row, radius) = (&input[y * width..][..width], weights.len() / 2);
        let taps = weights.iter().zip(x..);
        let sum = taps.map(|(w, x)| premultiplied(row[clamped(x, radius, width)]) * w).sum();
        output[y * width + x].set(sum);
    }
}

#[kernel(fma)]
fn blur_columns(size: (usize, usize), weights: &[f32], input: &[Vec4], output: &[Slot<Pixel>]) {
    let ((x, y), (width, height), radius) = (thread::global_index_2d(), size, weights.len() / 2);
    if x < width && y < height {
        let taps = weights.iter().zip(y..);
        let sum: Vec4 = taps.map(|(w, y)| input[clamped(y, radius, height) * width + x] * w).sum();
        let colour = (sum.truncate() * (255.0 / sum.w.max(1e-20))).extend(sum.w);
        output[y * width + x].set(colour.round().as_u8vec4().to_array().into());
    }
}

/// Sobel's operator. Each block first puts its pixels' brightness, and their neighbours', in a tile.
#[kernel(fma)]
fn find_edges(size: (usize, usize), input: &[Pixel], output: &[Slot<[u8; 1]>]) {
    let tile = shared![[f32; TILE + 2]; TILE + 2];
    let ((x, y), (width, height)) = (thread::global_index_2d(), size);
    let (column, row) = (thread::idx().x as usize, thread::idx().y as usize);
    for cell in block::stride((TILE + 2) * (TILE + 2)) {
        let (i, j) = (cell % (TILE + 2), cell / (TILE + 2));
        let from = clamped(y - row + j, 1, height) * width + clamped(x - column + i, 1, width);
        tile[j][i].set(premultiplied(input[from]).truncate().dot(LUMA));
    }
    block::sync();

    if x < width && y < height {
        let at = |i: usize, j: usize| tile[row + j][column + i].get();
        let across = at(2, 0) + 2.0 * at(2, 1) + at(2, 2) - at(0, 0) - 2.0 * at(0, 1) - at(0, 2);
        let down = at(0, 2) + 2.0 * at(1, 2) + at(2, 2) - at(0, 0) - 2.0 * at(1, 0) - at(2, 0);
        output[y * width + x].set([(across * across + down * down).sqrt().round() as u8]);
    }
}

fn run(device: &Device, args: Args) -> Result<()> {
    ensure!((0.0..=100.0).contains(&args.sigma), "--sigma must be from 0 to 100");
    let card = args.size.unwrap_or(sized(device, Size::new(480, 270), Size::new(3840, 2160)));
    let picture = args.file.as_deref().map_or_else(|| Ok(test_card(card)), load_picture)?;
    let size = Size::new(picture.width(), picture.height());
    let extent = (size.width as usize, size.height as usize);

    let bell = gaussian(args.sigma);
    let weights = device.upload(&bell.iter().map(|&w| w as f32).collect::<Vec<_>>())?;
    let bytes = device.upload(picture.as_raw())?;
    let (input, mut between) = (bytes.cast()?, device.uninit(size.area())?);
    let (mut blurred, mut edges) = (device.uninit(size.area())?, device.uninit(size.area())?);
    let time = seconds(device, || {
        device.launch(extent, blur_rows(extent.0, &weights, &input, &mut between))?;
        device.launch(extent, blur_columns(extent, &weights, &between, &mut blurred))?;
        device
            .launch(Grid::covering(extent, (TILE, TILE)), find_edges(extent, &blurred, &mut edges))
    })?;
    let (blurred, edges) = (blurred.cast::<[u8; 4]>()?.to_vec()?, edges.to_vec()?);
    println!("filtered {size} pixels in {:.3} ms on {device}", time * 1e3);

    check(size, &bell, picture.as_raw().as_chunks().0, &blurred, &edges)?;
    let name = args.file.as_deref().and_then(Path::file_stem).unwrap_or("card".as_ref()).display();
    save_picture(&args.output.join(format!("{name}-blurred.png")), size, &blurred)?;
    save_picture(&args.output.join(format!("{name}-edges.png")), size, &edges)
}

/// Weights out to three standard deviations, which sum to one.
fn gaussian(sigma: f64) -> Vec<f64> {
    let radius = (3.0 * sigma).ceil() as i32;
    let bell = (-radius..=radius).map(|i| (-0.5 * (f64::from(i) / sigma.max(1e-3)).powi(2)).exp());
    let total: f64 = bell.clone().sum();
    bell.map(|weight| weight / total).collect()
}

fn test_card(size: Size) -> RgbaImage {
    let cell = size.width.div_ceil(8);
    RgbaImage::from_fn(size.width, size.height, |x, y| {
        let [dx, dy] = [x, y].map(|at| (at % cell).abs_diff(cell / 2));
        let shade = |at, len| (at * 255 / len) as u8;
        if dx * dx + dy * dy < cell * cell / 7 {
            Rgba([shade(x, size.width), 220, shade(y, size.height), 255])
        } else {
            Rgba([30, 30, 90 * ((x / cell + y / cell) % 2) as u8, 255])
        }
    })
}

/// Works some pixels out again, as plain 2-D convolutions in `f64`.
fn check(
    size: Size,
    bell: &[f64],
    input: &[[u8; 4]],
    blurred: &[[u8; 4]],
    edges: &[[u8; 1]],
) -> Result<()> {
    let convolve = |pixels: &[[u8; 4]], index, across: &[f64], down: &[f64]| {
        let ((x, y), radius, mut sum) = (size.place(index), across.len() as i64 / 2, DVec4::ZERO);
        let near = |at: u32, len: u32| {
            (i64::from(at) - radius..).map(move |at| at.clamp(0, i64::from(len) - 1) as usize)
        };
        for (v, y) in down.iter().zip(near(y, size.height)) {
            for (u, x) in across.iter().zip(near(x, size.width)) {
                let [r, g, b, a] = pixels[y * size.width as usize + x].map(f64::from);
                sum += DVec4::new(r, g, b, 255.0) * (a / 255.0 * u * v);
            }
        }
        sum
    };
    let (slope, smooth) = ([-1.0, 0.0, 1.0], [1.0, 2.0, 1.0]);
    for i in spread(size.area(), 1000) {
        let (got, wanted) = (convolve(blurred, i, &[1.0], &[1.0]), convolve(input, i, bell, bell));
        ensure!(got.abs_diff_eq(wanted, 1.01), "blurred pixel {i} is {got}, not {wanted}");

        let [across, down] = [(slope, smooth), (smooth, slope)]
            .map(|(u, v)| convolve(blurred, i, &u, &v).truncate().dot(LUMA.as_dvec3()));
        let (got, wanted) = (f64::from(edges[i][0]), across.hypot(down).min(255.0));
        ensure!((got - wanted).abs() < 0.51, "edge pixel {i} is {got}, not {wanted}");
    }
    println!("checked: a sample of both pictures agrees with the CPU's convolutions");
    Ok(())
}

fn main() -> std::process::ExitCode {
    kernel_examples::main(run)
}
