//! Macros.
use proc_macro::TokenStream;
/// Kernel.
#[proc_macro_attribute]
pub fn kernel(_: TokenStream, item: TokenStream) -> TokenStream {
    item
}
/// Kernels.
#[proc_macro]
pub fn compile_kernels(item: TokenStream) -> TokenStream {
    item
}
