//! A function's dominator tree and natural loops.

use crate::llvm::{Block, Opcode, Value};
use std::collections::{HashMap, HashSet};

/// A loop with one edge into it and one back edge, as `loop-simplify` leaves it.
pub struct Loop {
    pub preheader: Block,
    pub header: Block,
    pub latch: Block,
    /// In reverse postorder.
    pub blocks: Vec<Block>,
    members: HashSet<Block>,
    /// How many loops lie around it.
    pub depth: usize,
}

impl Loop {
    pub fn contains(&self, block: Block) -> bool {
        self.members.contains(&block)
    }

    pub fn defines(&self, value: Value) -> bool {
        value.is_instruction() && self.contains(value.block())
    }

    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|block| block.instructions())
    }
}

pub struct Flow {
    /// The blocks that can be reached, in reverse postorder.
    pub blocks: Vec<Block>,
    /// Each after those around it.
    pub loops: Vec<Loop>,
    numbers: HashMap<Block, usize>,
    /// The number of each block's immediate dominator.
    dominators: Vec<usize>,
}

impl Flow {
    /// The dominator tree alone. `None` if a cycle has several entries.
    pub fn dominators(function: Value) -> Option<Self> {
        let blocks = reverse_postorder(function.blocks().next()?);
        let numbers = blocks.iter().copied().zip(0..).collect();
        let mut flow = Self { blocks, loops: Vec::new(), numbers, dominators: vec![0] };
        // One pass is enough if each edge that goes back leads to a dominator.
        let mut back_edges = Vec::new();
        for number in 1..flow.blocks.len() {
            let (earlier, later) = flow.predecessors(number);
            back_edges.extend(later.into_iter().map(|from| (from, number)));
            let dominator = earlier.into_iter().reduce(|a, b| flow.common(a, b))?;
            flow.dominators.push(dominator);
        }
        back_edges.into_iter().all(|(from, to)| flow.common(from, to) == to).then_some(flow)
    }

    /// Those that come before the block, and the others.
    fn predecessors(&self, number: usize) -> (Vec<usize>, Vec<usize>) {
        let all = self.blocks[number].predecessors().into_iter();
        all.filter_map(|it| self.numbers.get(&it).copied()).partition(|&it| it < number)
    }

    fn common(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            if a > b { a = self.dominators[a] } else { b = self.dominators[b] }
        }
        a
    }

    pub fn common_dominator(&self, a: Block, b: Block) -> Block {
        self.blocks[self.common(self.numbers[&a], self.numbers[&b])]
    }

    /// `None` if some cycle is not a [`Loop`].
    pub fn of(function: Value) -> Option<Self> {
        let mut flow = Self::dominators(function)?;
        for number in 1..flow.blocks.len() {
            let (outside, inside) = flow.predecessors(number);
            if inside.is_empty() {
                continue;
            }
            let (&[preheader], &[latch]) = (&outside[..], &inside[..]) else { return None };
            let [preheader, header, latch] = [preheader, number, latch].map(|it| flow.blocks[it]);
            let (mut members, mut pending) = (HashSet::from([header]), vec![latch]);
            while let Some(block) = pending.pop() {
                if flow.numbers.contains_key(&block) && members.insert(block) {
                    pending.extend(block.predecessors());
                }
            }
            let mut blocks = Vec::from_iter(members.iter().copied());
            blocks.sort_by_key(|block| flow.numbers[block]);
            let depth = flow.depth(header);
            flow.loops.push(Loop { preheader, header, latch, blocks, members, depth });
        }
        Some(flow)
    }

    pub fn immediate_dominator(&self, block: Block) -> Option<Block> {
        let number = *self.numbers.get(&block).filter(|&&number| number > 0)?;
        Some(self.blocks[self.dominators[number]])
    }

    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let (Some(&a), Some(&(mut b))) = (self.numbers.get(&a), self.numbers.get(&b)) else {
            return false;
        };
        while b > a {
            b = self.dominators[b];
        }
        a == b
    }

    /// How many loops hold `block`.
    pub fn depth(&self, block: Block) -> usize {
        self.loops.iter().filter(|it| it.contains(block)).count()
    }

    pub fn loop_at(&self, header: Block) -> Option<&Loop> {
        self.loops.iter().find(|it| it.header == header)
    }

    pub fn is_innermost(&self, outer: &Loop) -> bool {
        !self.loops.iter().any(|it| it.depth > outer.depth && outer.contains(it.header))
    }
}

/// Whether a thread can return from `start` without passing `block`.
pub fn can_avoid(start: Block, block: Block) -> bool {
    let (mut seen, mut pending) = (HashSet::from([block]), vec![start]);
    while let Some(next) = pending.pop() {
        if seen.insert(next) {
            if next.terminator().opcode() == Opcode::Ret {
                return true;
            }
            pending.extend(next.successors());
        }
    }
    false
}

fn reverse_postorder(entry: Block) -> Vec<Block> {
    let (mut order, mut seen) = (Vec::new(), HashSet::from([entry]));
    let mut path = vec![(entry, entry.successors())];
    while let Some((block, successors)) = path.last_mut() {
        match successors.pop() {
            Some(next) if seen.insert(next) => path.push((next, next.successors())),
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
