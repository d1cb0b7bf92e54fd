//! Defines the small functions that other stages put into a kernel.

use crate::llvm::Module;
use crate::program::substitute::NEON_AS_LLVM;
use std::sync::LazyLock;

/// For `half` and `bfloat`, which Rust passes as their bits.
const NARROW: &str = "
define i16 @kernel.$T.from_f32(float %x) alwaysinline {
  %narrow = fptrunc float %x to $T
  %bits = bitcast $T %narrow to i16
  ret i16 %bits
}

define float @kernel.$T.to_f32(i16 %bits) alwaysinline {
  %narrow = bitcast i16 %bits to $T
  %x = fpext $T %narrow to float
  ret float %x
}

define i16 @kernel.$T.from_f64(double %x) alwaysinline {
  %narrow = fptrunc double %x to $T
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

const SHIFT: &str = "
define i$N @kernel.$OP.i$N(i$N %x, i$N %by) alwaysinline {
  %shifted = $OP i$N %x, %by
  %fits = icmp ult i$N %by, $N
  %result = select i1 %fits, i$N %shifted, i$N 0
  ret i$N %result
}";

/// As PTX converts where either side has 64 bits: it saturates, and NaN gives the top bit.
const CONVERSION: &str = "
define i$N @kernel.$OP.i$N.$T($T %x) alwaysinline {
  %saturated = call i$N @llvm.$OP.sat($T %x)
  %top = call i$N @llvm.bitreverse(i$N 1)
  %nan = fcmp uno $T %x, %x
  %result = select i1 %nan, i$N %top, i$N %saturated
  ret i$N %result
}";

/// The NEON operations on vectors of `lanes` of `ty`.
fn neon(ty: &str, lanes: u32, suffix: &str) -> String {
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

static TEXT: LazyLock<String> = LazyLock::new(|| {
    let mut text = include_str!("support.ll").to_owned() + include_str!("x86.ll");
    for (ty, width) in [("float", "f32"), ("double", "f64")] {
        text += &include_str!("float.ll").replace("$T", ty).replace("$W", width);
    }
    text.extend([neon("float", 2, "v2f32"), neon("float", 4, "v4f32"), neon("double", 2, "v2f64")]);
    for (name, bits) in [("shl", "32"), ("shl", "64"), ("lshr", "32"), ("lshr", "64")] {
        text += &SHIFT.replace("$OP", name).replace("$N", bits);
    }
    for (bits, ty) in [("32", "double"), ("64", "double"), ("64", "float")] {
        let conversion = CONVERSION.replace("$N", bits).replace("$T", ty);
        text.extend(["fptosi", "fptoui"].map(|name| conversion.replace("$OP", name)));
    }
    let operators = ["add", "sub", "mul", "div"].map(|name| NARROW_OPERATOR.replace("$OP", name));
    let narrow = NARROW.to_owned() + &operators.concat();
    text + &narrow.replace("$T", "half") + &narrow.replace("$T", "bfloat")
});

pub fn link(module: &Module) -> Result<(), String> {
    module.link_text(&TEXT)
}
