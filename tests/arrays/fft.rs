//! Fourier transforms against `rustfft` in `f64`.

use crate::cases::{Twins, counting, is_gpu, refusal, rounds, same};
use kernel_algorithms::fft::{Fft, Kind, Tuning, set_tuning};
use kernel_array::fft::{Float, Norm, Signal, fftfreq, rfftfreq};
use kernel_array::ndarray::{self as host, arr1, arr2};
use kernel_array::prelude::*;
use kernel_array::{Complex, Error};
use kernel_runtime::Device;
use kernel_tests::{Outcome, on_both, on_gpu, seeded};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt};
use rustfft::{FftDirection, FftPlanner};
use std::fmt::Debug;

type C64 = Complex<f64>;

const KINDS: [Kind; 4] = [Kind::Forward, Kind::Inverse, Kind::RealForward, Kind::RealInverse];

trait Precision: Float + Signal<Real = Self> + Debug + Into<f64> {
    const EPSILON: f64;

    fn random(rng: &mut impl Rng) -> Self;
}

impl Precision for f32 {
    const EPSILON: f64 = f32::EPSILON as f64;

    fn random(rng: &mut impl Rng) -> Self {
        rng.random_range(-1.0..1.0)
    }
}

impl Precision for f64 {
    const EPSILON: f64 = f64::EPSILON;

    fn random(rng: &mut impl Rng) -> Self {
        rng.random_range(-1.0..1.0)
    }
}

fn random_complex<T: Precision>(rng: &mut impl Rng) -> Complex<T> {
    Complex::new(T::random(rng), T::random(rng))
}

fn widen<T: Precision>(z: Complex<T>) -> C64 {
    Complex::new(z.re.into(), z.im.into())
}

fn widen_real<T: Precision>(x: T) -> C64 {
    C64::from(x.into())
}

/// NumPy's transform of `len` points along `axis`. Real numbers are held as complex ones.
fn model(
    x: &host::ArrayD<C64>,
    kind: Kind,
    axis: usize,
    len: usize,
    norm: Norm,
) -> host::ArrayD<C64> {
    let is_inverse = matches!(kind, Kind::Inverse | Kind::RealInverse);
    let direction = if is_inverse { FftDirection::Inverse } else { FftDirection::Forward };
    let plan = FftPlanner::new().plan_fft(len, direction);
    let divisor = match norm {
        Norm::Ortho => (len as f64).sqrt(),
        _ if is_inverse == (norm == Norm::Backward) => len as f64,
        _ => 1.0,
    };
    let mut shape = x.shape().to_vec();
    shape[axis] = if kind == Kind::RealForward { len / 2 + 1 } else { len };
    let mut result = host::ArrayD::zeros(shape);
    for (from, to) in x.lanes(Axis(axis)).into_iter().zip(result.lanes_mut(Axis(axis))) {
        let given = |j: usize| from.get(j).copied().unwrap_or_default();
        let point = |j: usize| match kind {
            Kind::RealInverse if j == 0 || 2 * j == len => given(j).re.into(),
            Kind::RealInverse if 2 * j > len => given(len - j).conj(),
            _ => given(j),
        };
        let mut line: Vec<_> = (0..len).map(point).collect();
        plan.process(&mut line);
        to.into_iter().zip(line).for_each(|(to, z)| *to = z / divisor);
    }
    result
}

/// The relative error, which must grow no faster than the root of the logarithm of `points`.
#[track_caller]
fn close<T: Precision>(
    ours: &host::ArrayD<C64>,
    model: &host::ArrayD<C64>,
    points: usize,
    case: &str,
) {
    assert_eq!(ours.shape(), model.shape(), "{case}");
    let error: f64 = ours.iter().zip(model).map(|(a, b)| (a - b).norm_sqr()).sum();
    let size: f64 = model.iter().map(C64::norm_sqr).sum();
    // In `f64`, the model's own error is as large as ours.
    let factor = if T::EPSILON == f64::EPSILON { 3.0 } else { 1.5 };
    let bound = factor * T::EPSILON * (2.0 + (points as f64).log2()).sqrt();
    // A few results may all be small by chance.
    let size = if model.len() < 16 { size.max(points as f64) } else { size };
    assert!(error.sqrt() <= bound * size.sqrt(), "error {:e} for {case}", (error / size).sqrt());
}

