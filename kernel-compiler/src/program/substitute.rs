//! The functions whose own code is not used on a GPU, and the names of what takes their place.
//!
//! A name that starts with `kernel.` is defined in `support.ll` or handled by a later stage.

use kernel_image::contract::symbol;

/// Gives the new name for a function's path, if it has one.
pub type Replacement = fn(&str) -> Option<String>;

/// The prefix of a maths function's new name. libdevice's name for it follows.
pub const MATH: &str = "kernel.math.";
/// Marks the functions of the portable maths library.
pub const IN_PORTABLE: &str = "kernel-portable-maths";

/// The functions that have a `fast_` form with the same signature.
const HAS_FAST_FORM: [&str; 11] = [
    "sinf", "cosf", "tanf", "sincosf", "expf", "exp10f", "logf", "log2f", "log10f", "powf", "tanhf",
];

/// The name of the function that `fast_math` puts in place of `name`.
pub fn fast_form(name: &str) -> Option<String> {
    HAS_FAST_FORM.contains(&name).then(|| format!("fast_{name}"))
}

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

const BY_PATH: &[(&str, &str)] = &[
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
    ("libm::math::sqrt::sqrtf", "sqrt.f32"),
    ("libm::math::sqrt::sqrt", "sqrt.f64"),
    ("libm::math::fma::fmaf", "fma.f32"),
    ("libm::math::fma::fma", "fma.f64"),
    ("libm::math::arch::x86::fma::fmaf", "fma.f32"),
    ("libm::math::arch::x86::fma::fma", "fma.f64"),
    // SSE is always there on x86-64, so crates such as glam use it without asking. LLVM has
    // portable IR for all of it that they use but these.
    ("llvm.x86.sse.min.ps", "sse.min"),
    ("llvm.x86.sse.max.ps", "sse.max"),
    ("llvm.x86.sse.cmp.ps", "sse.compare"),
    ("llvm.x86.sse2.cvttps2dq", "sse.truncate"),
    // `half` uses these where the build's flags promise them.
    ("llvm.x86.vcvtps2ph.128", "f16c.narrow4"),
    ("llvm.x86.vcvtps2ph.256", "f16c.narrow8"),
    ("llvm.x86.sse2.pause", "nothing"),
    ("llvm.aarch64.isb", "nothing"),
];

/// The C names of the `f64` functions that std's float methods call.
const C_MATHS: [&str; 31] = [
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf",
    "erfc", "exp", "exp10", "exp2", "expm1", "fdim", "fmod", "hypot", "ldexp", "lgamma", "log",
    "log10", "log1p", "log2", "pow", "sin", "sinh", "tan", "tanh", "tgamma",
];

/// For a kernel's code.
pub fn replacement(path: &str) -> Option<String> {
    let portable = path.strip_prefix(symbol::PORTABLE_MATHS).filter(|name| !name.contains(':'));
    portable.map(|name| format!("{MATH}{name}")).or_else(|| inside_maths(path))
}

/// For the portable maths functions, which may call each other.
pub fn inside_maths(path: &str) -> Option<String> {
    let listed = BY_PATH.iter().find(|entry| entry.0 == path).map(|entry| entry.1.to_owned());
    let listed = listed.or_else(|| checks_addresses(path).then(|| "nothing".into()));
    let support =
        listed.or_else(|| half(path)).or_else(|| neon(path)).map(|name| format!("kernel.{name}"));
    support.or_else(|| Some(format!("{MATH}{}", c_maths(path)?)))
}

/// A dev build's optional checks of raw pointers compare addresses, which would keep each local
/// that they see in memory. The checks of unchecked indexing and arithmetic stay.
fn checks_addresses(path: &str) -> bool {
    let modules = ["core::ptr::", "core::slice::raw::"];
    path.ends_with("::precondition_check") && modules.iter().any(|module| path.starts_with(module))
}

/// `sinf` for both `llvm.sin.f32` and `sinf`.
fn c_maths(path: &str) -> Option<String> {
    let (name, single) = match path.strip_prefix("llvm.").map(|name| name.split_once('.')) {
        Some(Some((name, width @ ("f32" | "f64")))) => (name, width == "f32"),
        Some(_) => return None,
        None if C_MATHS.contains(&path) => (path, false),
        None => (path.strip_suffix('f')?, true),
    };
    C_MATHS.contains(&name).then(|| format!("{name}{}", if single { "f" } else { "" }))
}

