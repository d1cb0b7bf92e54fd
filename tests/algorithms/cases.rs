//! Seeded inputs, buffers at any alignment, and the operators that the tests share.

use kernel_algorithms::tuning::{Policy, Tuned};
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, Slice, SliceMut};
use kernel_tests::seeded;
use rand::{Rng, RngExt};
use std::fmt::Debug;

/// One length and alignment to try.
pub struct Case<'a> {
    device: &'a Device,
    pub len: usize,
    offset: usize,
    pub rng: rand_pcg::Pcg64,
}

/// Lengths around a warp, and `longest`. A GPU also gets some that keep all of it busy.
pub fn cases(device: &Device, longest: usize) -> impl Iterator<Item = Case<'_>> {
    let mut shapes = vec![(0, 0), (1, 1), (33, 0), (longest / 3 + 1, 3), (longest, 0)];
    if device.info().ordinal.is_some() {
        let mut rng = seeded(longest as u64);
        shapes.extend((5..20).map(|bits| (rng.random_range(1 << bits..2 << bits), bits % 4)));
        shapes.extend([(9 << 12, 0), (1 << 18, 0)]);
    }
    shapes.into_iter().map(move |(len, offset)| {
        println!("{len} elements at offset {offset}");
        Case { device, len, offset, rng: seeded(len as u64) }
    })
}

/// A length at which a GPU's blocks no longer all run at once. The simulator gets none.
pub fn long_case(device: &Device) -> Option<Case<'_>> {
    device.info().ordinal.map(|_| Case { device, len: 4_000_037, offset: 1, rng: seeded(0) })
}

impl Case<'_> {
    /// Elements of random bits.
    pub fn random<T: Pod>(&mut self) -> Vec<T> {
        let mut data = vec![T::zeroed(); self.len];
        self.rng.fill_bytes(bytemuck::cast_slice_mut(&mut data));
        data
    }

    /// Invertible matrices, so that a product depends on every one of them.
    pub fn matrices(&mut self) -> Vec<Matrix> {
        self.random().into_iter().map(|[a, b, d]: Matrix| [a | 1, b, d | 1]).collect()
    }

    pub fn place<T: Pod>(&self, data: &[T]) -> Result<Placed<T>, Error> {
        let mut all = vec![margin(); self.offset + data.len() + 1];
        all[self.offset..][..data.len()].copy_from_slice(data);
        Ok(Placed { buffer: self.device.upload(&all)?, offset: self.offset })
    }

    /// Room for an output, full of [`margin`].
    pub fn room<T: Pod>(&self, len: usize) -> Result<Placed<T>, Error> {
        self.place(&vec![margin(); len])
    }
}

pub fn margin<T: Pod>() -> T {
    bytemuck::pod_read_unaligned(&[0xA5; 256][..size_of::<T>()])
}

/// Elements inside a buffer, between margins that nothing may write.
pub struct Placed<T: Pod> {
    buffer: Buffer<T>,
    offset: usize,
}

impl<T: Pod> Placed<T> {
    pub fn get(&self) -> Slice<'_, T> {
        self.buffer.slice(self.offset..self.buffer.len() - 1)
    }

    pub fn get_mut(&mut self) -> SliceMut<'_, T> {
        let end = self.buffer.len() - 1;
        self.buffer.slice_mut(self.offset..end)
    }

    /// Asserts that the margins are untouched, and gives what is between them.
    #[track_caller]
    pub fn inside(&self) -> Result<Vec<T>, Error>
    where
        T: Debug,
    {
        let elements = self.get().to_vec()?;
        self.expect(&elements).map(|()| elements)
    }

    /// Asserts that the elements have the bits of `expected`, and that the rest are untouched.
    #[track_caller]
    pub fn expect(&self, expected: &[T]) -> Result<(), Error>
    where
        T: Debug,
    {
        let found = self.buffer.to_vec()?;
        let mut all = vec![margin(); found.len()];
        all[self.offset..][..expected.len()].copy_from_slice(expected);
        if bytemuck::cast_slice::<T, u8>(&found) != bytemuck::cast_slice::<T, u8>(&all) {
            let differs =
                |&at: &usize| bytemuck::bytes_of(&found[at]) != bytemuck::bytes_of(&all[at]);
            let at = (0..all.len()).find(differs).unwrap();
            panic!("element {at} of the buffer is {:?}, not {:?}", found[at], all[at]);
        }
        Ok(())
    }
}

/// An upper triangular matrix. It has an odd size, and its product does not commute.
pub type Matrix = [u8; 3];

pub fn times([a, b, d]: Matrix, [e, f, h]: Matrix) -> Matrix {
    [a.wrapping_mul(e), a.wrapping_mul(f).wrapping_add(b.wrapping_mul(h)), d.wrapping_mul(h)]
}

/// An addition that panics on overflow.
pub fn add(a: u32, b: u32) -> u32 {
    a.checked_add(b).expect("too much")
}

/// Tiles of one warp, so that a short input has many.
pub struct Tiny;

impl Tuned for Tiny {
    const SM75: Policy = Self::SM80;
    const SM80: Policy = Policy { threads: 32, bytes: 4, ..Policy::SMALL };
}

/// The message of the kernel's panic that `result`, or else the next wait, returns.
#[track_caller]
pub fn panic_of<T>(device: &Device, result: Result<T, Error>) -> String {
    match result.and_then(|_| device.synchronize()) {
        Err(Error::Panic(panic)) => panic.message,
        other => panic!("expected a kernel's panic, not {other:?}"),
    }
}

/// Why a call was refused before it queued anything.
#[track_caller]
pub fn refusal<T: Debug>(result: Result<T, Error>) -> String {
    match result {
        Err(Error::Invalid(why)) => why,
        other => panic!("expected a refusal, not {other:?}"),
    }
}
