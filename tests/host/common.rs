//! Kernels and checks that several modules use.

use kernel_runtime::prelude::*;
use kernel_runtime::{Error, Panic};
use std::fmt::Debug;
use std::process::Command;

/// `y = x + amount`, after a delay.
#[kernel]
pub fn add(delay: u64, amount: u32, x: &[u32], y: &[Slot<u32>]) {
    linger(delay);
    for i in grid::stride(y.len()) {
        y[i].set(x[i].wrapping_add(amount));
    }
}

/// `x = x * factor + amount`, after a delay. Such steps don't commute, so their order shows.
#[kernel]
pub fn step(delay: u64, factor: u32, amount: u32, x: &[Slot<u32>]) {
    linger(delay);
    for i in grid::stride(x.len()) {
        x[i].set(x[i].get().wrapping_mul(factor).wrapping_add(amount));
    }
}

/// Writes `tag`, and then panics with it as the index.
#[kernel]
pub fn fail(delay: u64, tag: usize, x: &[Slot<u32>]) {
    linger(delay);
    x[0].set(tag as u32);
    x[tag].set(0);
}

#[inline]
pub fn linger(nanoseconds: u64) {
    if nanoseconds > 0 {
        let start = thread::nanoseconds();
        while thread::nanoseconds().wrapping_sub(start) < nanoseconds {}
    }
}

/// Nanoseconds in which unordered work would overtake a kernel. The simulator needs none.
pub fn delay(device: &Device) -> u64 {
    if is_gpu(device) { 5_000_000 } else { 0 }
}

pub fn is_gpu(device: &Device) -> bool {
    device.info().ordinal.is_some()
}

/// Loads the kernels above. That can stall a GPU, which would hide a missing wait.
pub fn warm_up(device: &Device) -> Result<(), Error> {
    let (x, mut y) = (device.zeros(1)?, device.zeros(1)?);
    device.launch(1, add(0, 0, &x, &mut y))?;
    device.launch(1, step(0, 0, 0, &mut y))?;
    device.launch(Grid::new(1, 1), fail(0, 0, &mut y))?;
    device.synchronize()
}

/// Queues a kernel that fails with `tag`, which is past the end of `x`.
pub fn launch_failure(
    stream: &Stream,
    delay: u64,
    tag: usize,
    x: &mut Buffer<u32>,
) -> Result<(), Error> {
    stream.launch(Grid::new(1, 1), fail(delay, tag, x))
}

#[track_caller]
pub fn tag_of<T: Debug>(result: Result<T, Error>) -> usize {
    match result {
        Err(Error::Panic(panic)) => {
            let Panic { out_of_bounds: Some(bounds), .. } = *panic else { panic!("{panic}") };
            bounds.index
        }
        other => panic!("expected a panic, got {other:?}"),
    }
}

/// Asserts that `$result` is an error of this variant whose text has each of the parts.
macro_rules! assert_error {
    ($result:expr, $variant:ident $(, $part:expr)*) => {
        match $result {
            Err(error @ kernel_runtime::Error::$variant { .. }) => {
                let text = error.to_string();
                let parts: &[&str] = &[$(&$part),*];
                assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} not in: {text}");
            }
            other => panic!("expected Error::{}, got {other:?}", stringify!($variant)),
        }
    };
}
pub(crate) use assert_error;

/// Whether this process was started by [`rerun`].
pub fn is_rerun() -> bool {
    std::env::var_os("HOST_TEST_RERUN").is_some()
}

/// Runs one test of this binary again with only these settings, and gives all that it printed.
pub fn rerun(test: &str, settings: &[(&str, &str)]) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("KERNEL_")) {
        command.env_remove(name);
    }
    command.args([test, "--exact", "--include-ignored", "--nocapture"]);
    let output =
        command.env("HOST_TEST_RERUN", "1").envs(settings.iter().copied()).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
    text
}

/// [`rerun`], for a test that runs on both back ends.
pub fn rerun_on(device: &Device, test: &str, settings: &[(&str, &str)]) -> String {
    rerun(&format!("{test}::{}", if is_gpu(device) { "gpu" } else { "sim" }), settings)
}
