//! Reductions.

use crate::cases::{Input, Twins, counting, is_gpu, refusal, rounds, same, shape};
use kernel_array::ndarray::{self as host, Dimension};
use kernel_array::prelude::*;
use kernel_runtime::{Device, f16};
use kernel_tests::{on_both, seeded};
use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

/// Shapes and axes: random ones, and then those that need many rounds, a second stage, or
/// several results from each thread.
fn problems(device: &Device, rng: &mut impl Rng, count: usize) -> Vec<(Vec<usize>, Vec<Axis>)> {
    let mut all = Vec::new();
    for _ in 0..rounds(device, count) {
        let shape: Vec<_> = shape(rng, device).iter().map(|&len| len.max(1)).collect();
        let mut axes: Vec<_> =
            (0..shape.len()).filter(|_| rng.random_bool(0.6)).map(Axis).collect();
        axes.shuffle(rng);
        all.push((shape, axes));
    }
    let long = if is_gpu(device) { 70_004 } else { 8204 };
    all.extend([(vec![long], vec![Axis(0)]), (vec![long / 8, 4], vec![Axis(0)])]);
    all.extend([(vec![1300, 3], vec![Axis(1)]), (vec![3, 1300], vec![Axis(0)])]);
    if is_gpu(device) {
        all.extend([0, 1].map(|axis| (vec![600, 528], vec![Axis(axis)])));
    }
    all
}

/// What `reduce` makes of each result's elements, in C order.
fn model<T: Copy, U>(
    a: &host::ArrayViewD<T>,
    axes: &[Axis],
    reduce: impl Fn(&[T]) -> U,
) -> host::ArrayD<U> {
    let (gone, kept): (Vec<_>, Vec<_>) = (0..a.ndim()).partition(|&at| axes.contains(&Axis(at)));
    let shape = IxDyn(&kept.iter().map(|&at| a.shape()[at]).collect::<Vec<_>>());
    let elements: Vec<_> = a.view().permuted_axes([kept, gone].concat()).iter().copied().collect();
    let results = elements.chunks(elements.len() / shape.size()).map(reduce).collect();
    host::Array::from_shape_vec(shape, results).unwrap()
}

/// NumPy's rule: the first NaN, or else the first of the best.
fn first_best(values: &[f32], better: fn(&f32, &f32) -> bool) -> usize {
    let best = (0..values.len())
        .fold(0, |best, at| if better(&values[at], &values[best]) { at } else { best });
    values.iter().position(|x| x.is_nan()).unwrap_or(best)
}

