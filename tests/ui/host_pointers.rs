#![allow(dead_code)]
use kernel_runtime::prelude::*;

#[derive(Clone, Copy)]
enum Source {
    Nothing,
    Named { name: &'static str },
}

#[derive(Clone, Copy)]
struct Settings {
    sources: [Source; 2],
    step: fn(f32) -> f32,
}

#[kernel]
fn configured(settings: Settings, step: (u8, Step)) {
    let _ = (settings.sources, settings.step, step);
}

type Step = fn(f32) -> f32;

#[kernel]
fn apply(f: impl Fn(usize) -> u8, output: &[Slot<u8>]) {
    output[0].set(f(0));
}

fn main() -> Result<(), kernel_runtime::Error> {
    let (device, table) = (Device::auto()?, &*vec![1, 2].leak());
    device.launch(1, apply(move |i| table[i], &mut device.zeros(1)?))
}
