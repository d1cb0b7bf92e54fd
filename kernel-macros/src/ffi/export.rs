//! Exports. Each is a hidden kernel that holds only its description, so that the compiler finds it
//! as it finds any other.

use super::{Prototype, check_signature, check_symbol, result_of, without_lifetimes};
use crate::ast::{Function, Kernel};
use crate::attr::Options;
use crate::kind::{Kind, local, unwrapped};
use crate::{embed, expand};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprLit, Ident, Lit, LitStr, Meta, Path, Result, Token, Type, parse_quote};

/// The options that say how a whole kernel runs.
const KERNELS_ONLY: [&str; 7] = [
    "max_threads",
    "min_blocks",
    "max_registers",
    "dependent_launch",
    "unchecked",
    "debug",
    "line_info",
];

/// `#[export_cuda]`: what follows the function, which stays as it is.
pub fn function(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let split = |input: ParseStream| {
        let symbol = input.parse::<Option<LitStr>>()?;
        input.parse::<Option<Token![,]>>()?;
        Ok((symbol, input.parse::<TokenStream>()?))
    };
    let ((symbol, rest), mut errors) = (split.parse2(options)?, Vec::new());
    let mut options = Options::parse(rest, &mut errors);
    let misplaced =
        options.fields.iter().filter(|(name, _)| KERNELS_ONLY.iter().any(|only| name == only));
    errors.extend(misplaced.map(|(name, _)| {
        Error::new(name.span(), format!("`{name}` is an option of kernels only"))
    }));
    errors.into_iter().try_for_each(Err)?;
    options.export = Some(symbol);

    let misused = |message| Error::new(Span::call_site(), message);
    let function: Function = syn::parse2(item)
        .map_err(|_| misused("`#[export_cuda]` must be on a function with a body"))?;
    let is_kernel = |path: &Path| path.segments.last().is_some_and(|last| last.ident == "kernel");
    if function.attrs.iter().any(|attr| is_kernel(attr.path())) {
        return Err(misused("write `#[kernel(export)]` to export a kernel"));
    }
    let kernel = Kernel::new(function, options);
    let rt = &kernel.options.runtime.clone().unwrap_or_else(embed::runtime_path);
    let name = &kernel.function.sig.ident;
    let (hidden, image) = (hidden(&kernel, name, false, rt)?, embed::image(rt, Some(name)));
    Ok(quote!(const _: () = { #hidden #image };))
}

/// `#[kernel(export)]`: items for the host function, where the user's is called `inner`.
pub fn kernel(kernel: &Kernel, inner: &Ident, rt: &Path) -> Option<TokenStream> {
    kernel.options.export.as_ref()?;
    Some(hidden(kernel, inner, true, rt).unwrap_or_else(Error::into_compile_error))
}

fn hidden(kernel: &Kernel, callee: &Ident, is_kernel: bool, rt: &Path) -> Result<TokenStream> {
    let Function { attrs, sig, .. } = &kernel.function;
    check_signature(sig)?;
    if kernel.is_generic() {
        return Err(Error::new(sig.ident.span(), "an export can't take `impl Trait`"));
    }
    let (symbol, at) = match kernel.options.export.as_ref().and_then(Option::as_ref) {
        Some(name) => (name.value(), name.span()),
        None => (sig.ident.unraw().to_string(), sig.ident.span()),
    };
    check_symbol(&symbol, at)?;

    let (ffi, frame) = (quote!(#rt::__private::ffi), local("frame"));
    let mut prototype = Prototype { symbol, result: result_of(sig), params: Vec::new() };
    let mut arguments = Vec::new();
    for param in &kernel.params {
        if is_kernel && !matches!(param.kind, Kind::Value(_) | Kind::Reference(_)) {
            let message =
                "C++ can't pass a group of buffers to an exported kernel: take each by itself";
            return Err(Error::new_spanned(param.ty(), message));
        }
        let name = param.name.unraw().to_string();
        let (at, next) = (prototype.params.len() + 1, prototype.params.len() + 2);
        let is_slice = |to: &&syn::TypeReference| matches!(unwrapped(&to.elem), Type::Slice(_));
        let Some(to) = param.reference().filter(|to| is_kernel || is_slice(to)) else {
            let ty = without_lifetimes(param.ty(), &sig.generics);
            arguments.push(quote!(#ffi::value::<#ty>(#frame, #at).read()));
            prototype.params.push((name, ty));
            continue;
        };
        let (target, mutability) = (without_lifetimes(&to.elem, &sig.generics), to.mutability);
        let raw = quote_spanned!(to.span()=> <<#target as #rt::Param>::Raw as #ffi::Flat>);
        let element = match unwrapped(&target) {
            Type::Slice(slice) => (*slice.elem).clone(),
            _ => parse_quote!(#raw::Element),
        };
        let first = quote!(#ffi::value::<*mut u8>(#frame, #at).read().cast());
        let len = quote!(#ffi::value::<usize>(#frame, #next).read());
        arguments.push(match (is_kernel, mutability) {
            (true, None) => quote!(<#target as #rt::Param>::from_raw(&#raw::new(#first, #len))),
            (true, Some(_)) => {
                quote!(<#target as #rt::ParamMut>::from_raw_mut(&mut #raw::new(#first, #len)))
            }
            (false, _) => quote! {
                ::core::slice::from_raw_parts_mut::<#element>(#ffi::not_null(#first), #len)
            },
        });
        let pointer: Type = match mutability {
            Some(_) => parse_quote!(*mut #element),
            None => parse_quote!(*const #element),
        };
        let len = (format!("{name}_len"), parse_quote!(usize));
        prototype.params.extend([(name, pointer), len]);
    }

    let docs = attrs.iter().filter_map(|attr| match &attr.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => match &doc.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
            _ => None,
        },
        _ => None,
    });
    let docs = docs.collect::<Vec<_>>().join("\n");
    let (check_types, described) = (prototype.check_types(), prototype.describe(rt));
    let declaration = expand::declaration(kernel, &[], rt);
    let body = local("body");
    Ok(quote! {
        #check_types

        #[allow(clippy::unit_arg, deprecated)]
        unsafe fn __call(#frame: *const *mut u8) {
            unsafe { ::core::ptr::write(#ffi::value(#frame, 0), #callee(#(#arguments),*)) }
        }

        fn __export() -> #rt::__private::Kernel {
            let #body = || {
                if #rt::__private::on_device() {
                    let export = const {
                        &#ffi::Export {
                            prototype: #described,
                            docs: #docs,
                            run: __call,
                            is_kernel: #is_kernel,
                        }
                    };
                    unsafe {
                        #rt::__gpu!((); #rt::__private::spec::DECLARE, #declaration);
                        #rt::__gpu!((); #rt::__private::spec::EXPORT, export);
                    }
                }
            };
            #rt::__private::Kernel::of(&#body, #declaration)
        }

        #[used]
        static __EXPORT: #rt::__private::Keep = #rt::__private::Keep(__export as *const ());
    })
}
