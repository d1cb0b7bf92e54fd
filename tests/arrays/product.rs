//! Products of vectors and matrices. Elements are small integers, so every order of addition is exact.

use crate::cases::{Input, Twins, counting, is_gpu, narrower, refusal, rounds, same, same_floats};
use kernel_array::ndarray::{self as host, LinalgScalar};
use kernel_array::prelude::*;
use kernel_array::{Complex, Error, Item, general_mat_mul, general_mat_vec_mul};
use kernel_runtime::{Device, bf16, f16};
use kernel_tests::{on_both, seeded};
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use std::fmt::Debug;

/// NumPy's `matmul` of two batches that broadcast to `batch`.
fn model<T: LinalgScalar>(
    batch: &[usize],
    a: &host::ArrayD<T>,
    b: &host::ArrayD<T>,
) -> host::ArrayD<T> {
    let stacked = |all: &host::ArrayD<T>| {
        let &[.., rows, columns] = all.shape() else { panic!("it has no matrices") };
        let wide = all.broadcast([batch, &[rows, columns]].concat()).unwrap();
        wide.to_shape((batch.iter().product(), rows, columns)).unwrap().into_owned()
    };
    let (a, b) = (stacked(a), stacked(b));
    let each = a.outer_iter().zip(b.outer_iter()).flat_map(|(a, b)| a.dot(&b));
    host::ArrayD::from_shape_vec([batch, &[a.dim().1, b.dim().2]].concat(), each.collect()).unwrap()
}

/// Batch axes, and M, K and N on both sides of each choice of kernel.
fn problem(rng: &mut impl Rng, device: &Device) -> (Vec<usize>, [usize; 3]) {
    let most = if is_gpu(device) { 3_000_000 } else { 60_000 };
    loop {
        let batch = Vec::from_iter((0..rng.random_range(0..3)).map(|_| rng.random_range(1..4)));
        let size = [(); 3]
            .map(|()| *[0, 1, 1, 1, 2, 3, 4, 5, 9, 17, 40, 64, 67, 300, 2100].choose(rng).unwrap());
        if batch.iter().chain(&size).map(|&len| len.max(1)).product::<usize>() <= most {
            return (batch, size);
        }
    }
}

fn small(rng: &mut impl Rng) -> f32 {
    rng.random_range(-9..9) as f32
}

/// Rarely a NaN or an infinity.
fn small_or_not_finite(rng: &mut impl Rng) -> f32 {
    match rng.random_range(0..3000) {
        0 => f32::NAN,
        1 => f32::INFINITY,
        _ => small(rng),
    }
}

fn random(device: &Device, rng: &mut impl Rng, shape: &[usize]) -> Result<ArrayD<f32>, Error> {
    Array::from_ndarray(device, &host::ArrayD::from_shape_simple_fn(shape, || small(rng)))
}

/// Like `same_floats`, but a zero may have either sign.
#[track_caller]
fn equal(ours: &ArrayD<f32>, model: &host::ArrayD<f32>) {
    let unsigned = ours.to_ndarray().unwrap() + 0.0;
    same_floats(&Array::from_ndarray(ours.stream(), &unsigned).unwrap(), &(model + 0.0));
}

/// Each result must be the exact one, rounded once. The sizes reach GEMM, its kernel for few rows, and
/// the direct kernel.
fn rounds_once<T>(device: &Device, round: fn(f64) -> T, widen: fn(T) -> f64) -> Result<(), Error>
where
    T: kernel_array::LinalgScalar + Item + Debug,
{
    let rng = &mut seeded(7);
    let sizes = [[40, 48, 56], [1, 130, 140], [140, 130, 2], [5, 7, 6]];
    for [m, k, n] in sizes.into_iter().cycle().take(rounds(device, 12)) {
        let mut input =
            |shape: [usize; 2]| Input::new(device, rng, &shape, |rng| round(small(rng).into()));
        let (a, b) = (input([m, k])?, input([k, n])?);
        let exact = model(&[], &a.model.mapv(widen), &b.model.mapv(widen));
        same(&a.view().matmul(&b.view())?, &exact.mapv(round));
    }
    Ok(())
}

