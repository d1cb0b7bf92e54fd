//! Collects what some functions reach, across codegen units and crates, into one module.
//!
//! Only those bodies are ever read. The simulator's arms and the unwinding paths are cut from each
//! before its references are followed, so they pull in nothing.

use super::debug_variables;
use super::shims::{self, Replacement};
use crate::error::{Error, Result};
use crate::llvm::{Context, Linkage, Machine, Module, Opcode, Value};
use crate::names;
use crate::toolchain::dependencies::Dependencies;
use crate::toolchain::units::Run;
use kernel_image::contract::symbol::{ON_DEVICE, ON_DEVICE_FLAG};
use std::collections::{BTreeMap, HashMap, HashSet};

struct Source<'c> {
    module: Module<'c>,
    /// What the runtime's `on_device` test reads, if this module has it.
    switches: Vec<Value>,
    taken: Vec<String>,
}

/// What some symbols reach.
pub struct Gathered<'c> {
    pub module: Module<'c>,
    /// Why each symbol that it lacks could not be obtained.
    pub unresolved: BTreeMap<String, Error>,
    /// The symbols taken from each unit, in the order that the units were opened.
    pub taken: Vec<Vec<String>>,
}

pub struct Gatherer<'c, 'a, 'd> {
    context: &'c Context,
    machine: &'a Machine,
    /// Without them, what the open units don't define stays a declaration.
    dependencies: Option<(&'a mut Dependencies<'d>, Run)>,
    replacement: Replacement,
    pub pins_variables: bool,
    sources: Vec<Source<'c>>,
    /// The crates of the standard library that are open.
    opened_std: HashSet<String>,
    /// The first copy of each symbol, with the index of its source.
    definitions: HashMap<String, (usize, Value)>,
}

impl<'c, 'a, 'd> Gatherer<'c, 'a, 'd> {
    pub fn new(
        context: &'c Context,
        machine: &'a Machine,
        dependencies: Option<(&'a mut Dependencies<'d>, Run)>,
        replacement: Replacement,
    ) -> Self {
        let (pins_variables, sources, opened_std, definitions) = Default::default();
        Self {
            context,
            machine,
            dependencies,
            replacement,
            pins_variables,
            sources,
            opened_std,
            definitions,
        }
    }

    pub fn modules(&self) -> impl Iterator<Item = &Module<'c>> {
        self.sources.iter().map(|source| &source.module)
    }

    /// The private functions of `optimised` code may have changed their signatures, so they can't
    /// replace other modules' functions of the same name.
    pub fn open(&mut self, units: &[impl AsRef<[u8]>], optimised: bool) -> Result<()> {
        let is_switch = [ON_DEVICE, ON_DEVICE_FLAG].map(names::matcher);
        for bitcode in units {
            let module = self.context.open(bitcode.as_ref())?;
            let mut switches = Vec::new();
            for global in module.globals() {
                let name = global.name();
                if name.starts_with("llvm.") {
                    // A list such as `llvm.used`, which the linker would bring along whole.
                    if global.is_variable() {
                        global.delete();
                    }
                    continue;
                }
                if global.is_function() {
                    global.add_attribute("convergent");
                }
                if is_switch.iter().any(|matches| matches(&name)) {
                    switches.push(global);
                }
                let shared = global.is_exported() || (!optimised && names::is_mangled(&name));
                if shared && !global.is_declaration() {
                    global.set_linkage(Linkage::LinkOnceOdr);
                    self.definitions.entry(name).or_insert((self.sources.len(), global));
                }
            }
            self.sources.push(Source { module, switches, taken: Vec::new() });
        }
        Ok(())
    }

    pub fn link(mut self, roots: &[String]) -> Result<Gathered<'c>> {
        let mut unresolved = BTreeMap::new();
        let (mut seen_names, mut seen_locals) = (HashSet::new(), HashSet::new());
        let (mut symbols, mut bodies) = (roots.to_vec(), Vec::new());
        loop {
            while let Some((source, global)) = bodies.pop() {
                for target in self.references(source, global)? {
                    if target.is_declaration() || target.is_exported() {
                        symbols.push(target.name());
                    } else if seen_locals.insert(target) {
                        bodies.push((source, target));
                    }
                }
            }
            let Some(symbol) = symbols.pop() else { break };
            if symbol.starts_with("llvm.") || !seen_names.insert(symbol.clone()) {
                continue;
            }
            match self.definition(&symbol) {
                Ok(Some((source, global))) => {
                    global.set_linkage(Linkage::WeakOdr);
                    self.sources[source].taken.push(symbol);
                    bodies.push((source, global));
                }
                Ok(None) => {}
                Err(reason) => _ = unresolved.insert(symbol, reason),
            }
        }
        let (module, mut taken) = (self.context.empty(), Vec::new());
        for source in self.sources {
            if !source.taken.is_empty() {
                module.link(source.module)?;
            }
            taken.push(source.taken);
        }
        Ok(Gathered { module, unresolved, taken })
    }

    fn definition(&mut self, symbol: &str) -> Result<Option<(usize, Value)>> {
        let path = names::path(symbol);
        if (self.replacement)(&path).is_some() || shims::is_feature_cache(&path) {
            return Ok(None);
        }
        if self.definitions.contains_key(symbol) || path.starts_with("__rustc::") {
            return Ok(self.definitions.get(symbol).copied());
        }
        let Some((dependencies, run)) = &mut self.dependencies else { return Ok(None) };
        if let Some(rlib) = dependencies.sysroot()?.definer(symbol) {
            // What `std` and `alloc` compiled themselves needs an operating system or a heap.
            let in_core = path.starts_with("core::") || rlib.crate_name == "core";
            if in_core && self.opened_std.insert(rlib.crate_name.clone()) {
                let units = rlib.bitcode()?;
                self.open(&units, true)?;
            }
            return Ok(self.definitions.get(symbol).copied().filter(|_| in_core));
        }
        let unit = dependencies.definition(symbol, *run)?;
        self.open(unit.as_slice(), false)?;
        Ok(self.definitions.get(symbol).copied())
    }

    /// What `global` refers to on a GPU.
    fn references(&self, source: usize, global: Value) -> Result<Vec<Value>> {
        if global.is_function() {
            let Source { module, switches, .. } = &self.sources[source];
            module.materialise(global);
            if self.pins_variables {
                debug_variables::pin(module, global);
            }
            let reads_a_switch = |instruction: &Value| match instruction.opcode() {
                Opcode::Load => switches.contains(&instruction.operand(0)),
                _ => instruction.callee().is_some_and(|callee| switches.contains(&callee)),
            };
            let mut reads: Vec<_> = global.instructions().filter(reads_a_switch).collect();
            // A read through a pointer that rustc kept in a local shows only after a round.
            loop {
                reads.iter().for_each(|read| read.replace_uses(read.ty().constant(1)));
                self.machine.run_on(global, "lower-invoke,sroa,instsimplify,simplifycfg")?;
                // Only now is each call a plain one, which can go without breaking its block.
                let unused = |read: &Value| read.opcode() == Opcode::Call;
                let (calls, loads): (Vec<_>, _) =
                    global.instructions().filter(reads_a_switch).partition(unused);
                calls.into_iter().for_each(Value::erase);
                reads = loads;
                if reads.is_empty() {
                    break;
                }
            }
        }
        Ok(global.references())
    }
}
