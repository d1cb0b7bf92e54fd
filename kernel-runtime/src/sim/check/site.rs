//! The kinds of access, and numbers for the lines that make them.

use super::order::Relation;
use super::shadow::SITES;
use crate::sim::state::Outcome;
use crate::sim::{SourceLocation, Violation, ViolationKind};
use std::collections::HashMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AccessKind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
    BlockAtomicRead,
    BlockAtomicWrite,
    /// An asynchronous copy is on its way here.
    AsyncWriteStart,
    /// That copy arrives.
    AsyncWriteEnd,
    /// It reads its source in global memory, as late as it can.
    AsyncGlobalRead,
    /// The copy engine or a tensor core reads shared memory.
    AsyncSharedRead,
}

impl AccessKind {
    #[inline]
    pub fn writes(self) -> bool {
        !matches!(
            self,
            Self::Read
                | Self::AsyncGlobalRead
                | Self::AsyncSharedRead
                | Self::AtomicRead
                | Self::BlockAtomicRead
        )
    }

    /// Whether this is atomic towards a thread that stands in `relation`.
    #[inline]
    pub fn atomic_for(self, relation: Relation) -> bool {
        match self {
            Self::AtomicRead | Self::AtomicWrite => true,
            Self::BlockAtomicRead | Self::BlockAtomicWrite => relation != Relation::OtherBlock,
            _ => false,
        }
    }

    /// Whether whatever races with `other` would race with this too.
    #[inline]
    pub fn covers(self, other: Self) -> bool {
        match self {
            Self::Write | Self::AsyncWriteStart | Self::AsyncWriteEnd => true,
            Self::Read | Self::AsyncGlobalRead | Self::AsyncSharedRead => !other.writes(),
            Self::AtomicWrite => matches!(other, Self::AtomicRead | Self::AtomicWrite),
            _ => self == other,
        }
    }

    pub fn action(self) -> &'static str {
        match self {
            Self::Read => "reads",
            Self::Write => "writes",
            Self::AtomicRead => "reads atomically",
            Self::AtomicWrite => "writes atomically",
            Self::BlockAtomicRead => "reads atomically for its block only",
            Self::BlockAtomicWrite => "writes atomically for its block only",
            Self::AsyncWriteStart => "starts an asynchronous copy",
            Self::AsyncGlobalRead => "reads by an asynchronous copy",
            Self::AsyncSharedRead => "reads asynchronously",
            Self::AsyncWriteEnd => "writes by an asynchronous copy",
        }
    }
}

pub struct Sites {
    pub all: Vec<(SourceLocation, AccessKind)>,
    numbers: HashMap<(SourceLocation, AccessKind), u16>,
    /// Spares most accesses the hashing of a file's name.
    recent: [Option<(SourceLocation, AccessKind, u16)>; 256],
}

impl Default for Sites {
    fn default() -> Self {
        Self { all: Vec::new(), numbers: HashMap::new(), recent: [None; 256] }
    }
}

impl Sites {
    #[inline]
    pub fn number(&mut self, at: SourceLocation, kind: AccessKind) -> Outcome<usize> {
        let index = (std::ptr::from_ref(at).addr() / 8 + kind as usize * 37) % 256;
        match self.recent[index] {
            Some((line, same, number)) if std::ptr::eq(line, at) && same == kind => {
                Ok(number.into())
            }
            _ => self.look_up(at, kind, index),
        }
    }

    #[cold]
    fn look_up(&mut self, at: SourceLocation, kind: AccessKind, index: usize) -> Outcome<usize> {
        let number = *self.numbers.entry((at, kind)).or_insert_with(|| {
            self.all.push((at, kind));
            self.all.len() as u16 - 1
        });
        if self.all.len() > SITES {
            let advice = format!("the checks follow {SITES} places that use a slot in one kernel");
            return Err(Violation::new(ViolationKind::Capacity, [], advice));
        }
        self.recent[index] = Some((at, kind, number));
        Ok(number.into())
    }
}
