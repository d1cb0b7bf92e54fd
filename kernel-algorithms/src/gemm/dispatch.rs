//! Launches a product's plan. A program builds only the kernels that its element type's function
//! here can reach.

use super::element::{Element, Half, Narrow, Real, Scalar};
use super::epilogue::Epilogue;
use super::hopper::{persistent, tiled};
use super::plan::{Kernel, Plan, Traits};
use super::problem::{Launch, Params, Problem};
use super::{ampere, double, simt, split, thin};
use crate::Result;
use crate::common::host::is_aligned;
use kernel_runtime::{Error, SharedParams, f16};

/// Chooses a plan unless the problem has one, and has `launch` queue its kernel.
fn run<T, O: Element, X: SharedParams, F: Epilogue<O::Accumulator, X>>(
    problem: Problem<'_, T, O, X, F>,
    [ta, tb]: [bool; 2],
    launch: impl FnOnce(Kernel, Launch<'_, T, O, X, F>) -> Result<()>,
) -> Result<()> {
    let (Problem { stream, a, b, c, .. }, run) = (&problem, 16 / size_of::<T>());
    let Params { batches, m, n, k, .. } = problem.params;
    let traits = Traits {
        batches,
        size: [m, n, k],
        operand_bytes: size_of::<T>(),
        result_bytes: size_of::<O>(),
        is_k_major: [!ta, tb],
        is_aligned: [a.starts_aligned(run), b.starts_aligned(run)],
        has_aligned_result: c.len() >= 8 && is_aligned(c, 16),
        reads_result: problem.params.beta != Real::ZERO,
        arch: stream.info().arch,
        multiprocessors: stream.info().multiprocessors,
    };
    let Plan { kernel, splits } = match problem.plan {
        None => traits.choose(),
        Some(plan) if traits.allows(plan) => plan,
        Some(plan) => return Err(Error::Invalid(format!("{plan:?} can't run {traits:?}"))),
    };
    split::run(problem, splits, |arguments| launch(kernel, arguments))
}

pub(super) fn doubles<T, O, X, F, const TA: bool, const TB: bool>(
    problem: Problem<'_, T, O, X, F>,
) -> Result<()>
where
    T: Element<Accumulator = f64>,
    O: Element<Accumulator = f64>,
    X: SharedParams,
    F: Epilogue<f64, X>,
{
    run(problem, [TA, TB], |kernel, launch| match kernel {
        Kernel::Thin(policy) => thin::launch::<T, O, X, F, TA, TB>(launch, policy),
        _ => double::launch::<T, O, X, F, TA, TB>(launch),
    })
}

pub(super) fn singles<T: Scalar, O: Scalar, X, F, const TA: bool, const TB: bool>(
    problem: Problem<'_, T, O, X, F>,
) -> Result<()>
where
    X: SharedParams,
    F: Epilogue<f32, X>,
{
    run(problem, [TA, TB], |kernel, launch| match kernel {
        Kernel::Thin(policy) => thin::launch::<T, O, X, F, TA, TB>(launch, policy),
        Kernel::SimtTiny => simt::launch::<T, O, X, F, TA, TB, 2, 1, 1>(launch),
        Kernel::SimtSmall => simt::launch::<T, O, X, F, TA, TB, 2, 1, 2>(launch),
        _ => simt::launch::<T, O, X, F, TA, TB, 4, 2, 2>(launch),
    })
}

pub(super) fn halves<T: Half, O: Scalar, X, F, const TA: bool, const TB: bool>(
    problem: Problem<'_, T, O, X, F>,
) -> Result<()>
where
    X: SharedParams,
    F: Epilogue<f32, X>,
{
    run(problem, [TA, TB], |kernel, launch| match kernel {
        Kernel::Thin(policy) => thin::launch::<T, O, X, F, TA, TB>(launch, policy),
        Kernel::Tiled(policy) => tiled::launch::<T, O, X, F, TA, TB, 64>(launch, policy),
        Kernel::Persistent { width } => persistent::launch::<T, O, X, F, TA, TB>(launch, width),
        Kernel::Ampere => ampere::launch::<T, O, X, F, TA, TB>(launch),
        _ => simt::launch::<T, O, X, F, TA, TB, 2, 1, 2>(launch),
    })
}

/// `wgmma` takes fp8 only K-major. Other GPUs get copies in `f16`, which holds every value exactly.
pub(super) fn bytes<T: Narrow, O: Scalar, X, F, const TA: bool, const TB: bool>(
    problem: Problem<'_, T, O, X, F>,
) -> Result<()>
where
    X: SharedParams,
    F: Epilogue<f32, X>,
{
    run(problem, [TA, TB], |kernel, mut launch| {
        if let Kernel::Tiled(policy) = kernel {
            launch.a.make_k_major(launch.stream, TA, false)?;
            launch.b.make_k_major(launch.stream, !TB, false)?;
            return tiled::launch::<T, O, X, F, false, true, 128>(launch, policy);
        }
        let launch = widened(launch, [TA, !TB])?;
        match kernel {
            Kernel::Ampere => ampere::launch::<f16, O, X, F, false, true>(launch),
            _ => simt::launch::<f16, O, X, F, false, true, 2, 1, 2>(launch),
        }
    })
}

/// The launch with K-major copies of its operands in `f16`.
fn widened<T: Narrow, O: Scalar, X: SharedParams, F>(
    Launch { stream, a, b, c, partials, extra, params }: Launch<'_, T, O, X, F>,
    is_mn_major: [bool; 2],
) -> Result<Launch<'_, f16, O, X, F>> {
    #[inline(always)]
    fn widen<T: Scalar>(value: T) -> f16 {
        f16::from_f32(value.widen())
    }
    let (a, b) = (a.copy(stream, is_mn_major[0], widen)?, b.copy(stream, is_mn_major[1], widen)?);
    Ok(Launch { stream, a, b, c, partials, extra, params })
}
