//! A bias and a GELU in the epilogue, beside cuBLAS and one elementwise kernel.

use crate::cases::Case;
use crate::number::random;
use crate::{Bench, Outcome};
use kernel_algorithms::gemm::{Matrix, gemm_with};
use kernel_runtime::prelude::*;
use kernel_runtime::{Bf16x2, bf16};

#[inline(always)]
fn activate(x: f32, bias: f32) -> f32 {
    let x = x + bias;
    let inner = x * (x * x).mul_add(0.035_677_41, 0.797_884_6);
    (0.5 * x).mul_add(math::fast_tanhf(inner), 0.5 * x)
}

/// The pass that follows cuBLAS, with 16 bytes for each thread.
#[kernel]
fn elementwise(c: &[Slot<[u32; 4]>], bias: &[f32]) {
    let (run, row) = thread::global_index_2d();
    let c = memory::runs::<1, _>(c).0;
    let to = &c[row * (bias.len() / 8) + run];
    let ([mut pairs], bias) = (to.get(), memory::runs::<8, _>(bias).0[run].get());
    for (pair, bias) in pairs.iter_mut().zip(bias.as_chunks::<2>().0) {
        let [x, y] = Bf16x2::from_bits(*pair).to_array();
        *pair = Bf16x2::from_f32([activate(x.to_f32(), bias[0]), activate(y.to_f32(), bias[1])])
            .to_bits();
    }
    to.set([pairs]);
}

/// `case` must be plain, and N a multiple of 2,048.
pub fn run(bench: &Bench, case @ Case { size: [m, n, k], .. }: Case) -> Outcome {
    let (device, bias) = (&bench.device, random::<f32>(&bench.device, n, 5)?);
    bench.race::<bf16>(
        &format!("`bf16`, {case}, with a bias and GELU"),
        case,
        &|stream, [a, b], c| {
            let (a, b, c) = (Matrix::new(a, m, k), Matrix::new(b, k, n), Matrix::new(c, m, n));
            gemm_with(stream, 1.0, a, b, 0.0, c, &bias, |x, _, column, bias| {
                activate(x, bias[column])
            })
        },
        &|operands, c| {
            bench.cublas.multiply(case, operands, c)?;
            Ok(device
                .launch(Grid::covering((n / 8, m), 256), elementwise(&mut c.cast_mut()?, &bias))?)
        },
    )?;
    Ok(())
}
