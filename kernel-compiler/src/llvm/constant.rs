//! Reading the constants that rustc emits.

use super::enums::ValueKind;
use super::{Opcode, Type, Value, api, counted};

/// A variable's initializer, from some offset on.
#[derive(Default)]
pub struct Memory {
    /// Zero where a pointer or padding lies.
    pub bytes: Vec<u8>,
    pointers: Vec<(usize, Value)>,
}

impl Value {
    pub fn integer(self) -> Option<u64> {
        match (self.kind(), self.opcode()) {
            (ValueKind::ConstantInt, _) if self.ty().bits() <= 64 => {
                Some(api::ConstIntGetZExtValue(self.0))
            }
            // The C API can't read a wider one.
            (ValueKind::ConstantInt, _) => self.to_string().rsplit(' ').next()?.parse().ok(),
            (ValueKind::ConstantPointerNull, _) => Some(0),
            (_, Opcode::IntToPtr) => self.operand(0).integer(),
            _ => None,
        }
    }

    /// Whether this is `undef` or `poison`.
    pub fn is_undefined(self) -> bool {
        self.kind() == ValueKind::Undef
    }

    /// Whether this is the constant 0.0 or -0.0.
    pub fn is_float_zero(self) -> bool {
        self.kind() == ValueKind::ConstantFP && api::ConstRealGetDouble(self.0, &mut 0) == 0.0
    }

    /// This constant address, in the generic address space.
    pub fn generic(self) -> Value {
        Value(api::ConstAddrSpaceCast(self.0, api::PointerTypeInContext(self.context(), 0)))
    }

    /// The size of a variable.
    pub fn size(self) -> u64 {
        self.size_of(self.value_type())
    }

    /// In the data layout of this global's module.
    pub fn size_of(self, ty: Type) -> u64 {
        api::ABISizeOfType(api::GetModuleDataLayout(api::GetGlobalParent(self.0)), ty.0)
    }

    /// The global that this address lies in, and its offset there.
    fn base(self) -> Option<(Value, usize)> {
        match self.opcode() {
            _ if self.is_global() => Some((self, 0)),
            Opcode::AddrSpaceCast => self.operand(0).base(),
            Opcode::GetElementPtr if self.operands().count() == 2 => {
                let (base, offset) = self.operand(0).base()?;
                let stride = base.size_of(Type(api::GetGEPSourceElementType(self.0)));
                Some((
                    base,
                    offset.wrapping_add(self.operand(1).integer()?.wrapping_mul(stride) as usize),
                ))
            }
            _ => None,
        }
    }

    /// What this address points to, if that is known and can't change.
    pub fn pointee(self) -> Option<Memory> {
        let (variable, offset) =
            self.base().filter(|(base, _)| base.is_variable() && base.is_read_only())?;
        let Memory { bytes, pointers } = variable.contents()?;
        let later = pointers.into_iter().filter_map(|(at, to)| Some((at.checked_sub(offset)?, to)));
        Some(Memory { bytes: bytes.get(offset..)?.to_vec(), pointers: later.collect() })
    }

    /// A variable's initializer.
    pub fn contents(self) -> Option<Memory> {
        let mut memory = Memory::default();
        memory.append(self.initializer()?, self)?;
        Some(memory)
    }

    /// The string of `len` bytes at this address, if all of that is constant.
    pub fn string(self, len: u64) -> Option<String> {
        if len == 0 {
            return Some(String::new());
        }
        String::from_utf8(self.pointee()?.bytes.get(..len as usize)?.to_vec()).ok()
    }
}

impl Memory {
    /// rustc writes each constant as a packed struct of bytes and pointers.
    fn append(&mut self, part: Value, variable: Value) -> Option<()> {
        let end = self.bytes.len() + variable.size_of(part.ty()) as usize;
        match part.kind() {
            ValueKind::ConstantStruct | ValueKind::ConstantArray => {
                part.operands().try_for_each(|part| self.append(part, variable))?
            }
            ValueKind::ConstantDataArray if api::IsConstantString(part.0) != 0 => {
                self.bytes.extend(counted(|len| api::GetAsString(part.0, len)));
            }
            ValueKind::ConstantAggregateZero | ValueKind::Undef => {}
            _ => match part.integer() {
                Some(integer) => self.bytes.extend(integer.to_le_bytes()),
                None => self.pointers.push((self.bytes.len(), part.base().map(|_| part)?)),
            },
        }
        self.bytes.resize(end, 0);
        Some(())
    }

    pub fn has_pointers(&self) -> bool {
        !self.pointers.is_empty()
    }

    pub fn u32(&self, at: usize) -> Option<u32> {
        Some(u32::from_le_bytes(*self.bytes.get(at..)?.first_chunk()?))
    }

    pub fn u64(&self, at: usize) -> Option<u64> {
        Some(u64::from_le_bytes(*self.bytes.get(at..)?.first_chunk()?))
    }

    pub fn pointer(&self, at: usize) -> Option<Value> {
        self.pointers.iter().find(|pointer| pointer.0 == at).map(|pointer| pointer.1)
    }

    /// The `&str` at `at`.
    pub fn string(&self, at: usize) -> Option<String> {
        match self.u64(at + 8)? {
            0 => Some(String::new()),
            len => self.pointer(at)?.string(len),
        }
    }
}
