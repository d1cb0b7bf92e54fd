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
