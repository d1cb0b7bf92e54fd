//! Contexts and modules.

use super::api::{self, Ref};
use super::{Builder, Linkage, Type, Value, c_string, chain, message};
use crate::error::{Error, Result};
use crate::llvm;
use std::cell::RefCell;
use std::ffi::CStr;
use std::ptr::null_mut;

/// Owns types and constants. Each thread makes its own.
pub struct Context {
    pub(super) raw: Ref,
    /// Without a handler that keeps them, LLVM prints errors and exits.
    errors: Box<RefCell<Vec<String>>>,
}

extern "C" fn keep_error(info: Ref, errors: Ref) {
    const ERROR: u32 = 0;
    if api::GetDiagInfoSeverity(info) == ERROR {
        // SAFETY: the context that calls this owns the box.
        let errors = unsafe { &*errors.cast::<RefCell<Vec<String>>>() };
        errors.borrow_mut().push(message(api::GetDiagInfoDescription(info)));
    }
}

fn buffer(bytes: &[u8]) -> Ref {
    api::CreateMemoryBufferWithMemoryRangeCopy(bytes.as_ptr(), bytes.len(), c"kernel".as_ptr())
}

pub(super) fn take_buffer(buffer: Ref) -> Vec<u8> {
    let (start, len) = (api::GetBufferStart(buffer), api::GetBufferSize(buffer));
    // SAFETY: the buffer holds that many bytes.
    let bytes = unsafe { std::slice::from_raw_parts(start.cast(), len) }.to_vec();
    api::DisposeMemoryBuffer(buffer);
    bytes
}

impl Context {
    pub fn new() -> Self {
        let context = Self { raw: api::ContextCreate(), errors: Box::default() };
        let errors = (&raw const *context.errors).cast_mut().cast();
        api::ContextSetDiagnosticHandler(context.raw, keep_error, errors);
        context
    }

    /// The errors since the last call, if there were any or if the call `failed`.
    pub(super) fn check(&self, failed: bool) -> Result<()> {
        let errors = self.errors.take();
        if failed || !errors.is_empty() { Err(Error::internal(errors.join("\n"))) } else { Ok(()) }
    }

    pub fn empty(&self) -> Module<'_> {
        Module {
            raw: api::ModuleCreateWithNameInContext(c"kernel".as_ptr(), self.raw),
            context: self,
        }
    }

    /// Reads bitcode or text.
    pub fn parse(&self, bytes: &[u8]) -> Result<Module<'_>> {
        let (mut raw, mut error) = (null_mut(), null_mut());
        match api::ParseIRInContext(self.raw, buffer(bytes), &mut raw, &mut error) {
            0 => Ok(Module { raw, context: self }),
            _ => Err(Error::internal(message(error))),
        }
    }

    /// A function that has only the `attributes`, written as in IR. The parser upgrades the
    /// spellings of older releases, which the C API does not.
    pub fn with_attributes(&self, attributes: &str) -> Result<(Module<'_>, Value)> {
        let module =
            self.parse(format!("define void @model() {attributes} {{ ret void }}").as_bytes())?;
        let model = module.function("model").expect("the text defines it");
        Ok((module, model))
    }

    /// Reads bitcode, but each function's body only when it is linked or materialised.
    pub fn open(&self, bitcode: &[u8]) -> Result<Module<'_>> {
        let mut raw = null_mut();
        self.check(api::GetBitcodeModuleInContext2(self.raw, buffer(bitcode), &mut raw) != 0)
            .map_err(|error| {
                Error::environment(format!(
                    "LLVM can't read the bitcode: {error}\n{}",
                    llvm::versions()
                ))
            })?;
        Ok(Module { raw, context: self })
    }

    pub fn void(&self) -> Type {
        Type(api::VoidTypeInContext(self.raw))
    }

    pub fn int(&self, bits: u32) -> Type {
        Type(api::IntTypeInContext(self.raw, bits))
    }

    pub fn pointer(&self) -> Type {
        Type(api::PointerTypeInContext(self.raw, 0))
    }

    pub fn bytes(&self, len: u64) -> Type {
        Type(api::ArrayType2(self.int(8).0, len))
    }

    pub fn byte_string(&self, bytes: &[u8]) -> Value {
        Value(api::ConstStringInContext2(self.raw, bytes.as_ptr(), bytes.len(), 1))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        api::ContextDispose(self.raw);
    }
}

pub struct Module<'c> {
    pub(super) raw: Ref,
    pub context: &'c Context,
}

impl<'c> Module<'c> {
    pub fn functions(&self) -> impl Iterator<Item = Value> + use<> {
        chain(api::GetFirstFunction(self.raw), api::GetNextFunction).map(Value)
    }

    pub fn variables(&self) -> impl Iterator<Item = Value> + use<> {
        chain(api::GetFirstGlobal(self.raw), api::GetNextGlobal).map(Value)
    }

    pub fn aliases(&self) -> impl Iterator<Item = Value> + use<> {
        chain(api::GetFirstGlobalAlias(self.raw), api::GetNextGlobalAlias).map(Value)
    }

    /// Functions, variables and aliases.
    pub fn globals(&self) -> impl Iterator<Item = Value> + use<> {
        self.functions().chain(self.variables()).chain(self.aliases())
    }

    pub fn instructions(&self) -> impl Iterator<Item = Value> + use<> {
        self.functions().flat_map(Value::instructions)
    }

    pub fn function(&self, name: &str) -> Option<Value> {
        Value::present(api::GetNamedFunction(self.raw, c_string(name).as_ptr()))
    }

