//! Scans, sorts, variances, quantiles and sums by group beside CuPy, which it runs with `python3`.
//!
//! `statistics [FILTER] [BITS]` times the rows whose names contain `FILTER`, on `2^BITS` elements.
//! The default is all rows and 26. With `--short=N` it times only the tall and the wide shape, with a
//! short side of `N` and not 4. On the simulator it only checks the results.

use kernel_array::ndarray::{self as host, Dimension};
use kernel_array::prelude::*;
use kernel_array::{Cast, Error, Item};
use kernel_benches::{Outcome, random_floats, random_words, run_python, seconds_by_name, time};
use kernel_benches::{shapes, short_side};
use kernel_runtime::Device;
use std::cell::LazyCell;

kernel_runtime::compile_kernels!();

const QUARTILES: [f64; 3] = [0.25, 0.5, 0.75];
const GROUPS: usize = 100;
const MANY_GROUPS: usize = 100_000;

/// A row checks lanes that are spread over the array, until they hold this many elements.
const CHECKED: usize = 1 << 16;

/// The rows that have been timed.
struct Table<'a> {
    device: &'a Device,
    filter: String,
    rows: Vec<(String, Outcome<f64>)>,
}

impl Table<'_> {
    /// Times `work`, if `check` accepts its result.
    fn row<T>(
        &mut self,
        name: String,
        work: impl Fn() -> Result<T, Error>,
        check: impl FnOnce(T) -> Outcome,
    ) {
        if name.contains(&self.filter) {
            let is_gpu = self.device.info().ordinal.is_some();
            let seconds = || {
                check(work()?)?;
                Ok(if is_gpu { time(self.device, &work)? } else { f64::NAN })
            };
            self.rows.push((name, seconds()));
        }
    }

    /// `copy` is the time to copy the `len` elements.
    fn print(&self, [len, short]: [usize; 2], copy: f64) -> Outcome {
        let names = self.rows.iter().map(|row| row.0.clone());
        let arguments = [len, short].map(|it| it.to_string()).into_iter().chain(names);
        let output = run_python(include_str!("../../statistics_peers.py"), arguments, "CuPy");
        let peers = seconds_by_name(output.as_deref().unwrap_or_default())?;
        println!("{}: a copy takes {:.1} µs\n", self.device, copy * 1e6);
        println!(
            "| {len} elements | Ours (µs) | CuPy (µs) | Ratio | In copies |\n|---|---|---|---|---|"
        );
        let mut ratios = Vec::new();
        for (name, ours) in &self.rows {
            let peer = peers.get(name).copied().unwrap_or(f64::NAN);
            match ours {
                Ok(ours) => {
                    let times =
                        format!("{:.1} | {:.1} | {:.3}", ours * 1e6, peer * 1e6, ours / peer);
                    println!("| {name} | {times} | {:.1} |", ours / copy);
                    ratios.extend(Some(ours / peer).filter(|ratio| ratio.is_finite()));
                }
                Err(error) => println!("| {name} | Failed: {error} | | | |"),
            }
        }
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        let (count, worst) = (ratios.len(), ratios.iter().copied().fold(f64::NAN, f64::max));
        println!(
            "\nOf {count} ratios, the geometric mean is {mean:.3} and the worst {worst:.2}. The targets are 0.80 and 1.10."
        );
        output.map(drop)
    }

    fn check_only(&self) {
        for (name, result) in &self.rows {
            println!(
                "{name}: {}",
                result.as_ref().map_or_else(|error| error.to_string(), |_| "right".into())
            );
        }
    }
}

fn compare<T: Item + Cast<f64>>(
    ours: Vec<T>,
    exact: impl IntoIterator<Item = f64>,
    tolerance: f64,
) -> Outcome {
    let exact = Vec::from_iter(exact);
    if ours.len() != exact.len() {
        return Err(format!("there are {} results, not {}", ours.len(), exact.len()).into());
    }
    let is_close = |(ours, exact): &(f64, f64)| (ours - exact).abs() <= tolerance * exact.abs();
    match ours.into_iter().map(Cast::cast).zip(exact).find(|pair| !is_close(pair)) {
        Some((ours, exact)) => Err(format!("{ours} should be {exact}").into()),
        None => Ok(()),
    }
}

