//! Building with CUDA C++, and for it.

use crate::project::Project;
use crate::settings::toolkit;
use std::fs;
use std::process::Command;

/// A module whose kernel calls one function, which `link` supplies.
fn calling(module: &str, link: &str, function: &str, arguments: &str) -> String {
    let name = function.split('(').next().unwrap();
    format!(
        "mod {module} {{ #[kernel_runtime::link_cuda({link})] unsafe extern \"C\" {{ fn {function}; }} \
         #[kernel_runtime::kernel] pub fn {module}() {{ unsafe {{ {name}({arguments}); }} }} }}\n"
    )
}

fn project(name: &str, modules: &[String]) -> Project {
    let project = Project::new(name, "");
    project.write("src/main.rs", &(modules.concat() + "fn main() {}"));
    project
}

#[track_caller]
fn has_all(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
}

#[test]
fn an_edit_of_cpp_or_of_its_headers_rebuilds_and_an_error_shows_its_line() {
    let link = r#""c u/f.cu", include = "../headers", option = " -DC=3 ""#;
    let project = project("edited_cpp", &[calling("call", link, "f() -> i32", "")]);
    let source = "\u{feff}#include \"a.h\"\r\nextern \"C\" __device__ int f() { return 1000 + A + C; } // \\";
    project.write("src/c u/f.cu", source);
    project.write("src/c u/a.h", "  #  include <deep/b.h>\n#define A B");
    project.write("headers/deep/b.h", "#pragma once\n#define B 20");

    let errors = project.errors("build", &[("KERNEL_NVRTC", " /no/such ")]);
    has_all(&errors, &["needs NVRTC", "`/no/such`", "pip install nvidia-cuda-nvrtc"]);
    if toolkit().is_none() {
        return;
    }
    let returns = |value| {
        project.stdout("build", &[]);
        has_all(&project.ptx("edited_cpp/call"), &[value]);
    };
    returns(" 1023;");
    project.edit("headers/deep/b.h", "20", "50");
    returns(" 1053;");
    project.edit("src/c u/f.cu", "1000", "oops");
    let failure =
        "CUDA error code=6(NVRTC_ERROR_COMPILATION) in nvrtcCompileProgram at src/main.rs:1";
    has_all(
        &project.errors("build", &[]),
        &[failure, "src/c u/f.cu(2): error: identifier \"oops\""],
    );
}

