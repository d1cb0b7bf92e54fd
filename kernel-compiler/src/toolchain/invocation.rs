//! One command line of rustc, and the changed one that gives the crate's bitcode.

use super::library::Library;
use super::record;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// Our own crates, whose macros expand the same in every run.
const PROJECT_CRATES: [&str; 6] = [
    "kernel_algorithms",
    "kernel_array",
    "kernel_image",
    "kernel_macros",
    "kernel_python",
    "kernel_runtime",
];

/// The compiler's folder among cargo's files. The dot keeps it apart from any program's name.
const WORK: &str = ".kernels";

/// The flags that take a value, each with its other spelling.
const VALUED: [(&str, &str); 15] = [
    ("-C", "--codegen"),
    ("-o", "-o"),
    ("-L", "-L"),
    ("--cap-lints", "--cap-lints"),
    ("--cfg", "--cfg"),
    ("--color", "--color"),
    ("--crate-name", "--crate-name"),
    ("--crate-type", "--crate-type"),
    ("--emit", "--emit"),
    ("--error-format", "--error-format"),
    ("--extern", "--extern"),
    ("--json", "--json"),
    ("--out-dir", "--out-dir"),
    ("--sysroot", "--sysroot"),
    ("--target", "--target"),
];

const DROPPED_FLAGS: [&str; 9] =
    ["--out-dir", "-o", "--emit", "--json", "--error-format", "--color", "--cap-lints", "-O", "-g"];

/// Codegen options that change no cfg, layout or symbol, by their prefix.
const DROPPED_OPTIONS: [&str; 13] = [
    "incremental",
    "opt-level",
    "strip",
    "lto",
    "linker-plugin-lto",
    "instrument-coverage",
    "profile-",
    "debuginfo",
    "split-debuginfo",
    "codegen-units",
    "debug-assertions",
    "embed-bitcode",
    "save-temps",
];

/// The ways to say no to a codegen option.
const OFF: [&str; 5] = ["n", "no", "off", "false", "0"];

/// The arguments of a run of rustc.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invocation {
    /// Each flag, with its value if it is one of [`VALUED`]. Other words pass through as flags.
    args: Vec<(String, Option<String>)>,
    /// Whether its bitcode is to be made at its own level of optimisation.
    pub(crate) keeps_opt_level: bool,
}

impl Invocation {
    /// That of the process that is expanding a macro.
    pub fn current() -> Self {
        Self::parse(record::arguments())
    }

    pub(crate) fn parse(words: impl IntoIterator<Item = String>) -> Self {
        let mut words = words.into_iter();
        let mut args = Vec::new();
        while let Some(word) = words.next() {
            let valued = VALUED.iter().find_map(|&(flag, other)| {
                let value = if word == flag || word == other {
                    words.next()?
                } else {
                    let long = word.strip_prefix(other).and_then(|rest| rest.strip_prefix('='));
                    let short = word.strip_prefix(flag).filter(|_| flag.len() == 2);
                    long.or(short)?.to_owned()
                };
                Some((flag.to_owned(), Some(value)))
            });
            args.push(valued.unwrap_or((word, None)));
        }
        Self { args, keeps_opt_level: false }
    }

    pub(crate) fn words(&self) -> Vec<String> {
        self.args
            .iter()
            .flat_map(|(flag, value)| std::iter::once(flag).chain(value))
            .cloned()
            .collect()
    }

