//! Scales an extended 32-bit value with `mul.wide`, which ptxas fuses with the sum that follows.
//!
//! LLVM does so only within a block, and makes a loop's strides too late for a change to the IR.

use super::line::edit;
use std::collections::HashMap;

pub fn rewrite(function: &str) -> String {
    // For each register that some instruction extends, the type that every write to it extends.
    let extension = |name| match name {
        "cvt.s64.s32" | "ld.param.s32" => Some("s32"),
        "cvt.u64.u32" | "ld.param.b32" | "ld.param.u32" => Some("u32"),
        _ => None,
    };
    let mut extended = HashMap::new();
    for line in function.lines() {
        // LLVM's own instructions have one tab before their operands, and write the first.
        let (name, operands) = line.trim_start().split_once(" \t").unwrap_or(("", line));
        let is_plain = !name.is_empty() && operands.starts_with(['%', '[', '$']);
        let written =
            if is_plain { operands.split(',').next().unwrap_or(operands) } else { operands };
        let ty = extension(name).filter(|_| is_plain);
        for (start, _) in written.match_indices("%rd").filter(|_| !written.starts_with('[')) {
            let digits = written[start + 3..].bytes().take_while(u8::is_ascii_digit).count();
            let known = extended.entry(&written[start..start + 3 + digits]).or_insert(ty);
            *known = ty.filter(|_| *known == ty);
        }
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
