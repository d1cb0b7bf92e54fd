//! Selection and assignment by masks, and the indices of nonzero elements.

use crate::cases::{Input, Twins, counting, edgy_float, is_gpu, narrower, refusal, rounds, same};
use crate::cases::{same_floats, shape, shape_and_axis};
use kernel_array::ndarray::{self as host, Dimension};
use kernel_array::prelude::*;
use kernel_array::{Error, where_};
use kernel_runtime::Device;
use kernel_tests::{on_both, seeded};
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

/// Random shapes, and then one of several blocks.
fn shapes(device: &Device, rng: &mut impl Rng, count: usize) -> Vec<Vec<usize>> {
    let mut all: Vec<_> = (0..rounds(device, count)).map(|_| shape(rng, device)).collect();
    all.extend([vec![0, 3], vec![1024], vec![if is_gpu(device) { 300_001 } else { 3001 }, 3]]);
    all
}

fn mask(device: &Device, rng: &mut impl Rng, shape: &[usize]) -> Result<Input<bool>, Error> {
    let density = *[0.0, 0.02, 0.5, 0.5, 0.5, 0.97, 1.0].choose(rng).unwrap();
    Input::new(device, rng, shape, |rng| rng.random_bool(density))
}

fn kept<T: Copy>(all: &host::ArrayD<T>, mask: &Input<bool>) -> host::Array1<T> {
    all.iter().zip(&mask.model).filter(|pair| *pair.1).map(|pair| *pair.0).collect()
}

