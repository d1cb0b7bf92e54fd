//! Makes the body of a kernel from a seed.
//!
//! | In a rule | Stands for |
//! |---|---|
//! | `$B` | A few statements |
//! | `$I` | A `usize` that may be anything, and may overflow |
//! | `$S` | A small `usize`, which may limit a loop |
//! | `$V` | A variable or a constant that is small |
//! | `$C` | A condition |
//! | `$K` | A small constant |
//! | `#` | The newest variable |
//! | `@` | The rule's new small variable, which is in scope from the next backtick on |

use crate::random::Random;

type Rules = &'static [(usize, &'static str)];

const ACCESSES: Rules = &[
    (12, "acc = acc.rotate_left(5) ^ data[$I];"),
    (3, "acc = acc.rotate_left(3) ^ data[$V * $V + #];"),
    (2, "acc = acc.wrapping_mul(3) ^ u32::from(bytes[$V * n + #]);"),
    (2, "acc = acc.rotate_left(7) ^ data[list[$I] as usize];"),
    (2, "acc = acc.rotate_left(7) ^ data[list[#] as usize * $V + $V];"),
    (1, "acc ^= data[list[list[#] as usize] as usize];"),
    (2, "out[2 * own + 1].set(out[2 * own + 1].get().wrapping_add(data[$I]));"),
    (1, "out[2 * own].set(acc);"),
    (2, "acc = acc.wrapping_mul(5).wrapping_add(($I) as u32);"),
    (1, "acc ^= (($I) as f32).to_bits();"),
    (1, "acc ^= (u64::from(acc).wrapping_mul(0x9e37_79b9_7f4a_7c15) % big as u64) as u32;"),
    (1, "acc = acc.wrapping_add(acc / u).wrapping_add(acc % (n as u32 + 1));"),
    (1, "acc ^= (big / ($V + 1)) as u32 ^ (($I) / big) as u32;"),
    (1, "acc ^= data.get($I).copied().unwrap_or(7);"),
    (1, "acc = data[$S..][..$S].iter().fold(acc, |all, it| all.rotate_left(1) ^ it);"),
    (
        1,
        "acc = data[$V * m..].iter().zip(&bytes[..$S]).fold(acc, |all, (a, &b)| all.rotate_left(1) ^ a ^ u32::from(b));",
    ),
];

const BRANCHES: Rules = &[
    (6, "if $C { $B }"),
    (2, "if $C { $B } else { $B }"),
    (3, "{ let @ = $S;` $B }"),
    (1, "{ let @ = list[$I] as usize % 9;` $B }"),
    (2, "{ let @ = $V as isize + s; if @ >= 0 && (@ as usize) < $S { let @ = @ as usize;` $B } }"),
    (1, "{ let @ = $V as i32 - $V as i32; if @ > 0 { let @ = @ as usize;` $B } }"),
    (1, "if $C { return acc; }"),
];

const LOOPS: Rules = &[
    (8, "for @ in 0..$S {` $B }"),
    (3, "for @ in $V..$S {` $B }"),
    (3, "for @ in $V..=$S {` $B }"),
    (2, "for @ in ($V..$S).rev() {` $B }"),
    (1, "for @ in ($V..=$S).rev() {` $B }"),
    (2, "for @ in ($V..$S).step_by($K + 1) {` $B }"),
    (1, "for @ in ($V..$S).step_by($V) {` $B }"),
    (1, "for @ in 0..$K {` $B }"),
    (1, "for @ in 0..$S as u32 { let @ = @ as usize;` $B }"),
    (2, "for d in -s..=s { let @ = ($V as isize + d).clamp(0, $S as isize) as usize;` $B }"),
    (
        1,
        "for d in -(s as i32)..s as i32 { let @ = $V as i32 + d; if @ < 0 { continue; } let @ = @ as usize;` $B }",
    ),
    (2, "{ let (mut @, step) = ($V, $V + 1); while @ + $K < $S {` $B @ += step; } }"),
    (1, "{ let (mut @, step) = ($S, $K + 1); while @ >= step {` $B @ -= step; } }"),
    (1, "{ let mut @ = $S; while @ > 0 {` $B @ /= 2; } }"),
    (1, "{ let (mut @, end) = ($V, $S); loop {` $B @ += 1; if @ >= end { break; } } }"),
    (1, "{ let (mut @, end) = ($V, $S); while @ < end {` $B @ += 1 + (acc & 1) as usize; } }"),
    (2, "for @ in 0..$S {` if $C { break; } $B }"),
    (1, "for @ in list[$V] as usize % 7..list[$V + 1] as usize % 23 {` $B }"),
    (1, "for (@, &it) in list[..$S].iter().enumerate() {` acc ^= data[it as usize]; $B }"),
];

