//! The model of a plan's time, in nanoseconds.
//!
//! Its constants are a least-squares fit to the times that the GEMM benchmark's `sweep` prints on an
//! H200, adjusted to choose well. Those of [`Kernel::Ampere`] are estimates.

use super::{Kernel, Plan, SHARED_BYTES, ThinPolicy, TiledPolicy, Traits};
use crate::gemm::hopper::persistent;
use crate::gemm::{ampere, double, simt, thin};

/// Operands of more bytes than this come from memory, and not from the L2 cache.
const CACHED_BYTES: f32 = 45e6;

/// A kernel with one size of tile.
pub(super) struct FixedTile {
    pub tile: [u32; 2],
    /// The blocks that fill a multiprocessor.
    pub resident: u32,
    /// The FMAs that a multiprocessor does in a nanosecond.
    rate: f32,
    /// What each round of resident blocks loses to latency, as a number of blocks.
    idle: f32,
    /// A block's prologue and epilogue, as steps of K.
    steps: f32,
}

impl FixedTile {
    pub fn of(kernel: Kernel) -> Self {
        let (tile, resident, rate, idle, steps) = match kernel {
            Kernel::Ampere => (ampere::BLOCK_TILE, 2, 1400.0, 0.5, 48.0),
            Kernel::Double => (double::BLOCK_TILE, 2, 225.0, 0.25, 28.0),
            Kernel::SimtLarge => (simt::tile(4, 2, 2), 2, 245.0, 0.65, 28.0),
            Kernel::SimtTiny => (simt::tile(2, 1, 1), 16, 160.0, 2.75, 21.0),
            _ => (simt::tile(2, 1, 2), 4, 184.0, 0.58, 21.0),
        };
        Self { tile, resident, rate, idle, steps }
    }
}

impl Traits {
    pub(super) fn nanoseconds(&self, Plan { kernel, splits }: Plan) -> f32 {
        let partials =
            (splits as f32) * self.batches as f32 * self.size[0] as f32 * self.size[1] as f32;
        let reduction = if splits > 1 { 1300.0 + 0.0011 * partials } else { 0.0 };
        let copy = |at: usize| match self.is_aligned[at] {
            true => 0.0,
            false => 1500.0 + self.streaming(3.0 * self.operands()[at]),
        };
        let copies = copy(0) + copy(1);
        reduction
            + match kernel {
                Kernel::Thin(policy) => self.thin(policy, splits),
                Kernel::Tiled(policy) => copies + self.tiled(policy, splits),
                Kernel::Persistent { width } => copies + self.persistent(width),
                _ => copies + self.fixed(FixedTile::of(kernel), splits),
            }
    }

    /// The bytes of A and of B.
    fn operands(&self) -> [f32; 2] {
        let [m, n, k] = self.size.map(|size| size as f32);
        [m, n].map(|size| self.batches as f32 * size * k * self.operand_bytes as f32)
    }

    /// The time to move `bytes` once.
    fn streaming(&self, bytes: f32) -> f32 {
        bytes / (self.multiprocessors as f32 * if bytes > CACHED_BYTES { 32.0 } else { 53.0 })
    }

    /// The time to read the operands once.
    fn floor(&self) -> f32 {
        self.streaming(self.operands().iter().sum())
    }

    fn thin(&self, ThinPolicy { is_swapped, lanes, ways, .. }: ThinPolicy, splits: u32) -> f32 {
        let (warps, rounds) = self.thin_size(is_swapped, lanes);
        let at_once = self.multiprocessors * thin::MAX_WARPS;
        let turns = (warps * u64::from(ways * splits)).div_ceil(at_once.into()) as f32;
        let time = 1900.0 + self.floor().max(turns * 700.0 * rounds.div_ceil(ways * splits) as f32);
        // An MN-major operand gets no MMAs, and FMAs don't keep up with 16-bit elements.
        let is_slow = self.operand_bytes == 2 && !self.is_wide_k_major(is_swapped);
        if is_slow { 2.0 * time } else { time }
    }

