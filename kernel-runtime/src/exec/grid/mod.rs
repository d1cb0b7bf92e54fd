//! The shape of a launch.

pub(crate) mod extent;
pub(crate) mod limits;

use crate::base::{DeviceInfo, Shape};
use crate::error::Result;
use extent::Extent;
use limits::Limits;

/// How many threads a launch has, and how they form blocks.
///
/// An [`Extent`] converts to a grid of at least that many threads in each dimension, with a block
/// size that suits the kernel. One that fits in such a block gets exactly that many. The
/// launch checks the grid, and does nothing if it is empty.
///
/// ```
/// # use kernel_runtime::Grid;
/// Grid::from(1_000_000);
/// Grid::from((1920, 1080));
/// Grid::new((8, 8), (16, 16)); // blocks, then threads in each
/// Grid::covering(1_000_000, 128).with_shared(4096);
/// ```
#[doc(alias("cudaLaunchConfig_t", "LaunchConfig"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    layout: Layout,
    shared: usize,
    cluster: [i16; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Layout {
    Exact { blocks: [i64; 3], threads: [i64; 3] },
    Covering { extent: [i64; 3], threads: Option<[i64; 3]> },
}

impl<E: Extent> From<E> for Grid {
    #[inline]
    fn from(extent: E) -> Self {
        Self {
            layout: Layout::Covering { extent: extent.sizes(), threads: None },
            shared: 0,
            cluster: [1; 3],
        }
    }
}

impl Grid {
    /// Exactly this many blocks, each of this many threads.
    #[inline]
    pub fn new(blocks: impl Extent, threads: impl Extent) -> Self {
        let layout = Layout::Exact { blocks: blocks.sizes(), threads: threads.sizes() };
        Self { layout, shared: 0, cluster: [1; 3] }
    }

    /// The fewest blocks of `threads` that have a thread for each point of `extent`.
    #[inline]
    pub fn covering(extent: impl Extent, threads: impl Extent) -> Self {
        let layout = Layout::Covering { extent: extent.sizes(), threads: Some(threads.sizes()) };
        Self { layout, shared: 0, cluster: [1; 3] }
    }

    /// Gives each block this many bytes of dynamic shared memory.
    #[doc(alias("dynamicSmemBytes", "sharedMemBytes"))]
    #[inline]
    #[must_use]
    pub fn with_shared(self, bytes: usize) -> Self {
        Self { shared: bytes, ..self }
    }

    /// Groups the blocks into [clusters](crate::cluster) of this many, at most 8 in all, on sm_90
    /// and later. It must divide an exact number of blocks. A grid that covers an extent grows to fit.
    #[doc(alias("cudaLaunchAttributeClusterDimension", "__cluster_dims__"))]
    #[inline]
    #[must_use]
    pub fn with_cluster(self, blocks: impl Extent) -> Self {
        let narrow = |size: i64| size.clamp(i16::MIN.into(), i16::MAX.into()) as i16;
        Self { cluster: blocks.sizes().map(narrow), ..self }
    }

    /// Checks the cluster, and gives a number of blocks that it divides.
    #[cold]
    fn clustered(
        &self,
        blocks: [u64; 3],
        limits: &Limits,
        device: &DeviceInfo,
    ) -> Result<[u64; 3]> {
        const MOST: i64 = 8;
        let [x, y, z] = self.cluster.map(i64::from);
        if x.min(y).min(z) < 1 || x * y * z > MOST {
            let why = format_args!("a cluster must have 1 to {MOST} blocks, not ({x}, {y}, {z})");
            return Err(limits.refuse(why));
        } else if device.arch < 90 {
            return Err(limits.refuse(format_args!("clusters need sm_90 or later, not {device}")));
        } else if limits.cooperative {
            return Err(limits
                .refuse(format_args!("it waits for its whole grid, so it can't have clusters")));
        }
        let whole = [0, 1, 2].map(|axis| blocks[axis].next_multiple_of(self.cluster[axis] as u64));
        if whole != blocks && matches!(self.layout, Layout::Exact { .. }) {
            let [a, b, c] = blocks;
            let why =
                format_args!("clusters of ({x}, {y}, {z}) don't divide ({a}, {b}, {c}) blocks");
            return Err(limits.refuse(why));
        }
        Ok(whole)
    }

    /// The shape to launch, or `None` if there are no threads.
    #[inline]
    pub(crate) fn resolve(&self, limits: &Limits, device: &DeviceInfo) -> Result<Option<Shape>> {
        let (outer, threads) = match self.layout {
            Layout::Exact { blocks, threads } => (blocks, Some(threads)),
            Layout::Covering { extent, threads } => (extent, threads),
        };
        let least = outer.into_iter().chain(threads.unwrap_or([1; 3])).fold(1, i64::min);
        if least < 0 {
            return Err(limits.refuse(format_args!("a size is negative: {least}")));
        }
        if outer.contains(&0) || least == 0 && matches!(self.layout, Layout::Exact { .. }) {
            return Ok(None);
        }
        if least == 0 {
            return Err(limits.refuse(format_args!("blocks of no threads can't cover an extent")));
        }
        let mut outer = outer.map(|size| size as u64);
        let asked = outer;
        let threads = match threads {
            Some(threads) => threads.map(|size| size as u64),
            None => block_for(outer, limits.preferred_threads.into(), device),
        };
        if matches!(self.layout, Layout::Covering { .. }) {
            outer = [0, 1, 2].map(|axis| match threads[axis] {
                size if size.is_power_of_two() => (outer[axis] + size - 1) >> size.trailing_zeros(),
                size => outer[axis].div_ceil(size),
            });
        }
        if self.cluster != [1; 3] {
            outer = self.clustered(outer, limits, device)?;
        }
        limits.check_block(
            threads.into_iter().fold(1, u64::saturating_mul),
            self.shared,
            device,
        )?;
        let all = outer.into_iter().chain(threads).fold(1, u64::saturating_mul);
        let block = threads;
        let threads = limits.within(block, device.max_block, "threads in a block")?;
        let blocks = limits.within(outer, device.max_grid, "blocks")?;
        if all > i64::MAX as u64 {
            return Err(limits.refuse(format_args!("a launch must have fewer than 2⁶³ threads")));
        }
        let [x, y, z] = match self.layout {
            Layout::Covering { .. } => asked,
            Layout::Exact { .. } => [0, 1, 2].map(|axis| asked[axis] * block[axis]),
        };
        Ok(Some(Shape {
            extent: [x, y, z, x * y * z],
            threads,
            blocks,
            shared: limits.padded(self.shared),
            cooperative: limits.cooperative,
            starts_early: limits.starts_early,
            cluster: self.cluster.map(|size| size as u8),
        }))
    }
}

/// Shares at most `budget` threads among the dimensions of a block.
#[inline]
fn block_for(extent: [u64; 3], budget: u64, device: &DeviceInfo) -> [u64; 3] {
    if extent[1] == 1 && extent[2] == 1 {
        return [extent[0].min(budget), 1, 1];
    } else if extent.into_iter().fold(1, u64::saturating_mul) <= budget
        && extent[2] <= device.max_block.z.into()
    {
        return extent;
    }
    let useful = extent.map(u64::next_power_of_two);
    let enough = |axis: usize, most: u32| extent[axis].div_ceil(most.into()).next_power_of_two();
    let (mut block, mut left) = ([1; 3], 1 << budget.ilog2());
    // First keep within the grid's short dimensions. Then give a warp one row, so that its loads
    // coalesce, and spread the rest.
    for (axis, wanted) in [
        (1, enough(1, device.max_grid.y)),
        (2, enough(2, device.max_grid.z)),
        (0, useful[0].min(32)),
        (1, useful[1]),
        (2, useful[2].min(device.max_block.z.into())),
        (0, useful[0]),
    ] {
        let factor = (wanted / block[axis]).clamp(1, left);
        block[axis] *= factor;
        left /= factor;
    }
    block
}
