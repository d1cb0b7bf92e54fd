//! Dense linear algebra, and layers of neural networks.

use crate::data::floats;
use crate::race::Argument::Output;
use crate::race::{Case, Match, Race, line, plane};
use kernel_benches::Outcome;
use kernel_runtime::prelude::*;

#[kernel(fma)]
fn matmul(n: usize, a: &[f32], b: &[f32], c: &[Slot<f32>]) {
    let (j, i) = thread::global_index_2d();
    if i < n && j < n {
        let mut sum = 0.0;
        for k in 0..n {
            sum += a[i * n + k] * b[k * n + j];
        }
        c[i * n + j].set(sum);
    }
}

/// The product of a transposed matrix and a vector, summed in its output.
#[kernel(fma)]
fn gemv_transposed(rows: usize, columns: usize, a: &[f32], x: &[f32], y: &[Slot<f32>]) {
    let j = thread::global_index();
    if j < columns {
        y[j].set(0.0);
        for i in 0..rows {
            y[j].set(y[j].get() + a[i * columns + j] * x[i]);
        }
    }
}

/// The lower triangle of `a` times its transpose.
#[kernel(fma)]
fn syrk(n: usize, m: usize, alpha: f32, a: &[f32], c: &[Slot<f32>]) {
    let (j, i) = thread::global_index_2d();
    if i < n && j <= i {
        for k in 0..m {
            c[i * n + j].set(c[i * n + j].get() + alpha * a[i * m + k] * a[j * m + k]);
        }
    }
}

/// The softmax of each column.
#[kernel(fma)]
fn softmax(rows: usize, columns: usize, x: &[f32], y: &[Slot<f32>]) {
    let j = thread::global_index();
    if j >= columns {
        return;
    }
    let mut most = f32::NEG_INFINITY;
    for i in 0..rows {
        most = most.max(x[i * columns + j]);
    }
    let mut total = 0.0;
    for i in 0..rows {
        total += (x[i * columns + j] - most).exp();
    }
    for i in 0..rows {
        y[i * columns + j].set((x[i * columns + j] - most).exp() / total);
    }
}

#[kernel(fma)]
fn bias_gelu(columns: usize, x: &[f32], bias: &[f32], y: &mut Exclusive<f32>) {
    for (i, out) in y.iter_mut() {
        let v = x[i] + bias[i % columns];
        *out = 0.5 * v * (1.0 + (0.797_884_6 * (v + 0.044715 * v * v * v)).tanh());
    }
}

/// From the order (batch, channel, row, column) to (batch, row, column, channel).
#[kernel]
fn permute(channels: usize, height: usize, width: usize, x: &[f32], y: &[Slot<f32>]) {
    let i = thread::global_index();
    if i < y.len() {
        let c = i % channels;
        let w = i / channels % width;
        let h = i / channels / width % height;
        let b = i / channels / width / height;
        y[i].set(x[((b * channels + c) * height + h) * width + w]);
    }
}

pub fn run(race: &mut Race, device: &Device) -> Outcome {
    let results = Match::Floats(1e-5);
    let x = floats::<f32>(device, 11, 1 << 25, -1.0..1.0)?;
    let other = floats::<f32>(device, 12, 1 << 22, -1.0..1.0)?;

    let n = 1500;
    let arguments = &[n.into(), (&x).into(), (&other).into(), Output];
    let case = Case { name: "matmul", shape: plane(n, n), arguments, len: n * n, results };
    race.run(case, |grid, c| device.launch(grid, matmul(n, &x, &other, c)))?;

    let (rows, len) = (500, 60_000);
    let arguments = &[rows.into(), len.into(), (&x).into(), (&other).into(), Output];
    let case = Case { name: "gemv_transposed", shape: line(len), arguments, len, results };
    race.run(case, |grid, y| device.launch(grid, gemv_transposed(rows, len, &x, &other, y)))?;

    let (n, m) = (1000, 333);
    let arguments = &[n.into(), m.into(), 0.5.into(), (&x).into(), Output];
    let case = Case { name: "syrk", shape: plane(n, n), arguments, len: n * n, results };
    race.run(case, |grid, c| device.launch(grid, syrk(n, m, 0.5, &x, c)))?;

    let (rows, columns) = (100, 300_000);
    let (arguments, len) = (&[rows.into(), columns.into(), (&x).into(), Output], rows * columns);
    let case = Case { name: "softmax", shape: line(columns), arguments, len, results };
    race.run(case, |grid, y| device.launch(grid, softmax(rows, columns, &x, y)))?;

    let (columns, len) = (3072, x.len());
    let arguments = &[columns.into(), (&x).into(), (&other).into(), Output, len.into()];
    let case = Case { name: "bias_gelu", shape: line(len), arguments, len, results };
    race.run(case, |grid, y| device.launch(grid, bias_gelu(columns, &x, &other, y)))?;

    let (c, h, w, len) = (3, 200, 300, 3 * 200 * 300 * 128);
    let arguments = &[c.into(), h.into(), w.into(), (&x).into(), Output, len.into()];
    let case = Case { name: "permute", shape: line(len), arguments, len, results: Match::Bits };
    race.run(case, |grid, y| device.launch(grid, permute(c, h, w, &x, y)))
}
