//! Times many plans for each product, as lines from which to fit the model that chooses among them.

use crate::cases::{self, Case, linear, plain};
use crate::number::{Number, compare, random};
use crate::{Bench, Outcome, multiply};
use kernel_algorithms::tuning::{Kernel, Plan, ThinPolicy, TiledPolicy, gemm_planned};
use kernel_runtime::{Error, F8E4M3, Stream, bf16};

/// The benchmark's products, and as many more of sizes that nobody chose.
pub fn run(bench: &Bench) -> Outcome {
    let size = |seed: u64, at: usize, least: f32| {
        let power = least + (13.2 - least) * (kernel_benches::hashed(seed, at) + 1.0) / 2.0;
        power.exp2() as usize
    };
    let others = (0..60).map(|at| {
        let [n, k] = [2, 3].map(|seed| size(seed, at, 8.0).next_multiple_of(64));
        [plain, linear][at % 2](size(1, at, if at < 20 { 0.0 } else { 6.0 }), n, k)
    });
    cases::BF16
        .iter()
        .copied()
        .chain(others)
        .try_for_each(|case| each_plan::<bf16>(bench, case))?;
    let others = (60..80).map(|at| {
        let [m, n, k] = [1, 2, 3].map(|seed| size(seed, at, 4.0).next_multiple_of(8));
        plain(m, n, k)
    });
    cases::F32.iter().copied().chain(others).try_for_each(|case| each_plan::<f32>(bench, case))?;
    cases::F64.iter().try_for_each(|&case| each_plan::<f64>(bench, case))?;
    cases::FP8.iter().try_for_each(|&case| each_plan::<F8E4M3>(bench, case))
}

fn plans(
    Case { batches, size: [m, n, k], .. }: Case,
    bytes: usize,
    multiprocessors: usize,
) -> Vec<Plan> {
    let mut plans = Vec::new();
    let splits = |[rows, columns]: [usize; 2], resident: usize| {
        let tiles = batches * m.div_ceil(rows) * n.div_ceil(columns);
        let mut all = vec![1, 2, 3, 4, 6, 8];
        all.extend([1, 2, resident / 2, resident].map(|blocks| blocks * multiprocessors / tiles));
        all.retain(|&it| {
            it == 1
                || (it > 1
                    && it * 128 <= k * bytes
                    && it * tiles <= (resident + 1) * multiprocessors)
        });
        all.sort_unstable();
        all.dedup();
        all.into_iter().map(|it| it as u32)
    };
    for (groups, ways) in [(4, 1), (2, 2), (1, 4), (1, 8), (1, 16)] {
        for lanes in [4, 8] {
            let kernel = Kernel::Thin(ThinPolicy { is_swapped: n < m, lanes, groups, ways });
            plans.extend([1, 2, 4, 8].map(|splits| Plan { kernel, splits }));
        }
    }
    plans.extend([2, 3, 4].map(|width| Plan { kernel: Kernel::Persistent { width }, splits: 1 }));
    for tile in [[64, 64], [64, 128], [128, 64], [128, 128]] {
        for parts in splits(tile.map(|size| size as usize), 2) {
            for (cluster, splits) in [(parts, 1), (1, parts)].into_iter().take(parts as usize) {
                let k_tiles = (k * bytes).div_ceil(128 * parts as usize) as u32;
                for kib in [55, 73, 111, 224] {
                    let stages = (kib * 8 / (tile[0] + tile[1])).min(k_tiles).clamp(2, 12);
                    plans.push(Plan {
                        kernel: Kernel::Tiled(TiledPolicy { tile, cluster, stages }),
                        splits,
                    });
                }
            }
        }
    }
    for (kernel, tile, resident) in [
        (Kernel::SimtLarge, [128, 128], 2),
        (Kernel::SimtSmall, [64, 64], 4),
        (Kernel::SimtTiny, [32, 32], 16),
        (Kernel::Double, [128, 64], 2),
    ] {
        let splits = splits(tile, resident).filter(|_| bytes > 2);
        plans.extend(splits.map(|splits| Plan { kernel, splits }));
    }
    plans.dedup();
    plans
}

fn each_plan<T: Number>(
    bench: &Bench,
    case @ Case { batches, size: [m, n, k], .. }: Case,
) -> Outcome {
    let device = &bench.device;
    let name = format!("`{}`, {case}", T::NAME);
    let theirs = |operands: [&_; 2], c: &mut _| bench.cublas.multiply::<T>(case, operands, c);
    let ours = |stream: &Stream, operands: [&_; 2], c: &mut _| {
        multiply!(gemm_planned(stream, None), case, operands, c)
    };
    let Some([seconds, peer]) =
        bench.time_both::<T>(&name, case, &ours, &theirs, 3)?.map(|it| [it[0], it[1]])
    else {
        return Ok(());
    };
    println!(
        "case {} {batches} {m} {n} {k} {:?} {} {:.2} {:.2}",
        T::NAME,
        case.transposed,
        case.beta,
        1e6 * seconds,
        1e6 * peer
    );
    let (a, b) =
        (random::<T>(device, batches * m * k, 1)?, random::<T>(device, batches * k * n, 2)?);
    let mut expected = random::<T::Result>(device, batches * m * n, 3)?;
    theirs([&a, &b], &mut expected)?;
    let repeats = (2e-4 / peer).ceil() as usize;
    for plan in plans(case, size_of::<T>(), device.info().multiprocessors as usize) {
        let mut c = random::<T::Result>(device, batches * m * n, 3)?;
        let queue = |stream: &Stream, c: &mut _| {
            multiply!(gemm_planned(stream, Some(plan)), case, [&a, &b], c)
        };
        match queue(device, &mut c) {
            Err(Error::Invalid(why)) if why.contains("can't run") => continue,
            queued => queued?,
        }
        compare(device, [&c, &expected], k)
            .map_err(|error| format!("{name}, {plan:?}: {error}"))?;
        let graph = device.record(|stream| (0..repeats).try_for_each(|_| queue(stream, &mut c)))?;
        device.replay(&graph)?;
        let time = device.time(|| (0..2).try_for_each(|_| device.replay(&graph)))?;
        if case.beta == 0.0 {
            compare(device, [&c, &expected], k)
                .map_err(|error| format!("{name}, {plan:?}, replayed: {error}"))?;
        }
        println!("{:.2} {plan:?}", 1e6 * time.as_secs_f64() / (2 * repeats) as f64);
    }
    Ok(())
}
