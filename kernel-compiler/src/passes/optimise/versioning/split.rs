//! Gives the checked copy an entry of its own.
//!
//! ptxas aims for a register count at which a multiprocessor is full, but only if all of a kernel can
//! reach it. In one entry, the checked copy would cost the fast one its occupancy.

use crate::error::Result;
use crate::ir::cfg;
use crate::ir::flow::Flow;
use crate::llvm::{CallConv, Machine, Module, Opcode, Value};
use kernel_image::precondition::CHECKED_SUFFIX;

/// Says whether it did. `name` is the entry's.
pub fn apply(module: &Module, machine: &Machine, name: &str) -> Result<bool> {
    let fast = module.function(name).expect("the entry is never removed");
    // Assembly may name the entry's parameters, and the runtime aligns dynamic shared memory for one
    // entry only.
    let names_entry =
        |it: Value| it.callee().and_then(Value::assembly).is_some_and(|text| text.contains(name));
    let is_bound = fast.instructions().any(names_entry)
        || module.variables().any(|it| it.name() == "dynamic_shared");
    machine.run_on(fast, "unreachableblockelim")?;
    let Some(flow) = Flow::dominators(fast).filter(|_| !is_bound) else { return Ok(false) };
    let checked = module.declare(&format!("{name}{CHECKED_SUFFIX}"), fast.value_type());
    checked.set_convention(CallConv::PtxKernel);
    checked.copy_attributes(fast);
    (1..3).for_each(|param| checked.copy_parameter_attributes(fast, param));
    let copy = cfg::copy(&flow.blocks);
    flow.blocks.iter().for_each(|&block| copy.block(block).move_to(checked));
    for instruction in checked.instructions() {
        instruction.clear_location();
        for (index, operand) in (0..).zip(instruction.operands()) {
            if let Some(param) = (0..3).find(|&param| fast.param(param) == operand) {
                instruction.set_operand(index, checked.param(param));
            }
        }
    }
    for (entry, flag) in [(fast, 1), (checked, 0)] {
        let reads = entry
            .param(2)
            .users()
            .into_iter()
            .filter(|it| it.opcode() == Opcode::Load && it.ty().bits() == 32);
        reads.for_each(|load| load.replace(load.ty().constant(flag)));
        machine.run_on(entry, "sccp,dce")?;
    }
    module.verify().map(|()| true)
}
