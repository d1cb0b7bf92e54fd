//! How code in this crate tells the compiler what it means on a GPU.
//!
//! A function that differs between the back ends branches on [`on_device`]. One arm is the
//! simulator's version. The other is a [`gpu!`] operation, which the compiler replaces.
//! The compiler knows the items here by their paths.

use std::cell::UnsafeCell;

/// A value that rustc must load and that the compiler can replace.
pub struct Flag(UnsafeCell<bool>);

// SAFETY: nothing writes to it.
unsafe impl Sync for Flag {}

/// False in the program. The compiler makes it true.
pub static ON_DEVICE: Flag = Flag(UnsafeCell::new(false));

/// Whether this code runs on a GPU. It is a constant there, and the other arm is dropped before
/// the compiler looks at what it calls.
#[inline(always)]
pub fn on_device() -> bool {
    // SAFETY: nothing writes to the flag, which is a `bool` in a transparent cell.
    unsafe { *(&raw const ON_DEVICE.0).cast::<bool>() }
}

/// What [`gpu!`] calls, through a pointer cast to each operation's own signature.
#[inline(never)]
pub fn operation(spec: &'static str) {
    unreachable!("`{spec}` exists only on a GPU")
}

/// `gpu!(Result; spec, operands..)` is one operation on the GPU. It needs `unsafe`, and must be
/// reached only where [`on_device`] holds.
///
/// Operands and the result are integers, floats, `bool` or thin pointers; the result may be `()`.
/// `spec` is a constant string, one of:
///
/// | Spec | Meaning |
/// |---|---|
/// | `call NAME` | The LLVM intrinsic `NAME`. |
/// | `ir BODY` | An LLVM function body that ends in `ret`. The operands are `%0`, `%1`, ..; name all other values. |
/// | `asm TEXT` | PTX that is convergent and may touch memory. `$0` is the result if there is one, and the operands follow. `#1` in place of `$1` asks for an immediate. |
/// | `pure TEXT` | Like `asm`, for PTX whose result depends only on its operands. |
/// | `shared` | `(site: *const (), size: usize, align: usize) -> *mut u8`: static shared memory, one allocation for each function that `site` points to. |
/// | `dynamic_shared` | `() -> *mut u8`: the start of dynamic shared memory, aligned to 16 or more. |
/// | `at_least` | `(arch: u32, exact: bool) -> bool`: folded in each variant, and makes `arch` a variant. `exact` means the likes of sm_90a. |
/// | `require` | `(arch: u32, exact: bool)`: a variant that keeps this call is not built below `arch`. |
/// | `cooperative` | `()`: the kernel needs a cooperative launch. |
/// | `context` | `() -> *mut Context`: the stream's `kernel_image::abi::Context`. |
/// | `extent` | `(word: u32) -> u64`: that word of the launch's `kernel_image::abi::Extent`. |
/// | `read_only` | `(address: u64) -> u64`: global memory that nothing writes during the launch. |
/// | `read_only_argument` | `(address: u64)`: the same of all that is reached from this word of the arguments. |
/// | `restrict` | `(address: u64) -> u64`: the address in an argument, of memory that no other argument so marked reaches. |
/// | `parameter` | `(word: u64) -> u64`: the address among the kernel's parameters that `word` was read from. |
/// | `is_fast_math` | `() -> bool`: whether the kernel has that option. Only for the portable maths bodies. |
/// | `with_fma`, `with_fast_math` | `()`: the option applies to this function and to all that it calls. |
/// | `ptx ..` | What `ptx!` expands to. |
/// | `unroll` | `(count: u32)`: unroll the enclosing loop, fully if `count` is 0. |
/// | `import` | `(&Link, &Prototype, addresses..)`: calls CUDA code, given the address of the result and of each argument. |
/// | `export` | `(&Export)`: this kernel stands for that function. |
/// | `declare` | `(&Declaration)`: the kernel's name and options. |
///
/// The operands of `shared`, `extent`, `at_least`, `require` and `unroll` must be constants where the macro
/// stands: literals, const generics or `const { .. }` blocks.
#[doc(hidden)]
#[macro_export]
macro_rules! __gpu {
    (@infer $operand:expr) => { _ };
    ($result:ty; $spec:expr $(, $operand:expr)* $(,)?) => {
        ::core::mem::transmute::<*const (), fn(&'static str $(, $crate::__gpu!(@infer $operand))*) -> $result>(
            $crate::__private::operation as *const (),
        )($spec $(, $operand)*)
    };
}
pub(crate) use __gpu as gpu;
