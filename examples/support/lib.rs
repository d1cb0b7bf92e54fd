//! What the examples share: `--device`, errors in one line, and timing.

use anyhow::Result;
use clap::{Args, Parser};
use kernel_runtime::{Device, DeviceChoice, Error};
use std::process::ExitCode;

#[derive(Parser)]
struct CommandLine<A: Args> {
    /// A GPU's ordinal, `best`, `sim` or `auto`
    #[arg(long, default_value_t)]
    device: DeviceChoice,
    #[command(flatten)]
    own: A,
}

/// Parses the command line, opens the device that it names, and calls `run`.
pub fn main<A: Args>(run: fn(&Device, A) -> Result<()>) -> ExitCode {
    let CommandLine { device, own } = CommandLine::parse();
    match Device::open(device).map_err(Into::into).and_then(|device| run(&device, own)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // Some errors quote their cause.
            let add = |text: String, cause: String| {
                if text.ends_with(&cause) { text } else { format!("{text}: {cause}") }
            };
            eprintln!("{}", error.chain().map(ToString::to_string).fold("error".into(), add));
            ExitCode::FAILURE
        }
    }
}

/// A default that suits the device: `small` on the simulator, and `full` on a GPU.
pub fn sized<T>(device: &Device, small: T, full: T) -> T {
    if device.info().ordinal.is_some() { full } else { small }
}

/// The device's time for `work`, which must bear repeating.
///
/// A GPU loads each kernel at its first launch, so there the work is done twice.
pub fn seconds(device: &Device, mut work: impl FnMut() -> Result<(), Error>) -> Result<f64> {
    if device.info().ordinal.is_some() {
        work()?;
    }
    Ok(device.time(work)?.as_secs_f64())
}

/// At most `count` indices spread over `0..len`, with both ends: those that the CPU checks.
pub fn spread(len: usize, count: usize) -> impl Iterator<Item = usize> {
    let count = count.min(len);
    (0..count).map(move |i| i * (len - 1) / (count - 1).max(1))
}
