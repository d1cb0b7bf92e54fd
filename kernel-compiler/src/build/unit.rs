//! One kernel's part of the linked program.

use super::fingerprint::{self, Fingerprint};
use crate::error::{Error, Result};
use crate::ir::declaration;
use crate::ir::entry::Entry;
use crate::llvm::Context;
use crate::util::store;

/// What identifies a kernel and its code.
pub struct Unit {
    pub entry: Entry,
    pub declaration: declaration::Declaration,
    pub fingerprint: Fingerprint,
}

impl Unit {
    pub fn new(entry: Entry, bitcode: &[u8]) -> Result<Self> {
        let context = Context::new();
        let module = context.parse(bitcode)?;
        let declaration = declaration::all(&module).next();
        let declaration = declaration
            .ok_or_else(|| Error::internal(format!("`{}` has no declaration", entry.type_name)))?;
        // Instances with the same code differ in this name.
        module.function(&entry.symbol).inspect(|function| function.set_name("entry"));
        let mut fingerprint = fingerprint::of(module)?;
        fingerprint.hash =
            store::hash((fingerprint.hash, entry.size, entry.align, &entry.argument_errors));
        Ok(Self { entry, declaration, fingerprint })
    }
}
