//! Debug info: where an instruction came from, and what a function takes.

use super::api::{self, Ref};
use super::{Value, chain, counted_text};
use kernel_image::Location;
use std::path::Path;
use std::ptr::null_mut;

/// `LLVMMetadataKind`
const TUPLE: u32 = 4;
const BASIC_TYPE: u32 = 11;
const DERIVED_TYPE: u32 = 12;
const COMPOSITE_TYPE: u32 = 13;
const SUBROUTINE_TYPE: u32 = 14;

/// A source line, in a function that may have been inlined.
#[derive(Clone, Copy)]
pub struct Frame(Ref);

impl Frame {
    fn file(self, get: fn(Ref, *mut u32) -> *const std::ffi::c_char) -> String {
        let file = api::DIScopeGetFile(api::DILocationGetScope(self.0));
        if file.is_null() { String::new() } else { counted_text(|len| get(file, len)) }
    }

    /// As `file!()` and `line!()` would give it.
    pub fn location(self) -> Location {
        Location { file: self.file(api::DIFileGetFilename), line: api::DILocationGetLine(self.0) }
    }

    /// With the file's whole path.
    pub fn full_location(self) -> Location {
        let Location { file, line } = self.location();
        let path = Path::new(&self.file(api::DIFileGetDirectory)).join(file);
        Location { file: path.to_string_lossy().into_owned(), line }
    }
}

/// A type, a field or a variant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node {
    raw: Ref,
    context: Ref,
}

impl Node {
    fn kind(self) -> u32 {
        api::GetMetadataKind(self.raw)
    }

    fn is_type(self) -> bool {
        matches!(self.kind(), BASIC_TYPE | DERIVED_TYPE | COMPOSITE_TYPE)
    }

    /// The operands that are nodes, from position `skip` on.
    fn operands(self, skip: usize) -> Vec<Node> {
        let value = api::MetadataAsValue(self.context, self.raw);
        let mut operands = vec![null_mut(); api::GetMDNodeNumOperands(value) as usize];
        api::GetMDNodeOperands(value, operands.as_mut_ptr());
        let is_node = |operand: &Ref| !operand.is_null() && !api::IsAMDNode(*operand).is_null();
        let nodes = operands.into_iter().skip(skip).filter(is_node);
        nodes.map(|node| Node { raw: api::ValueAsMetadata(node), context: self.context }).collect()
    }

    pub fn name(self) -> String {
        counted_text(|len| api::DITypeGetName(self.raw, len))
    }

    pub fn is_empty(self) -> bool {
        api::DITypeGetSizeInBits(self.raw) == 0
    }

    pub fn is_pointer(self) -> bool {
        api::GetDINodeTag(self.raw) == 0x0f
    }

    pub fn is_field(self) -> bool {
        api::GetDINodeTag(self.raw) == 0x0d
    }

    /// The fields and variants of a type, the type of a field, or the target of a pointer.
    pub fn parts(self) -> Vec<Node> {
        // The file, scope and name come first. What follows moves between versions of LLVM.
        let flatten = |node: Node| if node.kind() == TUPLE { node.operands(0) } else { vec![node] };
        self.operands(3).into_iter().flat_map(flatten).filter(|node| node.is_type()).collect()
    }
}

impl Value {
    /// The lines of an instruction, innermost first.
    pub fn frames(self) -> impl Iterator<Item = Frame> {
        chain(api::InstructionGetDebugLoc(self.0), api::DILocationGetInlinedAt).map(Frame)
    }

    pub fn set_frame(self, frame: Frame) {
        api::InstructionSetDebugLoc(self.0, frame.0);
    }

    /// The type of a function's first parameter.
    pub fn first_parameter_type(self) -> Option<Node> {
        let raw = api::GetSubprogram(self.0);
        let subprogram = (!raw.is_null()).then_some(Node { raw, context: self.context() })?;
        let signature =
            subprogram.operands(0).into_iter().find(|node| node.kind() == SUBROUTINE_TYPE)?;
        let types = signature.operands(0).into_iter().find(|node| node.kind() == TUPLE)?;
        types.operands(1).first().copied()
    }

    /// Hands a function's debug info to the one that takes over its body.
    pub fn move_debug_info(self, to: Value) {
        api::SetSubprogram(to.0, api::GetSubprogram(self.0));
        api::SetSubprogram(self.0, null_mut());
    }
}
