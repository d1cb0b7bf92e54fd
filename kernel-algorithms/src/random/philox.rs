use super::{Generator, rng, sealed};
use kernel_runtime::{Pod, unroll};

const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// Philox4x32-10, by Salmon, Moraes, Dror and Shaw: a keyed function of a counter.
///
/// Creating one and skipping ahead cost almost nothing, so each thread can create its own.
#[doc(alias = "curandStatePhilox4_32_10_t")]
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Philox {
    seed: u64,
    /// The counter's upper half.
    stream: u64,
    /// The lower half, for the next block.
    block: u64,
    /// The unused words of the last block, the next one first. `left` counts them.
    words: [u32; 3],
    left: u32,
}

// SAFETY: all fields are integers.
unsafe impl bytemuck::Zeroable for Philox {}
// SAFETY: all fields are integers, with no padding between them.
unsafe impl Pod for Philox {}

impl Philox {
    /// The start of one of the 2⁶⁴ streams of `seed`, each of 2⁶⁶ words. The seed is the key, and
    /// the stream is the upper half of the counter.
    #[inline(always)]
    pub const fn new(seed: u64, stream: u64) -> Self {
        Self { seed, stream, block: 0, words: [0; 3], left: 0 }
    }

    /// The four words for one counter.
    #[inline(always)]
    pub fn block(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
        for _ in 0..10 {
            unroll!();
            let low = MULTIPLIERS[0].wrapping_mul(counter[0].into());
            let high = MULTIPLIERS[1].wrapping_mul(counter[2].into());
            counter = [
                (high >> 32) as u32 ^ counter[1] ^ key[0],
                high as u32,
                (low >> 32) as u32 ^ counter[3] ^ key[1],
                low as u32,
            ];
            key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
        }
        counter
    }

    #[inline(always)]
    fn word(&mut self) -> u32 {
        let [a, b, c] = self.words;
        let [next, a, b, c] = if self.left == 0 {
            let halves = |value: u64| [value as u32, (value >> 32) as u32];
            let ([c0, c1], [c2, c3]) = (halves(self.block), halves(self.stream));
            self.block = self.block.wrapping_add(1);
            Self::block([c0, c1, c2, c3], halves(self.seed))
        } else {
            [a, b, c, 0]
        };
        (self.words, self.left) = ([a, b, c], self.left.wrapping_sub(1) % 4);
        next
    }

    #[inline(always)]
    fn double_word(&mut self) -> u64 {
        u64::from(self.word()) | u64::from(self.word()) << 32
    }
}

rng!(Philox);

impl sealed::Steps for Philox {
    const STEPS_PER_U64: u64 = 2;
    const VECTORS_PER_THREAD: usize = 8;

    #[inline(always)]
    fn at_vector(&self, vectors: u64) -> Option<Self> {
        let block = self.block.wrapping_add(vectors);
        (self.left == 0).then_some(Self { block, ..Self::new(self.seed, self.stream) })
    }
}

impl Generator for Philox {
    #[inline(always)]
    fn skip(&mut self, count: u64) {
        // Count from the start of the current block, if it is partly used.
        let words = count % 4 + u64::from(self.left.wrapping_neg() % 4);
        let start = self.block.wrapping_sub((self.left != 0).into());
        *self = Self {
            block: start.wrapping_add(count / 4 + words / 4),
            ..Self::new(self.seed, self.stream)
        };
        for _ in 0..words % 4 {
            unroll!(1);
            self.word();
        }
    }

    /// Moves to the same offset in a later stream.
    #[inline(always)]
    fn jump(&mut self, count: u64) {
        self.stream = self.stream.wrapping_add(count);
        self.skip(0);
    }
}

impl rand_core::SeedableRng for Philox {
    type Seed = [u8; 8];

    #[inline]
    fn from_seed(seed: [u8; 8]) -> Self {
        Self::new(u64::from_le_bytes(seed), 0)
    }

    #[inline]
    fn seed_from_u64(seed: u64) -> Self {
        Self::new(seed, 0)
    }
}
