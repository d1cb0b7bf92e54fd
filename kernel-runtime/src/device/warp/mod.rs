//! The running thread's warp: 32 threads of consecutive [`thread::rank`], called lanes.
//!
//! Each operation here waits for every lane of the warp that has not returned. For fewer lanes,
//! use the same operation of a [`Group`]. Only [`sync`] orders memory.
//!
//! Shuffles and matches take any `Pod` type, and [tuples](PodFields) such as a value with its index.

mod group;
mod reduce;

pub use group::Group;
pub use reduce::Reducible;

use super::{special_register, thread};
use crate::compiler_abi::{gpu, on_device};
use crate::{PodFields, sim};

/// How many lanes a warp has.
#[doc(alias = "warpSize")]
pub const SIZE: u32 = 32;

/// This thread's lane, below [`SIZE`].
#[doc(alias = "laneid")]
#[inline(always)]
#[track_caller]
pub fn lane() -> u32 {
    if on_device() { special_register!("laneid") } else { thread::rank() % SIZE }
}

/// The warp's index in its block.
#[inline(always)]
#[track_caller]
pub fn index() -> u32 {
    thread::rank() / SIZE
}

/// The lanes that happen to be running together with this one.
///
/// Lanes that took the same branch need not all be in it. To learn who takes a branch, use
/// [`ballot`] before it.
#[doc(alias = "__activemask")]
#[inline(always)]
#[track_caller]
pub fn active_mask() -> u32 {
    // SAFETY: it touches no memory.
    if on_device() { unsafe { gpu!(u32; "asm activemask.b32 $0;") } } else { sim::active_mask() }
}

macro_rules! lane_masks {
    ($($name:ident $register:literal $alias:literal $doc:literal |$own:ident| $mask:expr;)*) => {$(
        #[doc = concat!("The mask of ", $doc, ".")]
        #[doc(alias = $alias)]
        #[inline(always)]
        #[track_caller]
        pub fn $name() -> u32 {
            if on_device() {
                special_register!("lanemask.", $register)
            } else {
                let $own = 1_u32 << lane();
                $mask
            }
        }
    )*};
}

lane_masks! {
    lane_mask_eq "eq" "lanemask_eq" "this lane alone" |own| own;
    lane_mask_lt "lt" "lanemask_lt" "the lanes below this one" |own| own - 1;
    lane_mask_le "le" "lanemask_le" "this lane and those below it" |own| own | (own - 1);
    lane_mask_gt "gt" "lanemask_gt" "the lanes above this one" |own| !(own | (own - 1));
    lane_mask_ge "ge" "lanemask_ge" "this lane and those above it" |own| !(own - 1);
}

macro_rules! whole_warp {
    ($($doc:literal $alias:literal $name:ident $([$($generics:tt)*])? ($($arg:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        #[doc = $doc]
        #[doc = concat!("\n\nThis is [`Group::", stringify!($name), "`] for the whole warp.")]
        #[doc(alias = $alias)]
        #[inline(always)]
        #[track_caller]
        pub fn $name $(<$($generics)*>)? ($($arg: $type),*) $(-> $result)? {
            Group::WARP.$name($($arg),*)
        }
    )*};
}

whole_warp! {
    "Waits for the other lanes, and orders their memory accesses."
        "__syncwarp" sync();
    "The `value` of `lane`, modulo 32."
        "__shfl_sync" shuffle[T: PodFields<M>, M](value: T, lane: u32) -> T;
    "The `value` of the lane `delta` below, or this lane's if there is none."
        "__shfl_up_sync" shuffle_up[T: PodFields<M>, M](value: T, delta: u32) -> T;
    "The `value` of the lane `delta` above, or this lane's if that is past 31."
        "__shfl_down_sync" shuffle_down[T: PodFields<M>, M](value: T, delta: u32) -> T;
    "The `value` of lane `lane() ^ bits`."
        "__shfl_xor_sync" shuffle_xor[T: PodFields<M>, M](value: T, bits: u32) -> T;
    "The mask of the lanes whose `predicate` is true."
        "__ballot_sync" ballot(predicate: bool) -> u32;
    "Whether `predicate` is true in any lane."
        "__any_sync" any(predicate: bool) -> bool;
    "Whether `predicate` is true in every lane."
        "__all_sync" all(predicate: bool) -> bool;
    "The mask of the lanes whose `value` has the same bits as this one's."
        "__match_any_sync" match_any[T: PodFields<M>, M](value: T) -> u32;
    "Whether `value` has the same bits in every lane."
        "__match_all_sync" match_all[T: PodFields<M>, M](value: T) -> bool;
    "The wrapping sum of all lanes' values."
        "__reduce_add_sync" reduce_add[T: Reducible](value: T) -> T;
    "The least of all lanes' values."
        "__reduce_min_sync" reduce_min[T: Reducible](value: T) -> T;
    "The greatest of all lanes' values."
        "__reduce_max_sync" reduce_max[T: Reducible](value: T) -> T;
    "The bitwise and of all lanes' values."
        "__reduce_and_sync" reduce_and[T: Reducible](value: T) -> T;
    "The bitwise or of all lanes' values."
        "__reduce_or_sync" reduce_or[T: Reducible](value: T) -> T;
    "The bitwise exclusive or of all lanes' values."
        "__reduce_xor_sync" reduce_xor[T: Reducible](value: T) -> T;
}