    pub(crate) fn words_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.args.iter_mut().flat_map(|(flag, value)| std::iter::once(flag).chain(value))
    }

    pub(crate) fn values(&self, flag: &str) -> impl Iterator<Item = &str> {
        self.args.iter().filter(move |arg| arg.0 == flag).filter_map(|arg| arg.1.as_deref())
    }

    fn has(&self, flag: &str) -> bool {
        self.args.iter().any(|arg| arg.0 == flag)
    }

    /// The last value of a `-C` option. One without a value gives `yes`.
    fn option(&self, name: &str) -> Option<&str> {
        let options = self.values("-C").map(split_option);
        options.filter(|option| option.0 == name).map(|option| option.1).last()
    }

    /// Whether this run makes code, unlike `cargo check`. rust-analyzer's server has no dependencies.
    pub(crate) fn makes_code(&self) -> bool {
        (self.has("--extern") || self.has("-L"))
            && (!self.has("--emit")
                || self.emitted().any(|kind| !["dep-info", "metadata"].contains(&kind)))
    }

    /// Whether this run only lists the crate's inputs, as a compiler cache does to find its key.
    pub(crate) fn lists_inputs(&self) -> bool {
        self.emitted().eq(["dep-info"])
    }

    fn emitted(&self) -> impl Iterator<Item = &str> {
        self.values("--emit").flat_map(|list| list.split(',')).filter_map(|it| it.split('=').next())
    }

    /// Whether the user is likely to edit it and build again.
    pub(crate) fn is_incremental(&self) -> bool {
        self.option("incremental").is_some()
    }

    /// Whether other crates can depend on this one.
    pub(crate) fn is_library(&self) -> bool {
        let mut kinds = self.values("--crate-type").flat_map(|list| list.split(','));
        !self.is_test() && kinds.any(|kind| ["lib", "rlib", "dylib"].contains(&kind))
    }

    /// Whether it starts once the metadata of its dependencies is ready, before their code is.
    pub(crate) fn is_pipelined(&self) -> bool {
        self.externs().all(|(_, file)| file.extension().is_none_or(|kind| kind != "rlib"))
    }

    /// Whether it is a test, a benchmark or an example.
    pub(crate) fn has_dev_dependencies(&self) -> bool {
        let is_in = |folder| self.args.iter().any(|(word, _)| Path::new(word).starts_with(folder));
        self.is_test()
            || self.out_dir().ends_with("examples")
            || is_in("examples")
            || is_in("benches")
    }

    /// Any dependency may be, or may re-export, a procedural macro.
    pub(crate) fn may_use_foreign_macros(&self) -> bool {
        !PROJECT_CRATES.contains(&self.crate_name())
            && self.libraries().any(|it| !PROJECT_CRATES.contains(&it.crate_name()))
    }

    /// Cargo's hash of the unit, which its symbols depend on.
    pub(crate) fn metadata(&self) -> Option<&str> {
        self.values("-C").find_map(|option| option.strip_prefix("metadata="))
    }

    /// Whether the source comes on standard input, which can't be read again.
    pub(crate) fn reads_stdin(&self) -> bool {
        self.has("-")
    }

    pub(crate) fn is_test(&self) -> bool {
        self.has("--test")
    }

    /// The name of the crate.
    pub fn crate_name(&self) -> &str {
        self.values("--crate-name").last().unwrap_or("main")
    }

    /// The crate's name with cargo's suffix: the stem of its output files.
    pub fn unit(&self) -> String {
        format!("{}{}", self.crate_name(), self.option("extra-filename").unwrap_or_default())
    }

    pub(crate) fn out_dir(&self) -> PathBuf {
        let beside_output = self.values("-o").last().and_then(|file| Path::new(file).parent());
        self.values("--out-dir")
            .last()
            .map(Path::new)
            .or(beside_output)
            .unwrap_or(".".as_ref())
            .into()
    }

    /// The folder of cargo's that this crate is built under, such as `target/release`.
    pub(crate) fn profile_dir(&self) -> Option<PathBuf> {
        // A doctest's own output is temporary, but its dependencies are cargo's. Those that are
        // macros are built for the host, in another folder.
        let is_rust =
            |file: &&Path| file.extension().is_some_and(|it| it == "rlib" || it == "rmeta");
        let files = self.externs().map(|(_, file)| file).filter(is_rust);
        files.into_iter().find_map(|file| {
            let dirs = Vec::from_iter(file.ancestors().skip(1));
            let is = |depth: usize, name| dirs.get(depth).is_some_and(|dir| dir.ends_with(name));
            // Cargo's layouts are `deps` and `build/PACKAGE/HASH/out`.
            let depth =
                if is(0, "deps") { 1 } else { (is(0, "out") && is(3, "build")).then_some(4)? };
            dirs.get(depth).map(|dir| dir.to_path_buf())
        })
    }

    /// Where the compiler keeps its files, in a folder for each unit.
    pub(crate) fn work_root(&self) -> PathBuf {
        self.profile_dir().unwrap_or_else(|| self.out_dir()).join(WORK)
    }

    /// This crate's folder. Only cargo's crates have a name that no other crate shares.
    pub(crate) fn work_dir(&self) -> PathBuf {
        let is_cargos = self.option("extra-filename").is_some();
        let root = if is_cargos { self.work_root() } else { self.out_dir().join(WORK) };
        root.join(self.unit())
    }

    /// Each direct dependency's name and file.
    pub(crate) fn externs(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.values("--extern").filter_map(|value| {
            let (name, path) = value.split_once('=')?;
            Some((name.rsplit(':').next()?, Path::new(path)))
        })
    }

    pub(crate) fn replace_extern(&mut self, name: &str, file: &Path) {
        let start = format!("{name}=");
        self.args.retain(|(flag, value)| {
            flag != "--extern" || !value.as_ref().is_some_and(|it| it.starts_with(&start))
        });
        self.args.push(("--extern".into(), Some(format!("{start}{}", file.display()))));
    }

    pub(crate) fn libraries(&self) -> impl Iterator<Item = Library> {
        self.externs().filter_map(|(_, file)| Library::of(file))
    }

    /// What this crate calls the dependency whose own name is `library`.
    pub fn extern_name(&self, library: &str) -> Option<&str> {
        let is_library = |file| Library::of(file).is_some_and(|it| it.crate_name() == library);
        self.externs().find(|&(_, file)| is_library(file)).map(|(name, _)| name)
    }

    /// The arguments that write the same crate's unoptimised bitcode into `dir`.
    pub(crate) fn for_bitcode(&self, dir: &Path, incremental: &Path) -> Vec<String> {
        // Raising the level would turn debug assertions off. That is a cfg, and no cfg may change.
        let level = self.option("opt-level").unwrap_or(if self.has("-O") { "3" } else { "0" });
        let optimised = level != "0";
        let assertions =
            self.option("debug-assertions").unwrap_or(if optimised { "no" } else { "yes" });

        let kept = self.args.iter().filter(|(flag, value)| match (flag.as_str(), value) {
            ("-C", Some(option)) => {
                let name = split_option(option).0;
                !DROPPED_OPTIONS.iter().any(|prefix| name.starts_with(prefix))
            }
            (flag, _) => !DROPPED_FLAGS.contains(&flag),
        });
        let mut words: Vec<_> =
            kept.flat_map(|(flag, value)| std::iter::once(flag).chain(value)).cloned().collect();
        // Coverage changes the default spelling of symbols.
        if self.option("instrument-coverage").is_some_and(|on| !OFF.contains(&on)) {
            words.insert(0, "-Csymbol-mangling-version=v0".into());
        }
        words.extend([
            // At level 3 rustc emits aliasing facts and a local copy of each generic function.
            format!("-Copt-level={}", if self.keeps_opt_level { level } else { "3" }),
            "-Cno-prepopulate-passes".into(),
            format!("-Cdebug-assertions={assertions}"),
            "-Cdebuginfo=2".into(),
            "-Clto=off".into(),
            "-Ccodegen-units=256".into(),
            // Besides saving time, this stops MIR inlining, which would hide small functions.
            format!("-Cincremental={}", incremental.display()),
            "--cap-lints=allow".into(),
            "--error-format=short".into(),
            "--emit=llvm-bc".into(),
            format!("--out-dir={}", dir.display()),
        ]);
        words
    }
}

