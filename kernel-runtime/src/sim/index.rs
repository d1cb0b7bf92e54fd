//! Conversions between indices, ranks and lane masks. A rank is an index flattened with `x`
//! fastest.

use crate::base::Dim3;

/// A thread's index in its block, and its rank.
#[derive(Clone, Copy, Default)]
#[repr(align(8))]
pub(crate) struct ThreadIndex {
    pub x: u16,
    pub y: u16,
    pub z: u16,
    pub rank: u16,
}

impl ThreadIndex {
    #[inline(always)]
    pub fn idx(self) -> Dim3 {
        Dim3::new(self.x as u32, self.y as u32, self.z as u32)
    }
}

pub(crate) fn volume(size: Dim3) -> u64 {
    u64::from(size.x) * u64::from(size.y) * u64::from(size.z)
}

/// The index whose rank in a box of this `size` is `rank`.
pub(crate) fn unflatten(rank: u64, size: Dim3) -> Dim3 {
    let (x, y) = (u64::from(size.x), u64::from(size.y));
    Dim3::new((rank % x) as u32, (rank / x % y) as u32, (rank / x / y) as u32)
}

/// The lanes in a mask, lowest first.
#[inline]
pub(crate) fn lanes(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}
