//! From one number to a place in each of `K` arrays, whatever their rank.

use crate::MAX_AXES;
use kernel_runtime::unroll;

/// One axis that `K` arrays have in common.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shared<const K: usize> {
    pub len: u64,
    /// In bytes.
    pub strides: [i64; K],
}

impl<const K: usize> Shared<K> {
    pub const SINGLE: Self = Self { len: 1, strides: [0; K] };

    /// How far apart the elements of array `which` are. Repeats count as furthest.
    pub fn spacing(&self, which: usize) -> u64 {
        self.strides[which].unsigned_abs().wrapping_sub(1)
    }
}

/// Rewrites `axes` as few as reach the same tuples of elements, so that array `lead` is walked
/// upwards with its shortest stride first. `starts` moves with the axes that are turned round.
pub(crate) fn simplify<const K: usize>(
    axes: &mut Vec<Shared<K>>,
    starts: &mut [u64; K],
    lead: usize,
) {
    axes.retain(|axis| axis.len != 1);
    for axis in axes.iter_mut().filter(|axis| axis.strides[lead] < 0) {
        *starts = advance(*starts, &axis.strides, axis.len.wrapping_sub(1));
        axis.strides = axis.strides.map(i64::wrapping_neg);
    }
    axes.sort_by_key(|axis| axis.spacing(lead));
    axes.dedup_by(|outer, inner| {
        let continues = outer.strides == inner.strides.map(|s| s.wrapping_mul(inner.len as i64));
        if continues {
            inner.len *= outer.len;
        }
        continues
    });
}

/// `places`, each moved by `steps` of its stride.
#[inline(always)]
pub(crate) fn advance<const K: usize>(
    mut places: [u64; K],
    strides: &[i64; K],
    steps: u64,
) -> [u64; K] {
    repeat!(which < K => {
        places[which] = places[which].wrapping_add(steps.wrapping_mul(strides[which] as u64));
    });
    places
}

/// An unrolled loop over `0..count`. Unlike a range, it leaves the optimiser nothing to inline,
/// which shortens the build of every kernel.
macro_rules! repeat {
    ($index:ident < $count:expr => $body:block) => {{
        let mut $index = 0_usize;
        while $index < $count {
            kernel_runtime::unroll!();
            $body
            $index = $index.wrapping_add(1);
        }
    }};
}
pub(crate) use repeat;

/// Divides numbers below 2⁶³ with a multiplication and a shift.
#[derive(Clone, Copy)]
pub(crate) struct Divisor {
    value: u64,
    /// The reciprocal, scaled by `2^(64 + shift)` and rounded up, without its top bit.
    magic: u64,
    shift: u32,
}

impl Divisor {
    const ONE: Self = Self { value: 1, magic: 0, shift: 0 };

    /// Zero counts as one.
    pub fn new(value: u64) -> Self {
        let value = value.max(1);
        let shift = value.next_power_of_two().ilog2();
        Self { value, magic: (1_u128 << (64 + shift)).div_ceil(value.into()) as u64, shift }
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub fn divide(&self, number: u64) -> (u64, u64) {
        let high = ((number as u128).wrapping_mul(self.magic as u128) >> 64) as u64;
        let quotient = high.wrapping_add(number).wrapping_shr(self.shift);
        (quotient, number.wrapping_sub(quotient.wrapping_mul(self.value)))
    }
}

/// Up to [`MAX_AXES`] axes, numbered as one with the first varying fastest.
#[derive(Clone, Copy)]
pub(crate) struct Walk<const K: usize> {
    /// The product of the lengths.
    pub len: u64,
    /// How many of `inner` are in use.
    depth: usize,
    inner: [(Divisor, [i64; K]); MAX_AXES - 1],
    /// The slowest axis needs no division.
    last: [i64; K],
}

impl<const K: usize> Walk<K> {
    pub fn new(axes: &[Shared<K>]) -> Self {
        let (last, rest) = axes.split_last().unwrap_or((&Shared::SINGLE, &[]));
        let mut inner = [(Divisor::ONE, [0; K]); MAX_AXES - 1];
        for (at, axis) in rest.iter().enumerate() {
            inner[at] = (Divisor::new(axis.len), axis.strides);
        }
        let len = axes.iter().map(|axis| axis.len).product();
        Self { len, depth: rest.len(), inner, last: last.strides }
    }

    /// `places`, moved to position `index`.
    #[inline(always)]
    pub fn locate(&self, mut places: [u64; K], mut index: u64) -> [u64; K] {
        let mut axis = 0;
        while axis < MAX_AXES - 1 {
            unroll!();
            if axis >= self.depth {
                break;
            }
            let (rest, own) = self.inner[axis].0.divide(index);
            places = advance(places, &self.inner[axis].1, own);
            (index, axis) = (rest, axis.wrapping_add(1));
        }
        advance(places, &self.last, index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn division_is_exact_at_the_edges() {
        let near = |n: u64| [n - 1, n, n + 1];
        let edges = (1..63).flat_map(|bit| near(1 << bit)).chain([7, 1049, i64::MAX as u64]);
        for value in edges.clone() {
            let top = i64::MAX as u64 / value * value;
            for number in edges.clone().chain([0, top - 1, top]) {
                assert_eq!(Divisor::new(value).divide(number), (number / value, number % value));
            }
        }
    }
}
