//! Building, editing and building again.

use crate::project::{Project, repository};
use std::fs;
use std::process::Command;

/// A program that prints what `call` makes of the numbers 1 and 2.
pub fn program(items: &str, call: &str) -> String {
    format!(
        "use kernel_runtime::prelude::*;
        {items}
        fn main() -> Result<(), kernel_runtime::Error> {{
            let device = Device::auto()?;
            let mut data = device.upload(&[1.0_f32, 2.0])?;
            let call = {call};
            device.launch(Grid::new(1, 2), call)?;
            println!(\"{{:?}}\", data.to_vec()?);
            Ok(())
        }}"
    )
}

/// A kernel that replaces each element `x` by `expression`.
pub fn update(expression: &str) -> String {
    format!(
        "#[kernel] pub fn update(data: &[Slot<f32>]) {{
            let slot = &data[thread::global_index()];
            let x = slot.get();
            slot.set({expression});
        }}"
    )
}

#[test]
fn the_first_example_needs_only_the_runtime() {
    let project = Project::new("first", "");
    project
        .write("src/main.rs", &fs::read_to_string(repository().join("examples/first.rs")).unwrap());
    for (profile, line) in [("debug", "run"), ("release", "run --release")] {
        assert!(project.stdout(line, &[]).starts_with("[1.0, 1.0, 1.0, 1.0] on simulator"));
        assert!(project.ptx("first/saxpy").contains(".entry saxpy("));
        assert!(project.ptx("first/reverse_blocks_f32").contains("barrier.sync"));
        assert!(project.dir.join("dump/first/saxpy.sm_75.ll").exists());

        let libraries =
            Command::new("ldd").arg(project.target().join(profile).join("first")).output().unwrap();
        let libraries = String::from_utf8(libraries.stdout).unwrap();
        assert!(libraries.contains("libc."), "{libraries}");
        assert!(
            ["LLVM", "cuda", "nvrtc"].iter().all(|name| !libraries.contains(name)),
            "{libraries}"
        );
    }
}

