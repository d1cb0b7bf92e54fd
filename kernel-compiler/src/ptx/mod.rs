//! PTX modules as lists of their top-level items, and a linker for them.
//!
//! Joining modules as text leaves one self-contained module. So a program that calls CUDA C++
//! links nothing at run time, and ptxas fits each call to its callee's registers.

mod float_registers;
mod line;
mod link;
mod nan;
mod parse;
mod ptxas_bugs;
pub mod tma;
pub mod version;
mod widening;

pub use link::link;

use std::fmt;

#[derive(Clone)]
pub struct Unit {
    /// What errors call it.
    pub name: String,
    /// 80 for PTX 8.0.
    pub isa: u32,
    /// 90 for sm_90.
    pub arch: u32,
    /// What follows that number, such as the `a` of `sm_90a`.
    pub suffix: String,
    /// Whether it is for a debugger.
    debug: bool,
    pub items: Vec<Item>,
}

#[derive(Clone)]
pub struct Item {
    pub name: String,
    pub kind: Kind,
    pub linkage: Linkage,
    /// Without its linkage, or any comment.
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Function,
    Entry,
    Variable,
    /// Debug info, and directives that name nothing.
    Other,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Linkage {
    Private,
    Visible,
    Weak,
    Extern,
}

impl Item {
    pub fn is_definition(&self) -> bool {
        let has_no_body =
            matches!(self.kind, Kind::Function | Kind::Entry) && !self.text.ends_with('}');
        self.kind != Kind::Other && self.linkage != Linkage::Extern && !has_no_body
    }
}

/// How a function takes its arguments and gives its result.
#[derive(PartialEq)]
struct Signature {
    result: Vec<Slot>,
    params: Vec<Slot>,
}

#[derive(PartialEq)]
enum Slot {
    Scalar {
        bytes: u64,
    },
    Aggregate {
        bytes: u64,
        align: u64,
    },
    /// Outside the calling convention.
    Register,
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |slots: &[Slot]| {
            let words = slots.iter().map(|slot| match slot {
                Slot::Scalar { bytes } => format!("{}-bit scalar", bytes * 8),
                Slot::Aggregate { bytes, align } => {
                    format!("{bytes}-byte struct aligned to {align}")
                }
                Slot::Register => "`.reg`".into(),
            });
            words.collect::<Vec<_>>().join(", ")
        };
        let result = if self.result.is_empty() { "nothing".into() } else { list(&self.result) };
        write!(f, "({}) -> {result}", list(&self.params))
    }
}

/// The oldest driver that loads a version of PTX, as `cuDriverGetVersion` counts.
pub fn driver_for(isa: u32) -> u32 {
    match isa {
        ..80 => 12000,
        // CUDA 12.6 brought no new version.
        86..90 => 12010 + (isa - 80) * 10,
        _ => (isa / 10 + 4) * 1000 + isa % 10 * 10,
    }
}

#[cfg(test)]
mod tests;

/// The last edits of LLVM's output. `keeps_nans` is off for fast maths.
pub fn finish(ptx: &str, keeps_nans: bool) -> String {
    // Registers are numbered anew in each function.
    let functions = ptx.split_inclusive("\n}\n").map(|function| {
        let function = ptxas_bugs::avoid(&widening::rewrite(function));
        float_registers::copy(&if keeps_nans { nan::keep_nans(&function) } else { function })
    });
    functions.collect()
}
