//! The error type.

use std::fmt;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Everything that can go wrong. `Debug` shows the same text as `Display`.
#[non_exhaustive]
pub enum Error {
    /// An allocation, a launch or a kernel failed.
    Device(kernel_runtime::Error),
    /// Two shapes are incompatible.
    #[non_exhaustive]
    Shape {
        /// What was asked, such as `broadcast` or `reshape`.
        action: &'static str,
        /// The shape that was given.
        from: Vec<usize>,
        /// The shape that it had to fit.
        to: Vec<usize>,
    },
    /// An overlap test ran out of the steps that [`Effort::AtMost`](crate::Effort) gave it.
    TooHard,
    /// An argument is invalid, such as a view that would be misaligned.
    Invalid(String),
    /// A file could not be read or written.
    #[non_exhaustive]
    File {
        /// The file.
        path: std::path::PathBuf,
        /// What went wrong with it.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
}

impl Error {
    pub(crate) fn shape(action: &'static str, from: &[usize], to: &[usize]) -> Self {
        Self::Shape { action, from: from.into(), to: to.into() }
    }

    pub(crate) fn internal_overlap(shape: &[usize], strides: &[isize]) -> Self {
        Self::Invalid(format!(
            "can't write to shape {shape:?} with strides {strides:?}, whose elements overlap"
        ))
    }
}

/// Returns early with an [`Error::Invalid`] of this text.
macro_rules! bail {
    ($($text:tt)*) => {
        return Err($crate::error::Error::Invalid(format!($($text)*)))
    };
}
pub(crate) use bail;

/// For operators and view methods, which panic as those of `ndarray` do.
#[track_caller]
pub(crate) fn or_panic<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

impl From<kernel_runtime::Error> for Error {
    fn from(error: kernel_runtime::Error) -> Self {
        Self::Device(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Device(error) => error.fmt(f),
            Self::Shape { action, from, to } => {
                write!(f, "can't {action} shape {from:?} to shape {to:?}")
            }
            Self::TooHard => f.write_str(
                "the overlap test is too hard for its limit; raise it, or use `Effort::Exact`",
            ),
            Self::Invalid(text) => f.write_str(text),
            Self::File { path, cause } => write!(f, "{}: {cause}", path.display()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            // It is transparent: its text is already this error's whole text.
            Self::Device(error) => error.source(),
            Self::File { cause, .. } => Some(&**cause),
            Self::Shape { .. } | Self::TooHard | Self::Invalid(_) => None,
        }
    }
}
