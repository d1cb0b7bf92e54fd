//! The crates as strangers get them, built in the ways that strangers build.
//!
//! Each test compiles the runtime afresh, so each tries many settings at once.
#![cfg(unix)]

use crate::project::{Project, repository};
use crate::workflow::{program, update};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

/// The lines that a program prints, which must succeed.
#[track_caller]
fn run(dir: &Path, program: &str, args: &[&str]) -> Vec<String> {
    let output = Command::new(program).current_dir(dir).args(args).output().unwrap();
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect()
}

/// A crate whose kernel needs the code of the standard library and of a registry's crates, and
/// panics with a formatted message if the program has an argument.
fn project(root: &Path, name: &str, more: &str) -> Project {
    let project = Project::within(root, name, &format!("libm = '0.2'\n{more}"));
    let kernel = update(
        r#"{
            assert!(x > 0.0, "x is {x:.1}");
            // An optimised `libm` has assembly inlined into these.
            let x = libm::hypotf(x, 0.0).min(libm::hypot(x.into(), 0.0) as f32);
            libm::scalbnf(x, 3) + kernel_runtime::f16::from_f64(x.into()).to_f64() as f32
        }"#,
    );
    let call = "{
        if std::env::args().len() > 1 { device.fill(&mut data, -4.0)?; }
        update(&mut data)
    }";
    project.write("src/main.rs", &program(&kernel, call));
    project
}

#[track_caller]
fn assert_works(project: &Project, line: &str, settings: &[(&str, &str)]) {
    assert_eq!(project.stdout(line, settings), "[9.0, 18.0]\n");
    let name = project.dir.file_name().unwrap().to_str().unwrap();
    let ptx = project.ptx(&format!("{name}/update"));
    assert!(ptx.contains(".entry update(") && !ptx.contains("__profc"), "{ptx}");
    let errors = project.errors(&format!("{line} -- fail"), settings);
    assert!(
        errors.contains("kernel `update` panicked") && errors.contains("x is -4.0"),
        "{errors}"
    );
}

/// Makes the project's `vendor` folder its only registry, and has it find the runtime by `source`.
fn vendor(project: &Project, source: &str) {
    project.stdout("vendor --respect-source-config", &[]);
    let replace = "source.crates-io.replace-with = 'vendor'\nsource.vendor.directory = 'vendor'";
    project.write(".cargo/config.toml", replace);
    project.edit("Cargo.toml", &Project::runtime(), source);
    fs::remove_file(project.dir.join("Cargo.lock")).unwrap();
}

#[test]
fn the_packages_build_vendored_and_read_only_with_lto_for_this_cpu_under_a_wrapper() {
    let root = tempfile::tempdir().unwrap();
    let (root, checkout) = (root.path(), repository());
    let libraries = ["kernel-algorithms"];
    let paths = libraries.map(|name| format!("{name}.path = {:?}", checkout.join(name))).join("\n");
    let project = project(root, "packaged", &format!("{paths}\n[profile.release]\nlto = true"));
    vendor(&project, "gpu = { package = 'kernel-runtime', version = '*' }");
    project.edit("Cargo.toml", &paths, &libraries.map(|name| format!("{name} = '*'")).join("\n"));
    project.edit("src/main.rs", "kernel_runtime", "gpu");
    let sum = "assert_eq!(kernel_algorithms::sum(&device, &data)?, 3.0); let call";
    project.edit("src/main.rs", "let call", sum);

    let package = "package --workspace --no-verify --allow-dirty --locked --offline --target-dir";
    let args: Vec<_> = package.split(' ').chain(root.to_str()).collect();
    run(checkout, env!("CARGO"), &args);
    for archive in run(root, "find", &["package", "-maxdepth", "1", "-name", "kernel-*.crate"]) {
        run(root, "tar", &["-xf", &archive, "-C", "user projects/packaged/vendor"]);
        let folder = Path::new("vendor").join(Path::new(&archive).file_stem().unwrap());
        project.write(&format!("{}/.cargo-checksum.json", folder.display()), r#"{"files":{}}"#);
    }
    for name in libraries.iter().chain(&[
        "kernel-array",
        "kernel-runtime",
        "kernel-macros",
        "kernel-compiler",
    ]) {
        let folder = project.dir.join(format!("vendor/{name}-{}", env!("CARGO_PKG_VERSION")));
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            let [packaged, ours] =
                [&*folder, checkout].map(|dir| fs::read(dir.join(file)).unwrap());
            assert!(packaged == ours, "{name} has another {file}");
        }
    }
    project.stdout("generate-lockfile", &[]);

    let wrapper = root.join("a wrapper");
    fs::write(&wrapper, "#!/bin/sh\necho \"$3\" >>\"$0.log\"\nexec \"$@\"\n").unwrap();
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
    let settings =
        [("RUSTC_WRAPPER", wrapper.to_str().unwrap()), ("RUSTFLAGS", "-C target-cpu=native")];

    // Permissions don't stop root, so the tree is also compared.
    fs::create_dir(project.dir.join("dump")).unwrap();
    let tree = |action: &[&str]| {
        run(&project.dir, "find", &[&[".", "-path", "./dump", "-prune", "-o"], action].concat())
    };
    tree(&["-exec", "chmod", "a-w", "{}", "+"]);
    let before = tree(&["-printf", "%p %T@\n"]);
    assert_works(&project, "run --release --frozen", &settings);
    assert!(tree(&["-printf", "%p %T@\n"]) == before, "the build wrote among the sources");
    tree(&["-exec", "chmod", "u+w", "{}", "+"]);
    assert!(fs::read_to_string(root.join("a wrapper.log")).unwrap().contains("packaged\n"));
}

