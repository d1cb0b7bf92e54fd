//! Writes the C++ header of a crate's exports.

use super::Prototype;
use super::types::{Definition, Shape, Ty};
use crate::error::{Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::fmt::Write;

/// The names that Rust allows, and that C++ or CUDA's headers have taken.
const RESERVED: &str = "NULL alignas alignof and and_eq asm assert auto bitand bitor blockDim \
    blockIdx bool break case catch char char8_t char16_t char32_t class co_await co_return co_yield \
    compl concept const const_cast consteval constexpr constinit continue decltype default delete do \
    double dynamic_cast else enum errno explicit export extern false float for friend goto gridDim if \
    inline int linux long main mutable namespace new noexcept not not_eq nullptr operator or or_eq \
    private protected public register reinterpret_cast requires restrict return short signed size_t \
    sizeof static static_assert static_cast struct switch template this threadIdx thread_local throw \
    true try typedef typeid typename typeof union unix unsigned using virtual void volatile warpSize \
    wchar_t while xor xor_eq WARP_SZ function_name inlined_at";

/// One export's part of the header.
#[derive(Clone, Serialize, Deserialize)]
pub struct Declared {
    text: String,
    definitions: Vec<Definition>,
}

/// `name`, or the nearest that C++ allows.
pub(super) fn identifier(name: &str) -> String {
    let plain: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    if RESERVED.split_whitespace().any(|word| word == name) { plain + "_" } else { plain }
}

/// An identifier for each name, all different.
fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut taken = Vec::new();
    for name in names {
        // The debug info calls a tuple's fields `__0` and so on.
        let mut name = identifier(name.strip_prefix("__").map_or(name, |_| &name[1..]));
        while taken.contains(&name) {
            name.push('_');
        }
        taken.push(name);
    }
    taken
}

/// Declares `name`, which may be a declarator itself, as a `ty`.
fn declarator(ty: &Ty, name: &str, is_const: bool) -> String {
    let qualifier = if is_const { "const " } else { "" };
    match ty {
        Ty::Void => format!("{qualifier}void {name}"),
        Ty::Scalar { name: ty, .. } | Ty::Aggregate { name: ty, .. } => {
            format!("{qualifier}{ty} {name}")
        }
        Ty::Pointer { to, writable } => declarator(to, &format!("*{qualifier}{name}"), !writable),
        Ty::Array(item, len) if name.starts_with('*') => {
            declarator(item, &format!("({name})[{len}]"), is_const)
        }
        Ty::Array(item, len) => declarator(item, &format!("{name}[{len}]"), is_const),
    }
}

/// Nothing in `docs` can end the comment: no line of it ends where the next starts with a slash.
fn comment(docs: &str) -> String {
    let line = |line: &str| {
        let line = line.strip_prefix(' ').unwrap_or(line).replace("*/", "* /").replace("/*", "/ *");
        format!(" * {}", line.replace(char::is_control, " ")).trim_end().to_owned() + "\n"
    };
    if docs.trim().is_empty() {
        String::new()
    } else {
        format!("/**\n{} */\n", docs.lines().map(line).collect::<String>())
    }
}

pub(super) fn declare(prototype: &Prototype, docs: &str, is_kernel: bool) -> Declared {
    let Prototype { symbol, result, params } = prototype;
    let names = distinct(params.iter().map(|(name, _)| name));
    let sized = params.iter().zip(names).filter(|((_, param), _)| param.ty != Ty::Void);
    let list: Vec<_> =
        sized.map(|((_, param), name)| declarator(&param.ty, &name, false)).collect();
    let function = declarator(&result.ty, &format!("{symbol}({})", list.join(", ")), false);
    let text = match is_kernel {
        true => format!("inline __global__ {function} {{ __trap(); }}"),
        false => format!("__device__ {function};"),
    };
    let values = [result].into_iter().chain(params.iter().map(|(_, param)| param));
    let definitions = values.flat_map(|value| value.definitions.clone()).collect();
    Declared { text: comment(docs) + &text, definitions }
}

fn define(Definition { name, shape }: &Definition) -> [String; 3] {
    let (mut include, mut forward, mut text) = <(String, String, String)>::default();
    match shape {
        Shape::Included(header) => include = format!("#include <{header}>\n"),
        Shape::Enum { base, values } => {
            text = format!("\nenum class {name} : {}{{\n", declarator(base, "", false));
            for (label, (_, value)) in
                distinct(values.iter().map(|(label, _)| label)).iter().zip(values)
            {
                _ = writeln!(text, "    {label} = {value},");
            }
            text += "};\n";
        }
        Shape::Record { is_union, bytes, align, fields } => {
            let keyword = if *is_union { "union" } else { "struct" };
            forward = format!("{keyword} {name};\n");
            text = format!("\n{keyword} alignas({align}) {name} {{\n");
            for (field, (_, ty)) in
                distinct(fields.iter().map(|(field, _)| field)).iter().zip(fields)
            {
                _ = writeln!(text, "    {};", declarator(ty, field, false));
            }
            _ = writeln!(
                text,
                "}};\nstatic_assert(sizeof({name}) == {bytes}, \"its size in Rust\");"
            );
        }
    }
    [include, forward, text]
}

pub(super) fn write<'a>(
    crate_name: &str,
    exports: impl Iterator<Item = &'a Declared>,
) -> Result<String> {
    let (mut known, mut parts, mut functions) =
        (HashMap::new(), <[String; 3]>::default(), String::new());
    for Declared { text, definitions } in exports {
        _ = writeln!(functions, "\n{text}");
        for definition @ Definition { name, shape } in definitions {
            match known.insert(name, shape) {
                None => {
                    parts.iter_mut().zip(define(definition)).for_each(|(part, more)| *part += &more)
                }
                Some(other) if other == shape => {}
                Some(_) => {
                    return Err(Error::user(format!(
                        "the exports use two types that C++ would both call `{name}`"
                    )));
                }
            }
        }
    }
    let [includes, forward, types] = parts;
    Ok(format!(
        include_str!("header.txt"),
        name = crate_name,
        includes = includes,
        forward = forward,
        types = types,
        functions = functions
    ))
}
