//! NVPTX's address spaces.

use crate::llvm::{Linkage, Module, Type, Value};

pub const GLOBAL_SPACE: u32 = 1;
pub const SHARED_SPACE: u32 = 3;
pub const CONSTANT_SPACE: u32 = 4;

pub fn shared_variable(module: &Module, name: &str, ty: Type, align: u32) -> Value {
    let variable = module.add_variable(name, ty, SHARED_SPACE, align);
    // Externally initialised, or a read of what no thread writes would fold to an undefined value.
    variable.initialise(ty.undefined(), true);
    variable.set_linkage(Linkage::Internal);
    variable
}
