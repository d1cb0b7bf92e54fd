//! Finds the crate that defines a symbol, and gets that crate's bitcode.

use super::cargo::{self, Recipe};
use super::invocation::{Invocation, unit_of};
use super::{about, bitcode, entries, lock};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, ReadCache};
use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// Cargo starts a library as soon as the metadata of its dependencies is ready, so their symbols
/// may come later. One that takes longer than this has failed.
const PATIENCE: Duration = Duration::from_secs(900);

/// The symbols of some rlibs.
#[derive(Default)]
struct Index(HashMap<String, PathBuf>);

impl Index {
    fn add(&mut self, rlib: &Path) -> Result<(), String> {
        let file = ReadCache::new(File::open(rlib).map_err(about(rlib))?);
        let malformed = |error| format!("{}: {error}", rlib.display());
        let symbols = ArchiveFile::parse(&file).and_then(|archive| archive.symbols());
        for symbol in symbols.map_err(malformed)?.into_iter().flatten() {
            let name = String::from_utf8_lossy(symbol.map_err(malformed)?.name()).into_owned();
            self.0.insert(name, rlib.into());
        }
        Ok(())
    }
}

pub struct Dependencies<'a> {
    current: &'a Invocation,
    /// The standard library's.
    sysroot: Index,
    /// By unit. Filled on first need, because it may take a nested cargo.
    recipes: Option<BTreeMap<String, Recipe>>,
    crates: Index,
    /// The rlibs that are not yet in `crates`.
    unread: Vec<PathBuf>,
}

impl<'a> Dependencies<'a> {
    pub fn new(current: &'a Invocation) -> Result<Self, String> {
        let mut rustc = bitcode::rustc()?;
        for flag in ["--target", "--sysroot"] {
            rustc.args(current.values(flag).flat_map(|value| [flag, value]));
        }
        let output =
            rustc.arg("--print=target-libdir").output().map_err(about("rustc".as_ref()))?;
        let mut sysroot = Index::default();
        for library in entries(String::from_utf8_lossy(&output.stdout).trim_end().as_ref()) {
            let is_rlib = library.extension().is_some_and(|extension| extension == "rlib");
            // This one has no bitcode, and LLVM expands what it would supply.
            if is_rlib && !library.to_string_lossy().contains("libcompiler_builtins-") {
                sysroot.add(&library)?;
            }
        }
        Ok(Self { current, sysroot, recipes: None, crates: Index::default(), unread: Vec::new() })
    }

    /// The rlib of the standard library that defines `symbol`.
    pub fn in_sysroot(&self, symbol: &str) -> Option<PathBuf> {
        self.sysroot.0.get(symbol).cloned()
    }

    /// The rlib of a dependency that defines `symbol`.
    pub fn in_crates(&mut self, symbol: &str) -> Result<Option<PathBuf>, String> {
        self.search(|index| index.0.get(symbol).cloned())
    }

    /// The symbols that `wanted` picks, from the first dependency that has any.
    pub fn symbols(&mut self, wanted: impl Fn(&str) -> bool) -> Result<Vec<String>, String> {
        let found = self.search(|index| {
            let symbols: Vec<_> = index.0.keys().filter(|name| wanted(name)).cloned().collect();
            (!symbols.is_empty()).then_some(symbols)
        });
        Ok(found?.unwrap_or_default())
    }

    fn search<T>(&mut self, look: impl Fn(&Index) -> Option<T>) -> Result<Option<T>, String> {
        if self.recipes.is_none() {
            // A failure is not worth a second try.
            self.recipes = Some(BTreeMap::new());
            self.find_recipes()?;
        }
        let start = Instant::now();
        loop {
            for rlib in self.unread.extract_if(.., |rlib| is_finished(rlib)) {
                self.crates.add(&rlib)?;
            }
            match (look(&self.crates), self.unread.first()) {
                (None, Some(_)) if start.elapsed() < PATIENCE => {
                    std::thread::sleep(Duration::from_millis(50))
                }
                (None, Some(rlib)) => return Err(format!("{} was never built", rlib.display())),
                (found, _) => return Ok(found),
            }
        }
    }

