//! Edits of a function's control flow that several passes need.

use crate::llvm::{Block, Builder, Opcode, Value};
use std::collections::HashMap;

/// Moves `first` and all that follows it into a new block, which the old one branches to.
pub fn split(first: Value) -> Block {
    let (old, new) = (first.block(), first.function().add_block());
    let moved: Vec<_> = old.instructions().skip_while(|&other| other != first).collect();
    let builder = Builder::at_end(new, first);
    moved.into_iter().for_each(|instruction| builder.take(instruction));
    new.successors().into_iter().for_each(|next| next.rename_predecessor(old, new));
    Builder::at_end(old, first).branch(new);
    new
}

/// The first instruction that follows all the allocas of the entry block, which it moves to the top.
pub fn after_allocas(function: Value) -> Value {
    let start = function.blocks().next().expect("the function has a body");
    let (slots, rest): (Vec<_>, Vec<_>) =
        start.instructions().partition(|it| it.opcode() == Opcode::Alloca);
    let builder = Builder::before(rest[0]);
    slots.into_iter().for_each(|slot| builder.take(slot));
    rest[0]
}

/// What stands for each value and block of a region in its copy.
pub struct Copy {
    values: HashMap<Value, Value>,
    blocks: HashMap<Block, Block>,
}

impl Copy {
    pub fn value(&self, original: Value) -> Value {
        self.values.get(&original).copied().unwrap_or(original)
    }

    pub fn block(&self, original: Block) -> Block {
        self.blocks.get(&original).copied().unwrap_or(original)
    }
}

/// Copies `region`, which is in reverse postorder, and whose values leave it only through phis.
/// Those phis get incoming values from the copy. Nothing branches to it yet, but its phis expect
/// the same entries.
pub fn copy(region: &[Block]) -> Copy {
    let function = region[0].terminator().function();
    let blocks: HashMap<_, _> = region.iter().map(|&block| (block, function.add_block())).collect();
    let values = blocks.iter().map(|(old, new)| (old.as_value(), new.as_value())).collect();
    let mut copy = Copy { values, blocks };
    for &block in region {
        for instruction in block.instructions() {
            let builder = Builder::at_end(copy.block(block), instruction);
            let new = match instruction.opcode() {
                Opcode::Phi => builder.phi(instruction.ty()),
                _ => builder.copy(instruction, |operand| copy.value(operand)),
            };
            copy.values.insert(instruction, new);
        }
    }
    for &block in region {
        for phi in block.phis() {
            for (value, from) in phi.incoming() {
                copy.value(phi).add_incoming(copy.value(value), copy.block(from));
            }
        }
        let exits = block.successors().into_iter().filter(|it| !copy.blocks.contains_key(it));
        for phi in exits.flat_map(Block::phis) {
            phi.add_incoming(copy.value(phi.incoming_from(block)), copy.block(block));
        }
    }
    copy
}

/// Replaces the conditional branch that ends `block` by one to its successor `kept`.
pub fn fold_branch(block: Block, kept: Block) {
    let branch = block.terminator();
    let dropped = block.successors().into_iter().filter(|&it| it != kept);
    dropped.for_each(|it| it.remove_predecessor(block));
    Builder::before(branch).branch(kept);
    branch.erase();
}

/// Makes the edges from `block` to `old` lead to `new`. It leaves all phis as they are.
pub fn redirect(block: Block, old: Block, new: Block) {
    let edges = (0..).zip(block.successors()).filter(|edge| edge.1 == old);
    edges.for_each(|(index, _)| block.terminator().set_successor(index, new));
}

/// Each loop's header, with its latches.
pub fn back_edges(function: Value) -> HashMap<Block, Vec<Block>> {
    let mut edges = HashMap::<_, Vec<_>>::new();
    let mut path: Vec<_> =
        function.blocks().take(1).map(|entry| (entry, entry.successors())).collect();
    // True while a block is on the path.
    let mut visited: HashMap<_, _> = path.iter().map(|(entry, _)| (*entry, true)).collect();
    while let Some((block, successors)) = path.last_mut() {
        let block = *block;
        match successors.pop().map(|next| (next, visited.get(&next))) {
            Some((header, Some(true))) => edges.entry(header).or_default().push(block),
            Some((_, Some(false))) => {}
            Some((next, None)) => {
                visited.insert(next, true);
                path.push((next, next.successors()));
            }
            None => {
                visited.insert(block, false);
                path.pop();
            }
        }
    }
    edges
}
