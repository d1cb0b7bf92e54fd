//! A kernel with its arguments, ready to launch.

use crate::Access;
use crate::compiler_abi::entry;
use kernel_image::Key;
use kernel_image::contract::abi::{Declaration, Identity};
use std::any::{TypeId, type_name};

/// A kernel with its arguments: what calling a `#[kernel]` function on the host returns.
///
/// A device, stream or graph launches it. It borrows its buffers until then.
#[must_use = "a kernel does nothing until it is launched, as in `device.launch(threads, call)`"]
pub trait Call: Sealed {
    /// What each thread runs. Its bytes are the kernel's arguments.
    #[doc(hidden)]
    type Body: Body;

    /// Which kernel this is.
    #[doc(hidden)]
    fn kernel(&self) -> Kernel;

    /// The code and arguments.
    #[doc(hidden)]
    fn body(&self, token: Token) -> &Self::Body;

    /// The memory behind each reference parameter, in the order of `Declaration::buffers`.
    #[doc(hidden)]
    fn accesses(&self) -> &[Access<'_>];
}

/// Keeps other crates from implementing [`Call`].
pub trait Sealed {}

/// Keeps other crates from calling a body, which would read device memory on the host.
pub struct Token(pub(crate) ());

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

/// The one implementation of [`Call`].
pub struct Bound<'a, F, const N: usize> {
    kernel: Kernel,
    body: F,
    accesses: [Access<'a>; N],
}

impl<'a, F: Body, const N: usize> Bound<'a, F, N> {
    /// # Safety
    ///
    /// `kernel` is that of `body`, and `body` reaches device memory only within `accesses`.
    #[inline]
    pub unsafe fn new((kernel, body): (Kernel, F), accesses: [Access<'a>; N]) -> Self {
        Self { kernel, body, accesses }
    }
}

impl<F, const N: usize> Sealed for Bound<'_, F, N> {}

impl<F: Body, const N: usize> Call for Bound<'_, F, N> {
    type Body = F;

    #[inline]
    fn kernel(&self) -> Kernel {
        self.kernel
    }

    #[inline]
    fn body(&self, _: Token) -> &F {
        &self.body
    }

    #[inline]
    fn accesses(&self) -> &[Access<'_>] {
        &self.accesses
    }
}

/// A function's address in a `#[used]` static, so that a kernel is compiled even if nothing
/// launches it.
pub struct Keep(pub *const ());

// SAFETY: nothing reads the pointer.
unsafe impl Sync for Keep {}
