//! Shims for the `libm` crate.

use super::AssemblyShim;

/// The functions that a GPU has an instruction for, each with its shim.
pub const BY_PATH: &[(&str, &str)] = &[
    ("libm::math::sqrt::sqrtf", "sqrt.f32"),
    ("libm::math::sqrt::sqrt", "sqrt.f64"),
    ("libm::math::fma::fmaf", "fma.f32"),
    ("libm::math::fma::fma", "fma.f64"),
    ("libm::math::arch::x86::fma::fmaf", "fma.f32"),
    ("libm::math::arch::x86::fma::fma", "fma.f64"),
];

/// Its inline assembly for x86 and AArch64.
pub const ASSEMBLY: &[AssemblyShim] = &[
    ("sqrtss ${0:x}, ${0:x}", "sqrt.f32", "float (float)"),
    ("sqrtsd ${0:x}, ${0:x}", "sqrt.f64", "double (double)"),
    ("fsqrt ${0:s}, ${0:s}", "sqrt.f32", "float (float)"),
    ("fsqrt ${0:d}, ${0:d}", "sqrt.f64", "double (double)"),
    ("frintn ${0:s}, ${0:s}", "roundeven.f32", "float (float)"),
    ("frintn ${0:d}, ${0:d}", "roundeven.f64", "double (double)"),
    ("fmadd ${0:s}, ${0:s}, ${2:s}, ${3:s}", "fma.f32", "float (float, float, float)"),
    ("fmadd ${0:d}, ${0:d}, ${2:d}, ${3:d}", "fma.f64", "double (double, double, double)"),
];

/// Long functions that other portable ones call from many places.
pub const OUT_OF_LINE: [&str; 7] = [
    "libm::math::rem_pio2_large::rem_pio2_large",
    "libm::math::j0::j0",
    "libm::math::j0::y0",
    "libm::math::j1::j1",
    "libm::math::j1::y1",
    "libm::math::jn::jn",
    "libm::math::jn::yn",
];

#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests {
    use super::{BY_PATH, OUT_OF_LINE};
    use crate::names;
    use object::{Object, ObjectSymbol};
    use std::collections::HashSet;

    /// Some of the functions are private, so this looks for them among its own program's symbols.
    #[test]
    fn each_path_is_a_function_of_libm() {
        use libm::{fma, fmaf, j0, j1, jn, sin, sqrt, sqrtf, y0, y1, yn};
        macro_rules! keep {
            ($($function:ident)*) => { std::hint::black_box([$($function as *const ()),*]) };
        }
        keep!(fma fmaf j0 j1 jn sin sqrt sqrtf y0 y1 yn);

        let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        let program = object::File::parse(&*program).unwrap();
        let symbols = program.symbols().filter_map(|symbol| symbol.name().ok());
        let linked: HashSet<_> = symbols.map(names::path).collect();
        for path in BY_PATH.iter().map(|entry| entry.0).chain(OUT_OF_LINE) {
            let may_be_inlined = !cfg!(debug_assertions) && path.contains("::arch::");
            assert!(may_be_inlined || linked.contains(path), "libm has no `{path}`");
        }
    }
}
