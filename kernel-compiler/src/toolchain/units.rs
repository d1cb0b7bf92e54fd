//! A dependency's bitcode between builds: a file for each codegen unit, and an index of their
//! symbols, so that a build reads only the units that its kernels reach.

use super::bitcode::Bitcode;
use crate::error::{Error, Result};
use crate::llvm::Context;
use crate::util::files::fresh_dir;
use crate::util::store;
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Which run of rustc a dependency's bitcode comes from.
#[derive(Clone, Copy)]
pub enum Run {
    First,
    Second,
}

/// The hash of a codegen unit's bitcode.
pub type UnitId = u64;

/// Each symbol with the first unit that defines it, sorted.
type Index = Vec<(String, UnitId)>;

#[derive(Serialize, Deserialize)]
pub struct Units {
    dir: PathBuf,
    first: Index,
    /// Only if the second run's bitcode differs.
    second: Option<Index>,
}

pub fn write_unit(dir: &Path, bitcode: &[u8]) -> Result<UnitId> {
    let id = store::hash(bitcode);
    store::write(&dir.join(format!("{id:016x}")), id, &Bytes::new(bitcode)).map(|()| id)
}

pub fn read_unit(dir: &Path, id: UnitId) -> Option<ByteBuf> {
    store::read(&dir.join(format!("{id:016x}")), id)
}

impl Units {
    /// What [`Self::write`] left in `dir` for the same `stamp`.
    pub fn read(dir: &Path, stamp: u64) -> Option<Self> {
        store::read(&dir.join("index"), (stamp, dir))
    }

    pub fn write(
        dir: &Path,
        stamp: u64,
        first: &Bitcode,
        second: Option<&Bitcode>,
    ) -> Result<Self> {
        let units = dir.join("units");
        fresh_dir(&units)?;
        let index = |bitcode: &Bitcode| {
            let mut index = BTreeMap::new();
            for unit in &bitcode.units {
                let (id, context) = (write_unit(&units, unit)?, Context::new());
                for global in context.open(unit)?.globals().filter(|it| !it.is_declaration()) {
                    index.entry(global.name()).or_insert(id);
                }
            }
            Ok::<_, Error>(Vec::from_iter(index))
        };
        let all = Self { first: index(first)?, second: second.map(index).transpose()?, dir: units };
        store::write(&dir.join("index"), (stamp, dir), &all).map(|()| all)
    }

    /// Whether a macro of the crate's expands differently from run to run.
    pub fn varies(&self) -> bool {
        self.second.is_some()
    }

    pub fn symbols(&self) -> impl Iterator<Item = &String> {
        self.first.iter().map(|(symbol, _)| symbol)
    }

    pub fn definer(&self, symbol: &str, run: Run) -> Option<UnitId> {
        let index =
            self.second.as_ref().filter(|_| matches!(run, Run::Second)).unwrap_or(&self.first);
        index.binary_search_by(|(name, _)| name.as_str().cmp(symbol)).ok().map(|at| index[at].1)
    }

    /// `None` if its file is damaged.
    pub fn bitcode(&self, id: UnitId) -> Option<ByteBuf> {
        read_unit(&self.dir, id)
    }
}
