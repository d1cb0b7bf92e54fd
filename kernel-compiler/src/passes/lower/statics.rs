//! Decides where each variable lives.
//!
//! Constants stay as they are: LLVM puts them in global memory, which has no size limit, and reads
//! them through the read-only cache.

use crate::ir::address_space::{CONSTANT_SPACE, SHARED_SPACE};
use crate::llvm::{Module, Value};
use kernel_image::Symbol;
use kernel_image::contract::abi::SYMBOL_MAGIC;

const SYMBOL_PREFIX: &str = "static_";

pub fn assign_address_spaces(module: &Module) {
    let is_mutable = |variable: &Value| {
        variable.address_space() == 0 && !variable.is_declaration() && !variable.is_read_only()
    };
    for variable in module.variables().filter(is_mutable) {
        let memory = variable.contents().filter(|memory| memory.bytes.starts_with(&SYMBOL_MAGIC));
        let Some((memory, [low, high])) = memory.and_then(|memory| {
            let key = [memory.u64(SYMBOL_MAGIC.len())?, memory.u64(SYMBOL_MAGIC.len() + 8)?];
            Some((memory, key))
        }) else {
            // A mutable static of the host's. Left defined, it would be silently folded to its
            // initial value.
            variable.undefine();
            continue;
        };
        let bytes = module.context.byte_string(&memory.bytes);
        let name = format!("{SYMBOL_PREFIX}{low:016x}_{high:016x}");
        let copy = module.add_variable(&name, bytes.ty(), CONSTANT_SPACE, variable.alignment());
        copy.initialise(bytes, true);
        // The host writes it between launches only.
        copy.set_read_only();
        variable.replace_uses(copy.generic());
    }
}

/// NVIDIA's linker, and ptxas for a debugger, align dynamic shared memory to 16 bytes whatever the
/// PTX asks. Saying so keeps the runtime's code that aligns it further.
pub fn distrust_dynamic_alignment(module: &Module) {
    let is_dynamic =
        |variable: &Value| variable.address_space() == SHARED_SPACE && variable.is_declaration();
    module.variables().filter(is_dynamic).for_each(|variable| variable.set_alignment(16));
}

/// Adds the device statics of an optimised module to `symbols`.
pub fn list(module: &Module, symbols: &mut Vec<Symbol>) {
    for variable in module.variables().filter(|variable| variable.address_space() == CONSTANT_SPACE)
    {
        let name = variable.name();
        let words = name.strip_prefix(SYMBOL_PREFIX).into_iter().flat_map(|key| key.split('_'));
        let words: Vec<_> = words.flat_map(|word| u64::from_str_radix(word, 16)).collect();
        if let Ok(key) = words.try_into() {
            let symbol = Symbol { key, name };
            if !symbols.contains(&symbol) {
                symbols.push(symbol);
            }
        }
    }
}

/// The bytes of constant memory that the device statics take.
pub fn constant_bytes(module: &Module) -> u64 {
    bytes_in(module, CONSTANT_SPACE)
}

/// The bytes of static shared memory, with the padding that dynamic shared memory needs after it.
pub fn shared_bytes(module: &Module) -> u64 {
    bytes_in(module, SHARED_SPACE)
}

fn bytes_in(module: &Module, space: u32) -> u64 {
    let mut variables: Vec<_> =
        module.variables().filter(|variable| variable.address_space() == space).collect();
    variables.sort_by_key(|variable| variable.is_declaration());
    let add = |end: u64, variable: &Value| {
        end.next_multiple_of(variable.alignment().max(1).into()) + variable.size()
    };
    variables.iter().fold(0, add)
}
