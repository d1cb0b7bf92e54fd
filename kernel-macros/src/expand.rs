//! The host function that replaces a kernel.
//!
//! It holds the user's function, and a `prepare` function that wraps a call of it in a closure.
//! `prepare` has the kernel's own generics and no others, so the closure's type is the kernel's
//! instance whatever kinds of buffer the host passes.

use crate::ast::{Contents, Function, Kernel, Param};
use crate::{embed, ffi};
use kernel_image::contract::symbol;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{GenericParam, Generics, Ident, Path, TypeImplTrait, parse_quote};

pub fn kernel(kernel: &Kernel) -> TokenStream {
    let rt = &kernel.options.runtime.clone().unwrap_or_else(embed::runtime_path);
    let Function { attrs, vis, sig, block, .. } = &kernel.function;
    let name = &sig.ident;
    // The user's function keeps its name for debuggers, unless that would hide a parameter.
    let mut inner = sig.clone();
    if kernel.params.iter().any(|param| param.name == *name) {
        inner.ident = local("__kernel");
    }
    let inner_name = &inner.ident;
    let prepare = Ident::new(symbol::PREPARE, Span::call_site());
    let unsafety = kernel.is_unsafe().then(|| quote!(unsafe));

    let generics = bounded_generics(kernel, rt);
    let where_clause = &generics.where_clause;
    let turbofish = turbofish(&generics);
    let references: Vec<_> = kernel.params.iter().filter(|p| p.reference().is_some()).collect();
    let mut host_generics = generics.clone();
    let borrow = (!references.is_empty()).then(|| {
        host_generics.params.insert(0, parse_quote!('launch));
        quote!(+ 'launch)
    });

    let names = kernel.params.iter().map(|param| &param.name);
    let host_params = kernel.params.iter().map(|param| host_param(param, rt));
    let raw_params = kernel.params.iter().map(|param| raw_param(param, rt));
    let arguments = kernel.params.iter().map(|param| argument(param, rt));
    let copies = kernel.params.iter().map(|Param { name, .. }| quote!(let mut #name = #name;));
    let accesses: Vec<_> = (0..references.len()).map(|n| local(&format!("access_{n}"))).collect();
    let binds = references.iter().zip(&accesses).map(|(param, access)| bind(param, access, rt));

    let declaration = declaration(kernel, &references, rt);
    let keep = (!kernel.is_generic()).then(|| {
        quote! {
            #[used]
            static __KEEP: #rt::__private::Keep = #rt::__private::Keep(#prepare as *const ());
        }
    });
    let export = ffi::export::kernel(kernel, inner_name, rt);
    let image = embed::image(rt, Some(name));
    let body = local("body");
    quote! {
        #(#attrs)*
        #[allow(clippy::multiple_bound_locations)]
        #vis #unsafety fn #name #host_generics (#(#host_params),*) -> impl #rt::Call #borrow
        #where_clause
        {
            #[inline]
            #inner #block

            #[allow(unused_mut, unused_unsafe, clippy::too_many_arguments)]
            fn #prepare #generics (#(#raw_params),*)
                -> (#rt::__private::Kernel, impl #rt::__private::Body)
            #where_clause
            {
                let #body = move || {
                    if #rt::__private::on_device() {
                        unsafe { #rt::__gpu!((); #rt::__private::spec::DECLARE, #declaration) }
                    }
                    #(#copies)*
                    unsafe { #inner_name #turbofish (#(#arguments),*) }
                };
                (#rt::__private::Kernel::of(&#body, #declaration), #body)
            }

            #keep
            #export
            #image
            #(#binds)*
            let #body = #prepare #turbofish (#(#names),*);
            unsafe { #rt::__private::Bound::new(#body, [#(#accesses),*]) }
        }
    }
}

/// A function that takes anything, so that a bad signature gives no more errors where it is used.
pub fn stub(kernel: &Kernel) -> TokenStream {
    let rt = &kernel.options.runtime.clone().unwrap_or_else(embed::runtime_path);
    let Function { attrs, vis, sig, block, .. } = &kernel.function;
    let (name, generics, where_clause) = (&sig.ident, &sig.generics, &sig.generics.where_clause);
    let params = kernel.params.iter().map(|param| match param.reference() {
        Some(_) => quote!(_: impl ::core::marker::Sized),
        None => {
            let ty = param.ty();
            quote!(_: #ty)
        }
    });
    // The body stays, so that its imports count as used.
    let inner = sig.receiver().is_none().then(|| quote!(#sig #block));
    quote! {
        #(#attrs)*
        #[allow(dead_code, unreachable_code)]
        #vis fn #name #generics (#(#params),*) -> impl #rt::Call #where_clause {
            #inner
            let stub: #rt::__private::Bound<'static, fn(), 0> = ::core::unreachable!();
            stub
        }
    }
}

/// A name that the user's code can't collide with.
fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// The kernel's generics, with the bounds that launching needs.
fn bounded_generics(kernel: &Kernel, rt: &Path) -> Generics {
    let mut generics = kernel.function.sig.generics.clone();
    let types: Vec<_> = generics.type_params().map(|param| param.ident.clone()).collect();
    let predicates = &mut generics.make_where_clause().predicates;
    predicates.extend(types.iter().map(|ty| -> syn::WherePredicate { parse_quote!(#ty: 'static) }));
    for param in &kernel.params {
        let ty = param.ty();
        let predicate = match param.reference() {
            Some(to) => {
                let (target, bound) = (&to.elem, param_trait(param, rt));
                quote_spanned!(ty.span()=> #target: #bound)
            }
            None if Contents::of(ty).impl_trait => continue,
            None => {
                quote_spanned!(ty.span()=> #ty: ::core::marker::Copy + ::core::marker::Send + 'static)
            }
        };
        predicates.push(parse_quote!(#predicate));
    }
    generics
}

fn param_trait(param: &Param, rt: &Path) -> TokenStream {
    let span = param.ty().span();
    let rt = quote!(#rt).into_iter().map(|mut token| {
        token.set_span(token.span().located_at(span));
        token
    });
    match param.reference().and_then(|to| to.mutability) {
        Some(_) => quote_spanned!(span=> #(#rt)*::ParamMut),
        None => quote_spanned!(span=> #(#rt)*::Param),
    }
}

fn turbofish(generics: &Generics) -> TokenStream {
    let names = generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(param) => Some(&param.ident),
        GenericParam::Const(param) => Some(&param.ident),
        GenericParam::Lifetime(_) => None,
    });
    quote!(::<#(#names),*>)
}

fn by_value(name: &Ident, param: &Param) -> TokenStream {
    struct Sendable;
    impl VisitMut for Sendable {
        fn visit_type_impl_trait_mut(&mut self, ty: &mut TypeImplTrait) {
            let more: TypeImplTrait =
                parse_quote!(impl ::core::marker::Copy + ::core::marker::Send + 'static);
            ty.bounds.extend(more.bounds);
        }
    }
    let mut ty = param.ty().clone();
    Sendable.visit_type_mut(&mut ty);
    quote!(#name: #ty)
}

fn host_param(param: &Param, rt: &Path) -> TokenStream {
    let name = &param.name;
    let Some(to) = param.reference() else { return by_value(name, param) };
    let target = &to.elem;
    if param.is_written() {
        quote!(#name: &'launch mut (impl #rt::ArgMut<#target> + ?::core::marker::Sized))
    } else {
        quote!(#name: &'launch (impl #rt::Arg<#target> + ?::core::marker::Sized))
    }
}

fn raw_param(param: &Param, rt: &Path) -> TokenStream {
    let name = &param.name;
    let Some(to) = param.reference() else { return by_value(name, param) };
    let target = &to.elem;
    quote!(#name: <#target as #rt::Param>::Raw)
}

fn bind(param: &Param, access: &Ident, rt: &Path) -> TokenStream {
    let (name, target) = (&param.name, param.reference().map(|to| &to.elem));
    if param.is_written() {
        quote!(let (#name, #access) = #rt::ArgMut::<#target>::bind_mut(#name);)
    } else {
        quote!(let (#name, #access) = #rt::Arg::<#target>::bind(#name);)
    }
}

/// What the user's function gets, from this thread's copy of the raw value.
fn argument(param: &Param, rt: &Path) -> TokenStream {
    let name = &param.name;
    match param.reference().map(|to| (to.mutability, &to.elem)) {
        Some((Some(_), target)) => quote!(<#target as #rt::ParamMut>::from_raw_mut(&mut #name)),
        Some((None, target)) => quote!(<#target as #rt::Param>::from_raw(&#name)),
        None => quote!(#name),
    }
}

pub fn declaration(kernel: &Kernel, references: &[&Param], rt: &Path) -> TokenStream {
    let ident = &kernel.function.sig.ident;
    let name = ident.unraw().to_string();
    let (file, line) = embed::location(ident);
    let unit = embed::unit();
    let buffers = references.iter().map(|param| param.name.unraw().to_string());
    let options = kernel.options.fields.iter().map(|(field, value)| quote!(#field: #value));
    quote! {
        const {
            &#rt::__private::Declaration {
                name: #name,
                file: #file,
                unit: #unit,
                buffers: &[#(#buffers),*],
                line: #line,
                options: #rt::__private::Options {
                    #(#options,)*
                    ..#rt::__private::Options::NONE
                },
            }
        }
    }
}
