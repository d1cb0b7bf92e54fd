//! Chooses a product's kernel, tile and split, by a model of each one's time.
//!
//! The choice depends only on the shapes, their alignment and the model of GPU, so results repeat.

use super::hopper::{persistent, tiled};
use super::{ampere, double, simt, split, thin};

/// How a product runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    /// What multiplies.
    pub kernel: Kernel,
    /// The most parts of K, whose sums a second kernel adds up.
    pub splits: u32,
}

/// A kernel, with the choices that it takes at its launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    /// For few rows or few columns.
    Thin(ThinPolicy),
    /// `wgmma` on small tiles.
    Tiled(TiledPolicy),
    /// `wgmma` on large tiles.
    Persistent {
        /// A tile's columns, in 64s: 2, 3 or 4.
        width: u32,
    },
    /// `mma.sync` on 16-bit floats.
    Ampere,
    /// FMAs on tiles of 128 × 128.
    SimtLarge,
    /// FMAs on tiles of 64 × 64.
    SimtSmall,
    /// FMAs on tiles of 32 × 32.
    SimtTiny,
    /// For `f64`.
    Double,
}

/// The block of [`Kernel::Thin`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ThinPolicy {
    /// Whether B is the thin operand, and not A.
    pub is_swapped: bool,
    /// The warps that lie side by side.
    pub groups: u32,
    /// The warps that share K.
    pub ways: u32,
}

/// The block of [`Kernel::Tiled`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TiledPolicy {
    /// Its rows and columns: 64 or 128 each.
    pub tile: [u32; 2],
    /// The blocks that share K.
    pub cluster: u32,
    /// The K tiles in shared memory.
    pub stages: u32,
}

/// [`gemm`](super::gemm) by a given plan.
///
/// # Errors
///
/// Those of `gemm`, and `Error::Invalid` if the plan's kernel can't run the product.
#[cfg(feature = "tuning")]
pub fn gemm_planned<T, O, const TA: bool, const TB: bool>(
    stream: &kernel_runtime::Stream,
    plan: Option<Plan>,
    alpha: T::Accumulator,
    a: super::Matrix<&kernel_runtime::Buffer<T, impl kernel_runtime::storage::Storage>, TA>,
    b: super::Matrix<&kernel_runtime::Buffer<T, impl kernel_runtime::storage::Storage>, TB>,
    beta: T::Accumulator,
    c: super::Matrix<&mut kernel_runtime::Buffer<O, impl kernel_runtime::storage::StorageMut>>,
) -> crate::Result<()>
where
    T: super::Element,
    O: super::Element<Accumulator = T::Accumulator>,
{
    super::queue(stream, plan, alpha, a, b, beta, c, (), super::unchanged)
}

/// What a plan depends on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Traits {
    pub batches: u32,
    /// M, N and K.
    pub size: [u32; 3],
    pub operand_bytes: usize,
    pub result_bytes: usize,
    /// Of A and of B.
    pub is_k_major: [bool; 2],
    /// Whether their rows start at multiples of 16 bytes.
    pub is_aligned: [bool; 2],
    /// Whether C can have a tensor map.
    pub has_aligned_result: bool,
    pub arch: u32,
    pub multiprocessors: u32,
}

/// The shared memory of an sm_90 multiprocessor, less what two blocks reserve.
const SHARED_BYTES: usize = 225 << 10;

impl Traits {
    /// Whether the plan's kernel can run this product.
    pub fn allows(&self, Plan { kernel, splits }: Plan) -> bool {
        let (&Self { size: [m, n, _], operand_bytes: bytes, arch, .. }, is_narrow) =
            (self, self.operand_bytes <= 2);
        splits > 0
            && match kernel {
                Kernel::Thin(ThinPolicy { is_swapped, groups, ways }) => {
                    let most = thin::max_lines(bytes, self.is_k_major[usize::from(!is_swapped)]);
                    (bytes > 2 || (bytes == 2 && arch >= 80))
                        && if is_swapped { n } else { m } <= most
                        && (1..=thin::MAX_WARPS).contains(&groups.saturating_mul(ways))
                }
                Kernel::Tiled(policy @ TiledPolicy { tile, cluster, stages }) => {
                    (arch == 90 && is_narrow && tile.iter().all(|size| matches!(size, 64 | 128)))
                        && (1..=8).contains(&cluster)
                        && (2..=tiled::MAX_STAGES as u32).contains(&stages)
                        && policy.shared_bytes() <= SHARED_BYTES
                }
                Kernel::Persistent { width } => {
                    (arch == 90 && bytes == 2 && self.result_bytes > 1 && self.has_aligned_result)
                        && (splits == 1 && (2..=4).contains(&width))
                        && self.tiles(persistent::cluster_tile(width)) < 1 << 30
                }
                Kernel::Ampere => is_narrow && arch >= 80,
                Kernel::SimtLarge | Kernel::SimtTiny => bytes == 4,
                Kernel::SimtSmall => bytes <= 4,
                Kernel::Double => bytes == 8,
            }
    }

