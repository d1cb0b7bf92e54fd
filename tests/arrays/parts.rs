//! Rows, sub-views and vector accesses of views, in kernels.

use crate::cases::{Twins, counting, rounds};
use kernel_array::ndarray::Slice;
use kernel_array::prelude::*;
use kernel_runtime::prelude::*;
use kernel_tests::{on_both, seeded};
use rand::RngExt;

/// Depends on each element and on its position.
fn digest<'a>(elements: impl IntoIterator<Item = &'a i32>) -> i32 {
    elements.into_iter().fold(1, |sum, x| sum.wrapping_mul(31).wrapping_add(*x))
}

fn digest_rows(a: &View<i32, 2>) -> i32 {
    a.rows().fold(1, |sum, row| sum.wrapping_mul(33).wrapping_add(digest(row.iter())))
}

#[kernel]
fn digests(a: &View<i32, 3>, (axis, at): (usize, usize), cut: [isize; 4], out: &Slot<[i32; 7]>) {
    let ([index, start, end, step], plane) = (cut, a.index_axis(Axis(axis), at));
    let line = a.t().index_axis(Axis(2 - axis), at).column(0);
    out.set([
        digest_rows(&plane),
        digest(line.iter()),
        digest_rows(&plane.slice_axis(Axis(1), 1..).t()),
        digest_rows(&a.slice(s![index, .., start..end;step])),
        digest_rows(&a.slice(s![0, NewAxis, ..;-1, -1])),
        plane.as_slice().map_or(0, digest),
        plane.slice(s![..0, ..;-2]).as_slice().map_or(0, digest),
    ]);
}

/// Copies each row's elements from `first` on, `K` at a time and then singly, and counts the runs.
#[kernel]
fn copy<T: Pod, const K: usize>(
    from: &View<T, 2>,
    to: &View<Slot<T>, 2>,
    first: usize,
    runs: &Slot<usize>,
) {
    for i in grid::stride(from.shape()[0]) {
        let (row, mut j) = (to.row(i), first);
        while j + K <= row.len() {
            row.store([j], from.load::<K>([i, j]));
            runs.atomic_add(from.run::<K>([i, j]).is_some().into());
            j += K;
        }
        (j..row.len()).for_each(|j| row.store([j], from.row(i).load::<1>([j])));
    }
}

#[kernel]
fn reverse_quad(a: &View<Slot<i32>, 2>, from: [usize; 2], to: [usize; 2]) {
    let [x, y, z, w] = a.load(from);
    a.store(to, [w, z, y, x]);
}

fn check_copies<T: Pod + PartialEq + std::fmt::Debug, const K: usize>(
    device: &Device,
    make: fn(u32) -> T,
) -> kernel_tests::Outcome {
    let (rng, mut runs) = (&mut seeded(2), device.zeros(1)?);
    for _ in 0..rounds(device, 25) {
        let (shape, first) =
            ([rng.random_range(0..6), rng.random_range(3..40)], rng.random_range(0..3));
        let [from, mut to] =
            [(); 2].map(|()| Twins::new(device, rng, &shape, |rng| make(rng.random())).unwrap());
        let (input, mut output) = (
            from.view().into_dimensionality::<Ix2>()?,
            to.view_mut().into_dimensionality::<Ix2>()?,
        );
        device.launch(4, copy::<T, K>(&input, &mut output, first, &mut runs))?;
        to.model_mut().slice_mut(s![.., first..]).assign(&from.model().slice(s![.., first..]));
        to.check();
    }
    assert!(runs.to_vec()?[0] > 0);
    Ok(())
}