    fn tiled(
        &self,
        policy @ TiledPolicy { tile, cluster, stages }: TiledPolicy,
        splits: u32,
    ) -> f32 {
        let ([m, n, k], multiprocessors) = (self.size, self.multiprocessors as f32);
        let k_tiles = k.div_ceil(128 / self.operand_bytes as u32).div_ceil(cluster * splits);
        let blocks = self.tiles(tile) as f32 * (cluster * splits) as f32;
        let by_registers = if self.operand_bytes == 1 { 192 } else { 320 } / tile[0];
        let resident = by_registers.min((SHARED_BYTES / policy.shared_bytes()) as u32).max(1);
        // The blocks of the busiest multiprocessor.
        let load = (blocks / multiprocessors).ceil();
        let rounds = (load / resident as f32).ceil();
        // Blocks that start early, and those of large clusters, are not spread evenly.
        let may_share = resident > 1 && load == 1.0 && 2.0 * blocks > multiprocessors;
        let crowding = 1.0
            + if may_share { 0.1 } else { 0.0 }
            + if cluster > 2 { 0.34 * (blocks / multiprocessors).min(2.0) } else { 0.0 };
        let [rows, columns] = [tile[0].min(m) as f32, tile[1].min(n) as f32];

        // The main loop is bound by the multiprocessor, by the latency of a stage, or by the caches.
        let products = 0.0184 * (tile[0] * tile[1]) as f32;
        let busy = load * k_tiles as f32 * products.max(0.515 * (rows + columns)) * crowding;
        let [a, b] = self.operands();
        let latency = products + if a + b > CACHED_BYTES { 830.0 } else { 123.0 };
        let in_flight = if k_tiles <= stages { k_tiles + 1 } else { stages - 1 };
        let fills_zeros =
            (0..2).any(|at| !self.is_k_major[at] && !self.size[at].is_multiple_of(64));
        let step = (latency / in_flight as f32).max(if fills_zeros { 517.0 } else { 126.0 });
        let traffic = blocks * k_tiles as f32 * (rows + columns) * 1.115 / multiprocessors;
        let unevenness = (load * multiprocessors / blocks).sqrt().sqrt();
        let bounds = [busy, rounds * k_tiles as f32 * step, traffic.max(self.floor() * unevenness)];
        let main_loop = bounds.iter().map(|bound| bound.powi(4)).sum::<f32>().sqrt().sqrt();

        // A large operand is read again for each tile along the other.
        let (large, passes) =
            if m < n { (b, m.div_ceil(tile[0])) } else { (a, n.div_ceil(tile[1])) };
        let rereading =
            if large > 16e6 * self.batches as f32 { passes as f32 * large / 128e3 } else { 0.0 };
        let epilogue = load * rows * columns * if cluster > 1 { 0.133 } else { 0.049 } * crowding;
        // A block that fills its multiprocessor can't start before the previous kernel has ended.
        let start = if resident == 1 { 2530.0 } else { 2190.0 } + 147.0 * cluster as f32;
        start + 2510.0 * (rounds - 1.0) + main_loop + rereading + epilogue
    }

    fn persistent(&self, width: u32) -> f32 {
        let clusters = (self.multiprocessors / 2).max(1).into();
        let rounds = self.tiles(persistent::cluster_tile(width)).div_ceil(clusters) as f32;
        let main_loop = self.size[2].div_ceil(64) as f32 * (206.0 + 109.4 * width as f32);
        let epilogue = width as f32 * if self.reads_result { 1260.0 } else { 660.0 };
        3000.0 + (rounds * (main_loop + epilogue)).max(1.15 * self.floor())
    }

    fn fixed(
        &self,
        FixedTile { tile, resident, rate, idle, steps }: FixedTile,
        splits: u32,
    ) -> f32 {
        let load = (self.tiles(tile) * u64::from(splits)).div_ceil(self.multiprocessors.into());
        // Blocks of one warp run four at a time. After the first round, large ones are placed in pairs.
        let load = match resident {
            16 => load.next_multiple_of(4),
            2 if load > 2 => load.next_multiple_of(2),
            _ => load,
        };
        let depth = self.size[2].div_ceil(splits).next_multiple_of(32).min(self.size[2]) as f32;
        let blocks = load as f32 + idle * load.div_ceil(resident.into()) as f32;
        1900.0 + self.floor().max(blocks * (tile[0] * tile[1]) as f32 * (depth + steps) / rate)
    }
}
