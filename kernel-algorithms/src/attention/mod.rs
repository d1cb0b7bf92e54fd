//! Scaled dot-product attention, forward: softmax(Q × Kᵀ × scale) × V, with no matrix of scores in
//! memory.
//!
//! ```no_run
//! use kernel_algorithms::attention::{Attention, Heads};
//! use kernel_runtime::bf16;
//! # fn main() -> Result<(), kernel_runtime::Error> {
//! let device = kernel_runtime::Device::auto()?;
//! let shape = [1, 12, 100]; // sequences, heads, tokens
//! let x = device.filled(12 * 100 * 64, bf16::ONE)?;
//! let mut out = device.uninit(x.len())?;
//! let x = Heads::new(&x, shape);
//! Attention::<64>::new().causal().run(&device, x, x, x, Heads::new(&mut out, shape))?;
//! # Ok(()) }
//! ```
//!
//! Each call builds kernels for its own type, head size and closure, in the caller's crate.

mod ampere;
mod combine;
mod heads;
mod hopper;
mod problem;
mod scores;
mod softmax;

pub use heads::Heads;
pub use scores::Position;

use crate::Result;
use kernel_runtime::storage::{Storage, StorageMut};
use kernel_runtime::{AnyArgs, Args, Buffer, Error, SharedParams, Slice, Stream, tile, wgmma};
use problem::{Params, Problem};
use scores::{Closure, Modify, Unchanged};

/// An element of Q, K, V and the result: `bf16` or `f16`.
pub trait Element: tile::Half + wgmma::Element<Sum = f32> + crate::gemm::Scalar {}

impl<T: tile::Half + wgmma::Element<Sum = f32> + crate::gemm::Scalar> Element for T {}

/// Attention over heads of `HEAD_SIZE` elements, which must be 64 or 128. For sm_80 and later.
#[doc(alias("scaled_dot_product_attention", "flash_attention", "flash_attn_with_kvcache"))]
#[derive(Debug, Default)]
pub struct Attention<'a, const HEAD_SIZE: usize> {
    is_causal: bool,
    scale: Option<f32>,
    lengths: Option<Slice<'a, u32>>,
}

impl<'a, const HEAD_SIZE: usize> Attention<'a, HEAD_SIZE> {
    /// Every query sees every key, and the scale is 1 / √`HEAD_SIZE`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Hides from each query the keys that come after it. The queries are the last tokens of their
    /// sequence, so the last query sees every key.
    #[doc(alias = "is_causal")]
    #[must_use]
    pub fn causal(self) -> Self {
        Self { is_causal: true, ..self }
    }

    /// Multiplies each dot product by `scale`, which must be positive and finite.
    #[must_use]
    pub fn with_scale(self, scale: f32) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Uses only the first keys and values of each sequence, as in a cache that is partly filled.
    /// `lengths` has their number for each sequence, or one for all. The kernel reads it, so one graph
    /// serves every step of decoding. The rest of the cache is never read, and need not be initialised.
    #[doc(alias("cache_seqlens", "seqused_k"))]
    #[must_use]
    pub fn with_lengths(self, lengths: &'a Buffer<u32, impl Storage>) -> Self {
        Self { lengths: Some(lengths.slice(..)), ..self }
    }

    /// Queues the attention of the queries `q` over the keys `k` and values `v`.
    ///
    /// `out` must have the shape of `q`, and `v` that of `k`. The keys' heads must divide the queries',
    /// and each serves that many consecutive ones (grouped-query attention). A query that sees no key
    /// gives zeros. The same arguments give the same bits each time on one model of GPU.
    ///
    /// # Errors
    ///
    /// `Error::Invalid` if the shapes do not agree or do not fit their buffers, two elements of `out`
    /// are the same, a size is above 2³⁰, or the scale or the number of lengths is wrong. A length
    /// above that of `k` is a panic of the kernel. See also [the common errors](crate#errors).
    pub fn run<T: Element>(
        &self,
        stream: &Stream,
        q: Heads<&Buffer<T, impl Storage>>,
        k: Heads<&Buffer<T, impl Storage>>,
        v: Heads<&Buffer<T, impl Storage>>,
        out: Heads<&mut Buffer<T, impl StorageMut>>,
    ) -> Result<()> {
        self.queue(stream, q, k, v, out, (), Unchanged)
    }

