//! A loop for code that runs in a kernel.

/// An unrolled loop over `0..count`. Unlike a `for` loop, it has no iterator calls for the
/// optimiser to inline, which shortens the build of every kernel.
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
