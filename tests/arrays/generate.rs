//! Ranges, special matrices and random arrays.

use crate::cases::{Input, edgy_float, refusal, rounds, same, same_floats, shape};
use kernel_algorithms::random::rand_core::Rng as _;
use kernel_algorithms::random::{Generator, Philox};
use kernel_array::ndarray::{self as host, Dimension};
use kernel_array::prelude::*;
use kernel_tests::{on_both, seeded};
use rand::RngExt;

#[track_caller]
fn close(ours: &Array1<f64>, model: &host::Array1<f64>) {
    let (ours, scale) = (ours.to_ndarray().unwrap(), model.fold(0.0, |most, x| x.abs().max(most)));
    assert_eq!(ours.len(), model.len());
    assert!((&ours - model).iter().all(|gap| gap.abs() <= 1e-13 * scale), "{ours}, not {model}");
}

on_both! {
    fn spaced_floats_match_ndarray_and_end_exactly(device) {
        let rng = &mut seeded(1);
        for len in [0, 1, 2, 7, 50, 333] {
            let [start, end, step] = [(); 3].map(|()| rng.random_range(0.1..9.0));
            let sign = if rng.random() { 1.0 } else { -1.0 };
            let line = Array::linspace(device, start, sign * end, len)?;
            close(&line, &host::Array::linspace(start, sign * end, len));
            let curve = Array::geomspace(device, sign * start, sign * end, len)?;
            close(&curve, &host::Array::geomspace(sign * start, sign * end, len).unwrap());
            if len > 1 {
                assert_eq!([line.get(len - 1)?, curve.get(len - 1)?], [sign * end; 2]);
            }
            close(&Array::logspace(device, sign * step, start, end, len)?, &host::Array::logspace(sign * step, start, end, len));
            let step = (step / 99.0_f64).copysign(end - start);
            close(&Array::range(device, start, end, step)?, &host::Array::range(start, end, step));
        }
        assert_eq!(Array::range(device, 0.0_f32, 0.3, 0.1)?.to_vec()?, [0.0, 0.1, 0.2]);
        assert!(Array::range(device, 1.0_f32, 0.0, 0.1)?.is_empty());
    }

    fn integer_ranges_match_a_loop(device) {
        let rng = &mut seeded(2);
        for _ in 0..rounds(device, 30) {
            let ([start, end], step) = (rng.random::<[i8; 2]>(), rng.random::<i8>() >> rng.random_range(0..7) | 1);
            let all = std::iter::successors(Some(start), |at| at.checked_add(step));
            let model: Vec<_> = all.take_while(|&at| if step > 0 { at < end } else { at > end }).collect();
            assert_eq!(Array::range(device, start, end, step)?.to_vec()?, model, "{start} {end} {step}");
        }
    }

    fn bad_ranges_are_refused(device) {
        assert!(refusal(Array::range(device, 0_i8, 5, 0)).contains("in steps of 0"));
        assert!(refusal(Array::range(device, 0.0, f64::NAN, 1.0)).contains("must be finite"));
        assert!(refusal(Array::range(device, 0.0, 1e300, 1.0)).contains("invalid"));
        assert!(refusal(Array::geomspace(device, -1.0, 1.0, 3)).contains("from -1 to 1"));
        let rng = &mut Philox::new(1, 0);
        assert!(refusal(Array1::<f32>::uniform(device, 3, 1.0..1.0, rng)).contains("1.0..1.0"));
        assert!(refusal(Array1::<f32>::normal(device, 3, 0.0, -1.0, rng)).contains("is -1"));
        assert!(refusal(Array1::<i64>::integers(device, 3, 2..2, rng)).contains("2..2"));
    }

    fn special_matrices_match_ndarray(device) {
        let rng = &mut seeded(3);
        for len in [0, 1, 5, 32] {
            same(&Array2::<f32>::eye(device, len)?, &host::Array::eye(len));
            same(&Array2::<f32>::ones(device, (len, 2))?, &host::Array::ones((len, 2)));
            let diagonal = Input::new(device, rng, &[len], edgy_float)?;
            let model = host::Array::from_diag(&diagonal.model.view().into_dimensionality()?);
            same_floats(&Array::from_diag(&diagonal.view().into_dimensionality()?)?, &model);
        }
        for _ in 0..rounds(device, 20) {
            let (shape, k) = (shape(rng, device), rng.random_range(-4..5_i32) as isize);
            let a = Input::new(device, rng, &shape, edgy_float)?;
            let band = |keeps: fn(&isize, &isize) -> bool| host::ArrayD::from_shape_fn(&shape[..], |at| match *at.slice() {
                [.., i, j] if !keeps(&(j as isize - i as isize), &k) => 0.0,
                _ => a.model[at],
            });
            same_floats(&a.view().triu(k)?, &band(isize::ge));
            same_floats(&a.view().tril(k)?, &band(isize::le));
        }
    }

    fn random_arrays_continue_the_generators_sequence(device) {
        let (rng, serial) = (&mut Philox::new(7, 0), &mut Philox::new(7, 0));
        let mut draw = |shape: host::Shape<Ix2>| host::Array::from_shape_simple_fn(shape, || serial.uniform::<f32>());
        same(&Array::random(device, (5, 8).f(), rng)?, &draw((5, 8).f()));
        same(&Array::random(device, (0, 8), rng)?, &draw((0, 8).f()));
        same(&Array::uniform(device, (4, 9), -1.0..3.0, rng)?, &(draw((4, 9).set_f(false)) * 4.0 - 1.0));

        let normals = Array1::<f32>::normal(device, 100, 10.0, 2.0, rng)?.to_vec()?;
        let model = (0..50).flat_map(|_| serial.normal_pair::<f32>());
        assert!(normals.iter().zip(model).all(|(ours, model)| (ours - 10.0 - 2.0 * model).abs() < 1e-4));
        let dice = host::Array::from_shape_simple_fn(100, || ((u128::from(serial.next_u64()) * 6) >> 64) as i64 - 2);
        same(&Array::integers(device, 100, -2..4, rng)?, &dice);
    }

    fn random_numbers_stay_in_their_range(device) {
        let rng = &mut Philox::new(8, 0);
        let tight = Array::uniform(device, 64, 1.0..1.0_f32.next_up(), rng)?;
        assert_eq!(tight.to_vec()?, [1.0; 64]);
        let wide = Array::integers(device, 400, i64::MIN..i64::MAX, rng)?.to_vec()?;
        for class in [|x: &&i64| **x < 0, |x: &&i64| **x % 2 == 0] {
            assert!((150..250).contains(&wide.iter().filter(class).count()));
        }
        let mut order = Array::permutation(device, 100, rng)?.to_vec()?;
        assert!(!order.is_sorted());
        order.sort_unstable();
        assert_eq!(order, Vec::from_iter(0..100));
    }
}