#[derive(Debug)]
struct Case<'a> {
    kind: Kind,
    shape: &'a [usize],
    axis: usize,
    len: usize,
    norm: Norm,
}

impl Case<'_> {
    /// Transforms a random view of a random array.
    fn check<T: Precision>(&self, device: &Device, rng: &mut impl Rng) -> Outcome {
        let &Self { kind, shape, len, norm, .. } = self;
        let (axis, points) = (Axis(self.axis), Some(len));
        let is_real =
            kind == Kind::RealForward || kind != Kind::RealInverse && rng.random_ratio(1, 5);
        let complex =
            |result: Array<Complex<T>, IxDyn>| result.to_ndarray().map(|it| it.mapv(widen));
        let (input, ours, cut) = if is_real {
            let x = Twins::new(device, rng, shape, |rng| T::random(rng))?;
            let ours = match kind {
                Kind::Forward => x.view().fft_with(axis, points, norm)?,
                Kind::Inverse => x.view().ifft_with(axis, points, norm)?,
                _ => x.view().rfft_with(axis, points, norm)?,
            };
            (x.model().mapv(widen_real), complex(ours)?, x.cut)
        } else {
            let x = Twins::new(device, rng, shape, |rng| random_complex::<T>(rng))?;
            let ours = match kind {
                Kind::Forward => complex(x.view().fft_with(axis, points, norm)?)?,
                Kind::Inverse => complex(x.view().ifft_with(axis, points, norm)?)?,
                _ => x.view().irfft_with(axis, points, norm)?.to_ndarray()?.mapv(widen_real),
            };
            (x.model().mapv(widen), ours, x.cut)
        };
        let case = format!("{self:?} of {}, {cut:?}", size_of::<T>());
        close::<T>(&ours, &model(&input, kind, axis.0, len, norm), len, &case);
        Ok(())
    }
}

/// Checks transforms of `len` points, with `batch` as the other axes in a random order.
fn check_random(
    device: &Device,
    rng: &mut impl Rng,
    kind: Kind,
    len: usize,
    batch: &[usize],
) -> Outcome {
    let stored = match rng.random_range(0..8) {
        0 => rng.random_range(0..=len + 2),
        _ if kind == Kind::RealInverse => len / 2 + 1,
        _ => len,
    };
    let (mut shape, axis) = (batch.to_vec(), rng.random_range(0..=batch.len()));
    shape.shuffle(rng);
    shape.insert(axis, stored);
    let norm = *[Norm::Backward, Norm::Ortho, Norm::Forward].choose(rng).unwrap();
    let case = Case { kind, shape: &shape, axis, len, norm };
    if rng.random() { case.check::<f32>(device, rng) } else { case.check::<f64>(device, rng) }
}

/// Up to three axes, with at most `lines` elements in all.
fn batch(rng: &mut impl Rng, lines: usize) -> Vec<usize> {
    let mut left = lines.max(1);
    let axis = |_| {
        let len = rng.random_range(1..=left);
        left /= len;
        len
    };
    (0..3).map(axis).filter(|&len| len > 1).collect()
}

/// Tiles so small that a few hundred points take two passes, and a thousand three.
fn shrink_tiles(device: &Device) {
    let tiny = Tuning { max_tile_bytes: 1024, min_segment_bytes: 32, ..Tuning::default() };
    set_tuning(device, tiny);
}

/// The result of `work`, and how many FFT kernels it launched.
fn counted<R>(device: &Device, work: impl FnOnce() -> Result<R, Error>) -> Result<(R, u64), Error> {
    let mut result = None;
    let profile = device.profile(|| work().map(|it| result = Some(it)))?;
    let rows = profile.rows();
    let launches = rows.iter().filter(|row| row.name.starts_with("fft")).map(|row| row.count);
    Ok((result.expect("the work ran"), launches.sum()))
}

