//! The kinds of memory access, and which of them conflict.

use crate::base::Scope;
use std::sync::atomic::Ordering;

/// How an earlier access relates to the running thread: ordered before it, or else how far away.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Relation {
    Ordered,
    OtherLane,
    OtherWarp,
    OtherBlock,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AccessKind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
    BlockAtomicRead,
    BlockAtomicWrite,
    /// An asynchronous copy to these bytes starts.
    AsyncWriteStart,
    /// That copy completes.
    AsyncWriteEnd,
    /// An asynchronous copy reads its source in global memory, as late as it can.
    AsyncGlobalRead,
    /// TMA or `wgmma` reads shared memory.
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

    /// Whether this is atomic at a scope that includes a thread in that `relation`.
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

    /// The verb for a report.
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

/// An atomic operation, apart from its arithmetic.
#[derive(Clone, Copy)]
pub(crate) struct AtomicOp {
    pub size: usize,
    /// False for a plain atomic store.
    pub reads: bool,
    pub ordering: Ordering,
    pub scope: Scope,
}
