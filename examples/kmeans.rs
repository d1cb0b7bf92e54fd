//! k-means over a `.npy` file: arrays, closures over their rows, and views in a kernel of your own.

use anyhow::{Result, ensure};
use clap::value_parser;
use kernel_algorithms::random::{Generator, Philox};
use kernel_array::{ndarray, prelude::*};
use kernel_examples::{sized, spread};
use kernel_runtime::prelude::*;
use std::{path::PathBuf, time::Instant};

/// Groups points around centres, by k-means++ and Lloyd's algorithm
#[derive(clap::Args)]
struct Args {
    /// A .npy file of real numbers, with a row for each point [default: random blobs]
    file: Option<PathBuf>,
    /// The number of centres
    #[arg(long, short = 'k', default_value_t = 8, value_parser = value_parser!(u32).range(1..))]
    clusters: u32,
    /// The most rounds to take, if the labels do not settle sooner
    #[arg(long, default_value_t = 50, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
    /// The number of random points
    #[arg(long, conflicts_with = "file")]
    points: Option<u32>,
    /// Chooses the first centres
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// A .npy file to write each point's label to
    #[arg(long)]
    labels: Option<PathBuf>,
    /// A .npy file to write the centres to
    #[arg(long)]
    centres: Option<PathBuf>,
}

/// The nearest centre, and the square of the distance to it.
fn nearest(point: &View<f32, 1>, centres: &View<f32, 2>) -> (u32, f32) {
    let square = |c| point.iter().zip(0..).map(|(x, j)| (x - centres[[c, j]]).powi(2)).sum();
    let all = (0..centres.shape()[0]).map(|c| (c as u32, square(c)));
    all.fold((0, f32::INFINITY), |best, next| if next.1 < best.1 { next } else { best })
}

/// Draws each centre from the points, with odds by the squared distance to the centres before it.
fn first_centres(points: &Array2<f32>, k: usize, seed: u64) -> Result<Array2<f32>> {
    let (stream, (len, width)) = (points.stream(), points.dim());
    let mut centres = Array2::zeros(stream, (k, width))?;
    let mut squares = Array1::from_elem(stream, len, f32::INFINITY)?;
    let mut pick = (Philox::new(seed, 0).uniform::<f64>() * len as f64) as usize;
    for c in 0..k {
        centres.slice_mut(s![c, ..]).assign(&points.row(pick))?;
        // Each point waits a random time, which is shorter if its odds are better. The first wins.
        let waits = Zip::indexed(&mut squares)
            .and(points.rows())
            .and(centres.slice(s![c..=c, ..]).subviews::<2>())
            .map_collect(move |i, square, point, newest| {
                *square = square.min(nearest(point, newest).1);
                let luck: f32 = Philox::new(seed, (1 + c * len + i) as u64).uniform();
                (1e-9 - (1.0 - luck).ln()) / *square
            })?;
        pick = waits.argmin()?;
    }
    Ok(centres)
}

/// Adds each point to its cluster's row of `sums`, whose last column counts the points. Blocks use
/// different copies of the sums, so that fewer atomics meet.
#[kernel]
fn tally(points: &View<f32, 2>, labels: &View<u32, 1>, sums: &View<Slot<f64>, 3>) {
    let ([len, width], copy) = (points.shape(), block::rank() % sums.shape()[0]);
    for at in grid::stride(len * (width + 1)) {
        let (i, j) = (at / (width + 1), at % (width + 1));
        let term = points.get([i, j]).map_or(1.0, |&x| f64::from(x));
        sums[[copy, labels[i] as usize, j]].atomic_add(term);
    }
}

/// Moves each centre to the mean of its points. One that has none stays.
fn move_centres(points: &Array2<f32>, labels: &Array1<u32>, to: &mut Array2<f32>) -> Result<()> {
    let (stream, (k, width)) = (points.stream(), to.dim());
    let mut copies =
        Array3::zeros(stream, ((points.dim().0 / k / 256).clamp(1, 64), k, width + 1))?;
    stream.launch(points.len(), tally(points, labels, &mut copies))?;
    let sums = copies.sum_axis(Axis(0))?;
    let (sums, counts) = sums.view().split_at(Axis(1), width);
    Ok(Zip::from(to).and(&sums).and(&counts).for_each(|centre, sum, count| {
        if count > 0.0 {
            *centre = (sum / count) as f32;
        }
    })?)
}