on_both! {
    fn sums_and_means_along_any_axes(device) {
        let rng = &mut seeded(1);
        for (shape, axes) in problems(device, rng, 30) {
            let a = Twins::<i32>::new(device, rng, &shape, RngExt::random)?;
            let sum = |all: &[i32]| all.iter().copied().fold(0, i32::wrapping_add);
            same(&a.view().wrapping_sum_axis(&axes[..])?, &model(&a.model(), &axes, sum));
            let exact = |all: &[i32]| all.iter().copied().map(i64::from).sum::<i64>();
            same(&a.view().sum_axis_as(&axes[..])?, &model(&a.model(), &axes, exact));
            let b = Twins::<u8>::new(device, rng, &shape, RngExt::random)?;
            let mean = |all: &[u8]| all.iter().map(|&x| f64::from(x)).sum::<f64>() / all.len() as f64;
            same(&b.view().mean_axis(&axes[..])?, &model(&b.model(), &axes, mean));
        }
    }

    fn long_rows_are_cut_into_several_waves(device) {
        let rows = if is_gpu(device) { 1100 } else { 64 };
        let a = counting(device, (rows, 4100));
        let sum = |row: host::ArrayView1<i32>| row.iter().copied().fold(0, i32::wrapping_add);
        same(&a.wrapping_sum_axis(Axis(1))?, &a.to_ndarray()?.map_axis(Axis(1), sum));
    }

    fn a_whole_sum_takes_any_layout(device) {
        let rng = &mut seeded(6);
        for _ in 0..rounds(device, 15) {
            let shape = shape(rng, device);
            let a = Input::new(device, rng, &shape, |rng| rng.random_range(-999..999))?;
            assert_eq!(a.view().sum()?, a.model.sum());
        }
    }

    fn extremes_take_the_first_tie_and_any_nan(device) {
        let rng = &mut seeded(2);
        for (shape, axes) in problems(device, rng, 12) {
            let nans = if rng.random() { 0.0 } else { 0.01 };
            let a = Twins::new(device, rng, &shape, |rng| {
                if rng.random_bool(nans) { f32::NAN } else { rng.random_range(-200..200) as f32 }
            })?;
            let (view, axes) = (a.view(), &axes[..]);
            same(&view.argmin_axis(axes)?, &model(&a.model(), axes, |all| first_best(all, f32::lt)));
            same(&view.argmax_axis(axes)?, &model(&a.model(), axes, |all| first_best(all, f32::gt)));
            for (ours, better) in [(view.min_axis(axes)?, f32::lt as fn(&_, &_) -> _), (view.max_axis(axes)?, f32::gt)] {
                let expected = model(&a.model(), axes, |all| all[first_best(all, better)].to_bits());
                same(&ours.view().reinterpret::<u32>()?, &expected);
            }
        }
        let endless = Array::from_elem(device, 300, f32::INFINITY)?;
        assert_eq!((endless.argmin()?, endless.min()?), (0, f32::INFINITY));
    }

    fn any_and_all(device) {
        let rng = &mut seeded(3);
        for (shape, axes) in problems(device, rng, 12) {
            let (usual, count) = (rng.random::<bool>(), axes.iter().map(|axis| shape[axis.0] as u32).product::<u32>());
            let a = Twins::new(device, rng, &shape, |rng| usual != rng.random_ratio(1, count + 1))?;
            same(&a.view().any_axis(&axes[..])?, &model(&a.model(), &axes, |all| all.contains(&true)));
            same(&a.view().all_axis(&axes[..])?, &model(&a.model(), &axes, |all| !all.contains(&false)));
        }
    }

    fn a_reduction_of_the_user_s_own(device) {
        let (rng, limit) = (&mut seeded(4), 0.5);
        let map = move |x: f64| [x.to_bits(), 1, u64::from(x > limit)];
        let combine = |a: [u64; 3], b: [u64; 3]| [a[0] ^ b[0], a[1] + b[1], a[2] + b[2]];
        for (shape, axes) in problems(device, rng, 12) {
            let a = Twins::<f64>::new(device, rng, &shape, RngExt::random)?;
            let expected = model(&a.model(), &axes, |all| all.iter().copied().map(map).fold([0; 3], combine));
            same(&a.view().map_reduce_axis(&axes[..], [0; 3], map, combine)?, &expected);
        }
        let a = counting(device, (2, 3, 2));
        assert_eq!(a.reduce_axis((Axis(2), Axis(0)), 1, |a, b| a * b)?.to_vec()?, [0, 432, 2200]);
    }

    fn a_tuple_gives_an_array_for_each_field(device) {
        let rng = &mut seeded(5);
        let (identity, map) = ((f64::MIN, u32::MAX, 0_u8), |at: usize, x: i16| (f64::from(x), at as u32, x as u8));
        let combine = |a: (f64, u32, u8), b: (f64, u32, u8)| {
            let best = if (b.0, a.1) > (a.0, b.1) { b } else { a };
            (best.0, best.1, a.2 ^ b.2)
        };
        for (shape, axes) in problems(device, rng, 12) {
            let a = Twins::<i16>::new(device, rng, &shape, |rng| rng.random_range(-300..300))?;
            let wanted = model(&a.model(), &axes, |all| all.iter().enumerate().map(|(at, &x)| map(at, x)).fold(identity, combine));
            let (values, indices, parities) = a.view().indexed_map_reduce_axis(&axes[..], identity, map, combine)?;
            same(&values, &wanted.mapv(|it| it.0));
            same(&indices, &wanted.mapv(|it| it.1));
            same(&parities, &wanted.mapv(|it| it.2));
        }
        let moments = |a: Array2<i32>, axis| a.map_reduce_axis(Axis(axis), (0.0, 0), |x| (x as f32, 1_u64), |a, b| (a.0 + b.0, a.1 + b.1));
        for (shape, sums, counts) in [((2, 3), &[3.0, 12.0][..], &[3, 3][..]), ((2, 0), &[0.0; 2], &[0; 2]), ((0, 3), &[], &[])] {
            let found = moments(counting(device, shape), 1)?;
            assert_eq!((&found.0.to_vec()?[..], &found.1.to_vec()?[..]), (sums, counts));
        }
        assert_eq!(refusal(moments(counting(device, (2, 3)), 2)), "shape [2, 3] has no axis 2");
    }

    fn halves_are_summed_in_single_precision(device) {
        assert_eq!(Array::from_elem(device, (), f16::ONE)?.broadcast(5000)?.sum()?, f16::from_f32(5000.0));
    }

    fn empty_and_bad_axes(device) {
        let (a, floats) = (counting(device, (0, 3)), Array2::<f32>::zeros(device, (0, 3))?);
        assert_eq!((a.sum()?, a.sum_axis(Axis(0))?.to_vec()?), (0, vec![0; 3]));
        assert_eq!(floats.max_axis(Axis(1))?.shape(), [0]);
        assert_eq!(refusal(floats.max()), "there is no max along axis 0 of shape [0, 3], which is empty");
        let flags = Array1::<bool>::zeros(device, 0)?;
        assert_eq!((flags.any()?, flags.all()?), (false, true));
        assert_eq!(refusal(a.sum_axis(Axis(2))), "shape [0, 3] has no axis 2");
        assert_eq!(refusal(a.sum_axis([Axis(1), Axis(1)])), "axis 1 of shape [0, 3] must be named only once");
    }
}

