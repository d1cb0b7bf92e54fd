//! What a kernel's signature must not have.

use crate::ast::{Kernel, Param};
use syn::{Error, ReturnType, Type};

pub fn check(kernel: &Kernel) -> Vec<Error> {
    let sig = &kernel.function.sig;
    let returned = match &sig.output {
        ReturnType::Type(_, ty) if !matches!(&**ty, Type::Tuple(unit) if unit.elems.is_empty()) => {
            Some(ty)
        }
        _ => None,
    };
    let errors = [
        sig.constness.map(|token| Error::new_spanned(token, "a kernel can't be `const`")),
        sig.asyncness.map(|token| Error::new_spanned(token, "a kernel can't be `async`")),
        sig.abi.as_ref().map(|abi| Error::new_spanned(abi, "a kernel can't be `extern`")),
        sig.receiver().map(|receiver| {
            Error::new_spanned(receiver, "a kernel can't take `self`: pass the value by name")
        }),
        returned.map(|ty| {
            let message = "a kernel returns nothing: write results to a `&[Slot<T>]` parameter";
            Error::new_spanned(ty, message)
        }),
    ];
    errors.into_iter().flatten().chain(kernel.params.iter().filter_map(check_param)).collect()
}

fn check_param(param: &Param) -> Option<Error> {
    if let Some(cfg) = param.syntax.attrs.iter().find(|attr| attr.path().is_ident("cfg")) {
        let message = "a kernel's parameter can't have `#[cfg]`: put it on the whole kernel";
        return Some(Error::new_spanned(cfg, message));
    }
    param.kind.error()
}
