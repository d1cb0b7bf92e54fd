//! What the benchmarks share.

use rand::{RngExt, SeedableRng};

/// `len` floats drawn evenly from `range`, the same for the same `seed`.
pub fn random_floats(seed: u64, len: usize, range: std::ops::Range<f32>) -> Vec<f32> {
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(seed);
    (0..len).map(|_| rng.random_range(range.clone())).collect()
}

/// The middle of some measurements.
pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The geometric mean of some ratios.
pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

/// Element `at` of a random sequence that is even between -1 and 1, by SplitMix64. A kernel can call it.
#[inline]
pub fn hashed(seed: u64, at: usize) -> f32 {
    let bits = (at as u64).wrapping_add(seed << 40).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    (bits >> 40) as f32 / (1 << 23) as f32 - 1.0
}

/// `len` random words, the same for the same `seed`.
pub fn random_words(seed: u64, len: usize) -> Vec<u64> {
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(seed);
    (0..len).map(|_| rng.random()).collect()
}

/// What a benchmark's steps return.
pub type Outcome = Result<(), Box<dyn std::error::Error>>;

/// A file of `benches/cuda`, which `scripts/build-twins` makes into a library beside the benchmark.
///
/// It runs in this process on the GPU's primary context, so it can use the same buffers.
pub struct Twin(libloading::Library);

impl Twin {
    /// Loads the library of `NAME.cu`.
    pub fn load(name: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let path = std::env::current_exe()?.with_file_name(format!("lib{name}_twin.so"));
        // SAFETY: the library is this package's own, and only registers its kernels as it loads.
        let library = unsafe { libloading::Library::new(&path) };
        let missing = |error| format!("{}: {error}; run scripts/build-twins", path.display());
        Ok(Self(library.map_err(missing)?))
    }

    /// The function `name`.
    ///
    /// # Safety
    ///
    /// `F` is its type, and it is not called after `self` is dropped.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, libloading::Error> {
        // SAFETY: the caller vouches for the type.
        unsafe { self.0.get::<F>(name).map(|symbol| *symbol) }
    }
}
