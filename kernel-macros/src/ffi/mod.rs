//! Calls between Rust and CUDA C++, in both directions.

pub mod export;
pub mod import;

use proc_macro2::TokenStream;
use quote::quote;
use syn::visit_mut::VisitMut;
use syn::{Error, Generics, Lifetime, Path, ReturnType, Signature, Type, parse_quote};

/// A function as C++ sees it.
struct Prototype {
    symbol: String,
    result: Type,
    params: Vec<(String, Type)>,
}

impl Prototype {
    /// The constant for the compiler.
    fn describe(&self, rt: &Path) -> TokenStream {
        let Self { symbol, result, params } = self;
        let named = params.iter().map(|(name, ty)| (name.as_str(), ty));
        let values = [("", result)].into_iter().chain(named).map(|(name, ty)| {
            let probe = quote!(#rt::__private::ffi::type_probe::<#ty> as *const ());
            quote!(#rt::__private::ffi::Parameter { name: #name, probe: #probe })
        });
        quote!(#rt::__private::ffi::Prototype { symbol: #symbol, values: &[#(#values),*] })
    }

    /// Has rustc refuse the types whose layout C can't know.
    fn check_types(&self) -> TokenStream {
        let is_unit = matches!(&self.result, Type::Tuple(unit) if unit.elems.is_empty());
        let result = (!is_unit).then_some(&self.result);
        let types = self.params.iter().map(|(_, ty)| ty).chain(result);
        quote! {
            #[deny(improper_ctypes)]
            #[allow(dead_code, clashing_extern_declarations)]
            unsafe extern "C" {
                fn __shared_with_cuda(#(_: #types),*);
            }
        }
    }
}

/// `ty`, for use where the function's own lifetimes are not in scope.
fn without_lifetimes(ty: &Type, generics: &Generics) -> Type {
    struct Elide<'a>(&'a Generics);
    impl VisitMut for Elide<'_> {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            if self.0.lifetimes().any(|param| param.lifetime == *lifetime) {
                *lifetime = Lifetime::new("'_", lifetime.span());
            }
        }
    }
    let mut ty = ty.clone();
    Elide(generics).visit_type_mut(&mut ty);
    ty
}

fn result_of(sig: &Signature) -> Type {
    match &sig.output {
        ReturnType::Type(_, ty) => without_lifetimes(ty, &sig.generics),
        ReturnType::Default => parse_quote!(()),
    }
}

/// Refuses what no C function can be.
fn check_signature(sig: &Signature) -> syn::Result<()> {
    let refuse = |tokens: &dyn quote::ToTokens, what: &str| {
        Some(Error::new_spanned(tokens, format!("a function shared with CUDA C++ can't {what}")))
    };
    let generics = &sig.generics;
    let is_generic = generics.params.len() > generics.lifetimes().count();
    let errors = [
        sig.asyncness.and_then(|token| refuse(&token, "be `async`")),
        sig.receiver().and_then(|receiver| refuse(receiver, "take `self`")),
        sig.variadic.as_ref().and_then(|dots| refuse(dots, "be variadic")),
        refuse(generics, "be generic: write one for each type").filter(|_| is_generic),
    ];
    errors.into_iter().flatten().next().map_or(Ok(()), Err)
}

/// Refuses a name that is not an identifier in both C and PTX.
fn check_symbol(symbol: &str, at: proc_macro2::Span) -> syn::Result<()> {
    let is_word = symbol.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word && symbol.starts_with(|c: char| !c.is_ascii_digit()) && symbol != "_" {
        return Ok(());
    }
    let why = "it must have only ASCII letters, digits and `_`, and must not start with a digit";
    Err(Error::new(at, format!("{symbol:?} can't name a CUDA function: {why}")))
}
