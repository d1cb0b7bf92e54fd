//! Chooses the state space in which a TMA load names its own block's shared memory.
//!
//! `.shared::cta` needs PTX 8.6. `.shared::cluster` means the same for such an address and works on
//! every driver, but sm_120 turns each such load into a call of the driver's own code.

use super::{driver_for, version};
use kernel_image::{Arch, Instance, Variant};

const OWN_BLOCK: &str = ".shared::cta.global.mbarrier::complete_tx";
const ANY_BLOCK: &str = ".shared::cluster.global.mbarrier::complete_tx";

/// `ir` has the IR of each variant, or is empty. `gpus` are the only ones to build for.
pub fn choose_state_space(instance: &mut Instance, ir: &mut Vec<String>, gpus: Option<&[u32]>) {
    const ARCH: u32 = 120;
    const ISA: u32 = 87;
    let is_too_old = |it: &Variant| it.driver < driver_for(86) && it.ptx.contains(OWN_BLOCK);
    let is_wanted = gpus.is_none_or(|gpus| gpus.iter().any(|&gpu| gpu >= ARCH));
    if let Some(older) = instance.variant_for(ARCH).filter(|it| is_wanted && is_too_old(it)) {
        let ptx = version::with_header(&older.ptx, ISA, Arch::at_least(ARCH));
        let newer = Variant { arch: ARCH, driver: driver_for(ISA), ptx, ..older.clone() };
        let variants = &mut instance.variants;
        let at = variants.partition_point(|it| it.arch < ARCH);
        if let Some(text) =
            variants[..at].iter().rposition(|it| !it.exact).and_then(|it| ir.get(it))
        {
            ir.insert(at, text.clone());
        }
        variants.insert(at, newer);
    }
    for variant in instance.variants.iter_mut().filter(|it| is_too_old(it)) {
        variant.ptx = variant.ptx.replace(OWN_BLOCK, ANY_BLOCK);
    }
}
