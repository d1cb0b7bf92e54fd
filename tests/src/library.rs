//! What a library might publish, for tests of code that crosses crates.

use kernel_runtime::prelude::*;

/// A table that only this crate's code and a kernel's both read.
pub static PRIMES: [u32; 8] = [2, 3, 5, 7, 11, 13, 17, 19];

/// A plain function, with no `#[inline]`, that calls a private one.
pub fn collatz_steps(start: u64) -> u32 {
    std::iter::successors(Some(start), |&n| (n != 1).then(|| collatz(n))).count() as u32 - 1
}

fn collatz(n: u64) -> u64 {
    if n.is_multiple_of(2) { n / 2 } else { 3 * n + 1 }
}

/// A plain function that can panic. It returns the line that it panics on when `n` is 0.
pub fn refuse_odd(n: u32) -> u32 {
    if n.is_multiple_of(2) { line!() } else { panic!("{n} is odd") }
}

/// A kernel that this crate compiles, though it never launches it.
#[kernel]
pub fn iota(output: &[Slot<u32>]) {
    for i in grid::stride(output.len()) {
        output[i].set(i as u32);
    }
}

/// A kernel that each crate compiles for its own types and closures.
#[kernel]
pub fn map<T: Pod, U: Pod>(input: &[T], output: &[Slot<U>], f: impl Fn(T) -> U) {
    let i = thread::global_index();
    if i < input.len() {
        output[i].set(f(input[i]));
    }
}

/// Gives `f` of each input, as `device` computes it.
pub fn mapped<T: Pod, U: Pod>(
    device: &Device,
    input: &[T],
    f: impl Fn(T) -> U + Copy + Send + 'static,
) -> Result<Vec<U>, kernel_runtime::Error> {
    let mut output = device.zeros(input.len())?;
    device.launch(input.len(), map(&device.upload(input)?, &mut output, f))?;
    output.to_vec()
}

/// Writes `value` to shared memory that each type has once. Gives what was there if it `was_written`.
pub fn swap_in_tile<T: Pod>(value: T, was_written: bool) -> T {
    let tile = shared![T];
    let old = if was_written { tile.get() } else { value };
    tile.set(value);
    old
}

/// A plain function, so this crate has its own instance of [`swap_in_tile`].
pub fn fill_tile(value: u32) {
    swap_in_tile(value, false);
}
