//! The bugs that the simulator reports.

use crate::base::Dim3;
use std::fmt;

/// A location in a kernel's source.
pub(crate) type SourceLocation = &'static std::panic::Location<'static>;

/// A result whose error is a bug in the kernel.
pub(crate) type Outcome<T = ()> = Result<T, Box<Violation>>;

/// A bug that the simulator's checks found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// What sort of bug it is.
    pub kind: ViolationKind,
    /// The kernel's name, or `None` if the host made the mistake.
    pub kernel: Option<String>,
    /// The parameter's or static's name, or where the shared memory was declared.
    pub buffer: Option<String>,
    /// The element's index in that buffer, counted through all the rows of a tile.
    pub index: Option<usize>,
    /// The threads involved, the earlier one first.
    pub threads: Vec<Witness>,
    /// What caused it, or how to fix it.
    advice: String,
}

/// The sorts of [`Violation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ViolationKind {
    /// Two accesses to one byte, at least one a write, with nothing to order them.
    Race,
    /// A read of memory that nothing wrote.
    Unwritten,
    /// Threads wait at different barriers.
    BarrierMismatch,
    /// A lane waits for one that is at another operation, or that gave another mask.
    WarpMismatch,
    /// A shuffle reads a lane that takes no part in it.
    AbsentLane,
    /// No thread can go on.
    Deadlock,
    /// The launch needs more than the simulator can give it.
    Capacity,
}

/// One thread's part in a [`Violation`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Witness {
    /// The thread's index in its block.
    pub thread: Dim3,
    /// The block's index in the grid.
    pub block: Dim3,
    /// What it did, such as `writes`.
    pub action: String,
    /// The source file and line, or `None` for a thread that has returned or that read a slice.
    pub location: Option<(&'static str, u32)>,
}

impl Violation {
    pub(super) fn new(
        kind: ViolationKind,
        threads: impl IntoIterator<Item = Witness>,
        advice: impl Into<String>,
    ) -> Box<Self> {
        let (threads, advice) = (threads.into_iter().collect(), advice.into());
        Box::new(Self { kind, kernel: None, buffer: None, index: None, threads, advice })
    }

    /// Adds the buffer's name and the element's index.
    pub(super) fn at(mut self: Box<Self>, (buffer, index): (String, usize)) -> Box<Self> {
        (self.buffer, self.index) = (Some(buffer), Some(index));
        self
    }

    /// The host tried to read element `index` of a buffer, which nothing wrote.
    pub(crate) fn unwritten_download(index: usize, at: SourceLocation) -> Self {
        let advice = format!(
            "the host reads it at {}:{}; write every element first, or allocate with `zeros`",
            at.file(),
            at.line()
        );
        Self { index: Some(index), ..*Self::new(ViolationKind::Unwritten, [], advice) }
    }
}

impl fmt::Display for ViolationKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Race => "data race",
            Self::Unwritten => "read of unwritten memory",
            Self::BarrierMismatch => "threads at different barriers",
            Self::WarpMismatch => "lanes at different warp operations",
            Self::AbsentLane => "shuffle from an absent lane",
            Self::Deadlock => "deadlock",
            Self::Capacity => "too much to simulate",
        })
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "thread {} of block {} {}", self.thread, self.block, self.action)?;
        self.location.map_or(Ok(()), |(file, line)| write!(f, " at {file}:{line}"))
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        if let Some(kernel) = &self.kernel {
            write!(f, " in kernel `{kernel}`")?;
        }
        match (&self.buffer, self.index) {
            (Some(buffer), Some(index)) => write!(f, ", at index {index} of `{buffer}`")?,
            (None, Some(index)) => write!(f, ", at index {index} of a buffer")?,
            (_, None) => {}
        }
        self.threads.iter().try_for_each(|witness| write!(f, "\n  {witness}"))?;
        write!(f, "\n  {}", self.advice)
    }
}

impl std::error::Error for Violation {}

/// Turns ranks into the indices that a report shows.
pub(super) trait Witnesses {
    /// Describes thread `rank` of the block whose rank in the grid is `block`.
    fn witness(&self, block: u64, rank: usize, action: &str, at: Option<SourceLocation>)
    -> Witness;
}
