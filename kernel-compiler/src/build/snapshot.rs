//! Lets an edit of the host's code reuse all the kernels of the build before it.
//!
//! Such an edit changes a few of the crate's codegen units. Only those are opened, in their old and
//! new forms. If the functions that kernels reach in them have one [`fingerprint`], and they launch
//! the same kernels, then at most some lines have moved.

use super::fingerprint::{self, Fingerprint};
use crate::error::Result;
use crate::link::{self, Usage};
use crate::llvm::Context;
use crate::pipeline::Compiled;
use crate::toolchain::bitcode::Bitcode;
use crate::toolchain::units::{self, UnitId};
use crate::util::files::{self, entries};
use crate::util::store;
use kernel_image::Key;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    /// Each of the crate's own units, with what the kernels take from it.
    units: BTreeMap<UnitId, Usage>,
    pub kernels: Vec<(Key, Compiled)>,
}

impl Snapshot {
    /// `usage` is that of each unit of `bitcode`.
    pub fn new(bitcode: &Bitcode, usage: Vec<Usage>, kernels: Vec<(Key, Compiled)>) -> Self {
        Self {
            units: bitcode.units.iter().map(|unit| store::hash(&unit[..])).zip(usage).collect(),
            kernels,
        }
    }

    /// `seed` stands for all else that the kernels depend on.
    pub fn save(&self, dir: &Path, seed: u64, bitcode: &Bitcode) -> Result<()> {
        let units = dir.join("units");
        fs::create_dir_all(&units).map_err(files::about(&units))?;
        entries(&units).iter().for_each(|stale| _ = fs::remove_file(stale));
        for unit in &bitcode.units {
            if !self.units[&store::hash(&unit[..])].symbols.is_empty() {
                units::write_unit(&units, unit)?;
            }
        }
        store::write(&dir.join("snapshot"), seed, self)
    }

    /// The kernels of the saved snapshot, with their lines moved, if `bitcode` would give the same.
    pub fn reuse(dir: &Path, seed: u64, bitcode: &Bitcode) -> Option<Vec<(Key, Compiled)>> {
        let Self { units: mut old, mut kernels } = store::read(&dir.join("snapshot"), seed)?;
        let new = Vec::from_iter(
            bitcode.units.iter().filter(|unit| old.remove(&store::hash(&unit[..])).is_none()),
        );
        let roots: BTreeSet<_> = old.values().flat_map(|usage| usage.symbols.clone()).collect();
        let launches: BTreeSet<_> = old.values().flat_map(|usage| usage.launches.clone()).collect();

        let after = examine(&new, &roots)?;
        if after.0 != launches {
            return None;
        }
        let reached = old.iter().filter(|(_, usage)| !usage.symbols.is_empty());
        let reached: Option<Vec<_>> =
            reached.map(|(&id, _)| units::read_unit(&dir.join("units"), id)).collect();
        let (before, after) = (examine(&reached?, &roots)?.1, after.1);
        let holds_lines = !roots.is_empty() && kernels.iter().any(|(_, kernel)| kernel.holds_lines);
        if before.hash != after.hash || holds_lines {
            return None;
        }
        kernels.iter_mut().for_each(|(_, kernel)| kernel.move_lines(&before.lines, &after.lines));
        Some(kernels)
    }
}

/// The launches in some units, and the fingerprint of `roots` as far as those units define it.
fn examine(
    units: &[impl AsRef<[u8]>],
    roots: &BTreeSet<String>,
) -> Option<(BTreeSet<u64>, Fingerprint)> {
    let context = Context::new();
    let (module, launches) = link::excerpt(&context, units, roots).ok()?;
    Some((launches, fingerprint::of(module).ok()?))
}
