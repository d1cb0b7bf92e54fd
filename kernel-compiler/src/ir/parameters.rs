//! Recognises loads of a launch's arguments.

use super::entry;
use crate::llvm::{Opcode, Value};
use kernel_image::contract::abi::MAX_ARGUMENT_BYTES;

/// The offset among the launch's arguments that `value` is loaded from, if it is.
pub fn read_by(value: Value) -> Option<u64> {
    let is_load = value.opcode() == Opcode::Load && value.is_plain();
    let function = is_load.then(|| value.function()).filter(|&it| entry::is_entry(it))?;
    let (mut address, mut offset) = (value.operand(0), 0_u64);
    while address.is_instruction() && address.opcode() == Opcode::GetElementPtr {
        let index = address.operand(1).integer().filter(|_| address.operands().count() == 2)?;
        offset = offset.checked_add(index.checked_mul(address.stride())?)?;
        address = address.operand(0);
    }
    let is_within = offset < MAX_ARGUMENT_BYTES as u64;
    (is_within && address.is_parameter() && address == function.param(1)).then_some(offset)
}
