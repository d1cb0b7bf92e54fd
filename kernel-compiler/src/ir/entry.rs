//! The function that the driver launches.

use crate::llvm::{CallConv, Module, Value};
use kernel_image::Key;
use kernel_image::contract::abi::{Options, STACK_LIMIT};

/// One instance of a kernel.
#[derive(Clone, Hash)]
pub struct Entry {
    pub key: Key,
    /// The function that runs one thread, given the address of the arguments.
    pub symbol: String,
    pub type_name: String,
    pub size: u64,
    pub align: u64,
    /// What is wrong with its arguments.
    pub argument_errors: Vec<String>,
}

/// The entry's name until the last phase, so that nothing else can collide with it.
pub const NAME: &str = "kernel.entry";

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
        kernel.set_string_attribute(key, &limit.to_string());
    }
}

/// The closure and the user's function are called once, however large they are.
pub fn inline_callees(kernel: Value) {
    let callees = |function: Value| {
        function.instructions().filter_map(Value::callee).filter(|callee| callee.is_function())
    };
    for callee in callees(kernel).flat_map(|closure| callees(closure).chain([closure])) {
        if !callee.is_declaration() {
            callee.remove_attribute("noinline");
            callee.add_attribute("alwaysinline");
        }
    }
}

pub fn first_instruction(function: Value) -> Value {
    function.instructions().next().expect("a body has a terminator")
}
