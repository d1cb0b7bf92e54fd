//! Turns what a GPU wrote about its panics and prints into text.

mod panic;

pub use panic::{OutOfBounds, Panic};

/// The panic in a record that is ready.
pub(crate) fn panic_in(_record: &kernel_image::abi::Record) -> Panic {
    todo!()
}

/// Prints the entries of a stream's log, then says how many were `dropped`. `log` is the first
/// `min(log_used, log_capacity)` bytes.
pub(crate) fn print_log(_log: &[u8], _dropped: u64) {
    todo!()
}
