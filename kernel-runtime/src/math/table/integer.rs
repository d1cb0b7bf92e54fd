//! Operations on integers.

#[doc(hidden)]
#[cfg_attr(feature = "testing", macro_export)]
macro_rules! __maths_integer {
    ($then:ident) => {
        $then! {
            /// The magnitude. `i32::MIN` gives itself.
            abs(n: i32) -> i32 [exact] = n.wrapping_abs();
            /// The magnitude. `i64::MIN` gives itself.
            llabs(n: i64) -> i64 [exact] = n.wrapping_abs();
            /// The lesser of `a` and `b`.
            min(a: i32, b: i32) -> i32 [exact] = a.min(b);
            /// The greater of `a` and `b`.
            max(a: i32, b: i32) -> i32 [exact] = a.max(b);
            /// The lesser of `a` and `b`.
            umin(a: u32, b: u32) -> u32 [exact] = a.min(b);
            /// The greater of `a` and `b`.
            umax(a: u32, b: u32) -> u32 [exact] = a.max(b);
            /// The lesser of `a` and `b`.
            llmin(a: i64, b: i64) -> i64 [exact] = a.min(b);
            /// The greater of `a` and `b`.
            llmax(a: i64, b: i64) -> i64 [exact] = a.max(b);
            /// The lesser of `a` and `b`.
            ullmin(a: u64, b: u64) -> u64 [exact] = a.min(b);
            /// The greater of `a` and `b`.
            ullmax(a: u64, b: u64) -> u64 [exact] = a.max(b);
            /// The bits in reverse order.
            #[doc(alias = "__brev")]
            brev(n: u32) -> u32 [exact] = n.reverse_bits();
            /// The number of zeros above the highest set bit.
            #[doc(alias = "__clz")]
            clz(n: i32) -> i32 [exact] = n.leading_zeros() as i32;
            /// The position of the lowest set bit, counting from 1, or 0 if none is set.
            #[doc(alias = "__ffs")]
            ffs(n: i32) -> i32 [exact] = if n == 0 { 0 } else { n.trailing_zeros() as i32 + 1 };
            /// The number of set bits.
            #[doc(alias = "__popc")]
            popc(n: u32) -> i32 [exact] = n.count_ones() as i32;
            /// The bits in reverse order.
            #[doc(alias = "__brevll")]
            brevll(n: u64) -> u64 [exact] = n.reverse_bits();
            /// The number of zeros above the highest set bit.
            #[doc(alias = "__clzll")]
            clzll(n: i64) -> i32 [exact] = n.leading_zeros() as i32;
            /// The position of the lowest set bit, counting from 1, or 0 if none is set.
            #[doc(alias = "__ffsll")]
            ffsll(n: i64) -> i32 [exact] = if n == 0 { 0 } else { n.trailing_zeros() as i32 + 1 };
            /// The number of set bits.
            #[doc(alias = "__popcll")]
            popcll(n: u64) -> i32 [exact] = n.count_ones() as i32;
            /// Four of the eight bytes of `low` and `high`. The low three bits of each of the low
            /// four hexadecimal digits of `selector` pick one.
            #[doc(alias = "__byte_perm")]
            byte_perm(low: u32, high: u32, selector: u32) -> u32 [exact] = {
                let bytes = (u64::from(high) << 32) | u64::from(low);
                let pick = |shift: u32| (bytes >> (((selector >> shift) & 7) << 3)) as u8;
                u32::from_le_bytes([pick(0), pick(4), pick(8), pick(12)])
            };
            /// The mean of `a` and `b`, rounded down, without overflow.
            #[doc(alias = "__hadd")]
            hadd(a: i32, b: i32) -> i32 [exact] = ((a as i64 + b as i64) >> 1) as i32;
            /// The mean of `a` and `b`, rounded up, without overflow.
            #[doc(alias = "__rhadd")]
            rhadd(a: i32, b: i32) -> i32 [exact] = ((a as i64 + b as i64 + 1) >> 1) as i32;
            /// The low 32 bits of the product of the low 24 bits of `a` and of `b`.
            #[doc(alias = "__mul24")]
            mul24(a: i32, b: i32) -> i32 [exact] = ((a << 8) >> 8).wrapping_mul((b << 8) >> 8);
            /// The high 32 bits of the product.
            #[doc(alias = "__mulhi")]
            mulhi(a: i32, b: i32) -> i32 [exact] = ((a as i64).wrapping_mul(b as i64) >> 32) as i32;
            /// The high 64 bits of the product.
            #[doc(alias = "__mul64hi")]
            mul64hi(a: i64, b: i64) -> i64 [exact] =
                ((a as i128).wrapping_mul(b as i128) >> 64) as i64;
            /// The distance between `a` and `b`, plus `sum`. It wraps.
            #[doc(alias = "__sad")]
            sad(a: i32, b: i32, sum: u32) -> u32 [exact] = a.abs_diff(b).wrapping_add(sum);
            /// The mean of `a` and `b`, rounded down, without overflow.
            #[doc(alias = "__uhadd")]
            uhadd(a: u32, b: u32) -> u32 [exact] = ((a as i64 + b as i64) >> 1) as u32;
            /// The mean of `a` and `b`, rounded up, without overflow.
            #[doc(alias = "__urhadd")]
            urhadd(a: u32, b: u32) -> u32 [exact] = ((a as i64 + b as i64 + 1) >> 1) as u32;
            /// The low 32 bits of the product of the low 24 bits of `a` and of `b`.
            #[doc(alias = "__umul24")]
            umul24(a: u32, b: u32) -> u32 [exact] = ((a << 8) >> 8).wrapping_mul((b << 8) >> 8);
            /// The high 32 bits of the product.
            #[doc(alias = "__umulhi")]
            umulhi(a: u32, b: u32) -> u32 [exact] =
                ((a as u64).wrapping_mul(b as u64) >> 32) as u32;
            /// The high 64 bits of the product.
            #[doc(alias = "__umul64hi")]
            umul64hi(a: u64, b: u64) -> u64 [exact] =
                ((a as u128).wrapping_mul(b as u128) >> 64) as u64;
            /// The distance between `a` and `b`, plus `sum`. It wraps.
            #[doc(alias = "__usad")]
            usad(a: u32, b: u32, sum: u32) -> u32 [exact] = a.abs_diff(b).wrapping_add(sum);
        }
    };
}
