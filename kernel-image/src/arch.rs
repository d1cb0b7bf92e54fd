//! GPU architectures, and the ways in which people and tools spell them.

use serde::{Deserialize, Serialize};
use std::fmt;

/// The oldest architecture that kernels are compiled for.
pub const BASE_ARCH: u32 = 75;

/// What code is compiled for. It displays as NVIDIA's tools spell it, such as `sm_80` or `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Arch {
    /// The compute capability: 90 is 9.0.
    pub number: u32,
    /// The code is architecture-specific, as the suffix `a` says, and runs on no later GPU.
    pub exact: bool,
}

impl Arch {
    /// That architecture and all later ones.
    pub const fn at_least(number: u32) -> Self {
        Self { number, exact: false }
    }

    /// Reads `sm_90`, `SM90a`, `compute_90`, `9.0`, `90` and the like. The suffix `f` of a family
    /// names the same GPU as none does.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_lowercase();
        let rest = text.strip_prefix("sm").or(text.strip_prefix("compute")).unwrap_or(&text);
        let digits = rest.strip_suffix(['a', 'f']).unwrap_or(rest).replace(['_', '-', '.'], "");
        Some(Self { number: digits.parse().ok()?, exact: rest.ends_with('a') })
    }

    /// Whether the code runs on a GPU of the architecture `gpu`.
    pub fn runs_on(self, gpu: u32) -> bool {
        if self.exact { self.number == gpu } else { self.number <= gpu }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.number, if self.exact { "a" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::Arch;

    #[test]
    fn each_spelling_gives_one_name() {
        let name = |text| Arch::parse(text).map(|arch| arch.to_string());
        for text in ["sm_90", " SM90 ", "compute_90", "9.0", "90", "sm-90", "sm_90f"] {
            assert_eq!(name(text).as_deref(), Some("sm_90"), "{text}");
        }
        assert_eq!(name("Sm_100A").as_deref(), Some("sm_100a"));
        assert_eq!(["", "sm_", "hopper", "sm_90aa"].map(name), [const { None }; 4]);
    }
}
