//! Rust's types as C++ sees them, read from the debug info.

use super::header::identifier;
use crate::llvm::{Module, Node, Value};
use crate::names;
use kernel_image::contract::symbol;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// The attribute that keeps a probe's type once the debug info has lost it.
const PROPERTY: &str = "kernel.type";

/// The wrappers that C++ does not see.
const WRAPPERS: [&str; 6] =
    ["Slot", "UnsafeCell", "Cell", "MaybeUninit", "ManuallyDrop", "NonZero"];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Ty {
    Void,
    /// A number, or with its own name an enum.
    Scalar {
        name: String,
        bytes: u64,
        class: Class,
    },
    Pointer {
        to: Box<Ty>,
        writable: bool,
    },
    Array(Box<Ty>, u64),
    /// What nvcc passes as a block of bytes.
    Aggregate {
        name: String,
        bytes: u64,
        align: u64,
    },
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Class {
    Signed,
    Unsigned,
    Float,
}

/// A type that a header must define.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    pub shape: Shape,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    /// It comes with this header of the toolkit's.
    Included(String),
    Enum {
        base: Ty,
        values: Vec<(String, String)>,
    },
    Record {
        is_union: bool,
        bytes: u64,
        align: u64,
        fields: Vec<(String, Ty)>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Described {
    pub ty: Ty,
    /// Each comes after those that it holds by value.
    pub definitions: Vec<Definition>,
}

/// Copies each probe's type from its debug info.
pub fn note_types(module: &Module) {
    let is_probe = names::matcher(symbol::TYPE_PROBE);
    for probe in module.functions().filter(|function| is_probe(&function.name())) {
        let Some(mut node) = probe.first_parameter_type() else { continue };
        if !node.is_empty() && !probe.param(0).name().is_empty() && node.bytes() <= 8 {
            node = unwrapped(node);
        }
        let mut reader = Reader::default();
        let described = Described { ty: reader.read_all(node), definitions: reader.definitions };
        let bytes = kernel_image::encode(&described).into_iter().map(|byte| format!("{byte:02x}"));
        probe.set_string_attribute(PROPERTY, &bytes.collect::<String>());
    }
}

impl Described {
    pub fn of(probe: Value) -> Option<Self> {
        let hex = probe.string_attribute(PROPERTY)?;
        let byte = |at: usize| u8::from_str_radix(&hex[2 * at..][..2], 16).ok();
        kernel_image::decode(&(0..hex.len() / 2).map(byte).collect::<Option<Vec<_>>>()?)
    }
}

fn stem(node: Node) -> String {
    // An `-msvc` target names an enum by its whole path.
    node.name()
        .split('<')
        .next()
        .and_then(|path| path.rsplit("::").next())
        .unwrap_or_default()
        .into()
}

/// The fields that take room, each with its type, in the order of memory.
fn fields(node: Node) -> Vec<(Node, Node)> {
    let typed =
        node.parts().into_iter().filter(|part| part.is_field() && !node.is_union_of_variants());
    let typed = typed.filter_map(|field| Some((field, *field.parts().first()?)));
    let mut fields: Vec<_> = typed.filter(|(field, _)| !field.is_empty()).collect();
    fields.sort_by_key(|(field, _)| field.offset());
    fields
}

/// The inside of a `repr(transparent)` type, down to one that has a meaning of its own.
fn unwrapped(node: Node) -> Node {
    let is_known = ["DevicePtr", "NonNull", "NonZero", "f16", "bf16"].contains(&&*stem(node));
    match (node.is_pointer() || is_known, &fields(node)[..], &node.generics()[..]) {
        (false, &[(_, only)], _) => unwrapped(only),
        (false, [], &[inner]) if stem(node) == "Option" => unwrapped(inner),
        _ => node,
    }
}

impl Ty {
    /// Its size and alignment.
    pub fn layout(&self) -> (u64, u64) {
        match *self {
            Self::Void => (0, 1),
            Self::Scalar { bytes, .. } => (bytes, bytes),
            Self::Pointer { .. } => (8, 8),
            Self::Array(ref item, len) => (item.layout().0 * len, item.layout().1),
            Self::Aggregate { bytes, align, .. } => (bytes, align),
        }
    }

    /// The LLVM type of a scalar, and the attribute that widens it as nvcc does.
    ///
    /// A pointer goes as an integer, which is the same to PTX. Later passes would mistake a load
    /// through a pointer parameter for a read of the launch's arguments.
    pub fn scalar(&self) -> Option<(String, &'static str)> {
        Some(match *self {
            Self::Scalar { bytes: 4, class: Class::Float, .. } => ("float".into(), ""),
            Self::Scalar { class: Class::Float, .. } => ("double".into(), ""),
            Self::Scalar { bytes, class, .. } => {
                let extension = if class == Class::Signed { "signext" } else { "zeroext" };
                (format!("i{}", bytes * 8), if bytes < 4 { extension } else { "" })
            }
            Self::Pointer { .. } => ("i64".into(), ""),
            _ => return None,
        })
    }

    /// As an LLVM parameter. An aggregate is its address.
    pub fn parameter(&self) -> String {
        let (bytes, align) = self.layout();
        let by_value = || format!("ptr byval([{bytes} x i8]) align {align}");
        self.scalar().map_or_else(by_value, |(ty, extension)| format!("{ty} {extension}"))
    }

    /// As an LLVM result: its attribute, and its type.
    pub fn result(&self) -> (String, String) {
        let (bytes, align) = self.layout();
        match self.scalar() {
            Some((ty, extension)) => (extension.into(), ty),
            None if bytes == 0 => (String::new(), "void".into()),
            None => {
                let word = align.min(8);
                (format!("alignstack({align})"), format!("[{} x i{}]", bytes / word, word * 8))
            }
        }
    }
}

#[derive(Default)]
struct Reader {
    known: HashMap<Node, Ty>,
    /// Records that only a pointer has named so far.
    pending: Vec<Node>,
    definitions: Vec<Definition>,
}

impl Reader {
    fn read_all(&mut self, node: Node) -> Ty {
        let ty = self.read(node, true);
        while let Some(node) = self.pending.pop() {
            self.read(node, true);
        }
        ty
    }

    /// A record is defined at once only if it is held `by_value`, so that records may form cycles.
    fn read(&mut self, node: Node, by_value: bool) -> Ty {
        let (name, stem, bytes) = (node.name(), stem(node), node.bytes());
        let (inner, generic) = (node.parts().first().copied(), node.generics().first().copied());
        let aggregate = |name: &str| Ty::Aggregate { name: name.into(), bytes, align: bytes };
        let number = |name: &str, class| Ty::Scalar { name: name.into(), bytes, class };
        match (&*stem, inner, generic) {
            _ if bytes == 0 || name == "c_void" => Ty::Void,
            _ if node.is_pointer() => {
                self.pointer(inner, name.starts_with("*mut") || name.starts_with("&mut"))
            }
            ("DevicePtr" | "NonNull", _, Some(to)) if bytes == 8 => self.pointer(Some(to), true),
            ("Option", _, Some(inner)) if inner.bytes() == bytes => self.read(inner, by_value),
            (stem, _, Some(inner)) if WRAPPERS.contains(&stem) && inner.bytes() == bytes => {
                self.read(inner, by_value)
            }
            ("f16", ..) if bytes == 2 => self.included(aggregate("__half"), "cuda_fp16.h"),
            ("bf16", ..) if bytes == 2 => self.included(aggregate("__nv_bfloat16"), "cuda_bf16.h"),
            _ if node.is_basic() => match &*name {
                "f32" => number("float", Class::Float),
                "f64" => number("double", Class::Float),
                "bool" => number("bool", Class::Unsigned),
                "usize" => number("size_t", Class::Unsigned),
                "isize" => number("ptrdiff_t", Class::Signed),
                "i128" => aggregate("__int128"),
                "u128" => aggregate("unsigned __int128"),
                _ if name.starts_with('i') => number(&format!("int{}_t", bytes * 8), Class::Signed),
                _ => number(&format!("uint{}_t", bytes * 8), Class::Unsigned),
            },
            (_, Some(item), _) if node.is_array() => {
                Ty::Array(self.read(item, true).into(), bytes / item.bytes().max(1))
            }
            _ => self.named(node, by_value),
        }
    }

    fn pointer(&mut self, to: Option<Node>, writable: bool) -> Ty {
        let is_cell = to.is_some_and(|to| WRAPPERS[..3].contains(&&*stem(to)));
        let to = to.map_or(Ty::Void, |to| self.read(to, false));
        Ty::Pointer { to: to.into(), writable: writable || is_cell }
    }

    fn included(&mut self, ty: Ty, header: &str) -> Ty {
        self.definitions
            .push(Definition { name: header.into(), shape: Shape::Included(header.into()) });
        ty
    }

    /// An enum, a struct or a union.
    fn named(&mut self, node: Node, by_value: bool) -> Ty {
        if let Some(ty) = self.known.get(&node) {
            return ty.clone();
        }
        let (name, bytes, align) = (type_name(&node.name()), node.bytes(), node.alignment());
        let base =
            node.parts().first().filter(|_| node.is_enum()).map(|&base| self.read(base, true));
        let (ty, shape) = if let Some(base @ Ty::Scalar { class, .. }) = base {
            (
                Ty::Scalar { name: name.clone(), bytes, class },
                Shape::Enum { base, values: node.enumerators() },
            )
        } else {
            let ty = Ty::Aggregate { name: name.clone(), bytes, align };
            if !by_value {
                self.pending.push(node);
                return ty;
            }
            // A pointer to an array of this very type must not lead here again.
            self.known.insert(node, ty.clone());
            (
                ty,
                Shape::Record {
                    is_union: node.is_union(),
                    bytes,
                    align,
                    fields: self.fields(node),
                },
            )
        };
        self.known.insert(node, ty.clone());
        self.definitions.push(Definition { name, shape });
        ty
    }

    /// The fields, if C++ would lay them out the same. Otherwise it sees only bytes.
    fn fields(&mut self, node: Node) -> Vec<(String, Ty)> {
        let (mut found, mut end, mut is_natural) = (Vec::new(), 0_u64, true);
        for (field, ty) in fields(node) {
            let ty = self.read(ty, true);
            let (bytes, align) = ty.layout();
            let start = if node.is_union() { 0 } else { end.next_multiple_of(align) };
            is_natural &= field.offset() == start && align <= node.alignment() && bytes > 0;
            end = end.max(start + bytes);
            found.push((field.name(), ty));
        }
        if is_natural && end.next_multiple_of(node.alignment()) == node.bytes() {
            return found;
        }
        let byte = Ty::Scalar { name: "uint8_t".into(), bytes: 1, class: Class::Unsigned };
        vec![("bytes".into(), Ty::Array(byte.into(), node.bytes()))]
    }
}

/// `Pair_f32_Rgb` for `Pair<f32, demo::Rgb>`.
fn type_name(rust: &str) -> String {
    let paths = rust.split(|c: char| !(c.is_alphanumeric() || matches!(c, '_' | ':')));
    let words = paths.filter_map(|path| path.rsplit(':').next()).filter(|word| !word.is_empty());
    identifier(&words.collect::<Vec<_>>().join("_"))
}
