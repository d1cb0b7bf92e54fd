//! Making, cutting and copying arrays.

use crate::cases::{Twins, counting, narrower, panic_of, refusal, rounds, same, shape};
use kernel_array::ndarray::{self as host, Order, Slice, SliceInfoElem};
use kernel_array::prelude::*;
use kernel_array::{Complex, Item};
use kernel_runtime::Device;
use kernel_tests::{Outcome, on_both, seeded};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt};

fn random_part(rng: &mut impl Rng, len: usize) -> SliceInfoElem {
    let len = len as i64;
    if len > 0 && rng.random_ratio(1, 4) {
        return SliceInfoElem::Index(rng.random_range(-len..len) as isize);
    }
    let mut end = || rng.random_bool(0.4).then(|| rng.random_range(-len..=len) as isize);
    let (start, end) = (end().unwrap_or(0), end());
    SliceInfoElem::Slice { start, end, step: *[-7, -2, -1, 1, 1, 3].choose(rng).unwrap() }
}

/// Another shape of as many elements.
fn refactored(rng: &mut impl Rng, mut len: usize) -> Vec<usize> {
    let mut shape = Vec::new();
    for _ in 0..rng.random_range(0..4) {
        let divisors: Vec<_> = (1..=len.max(2)).filter(|&by| len.is_multiple_of(by)).collect();
        shape.push(*divisors.choose(rng).unwrap());
        len /= shape.last().unwrap();
    }
    shape.push(len);
    shape
}

fn copies<T: Item + PartialEq + std::fmt::Debug>(
    device: &Device,
    element: fn(u64) -> T,
) -> Outcome {
    let rng = &mut seeded(size_of::<T>() as u64);
    for _ in 0..rounds(device, 10) {
        let shape = shape(rng, device);
        let source = narrower(rng, &shape);
        let mut to = Twins::new(device, rng, &shape, |rng| element(rng.random()))?;
        let from = Twins::new(device, rng, &source, |rng| element(rng.random()))?;
        to.view_mut().assign(&from.view())?;
        to.model_mut().assign(&from.model());
        to.check();
        let value = element(rng.random());
        to.view_mut().fill(value)?;
        to.model_mut().fill(value);
        to.check();
    }
    Ok(())
}

