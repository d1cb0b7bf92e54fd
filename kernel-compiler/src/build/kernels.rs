//! Compiles all the kernels of a crate: on all cores, and only those whose code is new.

use super::cache::Cache;
use super::fingerprint::{self, Fingerprint};
use super::snapshot::Snapshot;
use super::{Outcome, dump};
use crate::cuda::libdevice;
use crate::cuda::toolkit::{self, Assembler};
use crate::error::Diagnostic;
use crate::ffi::export;
use crate::ffi::sources::Sources;
use crate::ir::declaration;
use crate::ir::entry::Entry;
use crate::link;
use crate::llvm::{self, Context};
use crate::pipeline::{self, Compiled, Settings};
use crate::settings::{Archs, SETTINGS, setting};
use crate::toolchain::bitcode::{self, Bitcode};
use crate::toolchain::child;
use crate::toolchain::command::RustcCommand;
use crate::toolchain::dependencies::Dependencies;
use crate::toolchain::units::Run;
use crate::util::files::Scratch;
use crate::util::{jobs, store};
use kernel_image::{Cubin, Image, Key, Location};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// A kernel's code, for all kernels with the same fingerprint.
#[derive(Clone, Serialize, Deserialize)]
struct Shared {
    compiled: Compiled,
    /// Those of the fingerprint that it was compiled from.
    lines: Vec<Location>,
    /// The hash of that kernel's bitcode, with its names and lines.
    exact: u64,
}

struct Batch {
    settings: Settings,
    assembler: Option<Assembler>,
    kernels: Cache<Shared>,
    cubins: Cache<Vec<Cubin>>,
    scratch: Scratch,
}

/// One kernel's part of a [`program::Program`].
struct Unit {
    entry: Entry,
    declaration: declaration::Declaration,
    fingerprint: Fingerprint,
}

pub fn compile(current: &RustcCommand, first: &Bitcode) -> Result<Outcome, String> {
    let invocation = &current.invocation;
    let (dir, libdevice, assembler) =
        (invocation.work_dir(), toolkit::libdevice()?, Assembler::requested()?);
    let tools =
        [Some(child::library()?), setting("KERNEL_LLVM").map(Into::into), libdevice.clone()];
    let tools =
        store::hash((tools.map(|file| file.map(|file| store::stamp(&file))), llvm::version()));
    let dependencies = Vec::from_iter(invocation.libraries().map(|library| library.stamp()));
    let seed = store::hash((tools, &assembler, SETTINGS.map(setting), dependencies));

    let (kernels, errors, inputs) = match Snapshot::reuse(&dir, seed, first) {
        Some(kernels) => (kernels, Vec::new(), Vec::new()),
        None => {
            let Built { snapshot, errors, headers } =
                build(current, first, libdevice, assembler, tools)?;
            // Foreign code depends on more than the seed covers.
            if errors.is_empty() && headers.is_none() {
                snapshot.save(&dir, seed, first)?;
            }
            (snapshot.kernels, errors, headers.unwrap_or_default())
        }
    };
    if let Some(dir) = setting("KERNEL_DUMP") {
        dump::kernels(&Path::new(&dir).join(invocation.crate_name()), &kernels)?;
    }
    let exports = kernels.iter().filter_map(|(_, it)| Some((&it.instance, it.export.as_ref()?)));
    let exports: Vec<_> = exports.collect();
    let (exported_ptx, header) = export::join(invocation.crate_name(), &exports)?;
    // A test's build has the same name as the crate's own, and may have other exports.
    let is_wanted = !exports.is_empty() && errors.is_empty() && !invocation.is_test();
    if let Some(dir) = setting("KERNEL_EXPORT").filter(|_| is_wanted) {
        dump::exports(&Path::new(&dir).join(invocation.crate_name()), &exported_ptx, &header)?;
    }
    let launched = kernels.into_iter().filter(|(_, kernel)| kernel.export.is_none());
    let image = Image::pack(launched.map(|(key, kernel)| (key, kernel.instance)));
    Ok(Outcome { image, errors, inputs, exported_ptx, header, ..Outcome::default() })
}

struct Built {
    snapshot: Snapshot,
    errors: Vec<Diagnostic>,
    /// The C++ headers that were read, if a kernel calls foreign code.
    headers: Option<Vec<String>>,
}

