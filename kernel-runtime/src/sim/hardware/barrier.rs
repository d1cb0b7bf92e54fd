//! The forms of a block's barrier (`bar.sync` and `bar.red`).

/// The forms of a block's barrier.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Barrier {
    Sync,
    Count,
    And,
    Or,
}

impl Barrier {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sync => "sync",
            Self::Count => "sync_count",
            Self::And => "sync_and",
            Self::Or => "sync_or",
        }
    }
}
