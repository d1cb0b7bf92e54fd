//! Instructions and basic blocks.

use super::api::{self, Ref};
use super::enums::{GepFlag, ValueKind, enums};
use super::{Builder, FastMath, Opcode, Predicate, Type, Value, chain, counted_text};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Block(pub(super) Ref);

impl Block {
    pub fn instructions(self) -> impl Iterator<Item = Value> {
        chain(api::GetFirstInstruction(self.0), api::GetNextInstruction).map(Value)
    }

    pub fn terminator(self) -> Value {
        Value(api::GetBasicBlockTerminator(self.0))
    }

    pub fn successors(self) -> Vec<Block> {
        let end = self.terminator().0;
        (0..api::GetNumSuccessors(end)).map(|n| Block(api::GetSuccessor(end, n))).collect()
    }

    /// Once for each edge.
    pub fn predecessors(self) -> Vec<Block> {
        self.as_value().users().into_iter().map(Value::block).collect()
    }

    pub fn phis(self) -> impl Iterator<Item = Value> {
        self.instructions().take_while(|it| it.opcode() == Opcode::Phi)
    }

    /// Tells this block's phis that what came from `old` now comes from `new`.
    pub fn rename_predecessor(self, old: Block, new: Block) {
        self.edit_phis(|from| Some(if from == old { new } else { from }));
    }

    /// Tells this block's phis that nothing comes from `old` any more.
    pub fn remove_predecessor(self, old: Block) {
        self.edit_phis(|from| (from != old).then_some(from));
    }

    fn edit_phis(self, edit: impl Fn(Block) -> Option<Block>) {
        // The C API can't change a phi's block, so each is made again.
        for phi in self.phis() {
            let again = Builder::before(phi).phi(phi.ty());
            for (value, from) in phi.incoming() {
                edit(from).into_iter().for_each(|from| again.add_incoming(value, from));
            }
            phi.replace(again);
        }
    }

    /// This block as an operand of a branch.
    pub fn as_value(self) -> Value {
        Value(api::BasicBlockAsValue(self.0))
    }

    pub fn move_before(self, other: Block) {
        api::MoveBasicBlockBefore(self.0, other.0);
    }

    pub fn move_to(self, function: Value) {
        api::RemoveBasicBlockFromParent(self.0);
        api::AppendExistingBasicBlock(function.0, self.0);
    }
}

impl Value {
    /// A function's blocks, the entry first.
    pub fn blocks(self) -> impl Iterator<Item = Block> {
        chain(api::GetFirstBasicBlock(self.0), api::GetNextBasicBlock).map(Block)
    }

    pub fn instructions(self) -> impl Iterator<Item = Value> {
        self.blocks().flat_map(Block::instructions)
    }

    pub fn add_block(self) -> Block {
        Block(api::AppendBasicBlockInContext(self.context(), self.0, c"".as_ptr()))
    }

    /// The direct calls of a function.
    pub fn calls(self) -> Vec<Value> {
        self.users().into_iter().filter(|user| user.callee() == Some(self)).collect()
    }

    pub fn is_instruction(self) -> bool {
        self.kind() == ValueKind::Instruction
    }

    /// What an instruction or a constant expression does.
    pub fn opcode(self) -> Opcode {
        match self.kind() {
            ValueKind::Instruction => enums().opcodes.decode(api::GetInstructionOpcode(self.0)),
            ValueKind::ConstantExpr => enums().opcodes.decode(api::GetConstOpcode(self.0)),
            _ => Opcode::Unknown,
        }
    }

    pub fn block(self) -> Block {
        Block(api::GetInstructionParent(self.0))
    }

    /// The function that holds this instruction.
    pub fn function(self) -> Value {
        Value(api::GetBasicBlockParent(self.block().0))
    }

    pub fn erase(self) {
        api::InstructionEraseFromParent(self.0);
    }

    /// Erases an instruction, whose users get `with`.
    pub fn replace(self, with: Value) {
        self.replace_uses(with);
        self.erase();
    }

    /// What this calls, if it is a call.
    pub fn callee(self) -> Option<Value> {
        let calls = matches!(self.opcode(), Opcode::Call | Opcode::Invoke);
        calls.then(|| Value(api::GetCalledValue(self.0)))
    }

    pub fn arguments(self) -> Vec<Value> {
        self.operands().take(api::GetNumArgOperands(self.0) as usize).collect()
    }

    /// The template, if this is inline assembly.
    pub fn assembly(self) -> Option<String> {
        let is_assembly = self.kind() == ValueKind::InlineAsm;
        is_assembly.then(|| counted_text(|len| api::GetInlineAsmAsmString(self.0, len)))
    }

