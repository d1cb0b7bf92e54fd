//! `#[link_cuda]`: each declaration becomes a Rust function that calls the foreign one on a GPU.

use super::{Prototype, check_signature, check_symbol, result_of, without_lifetimes};
use crate::embed;
use crate::kind::local;
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{
    Attribute, Error, Expr, ExprLit, FnArg, Ident, Lit, LitStr, Pat, Path, Result, Safety,
    Signature, Token, Visibility, parse_quote,
};

const KNOWN: &str = "`file`, `source`, `bytes`, `include`, `option`, `arch`, `numba` and `crate`";

/// What stands inside the attribute.
#[derive(Default)]
pub struct Options {
    /// Each one's path and bytes.
    sources: Vec<(TokenStream, TokenStream)>,
    includes: Vec<Expr>,
    options: Vec<Expr>,
    arch: Option<Expr>,
    numba: bool,
    runtime: Option<Path>,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            options.add(input)?;
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        if options.sources.is_empty() {
            let message = "name what to link, as in `#[link_cuda(file = \"mul.cu\")]`";
            return Err(Error::new(Span::call_site(), message));
        }
        Ok(options)
    }
}

impl Options {
    fn add(&mut self, input: ParseStream) -> Result<()> {
        let file = |path: Expr| (quote!(#path), quote!(::core::include_bytes!(#path)));
        if input.peek(LitStr) {
            self.sources.push(file(input.parse()?));
            return Ok(());
        }
        let name = input.call(Ident::parse_any)?;
        let equals = || input.parse::<Token![=]>();
        let value = || equals().and_then(|_| input.parse::<Expr>());
        match name.to_string().as_str() {
            "file" => self.sources.push(file(value()?)),
            "source" => {
                let text = value()?;
                self.sources.push((quote!(""), quote!(<str>::as_bytes(#text))));
            }
            "bytes" => self.sources.push((quote!(""), value()?.into_token_stream())),
            "include" => self.includes.push(value()?),
            "option" => self.options.push(value()?),
            "arch" => self.arch = Some(value()?),
            "numba" => self.numba = true,
            "crate" => self.runtime = Some(equals().and_then(|_| input.parse())?),
            _ => {
                let message = format!("unknown option `{name}`: the options are {KNOWN}");
                return Err(Error::new(name.span(), message));
            }
        }
        Ok(())
    }
}

/// An `extern` block whose functions may have bodies.
pub struct Block {
    attrs: Vec<Attribute>,
    functions: Vec<Declaration>,
}

struct Declaration {
    attrs: Vec<Attribute>,
    vis: Visibility,
    /// It is `unsafe` unless the user wrote `safe`.
    sig: Signature,
    symbol: String,
    body: Option<TokenTree>,
}

impl Parse for Block {
    fn parse(input: ParseStream) -> Result<Self> {
        let attrs = input.call(Attribute::parse_outer)?;
        if !(input.peek(Token![unsafe]) && input.peek2(Token![extern])) {
            return Err(input.error("`#[link_cuda]` must be on an `unsafe extern \"C\"` block"));
        }
        input.parse::<Token![unsafe]>()?;
        if let Some(abi) = input.parse::<syn::Abi>()?.name.filter(|abi| abi.value() != "C") {
            return Err(Error::new_spanned(abi, "CUDA functions are `extern \"C\"`"));
        }
        let (inside, mut functions);
        syn::braced!(inside in input);
        functions = Vec::new();
        while !inside.is_empty() {
            functions.push(inside.parse()?);
        }
        Ok(Self { attrs, functions })
    }
}

impl Parse for Declaration {
    fn parse(input: ParseStream) -> Result<Self> {
        let (mut attrs, vis) = (input.call(Attribute::parse_outer)?, input.parse()?);
        let safe = input.parse::<Option<Ident>>()?;
        let is_function = input.peek(Token![fn]) || input.peek2(Token![fn]);
        if !is_function || safe.as_ref().is_some_and(|word| word != "safe") {
            return Err(input.error("a `#[link_cuda]` block must hold only functions"));
        }
        let mut sig: Signature = input.parse()?;
        check_signature(&sig)?;
        if safe.is_none() {
            sig.safety = Safety::Unsafe(Token![unsafe](sig.ident.span()));
        }
        let declared = input.parse::<Option<Token![;]>>()?.is_some();
        let body = (!declared).then(|| input.parse()).transpose()?;

        let (mut symbol, mut at) = (sig.ident.unraw().to_string(), sig.ident.span());
        for attr in attrs.extract_if(.., |attr| attr.path().is_ident("link_name")) {
            let value = &attr.meta.require_name_value()?.value;
            let Expr::Lit(ExprLit { lit: Lit::Str(name), .. }) = value else {
                return Err(Error::new_spanned(value, "write `#[link_name = \"name\"]`"));
            };
            (symbol, at) = (name.value(), name.span());
        }
        check_symbol(&symbol, at)?;
        Ok(Self { attrs, vis, sig, symbol, body })
    }
}

pub fn expand(options: &Options, block: &Block) -> TokenStream {
    let Some(first) = block.functions.first() else { return TokenStream::new() };
    let rt = &options.runtime.clone().unwrap_or_else(embed::runtime_path);
    let Options { includes, options: flags, .. } = options;
    let sources = options
        .sources
        .iter()
        .map(|(path, bytes)| quote!(#rt::__private::ffi::Source { path: #path, bytes: #bytes }));
    let symbols = block.functions.iter().map(|function| &function.symbol);
    let site = Span::call_site().unwrap();
    let file = site.local_file().map_or_else(|| site.file(), |file| file.display().to_string());
    let line = site.line() as u32;
    let link = format_ident!("__link_{}", first.sig.ident.unraw(), span = Span::call_site());
    let functions = block.functions.iter().map(|it| function(it, block, options, &link, rt));
    quote! {
        #[allow(dead_code, non_upper_case_globals)]
        const #link: &#rt::__private::ffi::Link = &#rt::__private::ffi::Link {
            sources: &[#(#sources),*],
            includes: &[#(#includes),*],
            options: &[#(#flags),*],
            symbols: &[#(#symbols),*],
            file: #file,
            line: #line,
        };
        #(#functions)*
    }
}

fn function(
    Declaration { attrs, vis, sig, symbol, body }: &Declaration,
    block: &Block,
    options: &Options,
    link: &Ident,
    rt: &Path,
) -> TokenStream {
    let (mut outer, mut names, mut params) = (sig.clone(), Vec::new(), Vec::new());
    for (position, input) in outer.inputs.iter_mut().enumerate() {
        let FnArg::Typed(typed) = input else { continue };
        let name = match &*typed.pat {
            Pat::Ident(pat) => pat.ident.clone(),
            _ => local(&format!("argument_{}", position + 1)),
        };
        *typed.pat = parse_quote!(#name);
        params.push((name.unraw().to_string(), without_lifetimes(&typed.ty, &sig.generics)));
        names.push(name);
    }
    let mut prototype = Prototype { symbol: symbol.clone(), result: result_of(sig), params };
    let check_types = prototype.check_types();

    let (result, address, status) = (local("result"), local("address"), local("status"));
    if options.numba {
        let ty = std::mem::replace(&mut prototype.result, parse_quote!(i32));
        prototype.params.insert(0, ("result".into(), parse_quote!(*mut #ty)));
    }
    let (ty, described) = (&prototype.result, prototype.describe(rt));
    let call = |first: TokenStream| {
        quote! {{
            #(let #names = ::core::mem::ManuallyDrop::new(#names);)*
            let mut #status = ::core::mem::MaybeUninit::<#ty>::uninit();
            #rt::__gpu!(
                (); #rt::__private::spec::IMPORT, #link, const { &#described }, &raw mut #status, #first
                #(&raw const #names,)*
            );
            #status.assume_init()
        }}
    };
    let on_gpu = if options.numba {
        let (call, failed) = (call(quote!(&raw const #address,)), format!("`{symbol}` failed"));
        quote! {
            let mut #result = #rt::__private::ffi::Returned::empty();
            let #address = &raw mut #result;
            let #status = #call;
            ::core::assert!(#status == 0, "{} with status {}", #failed, #status);
            #result.0.assume_init()
        }
    } else {
        call(TokenStream::new())
    };
    let require = options.arch.as_ref().map(|arch| quote!(#rt::arch::require::<{ #arch }>();));

    let simulated = match body {
        Some(body) => {
            let inner = Signature { ident: local("__simulated"), ..sig.clone() };
            let name = &inner.ident;
            quote!(#inner #body unsafe { #name(#(#names),*) })
        }
        None => {
            let message = format!(
                "`{symbol}` is CUDA code, which the simulator can't run; give its declaration a \
                 Rust body"
            );
            quote!(::core::panic!(#message))
        }
    };
    let shared = block.attrs.iter().filter(|attr| !attr.path().is_ident("doc"));
    quote! {
        #(#shared)*
        #(#attrs)*
        #[inline(always)]
        #[track_caller]
        #[allow(unused_unsafe, clippy::missing_safety_doc, clippy::not_unsafe_ptr_arg_deref)]
        #vis #outer {
            #check_types
            #require
            if #rt::__private::on_device() { unsafe { #on_gpu } } else { #simulated }
        }
    }
}
