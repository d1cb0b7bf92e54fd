//! A user's crate, in a folder of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Every file under `dir`.
pub fn files(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// Whether `program` is on `PATH`. If not, the test is reported as skipped.
pub fn is_installed(program: &str) -> bool {
    let found = Command::new(program).arg("--version").output().is_ok();
    if !found {
        kernel_tests::skip(&format!("{program} is not on PATH"));
    }
    found
}

pub struct Project {
    pub dir: PathBuf,
}

pub struct Output {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// A crate whose only dependency is the runtime, unless `more` of its manifest adds some.
    pub fn new(name: &str, more: &str) -> Self {
        Self::within(Path::new(env!("CARGO_TARGET_TMPDIR")), name, more)
    }

    /// Like [`Self::new`], under `root`.
    pub fn within(root: &Path, name: &str, more: &str) -> Self {
        let project = Self { dir: root.join("user projects").join(name) };
        _ = fs::remove_dir_all(&project.dir);
        project.work_dirs(name).for_each(|dir| fs::remove_dir_all(dir).unwrap());
        project.package(".", name, &format!("{more}\n[workspace]\n[profile.dev]\ndebug = false"));
        // The same versions as the repository's, which are already downloaded.
        fs::copy(repository().join("Cargo.lock"), project.dir.join("Cargo.lock")).unwrap();
        project
    }

    /// The line of the manifest that names the runtime.
    pub fn runtime() -> String {
        format!("kernel-runtime.path = {:?}", repository().join("kernel-runtime"))
    }

    pub fn package(&self, dir: &str, name: &str, more: &str) {
        let head = format!("[package]\nname = '{name}'\nedition = '2024'");
        let manifest = format!("{head}\n[dependencies]\n{}\n{more}", Self::runtime());
        self.write(&format!("{dir}/Cargo.toml"), &manifest);
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.dir.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn edit(&self, file: &str, from: &str, to: &str) {
        let text = fs::read_to_string(self.dir.join(file)).unwrap();
        assert!(text.contains(from), "{file} has no `{from}`");
        self.write(file, &text.replace(from, to));
    }

    /// All the projects under one root share this, so that the runtime is built once for each profile.
    pub fn target(&self) -> PathBuf {
        self.dir.with_file_name("target")
    }

    /// The compiler's folders for the dev builds of the crate `name`.
    pub fn work_dirs(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let units =
            fs::read_dir(self.target().join("debug/.kernels")).into_iter().flatten().flatten();
        let prefix = format!("{name}-");
        units
            .filter(move |unit| unit.file_name().to_string_lossy().starts_with(&prefix))
            .map(|unit| unit.path())
    }

    /// Runs cargo as on a machine with no toolkit, unless `settings` say otherwise.
    pub fn cargo(&self, line: &str, settings: &[(&str, &str)]) -> Output {
        let mut cargo = Command::new(env!("CARGO"));
        if let Some((_, toolchain)) = settings.iter().find(|(name, _)| *name == "RUSTUP_TOOLCHAIN")
        {
            cargo = Command::new("rustup");
            cargo.args(["run", toolchain, "cargo"]);
        }
        cargo.env("CARGO_TERM_QUIET", "true").args(line.split(' ')).current_dir(&self.dir);
        cargo.env("CARGO_NET_OFFLINE", "true");
        cargo.env("CARGO_TARGET_DIR", self.target()).env("CARGO_TERM_COLOR", "never");
        cargo.env("KERNEL_DUMP", self.dir.join("dump")).env("KERNEL_DEVICE", "sim");
        cargo.env("KERNEL_LIBDEVICE", "none").env_remove("KERNEL_CUBIN").env_remove("KERNEL_ARCH");
        cargo.env_remove("CARGO_INCREMENTAL");
        let output = cargo.envs(settings.iter().copied()).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Output { succeeded: output.status.success(), stdout, stderr }
    }

    /// What a cargo command that must succeed prints.
    #[track_caller]
    pub fn stdout(&self, line: &str, settings: &[(&str, &str)]) -> String {
        let Output { succeeded, stdout, stderr } = self.cargo(line, settings);
        assert!(succeeded, "cargo {line}:\n{stdout}{stderr}");
        stdout
    }

    /// The errors of a cargo command that must fail.
    #[track_caller]
    pub fn errors(&self, line: &str, settings: &[(&str, &str)]) -> String {
        let Output { succeeded, stdout, stderr } = self.cargo(line, settings);
        assert!(!succeeded, "cargo {line} succeeded:\n{stdout}{stderr}");
        stderr
    }

    /// Whether the dumped PTX of `CRATE/KERNEL` has this constant.
    #[track_caller]
    pub fn has(&self, kernel: &str, number: f32) -> bool {
        self.ptx(kernel).contains(&format!("0f{:08X}", number.to_bits()))
    }

    /// Writes an executable shell script, and gives its path.
    #[cfg(unix)]
    pub fn script(&self, file: &str, body: &str) -> String {
        self.write(file, &format!("#!/bin/sh\n{body}\n"));
        let path = self.dir.join(file);
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        path.to_str().unwrap().into()
    }

    /// The dumped PTX of `CRATE/KERNEL`.
    #[track_caller]
    pub fn ptx(&self, kernel: &str) -> String {
        fs::read_to_string(self.dir.join(format!("dump/{kernel}.sm_75.ptx"))).unwrap()
    }
}
