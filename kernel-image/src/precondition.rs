//! The test that the host makes at each launch, to choose between a kernel's two copies.
//!
//! The fast copy has fewer checks and narrower indices, and is right only if the arguments and the
//! grid meet the precondition. The checked copy is always right.

use serde::{Deserialize, Serialize};

/// The most nodes in a precondition, whose values lie on the stack.
pub const MAX_NODES: usize = 256;
/// The most divisors that get a reciprocal.
pub const MAX_DIVISORS: usize = 7;

/// Follows the entry's name in that of the checked copy, if it has an entry of its own.
pub const CHECKED_SUFFIX: &str = "_checked";

/// The entry's last parameter: 1 to run the fast copy, and then a word for each divisor.
pub type Verdict = [u64; 1 + MAX_DIVISORS];

/// One step of a straight-line program over `i64`. An operand is the index of an earlier node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Node {
    Constant(i64),
    /// An integer among the bytes of the launch's closure.
    Argument {
        offset: u16,
        bytes: u8,
        signed: bool,
    },
    BlockDim(u8),
    GridDim(u8),
    Add(u8, u8),
    Sub(u8, u8),
    Mul(u8, u8),
    /// Rounded down. A divisor below 1 counts as 1.
    Quotient(u8, u8),
    Min(u8, u8),
    Max(u8, u8),
    /// The exponent is clamped to `0..=62`.
    PowerOfTwo(u8),
}

/// A node must lie in `least..=most`, unless the node `only_if` is zero.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the sentence above says it")]
pub struct Condition {
    pub node: u8,
    pub least: i64,
    pub most: i64,
    pub only_if: Option<u8>,
}

/// The form in which the fast copy wants a divisor's reciprocal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reciprocal {
    /// For operands below 2³¹: the quotient is `x * low_half >> high_half`.
    Exact31,
    /// The high half of its product with a `u32` is the quotient, or one less.
    Estimate32,
    /// The same for a `u64`.
    Estimate64,
}

impl Reciprocal {
    /// The word for `divisor`, of which only the low bits count.
    pub fn of(self, divisor: u64) -> u64 {
        match self {
            Self::Exact31 => {
                let divisor = divisor.clamp(1, i32::MAX as u64);
                let shift = 31 + divisor.next_power_of_two().ilog2();
                (1_u64 << shift).div_ceil(divisor) | u64::from(shift) << 32
            }
            Self::Estimate32 => (u32::MAX / (divisor as u32).max(1)).into(),
            Self::Estimate64 => u64::MAX / divisor.max(1),
        }
    }
}

/// When a launch may run the fast copy.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Precondition {
    /// At most [`MAX_NODES`].
    pub nodes: Vec<Node>,
    /// All must hold.
    pub conditions: Vec<Condition>,
    /// The nodes that the fast copy divides by.
    pub divisors: Vec<(u8, Reciprocal)>,
    /// Whether the checked copy has an entry of its own, which must then be launched if this fails.
    pub is_split: bool,
}

impl Precondition {
    /// All zeros if a condition fails or a node overflows. `argument` reads the given bytes of the
    /// closure as a little-endian number.
    #[inline]
    pub fn evaluate(
        &self,
        argument: impl Fn(usize, usize) -> u64,
        grid: [u32; 3],
        block: [u32; 3],
    ) -> Verdict {
        // Clearing room for the most nodes would take a small launch longer than the test does.
        const FEW: usize = 32;
        if self.nodes.len() <= FEW {
            self.evaluate_in(&mut [0; FEW], argument, [grid, block])
        } else {
            self.evaluate_in(&mut [0; MAX_NODES], argument, [grid, block])
        }
    }

    #[inline]
    fn evaluate_in(
        &self,
        values: &mut [i64],
        argument: impl Fn(usize, usize) -> u64,
        [grid, block]: [[u32; 3]; 2],
    ) -> Verdict {
        let mut verdict = Verdict::default();
        for (index, node) in self.nodes.iter().enumerate() {
            let at = |node: u8| values[usize::from(node)];
            let value = match *node {
                Node::Constant(value) => Some(value),
                Node::Argument { offset, bytes, signed } => {
                    let (raw, unused) = (argument(offset.into(), bytes.into()), 64 - 8 * bytes);
                    Some(if signed { (raw << unused) as i64 >> unused } else { raw as i64 })
                }
                Node::BlockDim(axis) => Some(block[usize::from(axis)].into()),
                Node::GridDim(axis) => Some(grid[usize::from(axis)].into()),
                Node::Add(a, b) => at(a).checked_add(at(b)),
                Node::Sub(a, b) => at(a).checked_sub(at(b)),
                Node::Mul(a, b) => at(a).checked_mul(at(b)),
                Node::Quotient(a, b) => Some(at(a).div_euclid(at(b).max(1))),
                Node::Min(a, b) => Some(at(a).min(at(b))),
                Node::Max(a, b) => Some(at(a).max(at(b))),
                Node::PowerOfTwo(a) => Some(1 << at(a).clamp(0, 62)),
            };
            let Some(value) = value else { return verdict };
            values[index] = value;
        }
        let at = |node: u8| values[usize::from(node)];
        let holds = |it: &Condition| {
            (it.least..=it.most).contains(&at(it.node)) || it.only_if.is_some_and(|it| at(it) == 0)
        };
        if self.conditions.iter().all(holds) {
            verdict[0] = 1;
            for (word, &(node, form)) in verdict[1..].iter_mut().zip(&self.divisors) {
                *word = form.of(at(node) as u64);
            }
        }
        verdict
    }
}

#[cfg(test)]
mod tests {
    use super::{Condition, Node, Precondition, Reciprocal};

    /// Seeded numbers of every size up to `bits`, and those at the edges.
    fn numbers(bits: u32) -> impl Iterator<Item = u64> + Clone {
        let random =
            (1..200_u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29) >> (n % 64));
        let edges = (0..64).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]);
        random.chain(edges).chain([u64::MAX]).map(move |it| it & u64::MAX >> (64 - bits))
    }

    #[test]
    fn each_reciprocal_gives_the_quotient_that_it_promises() {
        let forms =
            [(Reciprocal::Exact31, 31), (Reciprocal::Estimate32, 32), (Reciprocal::Estimate64, 64)];
        for (form, bits) in forms {
            for divisor in numbers(bits).filter(|&it| it != 0) {
                let word = form.of(divisor);
                let (factor, shift, slack) = if bits == 31 {
                    (word & 0xffff_ffff, word >> 32, 0)
                } else {
                    (word, bits.into(), 1)
                };
                for x in numbers(bits).chain([divisor - 1]) {
                    let found = ((u128::from(x) * u128::from(factor)) >> shift) as u64;
                    assert!(
                        (x / divisor).wrapping_sub(found) <= slack,
                        "{form:?}: {x} / {divisor}"
                    );
                }
            }
        }
    }

    #[test]
    fn a_failed_condition_or_an_overflow_chooses_the_checked_copy() {
        let argument = Node::Argument { offset: 0, bytes: 8, signed: true };
        let precondition = Precondition {
            nodes: vec![
                argument,
                Node::Mul(0, 0),
                Node::GridDim(1),
                Node::Constant(1),
                Node::Sub(2, 3),
            ],
            conditions: vec![Condition { node: 1, least: 0, most: 100, only_if: Some(4) }],
            ..Precondition::default()
        };
        let is_fast = |n, rows| precondition.evaluate(|_, _| n, [1, rows, 1], [1; 3])[0] == 1;
        assert!(is_fast(10, 2) && !is_fast(11, 2) && is_fast(11, 1) && !is_fast(1 << 32, 2));
    }
}