#[test]
fn a_librarys_cpp_is_linked_where_its_generic_kernel_is_launched() {
    if toolkit().is_none() {
        return;
    }
    let project = Project::new("downstream_cpp", "wrapper.path = 'wrapper'");
    project.package("wrapper", "wrapper", "");
    let library = calling("call", r#""f.cu", arch = 80"#, "f(x: u32)", "N");
    project.write(
        "wrapper/src/lib.rs",
        &format!("pub {}", library.replace("call()", "call<const N: u32>()")),
    );
    project.write("wrapper/src/f.cu", "#include \"body.h\"");
    project.write(
        "wrapper/src/body.h",
        "extern \"C\" __device__ void f(unsigned x) { printf(\"%d\", __reduce_add_sync(~0, x)); }",
    );
    project.write(
        "src/main.rs",
        "kernel_runtime::compile_kernels!(); fn main() { _ = wrapper::call::call::<7>(); }",
    );
    project.stdout("build", &[]);
    let ptx = fs::read_to_string(project.dir.join("dump/downstream_cpp/call_7.sm_80.ptx")).unwrap();
    has_all(&ptx, &["redux.sync", "vprintf"]);
}

#[test]
fn a_missing_symbol_or_a_wrong_signature_is_named() {
    if toolkit().is_none() {
        return;
    }
    let file = r#""f.cu""#;
    let modules = [
        calling("absent", file, "nowhere()", ""),
        calling("mangled", file, "plain(x: i32)", "1"),
        calling("count", file, "one(x: f32, y: f32)", "1.0, 2.0"),
        calling("class", file, "two(x: i32)", "1"),
        calling("pointee", r#""f.cu", numba"#, "three() -> f64", ""),
        calling("needy", file, "four()", ""),
        calling("host_object", r#"bytes = b"\x7fELF""#, "five()", ""),
        calling("archive", r#"bytes = b"!<arch>\0""#, "seven()", ""),
        calling("bad_lto", r#"bytes = b"\xedCN\x7f""#, "six()", ""),
    ];
    let project = project("unlinkable", &modules);
    let source = "__device__ void plain(int) {}
        extern \"C\" {
        __device__ void one(float) {}
        __device__ void two(float) {}
        __device__ int three(float& result) { return 0; }
        __device__ void elsewhere();
        __device__ void four() { elsewhere(); }
        }";
    project.write("src/f.cu", source);
    has_all(
        &project.errors("build", &[]),
        &[
            "kernel `absent` can't be linked: `nowhere` is not defined in src/f.cu; it is declared in Rust, at src/main.rs:1",
            "write `#[link_name = \"_Z5plaini\"]`",
            "(32-bit scalar, 32-bit scalar) -> nothing in Rust, at src/main.rs:3",
            "(32-bit scalar) -> nothing in src/f.cu",
            "`x` is an integer of 32 bits in Rust, at src/main.rs:4, but a float of 32 bits in src/f.cu",
            "`result` is a pointer to floats of 64 bits in Rust, at src/main.rs:5, but a pointer to floats of 32",
            "`elsewhere` is not defined in src/f.cu; it is declared in src/f.cu",
            "<the source at src/main.rs:7> is not a whole cubin",
            "<the source at src/main.rs:8> is not C++, PTX, LTO-IR, a cubin or a fatbin",
            "(NVJITLINK_ERROR_",
        ],
    );
}

#[test]
fn machine_code_is_linked_at_build_time_on_request() {
    let Some(home) = toolkit() else { return };
    let modules = [
        calling("whole", r#""f.cubin""#, "f(x: i32)", "1"),
        calling("fat", r#""f.fatbin""#, "f(x: i32)", "1"),
    ];
    let project = project("machine_code", &modules);
    let ptx =
        ".version 8.0\n.target sm_90\n.address_size 64\n.visible .func f(.param .b32 x) { ret; }";
    project.write("src/f.ptx", ptx);
    for (tool, line) in [
        ("ptxas", "-c -arch=sm_90 f.ptx -o f.cubin"),
        ("fatbinary", "--create=f.fatbin --device-c --image3=kind=elf,sm=90,file=f.cubin"),
    ] {
        let mut command = Command::new(format!("{home}/bin/{tool}"));
        assert!(
            command
                .args(line.split(' '))
                .current_dir(project.dir.join("src"))
                .status()
                .unwrap()
                .success()
        );
    }
    let settings = [("KERNEL_CUBIN", "sm_90")];
    project.stdout("build", &settings);

    project.edit("src/main.rs", "f(x: i32)", "f(x: i64)");
    project.edit(
        "src/main.rs",
        "cubin\")] unsafe extern \"C\" {",
        "cubin\")] unsafe extern \"C\" { #[link_name = \"g\"]",
    );
    let parts = [
        "`g` is not defined in src/f.cubin",
        "CUDA error code=",
        "in nvlink at src/main.rs:2",
        "doesn't match for 'f' in 'src/f.fatbin'",
    ];
    has_all(&project.errors("build", &settings), &parts);
}

#[test]
fn exports_are_written_where_the_build_says_and_only_when_they_change() {
    let export = "#[kernel_runtime::export_cuda] fn halve(x: f32) -> f32 { x / 2.0 }\n";
    let project = project("exporter", &[export.into()]);
    let build = || {
        project.stdout("build", &[("KERNEL_EXPORT", " for nvcc ")]);
        ["h", "ptx"].map(|extension| {
            let file = project.dir.join("for nvcc/exporter").with_extension(extension);
            (fs::read_to_string(&file).unwrap(), fs::metadata(file).unwrap().modified().unwrap())
        })
    };
    let [header, ptx] = build();
    has_all(&header.0, &["__device__ float halve(float x);"]);
    project.edit("src/main.rs", "2.0", "3.0");
    let [same, changed] = build();
    assert!(same == header && changed.0 != ptx.0);

    project.edit("src/main.rs", "fn main", &format!("mod again {{ {export} }} fn main"));
    has_all(&project.errors("build", &[]), &["`halve` is exported at both src/main.rs:"]);
}
