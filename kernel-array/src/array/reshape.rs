//! The same elements under another shape.

use super::{ArrayBase, CowArray};
use crate::bits::Item;
use crate::error::{Result, bail};
use crate::layout::Layout;
use crate::storage::{Cow, Data, Ref, Unaliased};
use ndarray::{Dimension, Ix1, IxDyn, Order, ShapeArg};

impl<T: Item, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// The elements under a new shape, without a copy.
    ///
    /// They are read in C order, unless the argument names an [`Order`], as in `((2, 3), Order::F)`.
    ///
    /// # Errors
    ///
    /// If the number of elements differs, or the new shape needs a copy.
    pub fn into_shape_with_order<E: ShapeArg>(self, shape: E) -> Result<ArrayBase<T, E::Dim, S>> {
        let (shape, order) = shape.into_shape_and_order();
        match self.layout.reshape(shape.slice(), order.unwrap_or(Order::C))? {
            Some(layout) => Ok(ArrayBase::new(self.storage, layout)),
            None => bail!(
                "shape {:?} with strides {:?} needs a copy to become shape {:?}; use `to_shape`",
                self.shape(),
                self.strides(),
                shape.slice()
            ),
        }
    }

    /// Like [`into_shape_with_order`](Self::into_shape_with_order), but copies if no view is
    /// possible.
    ///
    /// # Errors
    ///
    /// If the number of elements differs.
    #[doc(alias = "reshape")]
    pub fn to_shape<E: ShapeArg>(&self, shape: E) -> Result<CowArray<'_, T, E::Dim>>
    where
        S: Unaliased,
    {
        let (shape, order) = shape.into_shape_and_order();
        let order = order.unwrap_or(Order::C);
        self.viewed_or_copied(self.layout.reshape(shape.slice(), order)?, shape.slice(), order)
    }

    /// The elements along one axis in C order, copied only if necessary: NumPy's `ravel`.
    #[doc(alias = "ravel")]
    pub fn flatten(&self) -> Result<CowArray<'_, T, Ix1>>
    where
        S: Unaliased,
    {
        self.to_shape(self.len())
    }

    /// The array in the [standard layout](Self::is_standard_layout), copied only if necessary.
    #[doc(alias = "ascontiguousarray")]
    pub fn as_standard_layout(&self) -> Result<CowArray<'_, T, D>>
    where
        S: Unaliased,
    {
        let view = self.is_standard_layout().then_some(self.layout);
        self.viewed_or_copied(view, self.shape(), Order::C)
    }

    fn viewed_or_copied<E>(
        &self,
        view: Option<Layout>,
        shape: &[usize],
        order: Order,
    ) -> Result<CowArray<'_, T, E>> {
        if let Some(layout) = view {
            return Ok(ArrayBase::new(Cow(Ok(Ref(self.storage.as_raw()))), layout));
        }
        let copy = self.copied(Layout::ordered(self.shape(), order, size_of::<T>())?)?;
        Ok(ArrayBase::new(Cow(Err(copy.storage)), Layout::ordered(shape, order, size_of::<T>())?))
    }

    /// The same array, with a number of axes that is known only at run time.
    pub fn into_dyn(self) -> ArrayBase<T, IxDyn, S> {
        ArrayBase::new(self.storage, self.layout)
    }

    /// The same array, with the dimension type `E`.
    ///
    /// # Errors
    ///
    /// If `E` has another number of axes.
    pub fn into_dimensionality<E: Dimension>(self) -> Result<ArrayBase<T, E, S>> {
        match E::NDIM {
            Some(ndim) if ndim != self.ndim() => {
                bail!("shape {:?} must have {ndim} axes", self.shape())
            }
            _ => Ok(ArrayBase::new(self.storage, self.layout)),
        }
    }
}

impl<T, D> CowArray<'_, T, D> {
    /// Whether no copy was made.
    pub fn is_view(&self) -> bool {
        self.storage.0.is_ok()
    }
}
