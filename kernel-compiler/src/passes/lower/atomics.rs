//! Lets `core`'s atomics work on a thread's own variables. PTX has no atomic on local memory, where
//! a plain access does the same.

use crate::error::Result;
use crate::llvm::{Builder, Linkage, Machine, Module, Opcode, Value};

/// Must run before the runtime's own operations are bound: those are never on local memory.
pub fn lower_on_locals(module: &Module, machine: &Machine) -> Result<()> {
    let atomics = Vec::from_iter(module.instructions().filter(|it| it.is_atomic_access()));
    for (number, atomic) in atomics.into_iter().enumerate() {
        let operands = Vec::from_iter(atomic.operands());
        let ty = atomic.ty().function(&Vec::from_iter(operands.iter().map(|operand| operand.ty())));
        let helper = module.declare(&format!("kernel.atomic.{number}"), ty);
        define(module, machine, helper, atomic)?;
        let call = Builder::before(atomic).call(helper, &operands);
        atomic.replace(call);
    }
    Ok(())
}

/// Makes `helper` do `atomic` on its parameters, plainly if the address is local. The test folds
/// wherever the address space is known.
fn define(module: &Module, machine: &Machine, helper: Value, atomic: Value) -> Result<()> {
    helper.set_linkage(Linkage::Internal);
    ["alwaysinline", "nounwind"].into_iter().for_each(|flag| helper.add_attribute(flag));
    let [start, local, other] = [(); 3].map(|()| helper.add_block());
    let position = u32::from(atomic.opcode() == Opcode::Store);
    let (address, context) = (helper.param(position), module.context);
    let access = |builder: &Builder, address| {
        let copy = builder.copy(atomic, |operand| operand);
        copy.clear_frames();
        (0..atomic.operands().count() as u32)
            .for_each(|index| copy.set_operand(index, helper.param(index)));
        copy.set_operand(position, address);
        builder.ret(Some(copy).filter(|copy| copy.ty() != context.void()));
    };

    let builder = Builder::in_block(start);
    let is_local =
        module.declare("llvm.nvvm.isspacep.local", context.int(1).function(&[address.ty()]));
    builder.branch_if(builder.call(is_local, &[address]), local, other);
    access(&Builder::in_block(local), address);
    Builder::in_block(other).unreachable();
    machine.run_on(helper, "lower-atomic")?;

    other.terminator().erase();
    let builder = Builder::in_block(other);
    // Otherwise the back end may infer that it is local here too, and refuse this arm.
    access(&builder, builder.assembly(address.ty(), "mov.b64 $0, $1;", "=l,l", false, &[address]));
    Ok(())
}
