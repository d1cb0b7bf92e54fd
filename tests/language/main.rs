#![allow(missing_docs)]
use kernel_runtime::prelude::*;
#[kernel]
fn a(a: f32, x: &[f32], _y: &[Slot<f32>]) { let _ = (a, x); }
#[kernel(fma, max_threads = N)]
pub fn b<T: Pod, const N: usize>((p, q): (u8, u8), x: &[T], f: impl Fn(&T) -> T) { f(&x[(p+q) as usize]); }
#[kernel]
pub fn c() {}
