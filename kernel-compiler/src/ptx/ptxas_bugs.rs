//! Works around known miscompiles of integer code in ptxas 13, by rewriting the patterns that
//! trigger them.

use super::line::{Instruction, edit};
use std::collections::HashSet;

/// Declares `%zero`, whose value ptxas can't see. It computes it outside any loop.
const ZERO: &str = ".reg .b32 %zero; mov.u32 %zero, %dynamic_smem_size; shr.u32 %zero, %zero, 31;";

/// The instructions that a negated operand is safe in.
const TAKE_NEGATIONS: [&str; 8] = ["add", "sub", "mul", "mad", "and", "or", "xor", "st"];

pub fn avoid(function: &str) -> String {
    let mut exposed = None;
    let starts = ["neg.s", "abs.s", "sub.s", "mul.lo.s32", "min.", "max.", "mov.b"];
    edit(function, &starts, |instruction| {
        let mut is_exposed =
            |it| exposed.get_or_insert_with(|| exposed_registers(function)).contains(it);
        Some(match (instruction.name, &instruction.operands[..]) {
            // It drops the negation of an operand of `VIMNMX3`, and misplaces that of `LEA.HI`.
            ("neg.s32", &[to, from])
            | ("sub.s32", &[to, "0", from])
            | ("mul.lo.s32", &[to, from, "-1"]) => {
                is_exposed(to).then(|| format!("{{ {ZERO} sub.s32 {to}, %zero, {from}; }}"))?
            }
            // It does not wrap `-i16::MIN` before it sign-extends that.
            ("neg.s16", &[to, from]) | ("sub.s16", &[to, "0", from]) => {
                widened("s", to, &[from], &format!("{ZERO} sub.s32 %a, %zero, %a;"))
            }
            // It takes an absolute value to be positive even for `MIN`.
            ("abs.s16", &[to, from]) => widened("s", to, &[from], "abs.s32 %a, %a;"),
            ("abs.s32", &[to, from]) => format!("sad.s32 {to}, {from}, 0, 0;"),
            ("abs.s64", &[to, from]) => format!(
                "{{ .reg .pred %below; .reg .s64 %negated; setp.lt.s64 %below, {from}, 0; \
                 neg.s64 %negated, {from}; selp.b64 {to}, %negated, {from}, %below; }}"
            ),
            // It fuses a comparison into the paired form, and reads the other half's result.
            (name @ ("min.s16" | "min.u16" | "max.s16" | "max.u16"), &[to, a, b]) => {
                let text = format!("{}32 %a, %a, %b;", &name[..5]);
                widened(&name[4..5], to, &[a, b], &text)
            }
            // It takes the high half of a product for the product, and reassociates across it.
            (name @ ("mov.b64" | "mov.b32"), &[low, high, from]) => {
                let (low, high) = (low.strip_prefix('{')?, high.strip_suffix('}')?);
                let (whole, half) = if name == "mov.b64" { (64, 32) } else { (32, 16) };
                let take = |to, from| format!("cvt.u{half}.u{whole} {to}, {from}; ");
                // A pair of 16-bit numbers is better left whole.
                let low = if low == "_" {
                    String::new()
                } else {
                    (whole == 64).then(|| take(low, from))?
                };
                let high = Some(high).filter(|&it| it != "_").map(|it| take(it, "%high"))?;
                format!(
                    "{{ .reg .b{whole} %high; shr.u{whole} %high, {from}, {half}; {low}{high}}}"
                )
            }
            _ => return None,
        })
    })
}

/// Runs `text` on the 16-bit `operands` as `%a` and `%b`, in 32 bits. The result is `%a`.
fn widened(sign: &str, to: &str, operands: &[&str], text: &str) -> String {
    let extend =
        |(name, from)| format!("mov.b16 %half, {from}; cvt.{sign}32.{sign}16 {name}, %half; ");
    let start = String::from_iter(["%a", "%b"].iter().zip(operands).map(extend));
    format!("{{ .reg .b16 %half; .reg .b32 %a, %b; {start}{text} cvt.u16.u32 {to}, %a; }}")
}

/// The registers that are read where a negation may be folded wrongly.
fn exposed_registers(function: &str) -> HashSet<&str> {
    let lines = function.lines().flat_map(|line| line.split_inclusive(';'));
    let instructions = lines.filter_map(Instruction::parse);
    let others = instructions.filter(|it| !TAKE_NEGATIONS.contains(&it.parts().0));
    others.flat_map(|it| it.operands.into_iter().skip(1)).collect()
}

#[cfg(test)]
mod tests {
    use super::super::line::listing;
    use super::avoid;

    #[test]
    fn a_negation_is_hidden_from_minima_and_shifts_only() {
        for (reader, is_hidden) in [("max.s32", true), ("shr.s32", true), ("add.s32", false)] {
            let text = avoid(&listing(&["neg.s32 %r2, %r1;", &format!("{reader} %r3, %r2, 1;")]));
            assert_eq!(text.contains("sub.s32 %r2, %zero, %r1"), is_hidden, "{text}");
        }
    }

    #[test]
    fn the_least_integer_wraps() {
        let text =
            avoid(&listing(&["abs.s32 %r2, %r1;", "abs.s64 %rd2, %rd1;", "neg.s16 %rs2, %rs1;"]));
        assert!(!text.contains("abs.") && !text.contains("neg.s16"), "{text}");
    }

    #[test]
    fn a_minimum_of_16_bits_is_taken_in_32() {
        let text = avoid(&listing(&["min.s16 %rs2, %rs1, 0;", "max.u16 %rs3, %rs2, %rs1;"]));
        assert!(text.contains("cvt.s32.s16 %b, %half; min.s32 %a, %a, %b;"), "{text}");
        assert!(text.contains("cvt.u32.u16 %b, %half; max.u32 %a, %a, %b;"), "{text}");
    }

    #[test]
    fn a_high_half_is_taken_by_a_shift() {
        let text = avoid(&listing(&["mov.b64 {_, %r1}, %rd1;", "mov.b64 %rd2, {%r1, %r1};"]));
        assert!(text.contains("shr.u64 %high, %rd1, 32; cvt.u32.u64 %r1, %high;"), "{text}");
        assert!(text.ends_with("%rd2, {%r1, %r1};\n"), "{text}");
    }
}
