//! What the benchmarks share.

mod shapes;

pub use shapes::{shapes, short_side};

use kernel_runtime::Device;
use rand::{RngExt, SeedableRng};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::process::{Command, Stdio};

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
pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const BATCHES: usize = 7;
const REPEATS: usize = 10;

/// The median seconds of queued work, over 7 batches of 10 after one to warm up.
pub fn time<T, E: From<kernel_runtime::Error>>(
    device: &Device,
    mut work: impl FnMut() -> Result<T, E>,
) -> Result<f64, E> {
    batch(device, REPEATS, &mut work)?;
    (0..BATCHES).map(|_| batch(device, REPEATS, &mut work)).collect::<Result<_, _>>().map(median)
}

/// Like [`time`], with fewer calls in a batch if ten would take over 10 ms, and one batch if one would.
pub fn time_briefly<T, E: From<kernel_runtime::Error>>(
    device: &Device,
    mut work: impl FnMut() -> Result<T, E>,
) -> Result<f64, E> {
    const BATCH_SECONDS: f64 = 0.01;
    batch(device, 1, &mut work)?;
    let calls = (BATCH_SECONDS / batch(device, 1, &mut work)?) as usize;
    let batches = 0..if calls == 0 { 1 } else { BATCHES };
    let samples = batches.map(|_| batch(device, calls.clamp(1, REPEATS), &mut work));
    samples.collect::<Result<_, _>>().map(median)
}

/// The seconds that each of these queued calls takes.
fn batch<T, E: From<kernel_runtime::Error>>(
    device: &Device,
    calls: usize,
    mut work: impl FnMut() -> Result<T, E>,
) -> Result<f64, E> {
    let all = device.time(|| (0..calls).try_for_each(|_| work().map(drop)))?;
    Ok(all.as_secs_f64() / calls as f64)
}

/// What the Python program `source` prints. `needs` names its packages, in case it fails.
pub fn run_python(
    source: &str,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    needs: &str,
) -> Outcome<String> {
    let mut python = Command::new("python3");
    let output = python.args(["-c", source]).args(arguments).stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("the peer failed; `python3` needs {needs}").into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// The times in a peer's `output`, each line of which is a name, a space and seconds.
pub fn seconds_by_name(output: &str) -> Outcome<HashMap<String, f64>> {
    let entry = |line: &str| {
        let (name, seconds) = line.rsplit_once(' ').ok_or("a line has no time")?;
        Ok((name.into(), seconds.parse()?))
    };
    output.lines().map(entry).collect()
}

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