    /// The plan that the model expects to be the fastest.
    pub fn choose(&self) -> Plan {
        let mut best = (f32::INFINITY, None);
        self.for_each_candidate(&mut |plan| {
            if self.allows(plan) {
                let time = self.nanoseconds(plan);
                best = if time < best.0 { (time, Some(plan)) } else { best };
            }
        });
        best.1.expect("each type has a kernel for any GPU")
    }

    fn tiles(&self, [rows, columns]: [u32; 2]) -> u64 {
        let [m, n, _] = self.size;
        u64::from(m.div_ceil(rows)) * u64::from(n.div_ceil(columns)) * u64::from(self.batches)
    }

    /// The most parts of K for which `tiles` make no more than `per_multiprocessor` blocks for each.
    fn filling_splits(&self, tiles: u64, per_multiprocessor: u32) -> u32 {
        let most = u64::from(per_multiprocessor * self.multiprocessors) / tiles;
        (most as u32).min(self.size[2].div_ceil(split::granule(self.operand_bytes))).max(1)
    }

    fn for_each_candidate(&self, f: &mut dyn FnMut(Plan)) {
        let ([m, n, k], bytes) = (self.size, self.operand_bytes);
        if m.min(n) <= 8 && bytes > 1 {
            f(self.thin_plan(false));
            f(self.thin_plan(true));
        }
        if self.arch == 90 && bytes <= 2 {
            (2..=4).for_each(|width| f(Plan { kernel: Kernel::Persistent { width }, splits: 1 }));
            for tile in [[64, 64], [64, 128], [128, 64], [128, 128]] {
                let tiles = self.tiles(tile);
                let parts = self.filling_splits(tiles, 1);
                for (cluster, splits) in [(1, 1), (2, 1), (parts.min(8), 1), (1, parts)] {
                    let k_tiles = k.div_ceil(128 / bytes as u32).div_ceil(cluster * splits);
                    let is_alone =
                        tiles * u64::from(cluster * splits) <= self.multiprocessors.into();
                    let room = if is_alone { SHARED_BYTES } else { SHARED_BYTES / 2 } as u32 - 1024;
                    let stages = (room / (128 * (tile[0] + tile[1]))).min(k_tiles).clamp(2, 8);
                    f(Plan {
                        kernel: Kernel::Tiled(TiledPolicy { tile, cluster, stages }),
                        splits,
                    });
                }
            }
            return;
        }
        let kernels: &[Kernel] = match bytes {
            8 => &[Kernel::Double],
            4 => &[Kernel::SimtLarge, Kernel::SimtSmall, Kernel::SimtTiny],
            _ if self.arch >= 80 => &[Kernel::Ampere],
            _ => &[Kernel::SimtSmall],
        };
        for &kernel in kernels {
            let (tile, resident, _) = fixed_tile(kernel);
            let tiles = self.tiles(tile);
            for splits in [1, self.filling_splits(tiles, 1), self.filling_splits(tiles, resident)] {
                f(Plan { kernel, splits });
            }
        }
    }

    /// The warps that cover the wide operand's columns, and the rounds of loads that cover K.
    fn thin_size(&self, is_swapped: bool) -> (u64, u32) {
        let [m, n, k] = self.size;
        let [width, depth] =
            thin::warp_tile(self.operand_bytes, self.is_k_major[usize::from(!is_swapped)]);
        let warps = if is_swapped { m } else { n }.div_ceil(width);
        (u64::from(warps) * u64::from(self.batches), k.div_ceil(depth * thin::LOADS as u32).max(1))
    }

