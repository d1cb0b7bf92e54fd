//! Making instructions.

use super::api::{self, Ref};
use super::enums::enums;
use super::{Block, Opcode, Predicate, Type, Value};
use std::ffi::c_char;

const UNNAMED: *const c_char = c"".as_ptr();

pub struct Builder {
    raw: Ref,
    context: Ref,
}

impl Builder {
    /// Inserts ahead of `instruction`, at its source line.
    pub fn before(instruction: Value) -> Self {
        let builder = Self::like(instruction);
        api::PositionBuilderBefore(builder.raw, instruction.0);
        builder
    }

    /// Appends to `block`, at the source line of `instruction`.
    pub fn at_end(block: Block, instruction: Value) -> Self {
        let builder = Self::like(instruction);
        api::PositionBuilderAtEnd(builder.raw, block.0);
        builder
    }

    /// Appends to `block`, at no source line.
    pub fn in_block(block: Block) -> Self {
        let context = Value(api::BasicBlockAsValue(block.0)).context();
        let raw = api::CreateBuilderInContext(context);
        api::PositionBuilderAtEnd(raw, block.0);
        Self { raw, context }
    }

    fn like(instruction: Value) -> Self {
        let context = instruction.context();
        let raw = api::CreateBuilderInContext(context);
        api::SetCurrentDebugLocation2(raw, api::InstructionGetDebugLoc(instruction.0));
        Self { raw, context }
    }

    pub fn int(&self, bits: u32) -> Type {
        Type(api::IntTypeInContext(self.context, bits))
    }

    pub fn call(&self, function: Value, args: &[Value]) -> Value {
        self.call_as(function.value_type(), function.0, args)
    }

    fn call_as(&self, ty: Type, callee: Ref, args: &[Value]) -> Value {
        Value(api::BuildCall2(
            self.raw,
            ty.0,
            callee,
            args.as_ptr().cast(),
            args.len() as u32,
            UNNAMED,
        ))
    }

    /// Inline PTX. It is `volatile` if it has `effects`.
    pub fn assembly(
        &self,
        result: Type,
        text: &str,
        constraints: &str,
        effects: bool,
        args: &[Value],
    ) -> Value {
        let ty = result.function(&args.iter().map(|arg| arg.ty()).collect::<Vec<_>>());
        let (letters, count) = (constraints.as_ptr(), constraints.len());
        let assembly = api::GetInlineAsm(
            ty.0,
            text.as_ptr(),
            text.len(),
            letters,
            count,
            effects.into(),
            0,
            0,
            0,
        );
        let call = self.call_as(ty, assembly, args);
        call.add_attribute("nounwind");
        call
    }

    pub fn offset(&self, address: Value, bytes: u64) -> Value {
        let index = self.int(64).constant(bytes);
        Value(api::BuildGEP2(self.raw, self.int(8).0, address.0, &index.0, 1, UNNAMED))
    }

    /// The address of an element, whose type is that of the `getelementptr` `model`.
    pub fn element(&self, model: Value, first: Value, index: Value) -> Value {
        let ty = api::GetGEPSourceElementType(model.0);
        Value(api::BuildGEP2(self.raw, ty, first.0, &index.0, 1, UNNAMED))
    }

    /// Loads a `ty` that is naturally aligned.
    pub fn load(&self, ty: Type, address: Value) -> Value {
        Value(api::BuildLoad2(self.raw, ty.0, address.0, UNNAMED))
    }

    pub fn store(&self, value: Value, address: Value) -> Value {
        Value(api::BuildStore(self.raw, value.0, address.0))
    }

    /// `len` bytes on the stack, copied from an address with a lesser alignment if one is given.
    pub fn realign(&self, from: Option<(Value, u32)>, len: u64, align: u32) -> Value {
        let copy = api::BuildAlloca(self.raw, api::ArrayType2(self.int(8).0, len), UNNAMED);
        api::SetAlignment(copy, align);
        if let Some((from, from_align)) = from {
            api::BuildMemCpy(
                self.raw,
                copy,
                align,
                from.0,
                from_align,
                self.int(64).constant(len).0,
            );
        }
        Value(copy)
    }

    /// Zero-extends an integer to 64 bits.
    pub fn widen(&self, value: Value) -> Value {
        self.cast(Opcode::ZExt, value, self.int(64))
    }

    /// Gives `value` itself if it has the type already.
    pub fn cast(&self, opcode: Opcode, value: Value, ty: Type) -> Value {
        Value(api::BuildCast(self.raw, enums().opcodes.encode(opcode), value.0, ty.0, UNNAMED))
    }

    pub fn compare(&self, predicate: Predicate, left: Value, right: Value) -> Value {
        let predicate = enums().predicates.encode(predicate);
        Value(api::BuildICmp(self.raw, predicate, left.0, right.0, UNNAMED))
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        Value(api::BuildSelect(self.raw, condition.0, then.0, otherwise.0, UNNAMED))
    }

    pub fn extract_element(&self, vector: Value, index: u64) -> Value {
        let index = self.int(32).constant(index);
        Value(api::BuildExtractElement(self.raw, vector.0, index.0, UNNAMED))
    }

    pub fn freeze(&self, value: Value) -> Value {
        Value(api::BuildFreeze(self.raw, value.0, UNNAMED))
    }

    pub fn phi(&self, ty: Type) -> Value {
        Value(api::BuildPhi(self.raw, ty.0, UNNAMED))
    }

    /// A phi of these values, each with the block that it comes from.
    pub fn phi_of(&self, incoming: &[(Value, Block)]) -> Value {
        let phi = self.phi(incoming[0].0.ty());
        incoming.iter().for_each(|&(value, from)| phi.add_incoming(value, from));
        phi
    }

    pub fn branch(&self, to: Block) {
        api::BuildBr(self.raw, to.0);
    }

    pub fn branch_if(&self, condition: Value, then: Block, otherwise: Block) {
        api::BuildCondBr(self.raw, condition.0, then.0, otherwise.0);
    }

    pub fn not(&self, value: Value) -> Value {
        Value(api::BuildNot(self.raw, value.0, UNNAMED))
    }

    /// Moves `instruction` here, with its own source line.
    pub fn take(&self, instruction: Value) {
        let location = api::InstructionGetDebugLoc(instruction.0);
        api::InstructionRemoveFromParent(instruction.0);
        api::InsertIntoBuilder(self.raw, instruction.0);
        api::InstructionSetDebugLoc(instruction.0, location);
    }

    /// Inserts a copy of `instruction`, with `map` of each of its operands.
    pub fn copy(&self, instruction: Value, map: impl Fn(Value) -> Value) -> Value {
        let copy = api::InstructionClone(instruction.0);
        for (index, operand) in (0..).zip(instruction.operands()) {
            api::SetOperand(copy, index, map(operand).0);
        }
        api::InsertIntoBuilder(self.raw, copy);
        Value(copy)
    }

    pub fn binary(&self, opcode: Opcode, left: Value, right: Value) -> Value {
        Value(api::BuildBinOp(self.raw, enums().opcodes.encode(opcode), left.0, right.0, UNNAMED))
    }

    pub fn ret(&self, value: Option<Value>) {
        api::BuildRet(self.raw, value.map_or(std::ptr::null_mut(), |value| value.0));
    }

    pub fn unreachable(&self) {
        api::BuildUnreachable(self.raw);
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        api::DisposeBuilder(self.raw);
    }
}
