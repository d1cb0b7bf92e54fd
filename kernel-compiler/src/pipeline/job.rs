//! The order of the stages, and the variants that a kernel gets.

use super::{Compiled, Settings};
use crate::codegen::{emit, tables, target};
use crate::error::Fault;
use crate::ffi::export::{self, Export};
use crate::ffi::import::Imports;
use crate::ir::declaration::Declaration;
use crate::ir::entry::{self, Entry};
use crate::ir::fmt::location;
use crate::link::debug_variables;
use crate::link::shims::support;
use crate::llvm::{Machine, Module};
use crate::passes::lower::message::Messages;
use crate::passes::lower::{
    atomics, entry_point, extent, intrinsics, maths, parameter_address, statics,
};
use crate::passes::optimise::{addresses, aliasing, checks, unroll, versioning};
use crate::passes::safety::{
    aligned_calls, exit_protocol, skip_after_panic, stack, validate, whole_warp,
};
use crate::ptx::{self, tma};
use kernel_image::contract::abi::MAX_STATIC_SHARED;
use kernel_image::precondition::Precondition;
use kernel_image::{ENTRY_PLACEHOLDER, Instance, Location, Stack, Variant};
use std::collections::{BTreeMap, BTreeSet, btree_map};

const CONSTANT_BANK: u64 = 64 * 1024;

pub(super) struct Job<'a> {
    pub entry: &'a Entry,
    pub declaration: &'a Declaration,
    pub export: Option<&'a Export>,
    pub bitcode: &'a [u8],
    pub settings: &'a Settings,
}

