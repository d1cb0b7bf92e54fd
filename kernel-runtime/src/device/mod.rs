//! What runs inside a kernel.

pub mod atomic;
pub mod block;
mod exclusive;
pub mod ffi;
pub(crate) mod field;
pub mod grid;
pub(crate) mod hardware;
pub mod memory;
mod param;
mod params;
mod plain;
mod pod_fields;
mod shared;
mod slot;
pub mod thread;
pub mod warp;

pub use exclusive::{
    ColumnsMut, Exclusive, ExclusiveBlockRows, ExclusiveRows, ExclusiveTiles, TileMut,
};
pub(crate) use exclusive::{RawMatrix, RawTiles};
pub use hardware::mbarrier::Mbarrier;
pub use hardware::tile::Tile;
pub use hardware::tma::TensorMap;
pub use hardware::{cluster, mma, warpgroup, wgmma};
pub use param::{ByValue, Param, ParamElement, ParamMut};
pub(crate) use params::AccessRoom;
pub use params::{Params, SharedParams};
pub use pod_fields::PodFields;
pub(crate) use shared::DYNAMIC_ALIGN;
pub use shared::{DynamicShared, StaticShared};
pub use slot::Slot;

/// Reads a special register.
macro_rules! special_register {
    ($($name:literal),+) => {
        // SAFETY: reading a special register has no effect.
        unsafe { $crate::compiler_abi::gpu!(u32; concat!("call llvm.nvvm.read.ptx.sreg.", $($name),+)) }
    };
}
use special_register;

/// Reads the special registers `$name.x`, `.y` and `.z` on a GPU, and is `$simulated` elsewhere.
macro_rules! special_dim3 {
    ($name:literal, $simulated:expr) => {
        if $crate::compiler_abi::on_device() {
            use $crate::device::special_register;
            $crate::Dim3::new(
                special_register!($name, ".x"),
                special_register!($name, ".y"),
                special_register!($name, ".z"),
            )
        } else {
            $simulated
        }
    };
}
use special_dim3;

/// Asks for the enclosing loop to be unrolled on the GPU. Write it as the body's first statement.
///
/// `unroll!()` unrolls fully, `unroll!(4)` four times, and `unroll!(1)` not at all. The count is
/// any constant `u32` or `usize`. It never changes what the loop does. A loop of more than 512
/// iterations is unrolled only in part.
///
/// The count is safe code:
///
/// ```compile_fail,E0133
/// const unsafe fn count() -> u32 { 4 }
/// kernel_runtime::unroll!(count());
/// ```
#[doc(alias = "pragma unroll")]
#[macro_export]
macro_rules! unroll {
    () => {
        $crate::unroll!(0)
    };
    ($count:expr) => {
        if $crate::__private::on_device() {
            // Outside the block below, so that the count can't use that block's `unsafe`.
            let _ = const { ($count) as u32 };
            // SAFETY: a hint, whose operand is a constant.
            unsafe { $crate::__gpu!((); $crate::__private::spec::UNROLL, const { ($count) as u32 }) }
        }
    };
}
