#![allow(dead_code)]
use kernel_runtime::prelude::*;

#[kernel]
fn returns() -> u32 {
    1
}

#[kernel]
async fn waits() {}

#[kernel]
const extern "C" fn foreign() {}

#[kernel]
fn pointers(_a: Option<&u8>, _b: fn(u8), _c: &'static [u8], _d: &[&str], _e: &[impl Pod]) {}

#[kernel]
fn conditional(#[cfg(unix)] _a: u8) {}

#[kernel]
struct NotAFunction;

impl NotAFunction {
    #[kernel]
    fn method(self) {}
}

fn main() {}
