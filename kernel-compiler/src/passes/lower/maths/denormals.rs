//! Has `fast_math` flush subnormal `f32`s to zero, and all other code keep them.

use crate::error::{Error, Result};
use crate::llvm::{Context, Machine, Module};
use kernel_image::contract::abi::Options;
use std::sync::LazyLock;

/// The attribute that flushes. An LLVM may accept another release's spelling and ignore it, so each is
/// tried.
static FLUSH: LazyLock<Option<&str>> = LazyLock::new(|| {
    let spellings = [
        r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#,
        "denormal_fpenv(float: preservesign)",
    ];
    spellings.into_iter().find(|attribute| flushes(attribute).unwrap_or(false))
});

fn flushes(attribute: &str) -> Result<bool> {
    let (context, machine) = (Context::new(), Machine::base()?);
    let module =
        context.parse(b"define float @f(float %x) { %y = fadd float %x, 1.0 ret float %y }")?;
    machine.set_target(&module);
    let (_owner, model) = context.with_attributes(attribute)?;
    module.functions().for_each(|function| function.copy_attributes(model));
    Ok(machine.emit(&module)?.contains(".ftz"))
}

/// Functions inline into each other only if they agree on this.
pub fn set(module: &Module, options: &Options) -> Result<()> {
    let defined = || module.functions().filter(|function| !function.is_declaration());
    for function in defined() {
        function.remove_string_attribute("denormal-fp-math");
        function.remove_string_attribute("denormal-fp-math-f32");
        function.remove_attribute("denormal_fpenv");
    }
    if options.fast_math {
        let flush = FLUSH.ok_or_else(|| {
            Error::environment("this LLVM has no known way to flush subnormals for `fast_math`")
        })?;
        let (_owner, model) = module.context.with_attributes(flush)?;
        defined().for_each(|function| function.copy_attributes(model));
    }
    Ok(())
}
