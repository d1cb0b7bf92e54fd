//! Random operands in any layout, and the check of a product against `f64`.

use kernel_algorithms::gemm::{Element, Matrix};
use kernel_algorithms::tuning::Plan;
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, F8E4M3, Slice, SliceMut, bf16, f16};
use kernel_tests::{Outcome, seeded};
use rand::RngExt;

pub trait Float: Element {
    /// Half the gap between 1 and the next number.
    const ROUNDING: f64;
    /// The most error that each term adds to a sum of products below 1.
    const PER_TERM: f64;

    fn near(value: f32) -> Self;

    fn exactly(self) -> f64;
}

macro_rules! floats {
    ($($type:ty, $bits:literal, $per_term:literal, $near:expr, $widen:expr;)*) => {$(
        impl Float for $type {
            const ROUNDING: f64 = 1.0 / (1_u64 << $bits) as f64;
            const PER_TERM: f64 = $per_term;

            fn near(value: f32) -> Self {
                $near(value)
            }

            fn exactly(self) -> f64 {
                $widen(self).into()
            }
        }
    )*};
}

floats! {
    f64, 53, 1e-15, |x| f64::from(x) * 0.9, f64::from;
    f32, 24, 2e-7, f32::from, f32::from;
    bf16, 8, 2e-7, bf16::from_f32, f32::from;
    f16, 11, 2e-7, f16::from_f32, f32::from;
    F8E4M3, 4, 1e-4, F8E4M3::from_f32, f32::from;
}

#[derive(Clone, Copy, Debug)]
pub struct Batch {
    pub count: usize,
    /// Whether `a`, and whether `b`, is one matrix for all the products.
    pub is_shared: [bool; 2],
    /// Whether the matrices share their rows, as a token's heads do.
    pub is_side_by_side: bool,
}

impl Batch {
    pub const ONE: Self = Self { count: 1, is_shared: [false; 2], is_side_by_side: false };
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub size: [usize; 3],
    pub alpha: f32,
    pub beta: f32,
    /// The elements between rows, and before the first.
    pub gap: usize,
    pub start: usize,
    pub batch: Batch,
    pub plan: Option<Plan>,
}

pub const fn case(size: [usize; 3], alpha: f32, beta: f32, gap: usize, start: usize) -> Case {
    Case { size, alpha, beta, gap, start, batch: Batch::ONE, plan: None }
}

/// Random matrices, with NaN around them.
struct Stored<T> {
    all: Vec<T>,
    /// The matrices, rows and columns.
    shape: [usize; 3],
    strides: [usize; 2],
    start: usize,
}

impl<T: Float> Stored<T> {
    fn new(seed: u64, shape @ [count, rows, columns]: [usize; 3], case: Case) -> Self {
        let (mut rng, width) = (seeded(seed), columns + case.gap);
        let strides =
            if case.batch.is_side_by_side { [width, count * width] } else { [rows * width, width] };
        let all = vec![T::near(f32::NAN); case.start + count * rows * width];
        let mut stored = Self { all, shape, strides, start: case.start };
        for line in 0..count * rows {
            let first = stored.index(line / rows, line % rows, 0);
            stored.all[first..][..columns].fill_with(|| T::near(rng.random_range(-1.0..1.0)));
        }
        stored
    }

    fn index(&self, batch: usize, row: usize, column: usize) -> usize {
        self.start + batch % self.shape[0] * self.strides[0] + row * self.strides[1] + column
    }

    fn matrix<B>(&self, buffer: B) -> Matrix<B> {
        let ([count, rows, columns], [apart, stride]) = (self.shape, self.strides);
        Matrix::new(buffer, rows, columns)
            .with_stride(stride)
            .batched(count)
            .with_batch_stride(apart)
    }

    /// The `k` elements of a row of `a` or of a column of `b`.
    fn line(&self, batch: usize, at: usize, is_k_major: bool) -> impl Iterator<Item = f64> {
        let (first, step, k) = match is_k_major {
            true => (self.index(batch, at, 0), 1, self.shape[2]),
            false => (self.index(batch, 0, at), self.strides[1], self.shape[1]),
        };
        (0..k).map(move |k| self.all[first + k * step].exactly())
    }
}

/// `launch` gets the three as they are stored, and must apply `epilogue`.
pub fn check<T: Float, O: Float>(
    device: &Device,
    case @ Case { size: [m, n, k], alpha, beta, start, batch, .. }: Case,
    [ta, tb]: [bool; 2],
    launch: impl FnOnce([Matrix<&Slice<'_, T>>; 2], Matrix<&mut SliceMut<'_, O>>) -> Result<(), Error>,
    epilogue: impl Fn(f64, usize, usize) -> f64,
) -> Outcome {
    let [a_count, b_count] =
        batch.is_shared.map(|is_shared| if is_shared { 1 } else { batch.count });
    let a = Stored::<T>::new(1, if ta { [a_count, k, m] } else { [a_count, m, k] }, case);
    let b = Stored::<T>::new(2, if tb { [b_count, n, k] } else { [b_count, k, n] }, case);
    let mut old = Stored::<O>::new(3, [batch.count, m, n], case);
    if beta == 0.0 {
        old.all.fill(O::near(f32::NAN));
    }
    let (buffers, mut c) =
        ([device.upload(&a.all)?, device.upload(&b.all)?], device.upload(&old.all)?);
    let slices = buffers.each_ref().map(|buffer| buffer.slice(start..));
    launch([a.matrix(&slices[0]), b.matrix(&slices[1])], old.matrix(&mut c.slice_mut(start..)))
        .map_err(|error| format!("{case:?}: {error}"))?;

    let all = c.to_vec().map_err(|error| format!("{case:?}: {error}"))?;
    let (len, written) =
        (batch.count * m * n, all.iter().filter(|it| !it.exactly().is_nan()).count());
    assert_eq!(written, len, "the elements that are not NaN in {case:?}");
    // A large result is sampled. A prime step meets every position in a tile.
    let step =
        [1, 13, 211, 4099].into_iter().find(|step| len * k / step < 1 << 18).unwrap_or(65521);
    for at in 0..len {
        let (batch, row, column) = (at / n / m, at / n % m, at % n);
        let index = old.index(batch, row, column);
        let found = all[index].exactly();
        assert!(found.is_finite(), "({batch}, {row}, {column}) is {found} in {case:?}");
        if at % step == 0 {
            let sum: f64 =
                a.line(batch, row, !ta).zip(b.line(batch, column, tb)).map(|(a, b)| a * b).sum();
            let kept = if beta == 0.0 { 0.0 } else { f64::from(beta) * old.all[index].exactly() };
            let expected = epilogue(f64::from(alpha) * sum + kept, at / n, column);
            let allowed = O::ROUNDING * expected.abs() + T::PER_TERM * (k + 8) as f64;
            assert!(
                (found - expected).abs() <= allowed,
                "({batch}, {row}, {column}) is {found}, not {expected}, in {case:?}"
            );
        }
    }
    Ok(())
}
