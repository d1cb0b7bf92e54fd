//! `#[derive(Params)]`: the host's struct of arguments, and the traits that join the two.

use crate::embed;
use crate::kind::{Kind, SetLifetimes, local, named_buffers};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::visit_mut::VisitMut;
use syn::{
    Data, DataStruct, DeriveInput, Error, Fields, GenericParam, Generics, Lifetime, Member, Path,
    Result, WherePredicate, parse_quote,
};

fn runtime_path(input: &DeriveInput) -> Result<Path> {
    let mut rt = embed::runtime_path();
    for attr in input.attrs.iter().filter(|attr| attr.path().is_ident("params")) {
        attr.parse_nested_meta(|option| {
            if !option.path.is_ident("crate") {
                return Err(option.error("the only option is `crate = path`"));
            }
            rt = option.value()?.parse()?;
            Ok(())
        })?;
    }
    Ok(rt)
}

/// The struct's fields and its one lifetime.
fn check(input: &DeriveInput) -> Result<(&Fields, &Lifetime)> {
    let error = |message| Err(Error::new(input.ident.span(), message));
    let lifetimes: Vec<_> = input.generics.lifetimes().collect();
    match (&input.data, &lifetimes[..]) {
        (_, []) => error(
            "a type with no lifetime holds no buffers, so it needs no `Params`: derive `Clone` and \
             `Copy`, and pass it by value",
        ),
        (Data::Struct(DataStruct { fields, .. }), [one]) => Ok((fields, &one.lifetime)),
        (Data::Struct(_), _) => {
            error("a struct of buffers must have one lifetime, as all last for the same launch")
        }
        _ => error(
            "`Params` must be on a struct: give it an `Option` for each buffer that may be absent",
        ),
    }
}