    /// Like [`run`](Self::run), and passes each scaled score through `score(value, position, extra)`
    /// before the softmax. `extra` is a buffer for the closure, such as a bias, or [several](Args).
    ///
    /// To hide a key, return `f32::NEG_INFINITY`. The closure may run more than once for a position, and
    /// for keys that causality hides, but never for one outside the shapes.
    ///
    /// # Errors
    ///
    /// Those of `run`.
    #[doc(alias("score_mod", "flex_attention", "attn_mask"))]
    pub fn run_with<T: Element, X: SharedParams>(
        &self,
        stream: &Stream,
        q: Heads<&Buffer<T, impl Storage>>,
        k: Heads<&Buffer<T, impl Storage>>,
        v: Heads<&Buffer<T, impl Storage>>,
        out: Heads<&mut Buffer<T, impl StorageMut>>,
        extra: impl Args<Params = X>,
        score: impl Fn(f32, Position, X::InKernel<'_>) -> f32 + Copy + Send + 'static,
    ) -> Result<()> {
        self.queue(stream, q, k, v, out, extra, Closure(score))
    }

    fn queue<T: Element, X: SharedParams, M: Modify<X>>(
        &self,
        stream: &Stream,
        q: Heads<&Buffer<T, impl Storage>>,
        k: Heads<&Buffer<T, impl Storage>>,
        v: Heads<&Buffer<T, impl Storage>>,
        out: Heads<&mut Buffer<T, impl StorageMut>>,
        extra: impl Args<Params = X>,
        modify: M,
    ) -> Result<()> {
        const { assert!(matches!(HEAD_SIZE, 64 | 128), "the head size must be 64 or 128") };
        let layouts = [
            q.checked("q", q.buffer.len(), HEAD_SIZE)?,
            k.checked("k", k.buffer.len(), HEAD_SIZE)?,
            v.checked("v", v.buffer.len(), HEAD_SIZE)?,
            out.checked("out", out.buffer.len(), HEAD_SIZE)?,
        ];
        let group = heads::agree(layouts, HEAD_SIZE)?;
        let ([sequences, heads, queries], keys) = (layouts[0].shape, layouts[1].shape[2]);
        let scale = self.scale.unwrap_or((HEAD_SIZE as f32).sqrt().recip());
        if !(scale > 0.0 && (scale * std::f32::consts::LOG2_E).is_finite()) {
            return Err(Error::Invalid(format!(
                "the scale must be positive and finite, not {scale}"
            )));
        }
        let lengths = self.lengths.as_ref().map(|lengths| lengths.slice(..));
        if let Some(len) =
            lengths.as_ref().map(|it| it.len()).filter(|&len| len != 1 && len != sequences as usize)
        {
            return Err(Error::Invalid(format!(
                "`lengths` has {len} elements, but it must have 1, or {sequences} for one to each sequence"
            )));
        }
        if layouts[0].shape.contains(&0) {
            return Ok(());
        }
        let (strides, is_causal) = (layouts.map(|layout| layout.strides), self.is_causal);
        // With no closure, the scale waits for the softmax, where it is free.
        let factor = softmax::Factor::new(if M::IS_IDENTITY { scale } else { 1.0 });
        let params = Params {
            sequences,
            heads,
            group,
            queries,
            keys,
            strides,
            is_causal,
            scale,
            factor,
            modify,
        };
        let inputs = [q.buffer.slice(..), k.buffer.slice(..), v.buffer.slice(..)];
        let (out, extra) = (out.buffer.slice_mut(..), AnyArgs::new(extra));
        let problem = Problem { stream, inputs, out, lengths, extra, params };
        if hopper::suits(&problem) {
            hopper::launch::<T, X, M, HEAD_SIZE>(problem)
        } else {
            ampere::launch::<T, X, M, HEAD_SIZE>(problem)
        }
    }
}
