//! A loop for code that runs in a kernel.

/// An unrolled loop over `0..count`. Unlike a range, it leaves the optimiser nothing to inline,
/// which shortens the build of every kernel.
macro_rules! repeat {
    ($index:ident < $count:expr => $body:block) => {{
        let mut $index = 0_usize;
        while $index < $count {
            kernel_runtime::unroll!();
            $body
            $index = $index.wrapping_add(1);
        }
    }};
}
pub(crate) use repeat;
