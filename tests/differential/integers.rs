//! Integer operations, at every width.

/// A module for a type `T`, whose twin of the other signedness is `Twin`.
macro_rules! integer {
    ($module:ident $type:ident $twin:ident $($own:tt)*) => {
        mod $module {
            use std::num::{NonZero, Saturating, Wrapping};

            type T = $type;
            type Twin = $twin;

            suite! {
                wrapping_add_sub(a: T, b: T) = (a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_neg());
                wrapping_mul(a: T, b: T) = a.wrapping_mul(b);
                checked_add_sub(a: T, b: T) = (a.checked_add(b), a.checked_sub(b));
                checked_mul(a: T, b: T) = a.checked_mul(b);
                overflowing_add_sub(a: T, b: T) = (a.overflowing_add(b), a.overflowing_sub(b));
                overflowing_mul(a: T, b: T) = a.overflowing_mul(b);
                saturating_add_sub(a: T, b: T) = (a.saturating_add(b), a.saturating_sub(b));
                saturating_mul(a: T, b: T) = a.saturating_mul(b);
                negation(a: T) = (a.checked_neg(), a.overflowing_neg());
                division(a: T, b: T) = (a.checked_div(b), a.checked_rem(b));
                euclid(a: T, b: T) = (a.checked_div_euclid(b), a.checked_rem_euclid(b));
                saturating_div(a: T, b: T) = (b != 0).then(|| a.saturating_div(b));
                by_constants(a: T) = (a / 7, a % 100, a / 16);
                logic(a: T, b: T, c: T) = ((a & b) | (!a & c), a ^ b ^ c);
                wrapping_shifts(a: T, n: u32) = (a.wrapping_shl(n), a.wrapping_shr(n));
                checked_shifts(a: T, n: u32) = (a.checked_shl(n), a.checked_shr(n));
                unbounded_shifts(a: T, n: u8) = (a.unbounded_shl(n.into()), a.unbounded_shr(n.into()));
                rotations(a: T, n: u32) = (a.rotate_left(n), a.rotate_right(n), a.rotate_left(5));
                bit_field(a: T, n: u8) = ((a >> 3) & 7, (a >> (n % 4)) & 0xf, (a << 2) >> 4);
                counts(a: T) = (a.count_ones(), a.count_zeros());
                runs(a: T) = [a.leading_zeros(), a.trailing_zeros(), a.leading_ones(), a.trailing_ones()];
                reversals(a: T) = (a.reverse_bits(), a.swap_bytes());
                bytes(a: T, n: u8) = {
                    let mut bytes = a.to_be_bytes();
                    bytes[usize::from(n) % size_of::<T>()] ^= n;
                    T::from_le_bytes(bytes)
                };
                comparisons(a: T, b: T) = ([a < b, a <= b, a == b, a > b], a.cmp(&b));
                extremes(a: T, b: T) = (a.min(b), a.max(b), a.clamp(3, 100));
                abs_diff(a: T, b: T) = a.abs_diff(b);
                midpoint(a: T, b: T) = a.midpoint(b);
                wrapping_pow(a: T, n: u32) = a.wrapping_pow(n);
                checked_pow(a: T, n: u8) = (a.checked_pow((n % 16).into()), a.saturating_pow(n.into()));
                isqrt(a: T) = (a & T::MAX).isqrt();
                ilog2_ilog10(a: T) = (a.checked_ilog2(), a.checked_ilog10());
                ilog(a: T, base: T) = a.checked_ilog(base);
                wrappers(a: T, b: T) = ((Wrapping(a) * Wrapping(b) - Wrapping(9)).0, (Saturating(a) + Saturating(b)).0);
                non_zero(a: T) = NonZero::new(a).map(|n| (n.get(), n.leading_zeros()));
                widths(a: T) = (a as u8, a as i16, a as i64, a as u128);
                try_from(a: T) = (Twin::try_from(a).ok(), i8::try_from(i128::from(a as i64)).ok());
                to_floats(a: T) = (a as f32, a as f64);
                from_floats(x: f32, y: f64) = (x as T, y as T);
                from_f64(x: f64) = x as T;
                digits(a: T) = std::iter::successors(Some(a), |&n| (n != 0).then(|| n / 10))
                    .fold(0 as T, |sum, n| sum.wrapping_add(n % 10));
                parse(text: &str) = text.parse::<T>().ok();
                $($own)*
            }
        }
    };
}

macro_rules! widths {
    ($($unsigned_module:ident $unsigned:ident $signed_module:ident $signed:ident;)*) => {$(
        integer! {
            $unsigned_module $unsigned $signed
            powers_of_two(a: T) = (a.is_power_of_two(), a.checked_next_power_of_two());
            multiples(a: T, b: T) = (a.checked_next_multiple_of(b), a.is_multiple_of(b));
            div_ceil(a: T, b: T) = a.div_ceil(b.max(1));
            mixed(a: T, b: Twin) = (a.checked_add_signed(b), a.saturating_add_signed(b));
            carrying_add(a: T, b: T, carry: u8) = (a.carrying_add(b, carry > 9), a.borrowing_sub(b, carry > 9));
            carrying_mul(a: T, b: T, c: T) = a.carrying_mul(b, c);
            gcd(a: T, b: T) = {
                let (mut a, mut b) = (a, b);
                while b != 0 {
                    (a, b) = (b, a % b);
                }
                a
            };
        }

        integer! {
            $signed_module $signed $unsigned
            magnitudes(a: T) = (a.wrapping_abs(), a.unsigned_abs(), a.saturating_abs());
            signs(a: T) = (a.signum(), a.is_negative(), a.saturating_neg());
            mixed(a: T, b: Twin) = (a.checked_add_unsigned(b), a.saturating_sub_unsigned(b));
            wrapping_division(a: T, b: T) = (b != 0).then(|| (a.wrapping_div(b), a.wrapping_rem(b)));
        }
    )*};
}

widths! {
    unsigned_8 u8 signed_8 i8;
    unsigned_16 u16 signed_16 i16;
    unsigned_32 u32 signed_32 i32;
    unsigned_64 u64 signed_64 i64;
    unsigned_128 u128 signed_128 i128;
}
