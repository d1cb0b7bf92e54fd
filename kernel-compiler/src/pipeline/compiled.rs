//! The pipeline's result, which kernels with the same code share.

use crate::ir::declaration::Declaration;
use crate::ir::entry::Entry;
use crate::{ffi, names};
use kernel_image::{Instance, Location, Signature};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap};

#[derive(Clone, Serialize, Deserialize)]
pub struct Compiled {
    pub instance: Instance,
    /// Each variant's final IR, if the settings ask for it.
    pub ir: Vec<String>,
    /// Set if it is for C++, and not for the runtime.
    pub export: Option<ffi::header::Declared>,
    /// Whether the code itself holds the kernel's names or lines, so that no other can share it.
    pub holds_lines: bool,
    /// The names in the PTX that the entry can't have.
    pub(super) taken: BTreeSet<String>,
}

impl Compiled {
    /// Puts each line of `to` in place of the line at the same position in `from`.
    pub fn move_lines(&mut self, from: &[Location], to: &[Location]) {
        let moves: HashMap<_, _> = from.iter().zip(to).collect();
        let sites = self.instance.sites.iter_mut().map(|site| &mut site.location);
        for location in sites.chain([&mut self.instance.signature.location]) {
            *location = moves.get(location).map_or(&*location, |to| to).clone();
        }
    }

    /// Makes this the code of the kernel `entry`.
    pub fn assign(&mut self, entry: &Entry, Declaration { declared, .. }: &Declaration) {
        let instance = &mut self.instance;
        instance.name = declared.name.clone();
        instance.signature = Signature {
            type_name: entry.type_name.clone(),
            size: entry.size,
            align: entry.align,
            location: Location { file: declared.file.clone(), line: declared.line },
        };
        if self.export.is_none() {
            instance.entry = names::entry(&declared.name, &entry.type_name);
            while self.taken.contains(&instance.entry) {
                instance.entry += "_kernel";
            }
        }
    }
}
