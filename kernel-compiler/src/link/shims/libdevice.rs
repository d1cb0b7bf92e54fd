//! Shifts and conversions with PTX's results where LLVM's are poison. libdevice relies on those.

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

/// The IR of the shims.
pub fn definitions() -> String {
    let mut text = String::new();
    for (name, bits) in [("shl", "32"), ("shl", "64"), ("lshr", "32"), ("lshr", "64")] {
        text += &SHIFT.replace("$OP", name).replace("$N", bits);
    }
    for (bits, ty) in [("32", "double"), ("64", "double"), ("64", "float")] {
        let conversion = CONVERSION.replace("$N", bits).replace("$T", ty);
        text.extend(["fptosi", "fptoui"].map(|name| conversion.replace("$OP", name)));
    }
    text
}
