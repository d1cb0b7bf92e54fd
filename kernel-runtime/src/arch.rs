//! The GPU's architecture, as a number such as 80 for sm_80.

use crate::compiler_abi::{gpu, on_device, spec};
use crate::sim;

/// Whether the GPU is `ARCH` or newer.
///
/// The branch is taken at compile time: the binary holds a variant of the kernel for each side,
/// and the runtime picks one.
#[doc(alias = "__CUDA_ARCH__")]
#[inline(always)]
#[track_caller]
pub fn at_least<const ARCH: u32>() -> bool {
    if on_device() {
        // SAFETY: the compiler folds it, and the operand is a constant.
        unsafe { gpu!(bool; spec::AT_LEAST, ARCH, false) }
    } else {
        sim::arch() >= ARCH
    }
}

/// Says that this code needs `ARCH` or newer. Launching it on an older GPU is an error that names
/// what is needed, unless [`at_least`] keeps that GPU away from the call.
///
/// # Panics
///
/// On a simulator of an older architecture.
#[inline(always)]
#[track_caller]
pub fn require<const ARCH: u32>() {
    if on_device() {
        // SAFETY: the compiler removes it, and the operand is a constant.
        unsafe { gpu!((); spec::REQUIRE, ARCH, false) }
    } else {
        let arch = sim::arch();
        assert!(arch >= ARCH, "this code needs sm_{ARCH}, but the simulated GPU is sm_{arch}");
    }
}

/// Whether the GPU is `ARCH` and no newer. That variant is built for the target with the suffix
/// `a`, such as sm_90a, and so may use the instructions that later GPUs lack.
#[doc(alias = "__CUDA_ARCH_SPECIFIC__")]
#[inline(always)]
#[track_caller]
pub fn exactly<const ARCH: u32>() -> bool {
    if on_device() {
        // SAFETY: the compiler folds it, and the operand is a constant.
        unsafe { gpu!(bool; spec::AT_LEAST, ARCH, true) }
    } else {
        sim::arch() == ARCH
    }
}

/// Like [`require`], for code that runs only where [`exactly`] holds.
///
/// # Panics
///
/// On a simulator of another architecture.
#[inline(always)]
#[track_caller]
pub fn require_exactly<const ARCH: u32>() {
    if on_device() {
        // SAFETY: the compiler removes it, and the operand is a constant.
        unsafe { gpu!((); spec::REQUIRE, ARCH, true) }
    } else {
        let arch = sim::arch();
        assert!(arch == ARCH, "this code needs sm_{ARCH}a, but the simulated GPU is sm_{arch}");
    }
}
