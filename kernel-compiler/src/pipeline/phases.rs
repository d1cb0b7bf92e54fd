//! The phases of one kernel. The [parent module](super) says which orders matter.

use super::variants::{self, Built};
use super::{Compiled, Settings};
use crate::codegen::target::{self, Target};
use crate::codegen::{emit, tables};
use crate::error::{Error, Result};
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
use crate::passes::optimise::{addresses, aliasing, checks, optional, unroll, versioning};
use crate::passes::safety::{
    aligned_calls, exit_protocol, skip_after_panic, stack, validate, whole_warp,
};
use crate::ptx;
use kernel_image::contract::abi::MAX_STATIC_SHARED;
use kernel_image::precondition::Precondition;
use kernel_image::{ENTRY_PLACEHOLDER, Instance, Location, Stack, Variant};
use std::collections::BTreeSet;

/// One kernel, and what its phases read.
pub(super) struct Job<'a> {
    pub entry: &'a Entry,
    pub declaration: &'a Declaration,
    pub export: Option<&'a Export>,
    /// The module before any phase, for the call chains in errors.
    pub bitcode: &'a [u8],
    pub settings: &'a Settings,
}

/// What lowering gives, and each variant adds to.
struct State {
    imports: Imports,
    messages: Messages,
    compiled: Compiled,
}

/// What a kernel does ahead of its own code.
#[derive(Clone, Copy, PartialEq)]
enum Prologue {
    /// Reads the stream's error code.
    Plain,
    /// Waits for the previous kernel, and then reads the code.
    DependentLaunch,
    /// Does that too, and sets up the exit protocol.
    ExitProtocol,
}

