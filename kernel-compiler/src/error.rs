//! Why a build fails.

use serde::{Deserialize, Serialize};
use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A compile error, classified by its cause. There is no `From<String>`, so that each site must
/// choose.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Error {
    /// Mistakes in one kernel's code. Each is a sentence without its subject, such as "uses a
    /// thread-local". The pipeline puts the kernel's name before it.
    Kernel(Vec<String>),
    /// Any other mistake of the user's: in a `KERNEL_` variable, in CUDA C++, or among the exports.
    User(String),
    /// rustc refused a crate in the ordinary way, so that crate probably has errors of its own.
    Rejected(String),
    /// A file, a tool or the toolchain is missing, broken or of an unsupported version.
    Environment(String),
    /// A bug in this compiler, or in LLVM.
    Internal(String),
}

impl Error {
    pub fn kernel(sentence: impl Into<String>) -> Self {
        Self::Kernel(vec![sentence.into()])
    }

    pub fn user(message: impl Into<String>) -> Self {
        Self::User(message.into())
    }

    pub fn environment(message: impl Into<String>) -> Self {
        Self::Environment(message.into())
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::Internal(message.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kernel(sentences) => f.write_str(&sentences.join("\n")),
            Self::User(message)
            | Self::Rejected(message)
            | Self::Environment(message)
            | Self::Internal(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Error {}

/// A build error, as the macros show it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    /// The kernel at fault, if it is one kernel.
    pub kernel: Option<Declared>,
    /// What is wrong and what to do.
    pub message: String,
}

/// Where a kernel is written.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Declared {
    /// The function's name.
    pub name: String,
    /// The source file.
    pub file: String,
    /// The line of the name.
    pub line: u32,
    /// The crate, as `Invocation::unit` gives it.
    pub unit: String,
}
