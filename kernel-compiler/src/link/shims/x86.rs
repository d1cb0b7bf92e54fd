//! Shims for x86 intrinsics.
//!
//! SSE is always there on x86-64, so crates such as glam use it without testing for it. rustc emits
//! portable IR for all of it that they use but these.

/// Each intrinsic, and its shim.
pub const BY_PATH: &[(&str, &str)] = &[
    ("llvm.x86.sse.min.ps", "sse.min"),
    ("llvm.x86.sse.max.ps", "sse.max"),
    ("llvm.x86.sse.cmp.ps", "sse.compare"),
    ("llvm.x86.sse2.cvttps2dq", "sse.truncate"),
    // `half` uses these where the build's flags promise them.
    ("llvm.x86.vcvtps2ph.128", "f16c.narrow4"),
    ("llvm.x86.vcvtps2ph.256", "f16c.narrow8"),
    ("llvm.x86.sse2.pause", "nothing"),
];

/// The IR of the shims.
pub const DEFINITIONS: &str = include_str!("x86.ll");
