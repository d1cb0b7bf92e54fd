//! Checks and times our side of each row.

use kernel_array::ndarray::Dimension;
use kernel_array::prelude::*;
use kernel_array::{Cast, Error, Item};
use kernel_benches::{Outcome, random_words, time_briefly};
use kernel_runtime::Device;
use std::any::TypeId;

/// How many random elements of a result are checked, besides the first and the last.
const SAMPLES: usize = 200;

/// What a row's ratio is held to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Group {
    Arithmetic,
    Sums,
    Products,
    Everyday,
}

pub struct Row {
    pub group: Group,
    /// The Python expression that CuPy evaluates.
    pub work: String,
    pub shape: (&'static str, (usize, usize)),
    /// The least that the work can read and write, as a multiple of the bytes in `m`.
    pub passes: f64,
    /// In seconds.
    pub ours: Outcome<f64>,
}

pub struct Suite<'a> {
    pub device: &'a Device,
    filters: Vec<String>,
    pub len: usize,
    /// The seconds to copy `len` floats.
    pub copy: f64,
    /// Those of the rows that are added next.
    pub group: Group,
    pub shape: (&'static str, (usize, usize)),
    pub rows: Vec<Row>,
}

impl<'a> Suite<'a> {
    pub fn new(device: &'a Device, filters: Vec<String>, len: usize) -> Outcome<Self> {
        let (from, mut to) = (device.filled(len, 0.3_f32)?, device.uninit(len)?);
        let copy = time_briefly(device, || device.copy(&from, &mut to))?;
        let (group, shape) = (Group::Everyday, ("", (0, 0)));
        Ok(Self { device, filters, len, copy, group, shape, rows: Vec::new() })
    }

    pub fn wants(&self, row: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| row.contains(filter))
    }

    /// Adds a row for `run`, whose result must have `len` elements, each `exact` of its index in C
    /// order.
    pub fn row<T: Item + Cast<f64>, D: Dimension>(
        &mut self,
        (work, passes, len): (&str, f64, usize),
        run: impl Fn() -> Result<Array<T, D>, Error>,
        exact: impl Fn(usize) -> f64,
    ) {
        self.add(work, passes, |device| {
            check(&run()?, len, &exact)?;
            Ok(time_briefly(device, &run)?)
        });
    }

    /// Like [`row`](Self::row), for work that changes a copy of `start`.
    pub fn in_place<D: Dimension>(
        &mut self,
        (work, passes, start): (&str, f64, &Array<f32, D>),
        run: impl Fn(&mut Array<f32, D>) -> Result<(), Error>,
        exact: impl Fn(usize) -> f64,
    ) {
        self.add(work, passes, |device| {
            let mut array = start.to_owned()?;
            run(&mut array)?;
            check(&array, start.len(), &exact)?;
            Ok(time_briefly(device, || run(&mut array))?)
        });
    }

    fn add(&mut self, work: &str, passes: f64, measure: impl FnOnce(&Device) -> Outcome<f64>) {
        let Self { group, shape, .. } = *self;
        if self.wants(&format!("{work} {}", shape.0)) {
            self.rows.push(Row {
                group,
                work: work.into(),
                shape,
                passes,
                ours: measure(self.device),
            });
        }
    }
}

fn check<T: Item + Cast<f64>, D: Dimension>(
    result: &Array<T, D>,
    len: usize,
    exact: &dyn Fn(usize) -> f64,
) -> Outcome {
    if result.len() != len {
        return Err(
            format!("its shape is {:?}, but it must have {len} elements", result.shape()).into()
        );
    }
    let tolerance = if TypeId::of::<T>() == TypeId::of::<f32>() { 1e-5 } else { 0.0 };
    let mut samples: Vec<_> =
        random_words(3, SAMPLES).iter().map(|&word| word as usize % len).collect();
    samples.extend([0, len - 1]);
    samples.sort_unstable();
    samples.dedup();
    let flat = result.flatten()?;
    for at in samples {
        let (ours, exact) = (flat.get(at)?.cast(), exact(at));
        if !(ours - exact).abs().le(&(tolerance * exact.abs())) {
            return Err(format!("element {at} is {ours}, but it must be {exact}").into());
        }
    }
    Ok(())
}
