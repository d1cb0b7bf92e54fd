//! GEMM against `f64`, on random data.

mod reference;

use kernel_algorithms::gemm::{Matrix, gemm, gemm_scaled, gemm_with};
use kernel_algorithms::tuning::{Kernel, Plan, ThinPolicy, TiledPolicy, gemm_planned};
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, F8E4M3, Simulator, bf16, f16};
use kernel_tests::{Outcome, on_both, on_gpu, seeded};
use rand::RngExt;
use reference::{Batch, Case, case, check};

/// One function for each instance. Between them, each kernel meets each transpose.
macro_rules! products {
    ($($name:ident: $input:ty => $output:ty, $(.$ta:ident())?, $(.$tb:ident())?;)*) => {$(
        fn $name(device: &Device, case @ Case { plan, alpha, beta, .. }: Case) -> Outcome {
            let flags = [stringify!($($ta)?), stringify!($($tb)?)].map(|text| !text.is_empty());
            check::<$input, $output>(
                device,
                case,
                flags,
                |[a, b], c| gemm_planned(device, plan, alpha.into(), a$(.$ta())?, b$(.$tb())?, beta.into(), c),
                |value, _, _| value,
            )
        }
    )*};
}

products! {
    doubles: f64 => f64, , .t();
    doubles_transposed: f64 => f64, .t(), ;
    singles: f32 => f32, , .t();
    singles_transposed: f32 => f32, .t(), ;
    halves: f16 => f16, , .t();
    halves_transposed: f16 => f32, .t(), ;
    bytes: F8E4M3 => f32, , .t();
    bytes_transposed: F8E4M3 => f32, .t(), ;
}

