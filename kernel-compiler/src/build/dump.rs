//! The files that `KERNEL_DUMP` and `KERNEL_EXPORT` ask for.

use crate::error::Result;
use crate::pipeline::Compiled;
use crate::util::files::{about, update};
use kernel_image::Key;
use std::collections::HashSet;
use std::fs;
use std::path::Path;

/// Writes `NAME.sm_75.ptx` and `NAME.sm_75.ll` for each variant.
pub fn kernels(dir: &Path, kernels: &[(Key, Compiled)]) -> Result<()> {
    fs::create_dir_all(dir).map_err(about(dir))?;
    let mut taken = HashSet::new();
    for (key, Compiled { instance, ir, .. }) in kernels {
        let numbered = (2..).map(|number| format!("{}-{number}", instance.entry));
        let name = std::iter::once(instance.entry.clone())
            .chain(numbered)
            .find(|name| taken.insert(name.clone()));
        let name = name.expect("the numbers don't end");
        for (variant, ir) in instance.variants.iter().zip(ir) {
            for (extension, text) in [("ptx", &variant.ptx), ("ll", ir)] {
                let arch = variant.target();
                let file = dir.join(format!("{name}.{arch}.{extension}"));
                fs::write(&file, instance.fill_in(text, *key)).map_err(about(&file))?;
            }
        }
    }
    Ok(())
}

/// Writes `STEM.ptx` and `STEM.h`.
pub fn exports(stem: &Path, ptx: &str, header: &str) -> Result<()> {
    update(&stem.with_extension("ptx"), ptx)?;
    update(&stem.with_extension("h"), header)
}
