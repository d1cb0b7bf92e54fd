//! Filling a buffer in parallel with the sequence that one generator would give serially.

use super::{Float, Generator};
use crate::Result;
use crate::common::pack::{Pack, Vector, clamped, slot_vectors};
use crate::common::{LANES, ThreadIds};
use kernel_runtime::prelude::*;
use kernel_runtime::storage::StorageMut;

const THREADS: usize = 128;
/// Vectors per 128-byte cache line.
const LINE: usize = 8;

/// Fills `output` with both numbers of each [`uniform_pair`](Generator::uniform_pair), on any
/// device. For `f32` and `f64`, that is what calls of [`uniform`](Generator::uniform) would give.
///
/// It advances `rng` past them, rounded up to 16 bytes of output. A graph replays the same numbers.
///
/// # Errors
///
/// Only [the common ones](crate#errors).
#[doc(alias = "curandGenerateUniform")]
pub fn fill_uniform<F: Float>(
    stream: &Stream,
    output: &mut Buffer<F, impl StorageMut>,
    rng: &mut impl Generator,
) -> Result<()> {
    queue::<F, _, Uniform>(stream, output, rng)
}

/// Like [`fill_uniform`], with both numbers of each [`normal_pair`](Generator::normal_pair).
///
/// # Errors
///
/// Only [the common ones](crate#errors).
#[doc(alias = "curandGenerateNormal")]
pub fn fill_normal<F: Float>(
    stream: &Stream,
    output: &mut Buffer<F, impl StorageMut>,
    rng: &mut impl Generator,
) -> Result<()> {
    queue::<F, _, Normal>(stream, output, rng)
}

/// Like [`fill_uniform`], with the bytes of `fill_bytes`. An element must be 1, 2, 4, 8 or 16
/// bytes.
///
/// # Errors
///
/// Only [the common ones](crate#errors).
#[doc(alias = "curandGenerate")]
pub fn fill_bits<T: Pod>(
    stream: &Stream,
    output: &mut Buffer<T, impl StorageMut>,
    rng: &mut impl Generator,
) -> Result<()> {
    const { assert!(Pack::<T>::IS_VECTOR, "an element must be 1, 2, 4, 8 or 16 bytes") };
    queue::<T, _, Bytes>(stream, output, rng)
}

/// Sets `states[i]` to `rng` after [`jump(i)`](Generator::jump), so that each thread of a kernel
/// can keep a generator of its own. It advances `rng` past them all.
///
/// # Errors
///
/// Only [the common ones](crate#errors).
#[doc(alias = "curand_init")]
pub fn fill_states<G: Generator>(
    stream: &Stream,
    states: &mut Buffer<G, impl StorageMut>,
    rng: &mut G,
) -> Result<()> {
    stream.launch(states.len(), jump_states(states, *rng))?;
    rng.jump(states.len() as u64);
    Ok(())
}

#[kernel]
fn jump_states<G: Generator>(states: &[Slot<G>], mut rng: G) {
    let index = thread::global_index();
    if let Some(state) = states.get(index) {
        rng.jump(index as u64);
        state.set(rng);
    }
}

/// Draws one 16-byte vector of elements.
trait Distribution<T: Pod>: 'static {
    /// Whether a draw is two calls of `next_u64`, rather than four of `next_u32`.
    const IS_WIDE: bool = size_of::<T>() == 8;

    /// Whether to draw each vector in the lane that stores it, where the generator allows that.
    /// Narrow floats have the most conversions per byte, so they have no time for a transpose.
    const IS_DIRECT: bool = !Self::IS_WIDE;

    fn draw(rng: &mut impl Generator) -> Vector;

    /// How far one draw advances the generator, in calls of `next_u32`.
    #[inline(always)]
    fn steps<G: Generator>() -> u64 {
        if Self::IS_WIDE { 2 * G::STEPS_PER_U64 } else { 4 }
    }
}

struct Uniform;