fn launches(device: &Device, len: usize) -> Result<u64, Error> {
    let x = Array1::<Complex<f32>>::zeros(device, len)?;
    Ok(counted(device, || x.fft(Axis(0)))?.1)
}

/// Checks both real transforms of `rows` of `len` points, which must each take `passes` launches.
fn check_real_rows<T: Precision>(
    device: &Device,
    rng: &mut impl Rng,
    [rows, len]: [usize; 2],
    passes: u64,
) -> Outcome {
    let case = format!("{rows} rows of {len} of {}", size_of::<T>());
    let signal = host::ArrayD::from_shape_simple_fn(&[rows, len][..], || T::random(rng));
    let x = Array::from_ndarray(device, &signal)?;
    let (ours, forward) = counted(device, || x.rfft(Axis(1)))?;
    let expected = model(&signal.mapv(widen_real), Kind::RealForward, 1, len, Norm::Backward);
    close::<T>(&ours.to_ndarray()?.mapv(widen), &expected, len, &case);

    let spectrum = host::ArrayD::from_shape_simple_fn(ours.shape(), || random_complex::<T>(rng));
    let x = Array::from_ndarray(device, &spectrum)?;
    let (ours, inverse) = counted(device, || x.irfft(Axis(1)))?;
    let expected = model(&spectrum.mapv(widen), Kind::RealInverse, 1, len, Norm::Backward);
    close::<T>(&ours.to_ndarray()?.mapv(widen_real), &expected, len, &case);
    assert_eq!([forward, inverse], [passes; 2], "{case}");
    Ok(())
}

