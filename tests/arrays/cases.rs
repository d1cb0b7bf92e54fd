//! Random arrays in random layouts, each with a twin on the host.

use kernel_array::ndarray::{self as host, Dimension, Slice};
use kernel_array::prelude::*;
use kernel_array::storage::Data;
use kernel_array::{ArrayBase, Error, Item};
use kernel_runtime::Device;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt};
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub fn is_gpu(device: &Device) -> bool {
    device.info().ordinal.is_some()
}

/// How many rounds a property gets, given the simulator's.
pub fn rounds(device: &Device, simulated: usize) -> usize {
    if is_gpu(device) { 4 * simulated } else { simulated }
}

/// Up to four axes, whose lengths lie around those of vectors, tiles, warps and blocks.
pub fn shape(rng: &mut impl Rng, device: &Device) -> Vec<usize> {
    const LENGTHS: [usize; 16] = [1, 1, 2, 3, 4, 5, 8, 15, 16, 17, 32, 33, 64, 100, 257, 1024];
    let most = if is_gpu(device) { 20_000 } else { 1200 };
    loop {
        let ndim = *[0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4].choose(rng).unwrap();
        let mut shape: Vec<_> = (0..ndim).map(|_| *LENGTHS.choose(rng).unwrap()).collect();
        if ndim > 0 && rng.random_ratio(1, 30) {
            shape[rng.random_range(0..ndim)] = 0;
        }
        if shape.iter().map(|&len| len.max(1)).product::<usize>() <= most {
            return shape;
        }
    }
}

/// A shape that broadcasts to `shape`.
pub fn narrower(rng: &mut impl Rng, shape: &[usize]) -> Vec<usize> {
    let dropped = if rng.random_ratio(1, 4) { rng.random_range(0..=shape.len()) } else { 0 };
    shape[dropped..].iter().map(|&len| if rng.random_ratio(1, 5) { 1 } else { len }).collect()
}

/// How a view is cut from a larger array.
#[derive(Debug)]
pub struct Cut {
    pub whole: Vec<usize>,
    slices: Vec<Slice>,
    axes: Vec<usize>,
}

impl Cut {
    pub fn new(rng: &mut impl Rng, shape: &[usize]) -> Self {
        let mut axes: Vec<_> = (0..shape.len()).collect();
        if rng.random() {
            axes.shuffle(rng);
        }
        let (mut whole, mut slices) = (shape.to_vec(), vec![Slice::from(..); shape.len()]);
        for (&axis, &len) in axes.iter().zip(shape) {
            whole[axis] = len;
            if len > 1 && rng.random_ratio(1, 3) {
                let (start, step) =
                    (rng.random_range(0..2), *[-2_isize, -1, 1, 2].choose(rng).unwrap());
                let end = start + (len - 1) * step.unsigned_abs() + 1;
                whole[axis] = end + rng.random_range(0..2);
                slices[axis] = Slice::from(start..end).step_by(step);
            }
        }
        Self { whole, slices, axes }
    }

    pub fn of<T, S: Data>(&self, mut whole: ArrayBase<T, IxDyn, S>) -> ArrayBase<T, IxDyn, S> {
        for (axis, &slice) in self.slices.iter().enumerate() {
            whole = whole.slice_axis_move(Axis(axis), slice);
        }
        whole.permuted_axes(&self.axes[..])
    }

    pub fn of_host<S: host::Data>(
        &self,
        mut whole: host::ArrayBase<S, IxDyn>,
    ) -> host::ArrayBase<S, IxDyn> {
        whole.slice_each_axis_inplace(|axis| self.slices[axis.axis.0]);
        whole.permuted_axes(&self.axes[..])
    }
}

/// A random view of a random array, on the device and on the host.
pub struct Twins<T> {
    pub cut: Cut,
    pub device: ArrayD<T>,
    pub host: host::ArrayD<T>,
}

impl<T: Item + PartialEq + Debug> Twins<T> {
    pub fn new<R: Rng>(
        device: &Device,
        rng: &mut R,
        shape: &[usize],
        element: impl Fn(&mut R) -> T,
    ) -> Result<Self, Error> {
        let cut = Cut::new(rng, shape);
        let host = host::ArrayD::from_shape_simple_fn(&cut.whole[..], || element(rng));
        Ok(Self { cut, device: Array::from_ndarray(device, &host)?, host })
    }

