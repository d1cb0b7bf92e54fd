//! The same bytes as other elements.

use super::ArrayBase;
use crate::error::{Result, bail};
use crate::raw::RawArray;
use crate::storage::{Borrowed, Data};
use kernel_runtime::Pod;
use num_complex::Complex;
use std::any::type_name;

impl<T: Pod, D, S: Borrowed> ArrayBase<T, D, S> {
    /// A view's bytes as elements of `U`: NumPy's `view(dtype)`. Both types must be [`Pod`]:
    ///
    /// ```compile_fail,E0277
    /// fn flags(a: &kernel_array::Array1<u8>) {
    ///     a.view().reinterpret::<bool>();
    /// }
    /// ```
    ///
    /// If the element sizes differ, the last axis grows or shrinks.
    ///
    /// # Errors
    ///
    /// If the start is not aligned for `U`. If the element sizes differ, also unless the last axis
    /// is contiguous, and its bytes and the other strides are multiples of the size of `U`.
    #[doc(alias = "view")]
    pub fn reinterpret<U: Pod>(self) -> Result<ArrayBase<U, D, S>> {
        let layout = self.layout.reinterpret(type_name::<U>(), size_of::<U>())?;
        check_alignment::<U>(&self.raw().with(layout))?;
        Ok(ArrayBase::new(self.storage, layout))
    }
}

impl<T, D, S: Data> ArrayBase<Complex<T>, D, S> {
    /// A view of the real parts.
    pub fn real(&self) -> ArrayBase<T, D, S::Shared<'_>> {
        self.view().split_complex().re
    }

    /// A view of the imaginary parts.
    pub fn imag(&self) -> ArrayBase<T, D, S::Shared<'_>> {
        self.view().split_complex().im
    }

    /// Splits a view into its real and imaginary parts. One kernel can write both.
    pub fn split_complex(self) -> Complex<ArrayBase<T, D, S>>
    where
        S: Borrowed,
    {
        let (re, im) = self.storage.split();
        Complex {
            re: ArrayBase::new(re, self.layout.half(0)),
            im: ArrayBase::new(im, self.layout.half(1)),
        }
    }
}

fn check_alignment<T>(raw: &RawArray<'_>) -> Result<()> {
    let (name, align) = (type_name::<T>(), align_of::<T>() as u64);
    let past = raw.address() % align;
    if past != 0 && !raw.layout.is_empty() {
        bail!(
            "a view of `{name}` is misaligned: it starts {past} bytes past a multiple of {align}"
        );
    }
    Ok(())
}