pub fn params(input: &DeriveInput) -> Result<TokenStream> {
    let ((fields, life), rt) = (check(input)?, &runtime_path(input)?);
    let kinds: Vec<_> = fields.iter().map(|field| Kind::of(&field.ty)).collect();
    kinds.iter().filter_map(Kind::error).try_for_each(Err)?;
    let leaves: Vec<_> = kinds.iter().flat_map(Kind::leaves).collect();
    if let Some(Kind::Generic(path)) = leaves.iter().find(|leaf| matches!(leaf, Kind::Generic(_))) {
        return Err(Error::new_spanned(path, "`InKernel` must be in a kernel's own parameter"));
    }

    // `Params` is implemented with `'static` for the lifetime, and `InKernel` puts it back.
    let mut generics = input.generics.clone();
    let types = input.generics.type_params().map(|param| &param.ident);
    let predicates = &mut generics.make_where_clause().predicates;
    predicates.extend(types.map(|ty| -> WherePredicate { parse_quote!(#ty: 'static) }));
    let mut fixed = Generics {
        params: generics
            .params
            .iter()
            .filter(|it| !matches!(it, GenericParam::Lifetime(_)))
            .cloned()
            .collect(),
        ..generics.clone()
    };
    SetLifetimes(parse_quote!('static)).visit_generics_mut(&mut fixed);
    for generics in [&mut generics, &mut fixed] {
        let bounds = kinds.iter().flat_map(|kind| kind.bounds(rt));
        generics.make_where_clause().predicates.extend(bounds);
    }
    let (with_life, _, bounds) = generics.split_for_impl();
    let (without_life, _, fixed_bounds) = fixed.split_for_impl();
    let rest = fixed.params.iter().map(|param| match param {
        GenericParam::Type(param) => &param.ident,
        GenericParam::Const(param) => &param.ident,
        GenericParam::Lifetime(_) => unreachable!("it has none"),
    });
    let rest = quote!(#(#rest),*);

    let DeriveInput { vis, ident: name, .. } = input;
    let args = format_ident!("{}Args", name.unraw(), span = name.span());
    let (this, these_args) = (quote!(#name<'static, #rest>), quote!(#args<#life, #rest>));
    let members: Vec<_> = fields.members().collect();
    let labels = members.iter().map(|member| match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    });
    let buffers = named_buffers(labels.zip(&kinds), rt);

    let declare = |types: Vec<TokenStream>, bounds: Option<&syn::WhereClause>| match fields {
        Fields::Named(_) => quote!(#bounds { #(#types),* }),
        _ => quote!((#(#types),*) #bounds;),
    };
    let host_fields = fields.iter().zip(&kinds).map(|(field, kind)| {
        let syn::Field { attrs, vis, ident, colon_token, .. } = field;
        let docs = attrs.iter().filter(|attr| attr.path().is_ident("doc"));
        let ty = kind.host_type(life, rt);
        quote!(#(#docs)* #vis #ident #colon_token #ty)
    });
    let host_fields = declare(host_fields.collect(), bounds);
    let raw_fields =
        fields.iter().zip(&kinds).map(|(syn::Field { ident, colon_token, .. }, kind)| {
            let ty = kind.raw_type(rt);
            quote!(#ident #colon_token #ty)
        });
    // Without the marker, a generic parameter that only a bound names would be unused.
    let marker = quote!(::core::marker::PhantomData<fn() -> #this>);
    let (marker_field, marker_member): (_, Member) = match fields {
        Fields::Named(_) => (quote!(__marker: #marker), parse_quote!(__marker)),
        _ => (marker.clone(), fields.len().into()),
    };
    let raw_fields = declare(raw_fields.chain([marker_field]).collect(), fixed_bounds);
    let rooms = kinds.iter().map(|kind| kind.room(rt));

    let (raw, accesses) = (local("raw"), local("accesses"));
    let each = || members.iter().zip(&kinds);
    let borrows = each().map(|(member, kind)| kind.in_kernel(&quote!(&mut #raw.#member), rt));
    let binds = each().map(|(member, kind)| kind.bind(&quote!(self.#member), &accesses, rt));

    // A bound with a binder may be false, and then only takes the impl away.
    let nested = |bound: &dyn Fn(&Kind) -> TokenStream| {
        let structs = leaves.iter().filter(|leaf| matches!(leaf, Kind::Struct(_)));
        TokenStream::from_iter(structs.map(|leaf| bound(leaf)).map(|it| quote!(for<'__any> #it,)))
    };
    let is_exclusive =
        |leaf: &&Kind| matches!(leaf, Kind::Reference(to) if to.mutability.is_some());
    let shared = (!leaves.iter().any(is_exclusive)).then(|| {
        let own = fixed_bounds.iter().flat_map(|it| &it.predicates);
        let nested = nested(&|leaf| {
            let ty = leaf.params_type();
            quote!(#ty: #rt::SharedParams)
        });
        quote!(unsafe impl #without_life #rt::SharedParams for #this where #(#own,)* #nested {})
    });
    let copy = (!kinds.iter().any(Kind::writes)).then(|| {
        let own = bounds.iter().flat_map(|it| &it.predicates);
        let nested = nested(&|leaf| {
            let ty = leaf.host_type(life, rt);
            quote!(#ty: ::core::marker::Copy)
        });
        impl_copy(&quote!(#with_life), &these_args, &quote!(where #(#own,)* #nested))
    });
    let raw_copy = impl_copy(&quote!(#without_life), &quote!(__Raw<#rest>), &quote!(#fixed_bounds));
    let docs = format!("What the host passes for a [`{}`]: its buffers and values.", name.unraw());
    let record = embed::record();

    Ok(quote! {
        #[doc = #docs]
        #[allow(dead_code, private_bounds, clippy::type_complexity, clippy::multiple_bound_locations)]
        #vis struct #args #generics #host_fields

        #[allow(private_bounds, unused_unsafe, clippy::type_complexity, clippy::multiple_bound_locations)]
        const _: () = {
            // These two are public, as the fields' types need not be.
            pub struct __Raw #without_life #raw_fields
            pub struct __Room #without_life (#(#rooms,)* #marker) #fixed_bounds;
            #raw_copy
            #copy
            #shared

            unsafe impl #without_life #rt::Params for #this #fixed_bounds {
                type InKernel<'__kernel> = #name<'__kernel, #rest>;
                type Raw = __Raw<#rest>;
                type Room = __Room<#rest>;
                const BUFFERS: #rt::__private::Buffers = #buffers;

                #[inline(always)]
                unsafe fn from_raw(#raw: &mut Self::Raw) -> Self::InKernel<'_> {
                    unsafe { #name { #(#members: #borrows),* } }
                }
            }

            impl #without_life #rt::ParamsStruct for #this #fixed_bounds {
                type Args<#life> = #these_args;
            }

            unsafe impl #with_life #rt::Args for #these_args #bounds {
                type Params = #this;

                #[inline]
                fn bind<'__call, __R>(
                    self,
                    #accesses: &mut #rt::__private::Accesses<'__call, __R>,
                ) -> __Raw<#rest>
                where
                    Self: '__call,
                {
                    __Raw { #(#members: #binds,)* #marker_member: ::core::marker::PhantomData }
                }
            }

            #record
        };
    })
}

/// `derive(Clone, Copy)` would ask the same of each generic parameter.
fn impl_copy(generics: &TokenStream, ty: &TokenStream, bounds: &TokenStream) -> TokenStream {
    quote! {
        impl #generics ::core::marker::Copy for #ty #bounds {}

        impl #generics ::core::clone::Clone for #ty #bounds {
            #[inline]
            fn clone(&self) -> Self {
                *self
            }
        }
    }
}
