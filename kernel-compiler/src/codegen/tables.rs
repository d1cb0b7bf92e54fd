//! Takes large constant tables out of the PTX.
//!
//! As text a table is nearly five times its size, in each kernel that reads it. The image holds its
//! bytes once, and the runtime copies them into each module that it loads.

use crate::llvm::{Linkage, Module};
use crate::util::store;
use kernel_image::Table;

/// A smaller table is not worth a copy at load time.
const MIN_BYTES: u64 = 2048;

pub fn extract(module: &Module, tables: &mut Vec<Table>) {
    for variable in module.variables() {
        let is_table = variable.address_space() <= 1
            && variable.is_read_only()
            && variable.size() >= MIN_BYTES;
        // Only the driver can fill in an address. PTX leaves out zeros itself.
        let Some(memory) =
            is_table.then(|| variable.contents()).flatten().filter(|it| !it.has_pointers())
        else {
            continue;
        };
        let zero = variable.value_type().zero();
        if variable.initializer() == Some(zero) {
            continue;
        }
        variable.initialise(zero, true);
        variable.set_linkage(Linkage::External);
        variable.set_name(&format!("table_{:016x}", store::hash(&memory.bytes)));
        // Two equal tables stay two, and LLVM numbers the second.
        variable.set_name(&variable.name().replace('.', "_"));
        let name = variable.name();
        if tables.iter().all(|table| table.name != name) {
            tables.push(Table { name, bytes: memory.bytes.into() });
        }
    }
}
