//! Reductions across lanes: one instruction from sm_80 on, and shuffles before.

use super::Group;
use crate::compiler_abi::{gpu, on_device};
use crate::sim::{self, Collective, Reduction};
use crate::{Pod, arch};

/// What a warp reduces in one instruction: `u32` and `i32`.
pub trait Reducible: Pod + sealed::Word {}

mod sealed {
    pub trait Word {
        const SIGNED: bool;
        fn from_bits(bits: u32) -> Self;
        fn bits(self) -> u32;
    }
}

macro_rules! reducible {
    ($($type:ty),*) => {$(
        impl Reducible for $type {}

        impl sealed::Word for $type {
            const SIGNED: bool = <$type>::MIN != 0;

            #[inline(always)]
            fn from_bits(bits: u32) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn bits(self) -> u32 {
                self as u32
            }
        }
    )*};
}

reducible!(u32, i32);

macro_rules! reductions {
    ($($doc:literal $alias:literal $name:ident: $unsigned:ident $unsigned_ptx:literal, $signed:ident $signed_ptx:literal;)*) => {$(
        #[doc = concat!("The ", $doc, " of all lanes' values.")]
        #[doc(alias = $alias)]
        #[inline(always)]
        #[track_caller]
        pub fn $name<T: Reducible>(self, value: T) -> T {
            let (bits, op) = (value.bits(), if T::SIGNED { Reduction::$signed } else { Reduction::$unsigned });
            T::from_bits(if !on_device() {
                sim::collective(Collective::Reduce(op), self.mask, bits as u64, 0)
            } else if !arch::at_least::<80>() {
                self.reduce_by_shuffles(op, bits)
            } else if T::SIGNED {
                // SAFETY: it touches no memory, and this lane is in the mask.
                unsafe { gpu!(u32; concat!("call llvm.nvvm.redux.sync.", $signed_ptx), bits, self.mask) }
            } else {
                // SAFETY: as above.
                unsafe { gpu!(u32; concat!("call llvm.nvvm.redux.sync.", $unsigned_ptx), bits, self.mask) }
            })
        }
    )*};
}

impl Group {
    reductions! {
        "wrapping sum" "__reduce_add_sync" reduce_add: Add "add", Add "add";
        "least" "__reduce_min_sync" reduce_min: Min "umin", SignedMin "min";
        "greatest" "__reduce_max_sync" reduce_max: Max "umax", SignedMax "max";
        "bitwise and" "__reduce_and_sync" reduce_and: And "and", And "and";
        "bitwise or" "__reduce_or_sync" reduce_or: Or "or", Or "or";
        "bitwise exclusive or" "__reduce_xor_sync" reduce_xor: Xor "xor", Xor "xor";
    }

    #[inline]
    fn reduce_by_shuffles(self, op: Reduction, own: u32) -> u32 {
        let group = self.untiled();
        let mut present = group.ballot(true);
        if present == u32::MAX {
            let step = |total, bits| op.apply(total, group.shuffle_xor(total, bits));
            return [16, 8, 4, 2, 1].into_iter().fold(own, step);
        }
        let mut total = group.shuffle(own, present.trailing_zeros());
        loop {
            present &= present.wrapping_sub(1);
            if present == 0 {
                return total;
            }
            total = op.apply(total, group.shuffle(own, present.trailing_zeros()));
        }
    }
}
