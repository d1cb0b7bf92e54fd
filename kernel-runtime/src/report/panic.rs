//! A kernel's panic, as both back ends report it.

use crate::Dim3;
use std::fmt;

/// The first panic of a launch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Panic {
    /// The kernel's name.
    pub kernel: String,
    /// The formatted message.
    pub message: String,
    /// The source file.
    pub file: String,
    /// The line. For a panic inside the standard library, it is the line that called it.
    pub line: u32,
    /// The thread's index in its block.
    pub thread: Dim3,
    /// The block's index in the grid.
    pub block: Dim3,
    /// The numbers of a failed bounds check.
    pub out_of_bounds: Option<OutOfBounds>,
}

/// An index that was not below a length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfBounds {
    /// The index.
    pub index: usize,
    /// The length.
    pub len: usize,
}

impl Panic {
    pub(crate) fn new(
        kernel: &str,
        message: String,
        location: kernel_image::Location,
        thread: Dim3,
        block: Dim3,
    ) -> Self {
        Self {
            kernel: kernel.into(),
            out_of_bounds: OutOfBounds::parse(&message),
            message,
            file: location.file,
            line: location.line,
            thread,
            block,
        }
    }
}

impl OutOfBounds {
    /// The message is all that the simulator gets from std, so both back ends read it.
    fn parse(message: &str) -> Option<Self> {
        let numbers = message.strip_prefix("index out of bounds: the len is ")?;
        let (len, index) = numbers.split_once(" but the index is ")?;
        Some(Self { index: index.parse().ok()?, len: len.parse().ok()? })
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kernel, message, file, line, thread, block, .. } = self;
        write!(
            f,
            "kernel `{kernel}` panicked at {file}:{line}, in thread {thread} of block {block}: {message}"
        )
    }
}

impl std::error::Error for Panic {}
