//! Parameters of several buffers: structs, tuples, arrays and `Option`s.

use crate::common::*;
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, SharedParams};
use kernel_tests::on_both;
use std::ops::{Add, Mul};

/// A library's type, whose fields and element types are its own business.
mod sparse {
    use super::*;

    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(transparent)]
    struct Column(u32);

    #[derive(Clone, Copy, Params)]
    pub struct Csr<'a, T> {
        starts: &'a [u32],
        entries: (&'a [Column], &'a [T]),
    }

    impl<T: Pod + Add<Output = T> + Mul<Output = T>> Csr<'_, T> {
        pub fn dot(&self, row: usize, x: &[T]) -> T {
            let (columns, values) = self.entries;
            let entries = self.starts[row] as usize..self.starts[row + 1] as usize;
            entries.fold(T::zeroed(), |sum, at| sum + values[at] * x[columns[at].0 as usize])
        }
    }

    pub struct Matrix<T>(Buffer<u32>, Buffer<Column>, Buffer<T>);

    impl<T: Pod> Matrix<T> {
        pub fn new(device: &Device, rows: &[&[(u32, T)]]) -> Result<Self, Error> {
            let starts: Vec<_> =
                (0..=rows.len()).map(|n| rows[..n].concat().len() as u32).collect();
            let (columns, values): (Vec<_>, Vec<_>) =
                rows.concat().into_iter().map(|(column, value)| (Column(column), value)).unzip();
            Ok(Self(device.upload(&starts)?, device.upload(&columns)?, device.upload(&values)?))
        }

        pub fn args(&self) -> CsrArgs<'_, T> {
            CsrArgs { starts: &self.0, entries: (&self.1, &self.2) }
        }
    }
}

#[derive(Params)]
struct Product<'a, T: Pod, const N: usize>
where
    T: Add<Output = T> + Mul<Output = T>,
{
    matrix: sparse::Csr<'a, T>,
    bias: Option<&'a [T]>,
    scales: [T; N],
    out: &'a mut Exclusive<T>,
}

#[kernel]
fn multiply<T: Pod + Send + Add<Output = T> + Mul<Output = T>, const N: usize>(
    product: &mut Product<'_, T, N>,
    x: &[T],
) {
    for (row, out) in product.out.iter_mut() {
        let bias = product.bias.map_or(T::zeroed(), |bias| bias[row]);
        *out = product.matrix.dot(row, x) * product.scales[row % N] + bias;
    }
}

#[derive(Params)]
struct Step<'a>(u64, &'a [u32], &'a [Slot<u32>]);

#[kernel]
fn next(Step(delay, from, to): Step<'_>) {
    linger(delay);
    for i in grid::stride(to.len()) {
        to[i].set(from[i] * 3 + 1);
    }
}

#[kernel]
fn blend<'a>(
    (x, (y, weight)): (&'a [f32], (&'a [f32], f32)),
    more: [Option<&[f32]>; 2],
    count: Option<&Slot<u32>>,
    out: Option<&mut Exclusive<f32>>,
) {
    let i = thread::global_index();
    if let Some(out) = out.and_then(|out| out.get_mut()) {
        *out = x[i] + weight * y[i] + more.iter().flatten().map(|it| it[i]).sum::<f32>();
    }
    if let Some(count) = count {
        count.atomic_add(1);
    }
}

#[kernel]
fn scale_by(factor: &f32, limits: &[f32; 2], total: &Slot<f32>, x: &[f32]) {
    total.atomic_add((factor * x[thread::global_index()]).clamp(limits[0], limits[1]));
}

#[derive(Params)]
struct Cells<'a> {
    absent: Option<Step<'a>>,
    starts: [&'a [Slot<u32>]; 2],
}

#[kernel]
fn collide(_first: &[u32], cells: &Cells<'_>) {
    assert!(cells.absent.is_none());
    cells.starts[1][2].set(thread::idx().x);
}

