//! The operations of the runtime's `gpu!(Result; spec, operands..)`.
//!
//! A spec is a constant string: one of these names, and for the first five some text after a space.
//! Operands and the result are integers, floats, `bool` or thin pointers, and the result may be `()`.
//! An operand that must be a constant is a literal, a const generic or a `const { .. }` block where the
//! macro stands.

/// `call NAME`: the LLVM intrinsic `NAME`.
pub const CALL: &str = "call";
/// `ir BODY`: an LLVM function body that ends in `ret`. The operands are `%0`, `%1` and so on, and
/// all other values must have names.
pub const IR: &str = "ir";
/// `asm TEXT`: PTX that is convergent and may touch memory. `$0` is the result if there is one, and
/// the operands follow. `#1` in place of `$1` asks for an immediate.
pub const ASM: &str = "asm";
/// `pure TEXT`: like [`ASM`], for PTX whose result depends only on its operands.
pub const PURE: &str = "pure";
/// `ptx PURITY MEMORY KINDS`, and then the template on the following lines: what `ptx!` expands to.
pub const PTX: &str = "ptx";
/// `(site: *const (), size: usize, align: usize) -> *mut u8`: static shared memory, one allocation
/// for each function that `site` points to. The operands are constants.
pub const SHARED: &str = "shared";
/// `() -> *mut u8`: the start of dynamic shared memory, aligned to 16 or more.
pub const DYNAMIC_SHARED: &str = "dynamic_shared";
/// `(arch: u32, exact: bool) -> bool`: makes `arch` a variant, and is folded in each variant. The
/// operands are constants.
pub const AT_LEAST: &str = "at_least";
/// `(arch: u32, exact: bool)`: a variant that keeps this call is not built below `arch`. The operands
/// are constants.
pub const REQUIRE: &str = "require";
/// `()`: the kernel needs a cooperative launch.
pub const COOPERATIVE: &str = "cooperative";
/// `() -> *mut Context`: the stream's [`Context`](super::abi::Context).
pub const CONTEXT: &str = "context";
/// `(word: u32) -> u64`: that word of the launch's [`Extent`](super::abi::Extent). It is a constant.
pub const EXTENT: &str = "extent";
/// `(address: u64) -> u64`: global memory that nothing writes during the launch.
pub const READ_ONLY: &str = "read_only";
/// `(address: u64)`: the same of all that is reached from this word of the arguments.
pub const READ_ONLY_ARGUMENT: &str = "read_only_argument";
/// `(address: u64) -> u64`: the address in an argument, of memory that no other argument so marked
/// reaches.
pub const RESTRICT: &str = "restrict";
/// `(word: u64) -> u64`: the address among the kernel's parameters that `word` was read from.
pub const PARAMETER: &str = "parameter";
/// `() -> bool`: whether the kernel has that option. Only for the portable maths bodies.
pub const IS_FAST_MATH: &str = "is_fast_math";
/// `()`: the option `fma` applies to this function and to all that it calls.
pub const WITH_FMA: &str = "with_fma";
/// `()`: the same for `fast_math`.
pub const WITH_FAST_MATH: &str = "with_fast_math";
/// `()`: the kernel uses the portable maths bodies, even if libdevice is there.
pub const PORTABLE_MATHS: &str = "portable_maths";
/// `(count: u32)`: unrolls the enclosing loop, fully if the constant `count` is 0.
pub const UNROLL: &str = "unroll";
/// `(&Link, &Prototype, addresses..)`: calls CUDA code, given the address of the result and of each
/// argument.
pub const IMPORT: &str = "import";
/// `(&Export)`: this kernel stands for that exported function.
pub const EXPORT: &str = "export";
/// `(&Declaration)`: the kernel's name and options.
pub const DECLARE: &str = "declare";
