//! The one error type.

use crate::{Panic, Violation};
use std::fmt;
use std::panic::Location;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Everything that can go wrong. `Debug` shows the same text as `Display`, so that `main` and
/// tests can return it.
#[doc(alias("cudaError_t", "CUresult"))]
#[derive(Clone)]
#[non_exhaustive]
pub enum Error {
    /// A kernel on the stream panicked. The kernels queued behind it were skipped.
    Panic(Box<Panic>),
    /// The simulator's checks found a bug.
    Violation(Box<Violation>),
    /// This stream depends on another, where a kernel failed as given. That stream reports the
    /// failure too.
    Upstream(Box<Error>),
    /// A call to the driver failed.
    Driver(Box<DriverError>),
    /// An allocation did not fit. The device is still usable.
    #[non_exhaustive]
    OutOfMemory {
        /// The bytes asked for.
        requested: usize,
        /// The bytes of device memory that were free, or `None` if host memory was asked for.
        free: Option<usize>,
        /// The call that asked.
        location: &'static Location<'static>,
    },
    /// A launch's shape is past a limit of the device or the kernel, which the text names.
    Launch(String),
    /// The device asked for does not exist. The text lists those that do.
    NoDevice(String),
    /// A buffer, event or graph was given to a device that it does not belong to.
    WrongDevice(String),
    /// The driver, the GPU or the build lacks something, which the text names.
    Unsupported(String),
    /// An argument or a setting makes no sense, such as a copy between different lengths.
    Invalid(String),
}

/// A failed call to one of NVIDIA's libraries.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DriverError {
    /// The number, such as 2.
    pub code: u32,
    /// The name, such as `CUDA_ERROR_OUT_OF_MEMORY`.
    pub name: String,
    /// The library's own description.
    pub description: String,
    /// The function that failed, such as `cuLaunchKernel`.
    pub operation: &'static str,
    /// The call in the program that led to it.
    pub location: &'static Location<'static>,
    /// What the compiler or the linker wrote.
    pub log: Option<String>,
}

impl DriverError {
    pub(crate) const OUT_OF_MEMORY: u32 = 2;

    /// Whether the fault destroyed the GPU's context, so that the process can't use it again.
    pub fn is_fatal(&self) -> bool {
        matches!(self.code, 214 | 226 | 700 | 702 | 709 | 710 | 714..=719 | 721)
    }
}

impl fmt::Display for DriverError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, name, description, operation, location, log } = self;
        let (file, line) = (location.file(), location.line());
        write!(f, "CUDA error code={code}({name}) in {operation} at {file}:{line}: {description}")?;
        if self.is_fatal() {
            f.write_str(
                "; this fault, perhaps in an earlier kernel, destroyed the GPU's context, and the \
                 process must restart to use the GPU again",
            )?;
        }
        log.iter().try_for_each(|log| write!(f, "\n{}", log.trim_end()))
    }
}

impl std::error::Error for DriverError {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panic(panic) => panic.fmt(f),
            Self::Violation(violation) => violation.fmt(f),
            Self::Upstream(cause) => write!(f, "this stream depends on one that failed: {cause}"),
            Self::Driver(error) => error.fmt(f),
            Self::OutOfMemory { requested, free, location } => {
                let (file, line) = (location.file(), location.line());
                write!(
                    f,
                    "CUDA error code=2(CUDA_ERROR_OUT_OF_MEMORY) in an allocation at \
                     {file}:{line}: asked for {requested} bytes"
                )?;
                match free {
                    Some(free) => write!(f, ", and {free} are free"),
                    None => f.write_str(" of host memory"),
                }
            }
            Self::Launch(text)
            | Self::NoDevice(text)
            | Self::WrongDevice(text)
            | Self::Unsupported(text)
            | Self::Invalid(text) => f.write_str(text),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The variants that wrap a report are transparent: they show its text, so it is not their source too.
impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Upstream(cause) => Some(&**cause),
            _ => None,
        }
    }
}

impl Error {
    pub(crate) fn out_of_memory(requested: usize, free: Option<usize>) -> Self {
        Self::OutOfMemory { requested, free, location: Location::caller() }
    }

    /// This failure, as a stream that depends on the failed one reports it.
    pub(crate) fn upstream(self) -> Self {
        if matches!(self, Self::Upstream(_)) { self } else { Self::Upstream(Box::new(self)) }
    }

    pub(crate) fn is_driver_out_of_memory(&self) -> bool {
        matches!(self, Self::Driver(error) if error.code == DriverError::OUT_OF_MEMORY)
    }

    #[cold]
    pub(crate) fn at(mut self, caller: &'static Location<'static>) -> Self {
        match &mut self {
            Self::Driver(error) => error.location = caller,
            Self::OutOfMemory { location, .. } => *location = caller,
            _ => {}
        }
        self
    }
}

/// Each public function ends with this, so that an error names the user's line.
pub(crate) trait Located {
    #[track_caller]
    fn located(self) -> Self;
}

impl<T> Located for Result<T> {
    #[inline]
    fn located(self) -> Self {
        let caller = Location::caller();
        self.map_err(|error| error.at(caller))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn driver(code: u32, name: &str, log: Option<&str>) -> String {
        let error = DriverError {
            code,
            name: name.into(),
            description: "text".into(),
            operation: "cuThing",
            location: Location::caller(),
            log: log.map(Into::into),
        };
        Error::Driver(Box::new(error)).to_string()
    }

    #[test]
    fn a_driver_error_names_its_code_operation_location_and_log() {
        let text = driver(218, "CUDA_ERROR_INVALID_PTX", Some("line 3: bad\n"));
        assert!(text.starts_with("CUDA error code=218(CUDA_ERROR_INVALID_PTX) in cuThing at "));
        assert!(text.contains(file!()) && text.ends_with(": text\nline 3: bad"), "{text}");
    }

    #[test]
    fn only_a_fault_that_kills_the_context_says_so() {
        assert!(driver(700, "CUDA_ERROR_ILLEGAL_ADDRESS", None).contains("must restart"));
        assert!(!driver(701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", None).contains("restart"));
    }
}
