//! Puts the crate's compiled kernels, or their build errors, into an expansion.

use kernel_compiler::{Declared, Diagnostic, Invocation, Outcome};
use proc_macro2::{Literal, Span, TokenStream};
use quote::quote;
use std::sync::{LazyLock, OnceLock};
use syn::ext::IdentExt;
use syn::{Error, Ident, Path, parse_quote};

static INVOCATION: LazyLock<Invocation> = LazyLock::new(Invocation::current);
static OUTCOME: OnceLock<Outcome> = OnceLock::new();

/// The runtime's name in this crate, which the user may have changed.
pub fn runtime_path() -> Path {
    let name = INVOCATION.extern_name("kernel_runtime").unwrap_or("kernel_runtime");
    let name = Ident::new(name, Span::call_site());
    parse_quote!(::#name)
}

/// Tells this crate from the others in the build.
pub fn unit() -> String {
    INVOCATION.unit()
}

/// The file and line of a kernel's name.
pub fn location(name: &Ident) -> (String, u32) {
    let span = name.span().unwrap();
    (span.file(), span.line() as u32)
}

/// The items that register the image. They are the same in each expansion and in both runs of
/// rustc, but for one literal: only the crate's first expansion holds the bytes.
pub fn image(rt: &Path, kernel: Option<&Ident>) -> TokenStream {
    let first = OUTCOME.get().is_none();
    let outcome = OUTCOME.get_or_init(|| kernel_compiler::build(&INVOCATION));
    let bytes = Literal::byte_string(if first { &outcome.image } else { &[] });

    let unit = unit();
    let belongs_here = |diagnostic: &&Diagnostic| match &diagnostic.kernel {
        Some(declared) if declared.unit == unit => kernel.is_some_and(|name| {
            name.unraw() == declared.name
                && location(name) == (declared.file.clone(), declared.line)
        }),
        _ => first,
    };
    let span = kernel.map_or_else(Span::call_site, Ident::span);
    let errors = outcome.errors.iter().filter(belongs_here);
    let errors = errors.map(|Diagnostic { kernel, message }| match kernel {
        Some(declared) if declared.unit == unit => Error::new(span, message),
        Some(Declared { file, line, .. }) => {
            let note = format!("it is declared at {file}:{line}, and this crate launches it");
            Error::new(Span::call_site(), format!("{message}\n{note}"))
        }
        None => Error::new(Span::call_site(), message),
    });
    let errors = errors.map(Error::into_compile_error);

    if let Some(reason) = outcome.warning.as_ref().filter(|_| first) {
        // A macro has no stable way to warn, but cargo passes this on.
        eprintln!(
            "warning: the kernels of `{}` have no GPU code and run only on the simulator: {reason}\n\
             to ask for that and silence this, set KERNEL_ARCH=sim",
            INVOCATION.crate_name()
        );
    }
    let late_error = outcome.late_error.as_deref().filter(|_| first).map(late_error);
    let inputs = tracked(&kernel_compiler::SETTINGS, if first { &outcome.inputs } else { &[] });
    quote! {
        #rt::__at_startup!(unsafe { #rt::__private::embed(#bytes) });
        #inputs
        #(#errors)*
        #late_error
    }
}

/// Makes cargo rebuild the crate when one of these variables or files changes.
fn tracked(variables: &[&str], files: &[String]) -> TokenStream {
    // This one also shows, in rustc's list of what the crate read, that its command was recorded.
    let variables = variables.iter().chain([&kernel_compiler::NESTED]);
    quote! {
        const _: &[::core::option::Option<&str>] = &[#(::core::option_env!(#variables)),*];
        const _: &[&[u8]] = &[#(::core::include_bytes!(#files)),*];
    }
}

/// An error that rustc meets only if the crate has no other, since the assembler comes last.
fn late_error(message: &str) -> TokenStream {
    let words = Vec::from_iter(message.split_whitespace()).join(" ");
    let directive = format!(".error \"{}\"", words.replace('"', "'").replace('\\', "/"));
    quote! {
        const _: () = {
            mod no_gpu_code {
                ::core::arch::global_asm!(#directive, options(raw));
            }
        };
    }
}

/// Records the command of a crate that has no kernels of its own.
pub fn record() -> TokenStream {
    let outcome = kernel_compiler::record(&INVOCATION);
    let errors = outcome.errors.iter().map(|error| Error::new(Span::call_site(), &error.message));
    let mut items = tracked(&[], &outcome.inputs);
    items.extend(errors.map(Error::into_compile_error));
    items
}

/// An expression for the PTX and the header of the crate's exports.
pub fn exports(rt: &Path) -> TokenStream {
    let image = image(rt, None);
    let Outcome { exported_ptx: ptx, header, .. } = OUTCOME.get().expect("the image is built");
    quote!({ #image #rt::interop::Exports::__new(#ptx, #header) })
}
