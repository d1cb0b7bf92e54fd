//! The stages that take one kernel from retargeted bitcode to PTX.

mod arch;
mod assembly;
pub mod boundary;
mod checks;
pub mod declaration;
mod drain;
mod effects;
mod emit;
mod entry;
mod guard;
mod maths;
pub mod message;
pub mod operations;
mod parameters;
mod read_only;
mod rejoin;
mod statics;
mod support;
mod unroll;
mod validate;

use crate::host::toolkit::Assembler;
use crate::llvm::{Context, Machine, Module};
use crate::program::{Entry, variables};
use crate::{Diagnostic, names};
use boundary::export::{self, Export};
use boundary::import::{self, Imports};
use declaration::Declaration;
use kernel_image::abi::MAX_STATIC_SHARED;
use kernel_image::{Cubin, Instance, Location, Signature, Variant};
use message::Messages;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;

const CONSTANT_BANK: u64 = 64 * 1024;

/// What all the kernels of a build share.
#[derive(Hash)]
pub struct Settings {
    /// Its path and its bitcode.
    pub libdevice: Option<(String, Vec<u8>)>,
    pub portable: Option<Vec<u8>>,
    pub unresolved: BTreeMap<String, String>,
    pub assembler: Option<Assembler>,
    pub sources: boundary::sources::Sources,
    pub keep_ir: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Compiled {
    pub instance: Instance,
    /// Each variant's final IR, if the settings ask for it.
    pub ir: Vec<String>,
    /// Set if it is for C++, and not for the runtime.
    pub export: Option<boundary::header::Declared>,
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

/// `scratch` is a path for temporary files that no other kernel uses.
pub fn compile(
    entry: &Entry,
    bitcode: &[u8],
    settings: &Settings,
    scratch: &Path,
) -> Result<Compiled, Vec<Diagnostic>> {
    let context = Context::new();
    let unknown = |message| vec![Diagnostic { kernel: None, message }];
    let module = context.parse(bitcode).map_err(unknown)?;
    let declaration = declaration::all(&module).next();
    let mut declaration =
        declaration.ok_or_else(|| unknown(format!("`{}` has no declaration", entry.type_name)))?;
    let export = Export::find(&module).map_err(unknown)?;
    // Exports become one module, which has no room for each one's debug info.
    declaration.options.debug &= export.is_none();
    declaration.options.line_info &= export.is_none();

    let place = &declaration.place;
    crate::llvm::SUBJECT.set(format!("kernel `{}` at {}:{}", place.name, place.file, place.line));

    let job = Job {
        entry,
        declaration: &declaration,
        export: export.as_ref(),
        bitcode,
        settings,
        scratch,
    };
    job.run(module).map_err(|fault| {
        let sentences = match fault {
            Fault::User(sentences) => sentences,
            Fault::Tool(message) => vec![format!("could not be compiled: {message}")],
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
    scratch: &'a Path,
}

impl Job<'_> {
    fn run(&self, module: Module) -> Result<Compiled, Fault> {
        let Self { entry, settings, .. } = *self;
        let Declaration { place, options } = self.declaration;
        if !entry.faults.is_empty() {
            return Err(Fault::User(entry.faults.clone()));
        }
        let location = Location { file: place.file.clone(), line: place.line };
        let mut instance = Instance {
            name: place.name.clone(),
            entry: names::entry(&place.name, &entry.type_name),
            signature: Signature {
                type_name: entry.type_name.clone(),
                size: entry.size,
                align: entry.align,
                location: location.clone(),
            },
            ..Instance::default()
        };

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
        if imports.has(&instance.entry) && export.is_none() {
            instance.entry += "_kernel";
        }
        instance.libdevice = maths::link(&module, options, settings)?;
        operations::bind(&module)?;
        rejoin::apply(&module, &machine)?;
        support::link(&module)?;
        if options.debug || export.is_some() || !imports.is_empty() {
            statics::distrust_dynamic_alignment(&module);
        }
        maths::set_denormals(&module, options);
        entry::internalise(&module);
        let mut messages = Messages::resolve(&module, &machine, options, location, entry.key[0])?;
        unroll::apply(&module).map_err(Fault::user)?;
        statics::place(&module);

        let mut ir = Vec::new();
        for target in arch::targets(&module, options).map_err(Fault::user)? {
            let module = module.clone();
            let machine = target.machine(!options.debug)?;
            if !self.specialise(&module, target, &machine, &mut messages, &mut instance)? {
                continue;
            }
            let imports = imports.reveal(&module, &instance.entry)?;
            emit::prepare(&module, &machine, &instance.entry, options)?;
            let text = settings.keep_ir.then(|| module.text());
            let (ptx, starts_early) = drain::expand(emit::ptx(&module, &machine, options)?);
            let arch::Target { arch, exact, driver, .. } = target;
            let mut variant = Variant { arch, exact, driver, starts_early, ptx };
            imports.link(&settings.sources, &mut variant, &mut instance.objects)?;
            let older = instance.variant_for(arch);
            if older.is_none_or(|older| !emit::same_code(&older.ptx, &variant.ptx)) {
                instance.variants.push(variant);
                ir.extend(text);
            }
            if export.is_some() {
                return export::finished(instance).map(|instance| Compiled {
                    instance,
                    ir,
                    export,
                });
            }
        }
        if instance.variants.is_empty() {
            return Err(Fault::user("needs architectures that no one GPU has".into()));
        }
        instance.sites = messages.into_sites();
        instance.cubins = self.assemble(&instance)?;
        Ok(Compiled { instance, ir, export })
    }

    /// Finishes the IR for one architecture, or says that the kernel needs a later one.
    fn specialise(
        &self,
        module: &Module,
        target: arch::Target,
        machine: &Machine,
        messages: &mut Messages,
        instance: &mut Instance,
    ) -> Result<bool, Fault> {
        let options = &self.declaration.options;
        arch::fold(module, target, options);
        optimise(module, machine, options.debug)?;
        if !arch::meets_requirements(module) {
            return Ok(false);
        }
        validate::check(module, self.bitcode, self.entry, &self.settings.unresolved)?;
        instance.cooperative |= operations::take_cooperative(module);

        messages.inline_for_lines(module, machine)?;
        let drains = drain::is_needed(module, target.arch);
        read_only::apply(module, drains);
        if !options.debug {
            checks::merge(module);
        }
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
        Ok(true)
    }

    fn assemble(&self, instance: &Instance) -> Result<Vec<Cubin>, String> {
        let Some(assembler) = &self.settings.assembler else { return Ok(Vec::new()) };
        let options = &self.declaration.options;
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
            let mut bytes = assembler.assemble(&variant.ptx, &name, &flags, self.scratch)?;
            if is_partial {
                bytes = assembler.link(instance, &bytes, &name, self.scratch)?;
            }
            Ok(Cubin { arch, bytes })
        };
        variants.map(cubin).collect()
    }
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
