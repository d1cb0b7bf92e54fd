//! Finds the crate that defines a symbol, and gets that crate's bitcode.
//!
//! That takes the crate's exact rustc command. Our macros and the wrapper record commands, and a
//! replay of cargo's build gives the rest. Each command names further dependencies, so the graph
//! is explored only as far as a kernel needs.

use super::command::RustcCommand;
use super::library::Library;
use super::replay::Replays;
use super::sysroot::Sysroot;
use super::units::{Run, Units};
use super::{bitcode, child, libm};
use crate::error::Result;
use crate::names;
use crate::util::files::lock;
use serde_bytes::ByteBuf;
use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

const RUNTIME: &str = kernel_image::contract::symbol::RUNTIME_CRATE;

struct Crate {
    library: Library,
    command: Option<RustcCommand>,
    symbols: OnceCell<HashSet<String>>,
}

impl Crate {
    /// Whether its rlib has `symbol`.
    fn lists(&self, symbol: &str) -> bool {
        self.symbols.get_or_init(|| self.library.symbols()).contains(symbol)
    }
}

/// A dependency, by its position among those found so far.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CrateId(usize);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum OptLevel {
    /// The level that gives the best bitcode.
    Highest,
    /// A crate links to any instance of an `#[inline(never)]` generic function that a dependency
    /// has, and one that only dead code uses exists at the real build's level alone.
    AsBuilt,
}

pub struct Dependencies<'a> {
    current: &'a RustcCommand,
    sysroot: OnceCell<Result<Sysroot>>,
    crates: Vec<Crate>,
    replays: Replays<'a>,
    compiled: BTreeMap<(CrateId, OptLevel), Result<Rc<Units>>>,
}

impl<'a> Dependencies<'a> {
    pub fn new(current: &'a RustcCommand) -> Self {
        let replays = Replays::new(current);
        let mut all = Self {
            current,
            sysroot: OnceCell::new(),
            crates: Vec::new(),
            replays,
            compiled: BTreeMap::new(),
        };
        all.add_dependencies_of(current);
        all
    }

    fn add_dependencies_of(&mut self, command: &RustcCommand) {
        for library in command.invocation.libraries() {
            if self.crates.iter().all(|known| known.library != library) {
                let command =
                    RustcCommand::recorded(&library).or_else(|| self.replays.stored(&library));
                self.crates.push(Crate {
                    library,
                    command: command.clone(),
                    symbols: OnceCell::new(),
                });
                command.inspect(|command| self.add_dependencies_of(command));
            }
        }
    }

    pub fn sysroot(&self) -> Result<&Sysroot> {
        self.sysroot
            .get_or_init(|| Sysroot::find(&self.current.invocation))
            .as_ref()
            .map_err(Clone::clone)
    }

    /// The runtime crate that these macros belong to. A program may hold another version too.
    pub fn runtime(&mut self) -> Result<CrateId> {
        let macros = Library::of(&child::library()?).map(|macros| macros.unit);
        let uses_them = |command: &RustcCommand| {
            command.invocation.libraries().any(|it| Some(it.unit) == macros)
        };
        let is_it = |it: &Crate| {
            it.library.crate_name() == RUNTIME && it.command.as_ref().is_none_or(uses_them)
        };
        loop {
            match self.crates.iter().position(is_it) {
                Some(index) => return Ok(CrateId(index)),
                None => self.explore()?,
            }
        }
    }

    /// Whether the crate `name` is known to depend directly on the crate `on`.
    pub fn depends_on(&mut self, name: &str, on: &str) -> bool {
        let uses =
            |command: &RustcCommand| command.invocation.libraries().any(|it| it.crate_name() == on);
        if self.current.invocation.crate_name() == name && uses(self.current) {
            return true;
        }
        loop {
            let named = self.crates.iter().filter(|it| it.library.crate_name() == name);
            let known = Vec::from_iter(named.filter_map(|it| it.command.as_ref().map(uses)));
            let is_explored = self.crates.iter().all(|it| it.command.is_some());
            if !known.is_empty() || is_explored || self.explore().is_err() {
                return known.contains(&true);
            }
        }
    }

    /// Runs one more replay, for the commands that are still unknown.
    fn explore(&mut self) -> Result<()> {
        let unknown = self.crates.iter().find(|known| known.command.is_none());
        self.replays.run_next(unknown.map_or("", |known| known.library.crate_name()))?;
        for index in 0..self.crates.len() {
            if self.crates[index].command.is_none() {
                let command = self.replays.stored(&self.crates[index].library);
                self.crates[index].command = command.clone();
                command.inspect(|command| self.add_dependencies_of(command));
            }
        }
        Ok(())
    }