impl<F: Float> Distribution<F> for Uniform {
    #[inline(always)]
    fn draw(rng: &mut impl Generator) -> Vector {
        if const { size_of::<F>() == 2 } {
            Pack::<[F; 2]>::from_fn(|_| rng.uniform_pair()).to_vector()
        } else {
            Pack::<F>::from_fn(|_| rng.uniform()).to_vector()
        }
    }
}

struct Normal;

impl<F: Float> Distribution<F> for Normal {
    #[inline(always)]
    fn draw(rng: &mut impl Generator) -> Vector {
        let mut pair = [F::zeroed(); 2];
        Pack::from_fn(|index| {
            if index % 2 == 0 {
                pair = rng.normal_pair();
            }
            pair[index % 2]
        })
        .to_vector()
    }
}

struct Bytes;

impl<T: Pod> Distribution<T> for Bytes {
    const IS_WIDE: bool = true;

    #[inline(always)]
    fn draw(rng: &mut impl Generator) -> Vector {
        bytemuck::cast([rng.next_u64(), rng.next_u64()])
    }
}

fn queue<T: Pod, G: Generator, D: Distribution<T>>(
    stream: &Stream,
    output: &mut Buffer<T, impl StorageMut>,
    rng: &mut G,
) -> Result<()> {
    let vectors = output.len().div_ceil(Pack::<T>::LEN);
    let grid = Grid::new(vectors.div_ceil(THREADS * G::VECTORS_PER_THREAD), THREADS);
    stream.launch(grid, fill::<T, G, D>(output, *rng))?;
    rng.skip(vectors as u64 * D::steps::<G>());
    Ok(())
}

/// Each lane draws one cache line at a time into shared memory. The warp reads those back
/// transposed, so that its stores are coalesced.
#[kernel(max_threads = THREADS)]
fn fill<T: Pod, G: Generator, D: Distribution<T>>(output: &[Slot<T>], mut rng: G) {
    let (ThreadIds { block, thread, warp, lane }, per_thread) =
        (ThreadIds::current(), G::VECTORS_PER_THREAD);
    // One vector of padding puts the lanes in different banks.
    let (lines, len) = (shared![[Vector; LINE + 1]; THREADS], Pack::<T>::LEN);
    let first = (block * THREADS + warp * LANES) * per_thread;
    let output = clamped(output, first * len, LANES * per_thread * len);
    let vectors = output.len().div_ceil(len);
    if const { D::IS_DIRECT }
        && rng.at_vector(0).is_some()
        && let Some(full) = slot_vectors(output).filter(|full| full.len() == LANES * per_thread)
    {
        for row in 0..per_thread {
            unroll!(4);
            let at = row * LANES + lane;
            if let Some(mut rng) = rng.at_vector(first.wrapping_add(at) as u64) {
                full[at].set(D::draw(&mut rng));
            }
        }
        return;
    }
    if lane * per_thread < vectors {
        rng.skip((first + lane * per_thread) as u64 * D::steps::<G>());
    }
    for start in (0..vectors.min(per_thread)).step_by(LINE) {
        unroll!(1);
        if lane * per_thread + start < vectors {
            for slot in &lines[thread][..LINE] {
                unroll!(1);
                slot.set(D::draw(&mut rng));
            }
        }
        warp::sync();
        let full = slot_vectors(output).filter(|full| full.len() == LANES * per_thread);
        let transposed = |round: usize| {
            let owner = (round * LANES + lane) / LINE;
            (&lines[warp * LANES + owner][lane % LINE], owner * per_thread + start + lane % LINE)
        };
        if let Some(full) = full {
            for round in 0..LINE {
                unroll!();
                let (from, at) = transposed(round);
                full[at].set(from.get());
            }
        } else {
            for (from, at) in (0..LINE).map(transposed).filter(|&(_, at)| at < vectors) {
                unroll!(1);
                let (vector, to) = (from.get(), clamped(output, at * len, len));
                for index in 0..len {
                    unroll!();
                    let bytes = &bytemuck::bytes_of(&vector)[index * size_of::<T>()..];
                    if let Some(slot) = to.get(index) {
                        slot.set(bytemuck::pod_read_unaligned(&bytes[..size_of::<T>()]));
                    }
                }
            }
        }
        warp::sync();
    }
}
