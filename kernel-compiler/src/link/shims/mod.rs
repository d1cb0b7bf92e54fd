//! Shims: what a GPU runs in place of the host's version of a function.
//!
//! The tables here name a shim without its `kernel.` prefix. Each is defined in [`support`], or is
//! a marker that a later pass replaces.

mod half;
mod libdevice;
pub mod libm;
pub mod maths;
mod neon;
mod stdlib;
pub mod support;
mod x86;

pub use stdlib::is_feature_cache;

use kernel_image::contract::symbol;
use maths::MATH;

/// Gives the new name for a function's path, if it has one.
pub type Replacement = fn(&str) -> Option<String>;

/// A template of the host's inline assembly, its shim, and that shim's LLVM type. An optimised build
/// has the assembly inlined into its callers, where no path is left to match.
type AssemblyShim = (&'static str, &'static str, &'static str);

/// For a kernel's code.
pub fn replacement(path: &str) -> Option<String> {
    let portable = path.strip_prefix(symbol::PORTABLE_MATHS).filter(|name| !name.contains(':'));
    portable.map(|name| format!("{MATH}{name}")).or_else(|| inside_maths(path))
}

/// For the portable maths functions, which may call each other.
pub fn inside_maths(path: &str) -> Option<String> {
    let tables = [stdlib::BY_PATH, libm::BY_PATH, x86::BY_PATH, neon::BY_PATH];
    let listed = tables.into_iter().flatten().find(|entry| entry.0 == path);
    let shim = listed
        .map(|entry| entry.1.to_owned())
        .or_else(|| stdlib::checks_addresses(path).then(|| "nothing".into()))
        .or_else(|| half::shim(path))
        .or_else(|| neon::shim(path));
    let shim = shim.map(|name| format!("kernel.{name}"));
    shim.or_else(|| Some(format!("{MATH}{}", maths::c_maths(path)?)))
}

/// The name and the type of the function for an assembly template.
pub fn assembly(text: &str) -> Option<(&'static str, &'static str)> {
    let mut shims = libm::ASSEMBLY.iter().chain(half::ASSEMBLY);
    shims.find(|entry| entry.0 == text).map(|&(_, name, ty)| (name, ty))
}

#[cfg(test)]
mod tests {
    use super::replacement;

    #[test]
    fn each_spelling_of_a_maths_function_has_one_name() {
        for path in ["llvm.erf.f32", "erff", "kernel_runtime::math::portable::erff"] {
            assert_eq!(replacement(path).as_deref(), Some("kernel.math.erff"));
        }
        assert_eq!(replacement("erf").as_deref(), Some("kernel.math.erf"));
        assert_eq!(replacement("llvm.sqrt.f32"), None);
        assert_eq!(replacement("printf"), None);
    }
}