#[test]
fn a_git_dependency_builds_with_thin_lto_coverage_and_aborting_panics() {
    let root = tempfile::tempdir().unwrap();
    let (root, checkout) = (root.path(), repository());
    let tree = format!("--work-tree={}", checkout.display());
    let identity = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"];
    run(root, "git", &["init", "--bare", "remote"]);
    for args in [&["add", "--all"][..], &["commit", "--no-verify", "--message=Snapshot"]] {
        run(root, "git", &[&["--git-dir=remote", &tree], &identity[..], args].concat());
    }

    let profile = "[profile.thin]\ninherits = 'dev'\nlto = 'thin'\npanic = 'abort'";
    let project = project(root, "cloned", profile);
    vendor(&project, &format!("kernel-runtime.git = 'file://{}/remote'", root.display()));
    let (home, counts) = (root.join("home"), root.join("counts/%m.profraw"));
    // Cargo clones nothing while offline. The vendored registry keeps it from the network.
    let settings = [
        ("CARGO_NET_OFFLINE", "false"),
        ("CARGO_HOME", home.to_str().unwrap()),
        ("RUSTFLAGS", "-C instrument-coverage"),
        ("LLVM_PROFILE_FILE", counts.to_str().unwrap()),
    ];
    project.stdout("build --profile thin", &settings);
    _ = fs::remove_dir_all(root.join("counts"));
    assert_works(&project, "run --profile thin", &settings);
    assert!(fs::read_dir(root.join("counts")).unwrap().next().is_some());
    let errors = project.errors("run --profile thin -- fail", &settings);
    assert!(errors.contains("under `panic = \"abort\"`"), "{errors}");
}

/// Builds with a toolchain of rustup's, unless it is the one that all the other tests use.
fn try_toolchain(toolchain: &str) {
    let version = |command: &mut Command| {
        let output = command.arg("--version").env("RUSTUP_AUTO_INSTALL", "0").output().ok()?;
        output.status.success().then_some(output.stdout)
    };
    let Some(theirs) = version(Command::new("rustup").args(["run", toolchain, "cargo"])) else {
        return kernel_tests::skip(&format!("rustup has no {toolchain}"));
    };
    let root = Path::new(env!("CARGO_TARGET_TMPDIR"));
    if version(&mut Command::new(env!("CARGO"))) == Some(theirs) {
        return assert_works(
            &project(root, &format!("same_{}", toolchain.replace('.', "_")), ""),
            "run",
            &[],
        );
    }
    let project = project(&root.join(toolchain), "other", "");
    assert_works(&project, "run", &[("RUSTUP_TOOLCHAIN", toolchain)]);
}

#[test]
fn the_installed_nightly_works() {
    try_toolchain("nightly");
}

#[test]
fn the_stated_oldest_rust_works() {
    try_toolchain(concat!(env!("CARGO_PKG_RUST_VERSION"), ".0"));
}
