//! Two kernels, on the first GPU or else on the simulator.

use kernel_runtime::prelude::*;

#[kernel]
fn saxpy(a: f32, x: &[f32], y: &[Slot<f32>]) {
    let i = thread::global_index();
    if i < y.len() {
        y[i].set(a * x[i] + y[i].get());
    }
}

#[kernel]
fn reverse_blocks<T: Pod>(input: &[T], output: &[Slot<T>]) {
    let tile = shared![T; 256]; // &[Slot<T>; 256], one per block
    let (t, i) = (thread::idx().x as usize, thread::global_index());
    tile[t].set(input[i]);
    block::sync();
    output[i].set(tile[255 - t].get());
}

fn main() -> Result<(), kernel_runtime::Error> {
    let device = Device::auto()?; // also Device::gpu(0)? and Device::simulator()
    let x = device.upload(&[1.0_f32; 1024])?;
    let mut y = device.zeros::<f32>(1024)?;
    device.launch(x.len(), saxpy(2.0, &x, &mut y))?; // at least this many threads
    device.launch(Grid::new(4, 256), reverse_blocks(&x, &mut y))?; // blocks, threads
    device.synchronize()?;
    println!("{:?} on {device}", &y.to_vec()?[..4]);
    Ok(())
}
