//! The stages that take one kernel from retargeted bitcode to PTX.

mod arch;
mod assembly;
mod atomics;
pub mod boundary;
mod cfg;
mod checks;
mod cycles;
pub mod declaration;
mod drain;
mod effects;
mod emit;
mod entry;
mod guard;
mod llvm_bugs;
mod maths;
pub mod message;
pub mod operations;
mod parameters;
mod read_only;
mod rejoin;
mod stack;
mod statics;
mod support;
mod tables;
#[cfg(test)]
mod tests;
mod unroll;
mod validate;

pub use maths::Libdevice;

use crate::cuda::toolkit::Assembler;
use crate::llvm::{Context, Machine, Module};
use crate::program::{Entry, variables};
use crate::{Diagnostic, names};
use boundary::export::{self, Export};
use boundary::import::{self, Imports};
use declaration::Declaration;
use kernel_image::abi::{MAX_STATIC_SHARED, Options};
use kernel_image::{Cubin, ENTRY_PLACEHOLDER, Instance, Key, Location, Signature, Stack, Variant};
use message::Messages;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

const CONSTANT_BANK: u64 = 64 * 1024;

/// What all the kernels of a build share.
#[derive(Hash)]
pub struct Settings {
    pub libdevice: Option<Libdevice>,
    pub portable: Option<Vec<u8>>,
    pub unresolved: BTreeMap<String, String>,
    /// The only GPUs to build for.
    pub gpus: Option<Vec<u32>>,
    pub sources: boundary::sources::Sources,
    pub keep_ir: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Compiled {
    pub instance: Instance,
    /// Each variant's final IR, if the settings ask for it.
    pub ir: Vec<String>,
    /// Set if it is for C++, and not for the runtime.
    pub export: Option<boundary::header::Declared>,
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

enum Fault {
    /// Sentences about the user's code, each without its subject, which is the kernel.
    User(Vec<String>),
    /// What LLVM or another tool said.
    Tool(String),
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self::Tool(message)
    }
}

impl Fault {
    fn user(message: String) -> Self {
        Self::User(vec![message])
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
    crate::llvm::SUBJECT.set(format!("kernel `{}` at {}:{}", place.name, place.file, place.line));

    let job = Job { entry, declaration: &declaration, export: export.as_ref(), bitcode, settings };
    job.run(module).map_err(|fault| {
        let sentences = match fault {
            Fault::User(sentences) => sentences,
            Fault::Tool(message) => {
                vec![format!("could not be compiled: {message}\n{}", crate::versions())]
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

struct Job<'a> {
    entry: &'a Entry,
    declaration: &'a Declaration,
    export: Option<&'a Export>,
    bitcode: &'a [u8],
    settings: &'a Settings,
}

impl Job<'_> {
    fn run(&self, module: Module) -> Result<Compiled, Fault> {
        let Self { entry, settings, .. } = *self;
        let Declaration { place, options } = self.declaration;
        if !entry.faults.is_empty() {
            return Err(Fault::User(entry.faults.clone()));
        }
        let location = Location { file: place.file.clone(), line: place.line };
        let mut instance = Instance { entry: ENTRY_PLACEHOLDER.into(), ..Instance::default() };

        let machine = arch::Target::at_least(options.arch).map_err(Fault::user)?.machine(true)?;
        variables::settle(&module, options.debug);
        if !options.debug {
            machine.run(&module, "strip-nonlinetable-debuginfo")?;
        }
        let imports = Imports::bind(&module)?;
        let export = self.export.map(|export| export.wrap(&module, options)).transpose()?;
        match self.export {
            Some(export) => instance.entry = export.symbol().into(),
            None => entry::wrap(&module, entry, options)?,
        }
        instance.libdevice = maths::link(&module, options, settings)?;
        atomics::lower_on_locals(&module, &machine)?;
        operations::bind(&module)?;
        rejoin::apply(&module, &machine)?;
        support::link(&module)?;
        if options.debug || export.is_some() || !imports.is_empty() {
            statics::distrust_dynamic_alignment(&module);
        }
        maths::set_denormals(&module, options)?;
        entry::internalise(&module);
        message::hide_caller_locations(&module);
        let mut messages = Messages::resolve(&module, &machine, options, location)?;
        unroll::apply(&module).map_err(Fault::user)?;
        statics::place(&module);

        // Foreign code and debug info name the kernel's files.
        let holds_lines =
            options.debug || options.line_info || export.is_some() || !imports.is_empty();
        let mut compiled =
            Compiled { instance, ir: Vec::new(), export, holds_lines, taken: BTreeSet::new() };
        let targets = arch::targets(&module, options).map_err(Fault::user)?;
        let gpus = settings.gpus.as_deref().filter(|_| self.export.is_none());
        let mut variants = BTreeMap::new();
        let mut build = |target| -> Result<bool, Fault> {
            if !variants.contains_key(&target) {
                variants.insert(
                    target,
                    self.variant(module.clone(), target, &imports, &mut messages, &mut compiled)?,
                );
            }
            Ok(variants[&target].is_some())
        };
        match gpus {
            // Each GPU needs the newest variant that it can run.
            Some(gpus) => {
                for &gpu in gpus {
                    for &target in targets.iter().rev().filter(|target| target.runs_on(gpu)) {
                        if build(target)? {
                            break;
                        }
                    }
                }
            }
            None => {
                for &target in &targets {
                    if build(target)? && self.export.is_some() {
                        break;
                    }
                }
            }
        }
        let Compiled { instance, ir, .. } = &mut compiled;
        for target in targets {
            match variants.remove(&target) {
                Some(Some((variant, text))) => {
                    let older = instance.variant_for(variant.arch);
                    if older.is_none_or(|older| !emit::same_code(&older.ptx, &variant.ptx)) {
                        instance.variants.push(variant);
                        ir.extend(text);
                    }
                }
                None if gpus.is_some() => instance.omitted.push((target.arch, target.exact)),
                _ => {}
            }
        }
        if instance.variants.is_empty() && instance.omitted.is_empty() {
            return Err(Fault::user("needs architectures that no one GPU has".into()));
        }
        instance.sites = messages.into_sites();
        if self.export.is_some() {
            export::check(instance)?;
        }
        Ok(compiled)
    }

    /// The code for one architecture and its final IR, unless the kernel needs a later one.
    fn variant(
        &self,
        module: Module,
        target: arch::Target,
        imports: &Imports,
        messages: &mut Messages,
        compiled: &mut Compiled,
    ) -> Result<Option<(Variant, Option<String>)>, Fault> {
        let (options, instance) = (&self.declaration.options, &mut compiled.instance);
        let machine = target.machine(!options.debug)?;
        arch::fold(&module, target, options);
        optimise(&module, &machine, options.debug)?;
        if !arch::meets_requirements(&module) {
            return Ok(None);
        }
        let stack = self.finish(&module, target, &machine, messages, instance)?;
        let imports = imports.reveal(&module, &instance.entry)?;
        emit::prepare(&module, &machine, &instance.entry, options)?;
        if self.export.is_none() {
            tables::extract(&module, &mut instance.tables);
        }
        compiled.holds_lines |= module.variables().any(|it| message::caller_location(it).is_some());
        compiled.taken.extend(module.globals().map(|global| global.name()));
        let text = self.settings.keep_ir.then(|| module.text());
        let (ptx, starts_early) = drain::expand(emit::ptx(&module, &machine, options)?);
        let arch::Target { arch, exact, driver, .. } = target;
        let mut variant = Variant { arch, exact, driver, starts_early, stack, ptx };
        imports.link(&self.settings.sources, &mut variant, &mut instance.objects)?;
        if !imports.is_empty() {
            let linked = crate::ptx::Unit::parse("Rust", &variant.ptx)?;
            compiled.taken.extend(linked.items.into_iter().map(|item| item.name));
        }
        Ok(Some((variant, text)))
    }

    /// Finishes the optimised IR for one architecture.
    fn finish(
        &self,
        module: &Module,
        target: arch::Target,
        machine: &Machine,
        messages: &mut Messages,
        instance: &mut Instance,
    ) -> Result<Option<Stack>, Fault> {
        let options = &self.declaration.options;
        validate::check(module, self.bitcode, self.entry, &self.settings.unresolved)?;
        instance.cooperative |= operations::take_cooperative(module);

        messages.inline_for_lines(module, machine)?;
        let drains = drain::is_needed(module, target.arch);
        read_only::apply(module, drains);
        if !options.debug {
            checks::merge(module);
        }
        let stack =
            stack::guard(module, self.export.is_none().then_some(&mut *messages), options.debug)?;
        parameters::locate(module, &instance.entry)?;
        if let Some(export) = self.export {
            if drains {
                let why = "uses barriers, copies, `wgmma` or clusters of sm_90, which need a kernel of \
                           Rust's around them";
                return Err(Fault::user(why.into()));
            }
            messages.finish_as_c(module, export.symbol())?;
            export::own_context(module);
        } else {
            (if drains { drain::insert } else { guard::insert })(module);
            // ptxas gives up on overlapping `wgmma` in a kernel that has calls.
            messages.finish(module, machine, drains)?;
        }
        entry::pass_context(module);
        statics::list(module, &mut instance.symbols);

        let shared = statics::shared_bytes(module) + if drains { drain::SHARED_BYTES } else { 0 };
        if shared > MAX_STATIC_SHARED.into() {
            return Err(Fault::user(format!(
                "has {shared} bytes of static shared memory, and the limit is {MAX_STATIC_SHARED}\n\
                 take the rest as dynamic shared memory"
            )));
        }
        let constant = statics::constant_bytes(module);
        if constant > CONSTANT_BANK {
            return Err(Fault::user(format!(
                "uses {constant} bytes of constant memory, and the limit is {CONSTANT_BANK}\n\
                 make the large tables `Global`, or plain `static`s if they never change"
            )));
        }
        instance.static_shared = instance.static_shared.max(shared as u32);
        Ok(stack)
    }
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
        let name = kernel_image::arch_name(arch, variant.exact);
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

fn optimise(module: &Module, machine: &Machine, debug: bool) -> Result<(), String> {
    // Even for a debugger, branches on constants must go: their other arms may be the host's.
    const FOR_DEBUGGER: &str =
        "always-inline,cgscc(inline,function(sroa,instsimplify,simplifycfg)),globaldce";
    if debug {
        return machine.run(module, FOR_DEBUGGER);
    }
    // LLVM threads no jumps for a GPU, but Rust's iterators need that to become plain loops: each
    // makes an `Option` only to match on it. So the first round is not told of the target.
    machine.run_untargeted(module, "thinlto-pre-link<O2>")?;
    machine.run(module, "function(infer-address-spaces),default<O3>")
}
