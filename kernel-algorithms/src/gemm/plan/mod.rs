//! Chooses a product's kernel, tile and split, by a model of each one's time.
//!
//! The choice depends only on the shapes, their alignment, whether `beta` is zero, and the model of GPU.
//! So results repeat.

mod cost;
mod thin_policy;

use super::hopper::{persistent, tiled};
use super::split;
use cost::FixedTile;
use std::cell::RefCell;
use std::collections::HashMap;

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
    /// The lanes that share a stored row of the wide operand: 4 or 8. It is 4 for MMAs.
    pub lanes: u32,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    /// Whether `beta` is not zero.
    pub reads_result: bool,
    pub arch: u32,
    pub multiprocessors: u32,
}

/// The shared memory of an sm_90 multiprocessor, less what two blocks reserve.
const SHARED_BYTES: usize = 225 << 10;

/// The most plans that a thread remembers.
const MAX_CHOSEN: usize = 1024;

impl Traits {
    /// Whether the plan's kernel can run this product.
    pub fn allows(&self, Plan { kernel, splits }: Plan) -> bool {
        let (&Self { operand_bytes: bytes, arch, .. }, is_narrow) = (self, self.operand_bytes <= 2);
        splits > 0
            && match kernel {
                Kernel::Thin(policy) => self.allows_thin(policy),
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
        // The search takes longer than a launch.
        thread_local!(static CHOSEN: RefCell<HashMap<Traits, Plan>> = RefCell::default());
        let cached = CHOSEN.try_with(|chosen| {
            let mut chosen = chosen.borrow_mut();
            if chosen.len() == MAX_CHOSEN {
                chosen.clear();
            }
            *chosen.entry(*self).or_insert_with(|| self.search())
        });
        cached.unwrap_or_else(|_| self.search())
    }

    fn search(&self) -> Plan {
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
        let ([m, n, _], bytes) = (self.size, self.operand_bytes);
        if m.min(n) <= 8 && bytes > 1 {
            f(self.thin_plan(false));
            f(self.thin_plan(true));
        }
        if self.arch == 90 && bytes <= 2 {
            (2..=4).for_each(|width| f(Plan { kernel: Kernel::Persistent { width }, splits: 1 }));
            for tile in [[64, 64], [64, 128], [128, 64], [128, 128]] {
                self.for_each_tiled(tile, f);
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
            let FixedTile { tile, resident, .. } = FixedTile::of(kernel);
            self.for_each_split(self.tiles(tile), resident, |splits| f(Plan { kernel, splits }));
        }
    }

    /// The numbers of parts of K that are worth trying, if a multiprocessor holds `resident` blocks.
    fn for_each_split(&self, tiles: u64, resident: u32, f: impl FnMut(u32)) {
        let most = self.filling_splits(tiles, resident + 1);
        let filling = [1, resident / 2, resident].map(|blocks| self.filling_splits(tiles, blocks));
        let few = [1, 2, 3, 4, 6, 8];
        let others = filling.into_iter().filter(|splits| !few.contains(splits));
        few.into_iter().filter(|&splits| splits <= most).chain(others).for_each(f);
    }

    fn for_each_tiled(&self, tile: [u32; 2], f: &mut dyn FnMut(Plan)) {
        let k_tiles = self.size[2].div_ceil(128 / self.operand_bytes as u32);
        self.for_each_split(self.tiles(tile), 2, |parts| {
            let clusters = matches!(parts, 2 | 4 | 8).then_some((parts, 1));
            for (cluster, splits) in clusters.into_iter().chain([(1, parts)]) {
                // Large clusters of blocks that each fill a multiprocessor would leave many idle.
                for sharers in 1 + u32::from(cluster > 2)..=3 {
                    let room = SHARED_BYTES as u32 / sharers - 1024;
                    let (stages, needed) =
                        (room / (128 * (tile[0] + tile[1])), k_tiles.div_ceil(parts));
                    if stages > 2 || needed <= 2 {
                        let stages = stages.min(needed).clamp(2, tiled::MAX_STAGES as u32);
                        f(Plan {
                            kernel: Kernel::Tiled(TiledPolicy { tile, cluster, stages }),
                            splits,
                        });
                    }
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_hopper(size: [u32; 3], is_k_major: [bool; 2]) -> Plan {
        let traits = Traits {
            batches: 1,
            size,
            operand_bytes: 2,
            result_bytes: 2,
            is_k_major,
            is_aligned: [true; 2],
            has_aligned_result: true,
            reads_result: false,
            arch: 90,
            multiprocessors: 132,
        };
        traits.choose()
    }

    #[test]
    fn each_kind_of_shape_gets_its_kernel() {
        let (linear, plain) = ([true; 2], [true, false]);
        assert!(matches!(on_hopper([1, 768, 3072], linear).kernel, Kernel::Thin(_)));
        assert!(matches!(on_hopper([1, 4096, 4096], plain).kernel, Kernel::Tiled(_)));
        assert!(matches!(
            on_hopper([1024; 3], plain),
            Plan { kernel: Kernel::Tiled(_), splits: 1 }
        ));
        assert_eq!(on_hopper([4096; 3], plain).kernel, Kernel::Persistent { width: 4 });
        assert_eq!(on_hopper([3072; 3], plain).kernel, Kernel::Persistent { width: 3 });
        assert!(on_hopper([128, 128, 65536], plain).splits > 8);
    }

    #[test]
    fn the_largest_and_smallest_sizes_have_a_plan() {
        let most = (1 << 31) - 1024;
        for size in
            [[1, 1, 0], [1, 1, most], [most, 1, 1], [9, most, 9], [1 << 17, 1 << 17, 1 << 17]]
        {
            assert!(on_hopper(size, [true, false]).splits > 0, "{size:?}");
        }
    }
}
