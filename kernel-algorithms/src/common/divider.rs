//! Division by a number that the host knows ahead of the launch.

/// Divides numbers below 2³¹ with a multiplication and a shift.
#[derive(Clone, Copy)]
pub(crate) struct Divider {
    pub value: u32,
    /// The reciprocal, scaled by `2^(32 + shift)` and rounded up, without its top bit.
    magic: u32,
    shift: u32,
}

impl Divider {
    /// `value` must be from 1 to 2³¹.
    pub fn new(value: u32) -> Self {
        let shift = value.next_power_of_two().ilog2();
        Self { value, magic: (1_u64 << (32 + shift)).div_ceil(value.into()) as u32, shift }
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub fn divide(self, number: u32) -> (u32, u32) {
        let high = (u64::from(number).wrapping_mul(self.magic.into()) >> 32) as u32;
        let quotient = high.wrapping_add(number).wrapping_shr(self.shift);
        (quotient, number.wrapping_sub(quotient.wrapping_mul(self.value)))
    }
}
