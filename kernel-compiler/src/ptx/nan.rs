//! Rewrites the float instructions for which PTX, or ptxas, does not give Rust's result.
//!
//! This works on the text, because LLVM picks these instructions too late for a change to the IR
//! to keep them out: it turns even an integer xor of the sign bit into `neg.f32`.

use super::line::{Instruction, edit, registers};
use std::collections::{HashMap, HashSet};

/// How each of `f32` and `f64` spells zero and one.
const LIMITS: [(&str, &str); 2] =
    [("0f00000000", "0f3F800000"), ("0d0000000000000000", "0d3FF0000000000000")];

/// Those that give the same result for any NaN.
const ARITHMETIC: [&str; 17] = [
    "add", "sub", "mul", "fma", "mad", "div", "rcp", "sqrt", "rsqrt", "min", "max", "setp", "ex2",
    "lg2", "sin", "cos", "tanh",
];

/// Each float type, with its bit type and the mask of its signs.
const FLOATS: [(&str, &str, u64); 6] = [
    ("f32", "b32", 1 << 31),
    ("f64", "b64", 1 << 63),
    ("f16", "b16", 1 << 15),
    ("bf16", "b16", 1 << 15),
    ("f16x2", "b32", 0x8000_8000),
    ("bf16x2", "b32", 0x8000_8000),
];

/// Gives the results that Rust promises where a float is a NaN.
pub fn keep_nans(function: &str) -> String {
    let mut observed = None;
    edit(function, &["neg.", "abs.", "min.f", "setp."], |instruction| {
        let mut is_observed = |register| {
            observed.get_or_insert_with(|| observed_registers(function)).contains(register)
        };
        on_the_sign_bit(instruction, &mut is_observed)
            .or_else(|| unsaturated(instruction, function))
            .or_else(|| unordered(instruction))
    })
}

/// `neg` and `abs` may change any bit of a NaN. They stay where only arithmetic reads the result,
/// since they are free there.
fn on_the_sign_bit<'a>(
    instruction: &Instruction<'a>,
    is_observed: &mut impl FnMut(&'a str) -> bool,
) -> Option<String> {
    let (operation, ty) = instruction.parts();
    let (_, bits, signs) = FLOATS.into_iter().find(|float| float.0 == ty)?;
    let &[to, from] = &instruction.operands[..] else { return None };
    let all = u64::MAX >> signs.leading_zeros();
    let (logic, mask) = if operation == "neg" { ("xor", signs) } else { ("and", all & !signs) };
    is_observed(to).then(|| format!("{logic}.{bits} {to}, {from}, {mask:#x};"))
}

/// ptxas fuses a minimum with 1 and a maximum with 0 into a saturation, which makes a NaN 0. That
/// is right only if the maximum comes first. Any other minimum, even one written as a comparison
/// and a selection, gets a 1 that ptxas can't see, which it computes outside any loop.
fn unsaturated(instruction: &Instruction, function: &str) -> Option<String> {
    let &[to, left, right] = &instruction.operands[..] else { return None };
    // Its constants are in registers. ptxas leaves the form for pairs alone, which is as fast.
    if instruction.name == "min.f16" {
        return Some(format!(
            "{{ .reg .b32 %a, %b; mov.b32 %a, {{{left}, {left}}}; mov.b32 %b, {{{right}, {right}}}; \
             min.f16x2 %a, %a, %b; cvt.u16.u32 {to}, %a; }}"
        ));
    }
    let (zero, one) = LIMITS.into_iter().find(|limits| [left, right].contains(&limits.1))?;
    let (from, (operation, ty)) = (if left == one { right } else { left }, instruction.parts());
    let has_line = |start: &str, parts: &[&str]| {
        function
            .lines()
            .any(|line| line.starts_with(start) && parts.iter().all(|part| line.contains(part)))
    };
    let is_minimum =
        operation == "min" || has_line("\tselp.", &[one, &format!(" {from},"), &format!(" {to};")]);
    if !is_minimum || has_line(&format!("\tmax.{ty} \t{from},"), &[zero]) {
        return None;
    }
    let make = match ty {
        "f32" => "or.b32 %one, %high, 0x3f800000;",
        _ => "or.b32 %high, %high, 0x3ff00000; mov.b64 %one, {0, %high};",
    };
    let operands = instruction.operands.join(", ").replace(one, "%one");
    Some(format!(
        "{{ .reg .b32 %high; .reg .b{} %one; mov.u32 %high, %dynamic_smem_size; shr.u32 %high, %high, 31; \
         {make} {} {operands}; }}",
        &ty[1..],
        instruction.name
    ))
}