/// With a residual, and a bias that has `missing` columns too few.
fn fused_with(device: &Device, case: Case, missing: usize) -> Outcome {
    let [m, n] = [case.batch.count * case.size[0], case.size[1]];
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

type Product = fn(&Device, Case) -> Outcome;

const HALVES: [Product; 3] = [fused, halves, halves_transposed];
const OTHERS: [Product; 6] =
    [singles, singles_transposed, doubles, doubles_transposed, bytes, bytes_transposed];

const fn plan(kernel: Kernel, splits: u32) -> Option<Plan> {
    Some(Plan { kernel, splits })
}

const fn tiled(tile: [u32; 2], cluster: u32, stages: u32) -> Kernel {
    Kernel::Tiled(TiledPolicy { tile, cluster, stages })
}

/// Shapes, alignments and batches that nobody chose, with about `work` multiplications at most.
fn random_case(seed: u64, work: f32) -> Case {
    let mut rng = seeded(seed);
    let (count, unit) =
        ([1, 1, 2, 3, 7][rng.random_range(0..5)], [1, 16, 16][rng.random_range(0..3)]);
    let shares = [(); 3].map(|()| rng.random_range(0.0..1.0_f32).powi(2));
    let total = shares.iter().sum::<f32>().max(0.8);
    let size =
        shares.map(|share| match (work / count as f32).powf(share / total).min(1e5) as usize {
            few @ ..9 => few,
            many => many.next_multiple_of(unit),
        });
    let [gap, start] = [(); 2].map(|()| unit * rng.random_range(0..3));
    let batch = Batch {
        count,
        is_shared: [rng.random_bool(0.3), rng.random_bool(0.3)],
        is_side_by_side: rng.random(),
    };
    Case {
        batch,
        ..case(size, rng.random_range(-1.0..1.0), [0.0, 0.5][rng.random_range(0..2)], gap, start)
    }
}

fn random_shapes(device: &Device, products: &[Product]) -> Outcome {
    let (seeds, work) = if device.info().ordinal.is_some() { (25, 2e6) } else { (3, 2e4) };
    for (at, product) in (0..).zip(products) {
        (0..seeds).try_for_each(|seed| product(device, random_case(100 * at + seed, work)))?;
    }
    Ok(())
}

const SMALL: [Case; 5] = [
    case([1, 1, 1], 1.0, 0.0, 0, 0),
    case([19, 37, 13], -0.5, 2.0, 0, 0),
    case([8, 16, 24], 1.0, 0.0, 3, 1),
    case([3, 5, 0], 1.0, 0.5, 0, 0),
    case([0, 5, 3], 1.0, 0.0, 0, 0),
];

on_both! {
    fn any_small_shape(device) {
        for product in HALVES.into_iter().chain(OTHERS) {
            SMALL.into_iter().try_for_each(|case| product(device, case))?;
        }
    }

    fn halves_of_any_random_shape(device) {
        random_shapes(device, &HALVES)?;
    }

    fn other_types_of_any_random_shape(device) {
        random_shapes(device, &OTHERS)?;
    }

    fn whole_and_partial_tiles(device) {
        fused(device, case([136, 264, 24], 1.0, 0.0, 8, 8))?;
        doubles(device, case([130, 70, 70], 2.0, 1.0, 2, 2))?;
        for kernel in [Kernel::SimtLarge, Kernel::SimtSmall, Kernel::SimtTiny] {
            singles(device, Case { plan: plan(kernel, 1), ..case([130, 132, 20], 2.0, 1.0, 4, 4) })?;
        }
    }

    fn each_kernel_splits_k(device) {
        let batch = Batch { count: 2, ..Batch::ONE };
        let split = |kernel| Case { plan: plan(kernel, 3), batch, ..case([2, 20, 300], 0.5, 2.0, 0, 0) };
        let thin = Kernel::Thin(ThinPolicy { is_swapped: false, lanes: 4, groups: 2, ways: 2 });
        for (products, kernels) in [
            (&HALVES[1..], &[thin, Kernel::Ampere, Kernel::SimtSmall][..]),
            (&OTHERS[..2], &[thin, Kernel::SimtLarge, Kernel::SimtTiny]),
            (&OTHERS[2..4], &[thin, Kernel::Double]),
        ] {
            for product in products {
                kernels.iter().try_for_each(|&kernel| product(device, split(kernel)))?;
            }
        }
        singles(device, Case { plan: plan(Kernel::SimtSmall, 20), ..case([2, 3, 2500], 1.0, 0.0, 0, 0) })?;
    }

    fn a_thin_product_takes_four_or_eight_lanes_for_one_line_or_more(device) {
        let k_major = [(singles as Product, 4, 0), (doubles, 4, 0), (singles, 3, 1), (doubles, 4, 1)];
        let mn_major = [(singles_transposed as Product, 4, 1), (doubles_transposed, 3, 1), (halves_transposed, 2, 1)];
        for (product, most_lines, odd) in k_major.into_iter().chain(mn_major) {
            for (lanes, lines, is_swapped, columns, k) in
                [(8, 1, false, 72, 292), (8, most_lines, true, 40 + odd, 36), (8, 1, true, 37, 68 + odd), (4, 1, true, 19, 133)]
                    .into_iter()
                    .chain([(8, most_lines, false, 9, 600 + odd), (4, 2, true, 11, 1 + odd)])
            {
                let thin = Kernel::Thin(ThinPolicy { is_swapped, lanes, groups: 2, ways: 2 });
                let size = if is_swapped { [columns, lines, k] } else { [lines, columns, k] };
                product(device, Case { plan: plan(thin, 1), ..case(size, 0.5, 2.0, 0, 0) })?;
            }
        }
    }

    fn hopper_has_each_small_tile_and_splits_k_in_a_cluster(device) {
        if crate::is_hopper(device) {
            for (product, kernel, splits, size) in [
                (halves as Product, tiled([64, 64], 1, 2), 1, [8, 8, 330]),
                (halves, tiled([128, 128], 3, 2), 1, [70, 67, 136]),
                (halves_transposed, tiled([64, 128], 2, 3), 2, [9, 132, 264]),
                (halves_transposed, tiled([128, 64], 8, 2), 1, [66, 12, 72]),
                (bytes, tiled([128, 64], 1, 2), 1, [65, 8, 400]),
            ] {
                product(device, Case { plan: plan(kernel, splits), ..case(size, 0.5, -1.0, 0, 0) })?;
            }
        }
    }

    /// A cluster's second tile ends early, so the next must not count on the TMA stores that it skipped.
    fn hopper_has_each_large_tile(device) {
        if crate::is_hopper(device) {
            let wide = |width, case| Case { plan: plan(Kernel::Persistent { width }, 1), ..case };
            halves(device, wide(4, case([272, 456, 8], 1.0, 0.0, 0, 0)))?;
            halves(device, wide(2, case([8, 8, 330], 1.0, 0.0, 0, 0)))?;
            let batch = Batch { count: 2, is_shared: [true, false], is_side_by_side: true };
            halves_transposed(device, Case { batch, ..wide(3, case([16, 264, 8], 0.5, -1.0, 0, 0)) })?;
            fused(device, wide(3, case([16, 136, 8], 1.0, 0.5, 0, 0)))?;
            halves_transposed(device, wide(2, case([19, 261, 8], 1.0, 0.0, 0, 0)))?;
        }
    }

    fn scales_are_for_a_tensor_or_for_each_row_and_column(device) {
        for (rows, columns) in [(1, 20), (10, 1)] {
            let scales = [rows, columns].map(|len| Vec::from_iter((0..len).map(|at| 1.0 / (at + 2) as f32)));
            let [of_a, of_b] = [device.upload(&scales[0])?, device.upload(&scales[1])?];
            check::<F8E4M3, bf16>(
                device,
                Case { batch: Batch { count: 2, ..Batch::ONE }, ..case([5, 20, 48], 1.0, 0.0, 0, 0) },
                [false, true],
                |[a, b], c| gemm_scaled(device, a, &of_a, b.t(), &of_b, c),
                |x, row, column| x * f64::from(scales[0][row % rows] * scales[1][column % columns]),
            )?;
        }
        let (x, scales, mut c) = (device.zeros::<F8E4M3>(9)?, device.zeros(2)?, device.zeros::<bf16>(9)?);
        let x = Matrix::new(&x, 3, 3);
        let error = gemm_scaled(device, x, &scales, x.t(), &scales, Matrix::new(&mut c, 3, 3)).unwrap_err();
        assert!(error.to_string().contains("`a_scales` has 2 elements, but it must have 1, or 3"), "{error}");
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
            (Matrix::new(&x, 3, 4).batched(2), "2 matrices of 3×4: its buffer has 12"),
            (Matrix::new(&x, 3, 4).batched(2).with_batch_stride(0), "batches of 2 and 1 into one of 1"),
        ] {
            match gemm(device, 1.0, a, Matrix::new(&x, 3, 4).t(), 0.0, Matrix::new(&mut c, 3, 3)) {
                Err(Error::Invalid(why)) => assert!(why.contains(text), "{why}"),
                other => panic!("{a:?} gave {other:?}"),
            }
        }
        let (a, c) = (Matrix::new(&x, 2, 2), Matrix::new(&mut c, 2, 2).batched(2).with_batch_stride(3));
        let error = gemm(device, 1.0, a, a.t(), 0.0, c).unwrap_err().to_string();
        assert!(error.contains("must follow each other or lie side by side"), "{error}");
    }
}

