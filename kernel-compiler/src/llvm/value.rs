//! Types, values in general, and globals.

use super::api::{self, Ref};
use super::enums::{ValueKind, enums};
use super::{CallConv, Linkage, TypeKind, chain, counted_text, message};
use std::fmt;
use std::ptr::{null, null_mut};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Type(pub(super) Ref);

impl Type {
    pub fn function(self, params: &[Type]) -> Type {
        Type(api::FunctionType(self.0, params.as_ptr().cast(), params.len() as u32, 0))
    }

    /// The type of a function that returns `self` and takes anything.
    pub fn variadic(self) -> Type {
        Type(api::FunctionType(self.0, null(), 0, 1))
    }

    pub fn kind(self) -> TypeKind {
        enums().types.decode(api::GetTypeKind(self.0))
    }

    /// The type of a vector's elements, or any other type itself.
    pub fn scalar(self) -> Type {
        if self.kind() == TypeKind::Vector { Type(api::GetElementType(self.0)) } else { self }
    }

    /// The width of an integer or of a vector's integers, and otherwise zero.
    pub fn bits(self) -> u32 {
        let scalar = self.scalar();
        if scalar.kind() == TypeKind::Integer { api::GetIntTypeWidth(scalar.0) } else { 0 }
    }

    pub fn vector(self, len: u32) -> Type {
        Type(api::VectorType(self.0, len))
    }

    pub fn constant(self, value: u64) -> Value {
        Value(api::ConstInt(self.0, value, 0))
    }

    pub fn zero(self) -> Value {
        Value(api::ConstNull(self.0))
    }

    pub fn undefined(self) -> Value {
        Value(api::GetUndef(self.0))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&message(api::PrintTypeToString(self.0)))
    }
}

/// The attribute index of a function itself. Parameters count from 1.
pub(super) const FUNCTION_INDEX: u32 = !0;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub(super) Ref);

impl Value {
    pub(super) fn present(raw: Ref) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub(super) fn kind(self) -> ValueKind {
        enums().values.decode(api::GetValueKind(self.0))
    }

    pub(super) fn context(self) -> Ref {
        api::GetTypeContext(self.ty().0)
    }

    pub fn ty(self) -> Type {
        Type(api::TypeOf(self.0))
    }

    pub fn name(self) -> String {
        counted_text(|len| api::GetValueName2(self.0, len))
    }

    pub fn set_name(self, name: &str) {
        api::SetValueName2(self.0, name.as_ptr(), name.len());
    }

    pub fn replace_uses(self, with: Value) {
        api::ReplaceAllUsesWith(self.0, with.0);
    }

    /// Oldest use first.
    pub fn users(self) -> Vec<Value> {
        let uses = chain(api::GetFirstUse(self.0), api::GetNextUse);
        let mut users: Vec<_> = uses.map(|link| Value(api::GetUser(link))).collect();
        users.reverse();
        users
    }

    pub fn operand(self, index: u32) -> Value {
        Value(api::GetOperand(self.0, index))
    }

    pub fn operands(self) -> impl Iterator<Item = Value> {
        (0..api::GetNumOperands(self.0) as u32).map(move |index| self.operand(index))
    }

    pub fn is_parameter(self) -> bool {
        self.kind() == ValueKind::Argument
    }

    pub fn is_function(self) -> bool {
        self.kind() == ValueKind::Function
    }

    pub fn is_variable(self) -> bool {
        self.kind() == ValueKind::GlobalVariable
    }

    pub fn is_global(self) -> bool {
        matches!(
            self.kind(),
            ValueKind::Function | ValueKind::GlobalVariable | ValueKind::GlobalAlias
        )
    }

    /// The globals that this operand names, directly or inside a constant.
    pub fn named_globals(self, found: &mut Vec<Value>) {
        if self.is_global() {
            found.push(self);
        } else if api::IsConstant(self.0) != 0 {
            self.operands().for_each(|operand| operand.named_globals(found));
        }
    }

