use super::{Generator, rng, sealed};
use kernel_runtime::{Pod, unroll};

/// xoroshiro128+ 1.0, by Blackman and Vigna: 16 bytes of state, and a few instructions a number.
///
/// Its lowest bits are weak, so floats and `next_u32` come from the highest. Skipping ahead takes
/// thousands of instructions, so keep one per thread in a buffer that
/// [`fill_states`](super::fill_states) sets up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Xoroshiro128Plus([u64; 2]);

// SAFETY: it is an array of integers.
unsafe impl bytemuck::Zeroable for Xoroshiro128Plus {}
// SAFETY: as above.
unsafe impl Pod for Xoroshiro128Plus {}

/// The characteristic polynomial of one step, less its leading x¹²⁸.
const POLYNOMIAL: u128 = 0x0008_828E_513B_43D5_095B_8F76_579A_A001;

/// Entry `k` is x^(2^k) modulo [`POLYNOMIAL`]. Applying it to a state advances that by 2^k steps.
const JUMP_POLYNOMIALS: [u128; 128] = {
    let mut table = [2; 128];
    let mut k = 1;
    while k < table.len() {
        let (root, mut square, mut bit) = (table[k - 1], 0_u128, u128::BITS);
        while bit > 0 {
            bit -= 1;
            square = (square << 1) ^ ((square >> 127) * POLYNOMIAL) ^ ((root >> bit & 1) * root);
        }
        table[k] = square;
        k += 1;
    }
    table
};

impl Xoroshiro128Plus {
    /// The state that SplitMix64 makes from `seed`, as the authors advise.
    #[inline]
    pub fn new(seed: u64) -> Self {
        let split_mix = |step: u64| {
            let z = seed.wrapping_add(step.wrapping_mul(0x9E37_79B9_7F4A_7C15));
            let z = (z ^ z >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
            let z = (z ^ z >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
            z ^ z >> 31
        };
        Self([split_mix(1), split_mix(2)])
    }

    #[inline(always)]
    fn word(&mut self) -> u32 {
        (self.double_word() >> 32) as u32
    }

    #[inline(always)]
    fn double_word(&mut self) -> u64 {
        let [a, b] = self.0;
        let mixed = a ^ b;
        self.0 = [a.rotate_left(24) ^ mixed ^ mixed << 16, mixed.rotate_left(37)];
        a.wrapping_add(b)
    }

    /// Advances by `count` × 2^`shift` steps.
    #[inline]
    fn advance(&mut self, mut count: u64, shift: u32) {
        while count != 0 {
            let (mut terms, mut sum) =
                (JUMP_POLYNOMIALS[(count.trailing_zeros() + shift) as usize], [0; 2]);
            while terms != 0 {
                unroll!(1);
                if terms & 1 != 0 {
                    sum = [sum[0] ^ self.0[0], sum[1] ^ self.0[1]];
                }
                self.double_word();
                terms >>= 1;
            }
            self.0 = sum;
            count &= count - 1;
        }
    }
}

rng!(Xoroshiro128Plus);

impl sealed::Steps for Xoroshiro128Plus {
    const STEPS_PER_U64: u64 = 1;
    const VECTORS_PER_THREAD: usize = 256;
}

impl Generator for Xoroshiro128Plus {
    #[inline]
    fn skip(&mut self, count: u64) {
        self.advance(count, 0);
    }

    /// `jump(1)` is the authors' `jump`, and `jump(1 << 32)` their `long_jump`.
    #[inline]
    fn jump(&mut self, count: u64) {
        self.advance(count, u64::BITS);
    }
}

impl rand_core::SeedableRng for Xoroshiro128Plus {
    type Seed = [u8; 16];

    /// The bytes are the state. All zeros would never change, so they give `new(0)`.
    #[inline]
    fn from_seed(seed: [u8; 16]) -> Self {
        if seed == [0; 16] { Self::new(0) } else { Self(rand_core::utils::read_words(&seed)) }
    }

    #[inline]
    fn seed_from_u64(seed: u64) -> Self {
        Self::new(seed)
    }
}
