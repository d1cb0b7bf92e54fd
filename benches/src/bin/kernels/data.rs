//! Random inputs on the device.

use kernel_benches::{random_floats, random_words};
use kernel_runtime::Error;
use kernel_runtime::prelude::*;
use std::ops::Range;

/// `len` floats, seen as elements of type `T`.
pub fn floats<T: Pod>(
    device: &Device,
    seed: u64,
    len: usize,
    range: Range<f32>,
) -> Result<Buffer<T>, Error> {
    device.upload(&bytemuck::pod_collect_to_vec(&random_floats(seed, len, range)))
}

/// `len` numbers below `limit`.
pub fn below(seed: u64, len: usize, limit: usize) -> Vec<u32> {
    random_words(seed, len).into_iter().map(|word| (word % limit as u64) as u32).collect()
}

/// `len` bytes below `limit`.
pub fn bytes(device: &Device, seed: u64, len: usize, limit: u16) -> Result<Buffer<u8>, Error> {
    let words = random_words(seed, len.div_ceil(8));
    let bytes = bytemuck::cast_slice::<_, u8>(&words)[..len].iter();
    device.upload(&Vec::from_iter(bytes.map(|&byte| (u16::from(byte) % limit) as u8)))
}

/// The row starts and sorted columns of a square matrix, whose entries lie near its diagonal.
pub fn csr(
    device: &Device,
    seed: u64,
    rows: usize,
    per_row: Range<usize>,
) -> Result<(Buffer<u32>, Buffer<u32>), Error> {
    const BAND: usize = 2048;
    let mut offsets = below(seed, rows * per_row.end, BAND).into_iter();
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for (row, extra) in below(!seed, rows, per_row.len()).into_iter().enumerate() {
        let own = offsets.by_ref().take(per_row.start + extra as usize);
        let mut own = Vec::from_iter(own.map(|offset| (row as u32 + offset) % rows as u32));
        own.sort_unstable();
        own.dedup();
        columns.extend(own);
        starts.push(columns.len() as u32);
    }
    Ok((device.upload(&starts)?, device.upload(&columns)?))
}
