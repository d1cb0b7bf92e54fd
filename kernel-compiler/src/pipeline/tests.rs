//! Small programs in LLVM IR go through every phase. The simulator runs the host's code, so without
//! a GPU only these show that a pass has done its work.

use super::{Compiled, Settings, compile};
use crate::codegen::llvm_bugs;
use crate::error::Declared;
use crate::ir::declaration::Declaration;
use crate::ir::entry::Entry;
use crate::llvm::{self, Context, Machine};
use crate::passes::lower::maths;
use crate::settings::setting;
use kernel_image::contract::abi::Options;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// `KERNEL_LLVM`, or else the library of the `rustc` on the path.
pub static LLVM: LazyLock<()> = LazyLock::new(|| {
    let file = setting("KERNEL_LLVM").map(PathBuf::from).or_else(|| {
        let sysroot = Command::new("rustc").arg("--print=sysroot").output().ok()?.stdout;
        let files = Path::new(str::from_utf8(&sysroot).ok()?.trim()).join("lib").read_dir().ok()?;
        let libraries =
            files.flatten().filter(|it| it.file_name().to_string_lossy().starts_with("libLLVM"));
        // The smaller one is a linker script.
        Some(libraries.max_by_key(|it| it.metadata().map_or(0, |it| it.len()))?.path())
    });
    assert!(
        file.is_some() && llvm::load(file.as_deref()).is_ok(),
        "set KERNEL_LLVM to a shared library of LLVM"
    );
});