on_both! {
    fn slices_match_ndarray(device) {
        let rng = &mut seeded(1);
        for _ in 0..rounds(device, 80) {
            let shape = shape(rng, device);
            let a = Twins::<i32>::new(device, rng, &shape, RngExt::random)?;
            let mut parts: Vec<_> = shape.iter().map(|&len| random_part(rng, len)).collect();
            parts.insert(rng.random_range(0..=shape.len()), SliceInfoElem::NewAxis);
            let (ours, model) = (a.view().slice_move(&parts[..]), a.model().slice_move(&parts[..]));
            same(&ours, &model);
            assert_eq!(ours.is_standard_layout(), model.is_standard_layout());
            same(&ours.diag(), &model.diag());
            assert!(ours.squeeze().shape().iter().eq(model.shape().iter().filter(|&&len| len != 1)));
            let axis = Axis(rng.random_range(0..ours.ndim()));
            let at = rng.random_range(0..=ours.len_of(axis));
            let ((low, high), halves) = (ours.split_at(axis, at), model.view().split_at(axis, at));
            same(&low.t(), &halves.0.t());
            assert!(high.to_vec()?.iter().eq(halves.1));
            if let Some((index, &value)) = model.indexed_iter().last() {
                assert_eq!(ours.get(index)?, value);
            }
        }
    }

    fn reshapes_copy_only_when_they_must(device) {
        let (rng, mut views) = (&mut seeded(2), 0);
        for _ in 0..rounds(device, 80) {
            let shape = shape(rng, device);
            let a = Twins::<i32>::new(device, rng, &shape, RngExt::random)?;
            let (view, model) = (a.view(), a.model());
            let to = (refactored(rng, view.len()), *[Order::C, Order::F].choose(rng).unwrap());
            let (ours, model) = (view.to_shape(to.clone())?, model.to_shape(to.clone())?);
            same(&ours, &model);
            assert!(ours.is_view() || !model.is_view(), "{:?} to {to:?}", a.cut);
            assert_eq!(view.into_shape_with_order(to).is_ok(), ours.is_view());
            views += usize::from(ours.is_view());
        }
        assert!((10..rounds(device, 70)).contains(&views));
        let a = counting(device, (2, 3));
        assert!(a.flatten()?.is_view() && a.as_standard_layout()?.is_view());
        assert_eq!(a.t().flatten()?.to_vec()?, [0, 3, 1, 4, 2, 5]);
        assert_eq!(a.t().as_standard_layout()?.strides(), [2, 1]);
    }

    fn host_arrays_come_back_in_their_layout(device) {
        let rng = &mut seeded(3);
        for _ in 0..rounds(device, 30) {
            let shape = shape(rng, device);
            let a = Twins::<i32>::new(device, rng, &shape, RngExt::random)?;
            let mut axes = Vec::from_iter(0..shape.len());
            axes.shuffle(rng);
            let model = a.model().permuted_axes(axes);
            let ours = Array::from_ndarray(device, &model)?;
            same(&ours, &model);
            same(&ours.to_owned()?, &model);
        }
        let model = host::Array::from_shape_vec((2, 3).f(), vec![1, 2, 3, 4, 5, 6])?;
        let ours = Array::from_ndarray(device, &model.slice(s![.., ..;-1]))?;
        assert_eq!((ours.strides(), ours.to_ndarray()?.strides()), (&[1, -2][..], &[1, -2][..]));
        same(&Array::from_shape_slice(device, (2, 3).f(), &[1, 2, 3, 4, 5, 6])?, &model);
        same(&Array::from_ndarray(device, &model.row(0).broadcast((2, 3)).unwrap())?, &host::arr2(&[[1, 3, 5]; 2]));
        assert_eq!(Array::<u8, _>::zeros(device, (2, 3, 4).f())?.strides(), [1, 2, 6]);
        assert_eq!(Array::from_elem(device, (), 'x')?.get(())?, 'x');
    }

    fn assign_and_fill_move_elements_of_any_size(device) {
        copies(device, |bits| bits % 2 == 0)?;
        copies(device, |bits| bits as u16)?;
        copies(device, |bits| [bits as u8, (bits >> 8) as u8, 7])?;
        copies(device, |bits| bits as u32)?;
        copies(device, |bits| bits)?;
        copies(device, |bits| [bits, !bits, 1, bits >> 9])?;
    }

    fn axes_are_chosen_and_rearranged(device) {
        let mut a = counting(device, (2, 3));
        assert_eq!((a.row(1).to_vec()?, a.column(1).to_vec()?), (vec![3, 4, 5], vec![1, 4]));
        assert_eq!(a.view().insert_axis(Axis(1)).dim(), (2, 1, 3));
        assert_eq!(a.slice_axis(Axis(1), Slice::new(-2, None, -1)).to_vec()?, [2, 1, 5, 4]);
        assert_eq!(a.row(0).broadcast((2, 3))?.to_owned()?.strides(), [3, 1]);
        for (mut chunk, value) in a.view_mut().into_axis_chunks(Axis(1), 2).zip([8, 9]) {
            chunk.index_axis_mut(Axis(0), 0).fill(value)?;
        }
        a.swap_axes(0, 1);
        a.invert_axis(Axis(1));
        assert_eq!(a.to_vec()?, [3, 8, 4, 8, 5, 9]);
        assert!(a.as_slice().is_none());
        let (buffer, offset) = a.into_buffer_and_offset();
        assert_eq!(offset, Some(3));
        let mut a = Array::from_shape_buffer(device, (3, 2), buffer)?;
        device.fill(&mut a.slice_mut(s![1, ..]).as_slice_mut().unwrap(), 0)?;
        assert_eq!(a.slice(s![1.., ..]).as_slice().unwrap().to_vec()?, [0, 0, 4, 5]);
    }

    fn bytes_are_viewed_as_other_types(device) {
        let mut a = counting(device, (2, 4));
        let bytes = a.slice(s![..;-1, 1..3]).reinterpret::<u8>()?;
        assert_eq!(bytes.to_vec()?, [5, 0, 0, 0, 6, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0]);
        assert_eq!(a.t().reinterpret::<u32>()?.get((1, 1))?, 5);
        let mut pairs = a.view_mut().reinterpret::<Complex<i32>>()?;
        assert_eq!((pairs.real().to_vec()?, pairs.imag().to_vec()?), (vec![0, 2, 4, 6], vec![1, 3, 5, 7]));
        let Complex { mut re, im } = pairs.view_mut().split_complex();
        re.assign(&im)?;
        assert_eq!(a.to_vec()?, [1, 1, 3, 3, 5, 5, 7, 7]);

        assert_eq!(
            refusal(a.slice(s![.., 1..3]).reinterpret::<u64>()),
            "a view of `u64` is misaligned: it starts 4 bytes past a multiple of 8"
        );
        assert!(refusal(a.t().reinterpret::<u8>()).ends_with("the last axis must be contiguous"));
        assert!(refusal(a.slice(s![.., ..3]).reinterpret::<u64>()).contains("has 12 bytes"));
        let odd = counting(device, (2, 3));
        assert!(refusal(odd.slice(s![.., ..2]).reinterpret::<u64>()).contains("axis 0 steps by 12 bytes"));
    }

    fn bad_shapes_and_indices_are_named(device) {
        let (mut a, mut buffer) = (counting(device, (2, 3)), device.zeros::<u8>(6)?);
        assert_eq!(refusal(a.get((1, 3))), "index 3 is out of bounds for axis 1 of shape [2, 3]");
        assert_eq!(panic_of(|| a.slice(s![-3, ..])), "index -3 is out of bounds for axis 0 of shape [2, 3]");
        assert_eq!(panic_of(|| a.len_of(Axis(2))), "shape [2, 3] has no axis 2");
        assert!(panic_of(|| a.view().permuted_axes((1, 1))).contains("each axis"));
        assert_eq!(refusal(a.to_shape((4, 2))), "can't reshape shape [2, 3] to shape [4, 2]");
        assert_eq!(refusal(a.broadcast((3, 3))), "can't broadcast shape [2, 3] to shape [3, 3]");
        assert_eq!(refusal(a.assign(&counting(device, 2))), "can't broadcast shape [2] to shape [2, 3]");
        assert!(refusal(a.t().into_shape_with_order(6)).contains("needs a copy"));
        assert!(refusal(a.view().into_dyn().into_dimensionality::<Ix3>()).contains("3 axes"));
        assert!(refusal(Array::from_shape_slice(device, (2, 2), &[0_u8; 5])).contains("[5] to shape [2, 2]"));
        assert!(refusal(ArrayD::<u8>::zeros(device, &[1; 9][..])).contains("at most 8 axes"));
        assert!(refusal(Array2::<u64>::zeros(device, (1 << 31, 1 << 31))).contains("overflows"));
        assert!(refusal(Array2::<u8>::zeros(device, (usize::MAX, 2))).contains("overflow"));
        assert!(refusal(ArrayView::from_shape(device, (2, 2).strides((5, 1)), &buffer)).contains("needs 7 elements"));
        assert!(refusal(ArrayViewMut::from_shape(device, (2, 2).strides((1, 1)), &mut buffer)).contains("overlap"));
    }

    fn debug_is_abridged(device) {
        let small = format!("{:?}", counting(device, (2, 2)).t());
        assert!(small.starts_with("[[0, 2],\n [1, 3]], shape=[2, 2], strides=[1, 2], on "), "{small}");
        let large = format!("{:3?}", counting(device, (7, 100)));
        let lines: Vec<_> = large.lines().collect();
        assert_eq!((lines.len(), lines[0], lines[3]), (7, "[[  0,   1,   2, ...,  97,  98,  99],", " ...,"));
        assert!(lines[6].starts_with(" [600, 601, 602, ..., 697, 698, 699]], shape=[7, 100]"));
        assert!(format!("{:?}", counting(device, (0, 3))).starts_with("[], shape=[0, 3]"));
        let one = counting(device, ());
        assert!(format!("{:?}", one.broadcast(1_usize << 40)?).starts_with("[0, 0, 0, ..., 0, 0, 0]"));
    }
}