    /// Whether a load or store is neither volatile nor atomic.
    pub fn is_plain(self) -> bool {
        api::GetVolatile(self.0) == 0 && api::GetOrdering(self.0) == 0
    }

    /// Whether it is an atomic load, store or read-modify-write.
    pub fn is_atomic_access(self) -> bool {
        match self.opcode() {
            Opcode::Load | Opcode::Store => api::GetOrdering(self.0) != 0,
            opcode => matches!(opcode, Opcode::AtomicRMW | Opcode::AtomicCmpXchg),
        }
    }

    /// The size of an alloca.
    pub fn allocated_bytes(self) -> u64 {
        let each = self.function().size_of(Type(api::GetAllocatedType(self.0)));
        each * self.operand(0).integer().unwrap_or(1)
    }

    /// Whether an addition, subtraction, multiplication or left shift has `nsw`, or else `nuw`.
    pub fn has_no_wrap(self, signed: bool) -> bool {
        let takes_flags =
            matches!(self.opcode(), Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl);
        let get = if signed { api::GetNSW } else { api::GetNUW };
        takes_flags && self.is_instruction() && get(self.0) != 0
    }

    /// Whether this is an `or` of operands that have no bit in common.
    pub fn is_disjoint_or(self) -> bool {
        self.is_instruction() && self.opcode() == Opcode::Or && api::GetIsDisjoint(self.0) != 0
    }

    /// Whether this is `sext`, or a `zext` that is poison where `sext` would differ.
    pub fn extends_sign(self) -> bool {
        match self.opcode() {
            Opcode::ZExt => api::GetNNeg(self.0) != 0,
            opcode => opcode == Opcode::SExt,
        }
    }

    /// Whether a `getelementptr` is `inbounds nuw`, so that its offset is not negative.
    pub fn has_nuw_offset(self) -> bool {
        let flags = [GepFlag::NoSignedWrap, GepFlag::NoUnsignedWrap];
        let all: u32 = flags.iter().map(|&flag| enums().gep_flags.encode(flag)).sum();
        api::GEPGetNoWrapFlags(self.0) & all == all
    }

    /// That of an `icmp`.
    pub fn predicate(self) -> Predicate {
        enums().predicates.decode(api::GetICmpPredicate(self.0))
    }

    /// The first index of an `extractvalue`.
    pub fn field(self) -> u32 {
        // SAFETY: the instruction has at least one index.
        unsafe { *api::GetIndices(self.0) }
    }

    /// The bytes that the first index of a `getelementptr` instruction counts in.
    pub fn stride(self) -> u64 {
        self.function().size_of(Type(api::GetGEPSourceElementType(self.0)))
    }

    /// The name of the function that this calls, or nothing.
    pub fn callee_name(self) -> String {
        self.callee().map(Value::name).unwrap_or_default()
    }

    pub fn set_nuw(self) {
        api::SetNUW(self.0, 1);
    }

    pub fn set_nsw(self, on: bool) {
        api::SetNSW(self.0, on.into());
    }

    pub fn clear_location(self) {
        api::InstructionSetDebugLoc(self.0, std::ptr::null_mut());
    }

    pub fn clear_volatile(self) {
        api::SetVolatile(self.0, 0);
    }

    /// Sets LLVM's fast-math flags, if this instruction takes them.
    pub fn set_float_flags(self, flags: &[FastMath]) {
        if api::CanValueUseFastMathFlags(self.0) != 0 {
            let bits = flags.iter().map(|&flag| enums().fast_math.encode(flag));
            api::SetFastMathFlags(self.0, bits.sum());
        }
    }

    /// Each value of a phi, with the block that it comes from.
    pub fn incoming(self) -> impl Iterator<Item = (Value, Block)> {
        self.operands().zip((0..).map(move |n| Block(api::GetIncomingBlock(self.0, n))))
    }

    /// The value of a phi that comes from `block`.
    pub fn incoming_from(self, block: Block) -> Value {
        self.incoming().find(|edge| edge.1 == block).expect("the block is a predecessor").0
    }

    pub fn add_incoming(self, value: Value, from: Block) {
        api::AddIncoming(self.0, &value.0, &from.0, 1);
    }

    pub fn set_operand(self, index: u32, value: Value) {
        api::SetOperand(self.0, index, value.0);
    }

    pub fn set_successor(self, index: u32, block: Block) {
        api::SetSuccessor(self.0, index, block.0);
    }
}