on_both! {
    fn every_short_length_matches_rustfft(device) {
        let (mut rng, points) = (seeded(1), if is_gpu(device) { 2500 } else { 150 });
        for len in 1..=if is_gpu(device) { 600 } else { 40 } {
            for kind in KINDS {
                let batch = batch(&mut rng, points / len);
                check_random(device, &mut rng, kind, len, &batch)?;
            }
        }
    }

    fn short_columns_match_rustfft(device) {
        let mut rng = seeded(15);
        for (len, kind) in (2..=8).chain([16, 32]).flat_map(|len| KINDS.map(|kind| (len, kind))) {
            for _ in 0..rounds(device, 1) {
                let width = rng.random_range(128..140);
                let stored = if rng.random_ratio(1, 4) { rng.random_range(1..=len + 1) } else { len };
                let shape = [rng.random_range(1..3), stored, width];
                let x = host::ArrayD::from_shape_simple_fn(&shape[..], || random_complex::<f32>(&mut rng));
                let (array, axis, norm) = (Array::from_ndarray(device, &x)?, Axis(1), Norm::Ortho);
                let (input, ours) = match kind {
                    Kind::Forward => (x.mapv(widen), array.fft_with(axis, Some(len), norm)?.to_ndarray()?.mapv(widen)),
                    Kind::Inverse => (x.mapv(widen), array.ifft_with(axis, Some(len), norm)?.to_ndarray()?.mapv(widen)),
                    Kind::RealInverse => (x.mapv(widen), array.irfft_with(axis, Some(len), norm)?.to_ndarray()?.mapv(widen_real)),
                    _ => {
                        let x = x.mapv(|z| z.re);
                        let ours = Array::from_ndarray(device, &x)?.rfft_with(axis, Some(len), norm)?;
                        (x.mapv(widen_real), ours.to_ndarray()?.mapv(widen))
                    }
                };
                close::<f32>(&ours, &model(&input, kind, 1, len, norm), len, &format!("{kind:?} of {len}, {shape:?}"));
                check_random(device, &mut rng, kind, len, &[width])?;
            }
        }
    }

    fn lengths_with_several_stages_match_rustfft(device) {
        let mut rng = seeded(2);
        for len in [64, 128, 256, 512, 1024, 2048, 4096, 89, 97, 143, 243, 251, 323, 343, 720, 1000, 1088] {
            for round in 0..rounds(device, 2) {
                let batch = batch(&mut rng, if is_gpu(device) { 100_000 } else { 600 } / len);
                check_random(device, &mut rng, KINDS[(len + round * 3) % 4], len, &batch)?;
            }
        }
    }

    fn a_last_stage_of_radix_two_serves_every_kind(device) {
        let mut rng = seeded(12);
        for (kind, len) in KINDS.into_iter().flat_map(|kind| [(kind, 512), (kind, 1024)]) {
            let stored = if kind == Kind::RealInverse { len / 2 + 1 } else { len };
            for (shape, axis) in [([3, stored], 1), ([stored, 3], 0)] {
                Case { kind, shape: &shape, axis, len, norm: Norm::Ortho }.check::<f32>(device, &mut rng)?;
            }
        }
    }

    fn unsliced_rows_and_columns_match_rustfft(device) {
        // So short a distance makes even these inputs prefetch.
        set_tuning(device, Tuning { prefetch_bytes: 1024, ..Tuning::default() });
        let mut rng = seeded(10);
        for (len, lines) in [(4, 300), (17, 70), (37, 9), (64, 37), (97, 3), (256, 5), (1024, 2)] {
            let lines = if is_gpu(device) { 9 * lines } else { lines };
            for (shape, axis) in [([lines, len], 1), ([len, lines], 0)] {
                let x = host::ArrayD::from_shape_simple_fn(&shape[..], || f32::random(&mut rng));
                let (input, x) = (x.mapv(widen_real), Array::from_ndarray(device, &x)?);
                let (half, whole) = (x.rfft(Axis(axis))?, x.fft(Axis(axis))?);
                let back = half.irfft_with(Axis(axis), Some(len), Norm::Backward)?;
                let case = format!("{shape:?}");
                let expected = model(&input, Kind::RealForward, axis, len, Norm::Backward);
                close::<f32>(&half.to_ndarray()?.mapv(widen), &expected, len, &case);
                close::<f32>(&back.to_ndarray()?.mapv(widen_real), &input, len * len, &case);
                close::<f32>(&whole.ifft(Axis(axis))?.to_ndarray()?.mapv(widen), &input, len * len, &case);
            }
        }
    }

    fn several_passes_match_rustfft(device) {
        shrink_tiles(device);
        let counts = [128, 256, 2048, 131].map(|len| launches(device, len).unwrap());
        assert_eq!(counts, [1, 2, 3, 10]);
        let mut rng = seeded(3);
        for len in [256, 1024, 2048, 195, 600, 1125, 131, 194, 17 * 19] {
            for kind in KINDS.repeat(rounds(device, 1)) {
                let batch = batch(&mut rng, if is_gpu(device) { 20_000 } else { 600 } / len);
                check_random(device, &mut rng, kind, len, &batch)?;
            }
        }
    }

    fn long_real_rows_take_no_pass_to_unfold(device) {
        let mut rng = seeded(13);
        let tiles_of = |max_tile_bytes| Tuning { max_tile_bytes, min_segment_bytes: 16, ..Tuning::default() };
        set_tuning(device, tiles_of(1024));
        check_real_rows::<f32>(device, &mut rng, [1, 1 << 16], 3)?;
        set_tuning(device, tiles_of(4096));
        check_real_rows::<f32>(device, &mut rng, [3, 2048], 2)?;
        check_real_rows::<f64>(device, &mut rng, [1, 4096], 2)?;
        for kind in [Kind::RealForward, Kind::RealInverse].repeat(rounds(device, 4)) {
            let batch = batch(&mut rng, if is_gpu(device) { 12 } else { 2 });
            check_random(device, &mut rng, kind, 2048, &batch)?;
        }
        let short = host::Array2::from_shape_simple_fn((2, 1001), || f32::random(&mut rng)).into_dyn();
        let padded = Array::from_ndarray(device, &short)?.rfft_with(Axis(1), Some(2048), Norm::Ortho)?;
        let expected = model(&short.mapv(widen_real), Kind::RealForward, 1, 2048, Norm::Ortho);
        close::<f32>(&padded.to_ndarray()?.mapv(widen), &expected, 2048, "padded");
    }

    fn a_large_prime_factor_gets_a_pass_of_its_own(device) {
        set_tuning(device, Tuning { max_tile_bytes: 4096, min_segment_bytes: 16, ..Tuning::default() });
        assert_eq!(launches(device, 97 * 3)?, 2);
        let mut rng = seeded(4);
        for kind in KINDS {
            check_random(device, &mut rng, kind, 97 * 3, &[2])?;
        }
    }

    fn several_axes_match_one_after_another(device) {
        let mut rng = seeded(5);
        for _ in 0..rounds(device, 8) {
            let shape: Vec<_> = (0..3).map(|_| rng.random_range(2..8)).collect();
            let mut axes = [Axis(0), Axis(1), Axis(2)];
            axes.shuffle(&mut rng);
            let axes = &axes[..rng.random_range(1..=3)];
            let lens: Vec<_> = axes.iter().map(|_| rng.random_range(1..10)).collect();
            let x = Twins::new(device, &mut rng, &shape, f32::random)?;
            let mut expected = x.model().mapv(widen_real);
            let mut kind = Kind::RealForward;
            for (axis, &len) in axes.iter().zip(&lens).rev() {
                (expected, kind) = (model(&expected, kind, axis.0, len, Norm::Ortho), Kind::Forward);
            }
            let spectrum = x.view().rfftn_with(axes, Some(&lens), Norm::Ortho)?;
            close::<f32>(&spectrum.to_ndarray()?.mapv(widen), &expected, 1000, "rfftn");

            for (at, (axis, &len)) in axes.iter().zip(&lens).enumerate() {
                let kind = if at + 1 == axes.len() { Kind::RealInverse } else { Kind::Inverse };
                expected = model(&expected, kind, axis.0, len, Norm::Backward);
            }
            let back = spectrum.irfftn_with(axes, Some(&lens), Norm::Backward)?;
            close::<f32>(&back.to_ndarray()?.mapv(widen_real), &expected, 1000, "irfftn");
        }
    }

    fn the_short_forms_have_numpys_defaults(device) {
        let x = Twins::new(device, &mut seeded(6), &[2, 3, 4], f64::random)?;
        let (view, input) = (x.view(), x.model().mapv(widen_real));
        let rows = model(&input, Kind::Forward, 2, 4, Norm::Backward);
        let planes = model(&rows, Kind::Forward, 1, 3, Norm::Backward);
        let whole = model(&planes, Kind::Forward, 0, 2, Norm::Backward);
        for (ours, expected) in [
            (view.fft(Axis(2))?, &rows),
            (view.fft2()?, &planes),
            (view.fftn(..)?, &whole),
            (view.fft2()?.ifft(Axis(1))?, &rows),
            (view.fft2()?.ifft2()?, &input),
            (view.fftn(..)?.ifftn((Axis(0), Axis(1)))?, &rows),
        ] {
            close::<f64>(&ours.to_ndarray()?, expected, 1000, "complex");
        }
        assert_eq!(view.rfft2()?.shape(), [2, 3, 3]);
        for back in [view.rfft(Axis(2))?.irfft(Axis(2))?, view.rfft2()?.irfft2()?, view.rfftn(..)?.irfftn(..)?] {
            close::<f64>(&back.to_ndarray()?.mapv(widen_real), &input, 1000, "real");
        }
    }

    fn broadcast_and_misaligned_views_are_transformed(device) {
        shrink_tiles(device);
        let mut rng = seeded(7);
        for len in [12, 64, 256, 131] {
            let numbers = Vec::from_iter((0..2 * len + 1).map(|_| f32::random(&mut rng)));
            let all = Array::from_shape_slice(device, numbers.len(), &numbers)?;
            let line = all.slice(s![1..]).reinterpret::<Complex<f32>>()?;
            let repeated = line.broadcast(IxDyn(&[3, len]))?;
            let input = repeated.to_ndarray()?.mapv(widen);
            for (axis, len) in [(0, 3), (1, len)] {
                let ours = repeated.fft(Axis(axis))?;
                assert!(ours.is_standard_layout());
                let expected = model(&input, Kind::Forward, axis, len, Norm::Backward);
                close::<f32>(&ours.to_ndarray()?.mapv(widen), &expected, len, "broadcast");
            }
        }
    }

    fn a_nan_spoils_only_its_own_line(device) {
        shrink_tiles(device);
        for len in [6, 64, 19, 256, 131] {
            for axis in [0, 1] {
                let mut x = host::Array2::from_elem((3, len), 1.0_f32);
                x[[1, len / 2]] = f32::NAN;
                let x = if axis == 1 { x } else { x.t().as_standard_layout().into_owned() };
                let x = Array::from_ndarray(device, &x)?;
                for spectrum in [x.fft(Axis(axis))?, x.rfft(Axis(axis))?] {
                    for (at, line) in spectrum.to_ndarray()?.lanes(Axis(axis)).into_iter().enumerate() {
                        assert!(line.iter().all(|z| z.is_nan() == (at == 1)), "{len}: {line}");
                    }
                }
            }
        }
    }

    fn irfft_ignores_the_imaginary_parts_that_must_be_zero(device) {
        shrink_tiles(device);
        for len in [8, 9, 512, 2048, 195] {
            let mut spectrum = vec![Complex::new(0.0, 0.0); len / 2 + 1];
            spectrum[len / 2].im = if len % 2 == 0 { f32::NAN } else { 0.0 };
            spectrum[0] = Complex::new(1.0, f32::NAN);
            let spectrum = Array::from_shape_slice(device, spectrum.len(), &spectrum)?;
            let signal = spectrum.irfft_with(Axis(0), Some(len), Norm::Forward)?.to_vec()?;
            assert!(signal.iter().all(|x| (x - 1.0).abs() < 1e-6), "{signal:?}");
        }
    }

    fn empty_batches_and_empty_padded_lines_work(device) {
        let empty = Array2::<f32>::zeros(device, (0, 6))?;
        assert_eq!(empty.rfft(Axis(1))?.shape(), [0, 4]);
        let padded = empty.fft_with(Axis(0), Some(2), Norm::Backward)?;
        assert_eq!(padded.to_vec()?, [Complex::new(0.0, 0.0); 12]);
    }

    fn a_graph_replays_transforms_of_new_data(device) {
        let (mut x, mut result) = (Array1::<f32>::zeros(device, 38)?, None);
        let graph = device.record(|_| {
            result = Some(x.rfft(Axis(0))?.irfft(Axis(0))?);
            Ok::<_, Error>(())
        })?;
        for value in [1.0, -3.0] {
            device.fill(&mut x.as_slice_mut().unwrap(), value)?;
            device.replay(&graph)?;
            let back = result.as_ref().unwrap().to_vec()?;
            assert!(back.iter().all(|x| (x - value).abs() < 1e-5), "{back:?}");
        }
    }

    fn shifts_and_frequencies_are_numpys(device) {
        let a = counting(device, (2, 3));
        same(&a.fftshift(..)?, &arr2(&[[5, 3, 4], [2, 0, 1]]));
        same(&a.t().ifftshift(Axis(0))?, &arr2(&[[1, 4], [2, 5], [0, 3]]));
        same(&a.fftshift(..)?.ifftshift(..)?, &a.to_ndarray()?);
        assert_eq!(counting(device, (0, 3)).fftshift(..)?.shape(), [0, 3]);
        same(&fftfreq::<f32>(device, 4, 0.5)?, &arr1(&[0.0, 0.5, -1.0, -0.5]));
        same(&fftfreq::<f32>(device, 5, 0.2)?, &arr1(&[0.0, 1.0, 2.0, -2.0, -1.0]));
        same(&rfftfreq::<f32>(device, 4, 0.5)?, &arr1(&[0.0, 0.5, 1.0]));
    }
}