    /// The globals that this global's body, initializer or target names.
    pub fn references(self) -> Vec<Value> {
        let mut found = Vec::new();
        let mut add = |user: Value| user.operands().for_each(|part| part.named_globals(&mut found));
        if self.is_function() {
            self.instructions().for_each(add)
        } else {
            add(self)
        }
        found
    }

    /// The type of a function or variable itself, not of its address.
    pub fn value_type(self) -> Type {
        Type(api::GlobalGetValueType(self.0))
    }

    pub fn address_space(self) -> u32 {
        api::GetPointerAddressSpace(self.ty().0)
    }

    pub fn is_declaration(self) -> bool {
        api::IsDeclaration(self.0) != 0
    }

    pub fn has_linkage(self, linkage: Linkage) -> bool {
        enums().linkages.decode(api::GetLinkage(self.0)) == linkage
    }

    /// Whether other modules can link to this definition.
    pub fn is_exported(self) -> bool {
        !(self.is_declaration()
            || self.has_linkage(Linkage::Internal)
            || self.has_linkage(Linkage::Private))
    }

    pub fn set_linkage(self, linkage: Linkage) {
        api::SetLinkage(self.0, enums().linkages.encode(linkage));
        api::SetVisibility(self.0, 0);
    }

    /// Removes what only the host's object format has: a section, a COMDAT and a DLL storage class.
    pub fn clear_object_format(self) {
        api::SetSection(self.0, c"".as_ptr());
        api::SetComdat(self.0, null_mut());
        api::SetDLLStorageClass(self.0, 0);
    }

    pub fn alignment(self) -> u32 {
        api::GetAlignment(self.0)
    }

    pub fn set_alignment(self, bytes: u32) {
        api::SetAlignment(self.0, bytes);
    }

    pub fn initializer(self) -> Option<Value> {
        self.is_variable().then(|| api::GetInitializer(self.0)).and_then(Value::present)
    }

    /// Sets a variable's initializer. `externally_initialized` stops the optimiser from relying on
    /// it.
    pub fn initialise(self, value: Value, externally_initialized: bool) {
        api::SetInitializer(self.0, value.0);
        api::SetExternallyInitialized(self.0, externally_initialized.into());
    }

    pub fn is_read_only(self) -> bool {
        api::IsGlobalConstant(self.0) != 0
    }

    pub fn set_read_only(self) {
        api::SetGlobalConstant(self.0, 1);
    }

    /// Turns a variable into a plain declaration.
    pub fn undefine(self) {
        api::SetInitializer(self.0, null_mut());
        api::SetThreadLocal(self.0, 0);
        self.set_linkage(Linkage::External);
    }

    /// Removes a function or variable that has no uses.
    pub fn delete(self) {
        if self.is_function() { api::DeleteFunction(self.0) } else { api::DeleteGlobal(self.0) }
    }

    pub fn param(self, index: u32) -> Value {
        Value(api::GetParam(self.0, index))
    }

    pub fn clear_personality(self) {
        if api::HasPersonalityFn(self.0) != 0 {
            api::SetPersonalityFn(self.0, null_mut());
        }
    }

    /// Sets the calling convention of a function or a call.
    pub fn set_convention(self, convention: CallConv) {
        let set =
            if self.is_function() { api::SetFunctionCallConv } else { api::SetInstructionCallConv };
        set(self.0, enums().conventions.encode(convention));
    }

    fn attach(self, index: u32, attribute: Ref) {
        let add =
            if self.is_function() { api::AddAttributeAtIndex } else { api::AddCallSiteAttribute };
        add(self.0, index, attribute);
    }

    /// Adds an attribute such as `convergent` to a function or a call.
    pub fn add_attribute(self, name: &str) {
        assert!(attribute_kind(name) != 0, "this LLVM has no attribute `{name}`");
        self.attach(
            FUNCTION_INDEX,
            api::CreateEnumAttribute(self.context(), attribute_kind(name), 0),
        );
    }

