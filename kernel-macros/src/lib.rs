//! The macros of `kernel-runtime`. Use them through that crate.

mod ast;
mod attr;
mod derive;
mod embed;
mod expand;
mod ffi;
mod kind;
mod ptx;
mod valid;

use proc_macro::TokenStream;
use syn::parse::Nothing;

/// Makes a function a GPU kernel.
///
/// The function becomes a host function with the same name, generics, visibility and docs. The
/// host function takes buffers where the kernel takes slices, and returns a `Call` to launch.
///
/// | The kernel takes | The host passes |
/// |---|---|
/// | `&[T]` | `&Buffer<T>` |
/// | `&[Slot<T>]` | `&mut Buffer<T>` |
/// | `&mut Exclusive<T>` | `&mut Buffer<T>` |
/// | `&mut ExclusiveRows<T>`, `&mut ExclusiveBlockRows<T>` | `&mut buffer.by_rows(..)?` |
/// | `&mut ExclusiveTiles<T>` | `&mut buffer.by_tiles(..)?` |
/// | `&T`, `&Slot<T>` | `&Buffer<T>`, `&mut Buffer<T>`, of one element |
/// | a tuple, array or `Option` of those | the same of their arguments |
/// | `Cells<'_>`, a struct with [`Params`](macro@Params) | `CellsArgs { .. }` |
/// | anything else, by value | the same; it must be `Copy + Send + 'static` and hold no pointer |
///
/// # Options
///
/// | Option | Effect |
/// |---|---|
/// | `max_threads = 256` | The most threads in a block, from 1 to 1024, as in `__launch_bounds__`. A launch with more is an error. |
/// | `min_blocks = 2` | Limit registers so that this many blocks, from 1 to 32, fit on a multiprocessor. Needs `max_threads`. |
/// | `max_registers = 64` | The most registers for each thread, from 24 to 255. |
/// | `arch = 80`, `arch = "sm_80"` | The oldest architecture, from 75 (the default) to 121. With an `a`, as in `"sm_90a"`, it is that architecture alone, with its specific instructions. |
/// | `fma` | Fuse multiplies with adds on the GPU, as nvcc does by default. |
/// | `fast_math` | Implies `fma`. For `f32`, also use approximate division, roots and transcendental functions, and flush subnormals to zero. |
/// | `dependent_launch` | From sm_90 on, start the blocks while the previous kernel is still running. They wait for it before they touch global memory, so results are the same. It saves time between short kernels, and gives up the read-only cache. |
/// | `line_info` | Show Rust source lines in compute-sanitizer and Nsight Compute. |
/// | `debug` | Build unoptimised, with debug info for cuda-gdb. |
/// | `unchecked` | Drop bounds checks on the GPU. The host function becomes `unsafe`. |
/// | `export`, `export = "c_name"` | Also [export the kernel](macro@export_cuda) to CUDA C++ and CuPy, under its own name or the one given. |
/// | `crate = path` | The path to `kernel_runtime`, for a crate that reaches it only through a re-export. |
///
/// Numbers may be constant expressions, and may use the kernel's const generics. Options also
/// apply to every function that the kernel calls.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Vec::new();
    let options = attr::Options::parse(options.into(), &mut errors);
    let mut expanded = match syn::parse(item.clone()) {
        Ok(function) => {
            let kernel = ast::Kernel::new(function, options);
            let signature_errors = valid::check(&kernel);
            let expanded = if signature_errors.is_empty() {
                expand::kernel(&kernel)
            } else {
                expand::stub(&kernel)
            };
            errors.extend(signature_errors);
            expanded
        }
        Err(_) => {
            let message = "`#[kernel]` must be on a function with a body";
            errors.push(syn::Error::new(proc_macro2::Span::call_site(), message));
            item.into()
        }
    };
    expanded.extend(errors.into_iter().map(syn::Error::into_compile_error));
    expanded.into()
}

