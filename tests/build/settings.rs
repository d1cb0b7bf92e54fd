//! The environment variables of a build.

use crate::project::Project;
use crate::workflow::{program, update};
use std::fs;

/// `scripts/test` installs a toolkit and names it in `CUDA_HOME`.
pub fn toolkit() -> Option<String> {
    let home = std::env::var("CUDA_HOME").ok();
    if home.is_none() {
        kernel_tests::skip("the rest needs CUDA_HOME");
    }
    home
}

/// A program that also prints its kernel's info.
fn project(name: &str) -> Project {
    let project = Project::new(name, "");
    let call = "update(&mut data); println!(\"{:?}\", device.kernel_info(&call)?.libdevice)";
    project.write("src/main.rs", &program(&update("x.exp2()"), call));
    project
}

#[test]
fn libdevice_is_found_forced_or_left_out() {
    let project = project("libdevice");
    assert_eq!(project.stdout("run", &[("KERNEL_LIBDEVICE", " None\r\n")]), "None\n[2.0, 4.0]\n");
    // The portable body has the same instruction as libdevice's, but as inline assembly.
    let is_portable = || project.ptx("libdevice/update").contains("begin inline asm\n\tex2.approx");
    assert!(is_portable());

    let errors = project.errors("run", &[("KERNEL_LIBDEVICE", "no/such/folder")]);
    assert!(errors.contains("KERNEL_LIBDEVICE is `no/such/folder`"), "{errors}");

    let Some(home) = toolkit() else { return };
    let file = format!("{home}/nvvm/libdevice/libdevice.10.bc");
    for value in ["", "REQUIRED", &home, &file] {
        let output = project.stdout("run", &[("KERNEL_LIBDEVICE", value)]);
        assert_eq!(output, format!("Some({file:?})\n[2.0, 4.0]\n"));
        assert!(!is_portable() && project.ptx("libdevice/update").contains("ex2.approx"));
    }
}

#[test]
fn machine_code_is_embedded_on_request() {
    let project = project("cubins");
    let errors = project.errors("build", &[("KERNEL_CUBIN", "sm_90 ampere")]);
    assert!(errors.contains("KERNEL_CUBIN has `ampere`"), "{errors}");
    if toolkit().is_none() {
        return;
    }
    let sections = |archs| {
        project.stdout("build", &[("KERNEL_CUBIN", archs)]);
        let program = fs::read(project.target().join("debug/cubins")).unwrap();
        // Only a cubin has this note, once.
        program.windows(9).filter(|bytes| bytes == b"-arch sm_").count()
    };
    assert_eq!((sections(""), sections("SM_80, 90")), (0, 2));
}

#[test]
fn two_builds_give_the_same_ptx() {
    let project = project("repeated");
    let build = || {
        project.stdout("build", &[]);
        let ptx = project.ptx("repeated/update");
        project.stdout("clean -p repeated", &[]);
        for entry in fs::read_dir(project.target().join("debug/.kernels")).unwrap().flatten() {
            if entry.file_name().to_string_lossy().starts_with("repeated-") {
                fs::remove_dir_all(entry.path()).unwrap();
            }
        }
        fs::remove_dir_all(project.dir.join("dump")).unwrap();
        ptx
    };
    assert_eq!(build(), build());
}

#[test]
fn an_older_libdevice_lacks_only_its_missing_functions() {
    let Some(home) = toolkit() else { return };
    let project = Project::new("older", "");
    let mut bytes = fs::read(format!("{home}/nvvm/libdevice/libdevice.10.bc")).unwrap();
    let name = b"__nv_fast_tanhf";
    while let Some(at) = bytes.windows(name.len()).position(|window| window == name) {
        bytes[at] = b'x';
    }
    let file = project.dir.join("libdevice.10.bc");
    fs::write(&file, bytes).unwrap();
    let exact = update("math::fast_tanhf(x) + x.exp2()");
    let fast =
        update("x.tanh()").replace("#[kernel] pub fn update", "#[kernel(fast_math)] pub fn fast");
    project.write("src/main.rs", &program(&(exact + &fast), "update(&mut data)"));
    project.stdout("build", &[("KERNEL_LIBDEVICE", file.to_str().unwrap())]);
    for kernel in ["older/update", "older/fast"] {
        let ptx = project.ptx(kernel);
        assert!(ptx.contains("tanh.approx") && !ptx.contains(".extern"), "{ptx}");
    }
}

#[test]
fn a_library_that_is_not_llvm_is_named() {
    let project = project("not_llvm");
    for (file, cause) in [("no/such.so", "can't be loaded"), ("libm.so.6", "does not export `LLVM")]
    {
        let errors = project.errors("build", &[("KERNEL_LLVM", file)]);
        assert!(
            errors.contains(&format!("KERNEL_LLVM is `{file}`")) && errors.contains(cause),
            "{errors}"
        );
    }
}

#[test]
fn only_the_variants_of_the_named_gpus_are_built() {
    let project = Project::new("archs", "");
    let body = "if arch::at_least::<90>() { x * 9.0 } else if arch::at_least::<80>() { x * 8.0 } else { x }";
    let items = format!("use kernel_runtime::arch; {}", update(body));
    project.write("src/main.rs", &program(&items, "update(&mut data)"));
    let mut outputs = Vec::new();
    for (archs, expected) in
        [("", "75 80 90"), ("sm_90", "90"), ("SM_86, 7.5", "75 80"), ("sim", "")]
    {
        _ = fs::remove_dir_all(project.dir.join("dump"));
        outputs.push(project.stdout("run", &[("KERNEL_ARCH", archs)]));
        let built =
            |arch: &&str| project.dir.join(format!("dump/archs/update.sm_{arch}.ptx")).exists();
        assert_eq!(
            Vec::from_iter(["75", "80", "90"].into_iter().filter(built)).join(" "),
            expected
        );
    }
    assert!(outputs.iter().all(|output| *output == outputs[0]), "the simulator gave {outputs:?}");
    assert!(project.errors("build", &[("KERNEL_ARCH", "h100")]).contains("KERNEL_ARCH has `h100`"));
}

#[test]
fn a_kernel_that_no_named_gpu_can_run_says_what_it_needs() {
    let project = Project::new("too_new", "");
    let kernel = update("{ kernel_runtime::arch::require::<120>(); x }");
    project.write("src/main.rs", &program(&kernel, "update(&mut data)"));
    let errors = project.errors("run", &[("KERNEL_ARCH", "sm_90")]);
    assert!(errors.contains("it needs sm_120 or later"), "{errors}");
}
