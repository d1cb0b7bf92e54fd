//! Lowers `as` from a float to an integer to one `cvt`, which saturates as Rust does.
//!
//! LLVM would compare with both limits first. `cvt` differs only for a NaN, which must give zero.

use crate::llvm::{Builder, Module, TypeKind};

pub fn lower(module: &Module) {
    for (prefix, sign) in [("llvm.fptosi.sat.", 's'), ("llvm.fptoui.sat.", 'u')] {
        let functions = module.functions().filter(|it| it.name().starts_with(prefix));
        for call in functions.flat_map(|it| it.calls()) {
            let (float, bits) = (call.operand(0), call.ty().bits());
            let (from, input) = match float.ty().kind() {
                TypeKind::Float => ("f32", 'f'),
                TypeKind::Double => ("f64", 'd'),
                _ => continue,
            };
            let output = match bits {
                32 => 'r',
                64 => 'l',
                _ => continue,
            };
            let convert = format!("cvt.rzi.{sign}{bits}.{from} $0, $1;");
            let text = match (from, bits) {
                ("f32", 32) => convert,
                ("f32", _) if sign == 'u' => {
                    "{ .reg .f32 %x; max.f32 %x, $1, 0f00000000; cvt.rzi.u64.f32 $0, %x; }".into()
                }
                _ => format!(
                    "{{ .reg .pred %nan; setp.nan.{from} %nan, $1, $1; {convert} \
                     selp.b{bits} $0, 0, $0, %nan; }}"
                ),
            };
            let registers = format!("={output},{input}");
            let new = Builder::before(call).assembly(call.ty(), &text, &registers, false, &[float]);
            new.set_pure();
            call.replace(new);
        }
    }
}
