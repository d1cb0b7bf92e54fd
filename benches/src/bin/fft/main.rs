//! FFTs beside cuFFT, on about 2²⁶ random elements. Each result is compared with cuFFT's.
//!
//! Arguments keep only the rows whose names contain one of them. `--sweep` also times other
//! tunings, and `--passes` each kernel. Our time includes planning and allocating the result, and
//! cuFFT's includes neither.

mod cufft;

use cufft::{Along, Cufft};
use kernel_algorithms::fft::{Kind, Tuning, set_tuning};
use kernel_algorithms::random::{self, Philox, fill_uniform};
use kernel_algorithms::sum;
use kernel_array::Complex;
use kernel_array::fft::{Float, Norm};
use kernel_array::prelude::*;
use kernel_benches::{Outcome, geometric_mean, median};
use kernel_runtime::prelude::*;
use std::error::Error;
use std::ops::Range;

const ELEMENTS: usize = 1 << 26;
const TURNS: usize = 3;

/// The most that we aim to take of cuFFT's time, for powers of two and for other lengths.
const TARGETS: [(&str, f64); 2] = [("Powers of two", 1.15), ("Other lengths", 2.0)];

type Fallible<T> = Result<T, Box<dyn Error>>;

trait Precision: Float + random::Float + Into<f64> {
    const NAME: &str;
    /// The most relative error, between two transforms that both round.
    const ERROR: f64;
}

impl Precision for f32 {
    const NAME: &str = "f32";
    const ERROR: f64 = 2e-6;
}

impl Precision for f64 {
    const NAME: &str = "f64";
    const ERROR: f64 = 5e-15;
}

/// Moves numbers from [0, 1) to [−0.5, 0.5), so that the mean does not dominate the spectrum.
#[kernel]
fn centre<T: Precision>(values: &mut Exclusive<T>, half: T) {
    values.iter_mut().for_each(|(_, x)| *x = *x - half);
}

/// Gives each thread's sums of the squares of the errors and of `theirs`.
#[kernel]
fn squares<T: Precision>(ours: &[T], theirs: &[T], errors: &[Slot<f64>], sizes: &[Slot<f64>]) {
    let (mut error, mut size) = (0.0, 0.0);
    for at in grid::stride(ours.len()) {
        let (x, y): (f64, f64) = (ours[at].into(), theirs[at].into());
        (error, size) = (error + (x - y) * (x - y), size + y * y);
    }
    errors[thread::global_index()].set(error);
    sizes[thread::global_index()].set(size);
}

/// Each differs from the default in one choice.
fn tunings() -> Vec<(&'static str, Tuning)> {
    let default = Tuning::default();
    vec![
        ("No prefetch", Tuning { prefetch_bytes: 0, ..default }),
        ("Prefetch 4 MiB", Tuning { prefetch_bytes: 4 << 20, ..default }),
        ("Prefetch all tiles", Tuning { min_prefetch_tile_bytes: 0, ..default }),
        ("Prefer direct", Tuning { prefers_contiguous: false, ..default }),
    ]
}

#[derive(Clone, Copy)]
struct Case {
    kind: Kind,
    /// The signal's, not the spectrum's.
    shape: [usize; 2],
    along: Along,
}

impl Case {
    fn name<T: Precision>(self) -> String {
        let function = match self.kind {
            Kind::Forward => "fft",
            Kind::Inverse => "ifft",
            Kind::RealForward => "rfft",
            _ => "irfft",
        };
        let along = ["rows", "columns", "2-D"][self.along as usize];
        format!("{} {function} {along} {}x{}", T::NAME, self.shape[0], self.shape[1])
    }

    /// The index of its row of [`TARGETS`].
    fn target(self) -> usize {
        usize::from(!self.shape[self.axes()].iter().all(|len| len.is_power_of_two()))
    }

    fn axes(self) -> Range<usize> {
        [1..2, 0..1, 0..2][self.along as usize].clone()
    }

    fn spectrum_shape(self) -> [usize; 2] {
        let [rows, columns] = self.shape;
        match (self.kind, self.along) {
            (Kind::Forward | Kind::Inverse, _) => self.shape,
            (_, Along::Columns) => [rows / 2 + 1, columns],
            _ => [rows, columns / 2 + 1],
        }
    }