    /// Declares that a call touches no memory, and returns.
    pub fn set_pure(self) {
        // The attribute's value is zero for `memory(none)`.
        ["memory", "willreturn", "nosync"].into_iter().for_each(|name| self.add_attribute(name));
    }

    /// Gives a function or a call the attributes of the function `model`.
    pub fn copy_attributes(self, model: Value) {
        self.copy_attributes_at(model, FUNCTION_INDEX);
    }

    pub fn copy_parameter_attributes(self, model: Value, param: u32) {
        self.copy_attributes_at(model, param + 1);
    }

    fn copy_attributes_at(self, model: Value, index: u32) {
        let mut all = vec![null_mut(); api::GetAttributeCountAtIndex(model.0, index) as usize];
        api::GetAttributesAtIndex(model.0, index, all.as_mut_ptr());
        all.into_iter().for_each(|attribute| self.attach(index, attribute));
    }

    /// The alignment that a call states for one of its pointers.
    pub fn argument_alignment(self, argument: u32) -> u32 {
        let align = api::GetCallSiteEnumAttribute(self.0, argument + 1, attribute_kind("align"));
        if align.is_null() { 1 } else { api::GetEnumAttributeValue(align) as u32 }
    }

    /// Whether a call or its callee has an attribute such as `convergent`.
    pub fn call_has_attribute(self, name: &str) -> bool {
        !api::GetCallSiteEnumAttribute(self.0, FUNCTION_INDEX, attribute_kind(name)).is_null()
            || self
                .callee()
                .is_some_and(|callee| callee.is_function() && callee.has_attribute(name))
    }

    pub fn has_attribute(self, name: &str) -> bool {
        !api::GetEnumAttributeAtIndex(self.0, FUNCTION_INDEX, attribute_kind(name)).is_null()
    }

    pub fn remove_attribute(self, name: &str) {
        let remove = if self.is_function() {
            api::RemoveEnumAttributeAtIndex
        } else {
            api::RemoveCallSiteEnumAttribute
        };
        if let kind @ 1.. = attribute_kind(name) {
            remove(self.0, FUNCTION_INDEX, kind);
        }
    }

    /// Adds an attribute such as `"nvvm.maxnreg"="32"` to a function.
    pub fn set_string_attribute(self, key: &str, value: &str) {
        self.attach(FUNCTION_INDEX, self.create_string_attribute(key, value));
    }

    pub fn string_attribute(self, key: &str) -> Option<String> {
        let attribute =
            api::GetStringAttributeAtIndex(self.0, FUNCTION_INDEX, key.as_ptr(), key.len() as u32);
        (!attribute.is_null())
            .then(|| counted_text(|len| api::GetStringAttributeValue(attribute, len)))
    }

    pub fn remove_string_attribute(self, key: &str) {
        api::RemoveStringAttributeAtIndex(self.0, FUNCTION_INDEX, key.as_ptr(), key.len() as u32);
    }

    /// Makes a kernel's parameter an unchanging block of type `ty` in parameter space.
    pub fn pass_by_value(self, param: u32, ty: Type, align: u64) {
        let context = self.context();
        self.attach(param + 1, api::CreateTypeAttribute(context, attribute_kind("byval"), ty.0));
        self.attach(param + 1, api::CreateEnumAttribute(context, attribute_kind("align"), align));
        self.attach(param + 1, self.create_string_attribute("nvvm.grid_constant", ""));
    }

    fn create_string_attribute(self, key: &str, value: &str) -> Ref {
        let (key_len, len) = (key.len() as u32, value.len() as u32);
        api::CreateStringAttribute(self.context(), key.as_ptr(), key_len, value.as_ptr(), len)
    }
}

/// Zero for an attribute that this LLVM does not have.
fn attribute_kind(name: &str) -> u32 {
    api::GetEnumAttributeKindForName(name.as_ptr(), name.len())
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&message(api::PrintValueToString(self.0)))
    }
}