on_gpu! {
    fn large_shapes(device) {
        let cases = [
            case([2304, 2560, 328], 1.0, 0.0, 0, 0),
            case([777, 1031, 515], 0.5, -1.0, 0, 0),
            case([520, 776, 1000], 1.0, 0.25, 8, 0),
            // TMA can't reach this result.
            case([300, 520, 456], 1.0, 0.0, 0, 1),
            Case { batch: Batch { count: 9, ..Batch::ONE }, ..case([1024, 1000, 264], 1.0, 0.5, 0, 0) },
        ];
        for product in HALVES.into_iter().chain(OTHERS) {
            cases.into_iter().try_for_each(|case| product(device, case))?;
        }
    }

    /// Another block's MMAs on the same multiprocessor delay a block's writes to shared memory.
    fn a_cluster_reads_only_sums_that_have_landed(device) {
        #[kernel]
        fn assert_equal(a: &[f32], b: &[f32]) {
            grid::stride(a.len()).for_each(|at| assert!(a[at] == b[at], "at {at}"));
        }
        let ([m, n, k], mut rng) = ([256, 3072, 768], seeded(1));
        let mut random = |len| device.upload(&Vec::from_iter((0..len).map(|_| f16::from_f32(rng.random()))));
        let (a, b) = (random(m * k)?, random(k * n)?);
        let (a, b) = (Matrix::new(&a, k, m).t(), Matrix::new(&b, k, n));
        for cluster in (2..=5).filter(|_| crate::is_hopper(device)) {
            let plan = plan(tiled([128, 128], cluster, 3), 1);
            let run = |c: &mut _| gemm_planned(device, plan, 1.0, a, b, 0.0, Matrix::new(c, m, n));
            let (mut first, mut c): (Buffer<f32>, _) = (device.zeros(m * n)?, device.zeros(m * n)?);
            run(&mut first)?;
            for _ in 0..5000 {
                run(&mut c)?;
                device.launch(1 << 16, assert_equal(&c, &first))?;
            }
            device.synchronize()?;
        }
    }

    fn split_sums_are_the_same_each_time(device) {
        for [m, n, k] in [[64, 64, 40_000], [128, 512, 4096], [1, 1, 100_000]] {
            let mut rng = seeded(1);
            let mut random = |len| device.upload(&Vec::from_iter((0..len).map(|_| f16::from_f32(rng.random()))));
            let (a, b, mut c) = (random(m * k)?, random(k * n)?, device.zeros::<f32>(m * n)?);
            let mut run = || {
                gemm(device, 1.0, Matrix::new(&a, k, m).t(), Matrix::new(&b, k, n), 0.0, Matrix::new(&mut c, m, n))?;
                c.to_vec()
            };
            let first = run()?;
            for _ in 0..20 {
                assert!(run()? == first, "{m}×{n}×{k}");
            }
        }
    }
}

#[test]
fn older_and_newer_gpus_take_other_paths() -> Outcome {
    for (arch, size) in [(75, [35, 70, 20]), (86, [70, 40, 200]), (120, [5, 130, 9])] {
        let device = Simulator::new().arch(arch).build()?;
        for product in HALVES.into_iter().chain([doubles, doubles_transposed, bytes_transposed]) {
            product(&device, case(size, 0.5, 1.0, 0, 0))?;
        }
    }
    Ok(())
}
