//! Filling a buffer with what one generator would give, one number after another.

use super::{Float, Generator};
use crate::Result;
use crate::parts::pack::{Pack, part};
use kernel_runtime::prelude::*;
use kernel_runtime::storage::StorageMut;

/// Fills `output` with what calls of [`uniform`](Generator::uniform) would give, on any device.
///
/// It moves `rng` on past them, to a whole 16 bytes of output. A graph replays the same numbers.
pub fn fill_uniform<F: Float>(
    stream: &Stream,
    output: &mut Buffer<F, impl StorageMut>,
    rng: &mut impl Generator,
) -> Result<()> {
    queue::<F, _, Uniform>(stream, output, rng)
}

/// Like [`fill_uniform`], with both numbers of each [`normal_pair`](Generator::normal_pair).
pub fn fill_normal<F: Float>(
    stream: &Stream,
    output: &mut Buffer<F, impl StorageMut>,
    rng: &mut impl Generator,
) -> Result<()> {
    queue::<F, _, Normal>(stream, output, rng)
}

/// Like [`fill_uniform`], with the bytes of `fill_bytes`. An element has 1, 2, 4, 8 or 16 bytes.
pub fn fill_bits<T: Pod>(
    stream: &Stream,
    output: &mut Buffer<T, impl StorageMut>,
    rng: &mut impl Generator,
) -> Result<()> {
    const { assert!(Pack::<T>::IS_VECTOR, "an element has 1, 2, 4, 8 or 16 bytes") };
    queue::<T, _, Bytes>(stream, output, rng)
}

/// Sets `states[i]` to `rng` after [`jump(i)`](Generator::jump), so that each thread of a kernel
/// can keep a generator of its own. It moves `rng` on past them all.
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

/// A way to make one vector of elements.
trait Draw<T: Pod>: 'static {
    /// It makes two calls of `next_u64`, and not four of `next_u32`.
    const IS_WIDE: bool = size_of::<T>() == 8;

    fn draw(rng: &mut impl Generator) -> Pack<T>;

    #[inline(always)]
    fn steps<G: Generator>() -> u64 {
        if Self::IS_WIDE { 2 * G::STEPS_PER_U64 } else { 4 }
    }
}

struct Uniform;

impl<F: Float> Draw<F> for Uniform {
    #[inline(always)]
    fn draw(rng: &mut impl Generator) -> Pack<F> {
        Pack::from_fn(|_| rng.uniform())
    }
}

struct Normal;

impl<F: Float> Draw<F> for Normal {
    #[inline(always)]
    fn draw(rng: &mut impl Generator) -> Pack<F> {
        let mut pair = [F::zeroed(); 2];
        Pack::from_fn(|index| {
            if index % 2 == 0 {
                pair = rng.normal_pair();
            }
            pair[index % 2]
        })
    }
}

struct Bytes;

impl<T: Pod> Draw<T> for Bytes {
    const IS_WIDE: bool = true;

    #[inline(always)]
    fn draw(rng: &mut impl Generator) -> Pack<T> {
        // SAFETY: any bytes make elements, and `fill_bits` has checked that they fill a vector.
        unsafe { Pack::from_vector(bytemuck::cast([rng.next_u64(), rng.next_u64()])) }
    }
}

fn queue<T: Pod, G: Generator, D: Draw<T>>(
    stream: &Stream,
    output: &mut Buffer<T, impl StorageMut>,
    rng: &mut G,
) -> Result<()> {
    let vectors = output.len().div_ceil(Pack::<T>::LEN);
    stream.launch(vectors.div_ceil(G::VECTORS_PER_THREAD), fill::<T, G, D>(output, *rng))?;
    rng.skip(vectors as u64 * D::steps::<G>());
    Ok(())
}

#[kernel]
fn fill<T: Pod, G: Generator, D: Draw<T>>(output: &[Slot<T>], mut rng: G) {
    let (first, len) = (thread::global_index() * G::VECTORS_PER_THREAD, Pack::<T>::LEN);
    let own = part(output, first * len, G::VECTORS_PER_THREAD * len);
    if own.is_empty() {
        return;
    }
    rng.skip(first as u64 * D::steps::<G>());
    for vector in 0..own.len().div_ceil(len) {
        unroll!(1);
        let (to, pack) = (part(own, vector * len, len), D::draw(&mut rng));
        if to.len() == len {
            pack.store(to, 0);
        } else {
            for index in 0..len {
                unroll!();
                if let Some(slot) = to.get(index) {
                    slot.set(pack.get(index));
                }
            }
        }
    }
}
