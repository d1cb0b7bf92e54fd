//! The three kernels that the library does not supply. Each is short, so each starts while the one
//! before it is still running.

use kernel_algorithms::block;
use kernel_algorithms::random::{Generator, Philox};
use kernel_runtime::{bf16, prelude::*};

/// Embeds as many of the last tokens of the sequence as `x` has rows.
#[kernel(dependent_launch)]
pub fn embed(
    width: usize,
    tokens: &[u32],
    length: &u32,
    token_embeddings: &[bf16],
    position_embeddings: &[bf16],
    x: &mut Exclusive<f32>,
) {
    let first = *length as usize - x.len() / width;
    for (i, x) in x.iter_mut() {
        let (position, column) = (first + i / width, i % width);
        *x = token_embeddings[tokens[position] as usize * width + column].to_f32()
            + position_embeddings[position * width + column].to_f32();
    }
}

/// A layer norm with no gain or bias. A block takes a row, and a thread four elements of it.
#[kernel(dependent_launch, fast_math)]
pub fn normalise(epsilon: f32, x: &[f32], out: &[Slot<bf16>]) {
    let (i, share) = (thread::global_index(), 0.25 / block::size() as f32);
    let x = memory::runs::<4, _>(x).0[i].get();
    let own = [x.iter().sum::<f32>(), x.iter().map(|x| x * x).sum()];
    let [mean, square] = block::reduce(own, |a, b| [a[0] + b[0], a[1] + b[1]]).map(|x| x * share);
    let scale = math::rsqrtf((square - mean * mean).max(0.0) + epsilon);
    memory::runs::<4, _>(out).0[i].set(x.map(|x| bf16::from_f32((x - mean) * scale)));
}

/// How the next token is chosen.
#[derive(Clone, Copy, Default)]
pub struct Sampling {
    /// Zero takes the likeliest token.
    pub temperature: f32,
    pub seed: u64,
}

/// Appends a token to the sequence, in one block. `logits` must be padded with −∞ to a multiple of 4.
///
/// The greatest logit after Gumbel noise is added is a sample of the softmax.
#[kernel(dependent_launch, max_threads = 1024)]
pub fn choose(sampling: Sampling, logits: &[f32], tokens: &[Slot<u32>], length: &Slot<u32>) {
    let (runs, position) = (memory::runs::<4, _>(logits).0, length.get());
    let better = |a: (f32, u32), b: (f32, u32)| {
        if b.0 > a.0 || (b.0 == a.0 && b.1 < a.1) { b } else { a }
    };
    let own = block::stride(runs.len()).flat_map(|i| {
        let run = runs[i].get();
        [0, 1, 2, 3].map(|j| (run[j], (4 * i + j) as u32))
    });
    let none = (f32::NEG_INFINITY, 0);
    let best = if sampling.temperature > 0.0 {
        let subsequence = u64::from(position) << 32 | u64::from(thread::rank());
        let mut random = Philox::new(sampling.seed, subsequence);
        let mut gumbel = || -(-random.uniform::<f32>().ln()).ln();
        own.map(|(logit, token)| (logit + sampling.temperature * gumbel(), token))
            .fold(none, better)
    } else {
        own.fold(none, better)
    };
    let (_, token) = block::reduce(best, better);
    if thread::rank() == 0 {
        tokens[position as usize].set(token);
        length.set(position + 1);
    }
}