    /// Shares K among as many warps as fill the GPU.
    fn thin_plan(&self, is_swapped: bool) -> Plan {
        let (warps, rounds) = self.thin_size(is_swapped);
        let wanted = (u64::from(self.multiprocessors * thin::MAX_WARPS) / warps)
            .clamp(1, rounds.into()) as u32;
        let ways = rounds.div_ceil(rounds.div_ceil(wanted.min(thin::MAX_WARPS)));
        let splits = if rounds.div_ceil(ways) > 3 { (wanted / ways).max(1) } else { 1 };
        let groups = (4 / ways).max(1);
        Plan { kernel: Kernel::Thin(ThinPolicy { is_swapped, groups, ways }), splits }
    }

    /// The constants were fitted on an H200, to the times that the benchmark's `sweep` prints.
    fn nanoseconds(&self, Plan { kernel, splits }: Plan) -> f32 {
        let ([m, n, k], bytes) = (self.size.map(|size| size as f32), self.operand_bytes as f32);
        let (batches, multiprocessors) = (self.batches as f32, self.multiprocessors as f32);
        let waves = |blocks: u64, at_once: u32| blocks.div_ceil(at_once.max(1).into()) as f32;
        let depth = k / splits as f32;
        let streaming = |bytes: f32| bytes / (30.0 * multiprocessors);
        let operands = [m, n].map(|size| batches * size * k * bytes);
        let copy = |at: usize| {
            if self.is_aligned[at] { 0.0 } else { 1500.0 + streaming(3.0 * operands[at]) }
        };
        let (copies, floor) = (copy(0) + copy(1), streaming(operands[0] + operands[1]));
        let reduction = if splits > 1 {
            1800.0 + streaming(8.0 * splits as f32 * batches * m * n)
        } else {
            0.0
        };
        reduction
            + match kernel {
                Kernel::Thin(ThinPolicy { is_swapped, ways, .. }) => {
                    let (warps, rounds) = self.thin_size(is_swapped);
                    let turns = waves(
                        warps * u64::from(ways * splits),
                        self.multiprocessors * thin::MAX_WARPS,
                    );
                    1500.0 + floor.max(turns * 700.0 * rounds.div_ceil(ways * splits) as f32)
                }
                Kernel::Tiled(TiledPolicy { tile, cluster, .. }) => {
                    let [rows, columns] = tile.map(|size| size as f32);
                    let step = (rows * columns * 0.024).max((rows + columns) * 1.5);
                    let blocks =
                        waves(self.tiles(tile) * u64::from(cluster * splits), self.multiprocessors);
                    let each = (depth * bytes / 128.0 / cluster as f32).ceil() * step
                        + rows * columns * 0.06;
                    copies
                        + 2500.0
                        + floor.max(blocks * each)
                        + if cluster > 1 { 1000.0 } else { 0.0 }
                }
                Kernel::Persistent { width } => {
                    let tiles = waves(
                        self.tiles(persistent::cluster_tile(width)),
                        self.multiprocessors / 2,
                    );
                    let each =
                        (k / 64.0).ceil() * (80.0 + 155.0 * width as f32) + 250.0 * width as f32;
                    copies + 3500.0 + floor.max(tiles * each)
                }
                _ => {
                    let (tile, resident, rate) = fixed_tile(kernel);
                    let blocks = waves(self.tiles(tile) * u64::from(splits), self.multiprocessors);
                    let crowding = 0.6 + 0.4 * (blocks / resident as f32).min(1.0);
                    let each = (tile[0] * tile[1]) as f32 * (depth + 48.0) / (rate * crowding);
                    copies + 3000.0 + floor.max(blocks * each)
                }
            }
    }
}

/// For a kernel with one size of tile: that size, the blocks that fill a multiprocessor, and the FMAs
/// that one then does in a nanosecond.
fn fixed_tile(kernel: Kernel) -> ([u32; 2], u32, f32) {
    match kernel {
        Kernel::Ampere => (ampere::BLOCK_TILE, 2, 1200.0),
        Kernel::Double => (double::BLOCK_TILE, 2, 190.0),
        Kernel::SimtLarge => (simt::tile(4, 2, 2), 2, 185.0),
        Kernel::SimtTiny => (simt::tile(2, 1, 1), 16, 120.0),
        _ => (simt::tile(2, 1, 2), 4, 145.0),
    }
}
