//! Keeps ptxas from converting a float whose bits are meant.
//!
//! LLVM declares registers with no type, and ptxas then gives each the type of the instruction that
//! wrote it. Where it needs an integer of another width, it converts the float's value: for an address,
//! the count of a shift, and a store of the low bits. A copy has no type, and costs nothing.

use super::line::{Instruction, edit, registers};
use std::collections::HashSet;

const FLOATS: [&str; 5] = [".f16", ".bf16", ".tf32", ".f32", ".f64"];

/// Gives those operands a copy, if a float instruction names their register.
pub fn copy(function: &str) -> String {
    let statements = function.split([';', '\n']);
    let of_floats = statements.filter(|text| FLOATS.iter().any(|ty| text.contains(ty)));
    let floats: HashSet<_> = of_floats.flat_map(registers).collect();
    edit(function, &["shl.", "shr.", "ld.", "st.", "atom.", "red.", "cp."], |instruction| {
        let (mut copies, mut operands) = (String::new(), Vec::new());
        for (at, &operand) in instruction.operands.iter().enumerate() {
            let register = registers(operand).next().filter(|it| floats.contains(it));
            operands.push(match register.filter(|it| is_converted(instruction, at, bits(it))) {
                Some(from) => {
                    let (bits, to) = (bits(from), format!("%copy{at}"));
                    copies += &format!(".reg .b{bits} {to}; mov.b{bits} {to}, {from}; ");
                    operand.replace(from, &to)
                }
                None => operand.to_owned(),
            });
        }
        let (name, operands) = (instruction.name, operands.join(", "));
        (!copies.is_empty()).then(|| format!("{{ {copies}{name} {operands}; }}"))
    })
}

/// The width of one of LLVM's registers.
fn bits(register: &str) -> u32 {
    match register.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "%rs" => 16,
        "%rd" => 64,
        _ => 32,
    }
}

/// Whether ptxas may convert the operand `at`, if that is a float of this many `bits`.
fn is_converted(instruction: &Instruction, at: usize, bits: u32) -> bool {
    match instruction.parts() {
        _ if instruction.operands[at].starts_with('[') => true,
        ("shl" | "shr", _) => at == 2,
        ("st", ty) => ty[1..].parse().is_ok_and(|stored: u32| stored < bits),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::super::line::listing;
    use super::copy;

    const FLOATS: [&str; 3] =
        ["add.f16 %rs1, %rs2, %rs2;", "selp.f32 %r1, %r2, %r3, %p1;", "add.f64 %rd1, %rd2, %rd2;"];

    #[test]
    fn a_float_is_copied_where_it_would_be_converted() {
        for (reader, end) in [
            ("st.b16 [%rd9], %r1;", "mov.b32 %copy1, %r1; st.b16 [%rd9], %copy1; }"),
            ("st.v2.b8 [%rd9], {7, %rs1};", "b16 %copy2, %rs1; st.v2.b8 [%rd9], {7, %copy2}; }"),
            ("shl.b64 %rd8, %rd9, %r1;", "%copy2, %r1; shl.b64 %rd8, %rd9, %copy2; }"),
            ("ld.b32 %r2, [%rd1+4];", "mov.b64 %copy1, %rd1; ld.b32 %r2, [%copy1+4]; }"),
        ] {
            let text = copy(&(listing(&FLOATS) + &listing(&[reader])));
            assert!(text.trim_end().ends_with(end), "{text}");
        }
    }

    #[test]
    fn other_operands_stay() {
        let readers = [
            "st.v2.b32 [%rd9], {%r1, %r2};",
            "ld.v2.b16 {%r1, %r2}, [%rd9];",
            "st.b8 [%rd9], %r9;",
            "shr.u64 %rd1, %rd1, %r9;",
        ];
        let text = listing(&FLOATS) + &listing(&readers);
        assert_eq!(copy(&text), text);
    }
}