on_gpu! {
    fn long_transforms_match_rustfft(device) {
        let smooth = [6561, 10_000, 13_122, 15_625, 59_049, 1_000_000, 3 << 16, 17 << 12];
        let rough = [1009, 4099, 8191, 10_007, 65_537, 131 * 1013, 100_003];
        // An unoptimised model takes seconds for the longest, so each case has a thread.
        std::thread::scope(|scope| {
            for len in (13..=20).map(|bits| 1 << bits).chain(smooth).chain(rough) {
                for kind in KINDS {
                    scope.spawn(move || {
                        let mut rng = seeded(4 * len as u64 + kind as u64);
                        let batch = batch(&mut rng, (1 << 17) / len);
                        check_random(device, &mut rng, kind, len, &batch).unwrap();
                    });
                }
            }
        });
    }

    fn long_real_rows_match_rustfft(device) {
        let mut rng = seeded(14);
        for (shape, passes) in [([3, 1 << 16], 2), ([2, 1 << 19], 2), ([1, 1 << 22], 3)] {
            check_real_rows::<f32>(device, &mut rng, shape, passes)?;
            check_real_rows::<f64>(device, &mut rng, shape, passes)?;
        }
    }

    fn the_largest_tiles_and_three_passes_match_rustfft(device) {
        let mut rng = seeded(9);
        for (shape, axis) in [([2048, 40], 0), ([1728, 40], 0), ([3, 8192], 1), ([3, 16_384], 1), ([1 << 23, 1], 0)] {
            let case = Case { kind: Kind::Forward, shape: &shape, axis, len: shape[axis], norm: Norm::Ortho };
            case.check::<f32>(device, &mut rng)?;
            case.check::<f64>(device, &mut rng)?;
        }
    }
}

