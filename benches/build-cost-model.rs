//! A model's forward pass, for `scripts/build-cost`: a few kernels of its own, and GEMM with three
//! epilogues.

use kernel_algorithms::gemm::{Matrix, gemm, gemm_with};
use kernel_runtime::bf16;
use kernel_runtime::prelude::*;

const WIDTH: usize = 64;

#[kernel]
fn embed(tokens: &[u32], table: &[bf16], out: &mut Exclusive<bf16>) {
    for (i, x) in out.iter_mut() {
        *x = table[tokens[i / WIDTH] as usize * WIDTH + i % WIDTH];
    }
}

#[kernel]
fn normalise(x: &[bf16], out: &mut Exclusive<bf16>) {
    for (i, y) in out.iter_mut() {
        let row = &x[i / WIDTH * WIDTH..][..WIDTH];
        let squares: f32 = row.iter().map(|x| x.to_f32().powi(2)).sum();
        *y = bf16::from_f32(x[i].to_f32() / (squares / WIDTH as f32 + 1e-5).sqrt());
    }
}

#[kernel]
fn softmax(logits: &[f32], out: &mut Exclusive<f32>) {
    for (i, y) in out.iter_mut() {
        let row = &logits[i / WIDTH * WIDTH..][..WIDTH];
        *y = 1.0 / row.iter().map(|x| (x - logits[i]).exp()).sum::<f32>();
    }
}

fn main() -> Result<(), kernel_runtime::Error> {
    let device = Device::auto()?;
    let (tokens, rows) = (device.upload(&[3_u32, 1, 4, 1])?, 4);
    let weights = device.filled(WIDTH * WIDTH, bf16::from_f32(0.01))?;
    let bias = device.filled(WIDTH, 0.5_f32)?;
    let [mut x, mut y, mut z] = [(); 3].map(|()| device.zeros::<bf16>(rows * WIDTH).unwrap());
    let [mut logits, mut odds] = [(); 2].map(|()| device.zeros::<f32>(rows * WIDTH).unwrap());
    let w = || Matrix::new(&weights, WIDTH, WIDTH);

    device.launch(x.len(), embed(&tokens, &weights, &mut x))?;
    device.launch(x.len(), normalise(&x, &mut y))?;
    let (a, c) = (Matrix::new(&y, rows, WIDTH), Matrix::new(&mut z, rows, WIDTH));
    gemm_with(&device, 1.0, a, w(), 0.0, c, &bias, |value, _, column, bias| value + bias[column])?;
    let (a, c) = (Matrix::new(&z, rows, WIDTH), Matrix::new(&mut y, rows, WIDTH));
    gemm_with(&device, 1.0, a, w(), 0.0, c, &bias, |value, _, column, bias| (value + bias[column]).max(0.0))?;
    let (a, c) = (Matrix::new(&y, rows, WIDTH), Matrix::new(&mut z, rows, WIDTH));
    gemm_with(&device, 1.0, a, w(), 0.0, c, &x, |value, row, column, x| value + x[row * WIDTH + column].to_f32())?;
    let (a, c) = (Matrix::new(&z, rows, WIDTH), Matrix::new(&mut logits, rows, WIDTH));
    gemm(&device, 1.0, a, w().t(), 0.0, c)?;
    device.launch(odds.len(), softmax(&logits, &mut odds))?;
    println!("edit 0: {:?}", &odds.to_vec()?[..4]);
    Ok(())
}
