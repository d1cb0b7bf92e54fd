//! Random numbers, inside kernels and as fills of whole buffers.
//!
//! Both generators also work on the host and give the same bits there. They implement
//! [`rand_core`]'s traits, so `rand`'s methods and distributions work on them in a kernel. Neither
//! is fit for cryptography.
//!
//! ```
//! use kernel_algorithms::random::{Generator, Philox};
//!
//! // In a kernel, the stream would be the thread's index.
//! let mut rng = Philox::new(42, 7);
//! let (x, noise): (f32, f64) = (rng.uniform(), rng.normal());
//! assert!((0.0..1.0).contains(&x) && noise.is_finite());
//! ```

mod box_muller;
mod fill;
mod float;
mod philox;
mod xoroshiro;

pub use fill::{fill_bits, fill_normal, fill_states, fill_uniform};
pub use float::Float;
pub use philox::Philox;
pub use rand_core;
pub use xoroshiro::Xoroshiro128Plus;

use kernel_runtime::Pod;

/// A generator that can move far ahead quickly: [`Philox`] or [`Xoroshiro128Plus`].
///
/// It is plain data, so a kernel can take one by value and a buffer can keep one for each thread.
pub trait Generator: rand_core::Rng + Pod + Send + sealed::Steps {
    /// Advances as if by `count` calls of `next_u32`.
    #[doc(alias = "skipahead")]
    fn skip(&mut self, count: u64);

    /// Advances by `count` subsequences, each of at least 2⁶⁴ numbers.
    #[doc(alias = "skipahead_sequence")]
    fn jump(&mut self, count: u64);

    /// A number from 0 up to but not including 1. Each multiple of a step is as likely as any
    /// other. The step is 2⁻⁸ for `bf16`, 2⁻¹¹ for `f16`, 2⁻²⁴ for `f32` and 2⁻⁵³ for `f64`.
    #[doc(alias = "curand_uniform")]
    #[inline(always)]
    fn uniform<F: Float>(&mut self) -> F {
        F::uniform(self)
    }

    /// Two independent [`uniform`](Self::uniform) numbers. For `f16` and `bf16` they cost as much
    /// as one. For other types this is the same as two calls.
    #[inline(always)]
    fn uniform_pair<F: Float>(&mut self) -> [F; 2] {
        F::uniform_pair(self)
    }

    /// A number from the normal distribution with mean 0 and standard deviation 1: the first of
    /// [`normal_pair`](Self::normal_pair).
    #[doc(alias = "curand_normal")]
    #[inline(always)]
    fn normal<F: Float>(&mut self) -> F {
        F::normal_pair(self)[0]
    }

    /// Two independent normal numbers for the cost of one, by the Box-Muller transform. Between a
    /// GPU and the host they differ by at most 8 ULPs. For `f16` and `bf16`, which use the GPU's
    /// approximate functions, they differ by at most 1 ULP plus 2⁻¹⁰.
    #[doc(alias = "curand_normal2")]
    #[inline(always)]
    fn normal_pair<F: Float>(&mut self) -> [F; 2] {
        F::normal_pair(self)
    }
}

mod sealed {
    pub trait Steps: Sized {
        /// How many calls of `next_u32` move as far as one of `next_u64`.
        const STEPS_PER_U64: u64;
        /// How many consecutive vectors a thread fills, to amortise its skip-ahead. It must be a
        /// multiple of eight.
        const VECTORS_PER_THREAD: usize;

        /// The generator after `vectors` draws of 16 bytes, if it is counter-based and between two
        /// blocks. Then any thread can draw any vector at no extra cost.
        #[inline(always)]
        fn at_vector(&self, _vectors: u64) -> Option<Self> {
            None
        }
    }
}

/// Implements `rand_core`'s trait from the methods `word` and `double_word`.
macro_rules! rng {
    ($type:ty) => {
        impl rand_core::TryRng for $type {
            type Error = rand_core::Infallible;

            #[inline(always)]
            fn try_next_u32(&mut self) -> Result<u32, Self::Error> {
                Ok(self.word())
            }

            #[inline(always)]
            fn try_next_u64(&mut self) -> Result<u64, Self::Error> {
                Ok(self.double_word())
            }

            #[inline]
            fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Self::Error> {
                rand_core::utils::fill_bytes_via_next_word(bytes, || self.try_next_u64())
            }
        }
    };
}
use rng;
