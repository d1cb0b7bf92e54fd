//! Closures over arrays.

use crate::cases::{Cut, Twins, counting, narrower, panic_of, refusal, rounds, same, shape};
use kernel_array::ndarray as host;
use kernel_array::prelude::*;
use kernel_array::{Cast, Complex, Error};
use kernel_runtime::{Simulator, f16};
use kernel_tests::{Outcome, on_both, seeded};
use rand::RngExt;

fn mix(total: &mut i32, flag: &mut bool, byte: u8, real: f64) {
    *total += i32::from(byte) + real as i32;
    *flag = byte > 99;
}

pub fn tenth(x: i32) -> i32 {
    10 / x
}

on_both! {
    fn mixed_types_broadcast_into_several_outputs(device) {
        let rng = &mut seeded(1);
        for _ in 0..rounds(device, 60) {
            let shape = shape(rng, device);
            let shapes = [narrower(rng, &shape), narrower(rng, &shape)];
            let mut totals = Twins::new(device, rng, &shape, |rng| rng.random_range(-999..999))?;
            let mut flags = Twins::<bool>::new(device, rng, &shape, RngExt::random)?;
            let bytes = Twins::<u8>::new(device, rng, &shapes[0], RngExt::random)?;
            let reals = Twins::new(device, rng, &shapes[1], |rng| rng.random_range(0.0..1e6))?;
            let (a, b) = (bytes.view(), reals.view());
            Zip::from(&mut totals.view_mut()).and(&mut flags.view_mut()).and(&a).and(&b).for_each(mix)?;
            host::Zip::from(totals.model_mut())
                .and(flags.model_mut())
                .and_broadcast(bytes.model())
                .and_broadcast(reals.model())
                .for_each(|total, flag, &byte, &real| mix(total, flag, byte, real));
            totals.check();
            flags.check();
        }
    }

    fn operators_broadcast_both_sides(device) {
        let rng = &mut seeded(2);
        for _ in 0..rounds(device, 60) {
            let shape = shape(rng, device);
            let [a, b] = [(); 2].map(|()| {
                let shape = narrower(rng, &shape);
                Twins::new(device, rng, &shape, |rng| rng.random_range(-999..999)).unwrap()
            });
            same(&(a.view() - b.view()), &(&a.model() - &b.model()));
        }
        let mut a = counting(device, (2, 3));
        assert_eq!((a.t() - a.t()).strides(), [1, 3]);
        a <<= 1;
        assert_eq!((-(100 - &a % 3)).to_vec()?, [-100, -98, -99, -100, -98, -99]);
    }

    fn indices_follow_the_elements(device) {
        let rng = &mut seeded(3);
        for _ in 0..rounds(device, 20) {
            let shape = [(); 3].map(|()| [1, 2, 3, 8, 20][rng.random_range(0..5)]);
            let mut a = Twins::new(device, rng, &shape, |rng| rng.random_range(0..10_usize))?;
            let number = |(i, j, k): (usize, usize, usize), x: &mut usize| *x += i * 100_000 + j * 1000 + k * 10;
            Zip::indexed(&mut a.view_mut().into_dimensionality::<Ix3>()?).for_each(number)?;
            host::Zip::indexed(a.model_mut().into_dimensionality::<Ix3>()?).for_each(number);
            a.check();
        }
        let (ten, shape) = (10, (5, 7).f());
        let entry = move |(i, j): (usize, usize)| (i * ten + j) as u16;
        same(&Array::from_shape_fn(device, shape, entry)?, &host::Array::from_shape_fn(shape, entry));
    }

    fn all_eight_axes_are_walked(device) {
        let whole = counting(device, &[3; 8][..]);
        let model = whole.to_ndarray()?;
        let part = s![..2, 1.., ..;2, ..;-2, ..2, 1.., ..2, ..;2];
        let (a, model) = (whole.slice(part), model.slice(part));
        same(&(a - a.t()), &(&model - &model.t()));
        assert_eq!((a.to_vec()?, a.sum()?), (model.iter().copied().collect(), model.sum()));
    }

    fn casts_follow_as(device) {
        let values = [-1.5, 0.9, 200.7, 1e9, f32::NAN];
        let a = Array::from_shape_slice(device, 5, &values)?;
        assert_eq!(a.cast::<u8>()?.to_vec()?, values.map(|x| x as u8));
        assert_eq!(a.slice(s![..4;-1]).cast::<f16>()?.to_vec()?, [1e9, 200.7, 0.9, -1.5].map(f16::from_f32));
        assert_eq!((Cast::<bool>::cast(f32::NAN), Cast::<bool>::cast(-0.0)), (true, false));
        assert_eq!(Cast::<Complex<f32>>::cast(true), Complex::new(1.0, 0.0));
    }

    fn an_input_that_an_output_overlaps_is_read_as_it_was(device) {
        let rng = &mut seeded(4);
        for _ in 0..rounds(device, 60) {
            let shape = shape(rng, device);
            let source = narrower(rng, &shape);
            let cuts = [Cut::new(rng, &shape), Cut::new(rng, &source)];
            let parts = cuts.each_ref().map(|cut| {
                let start = rng.random_range(0..3);
                start..start + cut.whole.iter().product::<usize>()
            });
            let len = parts[0].end.max(parts[1].end);
            let (mut whole, before) = (counting(device, len), host::Array::from_iter(0..len as i32));
            let (cells, mut after) = (whole.cell_view(), before.clone());
            let [mut to, from] = [0, 1].map(|at| {
                let part = cells.slice(s![parts[at].clone()]);
                cuts[at].of(part.into_shape_with_order(&cuts[at].whole[..]).unwrap())
            });
            let written = after.slice_mut(s![parts[0].clone()]).into_shape_with_order(&cuts[0].whole[..])?;
            let read = before.slice(s![parts[1].clone()]).into_shape_with_order(&cuts[1].whole[..])?;
            let (mut written, read) = (cuts[0].of_host(written), cuts[1].of_host(read));
            if rng.random() {
                to += from;
                written += &read;
            } else {
                to.assign(&from)?;
                written.assign(&read);
            }
            same(&whole, &after);
        }
    }

    fn outputs_must_be_whole_and_apart(device) {
        let (mut a, b) = (counting(device, (2, 3)), counting(device, (3, 2)));
        assert_eq!(panic_of(|| &a - &b), "can't broadcast shape [3, 2] to shape [2, 3]");
        let (bytes, reals) = (Array::zeros(device, (2, 3))?, Array::zeros(device, ())?);
        let mut flags = Array::zeros(device, 3)?;
        let small = Zip::from(&mut a).and(&mut flags).and(&bytes).and(&reals).for_each(mix);
        assert_eq!(refusal(small), "can't broadcast shape [2, 3] to shape [3]");

        let cells = a.cell_view();
        assert!(refusal(cells.row(0).broadcast((2, 3))?.fill(1)).ends_with("whose elements overlap"));
        let swap = |left, right| Zip::from(&mut { left }).and(&mut { right }).for_each(|a: &mut i32, b: &mut i32| std::mem::swap(a, b));
        let [first, second, third] = [0, 1, 2].map(|at| cells.column(at));
        assert_eq!(refusal(swap(second, cells.diag())), "operands 1 and 2 are outputs, and they overlap");
        swap(first, third)?;
        assert_eq!(a.to_vec()?, [2, 1, 0, 5, 4, 3]);
    }

    fn lanes_and_subviews_go_to_a_function(device) {
        let rng = &mut seeded(5);
        for _ in 0..rounds(device, 20) {
            let shape = [shape(rng, device), vec![3]].concat();
            let axis = Axis(rng.random_range(0..shape.len()));
            let mut a = Twins::new(device, rng, &shape, |rng| rng.random_range(-99..99))?;
            let last = a.view().map_axis(axis, |lane| lane.iter().rposition(|&x: &i32| x > 0).unwrap_or(9999))?;
            same(&last, &a.model().map_axis(axis, |lane| lane.iter().rposition(|&x| x > 0).unwrap_or(9999)));

            // The input is the output, so it must be copied.
            let mut view = a.view_mut();
            let cells = view.cell_view();
            Zip::from({ cells }.lanes_mut(axis)).and(cells.lanes(axis)).for_each(|to, from| {
                to.iter().zip(from.iter().rev()).for_each(|(to, &from)| to.set(from));
            })?;
            let mut reversed = a.model().to_owned();
            reversed.invert_axis(axis);
            a.model_mut().assign(&reversed);
            a.check();
        }

        // The signature (m, n), (n) -> (m), with the vector broadcast.
        let (matrices, vector) = (counting(device, (2, 2, 3)), counting(device, 3));
        let mut products = Array::<i32, _>::zeros(device, (2, 2))?;
        Zip::from(products.rows_mut()).and(matrices.subviews::<2>()).and(vector.rows()).for_each(|y, a, x| {
            for i in 0..y.len() {
                y[i].set((0..x.len()).map(|j| a[[i, j]] * x[j]).sum());
            }
        })?;
        assert_eq!(products.to_vec()?, [5, 14, 23, 32]);
    }

    fn a_panic_in_a_closure_is_the_next_wait_s_error(device) {
        let a = counting(device, 100);
        let error = a.mapv(tenth)?.to_vec().unwrap_err();
        assert!(matches!(error, Error::Device(kernel_runtime::Error::Panic(_))));
        assert!(error.to_string().contains("attempt to divide by zero"), "{error}");
        assert_eq!(a.slice(s![1..4]).mapv(tenth)?.to_vec()?, [10, 5, 3]);
    }

    fn work_follows_views_to_streams_and_graphs(device) {
        let (mut a, other) = (counting(device, (2, 2)), device.stream()?);
        let graph = device.record(|stream| {
            let mut x = a.cell_view().on(stream);
            x += x.t();
            assert!(refusal(x.to_vec()).contains("while recording"));
            Ok::<_, kernel_runtime::Error>(())
        })?;
        other.replay(&graph)?;
        device.replay(&graph)?;
        assert_eq!((a.view().on(&other) - a.row(0)).to_vec()?, [0, 0, 6, 6]);

        let elsewhere = counting(&kernel_runtime::Device::simulator(), 2);
        assert!(matches!(a.assign(&elsewhere), Err(Error::Device(kernel_runtime::Error::WrongDevice(_)))));
    }
}

/// This simulator has room for the array and for nothing more.
#[test]
fn only_an_input_that_would_be_spoiled_is_copied() -> Outcome {
    let device = Simulator::new().memory(4 * 32 * 32).build()?;
    let mut a = counting(&device, (32, 32));
    let mut x = a.cell_view();
    x += x;
    let mut even = x.slice(s![.., ..;2]);
    even += x.slice(s![.., 1..;2]);
    assert_eq!(x.get((1, 0))?, 2 * (32 + 33));
    let spoiled = x.assign(&x.t());
    assert!(matches!(spoiled, Err(Error::Device(kernel_runtime::Error::OutOfMemory { .. }))));
    Ok(())
}
