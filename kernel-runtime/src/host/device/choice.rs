//! Naming a device in text.

use super::no_device;
use crate::error::{Error, Result};
use crate::exec::settings;
use std::ffi::OsStr;
use std::fmt;
use std::str::FromStr;

/// Which device [`Device::open`](crate::Device::open) opens.
///
/// It parses from `auto`, `best`, `sim` or a GPU's ordinal, in any case and with spaces around, so
/// it can be the type of a clap argument.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// What [`Device::auto`](crate::Device::auto) picks.
    #[default]
    Auto,
    /// The GPU with the newest architecture, and then the most multiprocessors.
    Best,
    /// The GPU with this ordinal.
    Gpu(usize),
    /// A new simulator.
    Simulator,
}

impl DeviceChoice {
    /// What `KERNEL_DEVICE` says, if it is set.
    pub(crate) fn from_environment() -> Result<Option<Self>> {
        let named = |error| Error::NoDevice(format!("KERNEL_DEVICE: {error}"));
        settings::text("KERNEL_DEVICE").map(|text| text.parse().map_err(named)).transpose()
    }

    /// The last `device=X`, `--device=X` or `--device X` in `args` before any `--`, or else
    /// [`Auto`](Self::Auto). Other arguments are ignored.
    ///
    /// # Errors
    ///
    /// If the option has no value, or one that names no device.
    pub fn from_args(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Self> {
        let mut args = args.into_iter().map(|arg| arg.as_ref().to_string_lossy().into_owned());
        let mut choice = Self::Auto;
        while let Some(arg) = args.next().filter(|arg| arg != "--") {
            let (name, value) = arg.split_once('=').map_or((&*arg, None), |(a, b)| (a, Some(b)));
            match (name.trim().to_ascii_lowercase().as_str(), value) {
                ("device" | "--device", Some(value)) if !value.trim().is_empty() => {
                    choice = value.parse()?;
                }
                ("--device", _) | ("device", Some(_)) => {
                    let missing = || no_device(format_args!("`{arg}` needs a value"));
                    choice = args.next().ok_or_else(missing)?.parse()?;
                }
                _ => {}
            }
        }
        Ok(choice)
    }
}

impl FromStr for DeviceChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        match text.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "best" => Ok(Self::Best),
            "sim" | "simulator" => Ok(Self::Simulator),
            number => number
                .parse()
                .map(Self::Gpu)
                .map_err(|_| no_device(format_args!("`{text}` is not a device"))),
        }
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Best => f.write_str("best"),
            Self::Gpu(ordinal) => ordinal.fmt(f),
            Self::Simulator => f.write_str("sim"),
        }
    }
}
