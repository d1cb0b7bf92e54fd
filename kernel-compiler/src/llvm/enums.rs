//! The numbers behind the C API's enums. They shift between releases of LLVM, so none is written
//! here: each is read back from a sample that the loaded LLVM parses.

use super::api::{self, Ref};
use super::{Context, Module, Value};
use crate::error::{Error, Result};
use std::fmt::Write;
use std::sync::OnceLock;

/// Declares an enum with the samples of each variant. Any other number decodes to `Unknown`.
macro_rules! probed {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $($sample:literal)|+,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub enum $name {
            $($(#[$doc])* $variant,)*
            #[default]
            Unknown,
        }

        impl $name {
            const SAMPLES: &[(Self, &str)] = &[$($((Self::$variant, $sample),)+)*];
        }
    };
}

probed! {
    /// `LLVMOpcode`. A pass must assume that an `Unknown` instruction can do anything.
    Opcode {
        Ret = "ret void",
        /// With or without a condition.
        Br = "br label %next" | "br i1 %c, label %next, label %next",
        Switch = "switch i32 %i, label %next []",
        Invoke = "invoke void %p() to label %next unwind label %next",
        Unreachable = "unreachable",
        FNeg = "fneg float %f",
        Add = "add i32 %i, %i",
        FAdd = "fadd float %f, %f",
        Sub = "sub i32 %i, %i",
        FSub = "fsub float %f, %f",
        Mul = "mul i32 %i, %i",
        FMul = "fmul float %f, %f",
        UDiv = "udiv i32 %i, %i",
        SDiv = "sdiv i32 %i, %i",
        FDiv = "fdiv float %f, %f",
        URem = "urem i32 %i, %i",
        SRem = "srem i32 %i, %i",
        FRem = "frem float %f, %f",
        Shl = "shl i32 %i, %i",
        LShr = "lshr i32 %i, %i",
        AShr = "ashr i32 %i, %i",
        And = "and i32 %i, %i",
        Or = "or i32 %i, %i",
        Xor = "xor i32 %i, %i",
        Alloca = "alloca i32",
        Load = "load i32, ptr %p",
        Store = "store i32 %i, ptr %p",
        GetElementPtr = "getelementptr i8, ptr %p, i32 %i",
        Trunc = "trunc i32 %i to i8",
        ZExt = "zext i32 %i to i64",
        SExt = "sext i32 %i to i64",
        FPToUI = "fptoui float %f to i32",
        FPToSI = "fptosi float %f to i32",
        UIToFP = "uitofp i32 %i to float",
        SIToFP = "sitofp i32 %i to float",
        FPTrunc = "fptrunc float %f to half",
        FPExt = "fpext float %f to double",
        PtrToInt = "ptrtoint ptr %p to i64" | "ptrtoaddr ptr %p to i64",
        IntToPtr = "inttoptr i32 %i to ptr",
        BitCast = "bitcast i32 %i to float",
        AddrSpaceCast = "addrspacecast ptr %p to ptr addrspace(1)",
        ICmp = "icmp eq i32 %i, %i",
        FCmp = "fcmp oeq float %f, %f",
        Phi = "phi i32 [%i, %next]",
        Call = "call void %p()",
        Select = "select i1 %c, i32 %i, i32 %i",
        ExtractElement = "extractelement <2 x i32> %v, i32 %i",
        InsertElement = "insertelement <2 x i32> %v, i32 %i, i32 %i",
        ShuffleVector = "shufflevector <2 x i32> %v, <2 x i32> %v, <2 x i32> zeroinitializer",
        ExtractValue = "extractvalue {i32} %s, 0",
        InsertValue = "insertvalue {i32} %s, i32 %i, 0",
        Freeze = "freeze i32 %i",
        Fence = "fence seq_cst",
        AtomicCmpXchg = "cmpxchg ptr %p, i32 %i, i32 %i monotonic monotonic",
        AtomicRMW = "atomicrmw add ptr %p, i32 %i monotonic",
    }
}

probed! {
    /// `LLVMIntPredicate`
    Predicate {
        Eq = "eq",
        Ne = "ne",
        Ult = "ult",
        Ule = "ule",
        Ugt = "ugt",
        Uge = "uge",
        Slt = "slt",
        Sle = "sle",
        Sgt = "sgt",
        Sge = "sge",
    }
}

probed! {
    /// `LLVMValueKind`
    ValueKind {
        Argument = "i32 %i",
        Instruction = "i32 %instruction",
        Function = "ptr @function",
        GlobalAlias = "ptr @alias",
        GlobalVariable = "ptr @variable",
        ConstantExpr = "i64 ptrtoint (ptr @variable to i64)",
        ConstantArray = "[1 x ptr] [ptr @variable]",
        ConstantStruct = "{ptr} {ptr @variable}",
        ConstantAggregateZero = "{ptr} zeroinitializer",
        ConstantDataArray = "[2 x i8] c\"ab\"",
        ConstantInt = "i32 1",
        ConstantFP = "float 1.0",
        ConstantPointerNull = "ptr null",
        Undef = "i32 undef" | "i32 poison",
        InlineAsm = "ptr asm \"\", \"\"",
    }
}

probed! {
    /// `LLVMTypeKind`
    TypeKind {
        Integer = "i32",
        Half = "half",
        BFloat = "bfloat",
        Float = "float",
        Double = "double",
        Pointer = "ptr",
        Vector = "<2 x i32>",
    }
}

probed! {
    /// `LLVMMetadataKind`
    MetadataKind {
        Tuple = "!{}",
        Enumerator = "!DIEnumerator(name: \"a\", value: 1)",
        BasicType = "!DIBasicType(name: \"a\")",
        DerivedType = "!DIDerivedType(tag: DW_TAG_pointer_type, baseType: null)",
        CompositeType = "!DICompositeType(tag: DW_TAG_structure_type)",
        SubroutineType = "!DISubroutineType(types: null)",
        TemplateTypeParameter = "!DITemplateTypeParameter(type: null)",
    }
}

probed! {
    /// `LLVMLinkage`
    Linkage {
        External = "",
        /// Linked only where something refers to it.
        LinkOnceOdr = "linkonce_odr",
        /// Always linked, and preferred to a `LinkOnceOdr` twin.
        WeakOdr = "weak_odr",
        Internal = "internal",
        Private = "private",
    }
}

probed! {
    /// `LLVMCallConv`
    CallConv {
        C = "ccc",
        PtxKernel = "ptx_kernel",
    }
}

probed! {
    /// The bits of `LLVMFastMathFlags`
    FastMath {
        AllowReciprocal = "arcp",
        AllowContract = "contract",
        ApproxFunc = "afn",
    }
}

probed! {
    /// The bits of `LLVMGEPNoWrapFlags`
    GepFlag {
        NoSignedWrap = "nusw",
        NoUnsignedWrap = "nuw",
    }
}

/// The variant for each number.
pub(super) struct Codes<T>(Vec<T>);

impl<T: Copy + Default + PartialEq + std::fmt::Debug> Codes<T> {
    /// `define` writes the IR of the function `@sample` for a sample, and `read` gives its number.
    fn probe(
        context: &Context,
        samples: &[(T, &str)],
        define: impl Fn(&str) -> String,
        read: impl Fn(Value) -> u32,
    ) -> Result<Self> {
        let mut text = String::from(
            "@variable = global i8 0\n@alias = alias i8, ptr @variable\ndeclare void @function(...)\n",
        );
        for (number, (_, sample)) in samples.iter().enumerate() {
            _ = writeln!(text, "{}", define(sample).replace("@sample", &format!("@s{number}")));
        }
        let module: Module = context.parse(text.as_bytes())?;
        let mut variants = Vec::new();
        for (number, &(variant, _)) in samples.iter().enumerate() {
            let code = read(
                module
                    .function(&format!("s{number}"))
                    .ok_or_else(|| Error::environment("a sample was lost"))?,
            );
            variants.resize(variants.len().max(code as usize + 1), T::default());
            match std::mem::replace(&mut variants[code as usize], variant) {
                other if other == T::default() || other == variant => {}
                other => {
                    return Err(Error::environment(format!(
                        "it does not tell {variant:?} from {other:?}"
                    )));
                }
            }
        }
        Ok(Self(variants))
    }

    pub fn decode(&self, code: u32) -> T {
        if (code as usize) < self.0.len() { self.0[code as usize] } else { T::default() }
    }

    pub fn encode(&self, variant: T) -> u32 {
        self.0.iter().position(|&known| known == variant).expect("each variant has a sample") as u32
    }
}

pub(super) struct Enums {
    pub opcodes: Codes<Opcode>,
    pub predicates: Codes<Predicate>,
    pub values: Codes<ValueKind>,
    pub types: Codes<TypeKind>,
    pub metadata: Codes<MetadataKind>,
    pub linkages: Codes<Linkage>,
    pub conventions: Codes<CallConv>,
    pub fast_math: Codes<FastMath>,
    pub gep_flags: Codes<GepFlag>,
}

static ENUMS: OnceLock<Enums> = OnceLock::new();

pub(super) fn enums() -> &'static Enums {
    ENUMS.get().expect("LLVM is loaded")
}