on_both! {
    fn a_narrow_sum_is_exact_or_an_error(device) {
        let a = Array::from_elem(device, (500, 2), 200_u8)?;
        let why = a.sum().unwrap_err().to_string();
        assert!(why.contains("the sum 200000 is outside 0..=255"), "{why}");
        assert_eq!((a.sum_as::<u32>()?, a.wrapping_sum()?), (200_000, 64));
        assert_eq!(a.sum_axis_as::<u32, _>(Axis(0))?.to_vec()?, [100_000; 2]);
        let many = Array::from_elem(device, 1, 0_u32)?;
        let why = many.broadcast((1 << 20, 1 << 13))?.sum().unwrap_err().to_string();
        assert!(why.contains("at most 4294967296 terms"), "{why}");
    }

    fn work_on_arrays_joins_a_graph(device) {
        let (mut a, mut total) = (Array::from_elem(device, 3000, 0.0_f32)?, Array::from_elem(device, (), 0.0_f32)?);
        let graph = device.record(|_| {
            a += 1.0;
            total.assign(&a.sum_axis(..)?)
        })?;
        for wanted in [0.0, 3000.0, 6000.0] {
            assert_eq!(total.get(())?, wanted);
            device.replay(&graph)?;
        }
        device.time(|| a.fill(0.0))?;
    }

    fn an_array_over_unwritten_memory_can_be_assigned(device) {
        let mut a = Array::from_shape_buffer(device, (4, 8), device.uninit::<f32>(32)?)?;
        Zip::from(&mut a.slice_mut(s![.., ..;2])).for_each(|x| *x = 2.0)?;
        assert_eq!(a.slice(s![.., ..;2]).sum()?, 32.0);
        if !is_gpu(device) {
            a += 1.0;
            assert!(a.sum().unwrap_err().to_string().contains("unwritten"));
        }
    }
}
