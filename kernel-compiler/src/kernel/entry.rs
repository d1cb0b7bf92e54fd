//! The function that the driver launches.

use super::Fault;
use super::operations;
use crate::llvm::{Builder, CallConv, Module, Value};
use crate::program::Entry;
use kernel_image::contract::abi::{
    Extent, MAX_ARGUMENT_BYTES, Options, STACK_LIMIT, extent_offset,
};
use kernel_image::precondition::Verdict;

/// The entry's name until its last stage, so that nothing else can collide with it.
pub const NAME: &str = "kernel.entry";
/// Arguments with a greater alignment are copied to the stack.
const MAX_PARAMETER_ALIGN: u64 = 64;

pub fn of(module: &Module) -> Value {
    module.function(NAME).expect("the entry is never removed")
}

pub fn is_entry(function: Value) -> bool {
    function.name() == NAME
}

pub fn internalise(module: &Module) {
    let entry = of(module);
    module.internalise(|global| global == entry || global.name() == STACK_LIMIT);
}

/// Moves the body of the Rust entry into a function with the parameters of `kernel_image::contract::abi`.
pub(super) fn wrap(
    module: &Module,
    entry: &Entry,
    options: &Options,
    has_extent: bool,
) -> Result<(), Fault> {
    let Entry { mut size, mut align, .. } = *entry;
    // The extent fits in what is kept for padding, unless the padding takes all of that.
    let limit =
        MAX_ARGUMENT_BYTES - if has_extent && align >= MAX_PARAMETER_ALIGN { 64 } else { 0 };
    if size > limit as u64 {
        return Err(Fault::user(format!(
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
    kernel.add_flag("convergent");
    kernel.add_flag("nounwind");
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

/// Gives the entry a third parameter of that many bytes, and returns its address.
pub fn add_parameter(module: &Module, bytes: u64) -> Value {
    let (old, context) = (of(module), module.context);
    old.set_name("");
    let params = [context.int(64), context.pointer(), context.pointer()];
    let kernel = module.declare(NAME, context.void().function(&params));
    kernel.set_convention(CallConv::PtxKernel);
    kernel.copy_attributes(old);
    kernel.copy_parameter_attributes(old, 1);
    kernel.pass_by_value(2, context.bytes(bytes), 8);
    old.blocks().for_each(|block| block.move_to(kernel));
    old.move_debug_info(kernel);
    (0..2).for_each(|index| old.param(index).replace_uses(kernel.param(index)));
    old.delete();
    kernel.param(2)
}

pub fn set_limits(kernel: Value, options: &Options) {
    let limits = [
        ("nvvm.maxnreg", options.max_registers),
        ("nvvm.maxntid", options.max_threads),
        ("nvvm.minctasm", options.min_blocks),
    ];
    for (key, limit) in limits.into_iter().filter(|limit| limit.1 != 0) {
        kernel.set_property(key, &limit.to_string());
    }
}

/// The closure and the user's function are called once, however large they are.
pub fn inline_callees(kernel: Value) {
    let callees = |function: Value| {
        function.instructions().filter_map(Value::callee).filter(|callee| callee.is_function())
    };
    for callee in callees(kernel).flat_map(|closure| callees(closure).chain([closure])) {
        if !callee.is_declaration() {
            callee.remove_flag("noinline");
            callee.add_flag("alwaysinline");
        }
    }
}

pub fn first_instruction(function: Value) -> Value {
    function.instructions().next().expect("a body has a terminator")
}

/// Gives the stream's context to the code that asks for it.
pub fn pass_context(module: &Module) {
    let (entry, word) = (of(module), module.context.int(64));
    let mut slot = None;
    for call in module.calls(operations::CONTEXT) {
        if call.function() == entry {
            call.replace(entry.param(0));
            continue;
        }
        // Only the entry can read a parameter. Each thread writes the same value here before it
        // reads it, so this needs no barrier.
        let slot = *slot.get_or_insert_with(|| {
            let slot = operations::shared_variable(module, "context", word, 8);
            Builder::before(first_instruction(entry)).store(entry.param(0), slot);
            slot
        });
        call.replace(Builder::before(call).load(word, slot));
    }
}
