//! Why a build fails.

use serde::{Deserialize, Serialize};

/// A build error.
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

pub enum Fault {
    /// Sentences about the user's code, each without its subject, which is the kernel.
    User(Vec<String>),
    /// What LLVM or another tool said.
    Tool(String),
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self::Tool(message)
    }
}

impl Fault {
    pub fn user(message: String) -> Self {
        Self::User(vec![message])
    }
}