on_both! {
    fn batches_of_floats_in_any_layout(device) {
        let rng = &mut seeded(1);
        for _ in 0..rounds(device, 50) {
            let (batch, [m, k, n]) = problem(rng, device);
            let other = narrower(rng, &batch);
            let (left, right) = if rng.random() { (&batch, &other) } else { (&other, &batch) };
            let a = Input::new(device, rng, &[&left[..], &[m, k]].concat(), small_or_not_finite)?;
            let b = Input::new(device, rng, &[&right[..], &[k, n]].concat(), small_or_not_finite)?;
            equal(&a.view().matmul(&b.view())?, &model(&batch, &a.model, &b.model));
        }
    }

    fn each_arrangement_of_gemm(device) {
        let rng = &mut seeded(2);
        // Each operand's stored shape, and the order of its axes in the product.
        type Stored = (&'static [usize], &'static [usize]);
        let cases: [(Stored, Stored, &[usize]); 9] = [
            ((&[40, 48], &[0, 1]), (&[48, 56], &[0, 1]), &[]),
            ((&[40, 48], &[0, 1]), (&[56, 48], &[1, 0]), &[]),
            ((&[48, 40], &[1, 0]), (&[48, 56], &[0, 1]), &[]),
            ((&[2, 48, 40], &[0, 2, 1]), (&[2, 56, 48], &[0, 2, 1]), &[2]),
            // A batch that folds into rows, attention's heads, and more parts than are worth launches.
            ((&[3, 20, 48], &[0, 1, 2]), (&[56, 48], &[1, 0]), &[3]),
            ((&[2, 8, 3, 64], &[0, 2, 1, 3]), (&[2, 2, 3, 64], &[0, 2, 3, 1]), &[2, 3]),
            ((&[9, 1, 8, 64], &[0, 1, 2, 3]), (&[10, 64, 1], &[0, 1, 2]), &[9, 10]),
            ((&[70, 1], &[1, 0]), (&[9, 70], &[1, 0]), &[]),
            ((&[9, 70], &[1, 0]), (&[9, 3], &[0, 1]), &[]),
        ];
        for (a, b, batch) in cases {
            let a = random(device, rng, a.0)?.permuted_axes(a.1);
            let b = random(device, rng, b.0)?.permuted_axes(b.1);
            equal(&a.matmul(&b)?, &model(batch, &a.to_ndarray()?, &b.to_ndarray()?));
        }
    }

    fn doubles_and_halves_in_any_layout(device) {
        rounds_once(device, f64::from, f64::from)?;
        rounds_once(device, f16::from_f64, f16::to_f64)?;
        rounds_once(device, bf16::from_f64, bf16::to_f64)?;
    }

    fn complex_numbers_in_any_layout(device) {
        let rng = &mut seeded(3);
        let mut problems = Vec::from_iter((0..rounds(device, 12)).map(|_| problem(rng, device)));
        problems.extend(vec![(vec![], [65, 3, 66]); 4]);
        for (batch, [m, k, n]) in problems {
            let mut input = |shape: [usize; 2]| {
                Input::new(device, rng, &[&batch[..], &shape].concat(), |rng| Complex::new(small(rng), small(rng)))
            };
            let (a, b) = (input([m, k])?, input([k, n])?);
            same(&a.view().matmul(&b.view())?, &model(&batch, &a.model, &b.model));
        }
    }

    fn vectors_lose_their_axis(device) {
        let rng = &mut seeded(4);
        for (m, k) in [(3, 0), (2, 5), (9, 70), (70, 9), (3, if is_gpu(device) { 500_001 } else { 5001 })] {
            let (a, x) = (Input::new(device, rng, &[m, k], small)?, Input::new(device, rng, &[k], small)?);
            let (matrix, vector) = (a.view().into_dimensionality::<Ix2>()?, x.view().into_dimensionality::<Ix1>()?);
            let (a, x) = (a.model.view().into_dimensionality::<Ix2>()?, x.model.view().into_dimensionality::<Ix1>()?);
            same(&matrix.dot(&vector)?, &a.dot(&x));
            same(&vector.dot(&matrix.t())?, &a.dot(&x));
            assert_eq!(matrix.row(1).dot(&vector)?, a.row(1).dot(&x));
            assert_eq!(vector.matmul(&matrix.t().broadcast((2, k, m))?)?.shape(), [2, m]);
        }
    }

    fn integers_wrap_and_halves_add_in_singles(device) {
        let a = counting(device, 3000);
        assert_eq!(a.dot(&a)?, (0..3000_i64).map(|x| x * x).sum::<i64>() as i32);
        let ones = Array::from_elem(device, 4096, bf16::ONE)?;
        assert_eq!(ones.dot(&ones)?, bf16::from_f32(4096.0));
    }

    fn an_update_changes_only_its_view(device) {
        let rng = &mut seeded(5);
        let sizes = [[40, 48, 56], [40, 48, 56], [9, 70, 1], [3, 5, 2], [2, 0, 3]];
        for [m, k, n] in sizes.into_iter().cycle().take(rounds(device, 10)) {
            let (a, b) = (Input::new(device, rng, &[m, k], small)?, Input::new(device, rng, &[k, n], small)?);
            let (mut c, [alpha, beta]) = (Twins::new(device, rng, &[m, n], small)?, [(); 2].map(|()| rng.random_range(-1..3) as f32));
            let updated = model(&[], &a.model, &b.model) * alpha + &c.model() * beta;
            c.model_mut().assign(&updated);
            if beta == 0.0 {
                c.view_mut().fill(f32::NAN)?;
            }
            let (a, b) = (a.view().into_dimensionality()?, b.view().into_dimensionality()?);
            let mut to = c.view_mut().into_dimensionality()?;
            match n {
                1 => general_mat_vec_mul(alpha, &a, &b.column(0), beta, &mut to.slice_mut(s![.., 0]))?,
                _ => general_mat_mul(alpha, &a, &b, beta, &mut to)?,
            }
            c.check();
        }
    }

    fn an_update_may_overwrite_its_operands(device) {
        let mut a = random(device, &mut seeded(6), &[48, 48])?.into_dimensionality::<Ix2>()?;
        let (before, cell) = (a.to_ndarray()?, a.cell_view());
        general_mat_mul(1.0, &cell, &cell.t(), 1.0, &mut { cell })?;
        same(&a, &(before.dot(&before.t()) + before));
    }

    fn products_join_a_graph(device) {
        let (mut a, mut out) = (Array2::<f32>::zeros(device, (8, 2000))?, Array1::<f32>::zeros(device, 1)?);
        let graph = device.record(|_| out.assign(&a.dot(&a.row(0))?.matmul(&a.column(0))?))?;
        for value in [1.0, 2.0] {
            a.fill(value)?;
            device.replay(&graph)?;
            assert_eq!(out.to_vec()?, [16_000.0 * value * value * value]);
        }
    }

    fn bad_shapes_are_named(device) {
        let zeros = |shape: &[usize]| ArrayD::<f32>::zeros(device, shape).unwrap();
        let why = |a, b| refusal(zeros(a).matmul(&zeros(b)));
        assert_eq!(why(&[2, 3], &[2]), "can't multiply shape [2, 3] by shape [2]: the inner lengths 3 and 2 must be equal");
        assert!(why(&[], &[1]).ends_with("each must have an axis"));
        assert!(why(&[2, 1, 1], &[3, 1, 1]).ends_with("the axes before the last two must broadcast"));
        assert!(refusal(zeros(&[1, 1, 1]).dot(&zeros(&[1]))).ends_with("use `matmul`"));
        let (a, mut c) = (Array2::<f32>::zeros(device, (2, 2))?, Array2::zeros(device, (2, 3))?);
        let why = "the product has shape [2, 2], but its destination has [2, 3]";
        assert_eq!(refusal(general_mat_mul(1.0, &a, &a, 0.0, &mut c)), why);
    }
}
