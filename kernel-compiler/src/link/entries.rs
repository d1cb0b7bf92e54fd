//! Finds the launches: each leaves an `Identity` constant in the bitcode.

use super::host_pointers;
use crate::error::{Error, Result};
use crate::ir::entry::Entry;
use crate::llvm::{self, Module, Opcode, Value};
use crate::names;
use kernel_image::contract::abi::Identity;
use kernel_image::contract::symbol;
use std::collections::BTreeMap;
use std::mem::offset_of;

/// An entry before its functions are read.
#[derive(Hash)]
pub struct Found {
    entry: Entry,
    type_name_symbol: String,
}

impl Found {
    pub fn symbols(&self) -> [String; 2] {
        [self.entry.symbol.clone(), self.type_name_symbol.clone()]
    }

    fn read(identity: Value) -> Option<Self> {
        let memory = identity.contents()?;
        let id = offset_of!(Identity, id);
        let entry = Entry {
            key: [memory.u64(id)?, memory.u64(id + 8)?],
            symbol: memory.pointer(offset_of!(Identity, entry))?.name(),
            type_name: String::new(),
            size: memory.u64(offset_of!(Identity, size))?,
            align: memory.u64(offset_of!(Identity, align))?,
            argument_errors: Vec::new(),
        };
        Some(Self {
            entry,
            type_name_symbol: memory.pointer(offset_of!(Identity, type_name))?.name(),
        })
    }
}

pub fn find(module: &Module) -> Vec<Found> {
    let is_entry = names::matcher(symbol::ENTRY);
    let initializers = module.functions().filter(|it| is_entry(&it.name())).flat_map(Value::users);
    initializers.flat_map(Value::users).filter_map(Found::read).collect()
}

/// Several codegen units may launch one kernel.
pub fn distinct(found: impl Iterator<Item = Found>) -> Vec<Found> {
    found.map(|found| (found.entry.key, found)).collect::<BTreeMap<_, _>>().into_values().collect()
}

/// Completes the entries from the linked module, while it still has types in its debug info.
pub fn describe(module: &Module, found: Vec<Found>) -> Result<Vec<Entry>> {
    let describe = |Found { entry, type_name_symbol }| {
        let mut body = module.function(&type_name_symbol)?.instructions();
        let name = body.find(|instruction| instruction.opcode() == Opcode::Ret)?.operand(0);
        let [text, len] = name.operands().collect::<Vec<_>>().try_into().ok()?;
        let argument_errors = host_pointers::check(module.function(&entry.symbol)?)?;
        Some(Entry { type_name: text.string(len.integer()?)?, argument_errors, ..entry })
    };
    let entries: Option<Vec<_>> = found.into_iter().map(describe).collect();
    let mut entries = entries.ok_or_else(|| {
        Error::environment(format!(
            "this rustc's bitcode describes a launch in an unknown way\n{}",
            llvm::versions()
        ))
    })?;
    // Neighbours in the source tend to share code, which keeps both halves small in
    // `Program::split`.
    entries.sort_by(|a, b| a.type_name.cmp(&b.type_name));
    Ok(entries)
}
