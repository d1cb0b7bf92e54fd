//! What a kernel's signature must not have.

use crate::ast::{Contents, Kernel, Param, unwrapped};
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
    let error = |message| Some(Error::new_spanned(&param.syntax.ty, message));
    if let Some(cfg) = param.syntax.attrs.iter().find(|attr| attr.path().is_ident("cfg")) {
        let message = "a kernel's parameter can't have `#[cfg]`: put it on the whole kernel";
        return Some(Error::new_spanned(cfg, message));
    }
    match param.reference() {
        None if Contents::of(param.ty()).pointer => error(
            "a GPU can't follow a pointer into the host: take `&[T]` or `DevicePtr<T>` for data, \
             and a closure such as `impl Fn(T) -> T` for code",
        ),
        None => None,
        Some(to) if to.mutability.is_some() && matches!(unwrapped(&to.elem), Type::Slice(_)) => {
            error(
                "`&mut [T]` would alias between threads: take `&[Slot<T>]` to share writable \
                 memory, or `&mut Exclusive<T>` to give each thread its own part",
            )
        }
        Some(to) if to.lifetime.as_ref().is_some_and(|lifetime| lifetime.ident == "static") => {
            error("a kernel's references last for one launch, so they can't be `'static`")
        }
        Some(to) if Contents::of(&to.elem).impl_trait => error(
            "`impl Trait` can't stand behind a kernel's reference: take a closure by value, and \
             name an element's type as a generic parameter",
        ),
        Some(to) if Contents::of(&to.elem).pointer => {
            error("a buffer can't hold pointers into the host: store indices or plain data")
        }
        Some(_) => None,
    }
}
