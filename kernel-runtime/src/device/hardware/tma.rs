//! The kernel's side of TMA. The crate's root adds the host's, to make the public module.

use super::cluster;
use super::mbarrier::Mbarrier;
use crate::compiler_abi::{gpu, on_device, spec};
use crate::memory::Source;
use crate::ptx;
use crate::ptx::shared_address;
use crate::{DevicePtr, Param, Pod, Slot, Tile, arch, sim};
use std::marker::PhantomData;

/// An array of `RANK` dimensions in global memory, whose last two are copied in tiles of `ROWS` by
/// `COLUMNS`. For sm_90 and later.
///
/// As with slices, `&TensorMap<T, ..>` only reads, and `&TensorMap<Slot<T>, ..>` writes too. A tile
/// is named by the indices of its first element, outermost first. It may lie partly or wholly
/// outside the array: there a load gives zeros, and a store does nothing. Its first column must be
/// a multiple of 16 bytes, or the copy panics. One thread starts each copy.
#[doc(alias = "CUtensorMap")]
#[repr(transparent)]
pub struct TensorMap<E, const ROWS: usize, const COLUMNS: usize, const RANK: usize = 2> {
    raw: TensorMapParam<RANK>,
    element: PhantomData<E>,
}

/// The kernel parameter behind a [`TensorMap`].
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct TensorMapParam<const RANK: usize> {
    /// The driver's `CUtensorMap`. The simulator does not use it.
    pub(crate) encoded: [u64; 16],
    pub(crate) first: DevicePtr<u8>,
    pub(crate) len: usize,
    /// The rows of a tile that a copy moves.
    pub(crate) rows: usize,
    pub(crate) shape: [usize; RANK],
    /// In bytes.
    pub(crate) strides: [usize; RANK],
}

// SAFETY: a map gives the access that a slice of `E` gives.
unsafe impl<E, const ROWS: usize, const COLUMNS: usize, const RANK: usize> Param
    for TensorMap<E, ROWS, COLUMNS, RANK>
{
    type Raw = TensorMapParam<RANK>;

    #[inline(always)]
    unsafe fn from_raw(raw: &Self::Raw) -> &Self {
        // SAFETY: the map is a transparent wrapper. TMA can't read a thread's local copy, so on a
        // GPU this borrows the kernel parameter itself, as `__grid_constant__` does.
        unsafe {
            if on_device() {
                &*(gpu!(u64; spec::PARAMETER, raw.encoded[0]) as *const Self)
            } else {
                &*std::ptr::from_ref(raw).cast()
            }
        }
    }
}

impl<E: Source, const ROWS: usize, const COLUMNS: usize, const RANK: usize>
    TensorMap<E, ROWS, COLUMNS, RANK>
{
    /// The array's size in each dimension.
    #[inline(always)]
    pub fn shape(&self) -> [usize; RANK] {
        self.raw.shape
    }

    /// The whole buffer, for ordinary loads and stores.
    #[inline(always)]
    pub fn elements(&self) -> &[E] {
        // SAFETY: the argument's access covers these elements, in the mode that `E` needs.
        unsafe { &*std::ptr::slice_from_raw_parts(self.raw.first.cast().as_ptr(), self.raw.len) }
    }

    /// Prefetches the map's descriptor, so that the first copy begins sooner.
    #[doc(alias = "prefetch.tensormap")]
    #[inline(always)]
    #[track_caller]
    pub fn prefetch(&self) {
        arch::require::<90>();
        // SAFETY: a hint.
        unsafe { ptx!("prefetch.tensormap [{}];", in(reg) &raw const *self, simulator {}) }
    }

    /// Starts to copy the tile at `from` into `to`. Its [bytes](Tile::BYTES) count toward `barrier`,
    /// or those of [its first rows](crate::tma::Tiled::first_rows).
    ///
    /// # Panics
    ///
    /// If the tile's first column is not at a multiple of 16 bytes.
    ///
    /// # Safety
    ///
    /// An arrival at `barrier` must [expect](Mbarrier::arrive_expecting) the bytes, and a thread must
    /// wait for that phase before the block ends, unless the launch panics. The simulator checks
    /// this.
    #[doc(alias = "cp.async.bulk.tensor")]
    #[inline(always)]
    #[track_caller]
    pub unsafe fn load(
        &self,
        to: &Tile<E::Value, ROWS, COLUMNS>,
        from: [i32; RANK],
        barrier: &Mbarrier,
    ) {
        let coordinates = Self::coordinates(from);
        // SAFETY: the types make the tile fit, and the caller sees that it outlasts the copy.
        unsafe {
            ptx!(
                "cp.async.bulk.tensor.{}d.shared::cta.global.mbarrier::complete_tx::bytes",
                "[{}], [{}, {}], [{}];",
                const RANK, in(reg) shared_address(to), in(reg) &raw const *self, in(reg) coordinates,
                in(reg) barrier.address(),
                simulator {
                    sim::tma_load(to.as_ptr().addr(), &self.tile_at(&from), barrier.key())
                },
            );
        }
    }

    /// Like [`load`](Self::load), into the same tile of several blocks of the cluster. `blocks` has
    /// a bit for each one's [`cluster::block_rank`]. The bytes count toward each one's barrier.
    ///
    /// # Panics
    ///
    /// As `load` does, and if `blocks` is zero or has a bit for a block that the cluster lacks.
    ///
    /// # Safety
    ///
    /// As for `load`, in each of those blocks.
    #[doc(alias = "cp.async.bulk.tensor", alias = "multicast::cluster")]
    #[inline(always)]
    #[track_caller]
    pub unsafe fn multicast(
        &self,
        to: &Tile<E::Value, ROWS, COLUMNS>,
        from: [i32; RANK],
        barrier: &Mbarrier,
        blocks: u16,
    ) {
        assert!(blocks != 0, "a multicast's mask must have at least one block");
        cluster::assert_member(15_u32.wrapping_sub(blocks.leading_zeros()));
        let coordinates = Self::coordinates(from);
        // SAFETY: as for `load`. Every block has the same shared memory.
        unsafe {
            ptx!(
                concat!(
                    "cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes",
                    ".multicast::cluster [{}], [{}, {}], [{}], {};",
                ),
                const RANK, in(reg) shared_address(to), in(reg) &raw const *self, in(reg) coordinates,
                in(reg) barrier.address(), in(reg) blocks,
                simulator {
                    for block in (0..16).filter(|block| blocks >> block & 1 != 0) {
                        let to = sim::map_shared_rank(to.as_ptr().addr(), block);
                        sim::tma_load(to, &self.tile_at(&from), sim::map_shared_rank(barrier.key(), block));
                    }
                },
            );
        }
    }

    /// The indices as PTX takes them, innermost first.
    #[inline(always)]
    #[track_caller]
    fn coordinates(indices: [i32; RANK]) -> [i32; RANK] {
        arch::require::<90>();
        let mut coordinates = indices;
        for axis in 0..RANK {
            coordinates[axis] = indices[const { RANK - 1 }.wrapping_sub(axis)];
        }
        let column = coordinates[0];
        assert!(
            column & const { 16 / size_of::<E>() as i32 - 1 } == 0,
            "a tile must start at a multiple of 16 bytes, not at column {column}"
        );
        coordinates
    }

    fn tile_at<'a>(&'a self, coordinates: &'a [i32; RANK]) -> sim::TensorTile<'a> {
        let TensorMapParam { first, rows, shape, strides, .. } = &self.raw;
        let (first, row_bytes) = (first.address() as usize, COLUMNS * size_of::<E>());
        sim::TensorTile { first, shape, strides, corner: coordinates, rows: *rows, row_bytes }
    }
}

