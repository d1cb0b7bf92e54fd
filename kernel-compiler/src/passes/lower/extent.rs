//! Passes the launch's extent, which tells an `Exclusive` what each thread owns.
//!
//! Its words follow the closure's bytes, so the prover takes them for arguments like any other.

use crate::ir::{address_space, entry, markers, operations};
use crate::llvm::{Builder, Module, Opcode, Value};
use kernel_image::contract::abi::extent_offset;
use kernel_image::contract::operation;
use std::collections::HashMap;

pub fn is_used(module: &Module) -> bool {
    operations::find(module, operation::EXTENT).next().is_some()
}

fn word_of(call: Value) -> u64 {
    call.operand(0).integer().expect("the runtime passes a constant")
}

fn load(module: &Module, builder: &Builder, closure_size: u64, word: u64) -> Value {
    let offset = extent_offset(closure_size as usize) as u64 + 8 * word;
    let load = builder.load(builder.int(64), builder.offset(entry::of(module).param(1), offset));
    load.set_alignment(8);
    load
}

/// Replaces the uses that have been inlined into the entry.
pub fn read_in_entry(module: &Module, closure_size: u64) {
    let calls = module.calls(markers::EXTENT).into_iter();
    for call in calls.filter(|call| entry::is_entry(call.function())) {
        call.replace(load(module, &Builder::before(call), closure_size, word_of(call)));
    }
}

/// Replaces all uses. Other functions can't read a parameter, so the entry leaves them a copy in
/// shared memory. Each thread writes the same value before it reads it, so that needs no barrier.
pub fn read_everywhere(module: &Module, closure_size: u64) {
    read_in_entry(module, closure_size);
    let mut copies = HashMap::new();
    for call in module.calls(markers::EXTENT) {
        let copy = *copies.entry(word_of(call)).or_insert_with_key(|&word| {
            let copy = address_space::shared_variable(module, "extent", call.ty(), 8);
            let builder = Builder::before(entry::first_instruction(entry::of(module)));
            builder.store(load(module, &builder, closure_size, word), copy);
            copy
        });
        call.replace(Builder::before(call).load(call.ty(), copy));
    }
}

/// C++ launches an export, so its extent is its whole grid.
pub fn take_from_grid(module: &Module) {
    for call in module.calls(markers::EXTENT) {
        let (builder, word) = (Builder::before(call), word_of(call) as usize);
        let axes =
            ["x", "y", "z"].into_iter().enumerate().filter(|axis| word == axis.0 || word == 3);
        let sizes = axes.flat_map(|(_, axis)| ["ntid", "nctaid"].map(|it| format!("{it}.{axis}")));
        let product = sizes.fold(call.ty().constant(1), |product, register| {
            let name = format!("llvm.nvvm.read.ptx.sreg.{register}");
            let size = builder.call(module.declare(&name, builder.int(32).function(&[])), &[]);
            builder.binary(Opcode::Mul, product, builder.widen(size))
        });
        call.replace(product);
    }
}