/// The conversions and operators of the `half` crate, which GPUs have instructions for.
fn half(path: &str) -> Option<String> {
    let types = [("half::binary16::f16", "half"), ("half::bfloat::bf16", "bfloat")];
    types.into_iter().find_map(|(ty, name)| {
        let rest = path.trim_start_matches('<').strip_prefix(ty)?;
        let operation = match rest {
            "::from_f32" | "::to_f32" => &rest[2..],
            " as core::ops::arith::Add>::add"
            | " as core::ops::arith::Sub>::sub"
            | " as core::ops::arith::Mul>::mul"
            | " as core::ops::arith::Div>::div" => &rest[rest.len() - 3..],
            _ => return None,
        };
        Some(format!("{name}.{operation}"))
    })
}

/// The host's assembly in `libm` and `half`, with the function for it and that function's type. An
/// optimised build has it inlined into its callers, where no path is left to match.
const ASSEMBLY: &[(&str, &str, &str)] = &[
    ("sqrtss ${0:x}, ${0:x}", "sqrt.f32", "float (float)"),
    ("sqrtsd ${0:x}, ${0:x}", "sqrt.f64", "double (double)"),
    ("fsqrt ${0:s}, ${0:s}", "sqrt.f32", "float (float)"),
    ("fsqrt ${0:d}, ${0:d}", "sqrt.f64", "double (double)"),
    ("frintn ${0:s}, ${0:s}", "roundeven.f32", "float (float)"),
    ("frintn ${0:d}, ${0:d}", "roundeven.f64", "double (double)"),
    ("fmadd ${0:s}, ${0:s}, ${2:s}, ${3:s}", "fma.f32", "float (float, float, float)"),
    ("fmadd ${0:d}, ${0:d}, ${2:d}, ${3:d}", "fma.f64", "double (double, double, double)"),
    ("fcvt ${0:s}, ${1:h}", "half.to_f32", "float (i16)"),
    ("fcvt ${0:d}, ${1:h}", "half.to_f64", "double (i16)"),
    ("fcvt ${0:h}, ${1:s}", "half.from_f32", "i16 (float)"),
    ("fcvt ${0:h}, ${1:d}", "half.from_f64", "i16 (double)"),
    ("fadd ${0:h}, ${1:h}, ${2:h}", "half.add", "i16 (i16, i16)"),
    ("fsub ${0:h}, ${1:h}, ${2:h}", "half.sub", "i16 (i16, i16)"),
    ("fmul ${0:h}, ${1:h}, ${2:h}", "half.mul", "i16 (i16, i16)"),
    ("fdiv ${0:h}, ${1:h}, ${2:h}", "half.div", "i16 (i16, i16)"),
];

/// The name and the type of the function for an assembly template.
pub fn assembly(text: &str) -> Option<(&'static str, &'static str)> {
    ASSEMBLY.iter().find(|entry| entry.0 == text).map(|&(_, name, ty)| (name, ty))
}

/// NEON is always there on AArch64, as SSE is on x86-64. `support.rs` defines these for each vector
/// of floats.
fn neon(path: &str) -> Option<String> {
    let (operation, types) = path.strip_prefix("llvm.aarch64.neon.")?.split_once('.')?;
    let vector = types.rsplit('.').next().filter(|it| ["v2f32", "v4f32", "v2f64"].contains(it))?;
    let is_known =
        ["faddp", "faddv"].contains(&operation) || NEON_AS_LLVM.iter().any(|it| it.0 == operation);
    is_known.then(|| format!("neon.{operation}.{vector}"))
}

/// The NEON intrinsics that are LLVM's own under another name, with their number of operands.
pub const NEON_AS_LLVM: [(&str, &str, usize); 9] = [
    ("fmin", "minimum", 2),
    ("fmax", "maximum", 2),
    ("fminnm", "minnum", 2),
    ("fmaxnm", "maxnum", 2),
    ("frintn", "roundeven", 1),
    ("fminv", "vector.reduce.fminimum", 1),
    ("fmaxv", "vector.reduce.fmaximum", 1),
    ("fminnmv", "vector.reduce.fmin", 1),
    ("fmaxnmv", "vector.reduce.fmax", 1),
];

/// Whether a static is where std remembers the CPU's features.
pub fn is_feature_cache(path: &str) -> bool {
    path == "std_detect::detect::cache::CACHE"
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
