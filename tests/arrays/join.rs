//! Concatenation, stacking and padding.

use crate::cases::{
    Input, counting, edgy_float, refusal, rounds, same, same_floats, shape, shape_and_axis,
};
use kernel_array::ndarray::{self as host, Dimension};
use kernel_array::prelude::*;
use kernel_array::{Item, PadMode, concatenate, stack};
use kernel_runtime::Device;
use kernel_tests::{Outcome, on_both, seeded};
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use std::fmt::Debug;

const MODES: [PadMode<f32>; 5] = [
    PadMode::Constant(f32::NAN),
    PadMode::Edge,
    PadMode::Reflect,
    PadMode::Symmetric,
    PadMode::Wrap,
];

fn concatenates<T: Item + PartialEq + Debug, R: Rng>(
    device: &Device,
    rng: &mut R,
    element: fn(&mut R) -> T,
) -> Outcome {
    let (mut shape, axis) = shape_and_axis(rng, device);
    let (len, mut parts) = (shape[axis.0], Vec::new());
    for at in 0..*[1, 2, 3, if len > 4 { 20 } else { 4 }].choose(rng).unwrap() {
        shape[axis.0] = if at == 1 { len } else { rng.random_range(0..3) };
        parts.push(Input::new(device, rng, &shape, element)?);
    }
    let (ours, models): (Vec<_>, Vec<_>) =
        parts.iter().map(|it| (it.view(), it.model.view())).unzip();
    let joined = concatenate(axis, &ours)?;
    assert!(joined.is_standard_layout());
    same(&joined, &host::concatenate(axis, &models)?);
    Ok(())
}

/// The index that `mode` reads for the one at `offset` from the start of an axis of `len`.
fn source(mode: PadMode<f32>, offset: isize, len: isize) -> Option<usize> {
    let folded = |period: isize, mirror: isize| {
        let at = offset.rem_euclid(period.max(1));
        if at < len { at } else { mirror - at }
    };
    let index = match mode {
        PadMode::Constant(_) => offset,
        PadMode::Edge => offset.clamp(0, len - 1),
        PadMode::Reflect => folded(2 * len - 2, 2 * len - 2),
        PadMode::Symmetric => folded(2 * len, 2 * len - 1),
        _ => offset.rem_euclid(len),
    };
    (0..len).contains(&index).then_some(index as usize)
}

on_both! {
    fn arrays_concatenate_as_in_ndarray(device) {
        let rng = &mut seeded(1);
        for _ in 0..rounds(device, 25) {
            concatenates::<i32, _>(device, rng, RngExt::random)?;
            concatenates::<[u8; 3], _>(device, rng, RngExt::random)?;
        }
    }

    fn arrays_stack_as_in_ndarray(device) {
        let rng = &mut seeded(2);
        for _ in 0..rounds(device, 25) {
            let shape = shape(rng, device);
            let axis = Axis(rng.random_range(0..=shape.len()));
            let parts: Vec<_> = (0..rng.random_range(1..4)).map(|_| Input::new(device, rng, &shape, edgy_float)).collect::<Result<_, _>>()?;
            let (ours, models): (Vec<_>, Vec<_>) = parts.iter().map(|it| (it.view(), it.model.view())).unzip();
            same_floats(&stack(axis, &ours)?, &host::stack(axis, &models)?);
        }
    }

    fn a_large_part_joins_small_ones(device) {
        let (large, small) = (Array::from_elem(device, (1, 1 << 18 | 16), 9_u8)?, Array::from_elem(device, (1, 8), 4)?);
        let parts = [small.view(), small.view(), large.view(), small.view()];
        let wanted = [vec![4; 16], vec![9; large.len()], vec![4; 8]].concat();
        assert!(concatenate(Axis(1), &parts)?.to_vec()? == wanted);
    }

    fn padding_follows_each_mode_at_any_width(device) {
        let rng = &mut seeded(3);
        for mode in MODES.repeat(rounds(device, 12)) {
            let shape = shape(rng, device);
            let mut width = |len: usize| match len {
                0 if !matches!(mode, PadMode::Constant(_)) => 0,
                _ => *[0, 1, 2, if shape.len() < 3 { 23 } else { 0 }].choose(rng).unwrap(),
            };
            let widths: Vec<_> = shape.iter().map(|&len| (width(len), width(len))).collect();
            let a = Input::new(device, rng, &shape, edgy_float)?;
            let padded: Vec<_> = shape.iter().zip(&widths).map(|(len, width)| width.0 + len + width.1).collect();
            let model = host::ArrayD::from_shape_fn(padded, |at| {
                let from = |axis: usize| source(mode, at.slice()[axis] as isize - widths[axis].0 as isize, shape[axis] as isize);
                (0..shape.len()).map(from).collect::<Option<Vec<_>>>().map_or(f32::NAN, |at| a.model[&*at])
            });
            same_floats(&a.view().pad(&widths[..], mode)?, &model);
        }
    }

    fn padding_gives_what_numpy_gives(device) {
        let a = counting(device, 3);
        assert_eq!(a.pad(1, PadMode::Constant(7))?.to_vec()?, [7, 0, 1, 2, 7]);
        assert_eq!(a.pad((2, 1), PadMode::Edge)?.to_vec()?, [0, 0, 0, 1, 2, 2]);
        assert_eq!(a.pad([(5, 3)], PadMode::Reflect)?.to_vec()?, [1, 0, 1, 2, 1, 0, 1, 2, 1, 0, 1]);
        assert_eq!(a.pad([(5, 3)], PadMode::Symmetric)?.to_vec()?, [1, 2, 2, 1, 0, 0, 1, 2, 2, 1, 0]);
        assert_eq!(a.pad([(5, 3)], PadMode::Wrap)?.to_vec()?, [1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2]);
    }

    fn shapes_that_do_not_join_are_named(device) {
        let a = counting(device, (2, 3));
        let unlike = [a.view(), a.view(), a.t()];
        assert_eq!(
            refusal(concatenate(Axis(0), &unlike)),
            "can't concatenate along axis 0: array 0 has shape [2, 3], but array 2 has [3, 2]"
        );
        assert!(refusal(stack(Axis(0), &unlike)).ends_with("array 2 has [3, 2]"));
        assert!(refusal(concatenate(Axis(0), &[a.view().into_dyn(), a.row(0).into_dyn()])).ends_with("has [3]"));
        assert_eq!(refusal(stack(Axis(0), &unlike[..0])), "can't stack an empty list of arrays");
        assert_eq!(refusal(concatenate(Axis(2), &unlike)), "shape [2, 3] has no axis 2");
        assert_eq!(refusal(stack(Axis(3), &unlike[..1])), "can't insert axis 3 into shape [2, 3]");
        assert!(refusal(a.pad([(1, 1)], PadMode::Edge)).contains("a pair for each axis"));
        assert!(refusal(a.slice(s![..0, ..]).pad(1, PadMode::Wrap)).contains("axis 0 of shape [0, 3] is empty"));
        assert!(refusal(a.pad(usize::MAX, PadMode::Edge)).contains("overflows"));
    }

    fn a_graph_replays_joins(device) {
        let (mut a, mut result) = (counting(device, 1), Array2::zeros(device, (1, 4))?);
        let graph = device.record(|_| {
            result.assign(&stack(Axis(1), &[a.view(), a.view()])?.pad([(0, 0), (1, 1)], PadMode::Constant(7))?)
        })?;
        a.fill(5)?;
        device.replay(&graph)?;
        assert_eq!(result.to_vec()?, [7, 5, 5, 7]);
    }
}
