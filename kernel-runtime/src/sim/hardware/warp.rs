//! A warp's lane masks, and the collectives that its lanes can run.

/// The lanes of a warp, as bit masks.
#[derive(Clone)]
pub(crate) struct Warp {
    pub live: u32,
    /// The lanes that wait in a [`Collective`].
    pub waiting: u32,
    /// The lanes that wait in `active_mask`.
    pub in_active_mask: u32,
}

impl Warp {
    pub fn new(threads: usize) -> Self {
        Self { live: u32::MAX >> (32 - threads.min(32)), waiting: 0, in_active_mask: 0 }
    }
}

/// A warp operation. Lanes run it together if they call the same one with the same mask, from any
/// source location.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Collective {
    Sync,
    Shuffle(Shuffle),
    Ballot,
    Any,
    All,
    MatchAny,
    MatchAll,
    Reduce(Reduction),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shuffle {
    Index,
    Up,
    Down,
    Xor,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reduction {
    Add,
    Min,
    Max,
    SignedMin,
    SignedMax,
    And,
    Or,
    Xor,
}

impl Reduction {
    #[inline(always)]
    pub fn apply(self, a: u32, b: u32) -> u32 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::SignedMin => (a as i32).min(b as i32) as u32,
            Self::SignedMax => (a as i32).max(b as i32) as u32,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
        }
    }
}

impl Collective {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sync => "warp::sync",
            Self::Shuffle(Shuffle::Index) => "warp::shuffle",
            Self::Shuffle(Shuffle::Up) => "warp::shuffle_up",
            Self::Shuffle(Shuffle::Down) => "warp::shuffle_down",
            Self::Shuffle(Shuffle::Xor) => "warp::shuffle_xor",
            Self::Ballot => "warp::ballot",
            Self::Any => "warp::any",
            Self::All => "warp::all",
            Self::MatchAny => "warp::match_any",
            Self::MatchAll => "warp::match_all",
            Self::Reduce(_) => "warp::reduce",
        }
    }
}

/// One lane's operands for a [`Collective`].
#[derive(Clone, Copy)]
pub(crate) struct CollectiveOperands {
    pub op: Collective,
    pub mask: u32,
    pub value: u64,
    pub source: u8,
}

impl CollectiveOperands {
    pub const NONE: Self = Self { op: Collective::Sync, mask: 0, value: 0, source: 0 };
}
