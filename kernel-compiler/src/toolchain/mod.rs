//! The compiler's dealings with rustc, cargo and the operating system.

pub mod bitcode;
pub mod child;
pub mod command;
pub mod dependencies;
pub mod files;
pub mod invocation;
pub mod jobs;
mod libm;
pub mod library;
#[path = "../../recorder/record.rs"]
mod record;
mod replay;
pub mod rustc;
pub mod store;
pub mod sysroot;
pub mod units;
