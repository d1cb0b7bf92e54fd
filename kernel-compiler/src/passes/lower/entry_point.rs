//! Gives a kernel the parameters that the runtime launches it with.

use crate::error::{Error, Result};
use crate::ir::entry::{self, Entry, NAME, first_instruction, inline_callees, set_limits};
use crate::ir::{address_space, markers};
use crate::llvm::{Builder, CallConv, Module};
use kernel_image::contract::abi::{Extent, MAX_ARGUMENT_BYTES, Options, extent_offset};
use kernel_image::precondition::Verdict;

/// Arguments with a greater alignment are copied to the stack.
const MAX_PARAMETER_ALIGN: u64 = 64;

/// Moves the body of the Rust entry into a function with the parameters of `kernel_image::contract::abi`.
pub fn wrap(module: &Module, entry: &Entry, options: &Options, has_extent: bool) -> Result<()> {
    let Entry { mut size, mut align, .. } = *entry;
    // The extent fits in what is kept for padding, unless the padding takes all of that.
    let limit =
        MAX_ARGUMENT_BYTES - if has_extent && align >= MAX_PARAMETER_ALIGN { 64 } else { 0 };
    if size > limit as u64 {
        return Err(Error::kernel(format!(
            "has {size} bytes of arguments, and the limit is {limit}\n\
             upload the large ones and take them as `&[T]`"
        )));
    }
    if has_extent {
        size = (extent_offset(size as usize) + size_of::<Extent>()) as u64;
        align = align.max(align_of::<Extent>() as u64);
    }
    let context = module.context;
    let params = [context.int(64), context.pointer()];
    let kernel =
        module.declare(NAME, context.void().function(&params[..if size == 0 { 1 } else { 2 }]));
    kernel.set_convention(CallConv::PtxKernel);
    kernel.add_attribute("convergent");
    kernel.add_attribute("nounwind");
    set_limits(kernel, options);

    let body = module.function(&entry.symbol).expect("the module was cut out for it");
    body.blocks().for_each(|block| block.move_to(kernel));
    body.move_debug_info(kernel);
    let builder = Builder::before(first_instruction(kernel));
    let passed_align = align.min(MAX_PARAMETER_ALIGN);
    let arguments = if size == 0 {
        builder.realign(None, 0, align as u32)
    } else {
        kernel.pass_by_value(1, context.bytes(size), passed_align);
        if align == passed_align {
            kernel.param(1)
        } else {
            builder.realign(Some((kernel.param(1), passed_align as u32)), size, align as u32)
        }
    };
    body.param(0).replace_uses(arguments);
    body.delete();
    inline_callees(kernel);
    Ok(())
}

/// Whether a kernel has arguments, and room for a [`Verdict`] after them.
pub fn has_room(entry: &Entry) -> bool {
    (1..=MAX_ARGUMENT_BYTES - 2 * size_of::<Verdict>()).contains(&(entry.size as usize))
}

/// Gives the stream's context to the code that asks for it.
pub fn pass_context(module: &Module) {
    let (entry, word) = (entry::of(module), module.context.int(64));
    let mut slot = None;
    for call in module.calls(markers::CONTEXT) {
        if call.function() == entry {
            call.replace(entry.param(0));
            continue;
        }
        // Only the entry can read a parameter. Each thread writes the same value here before it
        // reads it, so this needs no barrier.
        let slot = *slot.get_or_insert_with(|| {
            let slot = address_space::shared_variable(module, "context", word, 8);
            Builder::before(first_instruction(entry)).store(entry.param(0), slot);
            slot
        });
        call.replace(Builder::before(call).load(word, slot));
    }
}
