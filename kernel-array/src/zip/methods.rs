//! Shorthands for the most common uses of [`Zip`].

use super::Zip;
use crate::array::{Array, ArrayBase};
use crate::bits::Item;
use crate::error::Result;
use crate::number::Cast;
use crate::storage::{Data, DataMut};
use crate::view::View;
use ndarray::{Axis, Dimension, RemoveAxis};

impl<T: Item, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// A new array of `body(element)` for each element.
    #[doc(alias = "map")]
    pub fn mapv<U: Item>(
        &self,
        body: impl Fn(T) -> U + Copy + Send + 'static,
    ) -> Result<Array<U, D>> {
        Zip::from(self).map_collect(body)
    }

    /// Replaces each element with `body(element)`.
    ///
    /// # Errors
    ///
    /// If this array overlaps itself.
    pub fn mapv_inplace(&mut self, body: impl Fn(T) -> T + Copy + Send + 'static) -> Result<()>
    where
        S: DataMut,
    {
        Zip::from(self).for_each(in_place(body))
    }

    /// Runs `body` on each element and its match in `other`, which is broadcast to this shape.
    ///
    /// # Errors
    ///
    /// If `other` can't be broadcast to this shape, or this array overlaps itself.
    pub fn zip_mut_with<U: Item, E: Dimension>(
        &mut self,
        other: &ArrayBase<U, E, impl Data>,
        body: impl Fn(&mut T, U) + Copy + Send + 'static,
    ) -> Result<()>
    where
        S: DataMut,
    {
        let other = other.broadcast(self.raw_dim())?;
        Zip::from(self).and(&other).for_each(body)
    }

    /// A new array of each element converted to `U`, by the rules of [`Cast`].
    #[doc(alias = "astype")]
    pub fn cast<U: Item>(&self) -> Result<Array<U, D>>
    where
        T: Cast<U>,
    {
        self.mapv(T::cast)
    }

    /// A new array of `body(lane)` for each 1-D lane along `axis`. One thread takes a whole lane.
    ///
    /// # Panics
    ///
    /// If there is no such axis.
    #[doc(alias = "apply_along_axis")]
    #[track_caller]
    pub fn map_axis<U: Item>(
        &self,
        axis: Axis,
        body: impl Fn(&View<T, 1>) -> U + Copy + Send + 'static,
    ) -> Result<Array<U, D::Smaller>>
    where
        D: RemoveAxis,
    {
        Zip::from(self.lanes(axis)).map_collect(body)
    }
}

/// A free function, so that the closure's type, and thus its kernel, depends on neither rank nor
/// storage.
fn in_place<T: Item>(
    body: impl Fn(T) -> T + Copy + Send + 'static,
) -> impl Fn(&mut T) + Copy + Send + 'static {
    move |element| *element = body(*element)
}
