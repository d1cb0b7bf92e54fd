//! From a kernel's finished IR to PTX, through LLVM's NVPTX back end.

mod conversions;
mod cyclic_statics;
pub mod emit;
pub mod llvm_bugs;
pub mod tables;
pub mod target;
