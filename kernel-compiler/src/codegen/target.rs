//! Which architectures a kernel gets a variant for, and what each variant may assume.

use crate::error::{Error, Result};
use crate::ir::markers::{AT_LEAST, REQUIRE};
use crate::llvm::{Machine, Module, TypeKind, Value};
use crate::ptx::{driver_for, version};
use kernel_image::Arch;
use kernel_image::contract::abi::Options;
use std::collections::BTreeSet;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub arch: u32,
    /// For this architecture alone, as in sm_90a.
    pub exact: bool,
    /// The PTX version: the oldest that knows the architecture, but no older than CUDA 12.0's.
    isa: u32,
}

const fn target(arch: u32, isa: u32) -> Target {
    Target { arch, exact: false, isa }
}

const TARGETS: [Target; 14] = [
    target(kernel_image::BASE_ARCH, 80),
    target(80, 80),
    target(86, 80),
    target(87, 80),
    target(88, 80),
    target(89, 81),
    target(90, 80),
    target(100, 86),
    target(101, 86),
    target(103, 88),
    target(107, 94),
    target(110, 90),
    target(120, 87),
    target(121, 88),
];

/// The first architecture with programmatic dependent launch.
pub const DEPENDENT_LAUNCH_ARCH: u32 = 90;

impl Target {
    pub fn at_least(arch: u32) -> Result<Self> {
        let newest = TARGETS[TARGETS.len() - 1].arch;
        let found = TARGETS.into_iter().find(|target| target.arch >= arch);
        found.ok_or_else(|| {
            Error::kernel(format!(
                "names sm_{arch}, and the newest known architecture is sm_{newest}"
            ))
        })
    }

    fn named((arch, exact): (u32, bool)) -> Result<Self> {
        match Self::at_least(arch)? {
            found if !exact || (found.arch == arch && arch >= 90) => Ok(Self { exact, ..found }),
            _ => Err(Error::kernel(format!("names sm_{arch}a, and there is no such architecture"))),
        }
    }

    fn meets(self, call: Value) -> bool {
        match named_arch(call) {
            Some((arch, true)) => self.exact && arch == self.arch,
            named => named.is_none_or(|(arch, _)| arch <= self.arch),
        }
    }

    pub fn name(self) -> Arch {
        Arch { number: self.arch, exact: self.exact }
    }

    pub fn machine(self, optimise: bool) -> Result<Machine> {
        Machine::new(&self.for_llvm().name().to_string(), self.for_llvm().isa, optimise)
    }

    /// Some architectures are unknown to some LLVMs or drivers. They run the code of the one before.
    fn for_llvm(self) -> Self {
        match self.arch {
            88 => target(87, 80),
            101 => target(100, 86),
            107 => target(103, 88),
            _ => self,
        }
    }

    /// Gives LLVM's output the header that its instructions need, and says which driver loads that.
    pub fn declare_in(self, ptx: &str) -> (String, u32) {
        let has_own_instructions = self.exact || self.isa > self.for_llvm().isa;
        let declared = if has_own_instructions { self } else { self.for_llvm() };
        let (ptx, needed) = version::needed_by_inline_ptx(ptx);
        let isa = declared.isa.max(needed);
        (version::with_header(&ptx, isa, declared.name()), driver_for(isa))
    }
}

/// The architecture, and whether only that one will do.
fn named_arch(call: Value) -> Option<(u32, bool)> {
    Some((call.operand(0).integer()? as u32, call.operand(1).integer()? != 0))
}

/// The oldest architecture, and each later one at which the code may change.
pub fn targets(module: &Module, options: &Options) -> Result<BTreeSet<Target>> {
    let oldest = options.arch;
    if options.exact {
        return Ok([Target::named((oldest, true))?].into());
    }
    let named = [AT_LEAST, REQUIRE].into_iter().flat_map(|name| module.calls(name)).map(named_arch);
    let mut archs = named
        .collect::<Option<Vec<_>>>()
        .ok_or_else(|| Error::kernel("names an architecture that is not a constant"))?;
    // LLVM emulates `bfloat` where it must: all of it before sm_80, and its additions before sm_90.
    if module.instructions().any(|instruction| instruction.ty().scalar().kind() == TypeKind::BFloat)
    {
        archs.extend([(80, false), (90, false)]);
    }
    archs.extend(options.dependent_launch.then_some((DEPENDENT_LAUNCH_ARCH, false)));
    archs.retain(|&(arch, _)| arch >= oldest);
    archs.into_iter().chain([(oldest, false)]).map(Target::named).collect()
}

/// Answers the questions that the runtime and libdevice ask about the target.
pub fn fold(module: &Module, target: Target, options: &Options) {
    for call in module.calls(AT_LEAST) {
        call.replace(call.ty().constant(target.meets(call).into()));
    }
    for call in module.calls(REQUIRE).into_iter().filter(|&call| target.meets(call)) {
        call.erase();
    }
    for call in
        ["__nvvm_reflect", "llvm.nvvm.reflect"].into_iter().flat_map(|name| module.calls(name))
    {
        let answer = match call.operand(0).pointee().unwrap_or_default().bytes.as_slice() {
            b"__CUDA_ARCH\0" => target.arch * 10,
            b"__CUDA_FTZ\0" => options.fast_math.into(),
            b"__CUDA_PREC_DIV\0" | b"__CUDA_PREC_SQRT\0" => (!options.fast_math).into(),
            _ => 0,
        };
        call.replace(call.ty().constant(answer.into()));
    }
}

/// After optimisation, whether the code that is left runs on the target.
pub fn meets_requirements(module: &Module) -> bool {
    module.calls(REQUIRE).is_empty()
}
