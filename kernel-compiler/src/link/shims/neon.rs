//! Shims for AArch64 intrinsics. NEON is always there on AArch64, as SSE is on x86-64.

/// The intrinsics that are not NEON's, each with its shim.
pub const BY_PATH: &[(&str, &str)] = &[("llvm.aarch64.isb", "nothing")];

/// The NEON intrinsics that are LLVM's own under another name, with their number of operands.
const NEON_AS_LLVM: [(&str, &str, usize); 9] = [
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

/// The shim for an intrinsic on a vector of floats.
pub fn shim(path: &str) -> Option<String> {
    let (operation, types) = path.strip_prefix("llvm.aarch64.neon.")?.split_once('.')?;
    let vector = types.rsplit('.').next().filter(|it| ["v2f32", "v4f32", "v2f64"].contains(it))?;
    let is_known =
        ["faddp", "faddv"].contains(&operation) || NEON_AS_LLVM.iter().any(|it| it.0 == operation);
    is_known.then(|| format!("neon.{operation}.{vector}"))
}

/// The IR of the shims.
pub fn definitions() -> String {
    [define("float", 2, "v2f32"), define("float", 4, "v4f32"), define("double", 2, "v2f64")]
        .concat()
}

/// The NEON operations on vectors of `lanes` of `ty`.
fn define(ty: &str, lanes: u32, suffix: &str) -> String {
    let mut text = include_str!("neon.ll").to_owned();
    for (operation, intrinsic, operands) in NEON_AS_LLVM {
        let result = if intrinsic.starts_with("vector.reduce") { "$T" } else { "$V" };
        let operands = ["$V %a", "$V %b"][..operands].join(", ");
        text += &format!(
            "define {result} @kernel.neon.{operation}.$W({operands}) alwaysinline {{
              %result = call {result} @llvm.{intrinsic}.$W({operands})
              ret {result} %result
            }}\n"
        );
    }
    let mask = |first: u32| {
        let picks = Vec::from_iter((0..lanes).map(|lane| format!("i32 {}", first + 2 * lane)));
        format!("<{lanes} x i32> <{}>", picks.join(", "))
    };
    let values = [
        ("$EVEN", mask(0)),
        ("$ODD", mask(1)),
        ("$LAST", if lanes == 2 { "%pairs" } else { "%fours" }.into()),
        ("$V", format!("<{lanes} x {ty}>")),
        ("$T", ty.into()),
        ("$W", suffix.into()),
    ];
    values.iter().fold(text, |text, (name, value)| text.replace(name, value))
}
