//! What identifies one instance of a kernel, to the compiler and to the registry.

use crate::compiler_abi::entry;
use kernel_image::Key;
use kernel_image::contract::abi::{Declaration, Identity};
use kernel_image::contract::buffers::BufferName;
use std::any::{TypeId, type_name};

/// What one thread runs.
pub trait Body: Fn() + Copy + Send + 'static {}

impl<F: Fn() + Copy + Send + 'static> Body for F {}

/// One instance of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub(crate) declaration: &'static Declaration,
    pub(crate) identity: &'static Identity,
}

impl Kernel {
    /// The kernel that `body` is. The compiler builds each one whose `entry` is in a constant.
    #[inline]
    pub fn of<F: Body>(_body: &F, declaration: &'static Declaration) -> Self {
        let identity = const {
            &Identity {
                id: TypeId::of::<F>(),
                size: size_of::<F>(),
                align: align_of::<F>(),
                entry: entry::<F>,
                type_name: type_name::<F>,
            }
        };
        Self { declaration, identity }
    }

    /// The name of one of the buffers in its parameters.
    pub(crate) fn buffer(self, position: u32) -> BufferName {
        BufferName { of: self.declaration.buffers, position: position as usize }
    }

    #[inline]
    pub(crate) fn key(self) -> Key {
        key_of(self.identity.id)
    }
}

/// The bits of `id`, as the compiler reads them from a constant.
#[inline]
pub(crate) fn key_of(id: TypeId) -> Key {
    // SAFETY: a `TypeId` is 128 initialised bits.
    unsafe { std::mem::transmute::<TypeId, [usize; 2]>(id) }.map(|word| word as u64)
}

/// A function's address in a `#[used]` static, so that a kernel is compiled even if nothing
/// launches it.
#[derive(Debug)]
pub struct Keep(pub *const ());

// SAFETY: nothing reads the pointer.
unsafe impl Sync for Keep {}

/// What a [`Keep`] holds for a kernel whose signature is in error.
pub trait NoAddress {
    /// Null.
    const OF_KERNEL: *const () = std::ptr::null();
}
