//! Edits of a function's control flow that several passes need.

use crate::llvm::{Block, Builder, Opcode, Value};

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
