//! The checked arguments of an attention.

use super::softmax::Factor;
use kernel_runtime::{AnyArgs, SharedParams, Slice, SliceMut, Stream};

/// An attention whose shapes have been checked, and whose result is not empty.
pub(super) struct Problem<'a, T, X: SharedParams, M> {
    pub stream: &'a Stream,
    /// Q, K and V.
    pub inputs: [Slice<'a, T>; 3],
    pub out: SliceMut<'a, T>,
    pub lengths: Option<Slice<'a, u32>>,
    pub extra: AnyArgs<'a, X>,
    pub params: Params<M>,
}

/// The scalar arguments of the kernels.
#[derive(Clone, Copy)]
pub(super) struct Params<M> {
    pub sequences: u32,
    /// Those of the queries.
    pub heads: u32,
    /// The query heads for each head of keys.
    pub group: u32,
    pub queries: u32,
    /// The most keys. A length on the device may be less.
    pub keys: u32,
    /// Between the sequences, heads and tokens of Q, K, V and the result.
    pub strides: [[usize; 3]; 4],
    pub is_causal: bool,
    pub scale: f32,
    /// For the scores that the softmax gets.
    pub factor: Factor,
    pub modify: M,
}

impl<M> Params<M> {
    /// How many of a sequence's `keys` the queries before `end` see between them.
    #[inline(always)]
    pub fn visible_keys(&self, end: u32, keys: u32) -> u32 {
        if self.is_causal { keys.saturating_sub(self.queries.saturating_sub(end)) } else { keys }
    }
}

/// The elements from a sequence, head and token on, or none if that is past the end.
#[inline(always)]
pub(super) fn from_token<E>(
    all: &[E],
    strides: [usize; 3],
    [sequence, head, token]: [u32; 3],
) -> &[E] {
    let step = |count: u32, stride: usize| (count as usize).wrapping_mul(stride);
    let first = step(sequence, strides[0]).wrapping_add(step(head, strides[1]));
    all.get(first.wrapping_add(step(token, strides[2]))..).unwrap_or_default()
}
