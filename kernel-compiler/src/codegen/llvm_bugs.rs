//! Works around known miscompiles in LLVM's NVPTX back end, by rewriting the patterns that trigger
//! them. These run last, since the optimiser would undo them.

use crate::llvm::{self, Builder, Module, Opcode, Value};

pub fn avoid(module: &Module) {
    if cfg!(feature = "no-workarounds") {
        return;
    }
    let is_before_23 = llvm::version()[0] < 23;
    for instruction in module.instructions() {
        match instruction.opcode() {
            Opcode::Shl | Opcode::LShr
                if is_before_23 && instruction.operand(1).integer().is_none() =>
            {
                keep_guard_of_shift(instruction)
            }
            Opcode::Shl | Opcode::Mul => forget_nsw_at_top_bit(instruction),
            Opcode::ZExt | Opcode::SExt => hide_narrow_index(instruction),
            Opcode::Select => {
                keep_nan_beside_root(instruction);
                keep_sign_of_zero(instruction);
                if is_before_23 {
                    freeze_choice_of_loads(instruction);
                } else {
                    keep_sign_of_limited_zero(instruction);
                }
            }
            _ => {}
        }
    }
}

/// LLVM 22 drops the guard of `n < 64 ? x << n : 0` because PTX clamps the count, but PTX sees
/// only the count's low 32 bits (llvm-project 201165). A masked count is no longer the guarded one.
fn keep_guard_of_shift(shift: Value) {
    fn is_wide(count: Value) -> bool {
        match count.opcode() {
            Opcode::ZExt | Opcode::Trunc => is_wide(count.operand(0)),
            _ => count.ty().bits() > 32,
        }
    }
    let (count, ty) = (shift.operand(1), shift.ty());
    if is_wide(count) && ty.bits().is_power_of_two() {
        shift.set_operand(
            1,
            Builder::before(shift).binary(
                Opcode::And,
                count,
                ty.constant(u64::from(ty.bits()) - 1),
            ),
        );
    }
}

/// LLVM widens `shl nsw x, 31` to a signed multiplication by `1 << 31`, which is negative
/// (llvm-project 200924).
fn forget_nsw_at_top_bit(instruction: Value) {
    let Some(top @ ..64) = instruction.ty().bits().checked_sub(1) else { return };
    let by = if instruction.opcode() == Opcode::Shl { top.into() } else { 1 << top };
    if instruction.operand(1).integer() == Some(by) {
        instruction.set_nsw(false);
    }
}

/// LLVM 22 turns a `select` of two loads into a load from a selected address, which is wild if the
/// condition is poison (llvm-project 208683).
fn freeze_choice_of_loads(select: Value) {
    if select.operands().skip(1).all(|arm| arm.opcode() == Opcode::Load) {
        select.set_operand(0, Builder::before(select).freeze(select.operand(0)));
    }
}

/// LLVM drops the `select` in `if x < 0.0 { NAN } else { x.sqrt() }`, though the root's own NaN has
/// other bits. So the constant is hidden.
fn keep_nan_beside_root(select: Value) {
    let is_root =
        |arm: Value| arm.callee().is_some_and(|callee| callee.name().starts_with("llvm.sqrt.f"));
    for (index, other) in [(1, 2), (2, 1)] {
        let arm = select.operand(index);
        if is_root(select.operand(other)) && !arm.is_instruction() {
            select.set_operand(index, hidden_float(select, arm));
        }
    }
}

/// A copy of an `f32` or an `f64` that LLVM can't see through, and ptxas removes.
fn hidden_float(before: Value, value: Value) -> Value {
    let (copy, registers) = match &*value.ty().to_string() {
        "float" => ("mov.f32 $0, $1;", "=f,f"),
        "double" => ("mov.f64 $0, $1;", "=d,d"),
        _ => return value,
    };
    Builder::before(before).assembly(value.ty(), copy, registers, false, &[value])
}

/// LLVM turns `if x < 0.0 { x } else { 0.0 }` into a minimum, for which -0 is less than 0.
fn keep_sign_of_zero(select: Value) {
    let (test, arms) = (select.operand(0), [select.operand(1), select.operand(2)]);
    let is_number = |arm: Value| !arm.is_instruction() && !arm.is_parameter();
    let may_be_zero = |&arm: &Value| !is_number(arm) || arm.is_float_zero();
    let is_compared = |arm: &Value| test.operands().any(|it| it == *arm);
    if test.opcode() == Opcode::FCmp
        && test.ty().scalar() == test.ty()
        && arms.iter().any(is_compared)
        && arms.iter().all(may_be_zero)
    {
        let copy = "mov.pred $0, $1;";
        let hidden = Builder::before(select).assembly(test.ty(), copy, "=b,b", false, &[test]);
        hidden.set_pure();
        select.set_operand(0, hidden);
    }
}

/// LLVM 23 turns `if x > -1.0 { x } else { -1.0 }` into a maximum that it marks as blind to the sign of
/// zero. It then computes `x` as if that sign did not matter, and drops a `+ 0.0`.
fn keep_sign_of_limited_zero(select: Value) {
    let test = select.operand(0);
    if test.opcode() != Opcode::FCmp {
        return;
    }
    for (arm, compared) in [(1, 0), (1, 1), (2, 0), (2, 1)] {
        let value = select.operand(arm);
        if value.is_instruction() && value == test.operand(compared) {
            let hidden = hidden_float(test, value);
            test.set_operand(compared, hidden);
            select.set_operand(arm, hidden);
        }
    }
}

/// The vectoriser scales the difference of two indices in their own type, so that `u8` indices 64
/// apart can reach one `u32` (llvm-project 223500).
fn hide_narrow_index(extension: Value) {
    let (narrow, ty) = (extension.operand(0), extension.ty());
    let is_sum = matches!(narrow.opcode(), Opcode::Add | Opcode::Sub | Opcode::Or | Opcode::Xor);
    // A 32-bit difference wraps only if it is huge, and a small one folds into the address.
    let is_far = |by: u64| (by as i32).unsigned_abs() >= 1 << 20;
    let may_wrap =
        is_sum && (narrow.ty().bits() < 32 || narrow.operand(1).integer().is_some_and(is_far));
    if may_wrap
        && ty.bits() == 64
        && extension.users().iter().any(|it| it.opcode() == Opcode::GetElementPtr)
    {
        let builder = Builder::before(extension);
        let copy = builder.copy(extension, |operand| operand);
        extension.replace(builder.assembly(ty, "mov.b64 $0, $1;", "=l,l", false, &[copy]));
    }
}
