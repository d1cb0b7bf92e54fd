//! NVIDIA's maths library, as bitcode.

use crate::error::{Error, Result};
use crate::llvm::Context;
use crate::util::files::about;
use std::collections::BTreeSet;
use std::path::Path;

/// NVIDIA's maths library. An older one lacks some functions, which then stay portable.
#[derive(Hash)]
pub struct Libdevice {
    pub path: String,
    pub bitcode: Vec<u8>,
    functions: BTreeSet<String>,
}

impl Libdevice {
    pub fn read(context: &Context, path: &Path) -> Result<Self> {
        let bitcode = std::fs::read(path).map_err(about(path))?;
        let module = context.open(&bitcode).map_err(|error| {
            Error::environment(format!("{} is not libdevice: {error}", path.display()))
        })?;
        let defined = module.functions().filter(|function| !function.is_declaration());
        let functions = defined.filter_map(|it| it.name().strip_prefix("__nv_").map(String::from));
        Ok(Self { path: path.display().to_string(), functions: functions.collect(), bitcode })
    }

    /// `name` is without `__nv_`.
    pub fn has(&self, name: &str) -> bool {
        self.functions.contains(name)
    }
}