/// Labels each point with its nearest centre, and tells whether any label changed.
fn relabel(points: &Array2<f32>, centres: &Array2<f32>, labels: &mut Array1<u32>) -> Result<bool> {
    let zip = Zip::from(labels).and(points.rows()).and(centres.subviews::<2>());
    let changed = zip.map_collect(|label, point, centres| {
        let new = nearest(point, centres).0;
        std::mem::replace(label, new) != new
    })?;
    Ok(changed.any()?)
}

fn run(device: &Device, args: Args) -> Result<()> {
    let name = args.file.as_ref().map_or("the input".into(), |path| path.display().to_string());
    let (k, count) =
        (args.clusters as usize, args.points.unwrap_or(sized(device, 20_000, 8 << 20)));
    let points = match &args.file {
        Some(path) => Array2::<f32>::read_npy_as(device, path)?,
        None => Array2::from_shape_fn(device, (count as usize, 8), move |(i, j)| {
            let middle: f32 = Philox::new(j as u64, (i % k) as u64).uniform();
            20.0 * middle + Philox::new(8 + j as u64, i as u64).normal::<f32>()
        })?,
    };
    let ((len, width), on_host) = (points.dim(), points.to_ndarray()?);
    ensure!(len >= k, "{name}: {len} points are too few for {k} clusters");
    ensure!(width > 0, "{name}: its rows are empty");
    if let Some((at, x)) = on_host.indexed_iter().find(|(_, x)| !(-1e15..=1e15).contains(*x)) {
        anyhow::bail!("{name}: the value at {at:?} is {x:e}, but must be within 1e15 of zero");
    }

    let start = Instant::now();
    let mut centres = first_centres(&points, k, args.seed)?;
    let (mut labels, mut rounds) = (Array1::from_elem(device, len, u32::MAX)?, 0);
    while rounds < args.rounds && relabel(&points, &centres, &mut labels)? {
        move_centres(&points, &labels, &mut centres)?;
        rounds += 1;
    }
    device.synchronize()?;
    let (time, settled) = (start.elapsed().as_secs_f64(), rounds < args.rounds);
    let end = if settled { "settled after" } else { "were stopped at" };
    println!("{len} points of {width} numbers {end} round {rounds}, in {time:.3} s on {device}");

    check(&on_host, &centres.to_ndarray()?, &labels.to_vec()?, settled)?;
    args.labels.map(|path| labels.write_npy(path)).transpose()?;
    args.centres.map(|path| centres.write_npy(path)).transpose()?;
    Ok(())
}

fn check(
    points: &ndarray::Array2<f32>,
    centres: &ndarray::Array2<f32>,
    labels: &[u32],
    settled: bool,
) -> Result<()> {
    let centres = centres.mapv(f64::from);
    let (mut offsets, mut sizes) = (&centres * 0.0, vec![0_usize; centres.nrows()]);
    let mut total = 0.0;
    for (point, c) in points.rows().into_iter().zip(labels.iter().map(|&c| c as usize)) {
        sizes[c] += 1;
        for (j, &x) in point.iter().enumerate() {
            let offset = f64::from(x) - centres[[c, j]];
            offsets[[c, j]] += offset;
            total += offset * offset;
        }
    }
    println!("sizes: {sizes:?}, sum of squared distances: {total:.6e}");

    let spread_out = (total / labels.len() as f64).sqrt();
    for ((c, j), offset) in offsets.indexed_iter() {
        let allowed = 1e-6 * (centres[[c, j]].abs() + spread_out) * sizes[c] as f64;
        ensure!(offset.abs() <= allowed, "centre {c} is not the mean of its points");
    }
    println!("checked: each centre is the mean of its points");
    if settled {
        for i in spread(labels.len(), 2000) {
            let squares = (&centres - points.row(i).mapv(f64::from)).pow2().sum_axis(Axis(1));
            let own = squares[labels[i] as usize] * (1.0 - 1e-4) - 1e-37;
            ensure!(squares.iter().all(|&other| own <= other), "point {i} has a nearer centre");
        }
        println!("checked: in a sample, each point is labelled with its nearest centre");
    }
    Ok(())
}

fn main() -> std::process::ExitCode {
    kernel_examples::main(run)
}
