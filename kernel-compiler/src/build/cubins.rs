//! Assembles kernels to machine code, for the architectures that `KERNEL_CUBIN` names.

use super::cache::Cache;
use crate::cuda::toolkit::Assembler;
use crate::error::Result;
use crate::ffi::import;
use crate::pipeline::Compiled;
use crate::util::files::Scratch;
use crate::util::store;
use kernel_image::contract::abi::Options;
use kernel_image::{Cubin, Instance, Key, Variant};
use std::path::Path;

/// ptxas, behind a cache.
pub struct Cubins {
    assembler: Option<Assembler>,
    cache: Cache<Vec<Cubin>>,
    scratch: Scratch,
}

impl Cubins {
    /// `dir` is the crate's own folder.
    pub fn new(dir: &Path, assembler: Option<Assembler>) -> Result<Self> {
        let cache = Cache::new(dir.join("cubins"), store::hash(&assembler));
        Ok(Self { assembler, cache, scratch: Scratch::new(dir, "ptxas")? })
    }

    /// The cubins of the kernel `key`. An export has none.
    pub fn get(&self, compiled: &Compiled, key: Key, options: &Options) -> Result<Vec<Cubin>> {
        let assembler = self.assembler.as_ref().filter(|_| compiled.export.is_none());
        let Some(assembler) = assembler else { return Ok(Vec::new()) };
        let instance = &compiled.instance;
        let scratch = self.scratch.0.join(format!("{:016x}", key[0]));
        let code = store::hash((key, kernel_image::encode(instance)));
        self.cache.get(code, || assemble(assembler, instance, key, options, &scratch))
    }

    pub fn save(&self) -> Result<()> {
        self.cache.save()
    }
}

/// The machine code of the kernel `key`. `scratch` is a path for temporary files that no other
/// kernel uses.
fn assemble(
    assembler: &Assembler,
    instance: &Instance,
    key: Key,
    options: &Options,
    scratch: &Path,
) -> Result<Vec<Cubin>> {
    let flags: &[&str] = match (options.debug, options.line_info) {
        (true, _) => &["--device-debug"],
        (false, true) => &["--generate-line-info"],
        (false, false) => &[],
    };
    let variants =
        assembler.archs.iter().filter_map(|&arch| Some((arch, instance.variant_for(arch)?)));
    let cubin = |(arch, variant): (u32, &Variant)| {
        let name = kernel_image::Arch { number: arch, exact: variant.exact }.to_string();
        let is_partial = import::is_partial(variant);
        let flags = [flags, if is_partial { &["--compile-only"] } else { &[] }].concat();
        let mut bytes =
            assembler.assemble(&instance.fill_in(&variant.ptx, key), &name, &flags, scratch)?;
        if is_partial {
            bytes = assembler.link(instance, &bytes, &name, scratch)?;
        }
        Ok(Cubin { arch, bytes })
    };
    variants.map(cubin).collect()
}