    fn find_recipes(&mut self) -> Result<(), String> {
        let store = self.current.work_root().join("recipes");
        let _lock = lock(&store)?;
        let (recipes, rlibs) = match self.stored_recipes(&store) {
            Ok(found) => found,
            Err(_) => {
                let root = self.current.build_root().ok_or("cargo is not running this build")?;
                for recipe in cargo::recipes(self.current, &root, &store.join("nested"))? {
                    let path = store.join(recipe.invocation.unit());
                    fs::write(&path, kernel_image::encode(&recipe)).map_err(about(&path))?;
                }
                self.stored_recipes(&store)?
            }
        };
        (self.recipes, self.unread) = (Some(recipes), rlibs);
        Ok(())
    }

    /// The recipes and rlibs of all that the current crate depends on, if none is out of date.
    fn stored_recipes(
        &self,
        store: &Path,
    ) -> Result<(BTreeMap<String, Recipe>, Vec<PathBuf>), String> {
        let libraries = |invocation: &Invocation| -> Vec<PathBuf> {
            let is_library = |path: &&Path| {
                path.extension().is_some_and(|kind| kind == "rlib" || kind == "rmeta")
            };
            invocation
                .externs()
                .map(|(_, path)| path)
                .filter(is_library)
                .map(|path| path.with_extension("rlib"))
                .collect()
        };
        let (mut recipes, mut rlibs, mut queue) =
            (BTreeMap::new(), Vec::new(), libraries(self.current));
        while let Some(rlib) = queue.pop() {
            let unit = unit_of(&rlib).unwrap_or_default();
            if recipes.contains_key(unit) {
                continue;
            }
            let path = store.join(unit);
            let bytes = fs::read(&path).ok().filter(|_| modified(&path) >= compiled(&rlib));
            let recipe: Recipe =
                bytes.and_then(|bytes| kernel_image::decode(&bytes)).ok_or_else(|| {
                    format!("a nested cargo did not build `{unit}` as this build does")
                })?;
            queue.extend(libraries(&recipe.invocation));
            recipes.insert(unit.to_owned(), recipe);
            rlibs.push(rlib);
        }
        Ok((recipes, rlibs))
    }

    /// The bitcode of an rlib from [`Self::in_crates`]. It is compiled once for each build of it.
    pub fn crate_bitcode(&self, rlib: &Path) -> Result<Vec<Vec<u8>>, String> {
        let unit = unit_of(rlib).unwrap_or_default();
        let recipe = self.recipes.as_ref().and_then(|recipes| recipes.get(unit));
        let recipe = recipe.expect("each indexed rlib has a recipe");
        let dir = self.current.work_root().join(unit);
        let _lock = lock(&dir)?;
        let (stamp, version) = (dir.join("stamp"), format!("{:?}", compiled(rlib)));
        if fs::read_to_string(&stamp).ok().as_ref() != Some(&version) {
            let mut rustc = bitcode::rustc()?;
            rustc.current_dir(&recipe.dir).envs(&recipe.variables);
            bitcode::generate(rustc, &recipe.invocation, &dir)?;
            fs::write(&stamp, version).map_err(about(&stamp))?;
        }
        bitcode::read(&dir)
    }
}

/// The optimised bitcode that the standard library's rlibs carry.
pub fn sysroot_bitcode(rlib: &Path) -> Result<Vec<Vec<u8>>, String> {
    let file = fs::read(rlib).map_err(about(rlib))?;
    let archive =
        ArchiveFile::parse(&*file).map_err(|error| format!("{}: {error}", rlib.display()))?;
    let sections = archive.members().flatten().filter_map(|member| {
        let object = object::File::parse(member.data(&*file).ok()?).ok()?;
        Some(object.section_by_name(".llvmbc")?.data().ok()?.to_vec())
    });
    Ok(sections.collect())
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}

/// When the crate's front end last ran. Its metadata is written first, where there is any.
fn compiled(rlib: &Path) -> Option<SystemTime> {
    modified(&rlib.with_extension("rmeta")).or_else(|| modified(rlib))
}

/// An rlib that is older than its metadata is left from an earlier build.
fn is_finished(rlib: &Path) -> bool {
    modified(rlib).is_some_and(|written| Some(written) >= compiled(rlib))
}
