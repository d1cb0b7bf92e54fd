//! Special and random arguments, packed into words.

use half::{bf16, f16};
use rand::RngExt;
use rand_pcg::Pcg64;
use std::f64::consts::{E, FRAC_PI_2, PI};

/// The arguments of one call.
pub type Input = [u64; 8];

/// Makes inputs.
pub struct Source {
    random: Pcg64,
    words: Vec<u64>,
    /// The digits that are left of the number of a combination of special values.
    special: Option<usize>,
    /// How many arguments have taken their value from that number.
    counted: usize,
}

impl Source {
    /// A source whose inputs depend on `seed` alone.
    pub fn new(seed: u64) -> Self {
        Self { random: crate::seeded(seed), words: Vec::new(), special: None, counted: 0 }
    }

    /// A random input, or a given combination of special values if there are that many.
    pub fn draw(&mut self, special: Option<usize>, arguments: fn(&mut Self)) -> Option<Input> {
        (self.special, self.counted) = (special, 0);
        self.words.clear();
        arguments(self);
        let mut input = Input::default();
        input[..self.words.len()].copy_from_slice(&self.words);
        self.special.is_none_or(|left| left == 0).then_some(input)
    }

    /// Which of `count` special values the next argument is, if it is one.
    fn special(&mut self, count: usize) -> Option<usize> {
        match &mut self.special {
            Some(left) if self.counted < 2 => {
                let digit = *left % count;
                (*left, self.counted) = (*left / count, self.counted + 1);
                Some(digit)
            }
            Some(_) => Some(self.random.random_range(0..count)),
            None => self.random.random_ratio(1, 10).then(|| self.random.random_range(0..count)),
        }
    }

    fn integer(&mut self, bits: u32) -> u128 {
        let (top, half) = (1 << (bits - 1), 1 << (bits / 2));
        let small = [0, 1, 2, 3, 10, u128::from(bits) - 1, bits.into()];
        let large = [half - 1, half, top - 1, top, top + 1, u128::MAX - 1, u128::MAX];
        if let Some(n) = self.special(small.len() + large.len()) {
            return if n < small.len() { small[n] } else { large[n - small.len()] };
        }
        let random = &mut self.random;
        let mut n = random.random::<u128>() >> (128 - bits);
        if random.random_ratio(2, 3) {
            n >>= random.random_range(0..bits);
        }
        if random.random_ratio(1, 4) {
            // Few digits make ties and exact cases.
            n &= u128::MAX << random.random_range(0..bits);
        }
        if random.random_ratio(1, 3) { n.wrapping_neg() } else { n }
    }

    /// A float from where functions change their behaviour, or `None` to ask for random bits.
    fn float(&mut self, [least, normal, epsilon, most]: [f64; 4]) -> Option<f64> {
        let edges = [0.0, least, normal - least, normal, most, f64::INFINITY, f64::NAN];
        let round = [1.0 - epsilon / 2.0, 1.0 + epsilon, 0.5 - epsilon / 4.0, 1.0 / epsilon + 1.0];
        let plain = [0.25, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 10.0, E, PI, FRAC_PI_2, 100.0, 1e10];
        let limits = [31, 32, 63, 64].map(|bits| (1_u128 << bits) as f64);
        let count = edges.len() + round.len() + plain.len() + limits.len();
        if let Some(n) = self.special(2 * count) {
            let size = edges.iter().chain(&round).chain(&plain).chain(&limits).nth(n / 2)?;
            return Some(if n % 2 == 0 { *size } else { -size });
        }
        let random = &mut self.random;
        let unit: f64 = random.random();
        let size = match random.random_range(0..10) {
            0 | 1 => return None,
            2 => unit,
            3 => unit * 10.0,
            4 => unit * 110.0,
            5 => unit * 760.0,
            6 => (1.0 + unit) * 2_f64.powi(random.random_range(-30..66)),
            7 => 1.0 + (unit - 0.5) * 2_f64.powi(random.random_range(-50..0)),
            8 => (unit * 256.0).floor() / 4.0,
            _ => unit * normal * 2_f64.powi(random.random_range(-8..4)),
        };
        Some(if random.random_ratio(1, 3) { -size } else { size })
    }
}

/// A type that a compared function can take.
pub trait Argument<'a>: Sized {
    /// Appends a value to the input that `source` is making.
    fn draw(source: &mut Source);

    /// Takes a value from the front of `words`.
    fn read(words: &mut &'a [u64]) -> Self;
}