impl<T: Pod, const ROWS: usize, const COLUMNS: usize, const RANK: usize>
    TensorMap<Slot<T>, ROWS, COLUMNS, RANK>
{
    /// Starts to copy `from` into the tile at `to`.
    ///
    /// The threads that wrote `from` must first call [`fence`], and then synchronise with this one
    /// at a barrier. The tile can be written again after [`wait_stores`].
    ///
    /// # Panics
    ///
    /// If an index is negative, or the tile's first column is not at a multiple of 16 bytes.
    #[doc(alias = "cp.async.bulk.tensor")]
    #[inline(always)]
    #[track_caller]
    pub fn store(&self, to: [i32; RANK], from: &Tile<T, ROWS, COLUMNS>) {
        let coordinates = Self::coordinates(to);
        for index in coordinates {
            assert!(index >= 0, "a store must not start at the negative index {index}");
        }
        // SAFETY: it writes slots within the array, and the exit protocol keeps the thread alive
        // until the tile has been read.
        unsafe {
            ptx!(
                "cp.async.bulk.tensor.{}d.global.shared::cta.bulk_group [{}, {}], [{}];",
                "cp.async.bulk.commit_group;",
                const RANK, in(reg) &raw const *self, in(reg) coordinates, in(reg) shared_address(from),
                simulator { sim::tma_store(&self.tile_at(&to), from.as_ptr().addr()) },
            );
        }
    }
}

impl<E, const ROWS: usize, const COLUMNS: usize, const RANK: usize> std::fmt::Debug
    for TensorMap<E, ROWS, COLUMNS, RANK>
{
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TensorMap").field("shape", &self.raw.shape).finish_non_exhaustive()
    }
}

/// Makes this thread's writes to shared memory visible to later TMA stores and `wgmma`, which
/// read it through the async proxy.
#[doc(alias = "fence.proxy.async")]
#[inline(always)]
#[track_caller]
pub fn fence() {
    arch::require::<90>();
    // SAFETY: a fence.
    unsafe { ptx!("fence.proxy.async.shared::cta;", simulator { sim::proxy_fence() }) }
}

/// Waits until all this thread's stores but the last `PENDING` have read their tiles.
#[doc(alias = "cp.async.bulk.wait_group.read")]
#[inline(always)]
#[track_caller]
pub fn wait_stores<const PENDING: usize>() {
    arch::require::<90>();
    // SAFETY: it only waits.
    unsafe {
        ptx!(
            "cp.async.bulk.wait_group.read {};", const PENDING,
            simulator { sim::tma_wait_stores(PENDING) },
        );
    }
}

/// Waits until all this thread's stores have reached global memory, as the kernel's end does.
#[doc(alias = "cp.async.bulk.wait_group")]
#[inline(always)]
#[track_caller]
pub fn finish_stores() {
    arch::require::<90>();
    // SAFETY: it only waits.
    unsafe { ptx!("cp.async.bulk.wait_group 0;", simulator { sim::tma_finish_stores() }) }
}
