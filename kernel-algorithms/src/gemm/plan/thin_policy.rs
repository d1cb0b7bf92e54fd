//! The block and the split of [`Kernel::Thin`].
//!
//! The thresholds are those that chose best over random shapes on an H200. An MN-major operand of 16
//! bits was not among them.

use super::{Kernel, Plan, ThinPolicy, Traits};
use crate::gemm::thin::{LOADS, MAX_WARPS, max_lines, warp_tile};

impl Traits {
    /// Whether the wide operand is K-major.
    pub(super) fn is_wide_k_major(&self, is_swapped: bool) -> bool {
        self.is_k_major[usize::from(!is_swapped)]
    }

    pub(super) fn allows_thin(
        &self,
        ThinPolicy { is_swapped, lanes, groups, ways }: ThinPolicy,
    ) -> bool {
        let (bytes, lines) = (self.operand_bytes, self.size[usize::from(is_swapped)]);
        (bytes > 2 || (bytes == 2 && self.arch >= 80))
            && lines <= max_lines(bytes, self.is_wide_k_major(is_swapped))
            && (lanes == 4 || (lanes == 8 && self.has_eight_lanes(is_swapped)))
            && (1..=MAX_WARPS).contains(&groups.saturating_mul(ways))
    }

    fn has_eight_lanes(&self, is_swapped: bool) -> bool {
        !self.is_wide_k_major(is_swapped) || self.operand_bytes > 2
    }

    /// The warps that cover the wide operand's columns, and the rounds of loads that cover K.
    pub(super) fn thin_size(&self, is_swapped: bool, lanes: u32) -> (u64, u32) {
        let [width, depth] = warp_tile(self.operand_bytes, self.is_wide_k_major(is_swapped), lanes);
        let warps = self.size[usize::from(!is_swapped)].div_ceil(width);
        let rounds = self.size[2].div_ceil(depth * LOADS as u32).max(1);
        (u64::from(warps) * u64::from(self.batches), rounds)
    }

    /// Eight lanes read whole cache lines, which is a tenth faster. Four suit short rows, and spread a
    /// small operand over more multiprocessors.
    fn thin_lanes(&self, is_swapped: bool) -> u32 {
        let bytes = |at: usize| u64::from(self.size[at]) * self.operand_bytes as u64;
        let (warps, rounds) = self.thin_size(is_swapped, 8);
        let is_small = match self.is_wide_k_major(is_swapped) {
            true => bytes(2) < 128 * LOADS as u64,
            false => {
                bytes(usize::from(!is_swapped)) <= 64
                    || (2 * warps <= self.multiprocessors.into() && rounds <= 128)
            }
        };
        if is_small || !self.has_eight_lanes(is_swapped) { 4 } else { 8 }
    }

    /// Shares K among as many warps as fill the GPU.
    pub(super) fn thin_plan(&self, is_swapped: bool) -> Plan {
        let lanes = self.thin_lanes(is_swapped);
        let (warps, rounds) = self.thin_size(is_swapped, lanes);
        let wanted = (u64::from(self.multiprocessors * MAX_WARPS) / warps).max(1) as u32;
        let power_below = |number: u32| 1 << number.max(1).ilog2();
        // A second kernel is worth its time only if multiprocessors would idle through many rounds.
        let (ways, splits) =
            if 4 * warps < u64::from(3 * self.multiprocessors) && rounds > 4 * MAX_WARPS {
                (8, (wanted / 8).clamp(1, rounds.div_ceil(8)))
            } else {
                // Warps that share a K-major row read memory in order, and end sooner.
                let least = if self.is_wide_k_major(is_swapped) { (rounds / 4).min(8) } else { 1 };
                let most = power_below(wanted.max(least)).min(MAX_WARPS);
                (rounds.div_ceil(rounds.div_ceil(most)), 1)
            };
        let policy = ThinPolicy { is_swapped, lanes, groups: (4 / ways).max(1), ways };
        Plan { kernel: Kernel::Thin(policy), splits }
    }
}
