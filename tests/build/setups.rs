//! A kernel calls a dependency's plain function, however cargo is run.
#![cfg(unix)]

use crate::project::{Project, files, is_installed, repository};
use crate::workflow::{program, update};
use std::fs;
use std::path::Path;
use std::process::Command;

/// Its kernel adds 32, or 64 if the dependency has the feature `double`, which `extra` turns on.
fn project(root: &Path, name: &str) -> Project {
    let far = format!("{name}_far");
    let more =
        format!("far = {{ path = 'far', package = '{far}' }}\n[features]\nextra = ['far/double']");
    let project = Project::within(root, name, &more);
    project.write(
        "far/Cargo.toml",
        &format!(
            "[package]\nname = '{far}'\nedition = '2021'\n[features]\ndouble = []\nunused = []"
        ),
    );
    project.write(
        "far/build.rs",
        "fn main() { println!(\"cargo::rustc-check-cfg=cfg(built)\\ncargo::rustc-cfg=built\"); }",
    );
    project.write(
        "far/src/lib.rs",
        "#[cfg(built)] #[inline(never)]
        pub fn step(x: f32) -> f32 { x + if cfg!(feature = \"double\") { 64.0 } else { 32.0 } }",
    );
    project.write("src/main.rs", &program(&update("far::step(x)"), "update(&mut data)"));
    project
}

fn shared(name: &str) -> Project {
    project(env!("CARGO_TARGET_TMPDIR").as_ref(), name)
}

/// Builds afresh, so that no command from an earlier build can serve.
#[track_caller]
fn assert_adds(project: &Project, step: f32, line: &str, settings: &[(&str, &str)]) {
    _ = fs::remove_dir_all(project.dir.join("dump"));
    project.edit("far/src/lib.rs", "pub fn", "pub  fn");
    project.edit("far/src/lib.rs", "pub  fn", "pub fn");
    project.stdout(line, settings);
    let name = project.dir.file_name().unwrap().to_str().unwrap();
    assert!(project.has(&format!("{name}/update"), step), "cargo {line}");
}

#[test]
fn flags_may_be_spelled_in_any_way() {
    let project = shared("spelled");
    project.write(".cargo/config.toml", "alias.go = 'r -qFfar/double'");
    // No guess would find a feature that only the command line turns on.
    assert_adds(&project, 64.0, "build -qF far/double", &[]);
    assert_adds(&project, 64.0, "run -rqFfar/double input --bin other", &[]);
    assert_adds(&project, 64.0, "--color never go", &[]);
    assert_adds(&project, 64.0, "test filter -j1 --features=far/double --no-fail-fast", &[]);
}

#[test]
fn install_and_a_cdylib_as_maturin_builds_it() {
    let project = shared("installed");
    assert_adds(&project, 64.0, "install --path . --debug --root root --features far/double", &[]);
    assert!(project.dir.join("root/bin/installed").exists());
    fs::rename(project.dir.join("src/main.rs"), project.dir.join("src/lib.rs")).unwrap();
    let line = "rustc --features far/double --message-format json-render-diagnostics \
                --manifest-path Cargo.toml --lib --crate-type cdylib -- -Cstrip=symbols";
    assert_adds(&project, 64.0, line, &[]);
}

#[test]
fn nextest() {
    if is_installed("cargo-nextest") {
        let project = shared("nextested");
        project.edit("src/main.rs", "fn main", "#[test] fn runs");
        assert_adds(&project, 64.0, "nextest run -F far/double", &[]);
    }
}

#[test]
fn sccache() {
    if !is_installed("sccache") {
        return;
    }
    let (project, scratch) = (shared("cached"), tempfile::tempdir().unwrap());
    // It caches only libraries, and only those that are not incremental.
    fs::rename(project.dir.join("src/main.rs"), project.dir.join("src/lib.rs")).unwrap();
    project.edit(
        "Cargo.toml",
        "debug = false",
        "debug = false\n[profile.dev.package.cached]\nincremental = false",
    );
    let [cache, socket] =
        ["cache", "socket"].map(|name| scratch.path().join(name).display().to_string());
    let settings = [
        ("RUSTC_WRAPPER", "sccache"),
        ("SCCACHE_DIR", &cache),
        ("SCCACHE_SERVER_UDS", &socket),
        ("SCCACHE_IDLE_TIMEOUT", "300"),
    ];
    let server = |action| {
        assert!(
            Command::new("sccache").arg(action).envs(settings).output().unwrap().status.success()
        )
    };
    server("--start-server");
    // A hit in its cache would leave no dump the second time.
    for _ in 0..2 {
        assert_adds(&project, 64.0, "build -F far/double", &settings);
    }
    server("--stop-server");
}

#[test]
fn a_hidden_command_is_guessed_or_else_recorded_by_the_wrapper() {
    let project = shared("hidden");
    // The alias is gone by the time that the kernel is compiled.
    project.edit(
        "far/build.rs",
        "println!",
        "_ = std::fs::remove_file(\"../.cargo/config.toml\"); println!",
    );
    let hidden = |flags: &str| {
        project.write(".cargo/config.toml", &format!("alias.hidden = 'build {flags}'"));
        "hidden"
    };
    assert_adds(&project, 32.0, hidden(""), &[]);
    assert_adds(&project, 64.0, hidden("-F extra"), &[]);

    project.edit("far/src/lib.rs", "64.0", "64.00");
    let errors = project.errors(hidden("-F far/double"), &[]);
    assert!(
        errors.contains("`hidden_far`") && errors.contains("RUSTC_WRAPPER=kernel-rustc-wrapper"),
        "{errors}"
    );

    let wrapper = project.dir.join("kernel-rustc-wrapper");
    let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
    rustc.arg(repository().join("kernel-compiler/recorder/main.rs")).arg("--edition=2024");
    assert!(rustc.arg("-o").arg(&wrapper).status().unwrap().success());
    assert_adds(
        &project,
        64.0,
        hidden("-F far/double"),
        &[("RUSTC_WRAPPER", wrapper.to_str().unwrap())],
    );
}

#[test]
fn a_dependency_that_fails_late_is_not_waited_for() {
    let project = shared("abandoned");
    fs::rename(project.dir.join("src/main.rs"), project.dir.join("src/lib.rs")).unwrap();
    // The assembler refuses this once the metadata is out, so there is never an rlib.
    project.edit(
        "far/src/lib.rs",
        "#[cfg(built)]",
        "std::arch::global_asm!(\"no such instruction\"); #[cfg(built)]",
    );
    let errors = project.errors("build --keep-going", &[]);
    assert!(errors.contains("could not compile `abandoned_far`"), "{errors}");
}

#[test]
fn a_program_may_use_cudarc_with_a_version_of_its_own() {
    let cudarc = "cudarc = { version = '0.19', default-features = false, features = ['cuda-11080', 'dynamic-loading'] }";
    let project =
        Project::new("with_cudarc", &format!("kernel-runtime.features = ['cudarc']\n{cudarc}"));
    project.write("src/main.rs", &program(&update("x"), "update(&mut data)"));
    project.stdout("check", &[]);
}

/// This compiles the runtime afresh, so it tries many things at once.
#[test]
fn a_renamed_rustc_with_no_locks_and_a_strange_nvcc_then_a_copy_then_damage() {
    let root = tempfile::tempdir().unwrap();
    let (old, new) = (root.path().join("old"), root.path().join("new"));
    let mut project = project(&old, "moved");
    project.edit("src/main.rs", "far::step(x)", "x.sin() * 3.0");

    let sysroot = Path::new(env!("CARGO")).ancestors().nth(2).unwrap();
    let tools = Project { dir: root.path().join("tools") };
    tools.script("bin/nvcc", "printf '\\n\\n\\nCuda compilation tools, release 13.5, V13.5.0\\n'");
    let rustc = tools.dir.join("bin/rustc-renamed");
    fs::copy(sysroot.join("bin/rustc"), &rustc).unwrap();
    std::os::unix::fs::symlink(sysroot.join("lib"), tools.dir.join("lib")).unwrap();
    // Cargo makes no lock files on NFS.
    let wrapper = tools.script(
        "wrapper",
        "rm -f \"$CARGO_TARGET_DIR\"/debug/.cargo*lock\nCARGO=${REPLAYER:-$CARGO} exec \"$@\"",
    );
    let path = format!("{}/bin:{}", tools.dir.display(), std::env::var("PATH").unwrap());
    let secret = "the-value-of-a-secret";
    let settings = [
        ("RUSTC", rustc.to_str().unwrap()),
        ("RUSTC_WRAPPER", &wrapper),
        ("PATH", &path),
        ("A_TOKEN", secret),
    ];

    // Our own maths needs no replay.
    assert_adds(&project, 3.0, "run", &[&settings[..], &[("REPLAYER", "false")]].concat());
    assert!(!project.ptx("moved/update").contains(".extern"));
    project.edit("src/main.rs", "x.sin()", "far::step(x.sin())");
    assert_adds(&project, 32.0, "run", &settings);

    assert!(Command::new("cp").arg("-a").args([&old, &new]).status().unwrap().success());
    fs::remove_dir_all(&old).unwrap();
    project.dir = new.join("user projects/moved");
    project.edit("src/main.rs", "x.sin()", "x.cos()");
    project.stdout("run", &settings);
    let whole = project.ptx("moved/update");
    assert!(project.has("moved/update", 32.0) && !whole.contains(".extern"));

    let kept = files(&project.target().join("debug/.kernels"));
    let recorded = files(&project.target().join("debug/deps")).into_iter();
    for file in recorded
        .filter(|file| file.extension().is_some_and(|it| it == "command"))
        .chain(kept.clone())
    {
        let is_large = fs::metadata(&file).unwrap().len() > 1 << 16;
        assert!(
            is_large || !String::from_utf8_lossy(&fs::read(&file).unwrap()).contains(secret),
            "{file:?}"
        );
    }
    for (number, file) in kept.iter().enumerate() {
        let mut bytes = fs::read(file).unwrap();
        let constant = bytes.windows(10).position(|window| window == b"0f42000000");
        match constant {
            Some(at) => bytes[at + 3] = b'3',
            None if number % 2 == 0 => bytes.fill(0),
            None => bytes.truncate(bytes.len() / 2),
        }
        fs::write(file, bytes).unwrap();
    }
    project.edit("src/main.rs", "{:?}", "{:.1?}");
    project.stdout("run", &settings);
    assert_eq!(project.ptx("moved/update"), whole);
}

#[test]
fn an_instance_that_only_a_dependencys_dead_code_has() {
    let project = Project::new("instances", "dead.path = 'dead'");
    project.write(
        "dead/Cargo.toml",
        "[package]\nname = 'dead'\nedition = '2021'\n[lib]\ndoctest = false",
    );
    // An optimised build finds this small enough to leave to its callers.
    project.write(
        "dead/src/lib.rs",
        "pub fn never(x: i16) { let on = [false, true]; if on[0] { assert_eq!(x, 1); } }",
    );
    let kernel = update("{ assert_eq!(x as i16 / 8, 0); x * 3.0 }");
    project.write("src/main.rs", &program(&kernel, "{ dead::never(1); update(&mut data) }"));
    assert_eq!(project.stdout("run", &[]), "[3.0, 6.0]\n");
}