/// The lanes to check, of a matrix that has one in each row.
struct Samples<'a> {
    lanes: host::ArrayView2<'a, f32>,
    chosen: Vec<usize>,
}

impl Samples<'_> {
    /// Compares the chosen lanes of `ours`, which lie along `axis`, with what `exact` makes of each
    /// lane's position among the chosen.
    fn check<T: Item + Cast<f64>, D: Dimension>(
        &self,
        (ours, axis): (Array<T, D>, Axis),
        tolerance: f64,
        exact: impl Fn(usize) -> Vec<f64>,
    ) -> Outcome {
        let ours =
            if ours.ndim() == 1 { ours.into_dyn().insert_axis(axis) } else { ours.into_dyn() };
        self.chosen.iter().enumerate().try_for_each(|(at, &lane)| {
            compare(ours.index_axis(Axis(1 - axis.0), lane).to_vec()?, exact(at), tolerance)
        })
    }

    fn lane(&self, at: usize) -> impl Iterator<Item = f64> {
        self.lanes.row(self.chosen[at]).into_iter().map(|&x| f64::from(x))
    }

    /// Each chosen lane's elements and their indices, in sorted order. None is negative, so their
    /// bits are in order.
    fn sorted(&self) -> Vec<Vec<(f32, u32)>> {
        let sorted = |&lane: &usize| {
            let pairs = self.lanes.row(lane).into_iter().zip(0..);
            let mut words = Vec::from_iter(pairs.map(|(x, at)| u64::from(x.to_bits()) << 32 | at));
            words.sort_unstable();
            words
                .into_iter()
                .map(|word| (f32::from_bits((word >> 32) as u32), word as u32))
                .collect()
        };
        self.chosen.iter().map(sorted).collect()
    }
}

fn random_labels(device: &Device, len: usize, groups: usize) -> Outcome<(Vec<i32>, Array1<i32>)> {
    let labels =
        Vec::from_iter(random_words(2, len).iter().map(|word| (word % groups as u64) as i32));
    let on_device = Array::from_shape_slice(device, len, &labels)?;
    Ok((labels, on_device))
}

fn sums_by_label(labels: &[i32], values: impl Iterator<Item = f64>, groups: usize) -> Vec<f64> {
    let mut sums = vec![0.0; groups];
    labels.iter().zip(values).for_each(|(&label, value)| sums[label as usize] += value);
    sums
}

/// The rows along one axis of `a`, whose twin on the host is `model`.
fn along(
    table: &mut Table,
    shape: &str,
    (a, model): (ArrayView<f32, Ix2>, host::ArrayView2<f32>),
    axis: Axis,
) -> Outcome {
    let name = |function: &str| format!("{function}, {shape}, axis {}", axis.0);
    let lanes = if axis.0 == 0 { model.reversed_axes() } else { model };
    let (count, len) = lanes.dim();
    let step = count.div_ceil((CHECKED / len).clamp(1, 16));
    let samples = Samples { lanes, chosen: (0..count).rev().step_by(step).collect() };
    let sorted = LazyCell::new(|| samples.sorted());
    let quantile = |at: usize, q: f64| {
        let position = q * (len - 1) as f64;
        let [below, above] =
            [position.floor(), position.ceil()].map(|i| f64::from(sorted[at][i as usize].0));
        below + (above - below) * position.fract()
    };

    let add = |sum: &mut f64, x| {
        *sum += x;
        Some(*sum)
    };
    let sums = |at| samples.lane(at).scan(0.0, add).collect();
    table.row(name("cumsum"), || a.cumsum(axis), |ours| samples.check((ours, axis), 1e-4, sums));
    let variance = |at| {
        let mean = samples.lane(at).sum::<f64>() / len as f64;
        vec![samples.lane(at).map(|x| (x - mean).powi(2)).sum::<f64>() / len as f64]
    };
    table.row(
        name("var"),
        || a.var_axis(axis, 0.0),
        |ours| samples.check((ours, axis), 1e-4, variance),
    );
    let values = |at: usize| sorted[at].iter().map(|pair| pair.0.into()).collect();
    table.row(name("sort"), || a.sorted(axis), |ours| samples.check((ours, axis), 0.0, values));
    let indices = |at: usize| sorted[at].iter().map(|pair| pair.1.into()).collect();
    table.row(
        name("argsort"),
        || a.argsort(axis),
        |ours| samples.check((ours, axis), 0.0, indices),
    );
    let median = |at| vec![quantile(at, 0.5)];
    table.row(
        name("median"),
        || a.median_axis(axis),
        |ours| samples.check((ours, axis), 1e-6, median),
    );
    let quartiles = |at| QUARTILES.map(|q| quantile(at, q)).into();
    let check = |ours| samples.check((ours, Axis(0)), 1e-6, quartiles);
    table.row(name("quantiles"), || a.quantiles_axis(axis, &QUARTILES), check);

    let groups = GROUPS.min(len / 2);
    let (host_labels, labels) = random_labels(table.device, len, groups)?;
    let sums = |at| sums_by_label(&host_labels, samples.lane(at), groups);
    let check = |ours| samples.check((ours, axis), 1e-6, sums);
    table.row(name("sum_by_group"), || a.sum_by_group(axis, &labels, groups), check);
    Ok(())
}

