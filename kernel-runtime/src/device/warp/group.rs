//! Operations among some of a warp's lanes.

use super::{SIZE, lane};
use crate::PodFields;
use crate::compiler_abi::{gpu, on_device};
use crate::device::pod_fields::{MapWord, map_words};
use crate::sim::{self, Collective, Shuffle};
use std::marker::PhantomData;

/// Some lanes of a warp, this one among them.
///
/// An operation waits for every lane of the group that has not returned. Each must reach the same
/// operation with the same group. Lanes are numbered from the start of the tile in a
/// [`tile`](Self::tile), and as in the warp otherwise.
#[doc(alias = "thread_block_tile", alias = "coalesced_group")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    pub(super) mask: u32,
    width: u32,
    /// Makes it `!Send`: a group is valid only in the thread that made it.
    thread: PhantomData<*const ()>,
}

macro_rules! shuffles {
    ($($(#[$doc:meta])* $name:ident($operand:ident) $mode:ident $ptx:literal $clamp:literal;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        #[track_caller]
        pub fn $name<T: PodFields<M>, M>(self, value: T, $operand: u32) -> T {
            struct Exchange(Group, u32);

            impl MapWord for Exchange {
                #[inline(always)]
                fn map(&mut self, own: u32) -> u32 {
                    let Self(group, operand) = *self;
                    if on_device() {
                        let bounds = SIZE.wrapping_sub(group.width) << 8 | $clamp;
                        const SPEC: &str = concat!("call llvm.nvvm.shfl.sync.", $ptx, ".i32");
                        // SAFETY: it touches no memory, and this lane is in the mask.
                        unsafe { gpu!(u32; SPEC, group.mask, own, operand, bounds) }
                    } else {
                        let source = group.source(Shuffle::$mode, operand);
                        sim::collective(Collective::Shuffle(Shuffle::$mode), group.mask, own as u64, source)
                    }
                }
            }

            map_words(value, &mut Exchange(self, $operand))
        }
    )*};
}

macro_rules! vote {
    ($group:expr, $result:ty, $ptx:literal, $predicate:expr) => {
        // SAFETY: it touches no memory, and this lane is in the mask.
        unsafe { gpu!($result; concat!("call llvm.nvvm.vote.", $ptx, ".sync"), $group.mask, $predicate) }
    };
}

impl Group {
    /// The whole warp.
    pub const WARP: Self = Self { mask: u32::MAX, width: SIZE, thread: PhantomData };

    /// The lanes whose bits are set in `mask`.
    ///
    /// # Panics
    ///
    /// If this lane is not one of them.
    #[inline]
    #[track_caller]
    pub fn new(mask: u32) -> Self {
        let lane = lane();
        assert!(mask.wrapping_shr(lane) & 1 != 0, "lane {lane} is not in the mask {mask:#010x}");
        Self { mask, ..Self::WARP }
    }

    /// This lane's part of a warp partitioned into tiles of `WIDTH` lanes, a power of two up to 32.
    #[doc(alias = "tiled_partition")]
    #[inline]
    #[track_caller]
    pub fn tile<const WIDTH: u32>() -> Self {
        const {
            assert!(
                WIDTH.is_power_of_two() && WIDTH <= SIZE,
                "a tile must have 1, 2, 4, 8, 16 or 32 lanes"
            )
        };
        let tile = Self { width: WIDTH, ..Self::WARP };
        Self { mask: (u32::MAX >> (SIZE - WIDTH)).wrapping_shl(tile.first_lane()), ..tile }
    }

    /// The same lanes, numbered as in the warp.
    #[inline(always)]
    pub(super) fn untiled(self) -> Self {
        Self { width: SIZE, ..self }
    }

    /// The lane of the warp that the group numbers 0.
    #[inline(always)]
    #[track_caller]
    fn first_lane(self) -> u32 {
        lane() & self.width.wrapping_neg() & (SIZE - 1)
    }

    /// The group's lanes, numbered as in the warp.
    #[inline(always)]
    pub fn mask(self) -> u32 {
        self.mask
    }

    /// This lane's number, as the group's shuffles and ballots count.
    #[doc(alias = "thread_rank")]
    #[inline(always)]
    #[track_caller]
    pub fn lane(self) -> u32 {
        lane() & self.width.wrapping_sub(1)
    }

    /// Waits for the other lanes. Writes before it are visible to all of them after it.
    #[doc(alias = "__syncwarp")]
    #[inline(always)]
    #[track_caller]
    pub fn sync(self) {
        if on_device() {
            // SAFETY: it touches no memory, and this lane is in the mask.
            unsafe { gpu!((); "call llvm.nvvm.bar.warp.sync", self.mask) }
        } else {
            sim::collective(Collective::Sync, self.mask, 0, 0);
        }
    }

    shuffles! {
        /// The `value` of `lane`, modulo the width. That lane must take part.
        #[doc(alias = "__shfl_sync")]
        shuffle(lane) Index "idx" 31;
        /// The `value` of the lane `delta` below, or this lane's if there is none. `delta` counts
        /// modulo 32.
        #[doc(alias = "__shfl_up_sync")]
        shuffle_up(delta) Up "up" 0;
        /// The `value` of the lane `delta` above, or this lane's if that is past the width. `delta`
        /// counts modulo 32.
        #[doc(alias = "__shfl_down_sync")]
        shuffle_down(delta) Down "down" 31;
        /// The `value` of the lane whose number differs from this one's in `bits`.
        #[doc(alias = "__shfl_xor_sync")]
        shuffle_xor(bits) Xor "bfly" 31;
    }

    /// The lane that a shuffle reads, as the hardware works it out.
    #[inline]
    #[track_caller]
    fn source(self, mode: Shuffle, operand: u32) -> u32 {
        let (own, operand) = (lane(), operand % SIZE);
        let (first, last) = (own & !(self.width - 1), own | (self.width - 1));
        let source = match mode {
            Shuffle::Index => Some(first | operand & (self.width - 1)),
            Shuffle::Up => own.checked_sub(operand).filter(|&source| source >= first),
            Shuffle::Down => Some(own + operand).filter(|&source| source <= last),
            Shuffle::Xor => Some(own ^ operand).filter(|&source| source <= last),
        };
        source.unwrap_or(own)
    }

    /// The mask of the lanes whose `predicate` is true.
    #[doc(alias = "__ballot_sync")]
    #[inline(always)]
    #[track_caller]
    pub fn ballot(self, predicate: bool) -> u32 {
        let lanes = if on_device() {
            vote!(self, u32, "ballot", predicate)
        } else {
            sim::collective(Collective::Ballot, self.mask, predicate as u64, 0)
        };
        (lanes & self.mask).wrapping_shr(self.first_lane())
    }

    /// Whether `predicate` is true in any lane.
    #[doc(alias = "__any_sync")]
    #[inline(always)]
    #[track_caller]
    pub fn any(self, predicate: bool) -> bool {
        if on_device() {
            vote!(self, bool, "any", predicate)
        } else {
            sim::collective(Collective::Any, self.mask, predicate as u64, 0) != 0
        }
    }

    /// Whether `predicate` is true in every lane.
    #[doc(alias = "__all_sync")]
    #[inline(always)]
    #[track_caller]
    pub fn all(self, predicate: bool) -> bool {
        if on_device() {
            vote!(self, bool, "all", predicate)
        } else {
            sim::collective(Collective::All, self.mask, predicate as u64, 0) != 0
        }
    }

    /// The mask of the lanes whose `value` has the same bits as this one's.
    #[doc(alias = "__match_any_sync")]
    #[inline(always)]
    #[track_caller]
    pub fn match_any<T: PodFields<M>, M>(self, value: T) -> u32 {
        /// The lanes that have matched so far.
        struct Matches(Group, u32);

        impl MapWord for Matches {
            #[inline(always)]
            fn map(&mut self, word: u32) -> u32 {
                let Self(group, lanes) = self;
                let equal = if on_device() {
                    // SAFETY: it touches no memory, and this lane is in the mask.
                    unsafe { gpu!(u32; "call llvm.nvvm.match.any.sync.i32", group.mask, word) }
                } else {
                    sim::collective(Collective::MatchAny, group.mask, word as u64, 0)
                };
                *lanes &= equal.wrapping_shr(group.first_lane());
                word
            }
        }

        let lanes = if const { size_of::<T>() == 0 } { self.ballot(true) } else { u32::MAX };
        let mut matches = Matches(self, lanes);
        map_words(value, &mut matches);
        matches.1
    }

    /// Whether `value` has the same bits in every lane.
    #[doc(alias = "__match_all_sync")]
    #[inline(always)]
    #[track_caller]
    pub fn match_all<T: PodFields<M>, M>(self, value: T) -> bool {
        /// Whether all words so far were the same.
        struct Same(Group, bool);

        impl MapWord for Same {
            #[inline(always)]
            fn map(&mut self, word: u32) -> u32 {
                let Self(group, same) = self;
                let lanes = if on_device() {
                    // SAFETY: it touches no memory, and this lane is in the mask.
                    unsafe { gpu!(u32; "asm match.all.sync.b32 $0, $1, $2;", word, group.mask) }
                } else {
                    sim::collective(Collective::MatchAll, group.mask, word as u64, 0)
                };
                *same &= lanes != 0;
                word
            }
        }

        let mut same = Same(self, true);
        map_words(value, &mut same);
        same.1
    }
}
