//! The constants behind `core::panic::Location`.

use super::encoding::{self, LOCATION_LINE, LOCATION_SIZE};
use crate::llvm::{Module, Value};
use kernel_image::Location;

/// What the `&Location` at `address` says, if it is a constant one.
pub fn caller_location(address: Value) -> Option<Location> {
    // Reading a large table just to refuse it would be slow.
    if !encoding::CHECKED.locations || (address.is_variable() && address.size() != LOCATION_SIZE) {
        return None;
    }
    let memory = address.pointee()?;
    let file = memory.string(0)?;
    // The file name's NUL terminator distinguishes it from a user's own string with two numbers.
    let is_terminated = memory.pointer(0)?.pointee()?.bytes.get(file.len()) == Some(&0);
    is_terminated.then_some(Location { file, line: memory.u32(LOCATION_LINE)? })
}

/// Keeps the optimiser from folding a line into the code. A kernel that reads one then keeps the
/// whole constant, which shows that its code depends on its lines.
pub fn hide_caller_locations(module: &Module) {
    for variable in module.variables().filter(|&variable| caller_location(variable).is_some()) {
        variable.initialise(variable.initializer().expect("it was read"), true);
    }
}
