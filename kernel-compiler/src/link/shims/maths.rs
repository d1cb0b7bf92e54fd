//! The maths functions, which libdevice or the runtime's portable bodies define.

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

/// The C names of the `f64` functions that std's float methods call.
const C_MATHS: [&str; 31] = [
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf",
    "erfc", "exp", "exp10", "exp2", "expm1", "fdim", "fmod", "hypot", "ldexp", "lgamma", "log",
    "log10", "log1p", "log2", "pow", "sin", "sinh", "tan", "tanh", "tgamma",
];

/// `sinf` for both `llvm.sin.f32` and `sinf`.
pub fn c_maths(path: &str) -> Option<String> {
    let (name, single) = match path.strip_prefix("llvm.").map(|name| name.split_once('.')) {
        Some(Some((name, width @ ("f32" | "f64")))) => (name, width == "f32"),
        Some(_) => return None,
        None if C_MATHS.contains(&path) => (path, false),
        None => (path.strip_suffix('f')?, true),
    };
    C_MATHS.contains(&name).then(|| format!("{name}{}", if single { "f" } else { "" }))
}
