//! Work that owns its arguments, so that a graph can keep it.

use super::allocation::{Access, Mode, OwnedAccess};
use super::backend::BackendStream;
use super::launch::RecordedLaunch;
use super::profile;
use super::queue::{Queue, Work};
use crate::error::Result;
use std::sync::Arc;

/// One step that owns all that it needs.
#[derive(Clone)]
pub(crate) enum Command {
    Launch(RecordedLaunch),
    Copy {
        from: OwnedAccess,
        to: OwnedAccess,
    },
    Set {
        to: OwnedAccess,
        pattern: [u8; 4],
        width: usize,
    },
    /// Opens a range, for profiles of a graph's replays. Each has its `ExitRange` in the same graph.
    EnterRange(Arc<str>),
    ExitRange,
}

impl Command {
    pub fn copy(from: Access<'_>, to: Access<'_>) -> Self {
        Self::Copy {
            from: from.to(Mode::Read).to_owned_access(),
            to: to.to(Mode::Replace).to_owned_access(),
        }
    }

    pub fn accesses(&self) -> Vec<Access<'_>> {
        match self {
            Self::Launch(launch) => {
                let statics = launch.function.statics.iter().map(|used| used.access());
                launch.arguments.iter().map(OwnedAccess::access).chain(statics).collect()
            }
            Self::Copy { from, to } => vec![from.access(), to.access()],
            Self::Set { to, .. } => vec![to.access()],
            Self::EnterRange(_) | Self::ExitRange => Vec::new(),
        }
    }

    pub fn issue(&self, stream: &BackendStream) -> Result<()> {
        match self {
            Self::Launch(launch) => launch.with(|launch| stream.launch(launch)),
            Self::Copy { from, to } => stream.copy(from.access(), to.access()),
            Self::Set { to, pattern, width } => stream.set(to.access(), *pattern, *width),
            Self::EnterRange(_) | Self::ExitRange => Ok(()),
        }
    }

    /// Whether the device has anything to do for it.
    pub fn is_work(&self) -> bool {
        !matches!(self, Self::EnterRange(_) | Self::ExitRange)
    }

    fn work(&self) -> Work {
        match self {
            Self::Launch(_) => Work::Kernel,
            Self::Copy { .. } => Work::Copy,
            Self::Set { .. } | Self::EnterRange(_) | Self::ExitRange => Work::Other,
        }
    }

    pub fn submit(&self, queue: &Arc<Queue>) -> Result<()> {
        queue.submit(self.work(), self.accesses(), |stream| match profile::covers(queue) {
            true => profile::issue(queue, std::slice::from_ref(self)),
            false => self.issue(stream),
        })
    }

    /// Tells the memory that it writes whether it is part of an unfinished recording.
    pub fn count_recordings(&self, change: isize) {
        for access in self.accesses().into_iter().filter(|access| access.writes()) {
            access.allocation.history.count_recordings(change);
        }
    }
}
