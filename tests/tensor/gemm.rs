//! GEMM against `f64`, on random data.

use kernel_algorithms::gemm::{Matrix, Scalar, gemm, gemm_with};
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, Simulator, Slice, SliceMut, bf16, f16};
use kernel_tests::{Outcome, on_both, on_gpu, seeded};
use rand::RngExt;

trait Float: Scalar + Into<f64> {
    /// Half the gap between 1 and the next number.
    const ROUNDING: f64;

    fn near(value: f32) -> Self;
}

macro_rules! floats {
    ($($type:ty, $bits:literal, $near:expr;)*) => {$(
        impl Float for $type {
            const ROUNDING: f64 = 1.0 / (1 << $bits) as f64;

            fn near(value: f32) -> Self {
                $near(value)
            }
        }
    )*};
}
floats!(f32, 24, f32::from; bf16, 8, bf16::from_f32; f16, 11, f16::from_f32;);

#[derive(Clone, Copy, Debug)]
struct Case {
    size: [usize; 3],
    alpha: f32,
    beta: f32,
    /// The elements between rows, and before the first.
    gap: usize,
    start: usize,
}

const fn case(size: [usize; 3], alpha: f32, beta: f32, gap: usize, start: usize) -> Case {
    Case { size, alpha, beta, gap, start }
}

/// Random rows, with NaN around them.
fn random<T: Float>(
    seed: u64,
    [rows, columns]: [usize; 2],
    Case { gap, start, .. }: Case,
) -> Vec<T> {
    let (mut rng, mut all) =
        (seeded(seed), vec![T::near(f32::NAN); start + rows * (columns + gap)]);
    for row in all[start..].chunks_mut((columns + gap).max(1)) {
        row[..columns].fill_with(|| T::near(rng.random_range(-1.0..1.0)));
    }
    all
}

