//! A mask as bits, and the kernel that visits the set ones.
//!
//! A selection must know its length before it can allocate its result, so it reads the mask twice
//! in any case. The first pass packs it, and counts each *tile* of 1,024 flags. After a scan of those
//! counts, a warp knows the *rank* of each set bit in its tile: the number of set bits before it. So
//! the second pass needs no look-back, and reads only the elements that are selected.

use crate::addressed::{Addressed, AddressedArgs};
use crate::elementwise::copy::in_c_order;
use crate::error::{Result, bail};
use crate::raw::{RawArray, allocate};
use crate::repeat::repeat;
use bytemuck::Zeroable;
use kernel_algorithms::inclusive_scan_in_place;
use kernel_algorithms::warp::inclusive_scan;
use kernel_runtime::Access;
use kernel_runtime::prelude::*;
use ndarray::Order;

const THREADS: usize = 256;
const LANES: usize = warp::SIZE as usize;

/// The flags in a word of the bitmap, which one lane takes, and in a tile, which one warp takes.
const WORD: usize = u32::BITS as usize;
const TILE: usize = LANES * WORD;

/// The loads that a lane has in flight.
const BATCH: usize = 8;

/// A warp's part of shared memory.
const STAGE: usize = padded(TILE as u32);

/// The flags of one word, a byte each.
type Flags = [Vector4<u32>; 2];

/// What to do for each set bit, given its index in the mask and its rank.
pub(super) trait Visitor: Copy + Send + 'static {
    type Word: Copy + Zeroable;

    /// How many times each bit is visited: once for each word of an element.
    #[inline(always)]
    fn words(&self) -> u64 {
        1
    }

    /// # Safety
    ///
    /// The visitor's arrays must have elements at `index` and `rank`, and those a `word`.
    unsafe fn load(&self, index: u64, rank: u64, word: u64) -> Self::Word;

    /// # Safety
    ///
    /// As for `load`, and no other thread may access that word.
    unsafe fn store(&self, index: u64, rank: u64, word: u64, value: Self::Word);
}

/// The elements of a mask, in C order.
pub(super) struct Bitmap<'a> {
    stream: &'a Stream,
    len: usize,
    /// Whole tiles, padded with zeros.
    words: Buffer<u32>,
    /// The number of set bits up to the end of each tile.
    ends: Buffer<usize>,
}

impl<'a> Bitmap<'a> {
    /// `mask` must hold `bool`s.
    pub fn new(stream: &'a Stream, mask: &RawArray<'_>) -> Result<Self> {
        let len = mask.layout.len();
        let tiles = len.div_ceil(TILE);
        let (mut words, mut ends) = (stream.uninit(tiles * LANES)?, stream.uninit(tiles)?);
        if len > 0 {
            let is_aligned = mask.address().is_multiple_of(align_of::<Flags>() as u64);
            let is_ready = is_aligned && mask.layout.is_in(Order::C);
            let copy = (!is_ready).then(|| in_c_order(stream, mask, allocate::<u8>)).transpose()?;
            let bytes = copy.as_ref().map_or(mask.access(), |copy| copy.bytes.access());
            let split = len - len % WORD;
            // SAFETY: the bytes are the mask's elements and start aligned. Only this launch, which
            // does not write them, gets the slices.
            let (flags, tail) =
                unsafe { (bytes.narrow(0..split).as_slice(), bytes.narrow(split..len).as_slice()) };
            stream.launch(grid(tiles), pack(&flags, &tail, &mut words, &mut ends))?;
        }
        if tiles > 1 {
            inclusive_scan_in_place(stream, &mut ends, usize::wrapping_add)?;
        }
        Ok(Self { stream, len, words, ends })
    }

    /// Waits for the number of set bits.
    pub fn count(&self) -> Result<usize> {
        if self.stream.is_recording() {
            bail!(
                "can't select by a mask while recording a graph, as the host must wait for the \
                 result's length; use `where_`, `assign_where` or `kernel_algorithms::select_into`"
            );
        }
        let mut count = [0];
        if let Some(last) = self.ends.len().checked_sub(1) {
            self.stream.download(&self.ends.slice(last..), &mut count)?;
        }
        Ok(count[0])
    }

