//! Makes the `cpufeatures` crate find no feature, so that its users take their portable paths.
//!
//! Its macro expands to a module in the user's crate, so the items have no fixed path. A module is
//! taken for one only if its crate depends on `cpufeatures` and it has the macro's `init_get`.

use crate::llvm::{Module, Value};
use crate::names;
use crate::toolchain::dependencies::Dependencies;
use std::collections::BTreeSet;

pub fn hide(module: &Module, dependencies: &mut Dependencies) {
    let owner = |function: Value| {
        let path = Some(function.name())
            .filter(|name| name.contains("8init_get"))
            .map(|name| names::path(&name))?;
        let inner = path.strip_suffix("::init_inner").unwrap_or(&path);
        inner.strip_suffix("::init_get").map(String::from)
    };
    for owner in BTreeSet::from_iter(module.functions().filter_map(owner)) {
        if !dependencies.depends_on(owner.split("::").next().unwrap_or_default(), "cpufeatures") {
            continue;
        }
        for global in module.globals() {
            match names::path(&global.name()).strip_prefix(&owner) {
                // Where the target promises a feature, these answer without the cache.
                Some("::init_get" | "::InitToken::get") => {
                    global.calls().into_iter().for_each(|call| call.replace(call.ty().zero()));
                }
                Some("::STORAGE") => module.replace_by_zeros(global),
                _ => {}
            }
        }
    }
}
