//! Reads a kernel's name, location and options from the constant that its macro left.

use super::operations;
use crate::error::Declared;
use crate::llvm::{Memory, Module};
use kernel_image::contract::abi::{self, Options};
use kernel_image::contract::operation;
use std::mem::offset_of;

#[derive(Clone)]
pub struct Declaration {
    pub declared: Declared,
    pub options: Options,
}

pub fn all(module: &Module) -> impl Iterator<Item = Declaration> {
    operations::find(module, operation::DECLARE)
        .filter_map(|operands| read(&operands.first()?.pointee()?))
}

fn read(memory: &Memory) -> Option<Declaration> {
    let declared = Declared {
        name: memory.string(offset_of!(abi::Declaration, name))?,
        file: memory.string(offset_of!(abi::Declaration, file))?,
        line: memory.u32(offset_of!(abi::Declaration, line))?,
        unit: memory.string(offset_of!(abi::Declaration, unit))?,
    };
    let start = offset_of!(abi::Declaration, options);
    let number = |at| memory.u32(start + at);
    let flag = |at: usize| Some(*memory.bytes.get(start + at)? != 0);
    let options = Options {
        max_registers: number(offset_of!(Options, max_registers))?,
        max_threads: number(offset_of!(Options, max_threads))?,
        min_blocks: number(offset_of!(Options, min_blocks))?,
        arch: number(offset_of!(Options, arch))?,
        exact: flag(offset_of!(Options, exact))?,
        fma: flag(offset_of!(Options, fma))?,
        fast_math: flag(offset_of!(Options, fast_math))?,
        line_info: flag(offset_of!(Options, line_info))?,
        debug: flag(offset_of!(Options, debug))?,
        unchecked: flag(offset_of!(Options, unchecked))?,
        dependent_launch: flag(offset_of!(Options, dependent_launch))?,
    };
    Some(Declaration { declared, options })
}
