//! The expressions that a function is made of. Each rule has a weight.
//!
//! | In a rule | Stands for |
//! |---|---|
//! | `$X` | An expression of type `X` |
//! | `@X` | That type's name |
//! | `~X` | A constant of that type |
//! | `%X` | A new variable of that type. It is in scope from the next backtick on |
//! | `#0`, `#1`, .. | The rule's variables, in order |
//! | `@B`, `~s`, `~h` | The bits of `T`, a constant below that, and one below the bits of `S` |
//! | `@H`, `@N` | The start of a function, up to its name, and that name |
//! | `!` at the start of a line | The start or the end of that function's body |
//!
//! The types are `T`, the rule's own; `U` and `V`, any integers; `W`, the integer as wide as `T`;
//! `S`, a [small](SMALL) integer of half that width; `I`, a `T` that need not be small; `F`, any float;
//! `R`, the same float with exact bits; `b`, `bool`; `n`, `u32`; `z`, `usize`; and `i`, a `usize` that is
//! likely in bounds.
//!
//! Rust leaves open the bits of a NaN that arithmetic makes, and the sign of the least of two zeros.
//! So only an exact float shows its bits, and zero is added to each minimum and maximum.

pub type Rules = &'static [(u32, &'static str)];

/// For every type.
pub const ANY: Rules = &[
    (8, "if $b { $T } else { $T }"),
    (5, "{ let %U = $U;\n` $T }"),
    (3, "{ let %T = $T;\n` $T }"),
    (1, "{ let %F = $F;\n` $T }"),
    (1, "[$T, $T, $T][$z % 3]"),
    (1, "{ let mut t = [$T; 6]; t[$z % 6] = $T; t[2] = $T;\n t[$z % 6] }"),
    (
        1,
        "{ let mut t = [$T, $T, ~T, ~T, ~T]; t.copy_within(..3, $z % 3); t.swap(1, $z % 5); t[$z % 5] }",
    ),
    (1, "match $n % 5 { 0 => $T, 1 | 4 => $T, 2 => ~T, _ => $T }"),
    (
        1,
        "match either($n, $U, $T) { Either::Left(%U) => {` $T }, Either::Right(v) => v, Either::Neither => ~T }",
    ),
    (1, "$b.then_some($U).map_or($T, |%U|` $T)"),
    (
        1,
        "{ let pair = opaque(Pair { first: $U, flag: $b, second: $T }); let %U = pair.first;` if pair.flag { pair.second } else { $T } }",
    ),
    (2, "{ @H(%T: @T, %U: @U) -> @T {\n!` $T }\n! @N($T, $U) }"),
    (
        1,
        "{ @H((%T, [%U, %U]): (@T, [@U; 2])) -> (@U, @T) {\n!` ($U, $T) }\n! @N(($T, [$U, $U])).1 }",
    ),
    (2, "{ let mut %T = $T; for %z in 0..$z % 9 {\n` #0 = $T; } #0 }"),
    (
        1,
        "{ let mut %T = $T; for %z in ($z % 4..$z % 20).step_by(3).rev() {\n` if $b { break; } #0 = $T; } #0 }",
    ),
    (1, "data.iter().skip($z % 40).fold($T, |%T, &%n|` $T)"),
    (1, "{ out[$i % 9].set($n);\n $T }"),
    (3, "{ let k = $z % 4; opaque(opaque([$T, $T, ~T, ~T]).map(|%T|` $T))[k] }"),
];