impl Job<'_> {
    pub fn run(&self, module: Module) -> Result<Compiled> {
        if !self.entry.argument_errors.is_empty() {
            return Err(Error::Kernel(self.entry.argument_errors.clone()));
        }
        let mut state = self.lower(&module)?;

        let targets = target::targets(&module, &self.declaration.options)?;
        let gpus = self.settings.gpus.as_deref().filter(|_| self.export.is_none());
        let built = variants::build(&targets, gpus, self.export.is_some(), |target| {
            self.variant(module.clone(), target, &mut state)
        })?;

        let State { messages, mut compiled, .. } = state;
        variants::collect(&targets, gpus, built, &mut compiled)?;
        compiled.instance.sites = messages.into_sites();
        if self.export.is_some() {
            export::check(&compiled.instance)?;
        }
        Ok(compiled)
    }

    /// The code for one architecture, unless the kernel needs a later one.
    fn variant(&self, module: Module, target: Target, state: &mut State) -> Result<Option<Built>> {
        let options = &self.declaration.options;
        let machine = target.machine(!options.debug)?;

        target::fold(&module, target, options);
        let precondition = self.optimise(&module, target, &machine)?;
        if !target::meets_requirements(&module) {
            return Ok(None);
        }
        self.validate(&module, &mut state.compiled.instance)?;
        let prologue = self.optimise_late(&module, target, &machine, &state.messages)?;
        let stack = self.instrument(&module, &machine, prologue, state)?;
        lay_out_memory(&module, prologue, &mut state.compiled.instance)?;
        let mut built = self.emit(&module, target, machine, precondition, stack, state)?;
        built.variant.starts_early |= prologue == Prologue::DependentLaunch;
        Ok(Some(built))
    }

    /// Phase 1.
    fn lower(&self, module: &Module) -> Result<State> {
        let Self { entry, settings, .. } = *self;
        let Declaration { declared, options } = self.declaration;
        let mut instance = Instance { entry: ENTRY_PLACEHOLDER.into(), ..Instance::default() };
        let machine = Target::at_least(options.arch)?.machine(true)?;

        debug_variables::finish(module, options.debug);
        if !options.debug {
            machine.run(module, "strip-nonlinetable-debuginfo")?;
        }

        let imports = Imports::bind(module)?;
        let export = self.export.map(|export| export.wrap(module, options)).transpose()?;
        match self.export {
            Some(export) => instance.entry = export.symbol().into(),
            None => {
                instance.has_extent = extent::is_used(module);
                entry_point::wrap(module, entry, options, instance.has_extent)?;
            }
        }
        let has_ffi = export.is_some() || !imports.is_empty();

        let (libdevice, portable) = (settings.libdevice.as_ref(), settings.portable.as_deref());
        instance.libdevice = maths::link(module, &machine, options, libdevice, portable)?;
        atomics::lower_on_locals(module, &machine)?;
        intrinsics::bind(module)?;
        aligned_calls::apply(module, &machine)?;
        support::link(module)?;
        if options.debug || has_ffi {
            statics::distrust_dynamic_alignment(module);
        }
        maths::denormals::set(module, options)?;
        entry::internalise(module);

        location::hide_caller_locations(module);
        let fallback = Location { file: declared.file.clone(), line: declared.line };
        let messages = Messages::resolve(module, &machine, options, fallback)?;
        unroll::apply(module)?;
        statics::assign_address_spaces(module);

        // Foreign code and debug info name the kernel's files.
        let holds_lines = options.debug || options.line_info || has_ffi;
        let compiled =
            Compiled { instance, ir: Vec::new(), export, holds_lines, taken: BTreeSet::new() };
        Ok(State { imports, messages, compiled })
    }

    /// Phase 3. Returns the precondition of the entry's fast copy, if it gets one.
    fn optimise(
        &self,
        module: &Module,
        target: Target,
        machine: &Machine,
    ) -> Result<Option<Precondition>> {
        // Even for a debugger, branches on constants must go: their other arms may be the host's.
        const FOR_DEBUGGER: &str =
            "always-inline,cgscc(inline,function(sroa,instsimplify,simplifycfg)),globaldce";
        if self.declaration.options.debug {
            return machine.run(module, FOR_DEBUGGER).map(|()| None);
        }
        // LLVM threads no jumps for a GPU, but Rust's iterators need that to become plain loops: each
        // makes an `Option` only to match on it. So the first round is not told of the target.
        const FIRST_ROUND: &str = "thinlto-pre-link<O2>,function(loop-simplify)";
        machine.run_untargeted(module, FIRST_ROUND)?;
        unroll::finish(module);
        // C++ may pass an export any pointers, and launches it with its own parameters.
        let is_launched_by_runtime = self.export.is_none();
        if is_launched_by_runtime {
            if optional::expose(module) {
                machine.run_untargeted(module, FIRST_ROUND)?;
            }
            extent::read_in_entry(module, self.entry.size);
            aliasing::mark_declared(module);
            aliasing::widen_copies(module);
            aliasing::add_scopes(module);
        }
        let can_version_launch = is_launched_by_runtime
            && entry_point::has_room(self.entry)
            && !exit_protocol::is_needed(module, target.arch);
        let precondition = versioning::apply(module, machine, can_version_launch)?;
        machine.run(module, "function(infer-address-spaces),default<O3>")?;
        Ok(precondition)
    }

    /// Phase 4.
    fn validate(&self, module: &Module, instance: &mut Instance) -> Result<()> {
        match self.export {
            Some(_) => extent::take_from_grid(module),
            None => extent::read_everywhere(module, self.entry.size),
        }
        validate::check(module, self.bitcode, self.entry, &self.settings.unresolved)?;
        instance.cooperative |= intrinsics::take_cooperative(module);
        Ok(())
    }

    /// Phase 5.
    fn optimise_late(
        &self,
        module: &Module,
        target: Target,
        machine: &Machine,
        messages: &Messages,
    ) -> Result<Prologue> {
        let options = &self.declaration.options;
        messages.inline_for_lines(module, machine)?;
        let prologue = if exit_protocol::is_needed(module, target.arch) {
            Prologue::ExitProtocol
        } else if options.dependent_launch && target.arch >= target::DEPENDENT_LAUNCH_ARCH {
            Prologue::DependentLaunch
        } else {
            Prologue::Plain
        };
        if !options.debug {
            addresses::split_offsets(module);
        }
        aliasing::finish(module, prologue != Prologue::Plain);
        if !options.debug && !is_huge(module) {
            checks::merge(module);
        }
        Ok(prologue)
    }

    /// Phase 6. Returns the stack that the runtime must provide, if the driver can't size it.
    fn instrument(
        &self,
        module: &Module,
        machine: &Machine,
        prologue: Prologue,
        state: &mut State,
    ) -> Result<Option<Stack>> {
        let has_exit_protocol = prologue == Prologue::ExitProtocol;
        let (messages, debug) = (&mut state.messages, self.declaration.options.debug);
        let stack = stack::guard(module, self.export.is_none().then_some(&mut *messages), debug)?;
        parameter_address::locate(module, &state.compiled.instance.entry)?;
        if let Some(export) = self.export {
            if has_exit_protocol {
                let why = "uses barriers, copies, `wgmma` or clusters of sm_90, which work only in a \
                           kernel that the Rust runtime launches";
                return Err(Error::kernel(why));
            }
            messages.finish_as_c(module, export.symbol())?;
            export::own_context(module);
        } else {
            if has_exit_protocol {
                exit_protocol::insert(module);
            } else {
                skip_after_panic::insert(module, prologue == Prologue::DependentLaunch);
            }
            whole_warp::insert_votes(module, messages);
            // ptxas gives up on overlapping `wgmma` in a kernel that has calls.
            messages.finish(module, machine, has_exit_protocol)?;
        }
        entry_point::pass_context(module);
        Ok(stack)
    }

    /// Phase 8.
    fn emit(
        &self,
        module: &Module,
        target: Target,
        machine: Machine,
        mut precondition: Option<Precondition>,
        stack: Option<Stack>,
        state: &mut State,
    ) -> Result<Built> {
        let State { imports, compiled, .. } = state;
        let (options, instance) = (&self.declaration.options, &mut compiled.instance);
        let imports = imports.restore_names(module, &instance.entry)?;
        emit::prepare(module, &machine, &instance.entry, options)?;
        // The runtime sizes the stack and a cooperative grid for one entry.
        let may_split = stack.is_none() && imports.is_empty() && !instance.cooperative;
        if let Some(precondition) = precondition.as_mut().filter(|_| may_split) {
            precondition.is_split = versioning::split::apply(module, &machine, &instance.entry)?;
        }
        if self.export.is_none() {
            tables::extract(module, &mut instance.tables);
        }
        compiled.holds_lines |=
            module.variables().any(|it| location::caller_location(it).is_some());
        compiled.taken.extend(module.globals().map(|global| global.name()));
        let ir = self.settings.keep_ir.then(|| module.text());

        let machine = if is_huge(module) { target.machine(false)? } else { machine };
        let (ptx, starts_early) = exit_protocol::expand(emit::ptx(module, &machine, options)?);
        let (ptx, driver) = target.declare_in(&ptx);
        let Target { arch, exact, .. } = target;
        let mut variant = Variant { arch, exact, driver, starts_early, stack, precondition, ptx };
        imports.link(&self.settings.sources, &mut variant, &mut instance.objects)?;
        if !imports.is_empty() {
            let linked = ptx::Unit::parse("Rust", &variant.ptx)?;
            compiled.taken.extend(linked.items.into_iter().map(|item| item.name));
        }
        Ok(Built { variant, ir })
    }
}

