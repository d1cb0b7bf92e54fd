//! How a parameter's type is passed, as far as its syntax tells, and the code that passes it.
//!
//! Syntax decides, and not a trait, because an associated type in the host's signature would stop
//! type inference and reborrowing.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{
    Error, Expr, GenericArgument, Ident, Lifetime, Path, PathArguments, Type, TypeReference,
    WherePredicate, parse_quote,
};

pub enum Kind {
    /// Plain data, which the host passes as it is.
    Value(Type),
    /// One buffer.
    Reference(TypeReference),
    /// A tuple, an array or an `Option` with a buffer somewhere in it.
    Tuple(Vec<Kind>),
    Array(Box<Kind>, Expr),
    Option(Box<Kind>),
    /// A type with a lifetime, which must have `#[derive(Params)]`.
    Struct(Type),
    /// The `P` of `P::InKernel<'_>`.
    Generic(Path),
}

/// The type, without the brackets that a macro or the user put around it.
pub fn unwrapped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => unwrapped(&group.elem),
        Type::Paren(paren) => unwrapped(&paren.elem),
        other => other,
    }
}

/// What a type mentions.
#[derive(Default)]
pub struct Contents {
    pub slot: bool,
    pub impl_trait: bool,
    /// A reference, raw pointer or function pointer.
    pub pointer: bool,
    /// A lifetime other than `'static`.
    pub lifetime: bool,
    /// The lifetime `'launch`, which a kernel need not declare.
    pub launch: bool,
}

impl Contents {
    pub fn of(ty: &Type) -> Self {
        let mut contents = Self::default();
        contents.visit_type(ty);
        contents
    }
}

impl Visit<'_> for Contents {
    fn visit_ident(&mut self, ident: &Ident) {
        self.slot |= ident == "Slot";
    }

    fn visit_lifetime(&mut self, lifetime: &Lifetime) {
        self.lifetime |= lifetime.ident != "static";
        self.launch |= lifetime.ident == "launch";
    }

    fn visit_type(&mut self, ty: &Type) {
        match ty {
            // A closure's bounds may name references that its value does not hold.
            Type::ImplTrait(_) => self.impl_trait = true,
            Type::Ptr(_) | Type::FnPtr(_) => self.pointer = true,
            Type::Reference(to) => {
                self.pointer = true;
                self.visit_type_reference(to);
            }
            _ => syn::visit::visit_type(self, ty),
        }
    }
}

/// Replaces each lifetime but `'static`.
pub struct SetLifetimes(pub Lifetime);

impl VisitMut for SetLifetimes {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident != "static" {
            *lifetime = self.0.clone();
        }
    }

    // The lifetimes in these are their own.
    fn visit_bound_lifetimes_mut(&mut self, _: &mut syn::BoundLifetimes) {}
    fn visit_parenthesized_generic_arguments_mut(
        &mut self,
        _: &mut syn::ParenthesizedGenericArguments,
    ) {
    }
}

fn with_lifetime(ty: &Type, lifetime: Lifetime) -> Type {
    let mut ty = ty.clone();
    SetLifetimes(lifetime).visit_type_mut(&mut ty);
    ty
}

/// A name that the user's code can't collide with.
pub fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// Whether the host passes `&mut`.
pub fn is_written(to: &TypeReference) -> bool {
    to.mutability.is_some() || Contents::of(&to.elem).slot
}

fn check_reference(to: &TypeReference) -> Option<&'static str> {
    let target = Contents::of(&to.elem);
    Some(if to.mutability.is_some() && matches!(unwrapped(&to.elem), Type::Slice(_)) {
        "`&mut [T]` would alias between threads: take `&[Slot<T>]` to share writable memory, or \
         `&mut Exclusive<T>` to give each thread its own part"
    } else if to.lifetime.as_ref().is_some_and(|lifetime| lifetime.ident == "static") {
        "a kernel's references last for one launch, so they can't be `'static`"
    } else if target.impl_trait {
        "`impl Trait` can't stand behind a kernel's reference: take a closure by value, and name an \
         element's type as a generic parameter"
    } else if target.pointer || target.lifetime {
        "a buffer can't hold pointers into the host: store indices or plain data, or take the \
         tuple, array or struct of buffers by value"
    } else {
        return None;
    })
}

