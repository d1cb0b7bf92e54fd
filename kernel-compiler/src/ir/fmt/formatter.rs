//! What a formatter, such as `<&[f32] as Debug>::fmt`, formats.

use crate::llvm::{Module, Value};
use crate::names;
use kernel_image::{Scalar, Style};

/// The attribute that keeps a formatter's type once the debug info has lost it.
const SELF_TYPE: &str = "kernel.self";

const TRAITS: [(&str, Option<Style>); 9] = [
    ("Display", Some(Style::Display)),
    ("Debug", Some(Style::Debug)),
    ("LowerHex", Some(Style::LowerHex)),
    ("UpperHex", Some(Style::UpperHex)),
    ("Octal", Some(Style::Octal)),
    ("Binary", Some(Style::Binary)),
    ("LowerExp", Some(Style::LowerExp)),
    ("UpperExp", Some(Style::UpperExp)),
    ("Pointer", None),
];

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Ty {
    Scalar(Scalar),
    Str,
    Slice(Box<Ty>),
    Array(Box<Ty>, u64),
    Reference(Box<Ty>),
    /// `dyn Debug` or `dyn Display`.
    Formatter,
    Arguments,
    Other(String),
}

/// A generic symbol may say only `&T`, so this copies each formatter's type from its debug info.
pub fn note_formatters(module: &Module) {
    for function in module.functions().filter(|&function| is_formatter(function)) {
        let receiver = function.first_parameter_type().map(|ty| ty.name());
        if let Some(ty) = receiver.as_deref().and_then(|receiver| receiver.strip_prefix('&')) {
            function.set_string_attribute(SELF_TYPE, ty);
        }
    }
}

pub fn is_formatter(global: Value) -> bool {
    global.is_function() && global.name().contains("3fmt") && implementation(global).is_some()
}

/// The type and the trait in a formatter's name.
fn implementation(function: Value) -> Option<(String, Option<Style>)> {
    let name = names::demangle(&function.name());
    let header = name.strip_suffix(">::fmt")?;
    let (ty, implemented) = match header.split_once("<impl ") {
        Some((_, rest)) => rest.split_once(" for ").map(|(implemented, ty)| (ty, implemented))?,
        None => header.strip_prefix('<')?.rsplit_once(" as ")?,
    };
    let implemented = implemented.strip_prefix("core::fmt::")?;
    Some((ty.into(), TRAITS.iter().find(|known| known.0 == implemented)?.1))
}

/// The type that `function` formats, and how. `{:p}` has no meaning on the host, so it is opaque.
pub fn formatted_by(function: Value) -> (Ty, Style) {
    match implementation(function) {
        Some((ty, Some(style))) => {
            (Ty::parse(&function.string_attribute(SELF_TYPE).unwrap_or(ty)), style)
        }
        Some((_, None)) => (Ty::Other("pointer".into()), Style::Display),
        None => (Ty::Other("value".into()), Style::Display),
    }
}

impl Ty {
    fn parse(name: &str) -> Self {
        let boxed = |name| Box::new(Self::parse(name));
        if let Some(target) = name.strip_prefix('&') {
            return Self::Reference(boxed(target.strip_prefix("mut ").unwrap_or(target)));
        }
        if let Some(inside) = name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
            return match inside.rsplit_once("; ").map(|(item, len)| (item, len.parse())) {
                Some((item, Ok(len))) => Self::Array(boxed(item), len),
                _ => Self::Slice(boxed(inside)),
            };
        }
        let bytes = |bits: &str| {
            if bits == "size" { Some(8) } else { bits.parse::<u8>().ok().map(|bits| bits / 8) }
        };
        Self::Scalar(match name {
            "str" => return Self::Str,
            "dyn core::fmt::Debug" | "dyn core::fmt::Display" => return Self::Formatter,
            "core::fmt::Arguments" => return Self::Arguments,
            "bool" => Scalar::Bool,
            "char" => Scalar::Char,
            "half::binary16::f16" => Scalar::F16,
            "half::bfloat::bf16" => Scalar::Bf16,
            "f32" => Scalar::F32,
            "f64" => Scalar::F64,
            _ => match name.split_at_checked(1).and_then(|(sign, bits)| Some((sign, bytes(bits)?)))
            {
                Some(("u", bytes)) => Scalar::Unsigned(bytes),
                Some(("i", bytes)) => Scalar::Signed(bytes),
                _ => return Self::Other(without_modules(name)),
            },
        })
    }

    /// The size of a value that can be sent.
    pub fn size(&self) -> Option<u64> {
        match self {
            Self::Scalar(scalar) => Some(scalar.size()),
            Self::Array(item, len) => Some(item.size()? * len),
            Self::Reference(target) => {
                Some(if matches!(**target, Self::Str | Self::Slice(_)) { 16 } else { 8 }).filter(
                    |_| !matches!(**target, Self::Formatter | Self::Other(_) | Self::Arguments),
                )
            }
            _ => None,
        }
    }

    /// The scalar and the dimensions, if this is a scalar or nested arrays of one.
    pub fn dense(&self) -> Option<(Scalar, Vec<u64>)> {
        match self {
            Self::Scalar(scalar) => Some((*scalar, Vec::new())),
            Self::Array(item, len) => {
                item.dense().map(|(scalar, inner)| (scalar, [vec![*len], inner].concat()))
            }
            _ => None,
        }
    }

    /// What stands for a value that can't be sent.
    pub fn label(&self) -> String {
        match self {
            Self::Other(name) => name.clone(),
            Self::Reference(target) => target.label(),
            Self::Slice(item) | Self::Array(item, _) => format!("[{}]", item.label()),
            Self::Str => "str".into(),
            _ => "value".into(),
        }
    }
}

/// `Option<Point>` for `core::option::Option<demo::Point>`.
fn without_modules(name: &str) -> String {
    let in_path = |c: char| c.is_alphanumeric() || "_:{}#".contains(c);
    name.split_inclusive(|c| !in_path(c)).filter_map(|path| path.rsplit("::").next()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_types_are_read() {
        let Ty::Reference(slice) = Ty::parse("&mut [[[i16; 2]; 3]]") else { panic!() };
        let Ty::Slice(item) = *slice else { panic!() };
        assert_eq!(item.dense(), Some((Scalar::Signed(2), vec![3, 2])));
        assert_eq!(Ty::parse("&core::option::Option<(a::B, u8)>").label(), "Option<(B, u8)>");
    }
}