    /// The next crate that may define `symbol`, apart from those `tried`.
    ///
    /// An rlib's index is the best evidence. An rlib that is still being built is not waited for,
    /// since its build may have failed: that crate is simply a candidate too.
    fn candidate(&mut self, symbol: &str, tried: &HashSet<CrateId>) -> Result<Option<CrateId>> {
        let path = names::demangle(symbol);
        let is_named = |it: &Crate| path.contains(&format!("{}::", it.library.crate_name()));
        let lists = |it: &Crate| it.lists(symbol);
        let find = |crates: &[Crate], test: &dyn Fn(&Crate) -> bool| {
            (0..crates.len()).map(CrateId).find(|id| !tried.contains(id) && test(&crates[id.0]))
        };
        let mut failure = None;
        while failure.is_none() {
            let found = find(&self.crates, &|it| is_named(it) && lists(it))
                .or_else(|| find(&self.crates, &|it| is_named(it) && self.is_pending(it)))
                .or_else(|| find(&self.crates, &lists));
            if found.is_some() {
                return Ok(found);
            }
            if self.crates.iter().all(|known| known.command.is_some()) {
                break;
            }
            failure = self.explore().err();
        }
        match find(&self.crates, &|it| self.is_pending(it) && it.command.is_some()) {
            // A plain name that no known crate has is a C function.
            None => failure.filter(|_| names::is_mangled(symbol)).map_or(Ok(None), Err),
            found => Ok(found),
        }
    }

    /// The crate's bitcode. It is compiled once for each build of the crate.
    pub fn units(&mut self, id: CrateId, level: OptLevel) -> Result<Rc<Units>> {
        if !self.compiled.contains_key(&(id, level)) {
            let units = self.compile(id, level, false).map(Rc::new);
            self.compiled.insert((id, level), units);
        }
        self.compiled[&(id, level)].clone()
    }

    /// The codegen unit that defines `symbol`.
    pub fn definition(&mut self, symbol: &str, run: Run) -> Result<Option<ByteBuf>> {
        for (id, level) in Vec::from_iter(self.compiled().map(|(key, _)| key)) {
            if let Some(bitcode) = self.definition_in(id, level, symbol, run)? {
                return Ok(Some(bitcode));
            }
        }
        let (mut tried, mut failure) = (HashSet::new(), None);
        while let Some(id) = self.candidate(symbol, &tried)? {
            tried.insert(id);
            let mut found = self.definition_in(id, OptLevel::Highest, symbol, run);
            let it = &self.crates[id.0];
            if found == Ok(None)
                && (it.lists(symbol) || (names::is_mangled(symbol) && self.is_pending(it)))
            {
                found = self.definition_in(id, OptLevel::AsBuilt, symbol, run);
            }
            match found {
                Ok(None) => {}
                Err(reason) => failure = failure.or(Some(reason)),
                found => return found,
            }
        }
        failure.map_or(Ok(None), Err)
    }

    fn definition_in(
        &mut self,
        id: CrateId,
        level: OptLevel,
        symbol: &str,
        run: Run,
    ) -> Result<Option<ByteBuf>> {
        let units = self.units(id, level)?;
        let Some(unit) = units.definer(symbol, run) else { return Ok(None) };
        if let Some(bitcode) = units.bitcode(unit) {
            return Ok(Some(bitcode));
        }
        let units = Rc::new(self.compile(id, level, true)?);
        self.compiled.insert((id, level), Ok(units.clone()));
        Ok(units.definer(symbol, run).and_then(|unit| units.bitcode(unit)))
    }

    /// The bitcode that has been read.
    fn compiled(&self) -> impl Iterator<Item = ((CrateId, OptLevel), &Rc<Units>)> {
        self.compiled.iter().filter_map(|(&key, units)| Some((key, units.as_ref().ok()?)))
    }

    /// The names of the crates read so far whose macros expand differently from run to run.
    pub fn varying(&self) -> Vec<&str> {
        let varying = self.compiled().filter(|(_, units)| units.varies());
        varying.map(|((id, _), _)| self.crates[id.0].library.crate_name()).collect()
    }

    fn compile(&mut self, id: CrateId, level: OptLevel, is_damaged: bool) -> Result<Units> {
        let library = self.crates[id.0].library.clone();
        // The crate's own build, if it has kernels, works in the folder above.
        let folder = if level == OptLevel::Highest { "dependency" } else { "dependency-as-built" };
        let dir = self.current.invocation.work_root().join(&library.unit).join(folder);
        let (_lock, stamp) = (lock(&dir)?, library.stamp());
        if let Some(units) = Units::read(&dir, stamp).filter(|_| !is_damaged) {
            return Ok(units);
        }
        let mut command = self.command(id)?.with_variables_of(&library);
        command.invocation.keeps_opt_level = level == OptLevel::AsBuilt;
        let runs = if library.crate_name() == RUNTIME && level == OptLevel::Highest {
            libm::with_runtime(command, &dir).map(|first| (None, first))
        } else {
            let first = bitcode::generate(&command, &dir);
            first.and_then(|first| Ok((bitcode::regenerate(&command, &dir, &first)?, first)))
        };
        let (second, first) = runs?;
        Units::write(&dir, stamp, &first, second.as_ref())
    }

    fn is_pending(&self, it: &Crate) -> bool {
        self.current.invocation.is_pipelined() && it.library.is_pending()
    }

    fn command(&mut self, id: CrateId) -> Result<RustcCommand> {
        loop {
            match &self.crates[id.0].command {
                Some(command) => return Ok(command.clone()),
                None => self.explore()?,
            }
        }
    }
}
