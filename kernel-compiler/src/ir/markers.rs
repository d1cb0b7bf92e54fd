//! Marker functions: calls that stay opaque to the optimiser until a later pass replaces them.
//!
//! `link/shims/support.ll` declares the attributes of those that the optimiser sees.

use crate::llvm::{Opcode, Value};

/// Whether the target is at least some architecture. Folded for each variant.
pub const AT_LEAST: &str = "kernel.at_least";
/// The code around it needs some architecture. A variant that keeps one is not built.
pub const REQUIRE: &str = "kernel.require";
/// Asks to unroll the loop around it.
pub const UNROLL: &str = "kernel.unroll";
/// The address of the stream's `Context`.
pub const CONTEXT: &str = "kernel.context_address";
/// Returns its operand, an address of memory that nothing writes during the launch.
pub const READ_ONLY: &str = "kernel.unchanging";
/// Its operand is an argument, all of whose uses are to get [`READ_ONLY`].
pub const READ_ONLY_ARGUMENT: &str = "kernel.read_only_argument";
/// Returns its operand, an address that is `__restrict__`.
pub const UNALIASED: &str = "kernel.unaliased";
/// One word of the launch's `Extent`.
pub const EXTENT: &str = "kernel.extent_word";
/// The kernel needs a cooperative launch.
pub const COOPERATIVE: &str = "kernel.cooperative";

/// A panic. The first operand is the index of its message, the second is a `&Location` or null, and
/// the values to format follow.
pub const PANIC: &str = "kernel.message.panic";
/// A print, with the same operands as [`PANIC`].
pub const PRINT: &str = "kernel.message.print";

pub fn is_panic(instruction: Value) -> bool {
    instruction.opcode() == Opcode::Call
        && instruction.callee().is_some_and(|callee| callee.name() == PANIC)
}
