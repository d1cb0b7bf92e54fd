//! Gives the address of an argument where the launch left it, which is where the copy engine wants
//! a tensor map. LLVM would answer with the address of a copy on the stack.

use super::entry;
use crate::llvm::{Builder, Module, Opcode, Value};
use kernel_image::contract::abi::MAX_ARGUMENT_BYTES;

/// Its operand is the argument's first word, which optimisation has traced to one load.
const PARAMETER: &str = "kernel.parameter_address";

/// `name` is the one that the entry will have.
pub fn locate(module: &Module, name: &str) -> Result<(), String> {
    for call in module.calls(PARAMETER) {
        let word = call.operand(0);
        let offset = (word.opcode() == Opcode::Load).then(|| offset_of(word.operand(0))).flatten();
        let offset = offset.filter(|_| entry::is_entry(call.function()));
        let offset = offset.ok_or("a tensor map could not be traced to its parameter")?;
        let text =
            format!("mov.u64 $0, {name}_param_1; cvta.param.u64 $0, $0; add.u64 $0, $0, {offset};");
        let address = Builder::before(call).assembly(call.ty(), &text, "=l", false, &[]);
        call.replace(address);
    }
    Ok(())
}

/// rustc and LLVM both count constant offsets in bytes.
fn offset_of(address: Value) -> Option<u64> {
    match address.opcode() {
        Opcode::AddrSpaceCast => offset_of(address.operand(0)),
        Opcode::GetElementPtr => {
            Some(offset_of(address.operand(0))? + address.operand(1).integer()?)
        }
        Opcode::Call if address.callee()?.name().starts_with("llvm.nvvm.internal.addrspace") => {
            offset_of(address.operand(0))
        }
        // A debugger's kernel keeps its copy of the argument.
        Opcode::Alloca => {
            let copies = |call: &Value| {
                call.callee().is_some_and(|callee| callee.name().starts_with("llvm.memcpy"))
                    && call.operand(0) == address
            };
            offset_of(address.users().into_iter().find(copies)?.operand(1))
        }
        _ => address.is_parameter().then_some(0),
    }
}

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