#[test]
fn the_result_keeps_the_order_of_the_axes() -> Outcome {
    let x = Array3::<f32>::zeros(&Device::simulator(), (2, 1, 4))?;
    assert!(x.rfft(Axis(2))?.is_standard_layout());
    assert!(x.fft_with(Axis(1), Some(3), Norm::Backward)?.is_standard_layout());
    assert!(x.t().rfft(Axis(0))?.t().is_standard_layout());
    Ok(())
}

#[test]
fn bad_arguments_are_refused() -> Outcome {
    let device = &Device::simulator();
    let x = Array1::<Complex<f32>>::zeros(device, 1)?;
    let on_buffers = |fft: Fft, input: usize, output: usize| {
        let (input, mut output) = (device.zeros::<f32>(input)?, device.zeros(output)?);
        Ok(fft.run(device, &input, &mut output)?)
    };
    let four = Fft::new(Kind::Forward, &[4], 0);
    for (message, cause) in [
        (refusal(x.fft(Axis(1))), "has no axis 1"),
        (refusal(x.fft2()), "at least two axes"),
        (refusal(x.fftn([])), "at least one axis"),
        (refusal(x.irfft(Axis(0))), "of shape [1] has 0"),
        (refusal(x.fft_with(Axis(0), Some(usize::MAX), Norm::Ortho)), "1 to 4294967296 points"),
        (refusal(x.fftn_with(.., Some(&[1, 2]), Norm::Ortho)), "as many lengths"),
        (refusal(x.fftshift(Axis(1))), "has no axis 1"),
        (refusal(fftfreq::<f32>(device, 0, 1.0)), "not zero"),
        (refusal(on_buffers(four, 7, 8)), "`input` has 7 numbers"),
        (refusal(on_buffers(four, 8, 9)), "`output` has 9 elements"),
        (refusal(on_buffers(four.with_strides(&[isize::MIN]), 8, 8)), "`input` has 8 numbers"),
        (refusal(on_buffers(four.with_strides(&[]), 8, 8)), "`strides` has 0"),
    ] {
        assert!(message.contains(cause), "{message}");
    }
    Ok(())
}
