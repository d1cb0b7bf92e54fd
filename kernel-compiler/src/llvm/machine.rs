//! The NVPTX target: its passes and its code generator.

use super::api::{self, Ref};
use super::module::take_buffer;
use super::{Module, Value, c_string, message};
use crate::error::{Error, Result};
use std::ffi::CStr;
use std::ptr::null_mut;

const TRIPLE: &CStr = c"nvptx64-nvidia-cuda";

/// A call costs a GPU far more than a CPU: it spills registers and hides address spaces.
const INLINE_THRESHOLD: i32 = 2000;

/// Sets LLVM's command-line options, for what the C API has no function for. LLVM ignores one that
/// it does not have.
pub(super) fn set_options() {
    let options = [
        // The last few iterations of an unrolled loop then issue their loads together.
        c"-unroll-remainder",
        // No longer array fits in registers, and the time to build grows with the square of the code.
        c"-pragma-unroll-full-max-iterations=512",
        c"-unroll-max-count=16",
        // A GPU has no wide vectors, and LLVM 23 makes some that it then can't generate code for. The C
        // API's own switch does nothing for a pipeline such as `default<O3>`.
        c"-vectorize-loops=false",
        // Otherwise LLVM 23 makes a float's `atomic_add` a compare-and-swap loop, to keep subnormals.
        c"-nvptx-allow-ftz-atomics=true",
        // LLVM 23 would add inlined functions' names to `.loc`. Ours are empty, and compute-sanitizer
        // then shows no line.
        c"-line-info-inlined-at=false",
    ];
    for option in options {
        api::ParseCommandLineOptions(
            2,
            [c"kernel".as_ptr(), option.as_ptr()].as_ptr(),
            c"".as_ptr(),
        );
    }
}

pub struct Machine {
    raw: Ref,
    options: Ref,
}

impl Machine {
    /// `arch` is a name such as `sm_90`, and `isa` is 80 for PTX 8.0.
    pub fn new(arch: &str, isa: u32, optimise: bool) -> Result<Self> {
        let (mut target, mut error) = (null_mut(), null_mut());
        if api::GetTargetFromTriple(TRIPLE.as_ptr(), &mut target, &mut error) != 0 {
            return Err(Error::environment(message(error)));
        }
        let (cpu, features) = (c_string(arch), c_string(&format!("+ptx{isa}")));
        let level = if optimise { 3 } else { 0 };
        let raw = api::CreateTargetMachine(
            target,
            TRIPLE.as_ptr(),
            cpu.as_ptr(),
            features.as_ptr(),
            level,
            0,
            0,
        );
        let options = api::CreatePassBuilderOptions();
        api::PassBuilderOptionsSetLoopInterleaving(options, 0);
        api::PassBuilderOptionsSetInlinerThreshold(options, INLINE_THRESHOLD);
        Ok(Self { raw, options })
    }

    /// For the passes that run before a kernel has a target of its own.
    pub fn base() -> Result<Self> {
        Self::new(&kernel_image::Arch::at_least(kernel_image::BASE_ARCH).to_string(), 80, true)
    }

    /// Gives `module` this target's triple and data layout.
    pub fn set_target(&self, module: &Module) {
        api::SetTarget(module.raw, TRIPLE.as_ptr());
        let layout = api::CreateTargetDataLayout(self.raw);
        api::SetModuleDataLayout(module.raw, layout);
        api::DisposeTargetData(layout);
    }

    /// Runs a pipeline written as for `opt -passes`.
    pub fn run(&self, module: &Module, passes: &str) -> Result<()> {
        passed(api::RunPasses(module.raw, c_string(passes).as_ptr(), self.raw, self.options))?;
        module.context.check(false)
    }

    /// Like [`Self::run`], with the costs and limits of no machine in particular.
    pub fn run_untargeted(&self, module: &Module, passes: &str) -> Result<()> {
        passed(api::RunPasses(module.raw, c_string(passes).as_ptr(), null_mut(), self.options))?;
        module.context.check(false)
    }

    /// Runs function passes that need no target, so `function` may still be the host's.
    pub fn run_on(&self, function: Value, passes: &str) -> Result<()> {
        passed(api::RunPassesOnFunction(
            function.0,
            c_string(passes).as_ptr(),
            null_mut(),
            self.options,
        ))
    }

    pub fn emit(&self, module: &Module) -> Result<String> {
        const ASSEMBLY: u32 = 0;
        let (mut error, mut buffer) = (null_mut(), null_mut());
        if api::TargetMachineEmitToMemoryBuffer(
            self.raw,
            module.raw,
            ASSEMBLY,
            &mut error,
            &mut buffer,
        ) != 0
        {
            return Err(Error::internal(message(error)));
        }
        let ptx = String::from_utf8_lossy(&take_buffer(buffer)).into_owned();
        module.context.check(false).map(|()| ptx)
    }
}

fn passed(error: Ref) -> Result<()> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: the message ends in NUL. It is leaked, as the process is about to end.
    let message = unsafe { CStr::from_ptr(api::GetErrorMessage(error)) };
    Err(Error::internal(message.to_string_lossy()))
}

impl Drop for Machine {
    fn drop(&mut self) {
        api::DisposePassBuilderOptions(self.options);
        api::DisposeTargetMachine(self.raw);
    }
}
