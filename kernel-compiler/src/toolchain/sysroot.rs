//! The standard library's rlibs, which carry optimised bitcode.

use super::invocation::Invocation;
use super::library::{Library, archive_symbols};
use crate::error::{Error, Result};
use crate::util::files::{about, entries};
use crate::util::rustc;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};
use std::collections::HashSet;
use std::path::PathBuf;

pub struct Rlib {
    pub crate_name: String,
    file: PathBuf,
    symbols: HashSet<String>,
}

pub struct Sysroot(Vec<Rlib>);

impl Sysroot {
    /// That of the target of `invocation`.
    pub fn find(invocation: &Invocation) -> Result<Self> {
        let mut command = rustc::command()?;
        for flag in ["--target", "--sysroot"] {
            command.args(invocation.values(flag).flat_map(|value| [flag, value]));
        }
        let dir = rustc::output(command.arg("--print=target-libdir"))?.stdout;
        let files = entries(String::from_utf8_lossy(&dir).trim_end().as_ref()).into_iter();
        let rlibs = files.filter(|file| file.extension().is_some_and(|kind| kind == "rlib"));
        let named =
            rlibs.filter_map(|file| Some((Library::of(&file)?.crate_name().to_owned(), file)));
        // This one has no bitcode, and LLVM expands what it would supply.
        let wanted = named.filter(|(name, _)| name != "compiler_builtins");
        let read = |(crate_name, file): (String, PathBuf)| {
            Ok(Rlib { crate_name, symbols: archive_symbols(&file)?, file })
        };
        wanted.map(read).collect::<Result<_, _>>().map(Self)
    }

    pub fn definer(&self, symbol: &str) -> Option<&Rlib> {
        self.0.iter().find(|rlib| rlib.symbols.contains(symbol))
    }
}

impl Rlib {
    pub fn bitcode(&self) -> Result<Vec<Vec<u8>>> {
        let bytes = std::fs::read(&self.file).map_err(about(&self.file))?;
        let archive = ArchiveFile::parse(&*bytes);
        let archive = archive
            .map_err(|error| Error::environment(format!("{}: {error}", self.file.display())))?;
        let sections = archive.members().flatten().filter_map(|member| {
            let object = object::File::parse(member.data(&*bytes).ok()?).ok()?;
            let section = [".llvmbc", "__bitcode"].iter().find_map(|it| object.section_by_name(it));
            Some(section?.data().ok()?.to_vec())
        });
        Some(Vec::from_iter(sections)).filter(|units| !units.is_empty()).ok_or_else(|| {
            Error::environment(format!(
                "{} has no bitcode; use a toolchain from rustup",
                self.file.display()
            ))
        })
    }
}
