//! The ways in which a [`Buffer`](crate::Buffer) holds its memory.
//!
//! Name these traits to write a function that takes a buffer, a slice of one or a host buffer:
//!
//! ```
//! use kernel_runtime::storage::StorageMut;
//! use kernel_runtime::{Buffer, Error, Stream};
//!
//! fn clear(stream: &Stream, x: &mut Buffer<f32, impl StorageMut>) -> Result<(), Error> {
//!     stream.fill(x, 0.0)
//! }
//! ```

use crate::exec::allocation::Allocation;
use std::sync::Arc;

pub(crate) mod sealed {
    /// Lends an allocation without making its type public.
    #[expect(missing_debug_implementations, reason = "no other crate can name it")]
    pub struct Lent<'a>(pub(crate) &'a super::Arc<super::Allocation>);

    pub trait Sealed {
        fn lend(&self) -> Lent<'_>;
    }
}

/// Memory that a buffer can read.
pub trait Storage: sealed::Sealed + Send + Sync {}

/// Memory that a buffer can write.
pub trait StorageMut: Storage {}

/// Device memory that the buffer owns.
pub struct Owned(pub(crate) Arc<Allocation>);

/// Pinned or managed memory that the buffer owns.
pub struct Host(pub(crate) Arc<Allocation>);

/// A shared borrow of another buffer's memory.
#[derive(Clone, Copy)]
pub struct Ref<'a>(pub(crate) &'a Arc<Allocation>);

/// An exclusive borrow of a part of another buffer's memory.
pub struct Mut<'a>(pub(crate) &'a Arc<Allocation>);

macro_rules! storage {
    ($($type:ty),*) => {$(
        impl sealed::Sealed for $type {
            #[inline]
            fn lend(&self) -> sealed::Lent<'_> {
                sealed::Lent(&self.0)
            }
        }

        impl Storage for $type {}

        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{} bytes on {}", self.0.bytes, self.0.backend.info)
            }
        }
    )*};
}
storage!(Owned, Host, Ref<'_>, Mut<'_>);

impl StorageMut for Owned {}
impl StorageMut for Host {}
impl StorageMut for Mut<'_> {}