/// Makes a struct of buffers a kernel parameter.
///
/// The struct must have one lifetime. Its fields may be anything that a [kernel](macro@kernel) can
/// take, other such structs too. For `Cells`, the derive declares `CellsArgs`, which the host
/// passes. It has the same generics, visibility and fields, each of the type that the host would
/// pass for a parameter.
///
/// A kernel takes the struct by value or by reference, and must write its lifetime: `Cells<'_>`.
///
/// `#[params(crate = path)]` is as for [`macro@kernel`].
#[proc_macro_derive(Params, attributes(params))]
pub fn params(item: TokenStream) -> TokenStream {
    let input = syn::parse_macro_input!(item as syn::DeriveInput);
    derive::params(&input).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Compiles the generic kernels that this crate launches, when it has no `#[kernel]` of its own.
///
/// Write `kernel_runtime::compile_kernels!();` once, anywhere in the crate.
#[proc_macro]
pub fn compile_kernels(input: TokenStream) -> TokenStream {
    syn::parse_macro_input!(input as Nothing);
    embed::image(&embed::runtime_path(), None).into()
}

/// Declares device functions that are written in CUDA C++, on an `unsafe extern "C"` block.
///
/// Each becomes a Rust function for kernels to call. It is `unsafe` unless it is declared `safe`,
/// and it may have a body, which only the simulator runs. `#[link_name]` sets the symbol's name.
///
/// | Option | Effect |
/// |---|---|
/// | `file = "mul.cu"`, or only the path | Links a file, found as by `include_bytes!`: C++, PTX, a cubin, a fatbin or LTO-IR. |
/// | `source = TEXT`, `bytes = BYTES` | Links code in any of those formats from a constant. |
/// | `include = "folder"` | Adds a folder to NVRTC's include path, relative to this Rust file's folder. |
/// | `option = "-DN=4"` | Passes one option to NVRTC. |
/// | `arch = 80` | The oldest architecture that the code supports. |
/// | `numba` | Numba's calling convention: each function returns an `int` status, and writes its result through its first parameter. |
/// | `crate = path` | As for [`macro@kernel`]. |
///
/// The options that take text may be repeated, and may be written with `concat!` and `env!`.
#[proc_macro_attribute]
pub fn link_cuda(options: TokenStream, item: TokenStream) -> TokenStream {
    let options = syn::parse_macro_input!(options as ffi::import::Options);
    let block = syn::parse_macro_input!(item as ffi::import::Block);
    ffi::import::expand(&options, &block).into()
}

/// Makes a function a `__device__` function that CUDA C++ can call. It stays a Rust function too.
///
/// `#[export_cuda("c_name")]` sets its name in C++. The options `arch`, `fma`, `fast_math` and
/// `crate` of [`macro@kernel`] may follow. A slice is passed as a pointer and a length. A panic
/// becomes a failed device-side `assert`, which destroys the CUDA context.
///
/// [`cuda_exports!`] gives the crate's PTX and header, and a build with `KERNEL_EXPORT=folder`
/// writes them to that folder.
#[proc_macro_attribute]
pub fn export_cuda(options: TokenStream, mut item: TokenStream) -> TokenStream {
    let added = ffi::export::function(options.into(), item.clone().into());
    item.extend(TokenStream::from(added.unwrap_or_else(syn::Error::into_compile_error)));
    item
}

/// The `Exports` of this crate, as a constant: the PTX and the header of all that it exports.
#[proc_macro]
pub fn cuda_exports(input: TokenStream) -> TokenStream {
    syn::parse_macro_input!(input as Nothing);
    embed::exports(&embed::runtime_path()).into()
}

/// The runtime's `ptx!`, which passes its `$crate` first.
#[doc(hidden)]
#[proc_macro]
pub fn __ptx(input: TokenStream) -> TokenStream {
    ptx::expand(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Records the runtime's own rustc command, so that kernels can call its functions.
#[doc(hidden)]
#[proc_macro]
pub fn __record_command(_: TokenStream) -> TokenStream {
    embed::record().into()
}

/// Runs LLVM in a rustc of its own, where a fatal error can't take the user's build down.
#[doc(hidden)]
#[proc_macro]
pub fn __compile(_: TokenStream) -> TokenStream {
    kernel_compiler::serve();
    TokenStream::new()
}
