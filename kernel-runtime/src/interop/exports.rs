//! What a crate gives to CUDA C++.

/// The PTX and the header of a crate's exports, from [`cuda_exports!`](crate::cuda_exports).
///
/// Both are empty in a build that can't compile kernels.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Exports {
    /// One module with every exported function and kernel, under its C name.
    pub ptx: &'static str,
    /// Their declarations and types, for nvcc.
    pub header: &'static str,
}

impl Exports {
    #[doc(hidden)]
    pub const fn __new(ptx: &'static str, header: &'static str) -> Self {
        Self { ptx, header }
    }
}
