//! A kernel with its arguments, ready to launch.

use super::args::Accesses;
use crate::Access;
use crate::registry::{Body, Kernel};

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

    /// The memory of each buffer in the arguments.
    #[doc(hidden)]
    fn accesses(&self) -> &[Access<'_>];
}

/// Keeps other crates from implementing [`Call`].
pub trait Sealed {}

/// Keeps other crates from calling a body, which would read device memory on the host.
#[derive(Debug)]
pub struct Token(pub(crate) ());

/// The one implementation of [`Call`].
pub struct Bound<'a, F, R> {
    kernel: Kernel,
    body: F,
    accesses: Accesses<'a, R>,
}

impl<F, R> std::fmt::Debug for Bound<'_, F, R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Call").field("kernel", &self.kernel).finish_non_exhaustive()
    }
}

impl<'a, F: Body, R> Bound<'a, F, R> {
    /// # Safety
    ///
    /// `kernel` is that of `body`, and `body` reaches device memory only within `accesses`.
    #[inline]
    pub unsafe fn new((kernel, body): (Kernel, F), accesses: Accesses<'a, R>) -> Self {
        Self { kernel, body, accesses }
    }
}

impl<F, R> Sealed for Bound<'_, F, R> {}

impl<F: Body, R> Call for Bound<'_, F, R> {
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
        self.accesses.as_slice()
    }
}
