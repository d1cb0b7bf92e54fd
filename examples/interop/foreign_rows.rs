//! Sums each row of a matrix with a device function that is written in CUDA C++.

use kernel_runtime::{Error, link_cuda, prelude::*};

#[link_cuda(file = "functions.cu", numba)]
unsafe extern "C" {
    /// Only the simulator runs this body.
    ///
    /// # Safety
    ///
    /// There are `len` floats at `values`.
    fn sum_reduce(values: *const f32, len: i32) -> f32 {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(values, len as usize) }.iter().sum()
    }
}

#[kernel]
fn sum_rows(matrix: &[f32], width: u16, sums: &[Slot<f32>]) {
    let i = thread::global_index();
    if i < sums.len() {
        let row = &matrix[i * usize::from(width)..][..width.into()];
        // SAFETY: the row has that many floats.
        sums[i].set(unsafe { sum_reduce(row.as_ptr(), width.into()) });
    }
}

fn main() -> Result<(), Error> {
    const ROWS: usize = 300;
    const WIDTH: u16 = 77;
    let matrix = Vec::from_iter((0..ROWS * WIDTH as usize).map(|i| (i as f32).cos()));

    let device = Device::from_args()?;
    let mut sums = device.zeros(ROWS)?;
    device.launch(ROWS, sum_rows(&device.upload(&matrix)?, WIDTH, &mut sums))?;

    let expected = matrix.chunks(WIDTH.into()).map(|row| row.iter().sum::<f32>());
    assert_eq!(sums.to_vec()?, Vec::from_iter(expected));
    println!("all {ROWS} sums are right on {device}");
    Ok(())
}