    /// The calls of the function `name`.
    pub fn calls(&self, name: &str) -> Vec<Value> {
        self.function(name).map(Value::calls).unwrap_or_default()
    }

    /// The function `name`, which is declared first if need be.
    pub fn declare(&self, name: &str, ty: Type) -> Value {
        let add = || Value(api::AddFunction(self.raw, c_string(name).as_ptr(), ty.0));
        self.function(name).unwrap_or_else(add)
    }

    /// Replaces an instruction by a call of the function `name` with the same operands.
    pub fn replace_by_call(&self, instruction: Value, name: &str) {
        let operands: Vec<_> = instruction.operands().collect();
        let types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
        let function = self.declare(name, instruction.ty().function(&types));
        instruction.replace(Builder::before(instruction).call(function, &operands));
    }

    pub fn add_variable(&self, name: &str, ty: Type, space: u32, align: u32) -> Value {
        let raw = api::AddGlobalInAddressSpace(self.raw, ty.0, c_string(name).as_ptr(), space);
        api::SetAlignment(raw, align);
        Value(raw)
    }

    /// Gives the users of a variable a constant of zeros in its place.
    pub fn replace_by_zeros(&self, variable: Value) {
        let ty = self.context.bytes(variable.size());
        let zeros = self.add_variable("", ty, 0, 8);
        zeros.initialise(ty.zero(), false);
        zeros.set_read_only();
        zeros.set_linkage(Linkage::Internal);
        variable.replace_uses(zeros);
    }

    /// Replaces a variable by a copy at the end of the list.
    pub fn move_to_end(&self, variable: Value) {
        let copy = self.add_variable(
            "",
            variable.value_type(),
            variable.address_space(),
            variable.alignment(),
        );
        api::SetInitializer(copy.0, api::GetInitializer(variable.0));
        api::SetGlobalConstant(copy.0, api::IsGlobalConstant(variable.0));
        api::SetLinkage(copy.0, api::GetLinkage(variable.0));
        let name = variable.name();
        variable.replace_uses(copy);
        variable.delete();
        copy.set_name(&name);
    }

    /// Adds a visible variable that holds these constants.
    pub fn add_list(&self, name: &str, items: &[Value]) {
        let list = Value(api::ConstStructInContext(
            self.context.raw,
            items.as_ptr().cast(),
            items.len() as u32,
            0,
        ));
        self.add_variable(name, list.ty(), 0, 8).initialise(list, false);
    }

    /// Reads the body of a function of a module from [`Context::open`].
    pub fn materialise(&self, function: Value) {
        // The C API has no direct way, but an empty pass manager does it first.
        let manager = api::CreateFunctionPassManagerForModule(self.raw);
        api::RunFunctionPassManager(manager, function.0);
        api::DisposePassManager(manager);
    }

    pub fn link(&self, other: Module<'c>) -> Result<()> {
        let other = std::mem::ManuallyDrop::new(other);
        self.context.check(api::LinkModules2(self.raw, other.raw) != 0)
    }

    /// Links in the definitions of `library` that this module declares, and what those need.
    pub fn link_needed(&self, library: Module<'c>) -> Result<()> {
        for global in library.globals().filter(|global| global.is_exported()) {
            global.set_linkage(Linkage::LinkOnceOdr);
        }
        api::SetModuleDataLayout(library.raw, api::GetModuleDataLayout(self.raw));
        self.link(library)
    }

    /// Like [`Self::link_needed`], for IR as text.
    pub fn link_text(&self, text: &str) -> Result<()> {
        // SAFETY: the module owns the string, which ends in NUL.
        let layout = unsafe { CStr::from_ptr(api::GetDataLayoutStr(self.raw)) }.to_string_lossy();
        // The parser takes each unstated alignment from the layout.
        let text = format!("target datalayout = \"{layout}\"\n{text}");
        self.link_needed(self.context.parse(text.as_bytes())?)
    }

    /// Makes each definition private to the module, but those that `keep` picks.
    pub fn internalise(&self, keep: impl Fn(Value) -> bool) {
        for global in self.globals().filter(|global| !global.is_declaration()) {
            global.set_linkage(if keep(global) { Linkage::External } else { Linkage::Internal });
        }
    }

    pub fn clear_inline_asm(&self) {
        api::SetModuleInlineAsm2(self.raw, c"".as_ptr().cast(), 0);
    }

    /// An `-msvc` target asks for CodeView alone, which PTX has no form of.
    pub fn request_dwarf(&self) {
        const WARNING: u32 = 1;
        let key = "Dwarf Version";
        if api::GetModuleFlag(self.raw, key.as_ptr(), key.len()).is_null() {
            let version = api::ValueAsMetadata(self.context.int(32).constant(4).0);
            api::AddModuleFlag(self.raw, WARNING, key.as_ptr(), key.len(), version);
        }
    }

    pub fn strip_debug_info(&self) {
        api::StripModuleDebugInfo(self.raw);
    }

    pub fn verify(&self) -> Result<()> {
        const RETURN_STATUS: u32 = 2;
        let mut error = null_mut();
        let failed = api::VerifyModule(self.raw, RETURN_STATUS, &mut error) != 0;
        let error = message(error);
        if failed { Err(Error::internal(error)) } else { Ok(()) }
    }

    pub fn bitcode(&self) -> Vec<u8> {
        take_buffer(api::WriteBitcodeToMemoryBuffer(self.raw))
    }

    pub fn text(&self) -> String {
        message(api::PrintModuleToString(self.raw))
    }
}

impl Clone for Module<'_> {
    fn clone(&self) -> Self {
        Self { raw: api::CloneModule(self.raw), context: self.context }
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        api::DisposeModule(self.raw);
    }
}
