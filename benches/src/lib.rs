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