    pub fn view(&self) -> ArrayView<'_, T, IxDyn> {
        self.cut.of(self.device.view())
    }

    pub fn view_mut(&mut self) -> ArrayViewMut<'_, T, IxDyn> {
        self.cut.of(self.device.view_mut())
    }

    pub fn model(&self) -> host::ArrayViewD<'_, T> {
        self.cut.of_host(self.host.view())
    }

    pub fn model_mut(&mut self) -> host::ArrayViewMutD<'_, T> {
        self.cut.of_host(self.host.view_mut())
    }

    /// Compares all elements, and so also those outside the view.
    #[track_caller]
    pub fn check(&self) {
        assert_eq!(self.device.to_ndarray().unwrap(), self.host, "{:?}", self.cut);
    }
}

/// A random view of one shape, which is at times broadcast from a smaller one.
pub struct Input<T> {
    twins: Twins<T>,
    pub model: host::ArrayD<T>,
}

impl<T: Item + PartialEq + Debug> Input<T> {
    pub fn new<R: Rng>(
        device: &Device,
        rng: &mut R,
        shape: &[usize],
        element: impl Fn(&mut R) -> T,
    ) -> Result<Self, Error> {
        let stored = if rng.random_ratio(1, 4) { narrower(rng, shape) } else { shape.into() };
        let twins = Twins::new(device, rng, &stored, element)?;
        let model = twins.model().broadcast(shape).unwrap().to_owned();
        Ok(Self { twins, model })
    }

    /// Like [`new`](Self::new), but a large one is in C order, so that its shape decides which kernel
    /// runs.
    pub fn dense_if_large<R: Rng>(
        device: &Device,
        rng: &mut R,
        shape: &[usize],
        element: impl Fn(&mut R) -> T,
    ) -> Result<Self, Error> {
        if shape.iter().product::<usize>() <= 4000 {
            return Self::new(device, rng, shape, element);
        }
        let (slices, axes) = (vec![Slice::from(..); shape.len()], (0..shape.len()).collect());
        let host = host::ArrayD::from_shape_simple_fn(shape, || element(rng));
        let (cut, model) = (Cut { whole: shape.into(), slices, axes }, host.clone());
        Ok(Self { twins: Twins { cut, device: Array::from_ndarray(device, &host)?, host }, model })
    }

    pub fn view(&self) -> ArrayView<'_, T, IxDyn> {
        self.twins.view().broadcast(self.model.shape()).unwrap()
    }
}

/// Like [`shape`], with at least one axis. Also one of those axes.
pub fn shape_and_axis(rng: &mut impl Rng, device: &Device) -> (Vec<usize>, Axis) {
    let shape = std::iter::repeat_with(|| shape(rng, device)).find(|it| !it.is_empty()).unwrap();
    let axis = Axis(rng.random_range(0..shape.len()));
    (shape, axis)
}

/// A float that is often special, and often equal to another.
pub fn edgy_float(rng: &mut impl Rng) -> f32 {
    match rng.random_range(0..4) {
        0 => *[f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0].choose(rng).unwrap(),
        1 => rng.random_range(-5..=5) as f32 / 2.0,
        _ => rng.random_range(-3.0..3.0),
    }
}

/// Like [`same`], where NaNs are equal, and zeros only if their signs are.
#[track_caller]
pub fn same_floats<D: Dimension>(
    ours: &ArrayBase<f32, D, impl Data>,
    model: &host::ArrayRef<f32, D>,
) {
    let bits = |x: f32| if x.is_nan() { u32::MAX } else { x.to_bits() };
    assert_eq!(
        ours.to_ndarray().unwrap().mapv(bits),
        model.mapv(bits),
        "strides {:?}",
        ours.strides()
    );
}

#[track_caller]
pub fn same<T: Item + PartialEq + Debug, D: Dimension>(
    ours: &ArrayBase<T, D, impl Data>,
    model: &host::ArrayRef<T, D>,
) {
    assert_eq!(ours.to_ndarray().unwrap().view(), model.view(), "strides {:?}", ours.strides());
}

/// An array of 0, 1, 2 and so on, in C order.
pub fn counting<D: Dimension>(
    device: &Device,
    shape: impl host::IntoDimension<Dim = D>,
) -> Array<i32, D> {
    let shape = shape.into_dimension();
    let numbers = Vec::from_iter(0..shape.size() as i32);
    Array::from_shape_slice(device, shape, &numbers).unwrap()
}

#[track_caller]
pub fn refusal<T>(result: Result<T, Error>) -> String {
    result.map(drop).expect_err("it should be refused").to_string()
}

#[track_caller]
pub fn panic_of<T>(body: impl FnOnce() -> T) -> String {
    let payload = catch_unwind(AssertUnwindSafe(body)).map(drop).expect_err("it should panic");
    *payload.downcast().expect("the message is formatted")
}