/// The rows that count labels, with `weights` and their twin on the host.
fn counts(table: &mut Table, (weights, model): (&Array1<f32>, &[f32]), groups: usize) -> Outcome {
    let name = |function: &str| format!("{function}, {groups} labels");
    let (host_labels, labels) = random_labels(table.device, model.len(), groups)?;
    let bins = host_labels.iter().max().map_or(0, |&label| label as usize + 1);
    let counts = sums_by_label(&host_labels, std::iter::repeat(1.0), bins);
    table.row(
        name("bincount"),
        || labels.bincount(0),
        |ours| compare(ours.to_vec()?, counts.clone(), 0.0),
    );
    let sums = || sums_by_label(&host_labels, model.iter().map(|&x| x.into()), bins);
    let work = || labels.bincount_weighted(weights, 0);
    table.row(name("bincount_weighted"), work, |ours| compare(ours.to_vec()?, sums(), 1e-6));
    table.row(
        name("unique_counts"),
        || labels.unique_counts(),
        |ours| {
            let present = || (0..bins).filter(|&label| counts[label] > 0.0);
            compare(ours.0.to_vec()?, present().map(|label| label as f64), 0.0)?;
            compare(ours.1.to_vec()?, present().map(|label| counts[label]), 0.0)
        },
    );
    Ok(())
}

fn main() -> Outcome {
    let (mut filter, mut bits) = (String::new(), 26);
    let (short, arguments) = short_side()?;
    for argument in arguments {
        match argument.parse() {
            Ok(power @ 4..=30) => bits = power,
            Ok(power) => {
                return Err(format!("the power of two must be from 4 to 30, not {power}").into());
            }
            Err(_) => filter = argument,
        }
    }
    let (device, (len, mut shapes)) = (Device::auto()?, shapes(bits, short));
    shapes.extend(short.is_none().then_some(("flat", len)));
    let mut table = Table { device: &device, filter, rows: Vec::new() };
    let model = random_floats(1, len, 0.0..1.0);
    let x = Array::from_shape_slice(&device, len, &model)?;
    for &(name, rows) in &shapes {
        let shape = (rows, len / rows);
        let twins =
            (x.view().into_shape_with_order(shape)?, host::ArrayView::from_shape(shape, &model)?);
        for axis in 0..if rows == len { 1 } else { 2 } {
            along(&mut table, name, twins, Axis(axis))?;
        }
    }
    for groups in [GROUPS, MANY_GROUPS].into_iter().filter(|_| short.is_none()) {
        counts(&mut table, (&x, &model), groups)?;
    }
    if device.info().ordinal.is_some() {
        table.print([len, short.unwrap_or(4)], time(&device, || x.to_owned())?)?;
    } else {
        table.check_only();
    }
    match table.rows.iter().filter(|row| row.1.is_err()).count() {
        0 => Ok(()),
        failed => Err(format!("{failed} rows failed").into()),
    }
}