/// `tools` changes with the compiler, LLVM and libdevice.
fn build(
    current: &RustcCommand,
    first: &Bitcode,
    libdevice: Option<PathBuf>,
    assembler: Option<Assembler>,
    tools: u64,
) -> Result<Built, String> {
    let (context, dir) = (Context::new(), current.invocation.work_dir());
    let libdevice =
        libdevice.map(|path| libdevice::Libdevice::read(&context, &path)).transpose()?;
    let mut dependencies = Dependencies::new(current);
    let mut program = link::build(&context, first, &mut dependencies, libdevice.as_ref())?;
    let usage = std::mem::take(&mut program.usage);

    let gpus = match Archs::requested()? {
        Archs::Gpus(gpus) => {
            Some([&gpus[..], assembler.as_ref().map_or(&[], |it| &it.archs)].concat())
        }
        _ => None,
    };
    let settings = Settings {
        libdevice,
        portable: program.portable.clone(),
        unresolved: program.unresolved.clone(),
        gpus,
        sources: Sources::survey(program.module()),
        keep_ir: setting("KERNEL_DUMP").is_some(),
    };
    let seed = store::hash((tools, &settings));
    let batch = Batch {
        kernels: Cache::new(dir.join("cache"), seed),
        cubins: Cache::new(dir.join("cubins"), store::hash(&assembler)),
        scratch: Scratch::new(&dir, "ptxas")?,
        settings,
        assembler,
    };
    let finished = jobs::map(program.split()?, |(entry, bitcode)| {
        let unit = Unit::new(entry, &bitcode)?;
        let result = batch.compile(&unit, &bitcode);
        Ok::<_, String>((unit, result))
    })?;
    let (units, results): (Vec<_>, Vec<_>) = finished.into_iter().collect::<Result<_, _>>()?;

    let (mut kernels, mut errors) = (Vec::new(), Vec::new());
    for (unit, result) in units.iter().zip(results) {
        match result {
            Ok(compiled) => kernels.push((unit.entry.key, compiled)),
            Err(faults) => errors.extend(faults),
        }
    }
    // Only code that has passed this check is cached, so an edit of the host's code is spared it.
    let varying = match batch.kernels.has_new() {
        true => find_varying(current, first, &mut dependencies, &units)?,
        false => Vec::new(),
    };
    if varying.is_empty() {
        batch.kernels.save().and_then(|()| batch.cubins.save())?;
    }
    errors.extend(varying);
    // Instances of one kernel tend to fail alike.
    errors.sort_by(|a, b| a.message.cmp(&b.message));
    errors.dedup();

    kernels.sort_by_key(|&(key, _)| key);
    Ok(Built {
        snapshot: Snapshot::new(first, usage, kernels),
        errors,
        headers: batch.settings.sources.inputs(),
    })
}

impl Unit {
    fn new(entry: Entry, bitcode: &[u8]) -> Result<Self, String> {
        let context = Context::new();
        let module = context.parse(bitcode)?;
        let declaration = declaration::all(&module).next();
        let declaration =
            declaration.ok_or_else(|| format!("`{}` has no declaration", entry.type_name))?;
        // Instances with the same code differ in this name.
        module.function(&entry.symbol).inspect(|function| function.set_name("entry"));
        let mut fingerprint = fingerprint::of(module)?;
        fingerprint.hash = store::hash((fingerprint.hash, entry.size, entry.align, &entry.faults));
        Ok(Self { entry, declaration, fingerprint })
    }
}

impl Batch {
    fn compile(&self, unit: &Unit, bitcode: &[u8]) -> Result<Compiled, Vec<Diagnostic>> {
        let Unit { entry, declaration, fingerprint } = unit;
        let exact = || store::hash((entry, bitcode));
        let make = || {
            let compiled = pipeline::compile(entry, declaration, bitcode, &self.settings)?;
            Ok::<_, Vec<_>>(Shared { compiled, lines: fingerprint.lines.clone(), exact: exact() })
        };
        let mut shared = self.kernels.get(fingerprint.hash, make)?;
        if shared.compiled.holds_lines && shared.exact != exact() {
            shared = self.kernels.get(exact(), make)?;
        }
        let mut compiled = shared.compiled;
        compiled.move_lines(&shared.lines, &fingerprint.lines);
        compiled.assign(entry, declaration);
        compiled.instance.cubins = self.assemble(&compiled, unit).map_err(|message| {
            let kernel = Some(declaration.place.clone());
            let message =
                format!("kernel `{}` could not be compiled: {message}", declaration.place.name);
            vec![Diagnostic { kernel, message }]
        })?;
        Ok(compiled)
    }

    fn assemble(&self, compiled: &Compiled, unit: &Unit) -> Result<Vec<Cubin>, String> {
        let assembler = self.assembler.as_ref().filter(|_| compiled.export.is_none());
        let Some(assembler) = assembler else { return Ok(Vec::new()) };
        let (instance, key) = (&compiled.instance, unit.entry.key);
        let scratch = self.scratch.0.join(format!("{:016x}", key[0]));
        let code = store::hash((key, kernel_image::encode(instance)));
        self.cubins.get(code, || {
            pipeline::assemble(assembler, instance, key, &unit.declaration.options, &scratch)
        })
    }
}

/// The host's code and the GPU's come from different runs of rustc. So a kernel whose code differs
/// between two runs could compute one thing on the simulator and another on a GPU.
fn find_varying(
    current: &RustcCommand,
    first: &Bitcode,
    dependencies: &mut Dependencies,
    units: &[Unit],
) -> Result<Vec<Diagnostic>, String> {
    let second = bitcode::regenerate(current, &current.invocation.work_dir(), first);
    let second = second.map_err(|failure| failure.to_string())?;
    let mut crates = Vec::from_iter(dependencies.varying().into_iter().map(String::from));
    crates.extend(second.as_ref().map(|_| current.invocation.crate_name().into()));
    if crates.is_empty() {
        return Ok(Vec::new());
    }
    crates.sort();

    let context = Context::new();
    let program =
        link::gather(&context, second.as_ref().unwrap_or(first), dependencies, Run::Second)?;
    let again = jobs::map(program.split()?, |(entry, bitcode)| Unit::new(entry, &bitcode))?;
    let again = again.into_iter().map(|unit| unit.map(|unit| (unit.entry.key, unit.fingerprint)));
    let again: HashMap<Key, _> = again.collect::<Result<_, _>>()?;
    let differs = |unit: &&Unit| again.get(&unit.entry.key) != Some(&unit.fingerprint);
    let error = |unit: &Unit| Diagnostic {
        kernel: Some(unit.declaration.place.clone()),
        message: format!(
            "kernel `{}` uses code that a macro in `{}` expands differently from one run of rustc to \
             the next, so the GPU's code would differ from the host's\n\
             pass the value as an argument, or have a build script write it",
            unit.declaration.place.name,
            crates.join("` or `")
        ),
    };
    Ok(units.iter().filter(differs).map(error).collect())
}
