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
    assert!(!project.ptx("libdevice/update").contains("ex2.approx"));

    let errors = project.errors("run", &[("KERNEL_LIBDEVICE", "no/such/folder")]);
    assert!(errors.contains("KERNEL_LIBDEVICE is `no/such/folder`"), "{errors}");

    let Some(home) = toolkit() else { return };
    let file = format!("{home}/nvvm/libdevice/libdevice.10.bc");
    for value in ["", "REQUIRED", &home, &file] {
        let output = project.stdout("run", &[("KERNEL_LIBDEVICE", value)]);
        assert_eq!(output, format!("Some({file:?})\n[2.0, 4.0]\n"));
        assert!(project.ptx("libdevice/update").contains("ex2.approx"));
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
