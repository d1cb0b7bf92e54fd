//! Turns the operation that `ptx!` leaves into inline assembly.
//!
//! Its spec is `ptx PURITY MEMORY KINDS`, then the template on the following lines. Each operand is
//! two values: its shape, and then its address or, for a constant, itself.

use crate::llvm::Value;
use std::fmt::Write;

/// How one register is kept in memory and passed to the assembly.
#[derive(Clone, Copy)]
struct Class {
    ty: &'static str,
    constraint: char,
    size: u64,
}

struct Operand {
    kind: char,
    class: Class,
    /// The length of an array.
    len: Option<u64>,
    /// The assembly's number for the first register.
    first: u64,
}

impl Operand {
    fn new(kind: char, shape: Value) -> Option<Self> {
        let shape = shape.integer()?;
        let (ty, constraint, size) = match shape as u8 {
            0 => ("i64", 'n', 0),
            b'b' => ("i1", 'b', 1),
            b'h' => ("i16", 'h', 2),
            b'r' => ("i32", 'r', 4),
            b'l' => ("i64", 'l', 8),
            b'p' => ("ptr", 'l', 8),
            b'f' => ("float", 'f', 4),
            b'd' => ("double", 'd', 8),
            _ => return None,
        };
        let len = Some(shape >> 8).filter(|&len| len > 0);
        Some(Self { kind, class: Class { ty, constraint, size }, len, first: 0 })
    }

    fn count(&self) -> u64 {
        self.len.unwrap_or(1)
    }

    fn is_output(&self) -> bool {
        matches!(self.kind, 'o' | 'b')
    }

    /// An array is a vector in braces.
    fn print(&self, element: Option<u64>) -> String {
        let register = |index| format!("${{{}}}", self.first + index);
        match (element, self.len) {
            (None, Some(len)) => {
                format!("{{{}}}", Vec::from_iter((0..len).map(register)).join(", "))
            }
            _ => register(element.unwrap_or(0)),
        }
    }
}

/// The IR of a function body that takes `values`, or `None` if they don't fit the spec.
pub fn body(spec: &str, values: &[Value]) -> Option<String> {
    let (header, template) = spec.split_once('\n')?;
    let [purity, memory, kinds] = header.split(' ').collect::<Vec<_>>()[..] else { return None };
    let operands = kinds.chars().zip(values.chunks(2)).map(|(kind, of)| Operand::new(kind, of[0]));
    let mut operands = operands.collect::<Option<Vec<_>>>()?;
    let mut next = 0;
    for outputs in [true, false] {
        for operand in operands.iter_mut().filter(|operand| operand.is_output() == outputs) {
            operand.first = next;
            next += operand.count();
        }
    }

    let outputs: u64 = operands.iter().filter(|it| it.is_output()).map(Operand::count).sum();
    let (mut before, mut after) = (String::new(), String::new());
    let (mut results, mut written) = (Vec::new(), Vec::new());
    // Each is a constraint and an argument. Inputs that are outputs too come last.
    let (mut inputs, mut tied) = (Vec::new(), Vec::new());
    for (position, operand) in operands.iter().enumerate() {
        let (Class { ty, constraint, size }, value) = (operand.class, 2 * position + 1);
        if operand.kind == 'c' {
            inputs.push((constraint.to_string(), format!("{ty} %{value}")));
            continue;
        }
        for (index, n) in (operand.first..).take(operand.count() as usize).enumerate() {
            let offset = index as u64 * size;
            _ = writeln!(before, "%at{n} = getelementptr inbounds i8, ptr %{value}, i64 {offset}");
            if operand.kind != 'o' {
                before += &match ty {
                    "i1" => format!(
                        "%byte{n} = load i8, ptr %at{n}\n%in{n} = trunc i8 %byte{n} to i1\n"
                    ),
                    _ => format!("%in{n} = load {ty}, ptr %at{n}\n"),
                };
                match operand.kind {
                    'b' => tied.push((n.to_string(), format!("{ty} %in{n}"))),
                    _ => inputs.push((constraint.to_string(), format!("{ty} %in{n}"))),
                }
            }
            if operand.is_output() {
                results.push(ty);
                written.push(format!("={constraint}"));
                let mut out = "%all".to_owned();
                if outputs > 1 {
                    out = format!("%out{n}");
                    _ = writeln!(after, "{out} = extractvalue $RESULT %all, {n}");
                }
                after += &match ty {
                    "i1" => {
                        format!("%flag{n} = zext i1 {out} to i8\nstore i8 %flag{n}, ptr %at{n}\n")
                    }
                    _ => format!("store {ty} {out}, ptr %at{n}\n"),
                };
            }
        }
    }

    let (read, arguments): (Vec<_>, Vec<_>) = inputs.into_iter().chain(tied).unzip();
    let clobber = (memory == "memory").then(|| "~{memory}".to_owned());
    let constraints = Vec::from_iter(written.into_iter().chain(read).chain(clobber)).join(",");
    let (name, result) = match results[..] {
        [] => ("", "void".into()),
        [only] => ("%all = ", only.into()),
        _ => ("%all = ", format!("{{{}}}", results.join(", "))),
    };
    let (effect, attributes) = match (purity, memory) {
        ("pure", "nomem") => ("", "willreturn memory(none)"),
        ("pure", _) => ("", "willreturn memory(read)"),
        (_, "nomem") => ("sideeffect", "convergent memory(inaccessiblemem: readwrite)"),
        (_, "readonly") => ("sideeffect", "convergent memory(read, inaccessiblemem: readwrite)"),
        _ => ("sideeffect", "convergent"),
    };
    let (text, arguments) = (text(template, &operands)?, arguments.join(", "));
    Some(format!(
        "{before}{name}call {result} asm {effect} \"{text}\", \"{constraints}\"({arguments}) \
         nounwind {attributes}\n{}ret void",
        after.replace("$RESULT", &result)
    ))
}

/// The template as the inside of an IR string.
fn text(template: &str, operands: &[Operand]) -> Option<String> {
    let mut text = String::new();
    for (position, piece) in template.split('\u{1}').enumerate() {
        if position % 2 == 1 {
            let mut numbers = piece.split('.').filter_map(|number| number.parse::<u64>().ok());
            text += &operands.get(numbers.next()? as usize)?.print(numbers.next());
            continue;
        }
        for byte in piece.bytes() {
            match byte {
                b'$' => text += "$$",
                b'"' | b'\\' | ..b' ' => _ = write!(text, "\\{byte:02X}"),
                _ => text.push(byte.into()),
            }
        }
    }
    Some(text)
}