/// Phase 7.
fn lay_out_memory(module: &Module, prologue: Prologue, instance: &mut Instance) -> Result<()> {
    const CONSTANT_BANK: u64 = 64 * 1024;

    statics::list(module, &mut instance.symbols);
    let shared = statics::shared_bytes(module)
        + if prologue == Prologue::ExitProtocol { exit_protocol::SHARED_BYTES } else { 0 };
    if shared > MAX_STATIC_SHARED.into() {
        return Err(Error::kernel(format!(
            "has {shared} bytes of static shared memory, and the limit is {MAX_STATIC_SHARED}\n\
                 take the rest as dynamic shared memory"
        )));
    }
    let constant = statics::constant_bytes(module);
    if constant > CONSTANT_BANK {
        return Err(Error::kernel(format!(
            "uses {constant} bytes of constant memory, and the limit is {CONSTANT_BANK}\n\
                 make the large tables `Global`, or plain `static`s if they never change"
        )));
    }
    instance.static_shared = instance.static_shared.max(shared as u32);
    Ok(())
}

/// The back end's own optimisations, and the merging of checks, take time that grows with the square
/// of a function's blocks. For such a module they are left out, and ptxas does what it can.
fn is_huge(module: &Module) -> bool {
    module.functions().any(|function| function.blocks().count() > 2000)
}