#[test]
fn editing_a_helper_here_or_in_a_dependency_rebuilds_the_kernel() {
    let project = Project::new("edits", "far = { path = 'far', features = ['double'] }");
    project.write(
        "far/Cargo.toml",
        "[package]\nname = 'far'\nedition = '2021'\n[features]\ndouble = []",
    );
    project.write("far/build.rs", "fn main() { println!(\"cargo::rustc-env=ONE=1\"); }");
    project.write(
        "far/src/lib.rs",
        "static STEPS: [f32; 2] = [if cfg!(feature = \"double\") { 64.0 } else { 32.0 }, 0.0];
        pub fn step(x: f32) -> f32 { x + STEPS[env!(\"ONE\").len() - 1] }",
    );
    project.write("src/near.rs", "pub fn scale(x: f32) -> f32 { x * 3.0 }");
    let items = format!("mod near; {}", update("far::step(near::scale(x))"));
    project.write("src/main.rs", &program(&items, "update(&mut data)"));

    let has = |number| project.has("edits/update", number);
    for line in ["run", "run --release"] {
        assert_eq!(project.stdout(line, &[]), "[67.0, 70.0]\n");
        assert!(has(3.0) && has(64.0));
        project.edit("src/near.rs", "3.0", "5.0");
        project.edit("far/src/lib.rs", "64.0", "96.0");
        assert_eq!(project.stdout(line, &[]), "[101.0, 106.0]\n");
        assert!(has(5.0) && has(96.0) && !has(3.0) && !has(64.0));
        project.edit("src/near.rs", "5.0", "3.0");
        project.edit("far/src/lib.rs", "96.0", "64.0");
    }
}

#[test]
fn check_and_clippy_skip_the_device_step() {
    let project = Project::new("checked", "");
    project.write(
        "src/main.rs",
        &program(&update("vec![x; x as usize].iter().sum()"), "update(&mut data)"),
    );
    project.stdout("check", &[]);
    project.stdout("clippy", &[]);
    assert!(!project.dir.join("dump").exists());
    assert!(project.errors("build", &[]).contains("needs a heap"));
}

#[test]
fn a_crate_that_launches_a_generic_kernel_is_told_to_compile_it() {
    let project = Project::new("downstream", "library.path = 'library'");
    project.package("library", "library", "");
    project.write(
        "library/src/lib.rs",
        "use kernel_runtime::prelude::*;
        #[kernel] pub fn apply<T: Pod>(data: &[Slot<T>], f: impl Fn(T) -> T) {
            let slot = &data[thread::global_index()];
            slot.set(f(slot.get()));
        }",
    );
    project.write("src/main.rs", &program("", "library::apply(&mut data, |x| x * -3.0)"));
    assert!(project.errors("run", &[]).contains("kernel_runtime::compile_kernels!();"));
    project.edit("src/main.rs", "fn main", "kernel_runtime::compile_kernels!(); fn main");
    for line in ["run", "run --release"] {
        assert_eq!(project.stdout(line, &[]), "[-3.0, -6.0]\n");
        assert!(project.ptx("downstream/apply_f32_closure").contains("0fC0400000"));
    }
}

#[test]
fn every_kind_of_target_can_have_kernels() {
    let project = Project::new("targets", "[[bench]]\nname = 'in_bench'\nharness = false");
    let program = program(&update("x + 1.0"), "update(&mut data)");
    let asserting = program.replace("println!(\"{:?}\", ", "assert_eq!(vec![2.0, 3.0], ");
    let doctest: String = asserting.lines().map(|line| format!("//! {line}\n")).collect();
    let library = format!(
        "//! ```\n{doctest}//! ```\npub mod deep {{ use kernel_runtime::prelude::*; {} }}",
        update("x")
    );
    project.write("src/lib.rs", &library);
    project.write("examples/in_example.rs", &asserting);
    project.write("benches/in_bench.rs", &asserting);
    project.write("tests/in_test.rs", &asserting.replace("fn main", "#[test] fn runs"));

    assert_eq!(project.stdout("test", &[]).matches("1 passed").count(), 2);
    project.stdout("test --bench in_bench", &[]);
    project.stdout("run --example in_example", &[]);
    for target in ["targets", "in_example", "in_bench", "in_test"] {
        assert!(project.ptx(&format!("{target}/update")).contains(".entry update("));
    }
}

#[test]
#[cfg(unix)]
fn the_scripts_check_the_code_of_a_compile_fail_example() {
    let project = Project::new("codes", "");
    let example = |code| format!("//! ```compile_fail,{code}\n//! let x: u8 = true;\n//! ```\n");
    project.write("src/lib.rs", &(example("E0308") + &example("E0499")));
    let rustdoc = repository().join("scripts/rustdoc");
    let output = project.cargo("test --doc", &[("RUSTDOC", rustdoc.to_str().unwrap())]).stdout;
    assert!(output.contains("1 passed; 1 failed"), "{output}");
}

#[test]
fn a_strict_crate_may_rename_the_runtime() {
    let project = Project::new("strict", "");
    project.edit("Cargo.toml", "kernel-runtime.path", "gpu.package = 'kernel-runtime'\ngpu.path");
    project.edit("Cargo.toml", "2024", "2021");
    let items = update(
        "{ let tile = shared![f32; 2]; tile[x as usize - 1].set(x); block::sync(); tile[0].get() }",
    );
    let source = program(&items, "update(&mut data)").replace("kernel_runtime", "gpu");
    project.write("src/main.rs", &format!("#![forbid(unsafe_code)]\n#![deny(warnings)]\n{source}"));
    assert_eq!(project.stdout("run", &[]), "[1.0, 1.0]\n");
}

#[test]
fn a_debugger_stops_in_a_simulated_kernel() {
    let project = Project::new("debugged", "[profile.dev.package.debugged]\ndebug = true");
    project.write("src/main.rs", &program(&update("x + 1.0"), "update(&mut data)"));
    project.stdout("build", &[]);
    let mut gdb = Command::new("gdb");
    for step in ["break src/main.rs:5", "run", "continue", "print x"] {
        gdb.args(["-ex", step]);
    }
    gdb.args(["-batch", "-nx"]).arg(project.target().join("debug/debugged"));
    let Ok(output) = gdb.env("KERNEL_DEVICE", "sim").output() else {
        return kernel_tests::skip("gdb is not on PATH");
    };
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(text.contains("debugged::update") && text.contains("$1 = 2"), "{text}");
}

#[test]
fn the_simulated_index_is_right_past_32_bits() {
    let project = Project::new("huge", "");
    let items = "#[kernel] fn last(data: &[Slot<f32>]) {
        if thread::global_index() == 22_121_216 * 256 - 1 {
            data[0].set((grid::size() - (5 << 30)) as f32);
        }
    }";
    let source = program(items, "last(&mut data)").replace("new(1, 2)", "new(22_121_216, 256)");
    project.write("src/main.rs", &source);
    let output = project.stdout("run --release", &[("KERNEL_SIM_CHECKS", "off")]);
    assert_eq!(output, format!("{:?}\n", [(22_121_216_u64 * 256 - (5 << 30)) as f32, 2.0]));
}
