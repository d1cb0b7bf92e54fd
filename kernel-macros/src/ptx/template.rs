//! The placeholders of a `ptx!` template.

use super::parse::{Kind, Operand};
use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{Error, Result};

/// An operand's number, the index of one of its elements, and the line that asks for it.
pub type Element = (usize, usize, Span);

/// The text for the compiler. Each placeholder is `OPERAND` or `OPERAND.ELEMENT` between two
/// bytes of value 1, which the user's text can't hold.
pub fn resolve(lines: &[(String, Span)], operands: &[Operand]) -> Result<(String, Vec<Element>)> {
    for (number, operand) in operands.iter().enumerate() {
        if let Some(name) = &operand.name
            && operands[..number].iter().any(|other| other.name == operand.name)
        {
            return Err(Error::new(name.span(), format!("two operands are named `{name}`")));
        }
    }
    let (mut text, mut elements) = (String::new(), Vec::new());
    let (mut used, mut next) = (vec![false; operands.len()], 0);
    for &(ref line, span) in lines {
        let fail = |message: String| Error::new(span, message);
        if let Some(odd) = line.chars().find(|c| !c.is_ascii_graphic() && !c.is_ascii_whitespace())
        {
            return Err(fail(format!("PTX must be printable ASCII, and this has {odd:?}")));
        }
        let mut rest = line.as_str();
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = (&rest[at..=at], &rest[at + 1..]);
            text += &rest[..at];
            if let Some(after) = after.strip_prefix(brace) {
                text += brace;
                rest = after;
                continue;
            }
            let lone = || fail(format!("write `{brace}{brace}` for a `{brace}` of PTX's own"));
            let (inside, after) =
                after.split_once('}').filter(|_| brace == "{").ok_or_else(lone)?;
            let (name, index) = placeholder(inside.trim()).ok_or_else(lone)?;
            let number = match name.parse() {
                Ok(number) => Some(number),
                Err(_) if name.is_empty() => Some((next, next += 1).0),
                Err(_) => {
                    operands.iter().position(|it| it.name.as_ref().is_some_and(|n| n == name))
                }
            };
            let number = number.filter(|&number| number < operands.len());
            let number =
                number.ok_or_else(|| fail(format!("no operand matches `{{{inside}}}`")))?;
            used[number] = true;
            text += &match index {
                None => format!("\u{1}{number}\u{1}"),
                Some(_) if matches!(operands[number].kind, Kind::Const) => {
                    return Err(fail(format!("`{{{inside}}}` indexes a constant")));
                }
                Some(index) => {
                    elements.push((number, index, span));
                    format!("\u{1}{number}.{index}\u{1}")
                }
            };
            rest = after;
        }
        text += rest;
        text.push('\n');
    }
    match used.iter().position(|used| !used) {
        Some(idle) => Err(Error::new(operands[idle].value.span(), "the template never uses this")),
        None => Ok((text.trim_end().into(), elements)),
    }
}

/// Splits `name[index]`, where both parts are optional.
fn placeholder(inside: &str) -> Option<(&str, Option<usize>)> {
    let (name, index) = match inside.strip_suffix(']') {
        Some(indexed) => {
            let (name, index) = indexed.split_once('[')?;
            (name, Some(index.trim().parse().ok()?))
        }
        None => (inside, None),
    };
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_').then_some((name, index))
}
