//! Gives the address of an argument in parameter space, which is where TMA wants a tensor map.
//! LLVM would answer with the address of a copy on the stack.

use crate::error::{Error, Result};
use crate::ir::entry;
use crate::llvm::{Builder, Module, Opcode, Value};

/// Part of the PTX that gives a parameter's address.
pub const TO_GENERIC: &str = "cvta.param.u64 $0, $0;";

/// Its operand is the argument's first word, which optimisation has traced to one load.
const PARAMETER: &str = "kernel.parameter_address";

/// `name` is the one that the entry will have.
pub fn locate(module: &Module, name: &str) -> Result<()> {
    for call in module.calls(PARAMETER) {
        let word = call.operand(0);
        let offset = (word.opcode() == Opcode::Load).then(|| offset_of(word.operand(0))).flatten();
        let offset = offset.filter(|_| entry::is_entry(call.function()));
        let offset = offset
            .ok_or_else(|| Error::internal("a tensor map could not be traced to its parameter"))?;
        let text = format!("mov.u64 $0, {name}_param_1; {TO_GENERIC} add.u64 $0, $0, {offset};");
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