impl Job<'_> {
    pub fn run(&self, module: Module) -> Result<Compiled, Fault> {
        let Self { entry, settings, .. } = *self;
        let Declaration { place, options } = self.declaration;
        if !entry.faults.is_empty() {
            return Err(Fault::User(entry.faults.clone()));
        }
        let location = Location { file: place.file.clone(), line: place.line };
        let mut instance = Instance { entry: ENTRY_PLACEHOLDER.into(), ..Instance::default() };

        let machine = target::Target::at_least(options.arch).map_err(Fault::user)?.machine(true)?;
        debug_variables::settle(&module, options.debug);
        if !options.debug {
            machine.run(&module, "strip-nonlinetable-debuginfo")?;
        }
        let imports = Imports::bind(&module)?;
        let export = self.export.map(|export| export.wrap(&module, options)).transpose()?;
        match self.export {
            Some(export) => instance.entry = export.symbol().into(),
            None => {
                instance.has_extent = extent::is_used(&module);
                entry_point::wrap(&module, entry, options, instance.has_extent)?;
            }
        }
        instance.libdevice = maths::link(
            &module,
            &machine,
            options,
            settings.libdevice.as_ref(),
            settings.portable.as_deref(),
        )?;
        atomics::lower_on_locals(&module, &machine)?;
        intrinsics::bind(&module)?;
        aligned_calls::apply(&module, &machine)?;
        support::link(&module)?;
        if options.debug || export.is_some() || !imports.is_empty() {
            statics::distrust_dynamic_alignment(&module);
        }
        maths::set_denormals(&module, options)?;
        entry::internalise(&module);
        location::hide_caller_locations(&module);
        let mut messages = Messages::resolve(&module, &machine, options, location)?;
        unroll::apply(&module).map_err(Fault::user)?;
        statics::place(&module);

        // Foreign code and debug info name the kernel's files.
        let holds_lines =
            options.debug || options.line_info || export.is_some() || !imports.is_empty();
        let mut compiled =
            Compiled { instance, ir: Vec::new(), export, holds_lines, taken: BTreeSet::new() };
        let targets = target::targets(&module, options).map_err(Fault::user)?;
        let gpus = settings.gpus.as_deref().filter(|_| self.export.is_none());
        let mut variants = BTreeMap::new();
        let mut build = |target| -> Result<bool, Fault> {
            if let btree_map::Entry::Vacant(slot) = variants.entry(target) {
                slot.insert(self.variant(
                    module.clone(),
                    target,
                    &imports,
                    &mut messages,
                    &mut compiled,
                )?);
            }
            Ok(variants[&target].is_some())
        };
        match gpus {
            // Each GPU needs the newest variant that it can run.
            Some(gpus) => {
                for &gpu in gpus {
                    for &target in targets.iter().rev().filter(|target| target.name().runs_on(gpu))
                    {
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
                None if gpus.is_some() => instance.omitted.push(target.name()),
                _ => {}
            }
        }
        if instance.variants.is_empty() && instance.omitted.is_empty() {
            return Err(Fault::user("needs architectures that no one GPU has".into()));
        }
        tma::choose_state_space(instance, ir, gpus);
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
        target: target::Target,
        imports: &Imports,
        messages: &mut Messages,
        compiled: &mut Compiled,
    ) -> Result<Option<(Variant, Option<String>)>, Fault> {
        let (options, instance) = (&self.declaration.options, &mut compiled.instance);
        let machine = target.machine(!options.debug)?;
        target::fold(&module, target, options);
        let mut precondition = self.optimise(&module, target, &machine)?;
        if !target::meets_requirements(&module) {
            return Ok(None);
        }
        let stack = self.finish(&module, target, &machine, messages, instance)?;
        let imports = imports.reveal(&module, &instance.entry)?;
        emit::prepare(&module, &machine, &instance.entry, options)?;
        // The runtime sizes the stack and a cooperative grid for one entry.
        let may_split = stack.is_none() && imports.is_empty() && !instance.cooperative;
        if let Some(precondition) = precondition.as_mut().filter(|_| may_split) {
            precondition.is_split = versioning::split::apply(&module, &machine, &instance.entry)?;
        }
        if self.export.is_none() {
            tables::extract(&module, &mut instance.tables);
        }
        compiled.holds_lines |=
            module.variables().any(|it| location::caller_location(it).is_some());
        compiled.taken.extend(module.globals().map(|global| global.name()));
        let text = self.settings.keep_ir.then(|| module.text());
        let machine = if is_huge(&module) { target.machine(false)? } else { machine };
        let (ptx, starts_early) = exit_protocol::expand(emit::ptx(&module, &machine, options)?);
        let (target::Target { arch, exact, .. }, (ptx, driver)) = (target, target.declare_in(&ptx));
        let mut variant = Variant { arch, exact, driver, starts_early, stack, precondition, ptx };
        imports.link(&self.settings.sources, &mut variant, &mut instance.objects)?;
        if !imports.is_empty() {
            let linked = ptx::Unit::parse("Rust", &variant.ptx)?;
            compiled.taken.extend(linked.items.into_iter().map(|item| item.name));
        }
        Ok(Some((variant, text)))
    }

    /// Returns when the entry's fast copy may run, if it gets one.
    fn optimise(
        &self,
        module: &Module,
        target: target::Target,
        machine: &Machine,
    ) -> Result<Option<Precondition>, String> {
        // Even for a debugger, branches on constants must go: their other arms may be the host's.
        const FOR_DEBUGGER: &str =
            "always-inline,cgscc(inline,function(sroa,instsimplify,simplifycfg)),globaldce";
        if self.declaration.options.debug {
            return machine.run(module, FOR_DEBUGGER).map(|()| None);
        }
        // LLVM threads no jumps for a GPU, but Rust's iterators need that to become plain loops: each
        // makes an `Option` only to match on it. So the first round is not told of the target.
        machine.run_untargeted(module, "thinlto-pre-link<O2>,function(loop-simplify)")?;
        // C++ may pass an export any pointers, and launches it with its own parameters.
        let is_ours = self.export.is_none();
        if is_ours {
            extent::read_in_entry(module, self.entry.size);
            aliasing::mark_declared(module);
            aliasing::widen_copies(module);
            aliasing::add_scopes(module);
        }
        let has_host = is_ours
            && entry_point::has_room(self.entry)
            && !exit_protocol::is_needed(module, target.arch);
        let precondition = versioning::apply(module, machine, has_host)?;
        machine.run(module, "function(infer-address-spaces),default<O3>")?;
        Ok(precondition)
    }

    /// Finishes the optimised IR for one architecture.
    fn finish(
        &self,
        module: &Module,
        target: target::Target,
        machine: &Machine,
        messages: &mut Messages,
        instance: &mut Instance,
    ) -> Result<Option<Stack>, Fault> {
        let options = &self.declaration.options;
        match self.export {
            Some(_) => extent::take_from_grid(module),
            None => extent::read_everywhere(module, self.entry.size),
        }
        validate::check(module, self.bitcode, self.entry, &self.settings.unresolved)?;
        instance.cooperative |= intrinsics::take_cooperative(module);

        messages.inline_for_lines(module, machine)?;
        let drains = exit_protocol::is_needed(module, target.arch);
        if !options.debug {
            addresses::split_offsets(module);
        }
        aliasing::finish(module, drains);
        if !options.debug && !is_huge(module) {
            checks::merge(module);
        }
        let stack =
            stack::guard(module, self.export.is_none().then_some(&mut *messages), options.debug)?;
        parameter_address::locate(module, &instance.entry)?;
        if let Some(export) = self.export {
            if drains {
                let why = "uses barriers, copies, `wgmma` or clusters of sm_90, which need a kernel of \
                           Rust's around them";
                return Err(Fault::user(why.into()));
            }
            messages.finish_as_c(module, export.symbol())?;
            export::own_context(module);
        } else {
            (if drains { exit_protocol::insert } else { skip_after_panic::insert })(module);
            whole_warp::insert_votes(module, messages);
            // ptxas gives up on overlapping `wgmma` in a kernel that has calls.
            messages.finish(module, machine, drains)?;
        }
        entry_point::pass_context(module);
        statics::list(module, &mut instance.symbols);

        let shared =
            statics::shared_bytes(module) + if drains { exit_protocol::SHARED_BYTES } else { 0 };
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

/// The back end's own optimisations, and the merging of checks, take time that grows with the square
/// of a function's blocks. For such a module they are left out, and ptxas does what it can.
fn is_huge(module: &Module) -> bool {
    module.functions().any(|function| function.blocks().count() > 2000)
}
