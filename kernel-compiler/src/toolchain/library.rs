//! A dependency's files, as the real build left them.

use crate::error::{Error, Result};
use crate::util::files::{about, modified};
use crate::util::store;
use object::ReadCache;
use object::read::archive::ArchiveFile;
use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

#[derive(Clone, PartialEq)]
pub struct Library {
    pub dir: PathBuf,
    /// The crate's name with cargo's hash: `libm-1a2b` for `liblibm-1a2b.rlib`.
    pub unit: String,
}

impl Library {
    /// The library that one of its files belongs to.
    pub fn of(file: &Path) -> Option<Self> {
        let stem = file.file_stem()?.to_str()?;
        let unit = if file.extension()? == "dll" { stem } else { stem.strip_prefix("lib")? };
        Some(Self { dir: file.parent()?.into(), unit: unit.into() })
    }

    pub fn crate_name(&self) -> &str {
        self.unit.split('-').next().unwrap_or_default()
    }

    /// Whether the file's name tells which features and flags built it.
    pub fn is_hashed(&self) -> bool {
        self.unit.contains('-')
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.dir.join(format!("lib{}.{extension}", self.unit))
    }

    pub fn dep_info_file(&self) -> PathBuf {
        self.dir.join(format!("{}.d", self.unit))
    }

    /// Changes each time that the crate is compiled or moved.
    pub fn stamp(&self) -> u64 {
        let metadata = Some(self.file("rmeta")).filter(|file| file.exists());
        let compiled = metadata.unwrap_or_else(|| self.file("rlib"));
        store::hash([compiled, self.dep_info_file()].map(|file| store::stamp(&file)))
    }

    /// Whether its rlib may be yet to come. Cargo starts a library as soon as the metadata of its
    /// dependencies is ready.
    pub fn is_pending(&self) -> bool {
        modified(&self.file("rlib")) < modified(&self.file("rmeta"))
    }

    /// The symbols of its rlib, which may be absent or left from an earlier build.
    pub fn symbols(&self) -> HashSet<String> {
        archive_symbols(&self.file("rlib")).unwrap_or_default()
    }

    pub fn dep_info(&self) -> DepInfo {
        DepInfo::parse(&fs::read_to_string(self.dep_info_file()).unwrap_or_default())
    }
}

/// The symbols that an rlib defines, as LLVM IR names them.
pub fn archive_symbols(rlib: &Path) -> Result<HashSet<String>> {
    use object::read::archive::ArchiveKind::{Bsd, Bsd64};
    let file = ReadCache::new(File::open(rlib).map_err(about(rlib))?);
    let read = || -> object::Result<_> {
        let archive = ArchiveFile::parse(&file)?;
        // Mach-O puts an underscore ahead of each name.
        let skipped = usize::from(matches!(archive.kind(), Bsd | Bsd64));
        let name = |name: &[u8]| String::from_utf8_lossy(&name[skipped.min(name.len())..]).into();
        archive.symbols()?.into_iter().flatten().map(|symbol| Ok(name(symbol?.name()))).collect()
    };
    read().map_err(|error| Error::environment(format!("{}: {error}", rlib.display())))
}

/// What rustc's `.d` file says that a crate read.
#[derive(Debug, Default, PartialEq)]
pub struct DepInfo {
    /// The crate's root source file.
    pub root: Option<PathBuf>,
    /// What `env!` and `option_env!` saw.
    pub variables: BTreeMap<String, Option<String>>,
}

impl DepInfo {
    fn parse(text: &str) -> Self {
        let unescape = |text: &str| {
            let parts =
                text.split("\\\\").map(|part| part.replace("\\n", "\n").replace("\\r", "\r"));
            Vec::from_iter(parts).join("\\")
        };
        let variable = |line: &str| {
            let entry = line.strip_prefix("# env-dep:")?;
            Some(match entry.split_once('=') {
                Some((name, value)) => (unescape(name), Some(unescape(value))),
                None => (unescape(entry), None),
            })
        };
        // Each source has a rule of its own, with nothing after the colon. The root's is the first.
        let root = text.lines().find_map(|line| line.strip_suffix(':'));
        Self {
            root: root.map(|file| file.replace("\\ ", " ").into()),
            variables: text.lines().filter_map(variable).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dep_info_is_unescaped() {
        let text = "a.d: my\\ src/lib.rs b.rs\n\nmy\\ src/lib.rs:\nb.rs:\n\n\
                    # env-dep:A=x=1\\nC:\\\\new\n# env-dep:B\n# env-dep:C=\n";
        let variables = [("A", Some("x=1\nC:\\new")), ("B", None), ("C", Some(""))];
        let variables =
            variables.map(|(name, value)| (name.into(), value.map(String::from))).into();
        assert_eq!(DepInfo::parse(text), DepInfo { root: Some("my src/lib.rs".into()), variables });
    }
}