/// `body` has the pointers `%p` and `%q`, and the 64-bit integers `%a`, `%b` and `%n`.
pub fn try_kernel(items: &str, body: &str, arch: u32) -> Result<Compiled, String> {
    LazyLock::force(&LLVM);
    let arguments = ["ptr %p", "ptr %q", "i64 %a", "i64 %b", "i64 %n"].into_iter().enumerate();
    let loads = arguments.filter_map(|(at, it)| Some((at, it.split_once(' ')?))).map(|(at, (ty, name))| {
        format!("%at{at} = getelementptr i64, ptr %arguments, i64 {at}\n{name} = load {ty}, ptr %at{at}, align 8\n")
    });
    let text = format!(
        "declare void @kernel.bounds(i64, i64, ptr) noreturn cold nounwind
        {items}
        define void @body(ptr %arguments) !dbg !2 {{\nstart:\n{}{body}\n}}
        !llvm.dbg.cu = !{{!0}}
        !llvm.module.flags = !{{!5}}
        !0 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !1, emissionKind: LineTablesOnly)
        !1 = !DIFile(filename: \"lib.rs\", directory: \"\")
        !2 = distinct !DISubprogram(name: \"body\", file: !1, type: !DISubroutineType(types: !{{}}), unit: !0, spFlags: DISPFlagDefinition)
        !3 = !DILocation(line: 3, scope: !2)
        !5 = !{{i32 2, !\"Debug Info Version\", i32 3}}",
        String::from_iter(loads)
    );
    let context = Context::new();
    let module = context.parse(text.as_bytes()).unwrap();
    Machine::base().unwrap().set_target(&module);
    module.verify().unwrap();
    let entry = Entry {
        key: [0; 2],
        symbol: "body".into(),
        type_name: String::new(),
        size: 40,
        align: 8,
        argument_errors: Vec::new(),
    };
    let declared =
        Declared { name: "body".into(), file: "lib.rs".into(), line: 1, unit: String::new() };
    let settings = Settings {
        libdevice: None,
        portable: None,
        unresolved: Default::default(),
        gpus: None,
        sources: Default::default(),
        keep_ir: true,
    };
    let declaration = Declaration { declared, options: Options { arch, ..Options::NONE } };
    compile(&entry, &declaration, module.text().as_bytes(), &settings)
        .map_err(|errors| errors[0].message.clone())
}

pub fn kernel(items: &str, body: &str) -> Compiled {
    try_kernel(items, body, 0).unwrap_or_else(|error| panic!("{error}"))
}

pub fn ptx(items: &str, body: &str) -> String {
    kernel(items, body).instance.variants.remove(0).ptx
}

#[track_caller]
pub fn assert_in_order(text: &str, parts: &[&str]) {
    let rest = parts.iter().try_fold(text, |rest, part| Some(rest.split_once(part)?.1));
    assert!(rest.is_some(), "{parts:?} are not in this order in\n{text}");
}

/// Goes on in the block `next` if `index` is below `%n`.
pub fn check(index: &str, next: &str) -> String {
    format!(
        "%{next}.ok = icmp ult i64 {index}, %n
        br i1 %{next}.ok, label %{next}, label %{next}.fails
        {next}.fails:
        call void @kernel.bounds(i64 {index}, i64 %n, ptr null), !dbg !3
        unreachable
        {next}:"
    )
}

pub fn assembly(text: &str) -> String {
    format!("call void asm sideeffect \"{text}\", \"~{{memory}}\"() convergent")
}

#[test]
fn two_checks_become_one_branch_ahead_of_both_loads() {
    let body = |second_index| {
        format!(
            "{}
            %from = getelementptr i64, ptr %p, i64 %a
            %x = load i64, ptr %from, align 8
            {}
            %also = getelementptr i64, ptr %p, i64 {second_index}
            %y = load i64, ptr %also, align 8
            %sum = add i64 %x, %y
            store i64 %sum, ptr %q
            ret void",
            check("%a", "first"),
            check(second_index, "second")
        )
    };
    let loads_are_together = |code: &str| {
        let mut blocks = code.split("bra");
        blocks.any(|block| {
            block.matches("ld.global.b64").count() + block.matches("ld.b64").count() == 2
        })
    };
    let code = ptx("", &body("%b"));
    assert!(code.contains("or.pred") && loads_are_together(&code), "{code}");
    // A check of a loaded index can't come before that load.
    assert!(!loads_are_together(&ptx("", &body("%x"))));
}

#[test]
fn a_merged_check_that_fails_still_does_the_writes_before_it() {
    let body = format!(
        "{}\nstore i32 1234, ptr %p\n{}\nstore i32 5678, ptr %q\nret void",
        check("%a", "first"),
        check("%b", "second")
    );
    let ir = &kernel("", &body).ir[0];
    assert_eq!(
        ["store i32 1234", "store i32 5678"].map(|it| ir.matches(it).count()),
        [2, 1],
        "{ir}"
    );
}

#[test]
fn the_guard_lets_a_load_go_first_but_no_store() {
    let code = ptx("", "%x = load i32, ptr %p\nstore i32 %x, ptr %q\nret void");
    assert_in_order(&code, &["ld.global.nc.u32", "\tld.", "@%failed exit", "\tst."]);
    let chase =
        ptx("", "%r = load ptr, ptr %p\n%x = load i8, ptr %r\nstore i8 %x, ptr %q\nret void");
    assert_in_order(&chase, &["@%failed exit", "ld.b8"]);
}

#[test]
fn the_copies_of_an_aligned_instruction_are_joined() {
    let helper = format!(
        "define internal void @meet() convergent {{\n{}\nret void\n}}",
        assembly("barrier.sync.aligned 7;")
    );
    let arm = |name, value| {
        format!(
            "{name}:\nstore volatile i32 {value}, ptr %p\ncall void @meet(), !dbg !3\nstore volatile i64 {value}, ptr %q\nret void"
        )
    };
    let body = format!(
        "%c = icmp eq i64 %a, 0\nbr i1 %c, label %one, label %two\n{}\n{}",
        arm("one", 1),
        arm("two", 2)
    );
    assert_eq!(ptx(&helper, &body).matches("barrier.sync.aligned 7").count(), 1);
}

#[test]
fn a_loop_is_unrolled_as_often_as_it_asks() {
    let items = "declare void @kernel.operation(ptr, i64, ...)\n@spec = private constant [6 x i8] c\"unroll\"";
    let body = "br label %again
        again:
        %i = phi i64 [0, %start], [%next, %again]
        call void (ptr, i64, ...) @kernel.operation(ptr @spec, i64 6, i32 5), !dbg !3
        store volatile i64 %i, ptr %p, align 8
        %next = add nuw i64 %i, 1
        %more = icmp ult i64 %next, 1000
        br i1 %more, label %again, label %end
        end:
        ret void";
    assert_eq!(ptx(items, body).matches("st.volatile").count(), 5);
}

#[test]
fn each_exit_runs_the_exit_protocol_and_only_needed_liveness_barriers_stay() {
    let liveness_barrier =
        |number| assembly(&format!("/* liveness barrier */ mbarrier.inval.b64 [{number}]; exit;"));
    let steps = [
        liveness_barrier(8),
        check("%a", "checked"),
        liveness_barrier(16),
        assembly("wgmma.mma_async;"),
        liveness_barrier(24),
        assembly("/* mbarrier wait */ exit;"),
        "ret void".into(),
    ];
    let code = try_kernel("", &steps.join("\n"), 90).unwrap().instance.variants.remove(0).ptx;
    assert_eq!(
        ["[8]", "[16]", "[24]"].map(|it| code.contains(&format!("inval.b64 {it}"))),
        [false, true, false]
    );
    assert_in_order(
        &code,
        &[
            "griddepcontrol.wait",
            "/* mbarrier wait */",
            "wgmma.wait_group",
            "[kernel_exit_state], 65537",
        ],
    );
    assert!(code.contains("[kernel_exit_state], 1;") && !code.contains("kernel.leave"), "{code}");
}

#[test]
fn only_a_kernel_that_recurses_checks_its_stack() {
    let function = |callee| {
        format!(
            "declare i64 @llvm.bswap.i64(i64)
            define internal i64 @walk(i64 %k) noinline {{
            %leaf = icmp eq i64 %k, 0
            br i1 %leaf, label %end, label %on
            on:
            %half = lshr i64 %k, 1
            %below = call i64 @{callee}(i64 %half)
            %result = udiv i64 %k, %below
            ret i64 %result
            end:
            ret i64 1\n}}"
        )
    };
    let body = "%x = call i64 @walk(i64 %a), !dbg !3\nstore i64 %x, ptr %p\nret void";
    let recursive = kernel(&function("walk"), body).instance.variants.remove(0);
    assert_eq!(recursive.ptx.matches("stacksave").count(), 2);
    assert!(recursive.stack.is_some_and(|stack| stack.frame > 0 && stack.margin > stack.frame));
    let flat = kernel(&function("llvm.bswap.i64"), body).instance.variants.remove(0);
    assert!(flat.stack.is_none() && !flat.ptx.contains("stacksave"));
}

#[test]
fn a_frame_past_the_limit_is_an_error() {
    let body = "%big = alloca [600000 x i8]\nstore volatile ptr %big, ptr %p\nret void";
    assert!(try_kernel("", body, 0).err().unwrap().contains("600000 bytes of local variables"));
}

#[test]
fn an_atomic_is_plain_only_on_local_memory() {
    let body = |base| {
        format!(
            "%cells = alloca [4 x i32]
            store volatile ptr %cells, ptr %q
            %cell = getelementptr i32, ptr {base}, i64 %a
            %pair = cmpxchg ptr %cell, i32 1, i32 2 monotonic monotonic
            %old = atomicrmw add ptr %cell, i32 1 monotonic
            store i32 %old, ptr %q
            ret void"
        )
    };
    assert!(!ptx("", &body("%cells")).contains("atom."));
    assert_eq!(ptx("", &body("%p")).matches("atom.").count(), 2);
}

#[test]
fn statics_on_a_cycle_are_declared_ahead() {
    let items = "@even = internal constant {ptr, i64} {ptr @odd, i64 1}\n@odd = internal constant {ptr, i64} {ptr @even, i64 2}";
    let code = ptx(items, "store volatile ptr @even, ptr %p\nret void");
    assert_in_order(
        &code,
        &[".extern", ".extern", ".visible .global", "generic(cyclic_", ".visible .global"],
    );
}

#[test]
fn a_shift_by_a_wide_count_keeps_its_guard() {
    let body = "%small = icmp ult i64 %b, 64
        %shifted = shl i64 %a, %b
        %x = select i1 %small, i64 %shifted, i64 0
        store i64 %x, ptr %p
        ret void";
    assert_in_order(&ptx("", body), &["setp.lt.u64", "selp.b64"]);
}

#[test]
fn a_widened_top_bit_is_no_multiplication_by_a_negative_number() {
    let body = "%x = load i32, ptr %q
        %sign = call i32 @llvm.scmp.i32.i32(i32 %x, i32 0)
        %low = call i32 @llvm.smin.i32(i32 %sign, i32 0)
        %top = shl nsw i32 %low, 31
        %wide = sext i32 %top to i64
        store i64 %wide, ptr %p
        ret void";
    let code = ptx("", body);
    assert!(code.contains("shl.b32") && !code.contains("mul.wide.s32"), "{code}");
}

#[test]
fn a_choice_of_two_loads_reads_no_address_that_poison_chose() {
    LazyLock::force(&LLVM);
    let text = "define i32 @f(i1 %c, ptr %p, ptr %q) {
        %x = load i32, ptr %p\n%y = load i32, ptr %q\n%z = select i1 %c, i32 %x, i32 %y\nret i32 %z\n}";
    let context = Context::new();
    let module = context.parse(text.as_bytes()).unwrap();
    llvm_bugs::avoid(&module);
    assert_eq!(module.text().contains("freeze i1 %c"), llvm::version()[0] < 23);
}

#[test]
fn a_chosen_nan_is_not_taken_for_a_roots_own() {
    let body = "%x = load float, ptr %p
        %root = call float @llvm.sqrt.f32(float %x)
        %negative = fcmp ult float %x, 0.0
        %y = select i1 %negative, float 0x7FF8000000000000, float %root
        store float %y, ptr %q
        ret void";
    assert_in_order(&ptx("", body), &[&f32::NAN.to_bits().to_string(), "selp."]);
}

#[test]
fn a_choice_between_zeros_is_no_minimum() {
    let code = |limit| {
        let choose = format!(
            "%below = fcmp olt float %x, {limit}\n%y = select i1 %below, float %x, float {limit}"
        );
        ptx(
            "",
            &format!(
                "%x = load float, ptr %p, !noundef !{{}}\n{choose}\nstore float %y, ptr %q\nret void"
            ),
        )
    };
    assert!(!code("0.0").contains("min.") && code("2.0").contains("min.f32"));
}

#[test]
fn a_limit_keeps_the_sum_that_makes_a_zero_positive() {
    let body = "%x = load float, ptr %p, !noundef !{}
        %sum = fadd float %x, 0.0
        %above = fcmp oge float %sum, -2.0
        %y = select i1 %above, float %sum, float -2.0
        store float %y, ptr %q
        ret void";
    assert_in_order(&ptx("", body), &["add.rn.f32", "max.f32"]);
}

#[test]
fn only_fast_maths_flushes_subnormals() {
    LazyLock::force(&LLVM);
    for fast_math in [false, true] {
        let text = "define float @f(float %x) {\n%y = fadd float %x, 1.0\nret float %y\n}";
        let (context, machine) = (Context::new(), Machine::base().unwrap());
        let module = context.parse(text.as_bytes()).unwrap();
        machine.set_target(&module);
        maths::denormals::set(&module, &Options { fast_math, ..Options::default() }).unwrap();
        let code = machine.emit(&module).unwrap();
        assert_eq!(code.contains(".ftz"), fast_math, "{code}");
    }
}

/// LLVM 23 would make this a masked remainder of a vector, for which it can't generate code.
#[test]
fn loops_over_narrow_integers_are_not_vectorised() {
    let body = "%d = load i16, ptr %q
        %is_zero = icmp eq i16 %d, 0
        %count = trunc i64 %n to i32
        br label %head
        head:
        %i = phi i32 [0, %start], [%next, %latch]
        br i1 %is_zero, label %latch, label %divide
        divide:
        %x = trunc i32 %i to i16
        %rest = urem i16 %x, %d
        br label %latch
        latch:
        %last = phi i16 [7, %head], [%rest, %divide]
        %next = add nuw i32 %i, 1
        %more = icmp ult i32 %next, %count
        br i1 %more, label %head, label %end
        end:
        store i16 %last, ptr %p
        ret void";
    let compiled = try_kernel("", body, 0).unwrap();
    let ir = format!("{:?}", compiled.ir);
    assert!(ir.contains("urem i16") && !ir.contains(" x i16>"), "{ir}");
}

#[test]
fn a_float_becomes_an_integer_in_one_conversion() {
    let code = |from, to| {
        let convert = format!("%y = call {to} @llvm.fptosi.sat({from} %x)");
        ptx("", &format!("%x = load {from}, ptr %p\n{convert}\nstore {to} %y, ptr %q\nret void"))
    };
    assert!(!code("float", "i32").contains("selp"));
    assert_in_order(&code("double", "i64"), &["setp.nan.f64", "cvt.rzi.s64.f64", "selp.b64"]);
}

#[test]
fn narrow_indices_that_are_far_apart_stay_two_loads() {
    for (ty, by) in [("i8", 64), ("i16", 1 << 14), ("i32", 1 << 30)] {
        let body = format!(
            "%k = load {ty}, ptr %q
            %far = add nuw {ty} %k, {by}
            %i = zext {ty} %k to i64
            %j = zext {ty} %far to i64
            %here = getelementptr i32, ptr %p, i64 %i
            %there = getelementptr i32, ptr %p, i64 %j
            %x = load i32, ptr %here, align 4
            %y = load i32, ptr %there, align 4
            %z = sub i32 %x, %y
            store i32 %z, ptr %q
            ret void"
        );
        let code = ptx("", &body);
        assert!(code.contains("sub.s32"), "{code}");
    }
}

#[test]
fn a_stored_negation_changes_only_the_sign_bit() {
    let code =
        ptx("", "%x = load float, ptr %p\n%y = fneg float %x\nstore float %y, ptr %q\nret void");
    assert!(code.contains("xor.b32") && !code.contains("neg.f32"), "{code}");
}

#[test]
fn no_undefined_symbol_of_ours_reaches_the_ptx() {
    let error =
        try_kernel("declare void @kernel.lost()", "call void @kernel.lost()\nret void", 0).err();
    assert!(error.unwrap().contains("kernel.lost"));
}
