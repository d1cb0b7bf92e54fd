//! The stages that see the whole crate. They end with one module for each kernel.

mod arguments;
mod entries;
mod gather;
mod retarget;
pub mod substitute;
pub mod variables;

pub use entries::Entry;
pub use retarget::HOST_ASSEMBLY;

use crate::host::dependencies::Dependencies;
use crate::host::{bitcode, invocation::Invocation};
use crate::kernel::{boundary, declaration, message, operations};
use crate::llvm::{Context, Machine, Module, Opcode, Value};
use crate::names;
use gather::Gatherer;
use kernel_image::BASE_ARCH;
use std::collections::{BTreeMap, HashSet};
use substitute::{MATH, PORTABLE};

/// All that a crate's kernels reach, retargeted to the GPU.
pub struct Program<'c> {
    module: Module<'c>,
    machine: Machine,
    entries: Vec<Entry>,
    /// The bitcode of the portable maths functions that kernels may need.
    pub portable: Option<Vec<u8>>,
    /// Why a symbol's code could not be had. That matters only if a kernel still needs it.
    pub unresolved: BTreeMap<String, String>,
}

pub fn build<'c>(
    context: &'c Context,
    invocation: &Invocation,
    has_libdevice: bool,
) -> Result<Program<'c>, String> {
    let machine = Machine::new(&kernel_image::arch_name(BASE_ARCH, false), 80, true)?;
    let mut dependencies = Dependencies::new(invocation)?;

    let mut gather = |for_debugger| {
        let mut gatherer =
            Gatherer::new(context, &machine, &mut dependencies, substitute::replacement);
        gatherer.pins_variables = for_debugger;
        gatherer.open(bitcode::read(&invocation.work_dir())?, false)?;
        let found = entries::find(gatherer.modules());
        let roots: Vec<_> = found.iter().flat_map(entries::Found::symbols).collect();
        let (module, unresolved) = gatherer.link(&roots)?;

        let entries = entries::describe(&module, found)?;
        message::note_formatters(&module);
        boundary::note_types(&module);
        let kept: HashSet<_> = entries.iter().map(|entry| entry.symbol.clone()).collect();
        retarget::run(&module, &machine, substitute::replacement, &kept)?;
        Ok::<_, String>((module, entries, unresolved))
    };
    // Options can be read only from gathered code, and gathering drops what a debugger needs.
    let (mut module, mut entries, mut unresolved) = gather(false)?;
    if declaration::all(&module).any(|declared| declared.options.debug) {
        (module, entries, unresolved) = gather(true)?;
    } else {
        machine.run(&module, "strip-nonlinetable-debuginfo")?;
    }

    let mut portable = None;
    if !has_libdevice || operations::find(&module, operations::PORTABLE_MATHS).next().is_some() {
        portable = portable_maths(&module, &machine, &mut dependencies, &mut unresolved)?;
    }
    Ok(Program { module, machine, entries, portable, unresolved })
}

/// A library like libdevice, made from the runtime's own bodies. It is a module apart so that a
/// kernel's `fma` and `fast_math` don't reach into code that relies on exact rounding.
fn portable_maths(
    program: &Module,
    machine: &Machine,
    dependencies: &mut Dependencies,
    unresolved: &mut BTreeMap<String, String>,
) -> Result<Option<Vec<u8>>, String> {
    let wanted = |function: Value| function.name().strip_prefix(MATH).map(String::from);
    let wanted: Vec<_> = program.functions().filter_map(wanted).collect();
    if wanted.is_empty() {
        return Ok(None);
    }
    let name_of = |symbol: &str| {
        let name = symbol
            .contains("portable")
            .then(|| names::path(symbol))?
            .strip_prefix(PORTABLE)?
            .to_owned();
        let exact = name.strip_prefix("fast_").unwrap_or(&name);
        wanted.iter().any(|wanted| *wanted == name || wanted == exact).then_some(name)
    };
    let mut roots = match dependencies.symbols(|symbol| name_of(symbol).is_some()) {
        Ok(roots) => roots,
        Err(reason) => {
            unresolved.extend(wanted.iter().map(|name| (format!("{MATH}{name}"), reason.clone())));
            return Ok(None);
        }
    };
    roots.sort();

    let gatherer = Gatherer::new(program.context, machine, dependencies, substitute::inside_maths);
    let (module, failures) = gatherer.link(&roots)?;
    if let Some(reason) = failures.into_values().next() {
        return Err(reason);
    }
    module.strip_debug_info();
    retarget::run(&module, machine, substitute::inside_maths, &roots.iter().cloned().collect())?;
    // `libm` reads locals as volatile only to raise float exceptions, which GPUs don't have.
    module
        .instructions()
        .filter(|load| load.opcode() == Opcode::Load)
        .for_each(Value::clear_volatile);
    for function in module.functions().filter(|function| !function.is_declaration()) {
        function.set_property(substitute::IN_PORTABLE, "");
        if substitute::OUT_OF_LINE.contains(&&*names::path(&function.name())) {
            function.add_flag("noinline");
        }
    }
    for function in roots.iter().filter_map(|root| module.function(root)) {
        function.set_name(&format!(
            "{MATH}{}",
            name_of(&function.name()).expect("it was picked by name")
        ));
        function.remove_flag("noinline");
    }
    Ok(Some(module.bitcode()))
}

impl<'c> Program<'c> {
    pub fn module(&self) -> &Module<'c> {
        &self.module
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Gives `each` every kernel, with the bitcode of what it alone reaches.
    pub fn split(self, mut each: impl FnMut(Entry, Vec<u8>)) -> Result<(), String> {
        // Halving copies each function once for each level, not once for each kernel.
        let mut pending = vec![(self.module, &self.entries[..])];
        while let Some((module, entries)) = pending.pop() {
            let kept: HashSet<_> = entries.iter().map(|entry| &entry.symbol).collect();
            module.internalise(|global| kept.contains(&global.name()));
            self.machine.run(&module, "globaldce,strip-dead-debug-info")?;
            match entries {
                [] => {}
                [entry] => each(entry.clone(), module.bitcode()),
                _ => {
                    let (first, second) = entries.split_at(entries.len() / 2);
                    pending.push((module.clone(), second));
                    pending.push((module, first));
                }
            }
        }
        Ok(())
    }
}
