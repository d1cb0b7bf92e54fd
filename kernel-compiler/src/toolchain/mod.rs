//! The compiler's dealings with rustc, cargo and the operating system.

pub mod bitcode;
pub mod child;
pub mod command;
pub mod dependencies;
pub mod invocation;
mod libm;
pub mod library;
#[path = "../../recorder/record.rs"]
mod record;
mod replay;
pub mod sysroot;
pub mod units;
