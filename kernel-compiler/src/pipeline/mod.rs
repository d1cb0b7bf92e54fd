//! The stages that take one kernel from retargeted bitcode to PTX.

#[cfg(test)]
mod hardware_tests;
mod job;
#[cfg(test)]
pub mod tests;

use crate::cuda::libdevice::Libdevice;
use crate::cuda::toolkit::Assembler;
use crate::error::{Diagnostic, Fault};
use crate::ffi::export::Export;
use crate::ffi::{self, import};
use crate::ir::declaration::Declaration;
use crate::ir::entry::Entry;
use crate::llvm::{self, Context};
use crate::names;
use job::Job;
use kernel_image::contract::abi::Options;
use kernel_image::{Cubin, Instance, Key, Location, Signature, Variant};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

/// What all the kernels of a build share.
#[derive(Hash)]
pub struct Settings {
    pub libdevice: Option<Libdevice>,
    pub portable: Option<Vec<u8>>,
    pub unresolved: BTreeMap<String, String>,
    /// The only GPUs to build for.
    pub gpus: Option<Vec<u32>>,
    pub sources: ffi::sources::Sources,
    pub keep_ir: bool,
}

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
    taken: BTreeSet<String>,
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
    pub fn assign(&mut self, entry: &Entry, Declaration { place, .. }: &Declaration) {
        let instance = &mut self.instance;
        instance.name = place.name.clone();
        instance.signature = Signature {
            type_name: entry.type_name.clone(),
            size: entry.size,
            align: entry.align,
            location: Location { file: place.file.clone(), line: place.line },
        };
        if self.export.is_none() {
            instance.entry = names::entry(&place.name, &entry.type_name);
            while self.taken.contains(&instance.entry) {
                instance.entry += "_kernel";
            }
        }
    }
}

/// The result is no kernel's own until [`Compiled::assign`].
pub fn compile(
    entry: &Entry,
    declaration: &Declaration,
    bitcode: &[u8],
    settings: &Settings,
) -> Result<Compiled, Vec<Diagnostic>> {
    let context = Context::new();
    let unknown = |message| vec![Diagnostic { kernel: None, message }];
    let module = context.parse(bitcode).map_err(unknown)?;
    let mut declaration = declaration.clone();
    let export = Export::find(&module).map_err(unknown)?;
    // Exports become one module, which has no room for each one's debug info.
    declaration.options.debug &= export.is_none();
    declaration.options.line_info &= export.is_none();

    let place = &declaration.place;
    llvm::SUBJECT.set(format!("kernel `{}` at {}:{}", place.name, place.file, place.line));

    let job = Job { entry, declaration: &declaration, export: export.as_ref(), bitcode, settings };
    job.run(module).map_err(|fault| {
        let sentences = match fault {
            Fault::User(sentences) => sentences,
            Fault::Tool(message) => {
                vec![format!("could not be compiled: {message}\n{}", llvm::versions())]
            }
        };
        let (noun, name) = (export.as_ref().map_or("kernel", Export::noun), &place.name);
        let diagnostic = |sentence| Diagnostic {
            kernel: Some(declaration.place.clone()),
            message: format!("{noun} `{name}` {sentence}"),
        };
        sentences.into_iter().map(diagnostic).collect()
    })
}

/// The machine code of the kernel `key`. `scratch` is a path for temporary files that no other
/// kernel uses.
pub fn assemble(
    assembler: &Assembler,
    instance: &Instance,
    key: Key,
    options: &Options,
    scratch: &Path,
) -> Result<Vec<Cubin>, String> {
    let flags: &[&str] = match (options.debug, options.line_info) {
        (true, _) => &["--device-debug"],
        (false, true) => &["--generate-line-info"],
        (false, false) => &[],
    };
    let variants =
        assembler.archs.iter().filter_map(|&arch| Some((arch, instance.variant_for(arch)?)));
    let cubin = |(arch, variant): (u32, &Variant)| {
        let name = kernel_image::Arch { number: arch, exact: variant.exact }.to_string();
        let is_partial = import::is_partial(variant);
        let flags = [flags, if is_partial { &["--compile-only"] } else { &[] }].concat();
        let mut bytes =
            assembler.assemble(&instance.fill_in(&variant.ptx, key), &name, &flags, scratch)?;
        if is_partial {
            bytes = assembler.link(instance, &bytes, &name, scratch)?;
        }
        Ok(Cubin { arch, bytes })
    };
    variants.map(cubin).collect()
}
