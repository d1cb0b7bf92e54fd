//! Division by a number that the host knows ahead of the launch.

/// Divides numbers below 2⁶³ with a multiplication and a shift.
#[derive(Clone, Copy)]
pub(crate) struct IntDivider {
    value: u64,
    /// The reciprocal, scaled by `2^(64 + shift)` and rounded up, without its top bit.
    magic: u64,
    shift: u32,
}

impl IntDivider {
    pub(super) const ONE: Self = Self { value: 1, magic: 0, shift: 0 };

    /// A `value` of zero is treated as one.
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
                assert_eq!(IntDivider::new(value).divide(number), (number / value, number % value));
            }
        }
    }
}
