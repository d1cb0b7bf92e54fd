//! The driver's encoding of a tensor map.

use super::{Context, call, fetch, sys};
use crate::error::Result;

impl Context {
    /// `shape` and `strides` are outermost first, and the strides count bytes. The swizzle is that
    /// of a `Tile` of this size.
    pub fn tensor_map(
        &self,
        first: u64,
        shape: &[usize],
        strides: &[usize],
        [rows, columns]: [usize; 2],
    ) -> Result<[u64; 16]> {
        let reversed = |sizes: &[usize]| -> [u64; 5] {
            std::array::from_fn(|axis| sizes.iter().nth_back(axis).map_or(0, |&size| size as u64))
        };
        let (rank, shape, strides) = (shape.len() as u32, reversed(shape), reversed(strides));
        let element = match strides[0] {
            1 => sys::CU_TENSOR_MAP_DATA_TYPE_UINT8,
            2 => sys::CU_TENSOR_MAP_DATA_TYPE_UINT16,
            4 => sys::CU_TENSOR_MAP_DATA_TYPE_UINT32,
            _ => sys::CU_TENSOR_MAP_DATA_TYPE_UINT64,
        };
        let swizzle = match columns as u64 * strides[0] {
            32 => sys::CU_TENSOR_MAP_SWIZZLE_32B,
            64 => sys::CU_TENSOR_MAP_SWIZZLE_64B,
            128 => sys::CU_TENSOR_MAP_SWIZZLE_128B,
            _ => sys::CU_TENSOR_MAP_SWIZZLE_NONE,
        };
        let (tile, steps) = ([columns as u32, rows as u32, 1, 1, 1], [1; 5]);
        let _current = self.bind()?;
        // SAFETY: each array has room for the most dimensions, and the address is not read.
        let map = unsafe {
            fetch!(cuTensorMapEncodeTiled(
                element,
                rank,
                first as *mut _,
                shape.as_ptr(),
                strides[1..].as_ptr(),
                tile.as_ptr(),
                steps.as_ptr(),
                sys::CU_TENSOR_MAP_INTERLEAVE_NONE,
                swizzle,
                sys::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                sys::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            ))
        };
        Ok(map?.0)
    }
}
