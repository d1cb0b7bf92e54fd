//! Links all that a crate's kernels reach into one module, retargets it to NVPTX, and splits it
//! into a module for each kernel.

mod cpu_features;
pub mod debug_variables;
mod entries;
mod gather;
mod host_pointers;
mod portable_maths;
mod retarget;
mod shared_sites;
pub mod shims;

pub use retarget::HOST_ASSEMBLY;

use crate::cuda::libdevice::Libdevice;
use crate::error::{Error, Result};
use crate::ffi;
use crate::ir::entry::Entry;
use crate::ir::fmt::formatter;
use crate::ir::{declaration, operations};
use crate::llvm::{Context, Machine, Module};
use crate::toolchain::bitcode::Bitcode;
use crate::toolchain::dependencies::Dependencies;
use crate::toolchain::units::Run;
use crate::util::store;
use gather::{Gathered, Gatherer};
use kernel_image::contract::operation;
use serde::{Deserialize, Serialize};
use shims::maths::{self, MATH};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// All that a crate's kernels reach, retargeted to the GPU.
pub struct Program<'c> {
    module: Module<'c>,
    machine: Machine,
    entries: Vec<Entry>,
    /// The bitcode of the portable maths functions that kernels may need.
    pub portable: Option<Vec<u8>>,
    /// Why a symbol's code could not be obtained. That matters only if a kernel still needs it.
    pub unresolved: BTreeMap<String, Error>,
    /// For each of the crate's own codegen units.
    pub usage: Vec<Usage>,
}

/// What the kernels take from one codegen unit.
#[derive(Serialize, Deserialize)]
pub struct Usage {
    pub symbols: Vec<String>,
    /// The hash of each launch's identity.
    pub launches: Vec<u64>,
}

/// Gathers the program from the crate's own `bitcode`, with the portable maths that it needs.
pub fn build<'c>(
    context: &'c Context,
    bitcode: &Bitcode,
    dependencies: &mut Dependencies,
    libdevice: Option<&Libdevice>,
) -> Result<Program<'c>> {
    let mut program = gather(context, bitcode, dependencies, Run::First)?;
    let Program { module, machine, .. } = &program;
    let forced = operations::find(module, operation::PORTABLE_MATHS).next().is_some();
    let is_lacking = |name: &String| forced || libdevice.is_none_or(|it| !it.has(name));
    let called = module.functions().filter_map(|it| it.name().strip_prefix(MATH).map(String::from));
    let forms = called.flat_map(|name| [maths::fast_form(&name), Some(name)]).flatten();
    let wanted = Vec::from_iter(forms.filter(is_lacking));
    if !wanted.is_empty() {
        match portable_maths::build(context, machine, dependencies, &wanted) {
            Ok(library) => program.portable = Some(library),
            Err(reason) => program
                .unresolved
                .extend(wanted.iter().map(|name| (format!("{MATH}{name}"), reason.clone()))),
        }
    }
    Ok(program)
}

/// Like [`build`], without the maths.
pub fn gather<'c>(
    context: &'c Context,
    bitcode: &Bitcode,
    dependencies: &mut Dependencies,
    run: Run,
) -> Result<Program<'c>> {
    let machine = Machine::base()?;
    let mut gather = |for_debugger| {
        let mut gatherer =
            Gatherer::new(context, &machine, Some((&mut *dependencies, run)), shims::replacement);
        gatherer.pins_variables = for_debugger;
        gatherer.open(&bitcode.units, false)?;
        let found = Vec::from_iter(gatherer.modules().map(entries::find));
        let launches =
            Vec::from_iter(found.iter().map(|found| Vec::from_iter(found.iter().map(store::hash))));
        let found = entries::distinct(found.into_iter().flatten());
        let roots: Vec<_> = found.iter().flat_map(entries::Found::symbols).collect();
        let Gathered { module, unresolved, taken } = gatherer.link(&roots)?;
        let usage =
            taken.into_iter().zip(launches).map(|(symbols, launches)| Usage { symbols, launches });

        let entries = entries::describe(&module, found)?;
        cpu_features::hide(&module, dependencies);
        shared_sites::merge(&module)?;
        formatter::note_formatters(&module);
        ffi::note_types(&module);
        let kept: HashSet<_> = entries.iter().map(|entry| entry.symbol.clone()).collect();
        retarget::run(&module, &machine, shims::replacement, &kept)?;
        Ok::<_, Error>((module, entries, unresolved, usage.collect()))
    };
    // Options can be read only from gathered code, and gathering drops what a debugger needs.
    let (mut module, mut entries, mut unresolved, mut usage) = gather(false)?;
    if declaration::all(&module).any(|declared| declared.options.debug) {
        (module, entries, unresolved, usage) = gather(true)?;
    } else {
        machine.run(&module, "strip-nonlinetable-debuginfo")?;
    }
    Ok(Program { module, machine, entries, portable: None, unresolved, usage })
}

/// The part of a program that lies in `units`, given the symbols that it takes from them, and the
/// launches that they hold.
pub fn excerpt<'c>(
    context: &'c Context,
    units: &[impl AsRef<[u8]>],
    roots: &BTreeSet<String>,
) -> Result<(Module<'c>, BTreeSet<u64>)> {
    let machine = Machine::base()?;
    let mut gatherer = Gatherer::new(context, &machine, None, shims::replacement);
    gatherer.open(units, false)?;
    let launches = gatherer.modules().flat_map(entries::find).map(store::hash).collect();
    let module = gatherer.link(&Vec::from_iter(roots.iter().cloned()))?.module;
    retarget::run(&module, &machine, shims::replacement, &roots.iter().cloned().collect())?;
    Ok((module, launches))
}

impl<'c> Program<'c> {
    pub fn module(&self) -> &Module<'c> {
        &self.module
    }

    /// Every kernel, with the bitcode of what it alone reaches.
    pub fn split(self) -> Result<Vec<(Entry, Vec<u8>)>> {
        // Halving copies each function once for each level, not once for each kernel.
        let mut kernels = Vec::new();
        let mut pending = vec![(self.module, &self.entries[..])];
        while let Some((module, entries)) = pending.pop() {
            let kept: HashSet<_> = entries.iter().map(|entry| &entry.symbol).collect();
            module.internalise(|global| kept.contains(&global.name()));
            self.machine.run(&module, "globaldce,strip-dead-debug-info")?;
            match entries {
                [] => {}
                [entry] => kernels.push((entry.clone(), module.bitcode())),
                _ => {
                    let (first, second) = entries.split_at(entries.len() / 2);
                    pending.push((module.clone(), second));
                    pending.push((module, first));
                }
            }
        }
        Ok(kernels)
    }
}
