//! Compiles all the kernels of a crate: on all cores, and only those whose code is new.

use super::cache::Cache;
use super::cubins::Cubins;
use super::determinism;
use super::snapshot::Snapshot;
use super::unit::Unit;
use crate::cuda::libdevice::Libdevice;
use crate::cuda::toolkit::Assembler;
use crate::error::{Diagnostic, Error, Result};
use crate::ffi::sources::Sources;
use crate::link;
use crate::llvm::Context;
use crate::pipeline::{self, Compiled, Settings};
use crate::settings::{Archs, setting};
use crate::toolchain::bitcode::Bitcode;
use crate::toolchain::command::RustcCommand;
use crate::toolchain::dependencies::Dependencies;
use crate::util::{jobs, store};
use kernel_image::Location;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// A kernel's code, for all kernels with the same fingerprint.
#[derive(Clone, Serialize, Deserialize)]
struct Shared {
    compiled: Compiled,
    /// The source lines of the fingerprint that it was compiled from.
    lines: Vec<Location>,
    /// The hash of that kernel's bitcode, with its names and lines.
    exact: u64,
}

struct Batch {
    settings: Settings,
    kernels: Cache<Shared>,
    cubins: Cubins,
}

/// The kernels of a crate.
pub struct Built {
    pub snapshot: Snapshot,
    pub errors: Vec<Diagnostic>,
    /// The C++ headers that were read, if a kernel calls foreign code.
    pub headers: Option<Vec<String>>,
}

/// `tools` changes with the compiler, LLVM and libdevice.
pub fn compile(
    current: &RustcCommand,
    first: &Bitcode,
    libdevice: Option<PathBuf>,
    assembler: Option<Assembler>,
    tools: u64,
) -> Result<Built> {
    let (context, dir) = (Context::new(), current.invocation.work_dir());
    let libdevice = libdevice.map(|path| Libdevice::read(&context, &path)).transpose()?;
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
        sources: Sources::scan(program.module()),
        keep_ir: setting("KERNEL_DUMP").is_some(),
    };
    let seed = store::hash((tools, &settings));
    let batch = Batch {
        kernels: Cache::new(dir.join("cache"), seed),
        cubins: Cubins::new(&dir, assembler)?,
        settings,
    };
    let finished = jobs::map(program.split()?, |(entry, bitcode)| {
        let unit = Unit::new(entry, &bitcode)?;
        let result = batch.compile(&unit, &bitcode);
        Ok::<_, Error>((unit, result))
    })?;
    let (units, results): (Vec<_>, Vec<_>) = finished.into_iter().collect::<Result<_, _>>()?;

    let (mut kernels, mut errors) = (Vec::new(), Vec::new());
    for (unit, result) in units.iter().zip(results) {
        match result {
            Ok(compiled) => kernels.push((unit.entry.key, compiled)),
            Err(diagnostics) => errors.extend(diagnostics),
        }
    }
    // Only code that has passed this check is cached, so an edit of host code alone skips it.
    let varying = match batch.kernels.has_new() {
        true => determinism::find_varying(current, first, &mut dependencies, &units)?,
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
        let cubins = self.cubins.get(&compiled, entry.key, &declaration.options);
        compiled.instance.cubins = cubins.map_err(|message| {
            let kernel = Some(declaration.declared.clone());
            let message =
                format!("kernel `{}` could not be compiled: {message}", declaration.declared.name);
            vec![Diagnostic { kernel, message }]
        })?;
        Ok(compiled)
    }
}
