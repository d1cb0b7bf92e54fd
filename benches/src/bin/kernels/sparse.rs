//! Sparse linear algebra.

use crate::data::{below, csr, floats};
use crate::race::Argument::Output;
use crate::race::{Case, Match, Race, line, plane};
use kernel_benches::Outcome;
use kernel_runtime::prelude::*;

#[kernel(fma)]
fn spmv_csr(starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: &[Slot<f32>]) {
    let row = thread::global_index();
    if row < y.len() {
        let mut sum = 0.0;
        for k in starts[row] as usize..starts[row + 1] as usize {
            sum += values[k] * x[columns[k] as usize];
        }
        y[row].set(sum);
    }
}

#[kernel(fma)]
fn spmv_ell(per_row: usize, columns: &[u32], values: &[f32], x: &[f32], y: &[Slot<f32>]) {
    let (row, rows) = (thread::global_index(), y.len());
    if row < rows {
        let mut sum = 0.0;
        for k in 0..per_row {
            sum += values[k * rows + row] * x[columns[k * rows + row] as usize];
        }
        y[row].set(sum);
    }
}

/// For each bag, the sum of the rows of `table` that it names.
#[kernel]
fn embedding_bag(width: usize, starts: &[u32], ids: &[u32], table: &[f32], out: &[Slot<f32>]) {
    let (column, bag) = thread::global_index_2d();
    if column < width && bag + 1 < starts.len() {
        let own = &ids[starts[bag] as usize..starts[bag + 1] as usize];
        let sum = own.iter().map(|&id| table[id as usize * width + column]).sum();
        out[bag * width + column].set(sum);
    }
}

pub fn run(race: &mut Race, device: &Device) -> Outcome {
    let (results, len) = (Match::Floats(1e-5), 1 << 19);
    let (starts, columns) = csr(device, 21, len, 4..40)?;
    let values = floats::<f32>(device, 22, len * 40, -1.0..1.0)?;
    let x = floats::<f32>(device, 23, len, -1.0..1.0)?;
    let arguments =
        &[(&starts).into(), (&columns).into(), (&values).into(), (&x).into(), Output, len.into()];
    let case = Case { name: "spmv_csr", shape: line(len), arguments, len, results };
    race.run(case, |grid, y| device.launch(grid, spmv_csr(&starts, &columns, &values, &x, y)))?;

    let per_row = 27;
    let near = below(24, len * per_row, 64).into_iter().zip(0..);
    let near = device.upload(&Vec::from_iter(near.map(|(by, at)| (at + by) % len as u32)))?;
    let arguments =
        &[per_row.into(), (&near).into(), (&values).into(), (&x).into(), Output, len.into()];
    let case = Case { name: "spmv_ell", shape: line(len), arguments, len, results };
    race.run(case, |grid, y| device.launch(grid, spmv_ell(per_row, &near, &values, &x, y)))?;

    let (width, bags) = (96, 100_000);
    let (starts, ids) = csr(device, 25, bags, 10..50)?;
    let arguments =
        &[width.into(), (&starts).into(), (&ids).into(), (&values).into(), Output, bags.into()];
    let (shape, len) = (plane(width, bags), width * bags);
    let case = Case { name: "embedding_bag", shape, arguments, len, results };
    race.run(case, |grid, out| {
        device.launch(grid, embedding_bag(width, &starts, &ids, &values, out))
    })
}