#[inline(always)]
fn take<'a>(words: &mut &'a [u64], count: usize) -> &'a [u64] {
    let (taken, rest) = words.split_at(count);
    *words = rest;
    taken
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Argument<'_> for $type {
            fn draw(source: &mut Source) {
                let n = source.integer(Self::BITS);
                source.words.extend(&[n as u64, (n >> 64) as u64][..size_of::<Self>().div_ceil(8)]);
            }

            #[inline(always)]
            fn read(words: &mut &[u64]) -> Self {
                let words = take(words, size_of::<Self>().div_ceil(8));
                (u128::from(words[0]) | (u128::from(words[words.len() - 1]) << 64)) as Self
            }
        }
    )*};
}

integers!(u8 i8 u16 i16 u32 i32 u64 i64 u128 i128 usize isize);

macro_rules! floats {
    ($($type:ty, $bits:ty, $from_f64:expr;)*) => {$(
        impl Argument<'_> for $type {
            fn draw(source: &mut Source) {
                let limits = [Self::from_bits(1), Self::MIN_POSITIVE, Self::EPSILON, Self::MAX];
                let bits: $bits = match source.float(limits.map(f64::from)) {
                    Some(x) => $from_f64(x).to_bits(),
                    None => source.random.random(),
                };
                // Rust lets `min`, `max` and `powf` treat a signalling NaN either way.
                let quiet = if Self::from_bits(bits).is_nan() { Self::NAN.to_bits() } else { 0 };
                source.words.push((bits | quiet).into());
            }

            #[inline(always)]
            fn read(words: &mut &[u64]) -> Self {
                Self::from_bits(take(words, 1)[0] as $bits)
            }
        }
    )*};
}

floats! {
    f16, u16, f16::from_f64;
    bf16, u16, bf16::from_f64;
    f32, u32, |x| x as f32;
    f64, u64, |x: f64| x;
}

macro_rules! slices {
    ($($type:ty)*) => {$(
        /// From none to as many as fill six words.
        impl<'a> Argument<'a> for &'a [$type] {
            fn draw(source: &mut Source) {
                let (start, room) = (source.words.len(), 48 / size_of::<$type>());
                (0..room).for_each(|_| <$type>::draw(source));
                let drawn = source.words.split_off(start);
                let values: Vec<_> = drawn.chunks(1).map(|mut word| <$type>::read(&mut word)).collect();
                let most = if source.random.random() { 4 } else { room };
                source.words.push(source.random.random_range(0..=most) as u64);
                let bytes: &[u8] = bytemuck::cast_slice(&values);
                source.words.extend(bytes.chunks(8).map(bytemuck::pod_read_unaligned::<u64>));
            }

            #[inline(always)]
            fn read(words: &mut &'a [u64]) -> Self {
                let count = usize::read(words);
                &bytemuck::cast_slice(take(words, 6))[..count]
            }
        }
    )*};
}

slices!(u8 i16 u32 f32 f64);

/// Characters of each length in UTF-8, and those that numbers and fields are written with.
const ALPHABET: [char; 24] = [
    '0', '1', '7', '9', '-', '+', '.', 'e', ',', ' ', '\n', '\t', 'a', 'b', 'f', 'A', 'Z', 'é',
    'ß', 'Σ', '€', '\u{3000}', '中', '🦀',
];

impl Argument<'_> for char {
    fn draw(source: &mut Source) {
        let c = match source.special(ALPHABET.len()) {
            Some(n) => ALPHABET[n],
            None => {
                let bits = source.random.random_range(7..=21);
                char::from_u32(source.random.random_range(0..1 << bits)).unwrap_or(char::MAX)
            }
        };
        source.words.push(c.into());
    }

    #[inline(always)]
    fn read(words: &mut &[u64]) -> Self {
        char::from_u32(u32::read(words)).expect("a `char` was drawn")
    }
}

/// Up to 24 bytes, and often only digits.
impl<'a> Argument<'a> for &'a str {
    fn draw(source: &mut Source) {
        let random = &mut source.random;
        let letters = &ALPHABET[..[4, 8, 14, 24, 24][random.random_range(0..5)]];
        let mut text: String = (0..random.random_range(0..20))
            .map(|_| letters[random.random_range(0..letters.len())])
            .collect();
        text.truncate(text.floor_char_boundary(24));
        let mut words = [text.len() as u64, 0, 0, 0];
        bytemuck::cast_slice_mut(&mut words[1..])[..text.len()].copy_from_slice(text.as_bytes());
        source.words.extend(words);
    }

    #[inline(always)]
    fn read(words: &mut &'a [u64]) -> Self {
        let count = usize::read(words);
        str::from_utf8(&bytemuck::cast_slice(take(words, 3))[..count]).expect("a `str` was drawn")
    }
}
