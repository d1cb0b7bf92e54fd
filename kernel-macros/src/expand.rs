//! The host function that replaces a kernel.
//!
//! It holds the user's function, and a `prepare` function that wraps a call of it in a closure.
//! `prepare` has the kernel's own generics and no others, so the closure's type is the kernel's
//! instance whatever kinds of buffer the host passes.

use crate::ast::{Function, Kernel, Param};
use crate::kind::{Contents, Kind, is_written, local, named_buffers, unwrapped};
use crate::{embed, ffi};
use kernel_image::contract::symbol;
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::visit_mut::VisitMut;
use syn::{
    GenericParam, Generics, Ident, Path, Type, TypeImplTrait, TypeParamBound, TypeReference,
    WhereClause, WherePredicate, parse_quote,
};

pub fn kernel(kernel: &Kernel) -> TokenStream {
    let rt = &kernel.options.runtime.clone().unwrap_or_else(embed::runtime_path);
    let Function { attrs, vis, sig, block, .. } = &kernel.function;
    let name = &sig.ident;
    // The user's function keeps its name for debuggers, unless that would hide a parameter.
    let mut inner = sig.clone();
    if kernel.params.iter().any(|param| param.name == *name) {
        inner.ident = local("__kernel");
    }
    // rustc suggests this lifetime where a struct's is left out.
    if kernel.params.iter().any(|param| Contents::of(param.ty()).launch) {
        inner.generics.params.insert(0, parse_quote!('launch));
    }
    let inner_name = &inner.ident;
    let prepare = Ident::new(symbol::PREPARE, Span::call_site());
    let unsafety = kernel.is_unsafe().then(|| quote!(unsafe));

    let generics = bounded_generics(kernel, rt);
    let where_clause = &generics.where_clause;
    let users_bounds = sig.generics.where_clause.as_ref().map_or(0, |it| it.predicates.len());
    let quiet_bounds = where_clause.as_ref().map(|bounds| quiet(bounds, users_bounds));
    let turbofish = turbofish(&generics);
    let borrowed: Vec<_> = kernel.params.iter().filter(|param| !param.is_value()).collect();
    let mut host_generics = generics.clone();
    if !kernel.params.is_empty() {
        host_generics.params.insert(0, parse_quote!('launch));
    }
    let borrow = (!borrowed.is_empty()).then(|| quote!(+ 'launch));

    let names = kernel.params.iter().map(|param| &param.name);
    let host_params = kernel.params.iter().map(|param| host_param(param, rt));
    let raw_params = kernel.params.iter().map(|param| raw_param(param, rt));
    let arguments = kernel.params.iter().map(|param| argument(param, rt));
    let copies = kernel.params.iter().map(|Param { name, .. }| quote!(let mut #name = #name;));
    let accesses = local("accesses");
    let rooms = borrowed.iter().map(|param| param.kind.room(rt));
    let binds = borrowed.iter().map(|Param { name, kind, .. }| {
        let raw = kind.bind(&quote!(#name), &accesses, rt);
        quote!(let #name = { let #accesses = &mut #accesses; #raw };)
    });

    let declaration = declaration(kernel, &borrowed, rt);
    let keep = (!kernel.is_generic()).then(|| {
        quote! {
            // If a bound fails, the trait's constant stands in, and adds no second error.
            enum __Address {}
            impl #rt::__private::NoAddress for __Address {}
            impl __Address #quiet_bounds {
                const OF_KERNEL: *const () = #prepare as *const ();
            }
            #[used]
            static __KEEP: #rt::__private::Keep = {
                #[allow(unused_imports)]
                use #rt::__private::NoAddress as _;
                #rt::__private::Keep(__Address::OF_KERNEL)
            };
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
            #quiet_bounds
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
            #[allow(unused_mut)]
            let mut #accesses = #rt::__private::Accesses::<(#(#rooms,)*)>::new();
            #(#binds)*
            let #body = #prepare #turbofish (#(#names),*);
            unsafe { #rt::__private::Bound::new(#body, #accesses) }
        }
    }
}

/// A function that takes anything, so that a bad signature gives no more errors where it is used.
pub fn stub(kernel: &Kernel) -> TokenStream {
    let rt = &kernel.options.runtime.clone().unwrap_or_else(embed::runtime_path);
    let Function { attrs, vis, sig, block, .. } = &kernel.function;
    let (name, generics, where_clause) = (&sig.ident, &sig.generics, &sig.generics.where_clause);
    let params = kernel.params.iter().map(|param| match &param.kind {
        Kind::Value(ty) => quote!(_: #ty),
        _ => quote!(_: impl ::core::marker::Sized),
    });
    // The body stays, so that its imports count as used.
    let inner = sig.receiver().is_none().then(|| quote!(#sig #block));
    quote! {
        #(#attrs)*
        #[allow(dead_code, unreachable_code)]
        #vis fn #name #generics (#(#params),*) -> impl #rt::Call #where_clause {
            #inner
            let stub: #rt::__private::Bound<'static, fn(), ()> = ::core::unreachable!();
            stub
        }
    }
}

/// The kernel's generics, with the bounds that launching needs.
fn bounded_generics(kernel: &Kernel, rt: &Path) -> Generics {
    let mut generics = kernel.function.sig.generics.clone();
    let types: Vec<_> = generics.type_params().map(|param| param.ident.clone()).collect();
    let predicates = &mut generics.make_where_clause().predicates;
    predicates.extend(types.iter().map(|ty| -> WherePredicate { parse_quote!(#ty: 'static) }));
    predicates.extend(kernel.params.iter().flat_map(|param| param.kind.bounds(rt)));
    generics
}

/// The same bounds, with a binder on each but the `first` few, which are the user's and may allow
/// none. rustc then reports a false one only where the item is used.
/// The lifetime has the host function's name, so that an error which suggests it is shown once.
fn quiet(bounds: &WhereClause, first: usize) -> WhereClause {
    let mut bounds = bounds.clone();
    for predicate in bounds.predicates.iter_mut().skip(first) {
        if let WherePredicate::Type(predicate) = predicate {
            let has_binder =
                |bound: &_| matches!(bound, TypeParamBound::Trait(it) if it.lifetimes.is_some());
            if !predicate.bounds.iter().any(has_binder) {
                predicate.lifetimes.get_or_insert_with(|| parse_quote!(for<'launch>));
            }
        }
    }
    bounds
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
    let (name, any) = (&param.name, quote!(?::core::marker::Sized));
    match &param.kind {
        Kind::Value(_) => by_value(name, param),
        // Within `impl`, a struct's lifetime that is left out would give a second error.
        Kind::Reference(to) if !is_written(to) && matches!(unwrapped(&to.elem), Type::Path(_)) => {
            let ty = param.kind.host_type(&parse_quote!('launch), rt);
            quote!(#name: #ty)
        }
        Kind::Reference(to @ TypeReference { elem, .. }) if is_written(to) => {
            quote!(#name: &'launch mut (impl #rt::ArgMut<#elem> + #any))
        }
        Kind::Reference(TypeReference { elem, .. }) => {
            quote!(#name: &'launch (impl #rt::Arg<#elem> + #any))
        }
        kind => {
            let ty = kind.host_type(&parse_quote!('launch), rt);
            quote!(#name: #ty)
        }
    }
}

fn raw_param(param: &Param, rt: &Path) -> TokenStream {
    let (name, ty) = (&param.name, param.kind.raw_type(rt));
    if param.is_value() { by_value(name, param) } else { quote!(#name: #ty) }
}

/// What the user's function gets, from this thread's copy of the raw value.
fn argument(param: &Param, rt: &Path) -> TokenStream {
    let name = &param.name;
    let made = param.kind.in_kernel(&quote!(&mut #name), rt);
    match (&param.kind, param.reference()) {
        (Kind::Value(_), _) => quote!(#name),
        (Kind::Struct(_), Some(TypeReference { mutability, .. })) => quote!(&#mutability #made),
        _ => made,
    }
}

pub fn declaration(kernel: &Kernel, borrowed: &[&Param], rt: &Path) -> TokenStream {
    let ident = &kernel.function.sig.ident;
    let name = ident.unraw().to_string();
    let (file, line) = embed::location(ident);
    let unit = embed::unit();
    let named = borrowed.iter().map(|param| (param.name.unraw().to_string(), &param.kind));
    let buffers = named_buffers(named, rt);
    let options = kernel.options.fields.iter().map(|(field, value)| quote!(#field: #value));
    quote! {
        const {
            &#rt::__private::Declaration {
                name: #name,
                file: #file,
                unit: #unit,
                buffers: &#buffers,
                line: #line,
                options: #rt::__private::Options {
                    #(#options,)*
                    ..#rt::__private::Options::NONE
                },
            }
        }
    }
}