    /// Our transform, with no normalisation, as the numbers of its result.
    fn run<T: Precision>(self, device: &Device, input: &Buffer<T>) -> Fallible<Buffer<T>> {
        let axes: Vec<_> = self.axes().map(Axis).collect();
        let (axes, lens) = (&axes[..], Some(&self.shape[self.axes()]));
        let spectrum = if self.kind == Kind::RealForward {
            ArrayView::from_shape(device, self.shape, input)?.rfftn(axes)?
        } else {
            let input = input.cast::<Complex<T>>()?;
            let input = ArrayView::from_shape(device, self.spectrum_shape(), &input)?;
            match self.kind {
                Kind::Forward => input.fftn(axes)?,
                Kind::Inverse => input.ifftn_with(axes, None, Norm::Forward)?,
                _ => {
                    return Ok(input
                        .irfftn_with(axes, lens, Norm::Forward)?
                        .into_buffer_and_offset()
                        .0);
                }
            }
        };
        let mut spectrum = spectrum.into_buffer_and_offset().0;
        // SAFETY: a complex number is two `T`s, and the only other owner is dropped here.
        Ok(unsafe { spectrum.access_mut().to_buffer() })
    }
}

/// What a case that ran gives.
struct Row {
    name: String,
    target: usize,
    ratio: f64,
    is_right: bool,
}

struct Bench {
    device: Device,
    cufft: Cufft,
    filters: Vec<String>,
    sweeps: bool,
    shows_passes: bool,
}

impl Bench {
    /// The median in microseconds. Each timed run follows another, which hides the host's part.
    fn time(&self, turns: usize, mut work: impl FnMut() -> Outcome) -> Fallible<f64> {
        let mut turn = || {
            work()?;
            Ok(self.device.time(&mut work)?.as_secs_f64() * 1e6)
        };
        Ok(median((0..turns).map(|_| turn()).collect::<Fallible<_>>()?))
    }

    fn input<T: Precision>(&self, case: Case) -> Fallible<Buffer<T>> {
        let is_real = matches!(case.kind, Kind::RealForward | Kind::RealInverse);
        let len = case.shape[0] * case.shape[1] * if is_real { 1 } else { 2 };
        let mut input = self.device.uninit(len)?;
        fill_uniform(&self.device, &mut input, &mut Philox::new(len as u64, 0))?;
        self.device.launch(len, centre(&mut input, T::one() / (T::one() + T::one())))?;
        match case.kind {
            // cuFFT's result is defined only for the spectrum of a real signal.
            Kind::RealInverse => Case { kind: Kind::RealForward, ..case }.run(&self.device, &input),
            _ => Ok(input),
        }
    }

    fn error<T: Precision>(&self, ours: &Buffer<T>, theirs: &Buffer<T>) -> Fallible<f64> {
        let (device, grid) = (&self.device, Grid::new(1024, 256));
        let (mut errors, mut sizes) = (device.uninit(1 << 18)?, device.uninit(1 << 18)?);
        device.launch(grid, squares(ours, theirs, &mut errors, &mut sizes))?;
        Ok((sum(device, &errors)? / sum(device, &sizes)?).sqrt())
    }

    /// Prints the rest of a row.
    fn measure<T: Precision>(&self, case: Case) -> Fallible<Row> {
        let (device, mut input) = (&self.device, self.input::<T>(case)?);
        set_tuning(device, Tuning::default());
        let ours = case.run(device, &input)?;
        let (mut copy, mut theirs) = (device.uninit(input.len())?, device.zeros(ours.len())?);
        let plan = self.cufft.plan::<T>(case.kind, case.shape, case.along)?;
        device.copy(&input, &mut copy)?;
        // SAFETY: the buffers have the shapes of the case.
        unsafe { plan.run(&mut copy, &mut theirs)? };
        let error = self.error(&ours, &theirs)?;
        let (mut is_right, mut spare) = (error <= T::ERROR, ours);

        let run = || case.run(device, &input);
        let time = self.time(TURNS, || run().map(drop))?;
        let profile = device.profile(|| run().map(drop))?;
        let mut swept = String::new();
        for (_, tuning) in tunings().into_iter().filter(|_| self.sweeps) {
            set_tuning(device, tuning);
            let agrees = self.error(&run()?, &theirs)? <= T::ERROR;
            let ratio = self.time(1, || run().map(drop))? / time;
            swept += &if agrees { format!(" {ratio:.2} |") } else { " WRONG |".into() };
            is_right &= agrees;
        }
        // SAFETY: as above.
        let peer = self.time(TURNS, || unsafe { Ok(plan.run(&mut input, &mut spare)?) })?;
        let floor = self.time(TURNS, || Ok(device.copy(&input, &mut copy)?))?;

        let launches = profile.spans().len();
        let (ratio, copies, verdict) =
            (time / peer, time / floor, if is_right { "" } else { " WRONG" });
        println!(
            " {time:5.0} | {peer:5.0} | {ratio:.2} | {copies:5.2} | {launches:2} | \
             {error:7.1e}{verdict} |{swept}"
        );
        if self.shows_passes {
            println!("{profile}");
        }
        Ok(Row { name: case.name::<T>(), target: case.target(), ratio, is_right })
    }

