//! Vector clocks that share their structure.
//!
//! A chain of a million blocks, each acquiring from the last, makes a million clocks of up to a
//! million entries. As immutable tries they cost only the paths in which they differ.

use std::rc::Rc;

/// A time for each key, zero for most.
#[derive(Clone, Default)]
pub struct VectorClock(Option<Rc<Node>>);

/// All the keys that begin with `prefix`.
struct Node {
    prefix: u64,
    /// The first bit after the prefix, or zero if the prefix is a whole key.
    bit: u64,
    content: Content,
}

enum Content {
    Time(u32),
    Halves([Rc<Node>; 2]),
}

impl Node {
    fn holds(&self, key: u64) -> bool {
        let prefix = if self.bit == 0 { u64::MAX } else { self.bit.wrapping_neg() << 1 };
        (self.prefix ^ key) & prefix == 0
    }
}

/// Gives one of the arguments wherever it can, which is what keeps later joins short.
fn join(a: &Rc<Node>, b: &Rc<Node>) -> Rc<Node> {
    if Rc::ptr_eq(a, b) {
        return a.clone();
    }
    // Among equals the same one always wins, so that equal copies merge over time.
    let (a, b) = if (a.bit, Rc::as_ptr(a)) > (b.bit, Rc::as_ptr(b)) { (a, b) } else { (b, a) };
    let branch =
        |bit, halves| Rc::new(Node { prefix: a.prefix, bit, content: Content::Halves(halves) });
    if !a.holds(b.prefix) {
        let bit = 1 << (a.prefix ^ b.prefix).ilog2();
        return branch(bit, if a.prefix & bit == 0 { [a, b] } else { [b, a] }.map(Rc::clone));
    }
    let halves = match (&a.content, &b.content) {
        (Content::Time(one), Content::Time(other)) => {
            return if one >= other { a } else { b }.clone();
        }
        (Content::Halves(one), Content::Halves(other)) if a.bit == b.bit => {
            [join(&one[0], &other[0]), join(&one[1], &other[1])]
        }
        (Content::Halves([low, high]), _) if b.prefix & a.bit == 0 => [join(low, b), high.clone()],
        (Content::Halves([low, high]), _) => [low.clone(), join(high, b)],
        (Content::Time(_), Content::Halves(_)) => unreachable!("`a` has the shorter prefix"),
    };
    let unchanged = |node: &&Rc<Node>| {
        matches!(&node.content, Content::Halves([low, high])
            if Rc::ptr_eq(low, &halves[0]) && Rc::ptr_eq(high, &halves[1]))
    };
    match [a, b].into_iter().find(unchanged) {
        Some(node) => node.clone(),
        None => branch(a.bit, halves),
    }
}

impl VectorClock {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn get(&self, key: u64) -> u32 {
        let Some(mut node) = self.0.as_ref() else { return 0 };
        while node.holds(key) {
            match &node.content {
                Content::Time(time) => return *time,
                Content::Halves(halves) => node = &halves[usize::from(key & node.bit != 0)],
            }
        }
        0
    }

    pub fn raise(&mut self, key: u64, time: u32) {
        self.join(&Self(Some(Rc::new(Node { prefix: key, bit: 0, content: Content::Time(time) }))));
    }

    pub fn join(&mut self, other: &Self) {
        match (&self.0, &other.0) {
            (Some(a), Some(b)) => self.0 = Some(join(a, b)),
            (None, Some(_)) => self.clone_from(other),
            (_, None) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::rng::splitmix64;

    #[test]
    fn clocks_agree_with_arrays() {
        let keys: [u64; 24] = std::array::from_fn(|i| splitmix64(i as u64) >> (i * 7 % 60));
        let mut pairs = vec![(VectorClock::default(), [0_u32; 24]); 6];
        for step in 0..3000 {
            let random = |salt: u64, bound: u64| (splitmix64(step * 8 + salt) % bound) as usize;
            let (other, (clock, array)) = (pairs[random(0, 6)].clone(), &mut pairs[random(1, 6)]);
            match random(2, 8) {
                0 => (*clock, *array) = Default::default(),
                1..4 => {
                    clock.join(&other.0);
                    *array = std::array::from_fn(|i| array[i].max(other.1[i]));
                }
                _ => {
                    let (key, time) = (random(3, 24), random(4, 1000) as u32);
                    clock.raise(keys[key], time);
                    array[key] = array[key].max(time);
                }
            }
            assert_eq!(keys.map(|key| clock.get(key)), *array, "step {step}");
        }
    }
}