fn split_option(option: &str) -> (String, &str) {
    let (name, value) = option.split_once('=').unwrap_or((option, "yes"));
    (name.replace('_', "-"), value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Invocation {
        Invocation::parse(line.split(' ').map(String::from))
    }

    fn rerun(line: &str) -> String {
        parse(line).for_bitcode("out".as_ref(), "inc".as_ref()).join(" ")
    }

    #[test]
    fn every_spelling_of_an_option_is_read() {
        for line in
            ["-C opt-level=2", "-Copt-level=2", "--codegen opt-level=2", "--codegen=opt_level=2"]
        {
            assert_eq!(parse(line).option("opt-level"), Some("2"), "{line}");
            assert!(!rerun(line).contains("level=2"), "{line}");
        }
    }

    #[test]
    fn debug_assertions_stay_as_they_were() {
        for (line, expected) in [
            ("a.rs", "yes"),
            ("a.rs -O", "no"),
            ("-C opt-level=s", "no"),
            ("-C opt-level=1 -C debug-assertions", "yes"),
            ("-C debug-assertions=off", "off"),
        ] {
            assert!(rerun(line).contains(&format!("-Cdebug-assertions={expected} ")), "{line}");
        }
    }

    #[test]
    fn symbols_are_spelled_as_coverage_spells_them() {
        let spelling = "-Csymbol-mangling-version=v0";
        assert!(rerun("a.rs -C instrument-coverage").contains(spelling));
        assert!(!rerun("a.rs -C instrument-coverage=off").contains(spelling));
        assert!(!rerun("a.rs").contains(spelling));
    }

    #[test]
    fn only_a_run_that_links_makes_code() {
        assert!(parse("a.rs --extern a").makes_code());
        assert!(parse("--extern a --emit dep-info,link=a.out").makes_code());
        assert!(!parse("--extern a --emit=dep-info,metadata").makes_code());
        assert!(!parse("--format json").makes_code());
    }

    #[test]
    fn the_profile_folder_is_found_in_both_layouts() {
        for file in ["t/debug/deps/liba-1.rlib", "t/debug/build/deps/1/out/liba-1.rmeta"] {
            let line = format!("--extern m=host/deps/libm-2.so --extern a={file}");
            assert_eq!(parse(&line).profile_dir(), Some("t/debug".into()));
        }
        assert_eq!(parse("--extern a=bazel-out/liba.rlib").profile_dir(), None);
    }

    #[test]
    fn a_renamed_dependency_is_found() {
        let invocation = parse(
            "--extern x=d/libkernel_runtime_x-1.rlib --extern priv:gpu=d/libkernel_runtime-2.rmeta",
        );
        assert_eq!(invocation.extern_name("kernel_runtime"), Some("gpu"));
    }

    #[test]
    fn argument_files_are_expanded() {
        let file = std::env::temp_dir().join(format!("kernel-args-{}", std::process::id()));
        std::fs::write(&file, "--crate-name\r\ndemo\n--out-dir\na b\n").unwrap();
        let invocation =
            Invocation::parse(record::expand([format!("@{}", file.display())].into_iter()));
        std::fs::remove_file(file).unwrap();
        assert_eq!((invocation.unit(), invocation.out_dir()), ("demo".into(), "a b".into()));
    }
}