on_both! {
    fn a_mask_extracts_in_c_order(device) {
        let rng = &mut seeded(1);
        for shape in shapes(device, rng, 25) {
            let (a, mask) = (Input::new(device, rng, &shape, edgy_float)?, mask(device, rng, &shape)?);
            same_floats(&a.view().extract(&mask.view())?, &kept(&a.model, &mask));
            let pairs = Input::<[u32; 2]>::new(device, rng, &shape, RngExt::random)?;
            same(&pairs.view().extract(&mask.view())?, &kept(&pairs.model, &mask));
        }
    }

    fn a_mask_keeps_subviews_along_an_axis(device) {
        let rng = &mut seeded(2);
        for _ in 0..rounds(device, 25) {
            let (shape, axis) = shape_and_axis(rng, device);
            let (a, mask) = (Input::new(device, rng, &shape, edgy_float)?, mask(device, rng, &[shape[axis.0]])?);
            let at: Vec<_> = (0..shape[axis.0]).filter(|&at| mask.model[at]).collect();
            same_floats(&a.view().compress(&mask.view().into_dimensionality()?, axis)?, &a.model.select(axis, &at));
        }
    }

    fn values_are_placed_at_a_mask(device) {
        let rng = &mut seeded(3);
        for shape in shapes(device, rng, 25) {
            let (mut a, mask) = (Twins::<i32>::new(device, rng, &shape, RngExt::random)?, mask(device, rng, &shape)?);
            let values = Input::new(device, rng, &[kept(&mask.model, &mask).len()], RngExt::random)?;
            a.view_mut().place(&mask.view(), &values.view().into_dimensionality()?)?;
            let mut model = a.model_mut();
            let targets = model.iter_mut().zip(&mask.model).filter(|pair| *pair.1);
            targets.zip(&values.model).for_each(|((to, _), value)| *to = *value);
            a.check();
        }
    }

    fn placed_values_may_be_part_of_the_array(device) {
        let (mut a, mask) = (counting(device, 100), Array::from_elem(device, 100, true)?);
        let mut cells = a.cell_view();
        cells.place(&mask, &cells.slice(s![..;-1]))?;
        assert_eq!(a.to_vec()?, Vec::from_iter((0..100).rev()));
    }

    fn a_mask_chooses_and_assigns_with_broadcasting(device) {
        let rng = &mut seeded(4);
        for shape in (0..rounds(device, 25)).map(|_| shape(rng, device)).collect::<Vec<_>>() {
            let mut a = Twins::<i32>::new(device, rng, &shape, RngExt::random)?;
            let [mask_shape, other_shape] = [(); 2].map(|()| narrower(rng, &shape));
            let (mask, b) = (mask(device, rng, &mask_shape)?, Input::new(device, rng, &other_shape, RngExt::random)?);
            let chosen = |other: &host::ArrayD<i32>, own: host::ArrayViewD<i32>| {
                let zip = host::Zip::from(own).and_broadcast(&mask.model).and_broadcast(other);
                zip.map_collect(|&own, &is_set, &other| if is_set { other } else { own })
            };
            let (model, sevens) = (chosen(&b.model, a.model()), host::arr0(7).into_dyn());
            same(&where_(&mask.view(), &b.view(), &a.view())?, &model);
            same(&where_(&mask.view(), 7, &a.view())?, &chosen(&sevens, a.model()));

            a.view_mut().assign_where(&mask.view(), &b.view())?;
            a.model_mut().assign(&model);
            a.check();
            a.view_mut().assign_where(&mask.view(), 7)?;
            a.model_mut().assign(&chosen(&sevens, model.view()));
            a.check();
        }
    }

    fn nonzero_elements_are_found_and_counted(device) {
        let rng = &mut seeded(5);
        for shape in shapes(device, rng, 15) {
            let a = Input::new(device, rng, &shape, edgy_float)?;
            let found: Vec<_> = a.model.indexed_iter().filter(|pair| *pair.1 != 0.0).map(|pair| pair.0).collect();
            let table = host::Array2::from_shape_fn((found.len(), shape.len()), |(row, axis)| found[row].slice()[axis]);
            same(&a.view().argwhere()?, &table);
            let axes = a.view().nonzero()?;
            assert_eq!(axes.len(), shape.len());
            axes.iter().zip(table.columns()).for_each(|(ours, model)| same(ours, &model));

            let mask = mask(device, rng, &shape)?;
            let flat: host::Array1<_> = mask.model.iter().enumerate().filter(|pair| *pair.1).map(|pair| pair.0).collect();
            same(&mask.view().flatnonzero()?, &flat);
            assert_eq!(mask.view().count_nonzero()?, flat.len());
            if !shape.is_empty() {
                same(&mask.view().count_nonzero_axis(Axis(0))?, &mask.model.mapv(usize::from).sum_axis(Axis(0)));
            }
        }
    }

    fn a_mask_that_does_not_fit_changes_nothing(device) {
        let (mut a, mask) = (counting(device, (2, 3)), Array::from_elem(device, (2, 3), true)?);
        assert!(refusal(a.extract(&mask.t())).starts_with("a mask of shape [3, 2] does not match shape [2, 3]"));
        assert_eq!(refusal(a.compress(&mask.row(0), Axis(0))), "a mask of length 3 does not match axis 0 of shape [2, 3]");
        assert!(refusal(a.assign_where(&mask.t(), 0)).contains("can't broadcast"));
        for count in [5, 7] {
            a.place(&mask, &Array::from_elem(device, count, 9)?)?;
            let error = refusal(a.to_vec());
            assert!(error.contains(&format!("the mask selects 6 elements, but there are {count} values")), "{error}");
        }
        let (none, values) = (mask.slice(s![..0, ..]), counting(device, 6));
        assert!(refusal(a.slice_mut(s![..0, ..]).place(&none, &values)).contains("selects 0 elements"));
        assert!(refusal(a.cell_view().row(0).broadcast((2, 3))?.place(&mask, &values)).contains("overlap"));
        assert_eq!(a.to_vec()?, [0, 1, 2, 3, 4, 5]);
    }

    fn a_graph_assigns_by_a_mask_but_does_not_select(device) {
        let (mut a, values) = (counting(device, 3), Array::from_elem(device, 1, 9)?);
        let mut mask = Array::zeros(device, 3)?;
        let graph = device.record(|_| {
            assert!(refusal(a.extract(&mask)).contains("while recording a graph"));
            a.assign_where(&mask, 7)?;
            a.slice_mut(s![..;-1]).place(&mask, &values)
        })?;
        mask.slice_mut(s![0]).fill(true)?;
        device.replay(&graph)?;
        assert_eq!(a.to_vec()?, [7, 1, 9]);
    }
}
