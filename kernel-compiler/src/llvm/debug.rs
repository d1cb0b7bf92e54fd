//! Debug info: where an instruction came from, and what a function takes.

use super::api::{self, Ref};
use super::enums::{MetadataKind as Kind, enums};
use super::{Value, chain, counted_text, message, msvc};
use kernel_image::Location;
use std::path::Path;
use std::ptr::null_mut;

/// A source line, in a function that may have been inlined.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SourceFile(Ref);

impl SourceFile {
    /// As `file!()` would give it.
    pub fn name(self) -> String {
        counted_text(|len| api::DIFileGetFilename(self.0, len))
    }

    /// Its path and the checksum of its text. `neighbour` is any value of the same context.
    pub fn description(self, neighbour: Value) -> String {
        let text =
            message(api::PrintValueToString(api::MetadataAsValue(neighbour.context(), self.0)));
        // The node's address comes first.
        text.split_once("!DIFile").map_or(&*text, |(_, fields)| fields).into()
    }
}

/// A type, a field or a variant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node {
    raw: Ref,
    context: Ref,
}

impl Node {
    fn kind(self) -> Kind {
        enums().metadata.decode(api::GetMetadataKind(self.raw))
    }

    fn is_type(self) -> bool {
        matches!(self.kind(), Kind::BasicType | Kind::DerivedType | Kind::CompositeType)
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
        let name = self.raw_name();
        if name.contains('$') || name.contains("(*)") { msvc::to_rust(&name) } else { name }
    }

    fn raw_name(self) -> String {
        counted_text(|len| api::DITypeGetName(self.raw, len))
    }

    /// An `-msvc` target describes a primitive as a typedef, which has no size of its own.
    fn is_typedef(self) -> bool {
        api::GetDINodeTag(self.raw) == 0x16
    }

    /// It describes an enum with fields as a union of its variants.
    pub fn is_union_of_variants(self) -> bool {
        self.raw_name().starts_with("enum2$")
    }

    pub fn is_empty(self) -> bool {
        self.bytes() == 0
    }

    pub fn is_pointer(self) -> bool {
        api::GetDINodeTag(self.raw) == 0x0f
    }

    pub fn is_field(self) -> bool {
        api::GetDINodeTag(self.raw) == 0x0d
    }

    pub fn is_basic(self) -> bool {
        self.kind() == Kind::BasicType || self.is_typedef()
    }

    pub fn is_array(self) -> bool {
        api::GetDINodeTag(self.raw) == 0x01
    }

    /// Whether it is an enum with no fields.
    pub fn is_enum(self) -> bool {
        api::GetDINodeTag(self.raw) == 0x04
    }

    pub fn is_union(self) -> bool {
        api::GetDINodeTag(self.raw) == 0x17 && !self.is_union_of_variants()
    }

    pub fn bytes(self) -> u64 {
        let sized = self.is_typedef().then(|| self.parts().first().copied()).flatten();
        api::DITypeGetSizeInBits(sized.unwrap_or(self).raw) / 8
    }

    pub fn alignment(self) -> u64 {
        u64::from(api::DITypeGetAlignInBits(self.raw) / 8).max(1)
    }

    /// Where a field starts, in bytes.
    pub fn offset(self) -> u64 {
        api::DITypeGetOffsetInBits(self.raw) / 8
    }

    /// The nodes of one kind in a type's lists.
    fn listed(self, kind: Kind) -> impl Iterator<Item = Node> {
        let lists = self.operands(3).into_iter().filter(|node| node.kind() == Kind::Tuple);
        lists.flat_map(|list| list.operands(0)).filter(move |node| node.kind() == kind)
    }

    /// A type's generic arguments. Those of an enum with fields are listed by its variants.
    pub fn generics(self) -> Vec<Node> {
        const VARIANTS: u16 = 0x33;
        let mut parts = self.parts().into_iter();
        let variants = parts.find(|part| api::GetDINodeTag(part.raw) == VARIANTS);
        let owner = variants.and_then(|all| all.parts().first()?.parts().first().copied());
        let first = |node: Node| node.parts().first().copied();
        // The union's member leads to a wrapper, and the wrapper's member to the variant.
        let owner = owner.or_else(|| {
            first(first(first(first(self).filter(|_| self.is_union_of_variants())?)?)?)
        });
        let params = owner.unwrap_or(self).listed(Kind::TemplateTypeParameter);
        params.flat_map(|param| param.operands(0)).collect()
    }

    /// rustc's hash of a struct's type, which is the same in every crate.
    pub fn identifier(self) -> Option<String> {
        let text = message(api::PrintValueToString(api::MetadataAsValue(self.context, self.raw)));
        Some(text.rsplit_once("identifier: \"")?.1.split('"').next()?.into())
    }

    /// The name and the value of each variant of an enum with no fields.
    pub fn enumerators(self) -> Vec<(String, String)> {
        // The C API has no getter for either.
        let read = |node: Node| {
            let text =
                message(api::PrintValueToString(api::MetadataAsValue(self.context, node.raw)));
            let value = text.rsplit_once("value: ")?.1.split([',', ')']).next()?;
            Some((text.split('"').nth(1)?.into(), value.into()))
        };
        self.listed(Kind::Enumerator).filter_map(read).collect()
    }

    /// The fields and variants of a type, the type of a field, or the target of a pointer.
    pub fn parts(self) -> Vec<Node> {
        // The file, scope and name come first. What follows moves between versions of LLVM.
        let flatten =
            |node: Node| if node.kind() == Kind::Tuple { node.operands(0) } else { vec![node] };
        self.operands(3).into_iter().flat_map(flatten).filter(|node| node.is_type()).collect()
    }
}

impl Value {
    /// The lines of an instruction, innermost first.
    pub fn frames(self) -> impl Iterator<Item = Frame> {
        chain(api::InstructionGetDebugLoc(self.0), api::DILocationGetInlinedAt).map(Frame)
    }

    pub fn clear_frames(self) {
        api::InstructionSetDebugLoc(self.0, null_mut());
    }

    pub fn set_frame(self, frame: Frame) {
        api::InstructionSetDebugLoc(self.0, frame.0);
    }

    /// The file and the line where a function starts.
    pub fn source(self) -> Option<(SourceFile, u32)> {
        let subprogram = Some(api::GetSubprogram(self.0)).filter(|raw| !raw.is_null())?;
        let file = Some(api::DIScopeGetFile(subprogram)).filter(|raw| !raw.is_null())?;
        Some((SourceFile(file), api::DISubprogramGetLine(subprogram)))
    }

    /// The type of a function's first parameter.
    pub fn first_parameter_type(self) -> Option<Node> {
        let raw = api::GetSubprogram(self.0);
        let subprogram = (!raw.is_null()).then_some(Node { raw, context: self.context() })?;
        let signature =
            subprogram.operands(0).into_iter().find(|node| node.kind() == Kind::SubroutineType)?;
        let types = signature.operands(0).into_iter().find(|node| node.kind() == Kind::Tuple)?;
        types.operands(1).first().copied()
    }

    /// Hands a function's debug info to the one that takes over its body.
    pub fn move_debug_info(self, to: Value) {
        api::SetSubprogram(to.0, api::GetSubprogram(self.0));
        api::SetSubprogram(self.0, null_mut());
    }
}