pub const INTEGER: Rules = &[
    (16, "$U as @T"),
    (3, "$b as @T"),
    (3, "$F as @T"),
    (2, "$R.to_bits() as @T"),
    (2, "opaque($R.to_bits() as @T)"),
    (3, "opaque($T)"),
    (4, "$T.wrapping_add($T)"),
    (3, "$T.wrapping_add(~T)"),
    (3, "$T.wrapping_sub($T)"),
    (3, "$T.wrapping_mul($T)"),
    (3, "$T.wrapping_mul(~T)"),
    (2, "$T.wrapping_neg()"),
    (2, "($b as @T).wrapping_neg()"),
    (1, "($T >> 1) + ($T >> 1)"),
    (1, "($U as u8 as @T >> 4) * ($T & 7)"),
    (1, "($T | 64) - ($T & 65)"),
    (1, "$T / ($T | 1)"),
    (1, "$T.checked_div($T).unwrap_or(~T)"),
    (1, "$T.checked_rem($T).unwrap_or(~T)"),
    (1, "$T.checked_div(~T).unwrap_or(0)"),
    (1, "$T.checked_rem_euclid(~T).unwrap_or(1)"),
    (3, "$T & $T"),
    (3, "$T & ~T"),
    (2, "$T | $T"),
    (2, "$T ^ $T"),
    (2, "$T ^ ~T"),
    (1, "$T | ~T"),
    (2, "$T.not()"),
    (8, "$T << ~s"),
    (6, "$T >> ~s"),
    (2, "$T.wrapping_shl($n)"),
    (2, "$T.wrapping_shr($n)"),
    (1, "$T.unbounded_shl($n)"),
    (1, "$T.checked_shr($n).unwrap_or(~T)"),
    (2, "{ let n = $U; if (n as u128) < @B { $T << n } else { 0 } }"),
    (2, "{ let n = $W; if n >= @B { 0 } else { $T >> n } }"),
    (1, "$T.rotate_left($n)"),
    (1, "$T.rotate_right(~s)"),
    (2, "$T.saturating_add($T)"),
    (2, "$T.saturating_sub($T)"),
    (1, "$T.saturating_mul($T)"),
    (1, "$T.checked_add($T).unwrap_or($T)"),
    (1, "$T.checked_mul($T).unwrap_or(~T)"),
    (1, "{ let (%T, %b) = $T.overflowing_sub($T);` $T }"),
    (1, "{ let (%T, %b) = $T.overflowing_mul($T);` $T }"),
    (1, "(($T as i128).wrapping_mul($T as i128) >> (@B % 128)) as @T"),
    (3, "$T.min($T)"),
    (3, "$T.max($T)"),
    (2, "$T.min(~T)"),
    (2, "$T.max(~T)"),
    (1, "$T.abs_diff($T) as @T"),
    (1, "$T.midpoint($T)"),
    (2, "$U.cmp(&$U) as @T"),
    (1, "$U.count_ones() as @T"),
    (1, "$U.leading_zeros() as @T"),
    (1, "$U.trailing_zeros() as @T"),
    (1, "$T.swap_bytes()"),
    (1, "$T.reverse_bits()"),
    (1, "@T::try_from($U).unwrap_or(~T)"),
    (
        1,
        "{ let mut t = $T.to_le_bytes(); t[$z % (@B / 8)] = $U as u8; t.rotate_left(1); @T::from_be_bytes(t) }",
    ),
    (2, "data[$i] as @T"),
    (1, "out[$i % 9].get() as @T"),
    (
        1,
        "{ let k = $U as u8; (TABLE[k as usize] ^ TABLE[k.wrapping_add(~n as u8) as usize]) as @T }",
    ),
    (
        1,
        "{ let k = $n % 60; (TABLE[(k * 4 ^ 5) as usize] ^ TABLE[(k + 250) as u8 as usize]) as @T }",
    ),
];

pub const SIGNED: Rules = &[
    (3, "$T.wrapping_abs()"),
    (3, "$T.signum()"),
    (2, "$T.min(0)"),
    (1, "$T.unsigned_abs() as @T"),
    (1, "$T.saturating_neg()"),
    (1, "-($T | 1)"),
];

/// Narrow arithmetic that is then widened. Where LLVM proves that it can't overflow, the back end
/// chooses other instructions, such as `mul.wide`.
pub const WIDENED: Rules = &[
    (10, "($S << ~h) as @T"),
    (4, "$S.wrapping_mul(~S) as @T"),
    (2, "$S.wrapping_mul($S) as @T"),
    (2, "$S.wrapping_add(~S) as @T"),
    (1, "$S.wrapping_sub($S) as @T"),
    (1, "$S.wrapping_neg() as @T"),
    (2, "($S as @T).wrapping_mul($S as @T).wrapping_add($T)"),
    (2, "($S as @T).wrapping_mul(~T)"),
    (2, "($S as @T) << ~s"),
];

/// Integers whose range LLVM knows.
pub const SMALL: Rules = &[
    (5, "$U.cmp(&$U) as @T"),
    (3, "$I % 2"),
    (1, "$I % 5"),
    (2, "$I >> ~s"),
    (1, "$I & ~T"),
    (1, "$I.min(~T).max(~T)"),
    (1, "$U as i8 as @T"),
    (1, "($b as @T).wrapping_neg()"),
    (7, "$T.min(0)"),
    (2, "$T.max(0)"),
    (1, "$T.not()"),
    (1, "if $b { $T } else { $T }"),
];

pub const BOOL: Rules = &[
    (5, "$U < $U"),
    (4, "$U == $U"),
    (4, "$U >= ~U"),
    (3, "$U != ~U"),
    (2, "$U & ~U == 0"),
    (2, "$F < $F"),
    (1, "$F >= ~F"),
    (1, "$F != $F"),
    (1, "$F.is_nan()"),
    (1, "$F.is_finite()"),
    (1, "$F.is_normal()"),
    (1, "$R.is_sign_negative()"),
    (1, "$R.total_cmp(&$R).is_lt()"),
    (2, "$b && $b"),
    (2, "$b || $b"),
    (1, "$b ^ $b"),
    (1, "$b.not()"),
    (1, "$U.checked_add($U).is_some()"),
    (1, "($U, $V) < ($U, $V)"),
];