pub(super) fn probe() -> Result<()> {
    let context = &Context::new();
    let body = |code: &str| {
        let parameters = "i1 %c, i32 %i, float %f, ptr %p, <2 x i32> %v, {i32} %s";
        format!("define void @sample({parameters}) {{\n{code}\nunreachable\nnext: ret void\n}}")
    };
    let first = |function: Value| function.instructions().next().expect("it has a body").0;
    let passed = |value: &str| match value.strip_prefix("ptr asm") {
        Some(assembly) => body(&format!("call void asm{assembly}()")),
        None => body(&format!("call void (...) @function({value})\n%instruction = freeze i32 %i")),
    };
    let operand = |function| -> Ref { api::GetOperand(first(function), 0) };
    let enums = Enums {
        opcodes: Codes::probe(context, Opcode::SAMPLES, body, |function| {
            api::GetInstructionOpcode(first(function))
        })?,
        predicates: Codes::probe(
            context,
            Predicate::SAMPLES,
            |predicate| body(&format!("icmp {predicate} i32 %i, %i")),
            |function| api::GetICmpPredicate(first(function)),
        )?,
        values: Codes::probe(context, ValueKind::SAMPLES, passed, |function| {
            api::GetValueKind(operand(function))
        })?,
        types: Codes::probe(
            context,
            TypeKind::SAMPLES,
            |ty| passed(&format!("{ty} poison")),
            |function| api::GetTypeKind(api::TypeOf(operand(function))),
        )?,
        metadata: Codes::probe(
            context,
            MetadataKind::SAMPLES,
            |node| passed(&format!("metadata {node}")),
            |function| api::GetMetadataKind(api::ValueAsMetadata(operand(function))),
        )?,
        linkages: Codes::probe(
            context,
            Linkage::SAMPLES,
            |linkage| format!("define {linkage} void @sample() {{ ret void }}"),
            |function| api::GetLinkage(function.0),
        )?,
        conventions: Codes::probe(
            context,
            CallConv::SAMPLES,
            |convention| format!("declare {convention} void @sample()"),
            |function| api::GetFunctionCallConv(function.0),
        )?,
        gep_flags: Codes::probe(
            context,
            GepFlag::SAMPLES,
            |flag| body(&format!("getelementptr {flag} i8, ptr %p, i32 %i")),
            |function| api::GEPGetNoWrapFlags(first(function)),
        )?,
        fast_math: Codes::probe(
            context,
            FastMath::SAMPLES,
            |flag| body(&format!("fadd {flag} float %f, %f")),
            |function| api::GetFastMathFlags(first(function)),
        )?,
    };
    ENUMS.get_or_init(|| enums);
    Ok(())
}