impl Kind {
    pub fn of(ty: &Type) -> Self {
        let (ty, contents) = (unwrapped(ty), Contents::of(ty));
        let boxed = |inner| Box::new(Self::of(inner));
        match ty {
            _ if !contents.pointer && !contents.lifetime => Self::Value(ty.clone()),
            Type::Reference(to) => Self::Reference(to.clone()),
            Type::Tuple(tuple) => Self::Tuple(tuple.elems.iter().map(Self::of).collect()),
            Type::Array(array) => Self::Array(boxed(&array.elem), array.len.clone()),
            Type::Path(path) => {
                let mut path = path.path.clone();
                let last = path.segments.pop().expect("a path has a segment");
                if last.ident == "Option"
                    && let PathArguments::AngleBracketed(arguments) = &last.arguments
                    && let Some(GenericArgument::Type(inner)) = arguments.args.first()
                {
                    Self::Option(Box::new(Self::of(inner)))
                } else if contents.pointer {
                    Self::Value(ty.clone())
                } else if last.ident == "InKernel" && path.segments.pop_punct().is_some() {
                    Self::Generic(path)
                } else {
                    Self::Struct(ty.clone())
                }
            }
            _ => Self::Value(ty.clone()),
        }
    }

    /// Its references, values and structs.
    pub fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::Tuple(parts) => parts.iter().flat_map(Self::leaves).collect(),
            Self::Array(inner, _) | Self::Option(inner) => inner.leaves(),
            leaf => vec![leaf],
        }
    }

    /// Whether the host lends some buffer of it mutably, outside a struct.
    pub fn writes(&self) -> bool {
        self.leaves().iter().any(|leaf| matches!(leaf, Self::Reference(to) if is_written(to)))
    }

    /// The first thing in it that a kernel can't take.
    pub fn error(&self) -> Option<Error> {
        self.leaves().into_iter().find_map(|leaf| match leaf {
            Self::Reference(to) => Some(Error::new_spanned(to, check_reference(to)?)),
            Self::Value(ty) if Contents::of(ty).pointer => Some(Error::new_spanned(
                ty,
                "a GPU can't follow a pointer into the host: take `&[T]` or `DevicePtr<T>` for \
                 data, a tuple, an array, an `Option` or a `#[derive(Params)]` struct for several \
                 buffers, and a closure such as `impl Fn(T) -> T` for code",
            )),
            Self::Value(ty) | Self::Struct(ty)
                if Contents::of(ty).impl_trait && !matches!(self, Self::Value(_)) =>
            {
                let message = "`impl Trait` can't stand in one parameter with buffers: give the \
                               kernel a generic parameter for it";
                Some(Error::new_spanned(ty, message))
            }
            _ => None,
        })
    }

    /// The type that implements `Params`, for a struct or a generic parameter.
    pub fn params_type(&self) -> TokenStream {
        match self {
            Self::Struct(ty) => with_lifetime(ty, parse_quote!('static)).into_token_stream(),
            Self::Generic(path) => quote!(#path),
            _ => unreachable!("only those have a trait"),
        }
    }

    fn params(&self, rt: &Path) -> TokenStream {
        let ty = self.params_type();
        quote!(<#ty as #rt::Params>)
    }

    /// What passing it needs of its types.
    pub fn bounds(&self, rt: &Path) -> Vec<WherePredicate> {
        // An unmet bound is then shown at the user's type.
        let at = |span: Span| {
            let moved = quote!(#rt).into_iter().map(|mut token| {
                token.set_span(token.span().located_at(span));
                token
            });
            TokenStream::from_iter(moved)
        };
        let bounds = self.leaves().into_iter().filter_map(|leaf| match leaf {
            Self::Value(ty) if Contents::of(ty).impl_trait => None,
            Self::Value(ty) => {
                let rt = at(ty.span());
                Some(quote_spanned!(ty.span()=> #ty: #rt::ByValue))
            }
            Self::Reference(to) => {
                let (target, rt) = (&to.elem, at(to.span()));
                Some(match to.mutability {
                    Some(_) => quote_spanned!(to.span()=> #target: #rt::ParamMut),
                    None => quote_spanned!(to.span()=> #target: #rt::Param),
                })
            }
            Self::Struct(ty) => {
                let [fixed, any] = [parse_quote!('static), parse_quote!('__kernel)]
                    .map(|lifetime| with_lifetime(ty, lifetime));
                let rt = at(ty.span());
                Some(quote_spanned! {ty.span()=>
                    #fixed: #rt::ParamsStruct + for<'__kernel> #rt::Params<InKernel<'__kernel> = #any>
                })
            }
            _ => None,
        });
        bounds.map(|bound| parse_quote!(#bound)).collect()
    }

    /// What the host passes, borrowed for `life`. Each buffer is a trait object, so that the type
    /// has a name and a bare `None` needs no annotation.
    pub fn host_type(&self, life: &Lifetime, rt: &Path) -> TokenStream {
        let of = |inner: &Self| inner.host_type(life, rt);
        match self {
            Self::Value(ty) => quote!(#ty),
            Self::Reference(to @ TypeReference { elem, .. }) if is_written(to) => {
                quote!(&#life mut dyn #rt::ArgMut<#elem>)
            }
            Self::Reference(TypeReference { elem, .. }) => quote!(&#life dyn #rt::Arg<#elem>),
            Self::Struct(_) => {
                let ty = self.params_type();
                quote!(<#ty as #rt::ParamsStruct>::Args<#life>)
            }
            Self::Generic(path) => quote!(impl #rt::Args<Params = #path> + #life),
            Self::Tuple(_) | Self::Array(..) | Self::Option(_) => self.container_of(of),
        }
    }

    /// The same tuple, array or `Option` around other types.
    fn container_of(&self, of: impl Fn(&Self) -> TokenStream) -> TokenStream {
        match self {
            Self::Tuple(parts) => {
                let parts = parts.iter().map(of);
                quote!((#(#parts,)*))
            }
            Self::Array(inner, len) => {
                let inner = of(inner);
                quote!([#inner; #len])
            }
            Self::Option(inner) => {
                let inner = of(inner);
                quote!(::core::option::Option<#inner>)
            }
            _ => unreachable!("only those hold others"),
        }
    }

    /// What is sent to the device.
    pub fn raw_type(&self, rt: &Path) -> TokenStream {
        match self {
            Self::Value(ty) => quote!(#ty),
            Self::Reference(TypeReference { elem, .. }) => quote!(<#elem as #rt::Param>::Raw),
            Self::Struct(_) | Self::Generic(_) => {
                let params = self.params(rt);
                quote!(#params::Raw)
            }
            _ => self.container_of(|inner| inner.raw_type(rt)),
        }
    }

    /// A type as large as an `Access` for each of its buffers.
    pub fn room(&self, rt: &Path) -> TokenStream {
        match self {
            Self::Value(_) => quote!(()),
            Self::Reference(_) => quote!(#rt::Access<'static>),
            Self::Option(inner) => inner.room(rt),
            Self::Struct(_) | Self::Generic(_) => {
                let params = self.params(rt);
                quote!(#params::Room)
            }
            _ => self.container_of(|inner| inner.room(rt)),
        }
    }

    /// Its `Buffers`, as a constant expression.
    pub fn buffers(&self, rt: &Path) -> TokenStream {
        match self {
            Self::Value(_) => quote!(#rt::__private::Buffers::NONE),
            Self::Reference(_) => quote!(#rt::__private::Buffers::One),
            Self::Option(inner) => inner.buffers(rt),
            Self::Tuple(parts) => {
                named_buffers(parts.iter().enumerate().map(|(at, part)| (at.to_string(), part)), rt)
            }
            Self::Array(inner, len) => {
                let each = inner.buffers(rt);
                quote!(#rt::__private::Buffers::Array { each: &#each, len: #len })
            }
            Self::Struct(_) | Self::Generic(_) => {
                let params = self.params(rt);
                quote!(#params::BUFFERS)
            }
        }
    }

    /// Makes the raw value from the host's `value`, and adds its buffers to the `&mut Accesses`.
    pub fn bind(&self, value: &TokenStream, accesses: &Ident, rt: &Path) -> TokenStream {
        let (of, part) =
            (|inner: &Self, it: &Ident| inner.bind(&quote!(#it), accesses, rt), local("part"));
        match self {
            Self::Value(_) => value.clone(),
            Self::Reference(to @ TypeReference { elem, .. }) if is_written(to) => {
                quote!(#accesses.push(#rt::ArgMut::<#elem>::bind_mut(#value)))
            }
            Self::Reference(TypeReference { elem, .. }) => {
                quote!(#accesses.push(#rt::Arg::<#elem>::bind(#value)))
            }
            Self::Tuple(parts) => map_tuple(parts, value, of),
            Self::Array(inner, _) => {
                let each = of(inner, &part);
                quote!(#value.map(|#part| #each))
            }
            Self::Option(inner) => {
                let (some, buffers) = (of(inner, &part), inner.buffers(rt));
                quote! {
                    #value.map(|#part| #some).or_else(|| #accesses.skip(const { #buffers.count() }))
                }
            }
            Self::Struct(_) | Self::Generic(_) => quote!(#rt::Args::bind(#value, #accesses)),
        }
    }

    /// Makes the parameter from `raw`, a mutable reference to a thread's copy of the raw value.
    pub fn in_kernel(&self, raw: &TokenStream, rt: &Path) -> TokenStream {
        let (of, part) =
            (|inner: &Self, it: &Ident| inner.in_kernel(&quote!(#it), rt), local("part"));
        match self {
            Self::Value(_) => quote!(*#raw),
            Self::Reference(TypeReference { elem, mutability: Some(_), .. }) => {
                quote!(<#elem as #rt::ParamMut>::from_raw_mut(#raw))
            }
            Self::Reference(TypeReference { elem, .. }) => {
                quote!(<#elem as #rt::Param>::from_raw(#raw))
            }
            Self::Tuple(parts) => map_tuple(parts, raw, of),
            Self::Array(inner, _) => {
                let each = of(inner, &part);
                quote!(<[_; _]>::each_mut(#raw).map(|#part| #each))
            }
            Self::Option(inner) => {
                let some = of(inner, &part);
                quote!(::core::option::Option::as_mut(#raw).map(|#part| #some))
            }
            Self::Struct(_) | Self::Generic(_) => {
                let params = self.params(rt);
                quote!(#params::from_raw(#raw))
            }
        }
    }
}

/// The `Buffers` of some fields or parameters.
pub fn named_buffers<'a>(
    fields: impl Iterator<Item = (String, &'a Kind)>,
    rt: &Path,
) -> TokenStream {
    let fields = fields.filter(|(_, kind)| !matches!(kind, Kind::Value(_))).map(|(name, kind)| {
        let buffers = kind.buffers(rt);
        quote!((#name, #buffers))
    });
    quote!(#rt::__private::Buffers::Fields { fields: &[#(#fields),*] })
}

fn map_tuple(
    parts: &[Kind],
    tuple: &TokenStream,
    map: impl Fn(&Kind, &Ident) -> TokenStream,
) -> TokenStream {
    let name = |at| format_ident!("part_{at}", span = Span::mixed_site());
    let names: Vec<_> = (0..parts.len()).map(name).collect();
    let mapped = parts.iter().zip(&names).map(|(part, name)| map(part, name));
    quote!({ let (#(#names,)*) = #tuple; (#(#mapped,)*) })
}
