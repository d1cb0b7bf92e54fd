//! Shims for the `half` crate.

use super::AssemblyShim;

/// Its inline assembly for AArch64.
pub const ASSEMBLY: &[AssemblyShim] = &[
    ("fcvt ${0:s}, ${1:h}", "half.to_f32", "float (i16)"),
    ("fcvt ${0:d}, ${1:h}", "half.to_f64", "double (i16)"),
    ("fcvt ${0:h}, ${1:s}", "half.from_f32", "i16 (float)"),
    ("fcvt ${0:h}, ${1:d}", "half.from_f64", "i16 (double)"),
    ("fadd ${0:h}, ${1:h}, ${2:h}", "half.add", "i16 (i16, i16)"),
    ("fsub ${0:h}, ${1:h}, ${2:h}", "half.sub", "i16 (i16, i16)"),
    ("fmul ${0:h}, ${1:h}, ${2:h}", "half.mul", "i16 (i16, i16)"),
    ("fdiv ${0:h}, ${1:h}, ${2:h}", "half.div", "i16 (i16, i16)"),
];

/// The conversions and operators of the `half` crate, which GPUs have instructions for.
pub fn shim(path: &str) -> Option<String> {
    // In a library's optimised code, rustc has inlined the methods, and left calls of these.
    let inner = match path {
        "half::bfloat::convert::f32_to_bf16" => Some("bfloat.from_f32"),
        "half::bfloat::convert::bf16_to_f32" => Some("bfloat.to_f32"),
        "half::binary16::arch::f32_to_f16_fallback" => Some("half.from_f32"),
        "half::binary16::arch::f16_to_f32_fallback" => Some("half.to_f32"),
        _ => None,
    };
    if let Some(name) = inner {
        return Some(name.into());
    }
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

/// For `half` and `bfloat`, which Rust passes as their bits.
///
/// Without the fences, LLVM takes an integer with few significant bits to be exact in a `half`, even if
/// it overflows.
const NARROW: &str = "
define i16 @kernel.$T.from_f32(float %x) alwaysinline {
  %fenced = call float @llvm.arithmetic.fence.f32(float %x)
  %narrow = fptrunc float %fenced to $T
  %bits = bitcast $T %narrow to i16
  ret i16 %bits
}

define float @kernel.$T.to_f32(i16 %bits) alwaysinline {
  %narrow = bitcast i16 %bits to $T
  %x = fpext $T %narrow to float
  ret float %x
}

define i16 @kernel.$T.from_f64(double %x) alwaysinline {
  %fenced = call double @llvm.arithmetic.fence.f64(double %x)
  %narrow = fptrunc double %fenced to $T
  %bits = bitcast $T %narrow to i16
  ret i16 %bits
}

define double @kernel.$T.to_f64(i16 %bits) alwaysinline {
  %narrow = bitcast i16 %bits to $T
  %x = fpext $T %narrow to double
  ret double %x
}";

const NARROW_OPERATOR: &str = "
define i16 @kernel.$T.$OP(i16 %a, i16 %b) alwaysinline {
  %x = bitcast i16 %a to $T
  %y = bitcast i16 %b to $T
  %z = f$OP $T %x, %y
  %bits = bitcast $T %z to i16
  ret i16 %bits
}";

/// The IR of the shims.
pub fn definitions() -> String {
    let operators = ["add", "sub", "mul", "div"].map(|name| NARROW_OPERATOR.replace("$OP", name));
    let narrow = NARROW.to_owned() + &operators.concat();
    // No integer overflows a `bfloat`.
    narrow.replace("$T", "half") + &narrow.replace("$T", "bfloat").replace("%fenced to", "%x to")
}

#[cfg(test)]
mod tests {
    use std::any::type_name_of_val;
    use std::ops::{Add, Div, Mul, Sub};

    #[test]
    fn each_conversion_and_operator_of_half_has_its_shim() {
        macro_rules! check {
            ($ty:ty, $name:literal) => {
                for (operation, path) in [
                    ("from_f32", type_name_of_val(&<$ty>::from_f32)),
                    ("to_f32", type_name_of_val(&<$ty>::to_f32)),
                    ("add", type_name_of_val(&<$ty as Add>::add)),
                    ("sub", type_name_of_val(&<$ty as Sub>::sub)),
                    ("mul", type_name_of_val(&<$ty as Mul>::mul)),
                    ("div", type_name_of_val(&<$ty as Div>::div)),
                ] {
                    assert_eq!(super::shim(path), Some(format!("{}.{operation}", $name)), "{path}");
                }
            };
        }
        check!(half::f16, "half");
        check!(half::bf16, "bfloat");
    }
}