/// Those that Rust defines on the bits, even of a NaN.
pub const EXACT_FLOAT: Rules = &[
    (4, "@T::from_bits($W)"),
    (4, "-$T"),
    (4, "$T.abs()"),
    (3, "$T.copysign($T)"),
    (2, "@T::from_bits($T.to_bits() ^ 1 << (@B - 1))"),
    (1, "@T::from_bits($T.to_bits() << 1 >> 1)"),
    (8, "{ let v = $F as @T; if v.is_nan() { 42.0 } else { v } }"),
];

pub const FLOAT: Rules = &[
    (4, "$R as @T"),
    (4, "$U as @T"),
    (2, "$F as @T"),
    (4, "f16::from_f32($T as f32).to_f32() as @T"),
    (2, "bf16::from_f32($T as f32).to_f32() as @T"),
    (1, "(f16::from_f32($T as f32) * f16::from_f32($T as f32)).to_f32() as @T"),
    (4, "$T + $T"),
    (3, "$T - $T"),
    (4, "$T * $T"),
    (2, "$T * ~T"),
    (2, "$T + ~T"),
    (2, "~T - $T"),
    (1, "$T as i32 as @T"),
    (2, "$T / $T"),
    (1, "$T / ~T"),
    (2, "-$T"),
    (2, "$T.abs()"),
    (1, "$T.sqrt()"),
    (1, "$T.recip()"),
    (1, "$T.mul_add($T, $T)"),
    (1, "$T.floor()"),
    (1, "$T.trunc()"),
    (1, "$T.ceil()"),
    (1, "$T.round()"),
    (1, "$T.round_ties_even()"),
    (1, "$T.fract()"),
    (1, "$T.signum()"),
    (2, "$T.min($T) + 0.0"),
    (2, "$T.max($T) + 0.0"),
    (2, "$T.min(~T).max(~T) + 0.0"),
    (2, "$T.max(~T).min(~T) + 0.0"),
    (1, "$T.clamp(0.0, 1.0)"),
    (1, "$T.clamp(-1.0, 2.0)"),
    (2, "{ let (p, q) = ($T, $T); if p < q { p } else { q } }"),
    (1, "{ let (p, q) = ($T, ~T); if p >= q { p } else { q } }"),
    (1, "{ let (p, q) = ($T, ~T); if p > q { q } else { p } }"),
];

/// Loops as kernels have them, over affine and gathered indices that may leave their slices.
pub const LOOPS: Rules = &[
    (
        3,
        "{ let (n, s, o) = ($z % 12, $z % 5, $i); let mut sum = 0_u32; for k in 0..n {\n sum = sum.wrapping_mul(3).wrapping_add(data[k * s + o]); } sum }",
    ),
    (
        2,
        "{ let (h, w, s) = ($z % 5, $z % 6, $z % 12); let mut sum = 0_u32; for y in 0..h { for x in 0..w {\n sum = sum.rotate_left(3) ^ data[y * s + x]; }\n out[y].set(sum); } sum }",
    ),
    (
        2,
        "{ let (n, o) = ($z % 12, $z % 9); for k in 0..n {\n out[o].set(out[o].get().wrapping_add(data[k + $z % 2 * 30])); } out[0].get() }",
    ),
    (
        2,
        "{ let (from, to, o) = ($z % 6, $z % 12, $i); let mut sum = 1_u32; for k in from..=to {\n out[k].set(sum);\n sum ^= data[o - k]; } sum }",
    ),
    (
        2,
        "{ let (from, to, m) = ($z % 9, $z % 44, $z % 9 + 31); let mut sum = 0_u32; for k in from..to {\n sum = sum.wrapping_mul(5) ^ data[data[k] as usize % m]; } sum }",
    ),
    (
        1,
        "{ let (mut k, n, s) = ($z % 5, $z % 50, $z % 7 + 1); let mut sum = 0_u32; while k < n {\n sum += data[k] >> 4; k += s; } sum }",
    ),
    (
        1,
        "{ let (n, s) = ($z % 5, $z); let mut sum = 0_u32; for k in 0..n {\n sum ^= data[k * s]; } sum }",
    ),
    (
        2,
        "{ let (r, c) = (($z % 4) as i32, $z as i32 % 44); let mut sum = 0_u32; for d in -r..=r {\n sum = sum.wrapping_mul(7) ^ data[(c + d) as usize]; } sum }",
    ),
    (
        1,
        "{ let (n, o) = ($n % 9, $n); let mut sum = 0_u32; for k in 0..n {\n sum ^= data[(o.wrapping_add(k * 2)) as usize]; } sum }",
    ),
    (
        2,
        "{ let (n, w) = ($z % 40, $z % 7); let mut %n = 0_u32; for %z in (0..n).rev() {\n` #0 = $n ^ data[#1 / w * 5 + #1 % w]; } #0 }",
    ),
];

pub const INDEX: Rules =
    &[(6, "$z % 37"), (1, "$z % 38"), (1, "($U & 31) as usize"), (1, "$z / ($z % 9 + 1) % 37")];