#[kernel]
fn generate<P: SharedParams>(
    data: P::InKernel<'_>,
    out: &mut Exclusive<i32>,
    f: impl Fn(P::InKernel<'_>, usize) -> i32,
) {
    out.iter_mut().for_each(|(i, out)| *out = f(P::copy(&data), i));
}

on_both! {
    fn structs_nest_and_have_generics_and_methods(device) {
        let matrix = sparse::Matrix::new(device, &[&[(0, 2), (2, 1)], &[], &[(1, -1)]])?;
        let (x, bias, mut out) = (device.upload(&[1, 10, 100])?, device.upload(&[5, 6, 7])?, device.zeros(3)?);
        let (matrix, scales) = (matrix.args(), [1_i64, 2]);
        device.launch(3, multiply(ProductArgs { matrix, bias: None, scales, out: &mut out }, &x))?;
        assert_eq!(out.to_vec()?, [102, 0, -10]);
        device.launch(3, multiply(ProductArgs { matrix, bias: Some(&bias), scales, out: &mut out }, &x))?;
        assert_eq!(out.to_vec()?, [107, 6, -3]);
    }

    fn tuples_arrays_and_options(device) {
        let (x, y, mut out) = (device.upload(&[1.0, 2.0])?, device.upload(&[10.0, 20.0, 30.0])?, device.zeros(2)?);
        let (mut count, to) = (device.zeros(1)?, &mut out);
        device.launch(2, blend((&x, (&y.slice(1..), 0.5)), [None, Some(&x)], None, Some(to)))?;
        assert_eq!(to.to_vec()?, [12.0, 19.0]);
        device.launch(7, blend((&x, (&x, 0.0)), [None, None], Some(&mut count), None))?;
        assert_eq!(count.to_vec()?, [7]);
    }

    fn a_reference_takes_a_buffer_of_one_element(device) {
        let (x, limits, mut total) = (device.upload(&[2.0, 1.0, 4.0])?, device.upload(&[[3.0, 7.0]])?, device.zeros(1)?);
        device.launch(3, scale_by(&x.slice(..1), &limits, &mut total, &x))?;
        assert_eq!(total.to_vec()?, [4.0 + 3.0 + 7.0]);

        let call = scale_by(&x, &limits, &mut total, &x);
        assert_error!(device.launch(3, call), Invalid, "`factor` of kernel `scale_by`", "must be 1, not 3");
        let mut none = device.zeros(0)?;
        let recorded = device.record(|stream| stream.launch(3, scale_by(&x.slice(..1), &limits, &mut none, &x)));
        assert_error!(recorded, Invalid, "`total` of", "must be 1, not 0");
    }

    fn each_buffer_is_ordered_across_streams(device) {
        let (mut x, mut y) = (device.zeros(64)?, device.zeros(64)?);
        device.launch(64, next(StepArgs(0, &x, &mut y)))?;
        let (slow, fast) = (device.stream()?, device.stream()?);
        slow.launch(64, next(StepArgs(delay(device), &y, &mut x)))?;
        fast.launch(64, next(StepArgs(0, &x, &mut y)))?;
        assert_eq!(y.to_vec()?, [13; 64]);
    }

    fn a_graph_keeps_each_buffer_alive(device) {
        let (x, mut y) = (device.upload(&[5; 64])?, device.zeros(64)?);
        let graph = device.record(|stream| stream.launch(64, next(StepArgs(0, &x, &mut y))))?;
        drop(x);
        let _successor = device.upload(&[9_u32; 64])?;
        device.replay(&graph)?;
        assert_eq!(y.to_vec()?, [16; 64]);
    }

    fn another_devices_buffer_is_named(device) {
        let (first, mut own, mut foreign) = (device.zeros(3)?, device.zeros(3)?, Device::simulator().zeros(3)?);
        let call = collide(&first, CellsArgs { absent: None, starts: [&mut own, &mut foreign] });
        assert_error!(device.launch(1, call), WrongDevice, "`cells.starts[1]` of kernel `collide`");
    }

    fn a_generic_kernel_hands_any_group_to_a_closure(device) {
        let (x, mut seen, mut out) = (device.upload(&[1, 10, 100])?, device.zeros::<u32>(3)?, device.zeros(3)?);
        let matrix = sparse::Matrix::new(device, &[&[(0, 2), (2, 1)], &[], &[(1, -1)]])?;
        let call = generate((matrix.args(), Some(&x), &mut seen), &mut out, |(matrix, x, seen), row| {
            seen[row].set(1);
            matrix.dot(row, x.unwrap())
        });
        device.launch(3, call)?;
        assert_eq!((out.to_vec()?, seen.to_vec()?), (vec![102, 0, -10], vec![1; 3]));
    }
}

#[test]
fn the_simulator_names_a_field() -> kernel_tests::Outcome {
    let device = Device::simulator();
    let (first, mut a, mut b) = (device.zeros(3)?, device.zeros(3)?, device.zeros(3)?);
    let graph = device.record(|stream| {
        stream.launch(2, collide(&first, CellsArgs { absent: None, starts: [&mut a, &mut b] }))
    })?;
    device.replay(&graph)?;
    assert_error!(device.synchronize(), Violation, "index 2 of `cells.starts[1]`");
    Ok(())
}
