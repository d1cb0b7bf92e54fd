//! Scales an extended 32-bit value with `mul.wide`, which ptxas fuses with the sum that follows.
//!
//! LLVM does so only within a block, and makes a loop's strides too late for a change to the IR.

use super::exact::Instruction;
use std::collections::HashMap;

pub fn rewrite(ptx: &str) -> String {
    // Registers are numbered anew in each function.
    ptx.split_inclusive("\n}\n").map(rewrite_function).collect()
}

fn rewrite_function(function: &str) -> String {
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
    let widen = |line: &str| {
        let Instruction { name, operands } = Instruction::parse(line)?;
        let &[to, from, by] = &operands[..] else { return None };
        let (ty, by) = ((*extended.get(from)?)?, by.parse::<i32>().ok().filter(|&by| by > 0)?);
        let by =
            if name == "shl.b64" { 1_i32.checked_shl(by as u32).filter(|&it| it > 0)? } else { by };
        Some(format!(
            "\t{{ .reg .b32 %low; cvt.u32.u64 %low, {from}; mul.wide.{ty} {to}, %low, {by}; }}\n"
        ))
    };
    let lines = function.split_inclusive('\n').map(|line| {
        let scales = line.starts_with("\tshl.b64") || line.starts_with("\tmul.lo.s64");
        scales.then(|| widen(line)).flatten().unwrap_or_else(|| line.into())
    });
    lines.collect()
}
