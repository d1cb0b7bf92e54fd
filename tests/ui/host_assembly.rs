#![allow(dead_code)]
use kernel_runtime::prelude::*;

fn pause() {
    unsafe { std::arch::asm!("nop") }
}

#[kernel]
fn pauses() {
    pause();
}

fn main() {}