    /// Runs the chosen cases. One that ends in an error gives `None`.
    fn run<T: Precision>(&self) -> Vec<Option<Row>> {
        let is_chosen = |case: &Case| {
            let name = case.name::<T>();
            self.filters.is_empty() || self.filters.iter().any(|part| name.contains(part))
        };
        let measure = |case: Case| {
            print!("| {:<28} |", case.name::<T>());
            self.measure::<T>(case).inspect_err(|error| println!(" {error} |")).ok()
        };
        cases().into_iter().filter(is_chosen).map(measure).collect()
    }
}

fn print_header(titles: &[&str]) {
    println!("\n| {} |\n|---|{}", titles.join(" | "), "--:|".repeat(titles.len() - 1));
}

fn print_summary(rows: &[Option<Row>]) {
    print_header(&["Lengths", "Target", "Rows that meet it", "Geometric mean", "Worst ratio"]);
    for (at, (lengths, target)) in TARGETS.into_iter().enumerate() {
        let own = || rows.iter().flatten().filter(|row| row.target == at);
        let ratios: Vec<_> = own().map(|row| row.ratio).collect();
        let met = ratios.iter().filter(|&&ratio| ratio <= target).count();
        if let Some(Row { name, ratio, .. }) = own().max_by(|a, b| a.ratio.total_cmp(&b.ratio)) {
            let (count, mean) = (ratios.len(), geometric_mean(&ratios));
            println!(
                "| {lengths} | {target} | {met} of {count} | {mean:.2} | {ratio:.2} ({name}) |"
            );
        }
    }
}

fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |kind, along, lens: &[usize]| {
        cases.extend(lens.iter().map(|&len| {
            let other = (ELEMENTS + len / 2) / len;
            let shape = if along == Along::Columns { [len, other] } else { [other, len] };
            Case { kind, shape, along }
        }));
    };
    let powers: Vec<_> = (1..=ELEMENTS.ilog2()).map(|bits| 1 << bits).collect();
    add(Kind::Forward, Along::Rows, &powers);
    add(
        Kind::Forward,
        Along::Rows,
        &[27, 100, 1000, 3072, 6561, 10_000, 1_000_000, 3_usize.pow(15)],
    );
    add(
        Kind::Forward,
        Along::Rows,
        &[17, 37, 89, 97, 127, 1088, 1009, 4099, 8191, 10_007, 1_000_003, 16_777_213],
    );
    add(Kind::Forward, Along::Columns, &powers[..powers.len() - 2]);
    add(Kind::Forward, Along::Columns, &[3, 7, 1000, 6561, 1009, 8191]);
    add(Kind::Forward, Along::Both, &[64, 8192, 1 << 20, 10_000]);
    add(Kind::Inverse, Along::Rows, &[8192]);
    for kind in [Kind::RealForward, Kind::RealInverse] {
        add(kind, Along::Rows, &powers);
        add(kind, Along::Rows, &[1000, 6561]);
        add(kind, Along::Columns, &powers[..powers.len() - 2]);
        add(kind, Along::Both, &[8192]);
    }
    cases
}

fn main() -> Outcome {
    let (flags, filters): (Vec<_>, _) =
        std::env::args().skip(1).partition(|it| it.starts_with("--"));
    if let Some(flag) = flags.iter().find(|flag| !["--sweep", "--passes"].contains(&flag.as_str()))
    {
        return Err(format!("{flag} is neither --sweep nor --passes").into());
    }
    let has = |flag: &str| flags.iter().any(|it| it == flag);
    let device = Device::gpu(0)?;
    device.zeros::<u8>(1)?.to_vec()?;
    let cufft = Cufft::on(&device)?;
    let bench =
        Bench { device, cufft, filters, sweeps: has("--sweep"), shows_passes: has("--passes") };
    println!("{}", bench.device.info());
    let mut titles =
        vec!["Transform", "Ours, µs", "cuFFT, µs", "Ratio", "Over a copy", "Launches", "Error"];
    if bench.sweeps {
        println!("Each tuning's column has its time over the default's.");
        titles.extend(tunings().iter().map(|(name, _)| name));
    }
    print_header(&titles);
    let mut rows = bench.run::<f32>();
    rows.extend(bench.run::<f64>());
    print_summary(&rows);
    match rows.iter().filter(|row| row.as_ref().is_none_or(|row| !row.is_right)).count() {
        0 => Ok(()),
        failed => Err(format!("{failed} rows failed").into()),
    }
}
