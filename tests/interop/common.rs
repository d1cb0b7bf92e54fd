//! Kernels and checks that several topics use.

use kernel_runtime::prelude::*;

/// Long enough for work that is not ordered to overtake, in microseconds.
pub const LATE: u32 = 20_000;

/// `y = 2 * y + x`, after a delay.
#[kernel]
pub fn double_and_add(delay: u32, x: &[u32], y: &[Slot<u32>]) {
    for _ in 0..delay / 500 {
        thread::nanosleep(500_000);
    }
    let i = thread::global_index();
    if i < y.len() {
        y[i].set(2 * y[i].get() + x[i]);
    }
}

/// Checks that `result` is an error whose text has each of the `parts`.
#[track_caller]
pub fn fails<T, E: std::fmt::Display>(result: Result<T, E>, parts: &[&str]) {
    let text = result.err().unwrap_or_else(|| panic!("no error with {parts:?}")).to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "not all of {parts:?} are in: {text}");
}

/// The host's C ABI passes this as one integer, and nvcc as three bytes.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Rgb {
    pub r: u8,
    pub g: u8,
    pub b: u8,
}
