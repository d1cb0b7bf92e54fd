//! Buffers as attention's tensors.

use crate::Result;
use crate::common::host::is_one_to_one;
use kernel_runtime::Error;

/// The most sequences, heads or tokens. Sums and differences of positions then fit an `i32`.
const MAX_DIMENSION: usize = 1 << 30;

/// A buffer viewed as sequences of heads of tokens, each of which is one head's size in consecutive
/// elements. `B` is `&Buffer`, or `&mut Buffer` for a result.
#[derive(Clone, Copy, Debug)]
pub struct Heads<B> {
    pub(super) buffer: B,
    shape: [usize; 3],
    order: Order,
}

#[derive(Clone, Copy, Debug)]
enum Order {
    ByHead,
    ByToken,
    Strided([usize; 3]),
}

/// The sequences, heads and tokens of a tensor that fits its buffer, and their strides.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub shape: [u32; 3],
    pub strides: [usize; 3],
}

impl<B> Heads<B> {
    /// This many sequences, heads and tokens, stored in that order with no gaps.
    pub fn new(buffer: B, shape: [usize; 3]) -> Self {
        Self { buffer, shape, order: Order::ByHead }
    }

    /// Says that each token's heads lie side by side, as a projection leaves them. The shape is still
    /// sequences, heads and tokens.
    #[must_use]
    pub fn by_token(self) -> Self {
        Self { order: Order::ByToken, ..self }
    }

    /// Sets the distances in elements between sequences, between heads and between tokens. Any will do.
    /// Multiples of 8 are the fastest, in a buffer that starts at a multiple of 16 bytes.
    #[must_use]
    pub fn with_strides(self, strides: [usize; 3]) -> Self {
        Self { order: Order::Strided(strides), ..self }
    }

    /// Its layout, or an error if it does not fit `len` elements.
    pub(super) fn checked(&self, name: &str, len: usize, head_size: usize) -> Result<Layout> {
        let shape @ [_, heads, tokens] = self.shape;
        let sequence = heads.saturating_mul(tokens).saturating_mul(head_size);
        let strides = match self.order {
            Order::ByHead => [sequence, tokens.saturating_mul(head_size), head_size],
            Order::ByToken => [sequence, head_size, heads.saturating_mul(head_size)],
            Order::Strided(strides) => strides,
        };
        let last = |axis: usize| shape[axis].saturating_sub(1) as u128 * strides[axis] as u128;
        let why = if shape.iter().any(|&size| size > MAX_DIMENSION) {
            format!("it must have at most {MAX_DIMENSION} sequences, heads and tokens")
        } else if let needed = last(0) + last(1) + last(2) + head_size as u128
            && needed > len as u128
            && !shape.contains(&0)
        {
            format!("its buffer has {len} elements, but it must have at least {needed}")
        } else {
            // A stride that is never taken means nothing, and could be too large for a tensor map.
            let is_taken = |axis: usize| shape[axis] > 1 && !shape.contains(&0);
            let strides =
                [0, 1, 2].map(|axis| if is_taken(axis) { strides[axis] } else { head_size });
            return Ok(Layout { shape: shape.map(|size| size as u32), strides });
        };
        Err(Error::Invalid(format!(
            "`{name}` can't be stored as {shape:?} with heads of {head_size} elements: {why}"
        )))
    }
}

/// Checks Q, K, V and the result against each other. Gives the query heads for each head of keys.
pub(super) fn agree([q, k, v, out]: [Layout; 4], head_size: usize) -> Result<u32> {
    let ([sequences, heads, _], [key_sequences, key_heads, _]) = (q.shape, k.shape);
    let axis = |axis: usize| (out.shape[axis] as usize, out.strides[axis]);
    let why = if out.shape != q.shape {
        format!("`out` is {:?}, but it must have the shape of `q`, {:?}", out.shape, q.shape)
    } else if v.shape != k.shape {
        format!("`v` is {:?}, but it must have the shape of `k`, {:?}", v.shape, k.shape)
    } else if key_sequences != sequences {
        format!("`k` has {key_sequences} sequences, but it must have as many as `q`, {sequences}")
    } else if !heads.is_multiple_of(key_heads) {
        format!("the {key_heads} heads of `k` must divide the {heads} of `q`")
    } else if !out.shape.contains(&0) && !is_one_to_one([axis(0), axis(1), axis(2), (head_size, 1)])
    {
        format!(
            "the rows of `out` must not overlap or interleave, as they do with strides {:?}",
            out.strides
        )
    } else {
        return Ok(heads / key_heads.max(1));
    };
    Err(Error::Invalid(why))
}
