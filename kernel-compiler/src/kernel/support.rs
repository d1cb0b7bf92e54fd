//! Defines the small functions that other stages put into a kernel.

use crate::llvm::Module;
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

static TEXT: LazyLock<String> = LazyLock::new(|| {
    let mut text = include_str!("support.ll").to_owned() + include_str!("x86.ll");
    for (ty, width) in [("float", "f32"), ("double", "f64")] {
        text += &include_str!("float.ll").replace("$T", ty).replace("$W", width);
    }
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