/// `launch` gets the three as they are stored, and must apply `epilogue`.
fn check<T: Float, O: Float>(
    device: &Device,
    case @ Case { size: [m, n, k], alpha, beta, gap, start }: Case,
    [ta, tb]: [bool; 2],
    launch: impl FnOnce([Matrix<&Slice<'_, T>>; 2], Matrix<&mut SliceMut<'_, O>>) -> Result<(), Error>,
    epilogue: impl Fn(f64, usize, usize) -> f64,
) -> Outcome {
    let shapes = [if ta { [k, m] } else { [m, k] }, if tb { [n, k] } else { [k, n] }];
    let (a, b, mut old) = (
        random::<T>(1, shapes[0], case),
        random::<T>(2, shapes[1], case),
        random::<O>(3, [m, n], case),
    );
    if beta == 0.0 {
        old.fill(O::near(f32::NAN));
    }
    let (buffers, mut c) = ([device.upload(&a)?, device.upload(&b)?], device.upload(&old)?);
    let slices = buffers.each_ref().map(|buffer| buffer.slice(start..));
    let factors = [0, 1].map(|at| {
        Matrix::new(&slices[at], shapes[at][0], shapes[at][1]).with_stride(shapes[at][1] + gap)
    });
    launch(factors, Matrix::new(&mut c.slice_mut(start..), m, n).with_stride(n + gap))?;

    let lines = |all: &[T], count: usize, straight: bool| -> Vec<Vec<f64>> {
        let at = |line, step| {
            if straight { line * (k + gap) + step } else { step * (count + gap) + line }
        };
        (0..count)
            .map(|line| (0..k).map(|step| all[start + at(line, step)].into()).collect())
            .collect()
    };
    let (rows, columns) = (lines(&a, m, !ta), lines(&b, n, tb));
    // A large result is sampled. A prime step meets every position in a tile.
    let step = if m * n * k > 1 << 23 { 211 } else { 1 };
    for (at, found) in c.to_vec()?.into_iter().enumerate() {
        let (found, old): (f64, f64) = (found.into(), old[at].into());
        let place = at.checked_sub(start).map(|at| (at / (n + gap), at % (n + gap)));
        let Some((row, column)) = place.filter(|place| place.1 < n) else {
            assert!(found.is_nan(), "element {at} is outside the result of {case:?}");
            continue;
        };
        assert!(found.is_finite(), "({row}, {column}) is {found} in {case:?}");
        if at % step == 0 {
            let sum: f64 = rows[row].iter().zip(&columns[column]).map(|(a, b)| a * b).sum();
            let kept = if beta == 0.0 { 0.0 } else { f64::from(beta) * old };
            let expected = epilogue(f64::from(alpha) * sum + kept, row, column);
            let allowed = O::ROUNDING * expected.abs() + 2e-7 * (k + 8) as f64;
            assert!(
                (found - expected).abs() <= allowed,
                "({row}, {column}) is {found}, not {expected}, in {case:?}"
            );
        }
    }
    Ok(())
}

/// One function for each instance. Between them, each path meets each transpose.
macro_rules! products {
    ($($name:ident: $input:ty => $output:ty, $(.$ta:ident())?, $(.$tb:ident())?;)*) => {$(
        fn $name(device: &Device, case: Case) -> Outcome {
            let flags = [stringify!($($ta)?), stringify!($($tb)?)].map(|text| !text.is_empty());
            check::<$input, $output>(
                device,
                case,
                flags,
                |[a, b], c| gemm(device, case.alpha, a$(.$ta())?, b$(.$tb())?, case.beta, c),
                |value, _, _| value,
            )
        }
    )*};
}

products! {
    singles: f32 => f32, , .t();
    singles_transposed: f32 => f32, .t(), ;
    halves: f16 => f16, , .t();
    halves_transposed: f16 => f32, .t(), ;
}

/// With a residual, and a bias that has `missing` columns too few.
fn fused_with(device: &Device, case: Case, missing: usize) -> Outcome {
    let [m, n, _] = case.size;
    let bias = Vec::from_iter((0..n - missing).map(|at| (at % 7) as f32 - 3.0));
    let residual = Vec::from_iter((0..m * n).map(|at| (at % 5) as u8));
    let extra = (&device.upload(&bias)?, &device.upload(&residual)?);
    check::<bf16, bf16>(
        device,
        case,
        [false; 2],
        |[a, b], c| {
            gemm_with(
                device,
                case.alpha,
                a,
                b,
                case.beta,
                c,
                extra,
                move |x, row, column, extra| {
                    let (bias, residual) = extra;
                    (x + bias[column] + f32::from(residual[row * n + column]))
                        .max(-((row % 4) as f32))
                },
            )
        },
        |x, row, column| {
            let added = f64::from(bias[column]) + f64::from(residual[row * n + column]);
            (x + added).max(-((row % 4) as f64))
        },
    )
}

fn fused(device: &Device, case: Case) -> Outcome {
    fused_with(device, case, 0)
}

const HALVES: [fn(&Device, Case) -> Outcome; 3] = [fused, halves, halves_transposed];
const SINGLES: [fn(&Device, Case) -> Outcome; 2] = [singles, singles_transposed];

const SMALL: [Case; 5] = [
    case([1, 1, 1], 1.0, 0.0, 0, 0),
    case([19, 37, 13], -0.5, 2.0, 0, 0),
    case([8, 16, 24], 1.0, 0.0, 3, 1),
    case([3, 5, 0], 1.0, 0.5, 0, 0),
    case([0, 5, 3], 1.0, 0.0, 0, 0),
];

on_both! {
    fn any_small_shape(device) {
        for product in HALVES.into_iter().chain(SINGLES) {
            SMALL.into_iter().try_for_each(|case| product(device, case))?;
        }
    }

    fn whole_and_partial_tiles(device) {
        fused(device, case([136, 264, 24], 1.0, 0.0, 8, 8))?;
        halves_transposed(device, case([16, 256, 72], 0.5, -1.0, 0, 0))?;
        singles(device, case([130, 132, 20], 2.0, 1.0, 4, 4))?;
    }

    fn the_ring_of_stages_wraps(device) {
        fused(device, case([8, 8, 330], 1.0, 0.0, 0, 0))?;
    }

    fn a_panic_in_the_epilogue_is_an_error(device) {
        let mut sizes = vec![[16, 256, 8], [5, 9, 8]];
        sizes.extend(device.info().ordinal.map(|_| [4096, 3072, 512]));
        for size in sizes {
            let error = fused_with(device, case(size, 1.0, 0.0, 0, 0), 1).unwrap_err().to_string();
            let text = format!("the len is {0} but the index is {0}", size[1] - 1);
            assert!(error.contains(&text) && error.contains(file!()), "{error}");
        }
        fused(device, SMALL[1])?;
    }

    fn zero_alpha_leaves_the_factors_out(device) {
        let (a, mut c) = (device.filled(16, f32::NAN)?, device.filled(16, 3.0_f32)?);
        gemm(device, 0.0, Matrix::new(&a, 4, 4), Matrix::new(&a, 4, 4).t(), 2.0, Matrix::new(&mut c, 4, 4))?;
        assert_eq!(c.to_vec()?, [6.0; 16]);
    }

    /// Hopper's kernel starts before the one ahead has ended, and must still see all its results.
    fn each_product_waits_for_the_last(device) {
        // The odd size needs padded copies, which a graph must keep.
        for n in if device.info().ordinal.is_some() { &[1024, 515][..] } else { &[7] }.iter().copied() {
            let matrix = |value: &dyn Fn(usize, usize) -> usize| {
                Vec::from_iter((0..n * n).map(|at| f16::from_f32(value(at / n, at % n) as f32)))
            };
            let rotation = device.upload(&matrix(&|row, column| usize::from(column == (row + 1) % n)))?;
            let (mut x, mut y) = (device.upload(&matrix(&|_, column| column))?, device.zeros(n * n)?);
            let rotate = |stream: &Stream, from: &Buffer<f16>, to: &mut Buffer<f16>| {
                let by = Matrix::new(&rotation, n, n).t();
                gemm(stream, 1.0, Matrix::new(from, n, n), by, 0.0, Matrix::new(to, n, n))
            };
            let mut twice = |stream: &Stream| rotate(stream, &x, &mut y).and_then(|()| rotate(stream, &y, &mut x));
            twice(device)?;
            let graph = device.record(&mut twice)?;
            device.replay(&graph)?;
            device.replay(&graph)?;
            assert!(x.to_vec()? == matrix(&|_, column| (column + 6) % n), "size {n}");
        }
    }

    fn bad_shapes_are_refused(device) {
        let (x, mut c) = (device.zeros::<f32>(12)?, device.zeros::<f32>(9)?);
        for (a, text) in [
            (Matrix::new(&x, 3, 3), "can't multiply 3×3 by 4×3 into 3×3"),
            (Matrix::new(&x, 4, 4), "its buffer has 12 elements, but it must have at least 16"),
            (Matrix::new(&x, 3, 4).with_stride(3), "stride of 3 must be at least the length of a row"),
            (Matrix::new(&x, 3, 4).with_stride(usize::MAX), "its buffer has 12"),
            (Matrix::new(&x, usize::MAX, 0), "must have at most"),
        ] {
            match gemm(device, 1.0, a, Matrix::new(&x, 3, 4).t(), 0.0, Matrix::new(&mut c, 3, 3)) {
                Err(Error::Invalid(why)) => assert!(why.contains(text), "{why}"),
                other => panic!("{a:?} gave {other:?}"),
            }
        }
    }
}

on_gpu! {
    fn large_shapes(device) {
        let cases = [
            case([2304, 2560, 328], 1.0, 0.0, 0, 0),
            case([777, 1031, 515], 0.5, -1.0, 0, 0),
            case([520, 776, 1000], 1.0, 0.25, 8, 0),
            // A result that TMA can't reach sends Hopper down the path of sm_80.
            case([300, 520, 456], 1.0, 0.0, 0, 1),
        ];
        for product in HALVES.into_iter().chain(SINGLES) {
            cases.into_iter().try_for_each(|case| product(device, case))?;
        }
    }
}

#[test]
fn older_and_newer_gpus_take_other_paths() -> Outcome {
    for (arch, size) in [(75, [35, 70, 20]), (86, [70, 40, 200]), (120, [5, 130, 9])] {
        let device = Simulator::new().arch(arch).build()?;
        HALVES.into_iter().try_for_each(|product| product(&device, case(size, 0.5, 1.0, 0, 0)))?;
    }
    Ok(())
}

#[test]
fn a_cluster_takes_one_square_after_another() -> Outcome {
    // The second tile ends after three subtiles, so the next must not count on a fourth TMA store.
    let device = Simulator::new().seed(1).build()?;
    fused(&device, case([272, 456, 8], 1.0, 0.0, 0, 0))?;
    halves_transposed(&device, case([16, 520, 8], 1.0, 0.0, 0, 0))
}
