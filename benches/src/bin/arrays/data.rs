//! The inputs, under the names that `array_peers.py` gives to its own.

use kernel_array::prelude::*;
use kernel_benches::{Outcome, random_floats};
use kernel_runtime::Device;
use rand::SeedableRng;
use rand::seq::SliceRandom;

/// A random order of one axis's indices, and a mask that keeps a random half of them.
pub struct Picks {
    pub host: Vec<usize>,
    pub order: Array1<i64>,
    pub keep: Array1<bool>,
    /// Where `keep` is true.
    pub kept: Vec<usize>,
}

impl Picks {
    fn new(device: &kernel_runtime::Stream, len: usize) -> Outcome<Self> {
        let mut host = Vec::from_iter(0..len);
        host.shuffle(&mut rand_pcg::Pcg64Mcg::seed_from_u64(len as u64));
        let order = Vec::from_iter(host.iter().map(|&at| at as i64));
        let keep = Vec::from_iter(host.iter().map(|at| at % 2 == 0));
        Ok(Self {
            order: Array::from_shape_slice(device, len, &order)?,
            keep: Array::from_shape_slice(device, len, &keep)?,
            kept: (0..len).filter(|&at| keep[at]).collect(),
            host,
        })
    }
}

pub struct Data {
    /// Two matrices of numbers from 0 to 1, and their elements on the host.
    pub m: Array2<f32>,
    pub n: Array2<f32>,
    host: [Vec<f32>; 2],
    /// `m < 0.5`, and where that is true.
    pub mask: Array2<bool>,
    pub hits: Vec<u32>,
    /// For the rows and for the columns.
    pub picks: [Picks; 2],
}

impl Data {
    /// Matrices of one row.
    pub fn new(device: &Device, len: usize) -> Outcome<Self> {
        let host = [1, 2].map(|seed| random_floats(seed, len, 0.0..1.0));
        let mask = Vec::from_iter(host[0].iter().map(|&x| x < 0.5));
        Ok(Self {
            m: Array::from_shape_slice(device, (1, len), &host[0])?,
            n: Array::from_shape_slice(device, (1, len), &host[1])?,
            host,
            mask: Array::from_shape_slice(device, (1, len), &mask)?,
            hits: (0..len as u32).filter(|&at| mask[at as usize]).collect(),
            picks: [Picks::new(device, 0)?, Picks::new(device, 0)?],
        })
    }

    /// The same elements in another shape.
    pub fn with_rows(self, rows: usize) -> Outcome<Self> {
        let (stream, shape) = (self.m.stream(), (rows, self.m.len() / rows));
        Ok(Self {
            picks: [Picks::new(stream, shape.0)?, Picks::new(stream, shape.1)?],
            m: self.m.into_shape_with_order(shape)?,
            n: self.n.into_shape_with_order(shape)?,
            mask: self.mask.into_shape_with_order(shape)?,
            ..self
        })
    }

    /// An element of `m`, counted in C order.
    pub fn x(&self, at: usize) -> f64 {
        self.host[0][at].into()
    }

    /// An element of `n`, counted in C order.
    pub fn y(&self, at: usize) -> f64 {
        self.host[1][at].into()
    }
}
