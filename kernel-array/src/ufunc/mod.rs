//! Named elementwise functions, like NumPy's ufuncs.
//!
//! Each passes a nested `fn` to the kernel. A closure's type would include the array's rank and
//! storage, and each of those would get a kernel of its own.

mod compare;
mod float;

pub use compare::where_;

/// Methods that map each element. An entry gives the name, the result's element and its value.
macro_rules! unary {
    ($bound:path; $($(#[$doc:meta])* $name:ident -> $output:ty = |$x:ident| $body:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> Result<Array<$output, D>> {
            #[inline(always)]
            fn $name<T: $bound>($x: T) -> $output {
                $body
            }
            self.mapv($name::<T>)
        }
    )*};
}
use unary;

/// Like [`unary`], for methods that also take an array or a scalar.
macro_rules! binary {
    ($bound:path; $($(#[$doc:meta])* $name:ident -> $output:ty = |$x:ident, $y:ident| $body:expr;)*) => {$(
        $(#[$doc])*
        ///
        /// # Errors
        ///
        /// If `other` is an array, and the shapes don't broadcast.
        pub fn $name<B: ArrayOrScalar<T>>(&self, other: B) -> Result<Broadcast<$output, D, B::Dim>>
        where
            D: DimMax<B::Dim>,
        {
            #[inline(always)]
            fn $name<T: $bound>($x: T, $y: T) -> $output {
                $body
            }
            self.map_with(other, $name::<T>)
        }
    )*};
}
use binary;
