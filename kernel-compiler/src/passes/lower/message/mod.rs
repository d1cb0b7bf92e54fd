//! Panics and prints, without `core::fmt` on the device.
//!
//! Before optimisation, [`resolve`] reads each message's template and types, and leaves a call
//! that takes only plain values. After it, [`finish`] numbers the sites and sends those values.

mod finish;
mod printf;
mod resolve;

use crate::ir::markers::{PANIC, PRINT};
use crate::llvm::{Module, Value};
use kernel_image::{Format, Location, Shape, Site, SiteKind};

pub struct Messages {
    drafts: Vec<Draft>,
    sites: Vec<Site>,
    /// The kernel's own line, for a panic with no better one.
    fallback: Location,
}

#[derive(Clone)]
struct Draft {
    kind: SiteKind,
    parts: Vec<Part>,
}

/// A piece of a message. A width and a precision known only at run time are each one more operand,
/// ahead of those named here.
#[derive(Clone)]
enum Part {
    Text(String),
    /// A `fmt::Arguments` that is not read yet: its two pointers.
    Arguments,
    /// A placeholder whose type is not known yet: the value's address and its formatter.
    Placeholder(Format),
    /// A word for each 64 bits of a scalar, and an address and a length for each string or list.
    Value(Shape, Format),
}

impl Part {
    fn operands(&self) -> usize {
        match self {
            Self::Text(_) => 0,
            Self::Arguments => 2,
            Self::Placeholder(format) => counts(format) + 2,
            Self::Value(shape, format) => counts(format) + operands(shape),
        }
    }
}

fn counts(format: &Format) -> usize {
    [format.width, format.precision].iter().filter(|count| **count == Some(None)).count()
}

fn operands(shape: &Shape) -> usize {
    match shape {
        Shape::Scalar(scalar) => scalar.size().div_ceil(8) as usize,
        Shape::Str | Shape::List(..) => 2,
        Shape::Array(items) => items.iter().map(operands).sum(),
        Shape::Literal(_) | Shape::Opaque(_) => 0,
    }
}

impl Messages {
    pub fn into_sites(self) -> Vec<Site> {
        self.sites
    }

    /// The draft of a message's call, its location, and each part with its operands.
    fn read(&self, call: Value) -> (SiteKind, Value, Vec<(Part, Vec<Value>)>) {
        let mut operands = call.arguments().into_iter();
        let index = operands.next().and_then(Value::integer).expect("messages are never merged");
        let location = operands.next().expect("each message has a location");
        let Draft { kind, parts } = &self.drafts[index as usize];
        let parts = parts
            .iter()
            .map(|part| (part.clone(), operands.by_ref().take(part.operands()).collect()));
        (*kind, location, parts.collect())
    }
}

/// In the order of the code.
fn calls(module: &Module) -> Vec<Value> {
    let markers: Vec<_> =
        [PANIC, PRINT].into_iter().filter_map(|name| module.function(name)).collect();
    module
        .instructions()
        .filter(|call| call.callee().is_some_and(|callee| markers.contains(&callee)))
        .collect()
}

/// Asks for `function` to be inlined, and returns whether that is a change and may help.
fn force_inline(function: Value) -> bool {
    let helps = !function.has_attribute("alwaysinline") && !function.calls().is_empty();
    if helps {
        function.remove_attribute("noinline");
        function.add_attribute("alwaysinline");
    }
    helps
}
