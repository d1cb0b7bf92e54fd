//! The layout of a tile in shared memory, which TMA, the tensor cores and the simulator share.

/// Whether rows of this size have their 16-byte chunks permuted, to avoid bank conflicts.
#[inline(always)]
pub(crate) const fn is_swizzled(row_bytes: usize) -> bool {
    matches!(row_bytes, 32 | 64 | 128)
}

/// The offset in a tile of one byte of a row.
#[inline(always)]
pub(crate) const fn offset(row: usize, byte: usize, row_bytes: usize) -> usize {
    let start = row.wrapping_mul(row_bytes);
    let swizzle =
        if is_swizzled(row_bytes) { (start >> 3) & row_bytes.wrapping_sub(16) } else { 0 };
    start.wrapping_add(byte ^ swizzle)
}
