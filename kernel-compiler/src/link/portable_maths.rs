//! Builds the maths functions that stand in for libdevice's.

use super::gather::{Gathered, Gatherer};
use super::retarget;
use super::shims::maths::{self, MATH};
use super::shims::{self, libm};
use crate::error::Result;
use crate::llvm::{Context, Machine, Opcode, Value};
use crate::names;
use crate::toolchain::dependencies::{Dependencies, OptLevel};
use crate::toolchain::units::Run;
use kernel_image::contract::symbol::{PORTABLE_MATHS, mangled_tail};

/// A library like libdevice, made from the runtime's own bodies. It is a module apart so that a
/// kernel's `fma` and `fast_math` don't reach into code that relies on exact rounding.
pub fn build(
    context: &Context,
    machine: &Machine,
    dependencies: &mut Dependencies,
    wanted: &[String],
) -> Result<Vec<u8>> {
    let tail = mangled_tail(PORTABLE_MATHS.trim_end_matches(':'));
    let name_of = |symbol: &str| {
        let name = symbol
            .contains(&tail)
            .then(|| names::path(symbol))?
            .strip_prefix(PORTABLE_MATHS)?
            .to_owned();
        wanted.contains(&name).then_some(name)
    };
    let runtime = dependencies.runtime()?;
    let units = dependencies.units(runtime, OptLevel::Highest)?;
    let roots = Vec::from_iter(units.symbols().filter(|it| name_of(it).is_some()).cloned());

    let gatherer =
        Gatherer::new(context, machine, Some((dependencies, Run::First)), shims::inside_maths);
    let Gathered { module, unresolved: failures, .. } = gatherer.link(&roots)?;
    if let Some(reason) = failures.into_values().next() {
        return Err(reason);
    }
    module.strip_debug_info();
    retarget::run(&module, machine, shims::inside_maths, &roots.iter().cloned().collect())?;
    // `libm` reads locals as volatile only to raise float exceptions, which GPUs don't have.
    module
        .instructions()
        .filter(|load| load.opcode() == Opcode::Load)
        .for_each(Value::clear_volatile);
    for function in module.functions().filter(|function| !function.is_declaration()) {
        function.set_string_attribute(maths::IN_PORTABLE, "");
        if libm::OUT_OF_LINE.contains(&&*names::path(&function.name())) {
            function.add_attribute("noinline");
        }
    }
    for function in roots.iter().filter_map(|root| module.function(root)) {
        function.set_name(&format!(
            "{MATH}{}",
            name_of(&function.name()).expect("it was picked by name")
        ));
        function.remove_attribute("noinline");
    }
    Ok(module.bitcode())
}
