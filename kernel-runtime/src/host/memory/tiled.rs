//! Builds and checks tensor maps.

use super::storage::{Storage, StorageMut};
use crate::device::hardware::tma::TensorMapParam;
use crate::error::{Error, Located, Result};
use crate::exec::allocation::Access;
use crate::host::Buffer;
use crate::{Arg, ArgMut, Pod, Slot, TensorMap, Tile};
use std::marker::PhantomData;

/// A buffer as an array of 2 to 5 dimensions: the argument for a [`TensorMap`] of the same generics.
///
/// `shape` and `strides` count elements, outermost first. The last stride must be 1. The others, and
/// the buffer's address, must be multiples of 16 bytes. A tile must have at most 256 rows and columns.
///
/// Like a slice, it borrows the buffer:
///
/// ```compile_fail,E0502
/// # use kernel_runtime::{Device, tma::Tiled};
/// let mut x = Device::simulator().zeros::<f32>(64).unwrap();
/// let from = Tiled::<_, 8, 8>::new(&x, [8, 8], [8, 1]);
/// let to = Tiled::<_, 8, 8>::new_mut(&mut x, [8, 8], [8, 1]);
/// drop(from);
/// ```
#[doc(alias = "cuTensorMapEncodeTiled")]
#[derive(Debug)]
pub struct Tiled<'a, E, const ROWS: usize, const COLUMNS: usize, const RANK: usize = 2> {
    description: TensorMapParam<RANK>,
    access: Access<'a>,
    element: PhantomData<fn() -> E>,
}

impl<'a, T: Pod, const ROWS: usize, const COLUMNS: usize, const RANK: usize>
    Tiled<'a, T, ROWS, COLUMNS, RANK>
{
    /// Describes a buffer to read.
    ///
    /// # Errors
    ///
    /// If the device is older than sm_90, or the layout breaks a rule of [`Tiled`] or leaves the
    /// buffer.
    #[track_caller]
    pub fn new(
        buffer: &'a Buffer<T, impl Storage>,
        shape: [usize; RANK],
        strides: [usize; RANK],
    ) -> Result<Self> {
        Self::of::<T>(buffer.access(), shape, strides, ROWS).located()
    }

    /// Like [`new`](Self::new), but a load moves only the first `rows` rows of a tile, and leaves the
    /// others as they are. For an array with few rows that is faster than filling them with zeros.
    ///
    /// # Errors
    ///
    /// As for `new`, and unless `rows` is from 1 to `ROWS`.
    #[track_caller]
    pub fn first_rows(
        buffer: &'a Buffer<T, impl Storage>,
        shape: [usize; RANK],
        strides: [usize; RANK],
        rows: usize,
    ) -> Result<Self> {
        if !(1..=ROWS).contains(&rows) {
            return Err(Error::Invalid(format!("a load must have 1 to {ROWS} rows, not {rows}")));
        }
        Self::of::<T>(buffer.access(), shape, strides, rows).located()
    }
}

impl<'a, T: Pod, const ROWS: usize, const COLUMNS: usize, const RANK: usize>
    Tiled<'a, Slot<T>, ROWS, COLUMNS, RANK>
{
    /// Describes a buffer to read and write. The last dimension must be a multiple of 16 bytes
    /// too, because TMA stores 16 bytes at a time.
    ///
    /// # Errors
    ///
    /// As for [`new`](Tiled::new).
    #[track_caller]
    pub fn new_mut(
        buffer: &'a mut Buffer<T, impl StorageMut>,
        shape: [usize; RANK],
        strides: [usize; RANK],
    ) -> Result<Self> {
        Self::of::<T>(buffer.access_mut(), shape, strides, ROWS).located()
    }
}

impl<'a, E, const ROWS: usize, const COLUMNS: usize, const RANK: usize>
    Tiled<'a, E, ROWS, COLUMNS, RANK>
{
    fn of<T: Pod>(
        access: Access<'a>,
        shape: [usize; RANK],
        strides: [usize; RANK],
        rows: usize,
    ) -> Result<Self> {
        const {
            assert!(RANK >= 2 && RANK <= 5, "a tensor map must have 2 to 5 dimensions");
            assert!(Tile::<T, ROWS, COLUMNS>::BYTES > 0);
            assert!(ROWS <= 256 && COLUMNS <= 256, "a copy must have at most 256 rows and columns");
        }
        let backend = &access.allocation.backend;
        if backend.info.arch < 90 {
            let why = format!("tensor maps need sm_90 or later, not {}", backend.info);
            return Err(Error::Unsupported(why));
        }
        check(access, &shape, &strides).map_err(|why| {
            Error::Invalid(format!("can't map shape {shape:?} with strides {strides:?}: {why}"))
        })?;
        let (first, strides) = (access.as_device_ptr(), strides.map(|by| by * size_of::<T>()));
        let encoded = match backend.gpu() {
            Some(gpu) => {
                gpu.context.tensor_map(first.address(), &shape, &strides, [rows, COLUMNS])?
            }
            None => [0; 16],
        };
        let len = access.len() / size_of::<T>();
        let description = TensorMapParam { encoded, first, len, rows, shape, strides };
        Ok(Self { description, access, element: PhantomData })
    }
}

fn check(
    access: Access<'_>,
    shape: &[usize],
    strides: &[usize],
) -> std::result::Result<(), String> {
    let (&innermost, outer) = strides.split_last().expect("it has dimensions");
    let bytes = |elements: usize| elements as u128 * access.element as u128;
    let (past, row) = (access.address() % 16, bytes(shape[outer.len()]));
    if let Some(size) = shape.iter().find(|&&size| size == 0 || size > i32::MAX as usize) {
        return Err(format!("a dimension must have 1 to {} elements, not {size}", i32::MAX));
    } else if innermost != 1 {
        return Err("the last stride must be 1".into());
    } else if let Some(odd) =
        outer.iter().map(|&by| bytes(by)).find(|by| by % 16 != 0 || by >> 40 != 0)
    {
        return Err(format!("a stride must be a multiple of 16 bytes below 2^40, not {odd}"));
    } else if past != 0 {
        return Err(format!("the buffer starts {past} bytes past a multiple of 16"));
    } else if access.writes() && row % 16 != 0 {
        return Err(format!("a row that is written must be a multiple of 16 bytes, not {row}"));
    }
    let steps = shape.iter().zip(strides).map(|(&size, &by)| (size as u128 - 1) * by as u128);
    let (needed, len) = (steps.sum::<u128>() + 1, access.len() / access.element);
    if needed > len as u128 {
        return Err(format!("that needs {needed} elements, and the buffer has {len}"));
    }
    Ok(())
}

// SAFETY: the map lies within the access, and without slots it only reads.
unsafe impl<T: Pod, const ROWS: usize, const COLUMNS: usize, const RANK: usize>
    Arg<TensorMap<T, ROWS, COLUMNS, RANK>> for Tiled<'_, T, ROWS, COLUMNS, RANK>
{
    #[inline]
    fn bind(&self) -> (TensorMapParam<RANK>, Access<'_>) {
        (self.description, self.access)
    }
}

// SAFETY: the map lies within the access, which is for writing.
unsafe impl<T: Pod, const ROWS: usize, const COLUMNS: usize, const RANK: usize>
    ArgMut<TensorMap<Slot<T>, ROWS, COLUMNS, RANK>> for Tiled<'_, Slot<T>, ROWS, COLUMNS, RANK>
{
    #[inline]
    fn bind_mut(&mut self) -> (TensorMapParam<RANK>, Access<'_>) {
        (self.description, self.access)
    }
}
