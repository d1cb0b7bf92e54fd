//! Finds an LLVM, and checks that it behaves as the compiler assumes.

use super::{Context, Machine, Opcode, api, enums};
use crate::error::{Error, Result};
use crate::util::rustc;
use libloading::Library;
use std::path::Path;

pub enum LoadError {
    /// rustc's LLVM is linked in statically, or was built without NVPTX.
    NotExposed,
    Unusable(String),
}

/// Loads `file`, or else uses the LLVM that this process has loaded.
pub fn load(file: Option<&Path>) -> Result<(), LoadError> {
    let library = match file {
        // SAFETY: LLVM's initialisers have no precondition.
        Some(file) => unsafe { Library::new(file) }.map_err(|error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            LoadError::Unusable(format!("it can't be loaded: {cause}"))
        })?,
        None => this_process().map_err(|_| LoadError::NotExposed)?,
    };
    api::bind(Box::leak(Box::new(library))).map_err(|missing| {
        let is_absent = file.is_none() && missing.starts_with("LLVMInitializeNVPTX");
        let reason = format!("it does not export `{missing}`");
        if is_absent { LoadError::NotExposed } else { LoadError::Unusable(reason) }
    })?;
    enums::probe()
        .and_then(|()| self_test())
        .map_err(|error| LoadError::Unusable(format!("it fails the compiler's self-test: {error}")))
}

#[cfg(unix)]
fn this_process() -> Result<Library, libloading::Error> {
    Ok(libloading::os::unix::Library::this().into())
}

#[cfg(windows)]
fn this_process() -> Result<Library, libloading::Error> {
    libloading::os::windows::Library::this().map(Library::from)
}

/// The major, minor and patch numbers of the loaded LLVM.
pub fn version() -> [u32; 3] {
    let [mut major, mut minor, mut patch] = [0; 3];
    api::GetVersion(&mut major, &mut minor, &mut patch);
    [major, minor, patch]
}

/// Checks what the passes assume but LLVM would report no error for: the order of operands, how
/// constants read, and that the back end obeys the attributes of an entry.
fn self_test() -> Result<()> {
    const SAMPLE: &str = r#"
        @table = constant <{ [2 x i8], ptr }> <{ [2 x i8] c"cd", ptr getelementptr (i8, ptr @text, i64 1) }>
        @text = constant [2 x i8] c"ab"
        define ptx_kernel void @sample(i1 %c, ptr %p, i32 %a, i32 %b) "nvvm.maxntid"="96" {
          %chosen = select i1 %c, i32 %a, i32 %b
          store i32 %chosen, ptr %p
          br i1 %c, label %then, label %else
        then:
          store volatile ptr @table, ptr %p
          ret void
        else:
          ret void
        }"#;
    let require =
        |holds: bool, what: &str| if holds { Ok(()) } else { Err(Error::environment(what)) };
    let (context, machine) = (Context::new(), Machine::new("sm_75", 80, false)?);
    let module = context.parse(SAMPLE.as_bytes())?;
    machine.set_target(&module);
    let function =
        module.function("sample").ok_or_else(|| Error::environment("a function was lost"))?;
    let ([c, p, a, b], blocks) =
        ([0, 1, 2, 3].map(|n| function.param(n)), Vec::from_iter(function.blocks()));
    let [select, store, branch] = Vec::from_iter(blocks[0].instructions())[..] else {
        return Err(Error::environment("instructions were lost"));
    };
    require(select.operands().eq([c, a, b]), "the operands of `select` have moved")?;
    require(store.operands().eq([select, p]), "the operands of `store` have moved")?;
    require(
        branch.opcode() == Opcode::Br
            && branch.operand(0) == c
            && blocks[0].successors() == blocks[1..]
            && blocks[1].predecessors() == blocks[..1],
        "the operands of `br` have moved",
    )?;
    let is_plain = blocks[1].instructions().next().is_some_and(|volatile| volatile.is_plain());
    require(store.is_plain() && !is_plain, "volatile accesses read wrongly")?;
    let table = module.variables().next().and_then(|table| table.pointee());
    let text = table.and_then(|table| table.pointer(2)?.string(1));
    require(text.as_deref() == Some("b"), "constants read wrongly")?;
    let ptx = machine.emit(&module)?;
    require(ptx.contains(".entry sample") && ptx.contains(".maxntid 96"), "launch bounds are lost")
}

/// Names the toolchain, for an error that a newer one may have caused.
pub fn versions() -> String {
    let [major, minor, patch] = version();
    let ours = env!("CARGO_PKG_VERSION");
    format!(
        "this is kernel-runtime {ours}, with {} and LLVM {major}.{minor}.{patch}",
        rustc::version()
    )
}
