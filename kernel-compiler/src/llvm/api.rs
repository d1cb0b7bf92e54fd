//! The functions of LLVM's C API that the compiler calls, looked up by name.

#![allow(non_snake_case, clippy::too_many_arguments)]

use super::machine;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

/// Any of LLVM's opaque handles.
pub type Ref = *mut c_void;
type Text = *const c_char;
type Owned = *mut c_char;
type Bool = c_int;
type Enum = c_uint;

static TABLE: OnceLock<Table> = OnceLock::new();

macro_rules! functions {
    ($($name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {
        struct Table {
            $($name: unsafe extern "C" fn($($ty),*) $(-> $result)?,)*
        }

        /// Finds every function, or names the first that `library` does not export.
        pub(super) fn bind(library: &'static libloading::Library) -> Result<(), &'static str> {
            let table = Table {$($name: {
                let name = concat!("LLVM", stringify!($name));
                // SAFETY: the signature is that of LLVM's header, and the library stays loaded.
                *unsafe { library.get(name) }.map_err(|_| name)?
            },)*};
            if TABLE.set(table).is_ok() {
                machine::set_options();
            }
            ResetFatalErrorHandler();
            InstallFatalErrorHandler(super::fatal);
            InitializeNVPTXTargetInfo();
            InitializeNVPTXTarget();
            InitializeNVPTXTargetMC();
            InitializeNVPTXAsmPrinter();
            Ok(())
        }

        $(pub(super) fn $name($($arg: $ty),*) $(-> $result)? {
            // SAFETY: only the wrappers beside this file call it, with live handles.
            unsafe { (TABLE.get().expect("LLVM is loaded").$name)($($arg),*) }
        })*
    };
}

functions! {
    InitializeNVPTXTargetInfo();
    InitializeNVPTXTarget();
    InitializeNVPTXTargetMC();
    InitializeNVPTXAsmPrinter();
    GetVersion(major: *mut c_uint, minor: *mut c_uint, patch: *mut c_uint);
    ParseCommandLineOptions(count: c_int, arguments: *const Text, overview: Text);
    DisposeMessage(text: Owned);
    ResetFatalErrorHandler();
    InstallFatalErrorHandler(handler: extern "C" fn(Text));
    GetErrorMessage(error: Ref) -> Owned;

    ContextCreate() -> Ref;
    ContextDispose(context: Ref);
    ContextSetDiagnosticHandler(context: Ref, handler: extern "C" fn(Ref, Ref), state: Ref);
    GetDiagInfoSeverity(info: Ref) -> Enum;
    GetDiagInfoDescription(info: Ref) -> Owned;
    CreateMemoryBufferWithMemoryRangeCopy(data: *const u8, len: usize, name: Text) -> Ref;
    GetBufferStart(buffer: Ref) -> Text;
    GetBufferSize(buffer: Ref) -> usize;
    DisposeMemoryBuffer(buffer: Ref);

    ModuleCreateWithNameInContext(name: Text, context: Ref) -> Ref;
    ParseIRInContext(context: Ref, buffer: Ref, module: *mut Ref, error: *mut Owned) -> Bool;
    GetBitcodeModuleInContext2(context: Ref, buffer: Ref, module: *mut Ref) -> Bool;
    WriteBitcodeToMemoryBuffer(module: Ref) -> Ref;
    PrintModuleToString(module: Ref) -> Owned;
    CloneModule(module: Ref) -> Ref;
    DisposeModule(module: Ref);
    LinkModules2(into: Ref, from: Ref) -> Bool;
    VerifyModule(module: Ref, action: Enum, error: *mut Owned) -> Bool;
    StripModuleDebugInfo(module: Ref) -> Bool;
    GetModuleFlag(module: Ref, key: *const u8, len: usize) -> Ref;
    AddModuleFlag(module: Ref, behaviour: Enum, key: *const u8, len: usize, value: Ref);
    SetTarget(module: Ref, triple: Text);
    SetModuleDataLayout(module: Ref, layout: Ref);
    GetModuleDataLayout(module: Ref) -> Ref;
    GetDataLayoutStr(module: Ref) -> Text;
    SetModuleInlineAsm2(module: Ref, text: *const u8, len: usize);
    GetFirstFunction(module: Ref) -> Ref;
    GetNextFunction(function: Ref) -> Ref;
    GetFirstGlobal(module: Ref) -> Ref;
    GetNextGlobal(global: Ref) -> Ref;
    GetFirstGlobalAlias(module: Ref) -> Ref;
    GetNextGlobalAlias(alias: Ref) -> Ref;
    GetNamedFunction(module: Ref, name: Text) -> Ref;
    AddFunction(module: Ref, name: Text, ty: Ref) -> Ref;
    AddGlobalInAddressSpace(module: Ref, ty: Ref, name: Text, space: c_uint) -> Ref;
    CreateFunctionPassManagerForModule(module: Ref) -> Ref;
    RunFunctionPassManager(manager: Ref, function: Ref) -> Bool;
    DisposePassManager(manager: Ref);

    GetTargetFromTriple(triple: Text, target: *mut Ref, error: *mut Owned) -> Bool;
    CreateTargetMachine(target: Ref, triple: Text, cpu: Text, features: Text, level: Enum, reloc: Enum, model: Enum) -> Ref;
    DisposeTargetMachine(machine: Ref);
    CreateTargetDataLayout(machine: Ref) -> Ref;
    DisposeTargetData(layout: Ref);
    ABISizeOfType(layout: Ref, ty: Ref) -> u64;
    TargetMachineEmitToMemoryBuffer(machine: Ref, module: Ref, kind: Enum, error: *mut Owned, buffer: *mut Ref) -> Bool;
    CreatePassBuilderOptions() -> Ref;
    DisposePassBuilderOptions(options: Ref);
    PassBuilderOptionsSetLoopInterleaving(options: Ref, on: Bool);
    PassBuilderOptionsSetInlinerThreshold(options: Ref, threshold: c_int);
    RunPasses(module: Ref, passes: Text, machine: Ref, options: Ref) -> Ref;
    RunPassesOnFunction(function: Ref, passes: Text, machine: Ref, options: Ref) -> Ref;

    TypeOf(value: Ref) -> Ref;
    GetTypeKind(ty: Ref) -> Enum;
    GetElementType(ty: Ref) -> Ref;
    GetIntTypeWidth(ty: Ref) -> c_uint;
    GetTypeContext(ty: Ref) -> Ref;
    PrintTypeToString(ty: Ref) -> Owned;
    VoidTypeInContext(context: Ref) -> Ref;
    IntTypeInContext(context: Ref, bits: c_uint) -> Ref;
    PointerTypeInContext(context: Ref, space: c_uint) -> Ref;
    GetPointerAddressSpace(ty: Ref) -> c_uint;
    VectorType(element: Ref, len: c_uint) -> Ref;
    ArrayType2(element: Ref, len: u64) -> Ref;
    FunctionType(result: Ref, params: *const Ref, len: c_uint, variadic: Bool) -> Ref;

    GetValueKind(value: Ref) -> Enum;
    GetValueName2(value: Ref, len: *mut usize) -> Text;
    SetValueName2(value: Ref, name: *const u8, len: usize);
    ReplaceAllUsesWith(old: Ref, new: Ref);
    GetFirstUse(value: Ref) -> Ref;
    GetNextUse(link: Ref) -> Ref;
    GetUser(link: Ref) -> Ref;
    GetNumOperands(value: Ref) -> c_int;
    GetOperand(value: Ref, index: c_uint) -> Ref;
    IsConstant(value: Ref) -> Bool;

    GetGlobalParent(global: Ref) -> Ref;
    GlobalGetValueType(global: Ref) -> Ref;
    IsDeclaration(global: Ref) -> Bool;
    GetLinkage(global: Ref) -> Enum;
    SetLinkage(global: Ref, linkage: Enum);
    SetVisibility(global: Ref, visibility: Enum);
    SetSection(global: Ref, section: Text);
    SetComdat(global: Ref, comdat: Ref);
    SetDLLStorageClass(global: Ref, class: Enum);
    SetThreadLocal(global: Ref, on: Bool);
    GetAlignment(value: Ref) -> c_uint;
    SetAlignment(value: Ref, bytes: c_uint);
    GetInitializer(global: Ref) -> Ref;
    SetInitializer(global: Ref, value: Ref);
    IsGlobalConstant(global: Ref) -> Bool;
    SetGlobalConstant(global: Ref, on: Bool);
    SetExternallyInitialized(global: Ref, on: Bool);
    DeleteGlobal(global: Ref);
    DeleteFunction(function: Ref);
    GetParam(function: Ref, index: c_uint) -> Ref;
    SetFunctionCallConv(function: Ref, convention: Enum);
    GetFunctionCallConv(function: Ref) -> Enum;
    HasPersonalityFn(function: Ref) -> Bool;
    SetPersonalityFn(function: Ref, personality: Ref);

    GetEnumAttributeKindForName(name: *const u8, len: usize) -> c_uint;
    CreateEnumAttribute(context: Ref, kind: c_uint, value: u64) -> Ref;
    CreateTypeAttribute(context: Ref, kind: c_uint, ty: Ref) -> Ref;
    CreateStringAttribute(context: Ref, key: *const u8, key_len: c_uint, value: *const u8, len: c_uint) -> Ref;
    AddAttributeAtIndex(function: Ref, index: c_uint, attribute: Ref);
    GetAttributeCountAtIndex(function: Ref, index: c_uint) -> c_uint;
    GetAttributesAtIndex(function: Ref, index: c_uint, attributes: *mut Ref);
    GetEnumAttributeAtIndex(function: Ref, index: c_uint, kind: c_uint) -> Ref;
    GetStringAttributeAtIndex(function: Ref, index: c_uint, key: *const u8, len: c_uint) -> Ref;
    GetStringAttributeValue(attribute: Ref, len: *mut c_uint) -> Text;
    GetCallSiteEnumAttribute(call: Ref, index: c_uint, kind: c_uint) -> Ref;
    GetEnumAttributeValue(attribute: Ref) -> u64;
    RemoveEnumAttributeAtIndex(function: Ref, index: c_uint, kind: c_uint);
    RemoveStringAttributeAtIndex(function: Ref, index: c_uint, key: *const u8, len: c_uint);
    RemoveCallSiteEnumAttribute(call: Ref, index: c_uint, kind: c_uint);
    AddCallSiteAttribute(call: Ref, index: c_uint, attribute: Ref);

    ConstInt(ty: Ref, value: u64, signed: Bool) -> Ref;
    ConstIntGetZExtValue(value: Ref) -> u64;
    ConstRealGetDouble(value: Ref, loses: *mut Bool) -> f64;
    ConstStructInContext(context: Ref, fields: *const Ref, len: c_uint, packed: Bool) -> Ref;
    ConstNull(ty: Ref) -> Ref;
    GetUndef(ty: Ref) -> Ref;
    ConstStringInContext2(context: Ref, bytes: *const u8, len: usize, no_nul: Bool) -> Ref;
    ConstAddrSpaceCast(value: Ref, ty: Ref) -> Ref;
    GetConstOpcode(value: Ref) -> Enum;
    GetGEPSourceElementType(value: Ref) -> Ref;
    IsConstantString(value: Ref) -> Bool;
    GetAsString(value: Ref, len: *mut usize) -> Text;
    GetInlineAsm(ty: Ref, text: *const u8, len: usize, constraints: *const u8, constraints_len: usize, effects: Bool, align: Bool, dialect: Enum, throws: Bool) -> Ref;
    GetInlineAsmAsmString(asm: Ref, len: *mut usize) -> Text;

    GetFirstBasicBlock(function: Ref) -> Ref;
    GetNextBasicBlock(block: Ref) -> Ref;
    GetBasicBlockParent(block: Ref) -> Ref;
    GetBasicBlockTerminator(block: Ref) -> Ref;
    BasicBlockAsValue(block: Ref) -> Ref;
    AppendBasicBlockInContext(context: Ref, function: Ref, name: Text) -> Ref;
    MoveBasicBlockBefore(block: Ref, other: Ref);
    RemoveBasicBlockFromParent(block: Ref);
    AppendExistingBasicBlock(function: Ref, block: Ref);
    GetFirstInstruction(block: Ref) -> Ref;
    GetNextInstruction(instruction: Ref) -> Ref;
    GetInstructionParent(instruction: Ref) -> Ref;
    GetInstructionOpcode(instruction: Ref) -> Enum;
    InstructionEraseFromParent(instruction: Ref);
    GetNumSuccessors(terminator: Ref) -> c_uint;
    GetSuccessor(terminator: Ref, index: c_uint) -> Ref;
    GetCalledValue(call: Ref) -> Ref;
    GetNumArgOperands(call: Ref) -> c_uint;
    SetInstructionCallConv(call: Ref, convention: Enum);
    GetAllocatedType(alloca: Ref) -> Ref;
    GetNSW(instruction: Ref) -> Bool;
    SetNSW(instruction: Ref, on: Bool);
    GetNUW(instruction: Ref) -> Bool;
    SetNUW(instruction: Ref, on: Bool);
    GetNNeg(instruction: Ref) -> Bool;
    GEPGetNoWrapFlags(address: Ref) -> c_uint;
    GetIsDisjoint(instruction: Ref) -> Bool;
    GetICmpPredicate(comparison: Ref) -> Enum;
    GetIndices(instruction: Ref) -> *const c_uint;
    GetVolatile(access: Ref) -> Bool;
    SetVolatile(access: Ref, on: Bool);
    GetOrdering(access: Ref) -> Enum;
    CanValueUseFastMathFlags(value: Ref) -> Bool;
    GetFastMathFlags(value: Ref) -> c_uint;
    SetFastMathFlags(value: Ref, flags: c_uint);
    GetIncomingBlock(phi: Ref, index: c_uint) -> Ref;
    SetSuccessor(terminator: Ref, index: c_uint, block: Ref);
    InstructionRemoveFromParent(instruction: Ref);
    InstructionClone(instruction: Ref) -> Ref;
    SetOperand(user: Ref, index: c_uint, operand: Ref);
    AddIncoming(phi: Ref, values: *const Ref, blocks: *const Ref, len: c_uint);

    CreateBuilderInContext(context: Ref) -> Ref;
    DisposeBuilder(builder: Ref);
    PositionBuilderBefore(builder: Ref, instruction: Ref);
    PositionBuilderAtEnd(builder: Ref, block: Ref);
    SetCurrentDebugLocation2(builder: Ref, location: Ref);
    BuildCall2(builder: Ref, ty: Ref, callee: Ref, args: *const Ref, len: c_uint, name: Text) -> Ref;
    BuildLoad2(builder: Ref, ty: Ref, address: Ref, name: Text) -> Ref;
    BuildStore(builder: Ref, value: Ref, address: Ref) -> Ref;
    BuildAlloca(builder: Ref, ty: Ref, name: Text) -> Ref;
    BuildMemCpy(builder: Ref, to: Ref, to_align: c_uint, from: Ref, from_align: c_uint, len: Ref) -> Ref;
    BuildGEP2(builder: Ref, ty: Ref, address: Ref, indices: *const Ref, len: c_uint, name: Text) -> Ref;
    BuildCast(builder: Ref, opcode: Enum, value: Ref, ty: Ref, name: Text) -> Ref;
    BuildICmp(builder: Ref, predicate: Enum, left: Ref, right: Ref, name: Text) -> Ref;
    BuildSelect(builder: Ref, condition: Ref, then: Ref, otherwise: Ref, name: Text) -> Ref;
    BuildExtractElement(builder: Ref, vector: Ref, index: Ref, name: Text) -> Ref;
    BuildFreeze(builder: Ref, value: Ref, name: Text) -> Ref;
    BuildPhi(builder: Ref, ty: Ref, name: Text) -> Ref;
    BuildBr(builder: Ref, block: Ref) -> Ref;
    BuildCondBr(builder: Ref, condition: Ref, then: Ref, otherwise: Ref) -> Ref;
    BuildNot(builder: Ref, value: Ref, name: Text) -> Ref;
    BuildBinOp(builder: Ref, opcode: Enum, left: Ref, right: Ref, name: Text) -> Ref;
    BuildRet(builder: Ref, value: Ref) -> Ref;
    BuildUnreachable(builder: Ref) -> Ref;
    InsertIntoBuilder(builder: Ref, instruction: Ref);

    GetMDKindIDInContext(context: Ref, name: *const u8, len: c_uint) -> c_uint;
    GetMetadata(instruction: Ref, kind: c_uint) -> Ref;
    SetMetadata(instruction: Ref, kind: c_uint, node: Ref);
    MDStringInContext2(context: Ref, text: *const u8, len: usize) -> Ref;
    MDNodeInContext2(context: Ref, operands: *const Ref, len: usize) -> Ref;
    TemporaryMDNode(context: Ref, operands: *const Ref, len: usize) -> Ref;
    MetadataReplaceAllUsesWith(temporary: Ref, replacement: Ref);
    MetadataAsValue(context: Ref, metadata: Ref) -> Ref;
    ValueAsMetadata(value: Ref) -> Ref;
    IsAMDNode(value: Ref) -> Ref;
    GetMDNodeNumOperands(node: Ref) -> c_uint;
    GetMDNodeOperands(node: Ref, operands: *mut Ref);
    GetMetadataKind(metadata: Ref) -> Enum;
    GetDINodeTag(node: Ref) -> u16;
    DITypeGetName(ty: Ref, len: *mut usize) -> Text;
    DITypeGetSizeInBits(ty: Ref) -> u64;
    DITypeGetOffsetInBits(ty: Ref) -> u64;
    DITypeGetAlignInBits(ty: Ref) -> u32;
    PrintValueToString(value: Ref) -> Owned;
    GetSubprogram(function: Ref) -> Ref;
    SetSubprogram(function: Ref, subprogram: Ref);
    InstructionGetDebugLoc(instruction: Ref) -> Ref;
    InstructionSetDebugLoc(instruction: Ref, location: Ref);
    DILocationGetLine(location: Ref) -> c_uint;
    DILocationGetScope(location: Ref) -> Ref;
    DILocationGetInlinedAt(location: Ref) -> Ref;
    DISubprogramGetLine(subprogram: Ref) -> c_uint;
    DIScopeGetFile(scope: Ref) -> Ref;
    DIFileGetFilename(file: Ref, len: *mut c_uint) -> Text;
    DIFileGetDirectory(file: Ref, len: *mut c_uint) -> Text;
}
