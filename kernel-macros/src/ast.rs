//! A kernel's signature, sorted into what the expansion needs.

use crate::attr::Options;
use crate::kind::{Contents, Kind, unwrapped};
use proc_macro2::TokenStream;
use quote::format_ident;
use syn::parse::{Parse, ParseStream};
use syn::{
    Attribute, FnArg, Ident, Pat, PatType, Safety, Signature, Type, TypeReference, Visibility,
};

/// A function whose body stays as tokens, so that rustc alone reports what is wrong in it.
pub struct Function {
    pub attrs: Vec<Attribute>,
    pub vis: Visibility,
    pub sig: Signature,
    pub block: TokenStream,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attrs = input.call(Attribute::parse_outer)?;
        let (vis, sig) = (input.parse()?, input.parse()?);
        if input.peek(syn::Token![;]) {
            return Err(input.error("no body"));
        }
        Ok(Self { attrs, vis, sig, block: input.parse()? })
    }
}

pub struct Kernel {
    pub function: Function,
    pub options: Options,
    pub params: Vec<Param>,
}

pub struct Param {
    /// The user's name for it, or a made-up one where the user wrote a pattern.
    pub name: Ident,
    pub syntax: PatType,
    /// For a reference to a struct of buffers, that of the struct.
    pub kind: Kind,
}

impl Kernel {
    pub fn new(function: Function, options: Options) -> Self {
        let typed = function.sig.inputs.iter().filter_map(|input| match input {
            FnArg::Typed(typed) => Some(typed),
            FnArg::Receiver(_) => None,
        });
        let params = typed.enumerate().map(|(position, syntax)| Param {
            name: match &*syntax.pat {
                Pat::Ident(pat) => pat.ident.clone(),
                _ => format_ident!("argument_{}", position + 1),
            },
            syntax: syntax.clone(),
            kind: match unwrapped(&syntax.ty) {
                Type::Reference(to) if matches!(Kind::of(&to.elem), Kind::Struct(_)) => {
                    Kind::of(&to.elem)
                }
                ty => Kind::of(ty),
            },
        });
        Self { params: params.collect(), function, options }
    }

    pub fn is_unsafe(&self) -> bool {
        matches!(self.function.sig.safety, Safety::Unsafe(_)) || self.options.has("unchecked")
    }

    /// Whether each launch makes an instance of its own.
    pub fn is_generic(&self) -> bool {
        let generics = &self.function.sig.generics;
        generics.params.len() > generics.lifetimes().count()
            || self.params.iter().any(|param| Contents::of(param.ty()).impl_trait)
    }
}

impl Param {
    /// The type, without the brackets that a macro or the user put around it.
    pub fn ty(&self) -> &Type {
        unwrapped(&self.syntax.ty)
    }

    pub fn is_value(&self) -> bool {
        matches!(self.kind, Kind::Value(_))
    }

    pub fn reference(&self) -> Option<&TypeReference> {
        match self.ty() {
            Type::Reference(reference) => Some(reference),
            _ => None,
        }
    }
}
