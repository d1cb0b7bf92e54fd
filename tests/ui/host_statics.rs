#![allow(dead_code)]
use kernel_runtime::prelude::*;
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

static COUNT: AtomicU32 = AtomicU32::new(0);
static mut SCALE: f32 = 1.0;

thread_local! {
    static LAST: Cell<u32> = const { Cell::new(0) };
}

#[kernel]
fn counts() {
    COUNT.fetch_add(1, Ordering::Relaxed);
}

#[kernel]
fn scales(output: &[Slot<f32>]) {
    output[0].set(unsafe { SCALE });
}

#[kernel]
fn remembers() {
    LAST.set(thread::idx().x);
}

fn main() {}