const INDEX: Rules = &[
    (10, "$V * $V + $V"),
    (4, "($V * n + $V) * m + $V"),
    (5, "$I + $V"),
    (3, "$I + $V - $K"),
    (2, "$S * $S + $S"),
    (2, "$S + $S - $V"),
    (2, "$I / ($V + 1)"),
    (2, "$I / m * n + $I % m"),
    (2, "$I % ($S + 1)"),
    (1, "($I >> $K) + ($I & 7)"),
    (1, "($I & !3) + ($V ^ $V)"),
    (1, "($V << (m & 3)) + ($I >> (n & 3))"),
    (1, "$I.min($I)"),
    (1, "$I.max($V)"),
    (1, "$I.saturating_sub($S)"),
    (1, "$I.wrapping_add_signed(s)"),
    (1, "$I.wrapping_sub($V).min($S)"),
    (1, "$V.wrapping_mul(big).wrapping_add($V)"),
    (1, "($V as u32 * n as u32 + $V as u32) as usize"),
    (1, "($V as u32).wrapping_mul(u).wrapping_add($V as u32) as usize"),
    (1, "($V as i32 * m as i32 + s as i32) as usize"),
    (1, "(($V as i32 + s as i32) / (m as i32 + 1) + ($V as i32) % (n as i32 + 1)) as usize"),
    (1, "$I as u8 as usize"),
    (1, "if $C { $I } else { $I }"),
    (1, "data.len() - 1 - $V"),
];

const SMALL: Rules = &[
    (3, "$V + $V"),
    (2, "$V + $K"),
    (1, "2 * $V + 1"),
    (1, "$V.min($V)"),
    (1, "$V.saturating_sub($V)"),
    (1, "($V + $V).div_ceil($K + 1)"),
    (1, "($V + 9) / ($V + 1)"),
    (1, "($V + $V) % (m + 1)"),
];

const CONDITIONS: Rules = &[
    (6, "$S < $S"),
    (3, "$I < $I"),
    (2, "$V >= $K"),
    (2, "$V != $S"),
    (1, "$V == $K"),
    (2, "$C && $C"),
    (1, "$C || $C"),
    (1, "$V.wrapping_sub($V) < $S"),
    (1, "$I < data.len()"),
    (1, "($V as isize + s) < ($V as isize)"),
    (1, "flag"),
    (1, "acc & 3 == 0"),
];

struct Generator {
    random: Random,
    /// The small variables, the newest last.
    scope: Vec<String>,
    depth: usize,
    loops: usize,
    statements: usize,
}

/// A block whose value is a `u32`.
pub fn body(seed: u64) -> String {
    let scope = ["n", "m", "y", "x"].map(String::from).into();
    let mut generator =
        Generator { random: Random(seed), scope, depth: 0, loops: 0, statements: 0 };
    let guards = ["$B", "if x < n && y < m { $B }", "if x >= n * m { return 0; } $B"];
    let guard = guards[generator.random.below(guards.len())];
    format!("{{ let mut acc = 1_u32; {} acc }}", generator.expand(guard))
}

impl Generator {
    fn rule(&mut self, rules: Rules) -> String {
        let all = Vec::from_iter(rules.iter().flat_map(|it| std::iter::repeat_n(it.1, it.0)));
        let rule = all[self.random.below(all.len())];
        self.expand(rule)
    }

    fn variable(&mut self) -> String {
        match self.random.below(9) {
            0 => self.expand("$K"),
            _ => self.scope[self.random.below(self.scope.len())].clone(),
        }
    }

    /// A variable, more likely so the deeper it lies, or else one of `rules`.
    fn expression(&mut self, rules: Rules, leaves: usize) -> String {
        if self.random.below(4) < leaves + 2 * self.depth {
            return self.variable();
        }
        self.depth += 1;
        let text = self.rule(rules);
        self.depth -= 1;
        format!("({text})")
    }

    fn statement(&mut self) -> String {
        self.statements += 1;
        let text = match self.random.below(if self.statements > 7 { 1 } else { 5 }) {
            1 | 2 if self.loops < 3 => {
                self.loops += 1;
                let text = self.rule(LOOPS);
                self.loops -= 1;
                text
            }
            3 => self.rule(BRANCHES),
            _ => self.rule(ACCESSES),
        };
        format!("\n{text}\n")
    }

    fn expand(&mut self, rule: &str) -> String {
        let (outer, name) = (self.scope.len(), format!("v{}", self.scope.len()));
        let (mut text, mut characters) = (String::new(), rule.chars());
        while let Some(mark) = characters.next() {
            text += &match mark {
                '$' => match characters.next() {
                    Some('B') => {
                        (0..1 + self.random.below(3) / 2).map(|_| self.statement()).collect()
                    }
                    Some('I') => self.expression(INDEX, 0),
                    Some('S') => self.expression(SMALL, 1 + self.loops),
                    Some('V') => self.variable(),
                    Some('C') => format!("({})", self.rule(CONDITIONS)),
                    _ => format!("{}_usize", self.random.below(5)),
                },
                '@' => name.clone(),
                '#' => self.scope[self.scope.len() - 1].clone(),
                '`' => {
                    self.scope.push(name.clone());
                    continue;
                }
                _ => mark.into(),
            };
        }
        self.scope.truncate(outer);
        text
    }
}
