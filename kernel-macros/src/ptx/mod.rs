//! `ptx!`: inline PTX in the manner of `asm!`.

mod parse;
mod template;

use kernel_image::contract::operation::PTX;
use parse::{Input, Kind, Operand};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Result};

pub fn expand(tokens: TokenStream) -> Result<TokenStream> {
    let input: Input = syn::parse2(tokens)?;
    let (text, elements) = template::resolve(&input.template, &input.operands)?;
    let Input { runtime: rt, operands, pure, memory, .. } = &input;
    let kinds: String = operands.iter().map(|operand| operand.kind.letter()).collect();
    let spec =
        format!("{PTX} {} {memory} {kinds}\n{text}", if *pure { "pure" } else { "volatile" });

    let (mut generics, mut params, mut passed) = (Vec::new(), Vec::new(), Vec::new());
    let (mut before, mut arguments, mut after) = (Vec::new(), Vec::new(), Vec::new());
    for (number, Operand { kind, value, .. }) in operands.iter().enumerate() {
        let span = Span::mixed_site().located_at(value.span());
        let (name, ty) = (Ident::new(&format!("operand_{number}"), span), type_of(number));
        let (start, target) = match kind {
            Kind::Const => {
                params.push(quote!(#name: i64));
                passed.push(quote!(0_u64, #name));
                arguments.push(quote_spanned! {span=>
                    const { #rt::__private::immediate(#value) as i64 }
                });
                continue;
            }
            Kind::In => (quote_spanned!(span=> ::core::mem::MaybeUninit::new(#value)), None),
            Kind::Out => (quote_spanned!(span=> ::core::mem::MaybeUninit::uninit()), Some(value)),
            Kind::InOut(target) => (
                quote_spanned!(span=> ::core::mem::MaybeUninit::new(#value)),
                Some(target.as_deref().unwrap_or(value)),
            ),
        };
        generics.push(quote!(#ty: #rt::ptx::Operand));
        params.push(quote!(#name: &mut ::core::mem::MaybeUninit<#ty>));
        passed.push(quote!(#ty::__SHAPE, #name as *mut _ as *mut u8));
        before.push(quote_spanned!(span=> let mut #name = #start;));
        arguments.push(quote_spanned!(span=> &mut #name));
        after.extend(target.map(|target| quote_spanned!(span=> #target = #name.assume_init();)));
    }
    let checks = elements.iter().map(|&(number, index, span)| {
        let (ty, message) = (type_of(number), format!("this operand has no element {index}"));
        quote_spanned!(span=> const { ::core::assert!(#index < (#ty::__SHAPE >> 8) as usize, #message) };)
    });
    let simulator = match &input.simulator {
        Some(body) => quote!(#body),
        None => quote!({ #rt::__private::no_simulator_body() }),
    };
    let function = Ident::new("inline_ptx", Span::mixed_site());
    // The function gives the operands' types names, so that their shapes are constants.
    Ok(quote! {
        if #rt::__private::on_device() {
            #[inline(always)]
            #[allow(clippy::too_many_arguments, clippy::undocumented_unsafe_blocks)]
            unsafe fn #function<#(#generics),*>(#(#params),*) {
                #(#checks)*
                unsafe { #rt::__gpu!((); #spec #(, #passed)*) }
            }
            #(#before)*
            #function(#(#arguments),*);
            #(#after)*
        } else #simulator
    })
}

fn type_of(number: usize) -> Ident {
    format_ident!("Operand{number}")
}
