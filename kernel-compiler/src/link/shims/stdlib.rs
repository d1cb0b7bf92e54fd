//! Shims for the standard library, and for the C functions and LLVM intrinsics that it calls.

use kernel_image::contract::symbol;

/// Each function's path, and its shim.
pub const BY_PATH: &[(&str, &str)] = &[
    (symbol::OPERATION, "operation"),
    ("core::panicking::panic_fmt", "panic"),
    ("core::panicking::panic_nounwind_fmt", "panic"),
    ("core::panicking::panic_bounds_check", "bounds"),
    ("std::panicking::begin_panic", "panic_any"),
    ("std::process::abort", "abort"),
    ("llvm.trap", "abort"),
    ("std::io::stdio::_print", "stdout"),
    ("std::io::stdio::_eprint", "stderr"),
    ("memcmp", "memcmp"),
    ("bcmp", "memcmp"),
    ("strlen", "strlen"),
    ("llvm.powi.f32.i32", "powi.f32"),
    ("llvm.powi.f64.i32", "powi.f64"),
    ("llvm.fptosi.sat.i128.f32", "to_i128.f32"),
    ("llvm.fptosi.sat.i128.f64", "to_i128.f64"),
    ("llvm.fptoui.sat.i128.f32", "to_u128.f32"),
    ("llvm.fptoui.sat.i128.f64", "to_u128.f64"),
    ("std_detect::detect::cache::detect_and_initialize", "no_features"),
];

/// A dev build's optional checks of raw pointers compare addresses, which would keep each local
/// that they see in memory. The checks of unchecked indexing and arithmetic stay.
pub fn checks_addresses(path: &str) -> bool {
    let modules = ["core::ptr::", "core::slice::raw::"];
    path.ends_with("::precondition_check") && modules.iter().any(|module| path.starts_with(module))
}

/// Whether a static is where std remembers the CPU's features.
pub fn is_feature_cache(path: &str) -> bool {
    path == "std_detect::detect::cache::CACHE"
}

/// The IR of the shims that `f32` and `f64` each have.
pub fn float_definitions() -> String {
    let types = [("float", "f32"), ("double", "f64")];
    types
        .map(|(ty, width)| include_str!("float.ll").replace("$T", ty).replace("$W", width))
        .concat()
}
