//! The options `fma` and `fast_math` for a part of a kernel.

use crate::compiler_abi::{gpu, on_device, spec};

/// Takes rows of `name = OPERATION;`, after their docs.
macro_rules! scopes {
    ($($(#[$doc:meta])* $name:ident = $operation:ident;)*) => {$(
        $(#[$doc])*
        // The marker must stay in a function of its own. The compiler inlines it later.
        #[inline(never)]
        pub fn $name<R>(body: impl FnOnce() -> R) -> R {
            if on_device() {
                // SAFETY: it only marks this function.
                unsafe { gpu!((); spec::$operation) }
            }
            body()
        }
    )*};
}

scopes! {
    /// Calls `body`, and lets a GPU fuse the multiplies and adds in it and in all that it calls.
    ///
    /// It is `#[kernel(fma)]` for a part of a kernel, such as a closure that you give to a library.
    /// The host and the simulator just call `body`.
    ///
    /// ```
    /// use kernel_runtime::math::with_fma;
    ///
    /// let axpy = |x: f32, y: f32| with_fma(|| 2.0 * x + y);
    /// assert_eq!(axpy(3.0, 1.0), 7.0);
    /// ```
    #[doc(alias = "fmad")]
    with_fma = WITH_FMA;
    /// Like [`with_fma`], and a GPU also approximates `f32` division, roots and transcendental
    /// functions.
    ///
    /// It is `#[kernel(fast_math)]` for a part of a kernel, except that subnormals are not flushed to
    /// zero, which only a whole kernel can ask for. The host and the simulator just call `body`.
    ///
    /// ```
    /// use kernel_runtime::math::with_fast_math;
    ///
    /// let sigmoid = |x: f32| with_fast_math(|| 1.0 / (1.0 + (-x).exp()));
    /// assert_eq!(sigmoid(0.0), 0.5);
    /// ```
    #[doc(alias = "use_fast_math")]
    with_fast_math = WITH_FAST_MATH;
}
