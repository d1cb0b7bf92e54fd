//! What an instruction of an optimised kernel can do.

use super::address_space::SHARED_SPACE;
use super::{entry, markers};
use crate::llvm::{Block, Builder, Opcode, Value};

/// The PTX that joins the conditions of two checks.
const EITHER: &str = "or.pred $0, $1, $2;";

/// Whether one of two checks fails. It is assembly because `b` may be poison where `a` is true, and
/// because LLVM would turn two comparisons with one length into a costlier maximum.
pub fn either(builder: &Builder, a: Value, b: Value) -> Value {
    let either = builder.assembly(a.ty(), EITHER, "=b,b,b", false, &[a, b]);
    either.set_pure();
    either
}

/// Whether the threads of a warp may run different copies of this instruction.
pub fn may_diverge(instruction: Value) -> bool {
    match instruction.opcode() {
        Opcode::Call => !instruction.call_has_attribute("convergent"),
        opcode => !matches!(opcode, Opcode::Alloca | Opcode::Unknown | Opcode::Invoke),
    }
}

/// Whether this computes a value from its operands and the kernel's arguments, and can't fail.
pub fn is_pure(instruction: Value) -> bool {
    match instruction.opcode() {
        Opcode::Load => {
            instruction.is_plain() && is_argument(instruction.operand(0), instruction.function())
        }
        Opcode::Call
            if instruction.callee().and_then(Value::assembly).as_deref() == Some(EITHER) =>
        {
            true
        }
        Opcode::Call => instruction
            .callee()
            .is_some_and(|callee| callee.is_function() && callee.has_attribute("speculatable")),
        // Neither zero nor, at any width, minus one.
        Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem => instruction
            .operand(1)
            .integer()
            .is_some_and(|by| by != 0 && !by.wrapping_add(1).is_power_of_two() && by != u64::MAX),
        Opcode::Store
        | Opcode::Fence
        | Opcode::AtomicCmpXchg
        | Opcode::AtomicRMW
        | Opcode::Unknown
        | Opcode::Alloca
        | Opcode::Phi => false,
        _ => instruction != instruction.block().terminator(),
    }
}

/// Whether `address` is at a constant offset in the entry's arguments.
fn is_argument(address: Value, function: Value) -> bool {
    match address.opcode() {
        Opcode::GetElementPtr | Opcode::AddrSpaceCast => {
            address.operands().skip(1).all(|offset| offset.integer().is_some())
                && is_argument(address.operand(0), function)
        }
        _ => address.is_parameter() && entry::is_entry(function),
    }
}

/// Whether an address is surely in shared memory.
pub fn is_shared(address: Value) -> bool {
    match address.opcode() {
        _ if address.address_space() == SHARED_SPACE => true,
        Opcode::GetElementPtr | Opcode::AddrSpaceCast => is_shared(address.operand(0)),
        _ => false,
    }
}

/// A call that only tells the optimiser something.
pub fn is_hint(instruction: Value) -> bool {
    let hints = ["llvm.assume", "llvm.lifetime.", "llvm.experimental.noalias."];
    instruction
        .callee()
        .is_some_and(|callee| hints.iter().any(|hint| callee.name().starts_with(hint)))
}

/// The blocks from `start` on, if all that they do is to choose a panic and raise it.
pub fn panic_region(start: Block) -> Option<Vec<Block>> {
    /// A range check chooses among three messages.
    const MOST: usize = 8;
    let (mut region, mut pending) = (Vec::new(), vec![start]);
    while let Some(block) = pending.pop() {
        let end = block.terminator();
        let quiet = |part: Value| {
            part == end || part.opcode() == Opcode::Phi || is_pure(part) || is_hint(part)
        };
        let panics =
            end.opcode() == Opcode::Unreachable && block.instructions().any(markers::is_panic);
        let chooses = end.opcode() == Opcode::Br && block.instructions().all(quiet);
        if !(panics || chooses) || region.len() == MOST {
            return None;
        }
        region.push(block);
        pending.extend(block.successors());
    }
    Some(region)
}
