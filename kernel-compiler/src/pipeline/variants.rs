//! Chooses which of a kernel's targets are built, and which of the results are kept.

use super::Compiled;
use crate::codegen::emit;
use crate::codegen::target::Target;
use crate::error::{Error, Result};
use crate::ptx::tma;
use kernel_image::Variant;
use std::collections::{BTreeMap, BTreeSet, btree_map};

/// The code for one target.
pub struct Built {
    pub variant: Variant,
    /// Its final IR, if the settings ask for it.
    pub ir: Option<String>,
}

/// Each target that was tried, with `None` if the kernel needs a later architecture.
type Attempts = BTreeMap<Target, Option<Built>>;

/// Calls `compile` for the targets that `gpus` need, or else for all. An export needs only the
/// oldest that works.
pub fn build(
    targets: &BTreeSet<Target>,
    gpus: Option<&[u32]>,
    is_export: bool,
    mut compile: impl FnMut(Target) -> Result<Option<Built>>,
) -> Result<Attempts> {
    let mut attempts = Attempts::new();
    let mut build = |target| -> Result<bool> {
        if let btree_map::Entry::Vacant(slot) = attempts.entry(target) {
            slot.insert(compile(target)?);
        }
        Ok(attempts[&target].is_some())
    };
    match gpus {
        // Each GPU needs the newest variant that it can run.
        Some(gpus) => {
            for &gpu in gpus {
                for &target in targets.iter().rev().filter(|target| target.name().runs_on(gpu)) {
                    if build(target)? {
                        break;
                    }
                }
            }
        }
        None => {
            for &target in targets {
                if build(target)? && is_export {
                    break;
                }
            }
        }
    }
    Ok(attempts)
}

/// Adds to `compiled` each variant whose code differs from that of the one before it.
pub fn collect(
    targets: &BTreeSet<Target>,
    gpus: Option<&[u32]>,
    mut attempts: Attempts,
    compiled: &mut Compiled,
) -> Result<()> {
    let Compiled { instance, ir, .. } = compiled;
    for target in targets {
        match attempts.remove(target) {
            Some(Some(Built { variant, ir: text })) => {
                let older = instance.variant_for(variant.arch);
                if older.is_none_or(|older| !emit::same_code(&older.ptx, &variant.ptx)) {
                    instance.variants.push(variant);
                    ir.extend(text);
                }
            }
            None if gpus.is_some() => instance.omitted.push(target.name()),
            _ => {}
        }
    }
    if instance.variants.is_empty() && instance.omitted.is_empty() {
        return Err(Error::kernel("needs architectures that no one GPU has"));
    }
    tma::choose_state_space(instance, ir, gpus);
    Ok(())
}