/// ptxas decides a comparison by the range of an `abs`, an `ex2` or a sine, as if none were a NaN. It
/// leaves the opposite, unordered comparison alone, and negates that for free.
fn unordered(instruction: &Instruction) -> Option<String> {
    let (relation, ty) = instruction.name.strip_prefix("setp.")?.split_once('.')?;
    let opposites = [("lt", "geu"), ("le", "gtu"), ("gt", "leu"), ("ge", "ltu")];
    let (_, opposite) = opposites.into_iter().find(|it| it.0 == relation)?;
    let &[to, left, right] = &instruction.operands[..] else { return None };
    (ty.ends_with("f32") || ty.ends_with("f16"))
        .then(|| format!("setp.{opposite}.{ty} {to}, {left}, {right}; not.pred {to}, {to};"))
}

/// The registers whose bits something other than float arithmetic may see.
fn observed_registers(function: &str) -> HashSet<&str> {
    let (mut sources, mut pending) = (HashMap::<&str, Vec<&str>>::new(), Vec::new());
    for line in function.lines().filter(|line| line.contains('%')) {
        // Only inline assembly has several instructions on a line.
        let Some(instruction) = Instruction::parse(line).filter(|_| line.matches(';').count() == 1)
        else {
            pending.extend(registers(line));
            continue;
        };
        let (operation, ty) = instruction.parts();
        let is_float = FLOATS.iter().any(|float| float.0 == ty);
        let (first, rest) = (
            instruction.operands[0],
            instruction.operands[1..].iter().flat_map(|it| registers(it)),
        );
        match operation {
            _ if is_float && (operation == "cvt" || ARITHMETIC.contains(&operation)) => {}
            "mov" | "selp" | "neg" | "abs" if first.starts_with('%') => {
                sources.entry(first).or_default().extend(rest)
            }
            _ => pending.extend(rest.chain(registers(first).filter(|_| !first.starts_with('%')))),
        }
    }
    let mut observed = HashSet::new();
    while let Some(register) = pending.pop() {
        if observed.insert(register) {
            pending.extend(sources.remove(register).unwrap_or_default());
        }
    }
    observed
}

#[cfg(test)]
mod tests {
    fn rewritten(lines: &[&str]) -> String {
        super::keep_nans(&super::super::line::listing(lines))
    }

    #[test]
    fn a_sign_changes_by_logic_only_where_the_bits_are_seen() {
        let stored = rewritten(&[
            "neg.f32 %r2, %r1;",
            "selp.f32 %r3, %r2, %r9, %p1;",
            "st.global.b32 [%rd1], %r3;",
        ]);
        assert!(stored.starts_with("\txor.b32 %r2, %r1, 0x80000000;"), "{stored}");
        let shifted = rewritten(&["abs.f64 %rd2, %rd1;", "shr.u64 %rd3, %rd2, 7;"]);
        assert!(shifted.starts_with("\tand.b64 %rd2, %rd1, 0x7fffffffffffffff;"), "{shifted}");
        let pair = rewritten(&["abs.f16x2 %r2, %r1;", "st.global.b32 [%rd1], %r2;"]);
        assert!(pair.starts_with("\tand.b32 %r2, %r1, 0x7fff7fff;"), "{pair}");
        let added = [
            "abs.f32 %r2, %r1;",
            "mov.b32 %r3, %r2;",
            "add.rn.f32 %r4, %r3, %r1;",
            "st.b32 [%rd1], %r4;",
        ];
        assert!(rewritten(&added).starts_with("\tabs.f32"));
    }

    #[test]
    fn an_ordered_comparison_becomes_its_opposite() {
        let text = rewritten(&["setp.gt.f32 %p1, %r1, 0fBF800000;", "setp.gt.s32 %p2, %r1, 0;"]);
        assert!(text.contains("setp.leu.f32 %p1, %r1, 0fBF800000; not.pred %p1, %p1;"), "{text}");
        assert!(text.contains("setp.gt.s32"), "{text}");
    }

    #[test]
    fn only_the_saturation_that_is_right_for_a_nan_is_left() {
        let (min, max) = ("min.f32 %r2, %r3, 0f3F800000;", "max.f32 %r3, %r1, 0f00000000;");
        assert!(rewritten(&[max, min]).contains("0f3F800000"));
        assert!(rewritten(&[min]).contains("min.f32 %r2, %r3, %one;"));
        assert!(rewritten(&["min.f16 %rs3, %rs1, %rs2;"]).contains("min.f16x2"));
        let compare = "setp.lt.f64 %p1, %rd1, 0d3FF0000000000000;";
        let select = "selp.f64 %rd2, %rd1, 0d3FF0000000000000, %p1;";
        assert!(rewritten(&[compare, select]).contains("setp.lt.f64 %p1, %rd1, %one;"));
        assert!(!rewritten(&[compare, "@%p1 bra $L;"]).contains("%one"));
    }
}
