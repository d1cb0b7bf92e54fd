#![allow(dead_code)]
use kernel_runtime::prelude::*;

#[kernel]
fn copy(from: &[u8], to: &[Slot<u8>]) {
    to[0].set(from[1]);
}

#[derive(Params)]
struct Pair<'a> {
    from: &'a [u8],
    to: &'a [Slot<u8>],
}

#[kernel]
fn grouped(_pair: Pair<'_>, _more: (Option<&[Slot<u8>]>, &[Slot<u8>])) {}

fn groups(device: &Device, [mut a, mut b, mut c]: [Buffer<u8>; 3]) {
    _ = device.launch(1, grouped(PairArgs { from: &a, to: &mut a }, (None, &mut b)));
    _ = device.launch(1, grouped(PairArgs { from: &a, to: &mut b }, (Some(&mut c), &mut c)));
}

fn main() -> Result<(), kernel_runtime::Error> {
    let device = Device::auto()?;
    let mut data = device.zeros(2)?;
    device.launch(1, copy(&data, &mut data))
}
