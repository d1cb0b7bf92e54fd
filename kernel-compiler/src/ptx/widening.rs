//! Scales an extended 32-bit value with `mul.wide`, which ptxas fuses with the sum that follows.
//!
//! LLVM does so only within a block, and makes a loop's strides too late for a change to the IR.

use super::line::{Instruction, edit};
use std::collections::HashMap;

pub fn rewrite(function: &str) -> String {
    // For each 64-bit register, the type that every write to it extends.
    let (mut extended, mut in_assembly) = (HashMap::new(), false);
    for line in function.lines() {
        in_assembly = (in_assembly || line.contains("// begin inline asm"))
            && !line.contains("// end inline asm");
        let instruction =
            Instruction::parse(line).filter(|_| !in_assembly && !line.contains(['{', '@', '|']));
        let Some(Instruction { name, operands }) = instruction else {
            let words = line.split(|it: char| it != '%' && !it.is_alphanumeric());
            extended.extend(words.filter(|it| it.starts_with("%rd")).map(|it| (it, None)));
            continue;
        };
        let ty = match name {
            "cvt.s64.s32" | "ld.param.s32" => Some("s32"),
            "cvt.u64.u32" | "ld.param.b32" | "ld.param.u32" => Some("u32"),
            _ => None,
        };
        extended.entry(operands[0]).and_modify(|it| *it = ty.filter(|_| *it == ty)).or_insert(ty);
    }
    edit(function, &["shl.b64", "mul.lo.s64"], |instruction| {
        let &[to, from, by] = &instruction.operands[..] else { return None };
        let (ty, by) = ((*extended.get(from)?)?, by.parse::<u32>().ok()?);
        let by = if instruction.name == "shl.b64" { 1_u32.checked_shl(by)? } else { by };
        (by < 1 << 31).then(|| {
            format!(
                "{{ .reg .b32 %low; cvt.u32.u64 %low, {from}; mul.wide.{ty} {to}, %low, {by}; }}"
            )
        })
    })
}

#[cfg(test)]
mod tests {
    use super::super::line::listing;
    use super::rewrite;

    #[test]
    fn only_a_register_that_is_always_extended_is_scaled_in_32_bits() {
        let lines = ["cvt.s64.s32 %rd1, %r1;", "shl.b64 %rd2, %rd1, 2;", "mov.b64 %rd1, %rd2;"];
        assert!(rewrite(&listing(&lines[..2])).contains("mul.wide.s32 %rd2, %low, 4;"));
        assert_eq!(rewrite(&listing(&lines)), listing(&lines));
    }
}
