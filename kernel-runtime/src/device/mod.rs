//! What runs inside a kernel.

/// Writable memory that threads share.
#[repr(transparent)]
pub struct Slot<T>(std::cell::UnsafeCell<T>);

pub(crate) mod prelude {
    pub use super::Slot;
}