on_both! {
    fn parts_are_those_of_ndarray(device) {
        let (rng, mut out) = (&mut seeded(1), device.zeros(1)?);
        for _ in 0..rounds(device, 100) {
            let shape = [(); 3].map(|()| rng.random_range(1..6));
            let a = Twins::<i32>::new(device, rng, &shape, RngExt::random)?;
            let (axis, [planes, _, columns]) = (rng.random_range(0..3), shape.map(|len| len as i32));
            let at = rng.random_range(0..shape[axis]);
            let [start, end] = [(); 2].map(|()| rng.random_range(-columns..=columns));
            let cut = [rng.random_range(-planes..planes), start, end, [-3, -1, 1, 2][rng.random_range(0..4)]].map(|it| it as isize);
            device.launch(1, digests(&a.view().into_dimensionality::<Ix3>()?, (axis, at), cut, &mut out))?;

            let (a, [index, start, end, step]) = (a.model().into_dimensionality::<Ix3>()?, cut);
            let plane = a.index_axis(Axis(axis), at);
            let rows = |a: kernel_array::ndarray::ArrayView2<i32>| {
                a.outer_iter().fold(1_i32, |sum, row| sum.wrapping_mul(33).wrapping_add(digest(row)))
            };
            let wanted = [
                rows(plane),
                digest(plane.row(0)),
                rows(plane.slice_axis(Axis(1), Slice::from(1..)).t()),
                rows(a.slice(s![index, .., start..end;step])),
                rows(a.slice(s![0, NewAxis, ..;-1, -1])),
                plane.as_slice().map_or(0, digest),
                1,
            ];
            assert_eq!(out.to_vec()?, [wanted], "{a:?}, {axis}, {at}, {cut:?}");
        }
    }

    fn a_bad_part_names_the_axis_and_the_shape(device) {
        let (a, mut out) = (counting(device, (2, 3, 4)), device.zeros(1)?);
        for (plane, cut, why) in [
            ((3, 0), [0, 0, 4, 1], "shape [2, 3, 4] has no axis 3"),
            ((1, 3), [0, 0, 4, 1], "index 3 is out of bounds for axis 1 of shape [2, 3, 4]"),
            ((0, 0), [2, 0, 4, 1], "index 2 is out of bounds for axis 0"),
            ((0, 0), [-3, 0, 4, 1], "index -3 is out of bounds for axis 0"),
            ((0, 0), [0, isize::MIN, 4, 1], "index -9223372036854775808 is out of bounds for axis 2"),
            ((0, 0), [0, 0, 5, 1], "index 5 is out of bounds for axis 2"),
        ] {
            device.launch(1, digests(&a, plane, cut, &mut out))?;
            let error = device.synchronize().unwrap_err().to_string();
            assert!(error.contains(why) && error.contains(file!()), "{error}");
        }
        // In a dev build, `s!` is the first to refuse it.
        device.launch(1, digests(&a, (0, 0), [0, 0, 4, 0], &mut out))?;
        assert!(device.synchronize().unwrap_err().to_string().contains("zero"));
    }

    fn wide_accesses_work_in_any_layout(device) {
        check_copies::<u32, 4>(device, |x| x)?;
        check_copies::<u16, 6>(device, |x| x as u16)?;
    }

    fn only_aligned_neighbours_are_a_run(device) {
        let (a, mut to) = (Array2::<u32>::zeros(device, (8, 8))?, Array2::<u32>::zeros(device, (8, 8))?);
        for (from, first, wanted) in [(a.view(), 0, 16), (a.view(), 1, 0), (a.t(), 0, 0), (a.slice(s![..;-1, ..]), 4, 8)] {
            let mut runs = device.zeros(1)?;
            device.launch(8, copy::<u32, 4>(&from, &mut to, first, &mut runs))?;
            assert_eq!(runs.to_vec()?, [wanted]);
        }
    }

    fn a_wide_access_stays_in_its_row(device) {
        let mut a = counting(device, (2, 6));
        for (from, to, why) in [
            ([0, 3], [0, 0], "index 6 is out of bounds for axis 1 of shape [2, 6]"),
            ([0, 0], [0, 4], "index 7 is out of bounds for axis 1"),
            ([0, 0], [0, usize::MAX - 1], "is out of bounds for axis 1"),
            ([2, 0], [0, 0], "index 2 is out of bounds for axis 0"),
        ] {
            device.launch(1, reverse_quad(&mut a, from, to))?;
            let error = device.synchronize().unwrap_err().to_string();
            assert!(error.contains(why) && error.contains(file!()), "{error}");
        }
        device.launch(1, reverse_quad(&mut a, [0, 1], [1, 2]))?;
        assert_eq!(a.to_vec()?, [0, 1, 2, 3, 4, 5, 6, 7, 4, 3, 2, 1]);
    }
}

#[kernel]
fn masked_row_sums(x: &View<i32, 2>, mask: Option<&View<i32, 2>>, sums: &mut Exclusive<i32>) {
    for (i, sum) in sums.iter_mut() {
        *sum = (0..x.shape()[1]).map(|j| x[[i, j]] * mask.map_or(1, |mask| mask[[i, j]])).sum();
    }
}

on_both! {
    fn an_optional_view_stays_in_registers(device) {
        let x = Array::from_shape_slice(device, (2, 2), &[1, 2, 3, 4])?;
        let mut sums = device.zeros(2)?;
        device.launch(2, masked_row_sums(&x, None, &mut sums))?;
        assert_eq!(sums.to_vec()?, [3, 7]);
        device.launch(2, masked_row_sums(&x, Some(&x.t()), &mut sums))?;
        assert_eq!(sums.to_vec()?, [7, 22]);
        let ptx = device.kernel_info(&masked_row_sums(&x, None, &mut sums))?.ptx.unwrap();
        assert!(!ptx.contains("ld.local") && !ptx.contains("ld.global.b32"), "{ptx}");
    }
}