    /// Queues a visit to each set bit. Unless there are `count` of them, it fails and visits none.
    ///
    /// # Safety
    ///
    /// The visitor must access only `memory`, for any index of the mask and any rank below `count`.
    /// What it writes for one bit, it must not access for another.
    pub unsafe fn visit(
        &self,
        visitor: impl Visitor,
        count: usize,
        memory: [Access<'_>; 2],
    ) -> Result<()> {
        if self.len == 0 {
            return match count {
                0 => Ok(()),
                _ => bail!("the mask selects 0 elements, but there are {count} values"),
            };
        }
        let operands = AddressedArgs { plan: visitor, memory };
        // SAFETY: the caller's promise.
        let call = unsafe { visit_bits(&self.words, &self.ends, self.len, count, operands) };
        Ok(self.stream.launch(grid(self.ends.len()), call)?)
    }
}

fn grid(tiles: usize) -> Grid {
    Grid::covering(tiles * LANES, THREADS.min(tiles * LANES))
}

/// Packs `flags` and then `tail` into `words`, and counts the set bits of each tile.
#[kernel(max_threads = THREADS)]
fn pack(flags: &[Flags], tail: &[u8], words: &[Slot<u32>], counts: &[Slot<usize>]) {
    /// Moves the low bit of each of four bytes into bits 24 to 27.
    const GATHER_BITS: u32 = 1 << 24 | 1 << 17 | 1 << 10 | 1 << 3;

    let index = thread::global_index();
    let Some(slot) = words.get(index) else { return };
    let mut word = 0;
    if let Some(&[low, high]) = flags.get(index) {
        let quads = [low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w];
        repeat!(at < quads.len() => {
            word |= quads[at].wrapping_mul(GATHER_BITS) >> 24 << (4 * at);
        });
    } else if index == flags.len() {
        for &flag in tail.iter().rev() {
            unroll!(1);
            word = word << 1 | u32::from(flag);
        }
    }
    slot.set(word);
    let count = warp::reduce_add(word.count_ones());
    if index.is_multiple_of(LANES) {
        counts[index / LANES].set(count as usize);
    }
}

/// Where the offset of a tile's set bit goes in the stage. The gaps keep the lanes in different
/// banks when each has many bits.
#[inline(always)]
const fn padded(rank: u32) -> usize {
    rank.wrapping_add((rank / u32::BITS) << 1) as usize
}

/// Each lane lists the set bits of its word in shared memory. Neighbouring lanes then take
/// neighbouring ranks, so all are busy and their accesses coalesce.
///
/// # Safety
///
/// As for [`Bitmap::visit`], with a mask of `len` elements.
#[kernel(max_threads = THREADS)]
unsafe fn visit_bits<V: Visitor>(
    words: &[u32],
    ends: &[usize],
    len: usize,
    count: usize,
    operands: Addressed<'_, V, 2>,
) {
    let (visitor, index, lane) = (operands.plan, thread::global_index(), warp::lane());
    let Some(&(mut word)) = words.get(index) else { return };
    let (end, total) = (ends[index / LANES], ends[ends.len().wrapping_sub(1)]);
    assert!(total == count, "the mask selects {total} elements, but there are {count} values");

    let through = inclusive_scan(word.count_ones(), u32::wrapping_add);
    let in_tile = warp::shuffle(through, warp::SIZE - 1);
    // These fail only if a panic on the stream kept the bitmap from being written.
    let reach = index.wrapping_mul(WORD).wrapping_add(WORD - word.leading_zeros() as usize);
    assert!((in_tile as usize <= end) & (end <= count) & ((word == 0) | (reach <= len)));

    let stage = &shared![u16; THREADS / LANES * STAGE][warp::index() as usize * STAGE..][..STAGE];
    // SAFETY: a tile has at most `TILE` set bits.
    let entry = |rank: u32| unsafe { stage.get_unchecked(padded(rank)) };
    let mut rank = through;
    while word != 0 {
        unroll!(1);
        let bit = word.ilog2();
        (word, rank) = (word ^ 1_u32.wrapping_shl(bit), rank.wrapping_sub(1));
        entry(rank).set((lane.wrapping_mul(u32::BITS) | bit) as u16);
    }
    warp::sync();

    let first_index = (index / LANES).wrapping_mul(TILE) as u64;
    let first_rank = end.wrapping_sub(in_tile as usize) as u64;
    for word in 0..visitor.words() {
        unroll!(1);
        let mut next = lane;
        while next < in_tile {
            unroll!(1);
            let own = |at: usize| next.wrapping_add(at.wrapping_mul(LANES) as u32);
            let rank = |at: usize| first_rank.wrapping_add(own(at) as u64);
            let (mut indices, mut values) = ([0; BATCH], [V::Word::zeroed(); BATCH]);
            // SAFETY: the assertions bound each index and rank, and each bit goes to one lane.
            unsafe {
                repeat!(at < BATCH => {
                    if own(at) < in_tile {
                        indices[at] = first_index | entry(own(at)).get() as u64;
                        values[at] = visitor.load(indices[at], rank(at), word);
                    }
                });
                repeat!(at < BATCH => {
                    if own(at) < in_tile {
                        visitor.store(indices[at], rank(at), word, values[at]);
                    }
                });
            }
            next = own(BATCH);
        }
    }
}
