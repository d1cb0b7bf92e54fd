//! Keeps the user's variables where a debugger can find them.
//!
//! PTX can't describe a value that moves between registers, so each variable stays in its stack slot.

use crate::llvm::{Builder, Module, Opcode, Value};
use crate::names;
use kernel_image::contract::symbol::RUNTIME_CRATE;
use std::path::Path;

/// A call that takes a slot's address, so that no pass removes the slot.
const PIN: &str = "kernel.pin";

pub fn pin(module: &Module, function: Value) {
    // Other crates' code may need its constants folded. Cargo gives their files by whole paths.
    let frame = function.instructions().find_map(|instruction| instruction.frames().last());
    let in_workspace = frame.is_some_and(|frame| {
        Path::new(&frame.location().file).is_relative() && !frame.full_location().is_std()
    });
    if !in_workspace || names::path(&function.name()).contains(&format!("{RUNTIME_CRATE}::")) {
        return;
    }
    let marker = module.declare(PIN, module.context.void().variadic());
    let (slots, rest): (Vec<_>, Vec<_>) =
        function.instructions().partition(|slot| slot.opcode() == Opcode::Alloca);
    for slot in slots.into_iter().filter(|&slot| is_variable(slot)) {
        Builder::before(rest[0]).call(marker, &[slot]);
    }
}

/// rustc names a slot for its variable, and a temporary's by number. The `args` of `format_args!`
/// must stay open to the passes that read messages.
fn is_variable(slot: Value) -> bool {
    let name = slot.name();
    !["", "_", "args"].contains(&name.trim_end_matches(|c: char| c.is_ascii_digit()))
}

/// Removes the pins of one kernel, or makes them last to its PTX.
pub fn finish(module: &Module, keep: bool) {
    for call in module.calls(PIN) {
        if keep {
            Builder::before(call).assembly(module.context.void(), "", "l", true, &call.arguments());
        }
        call.erase();
    }
}
