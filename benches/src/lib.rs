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
