//! The typed front end of the elementwise kernel: [`Zip`], and the methods and operators on it.

mod argument;
mod methods;
mod operand;
mod operators;

pub use argument::ArrayOrScalar;
pub(crate) use argument::Broadcast;
pub use operand::{Operand, Subviews};

use crate::array::Array;
use crate::bits::Item;
use crate::elementwise::accessor::{Accessor, FixedRank, Indices, fields};
use crate::elementwise::{Launch, OperandInfo, Role, layout_for, shape_of};
use crate::error::{Result, bail};
use crate::layout::Layout;
use crate::overlap::{self, Effort};
use kernel_runtime::Stream;
use ndarray::{DimMax, Dimension, ShapeBuilder};
use std::fmt;
use std::marker::PhantomData;

/// Runs a closure on the matching elements of up to six [`Operand`]s, in one kernel.
///
/// Inputs are broadcast by NumPy's rules. Outputs are not, so each must have the full broadcast
/// shape. An input that overlaps an output is read as if it had been copied first. The kernel is
/// queued on the stream of the first output, or else of the first input.
///
/// The closure runs on the device, in no particular order. It must capture by value, so write
/// `move`.
#[doc(alias("ElementwiseKernel", "nditer", "vectorize", "fuse"))]
#[must_use = "a `Zip` does nothing until `for_each` or `map_collect`"]
pub struct Zip<'a, P, D> {
    /// One for each accessor in `P`.
    operands: Result<Vec<OperandInfo<'a>>>,
    types: PhantomData<(P, D)>,
}

impl<P, D> fmt::Debug for Zip<'_, P, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Zip").field("operands", &self.operands).finish()
    }
}

impl<'a, A, D: Dimension> Zip<'a, (A,), D> {
    /// Starts with one operand.
    pub fn from(operand: impl Operand<'a, Accessor = A, Dim = D>) -> Self {
        Self { operands: Ok(vec![operand.info().0]), types: PhantomData }
    }
}

impl<'a, A, D: FixedRank> Zip<'a, (Indices<D>, A), D> {
    /// Like [`from`](Zip::from), but the closure first gets the element's index, as a number or a
    /// tuple.
    pub fn indexed(operand: impl Operand<'a, Accessor = A, Dim = D>) -> Self {
        let info = operand.info().0;
        Self { operands: index_of(&info).map(|index| vec![index, info]), types: PhantomData }
    }
}

impl<T: Item, D: FixedRank> Array<T, D> {
    /// An array of `element(index)` for each index, computed on the device. The index is a number
    /// or a tuple.
    ///
    /// # Errors
    ///
    /// As for [`zeros`](Self::zeros), or if an index needs over 62 bits.
    #[doc(alias = "fromfunction")]
    pub fn from_shape_fn(
        stream: &Stream,
        shape: impl ShapeBuilder<Dim = D>,
        element: impl Fn(D::Pattern) -> T + Copy + Send + 'static,
    ) -> Result<Self> {
        let mut array = Self::for_output(stream, Layout::of(shape.into(), size_of::<T>())?)?;
        let output = OperandInfo::plain(array.raw_mut(), Role::Output);
        // SAFETY: an index matches this accessor, and the only output is the result.
        unsafe { Launch::<(Indices<D>,)>::collect(&[index_of(&output)?, output], element)? };
        Ok(array)
    }
}

fn index_of<'a>(info: &OperandInfo<'a>) -> Result<OperandInfo<'a>> {
    let (shape, starts) = (info.shape(), fields(info.shape()));
    if starts[shape.len()] >= 63 {
        bail!("shape {shape:?} is too large to index");
    }
    let layout = Layout::new(shape, &starts.map(|bit| 1 << bit), 1)?;
    Ok(OperandInfo::plain(info.raw.with(layout), Role::Counter))
}

macro_rules! zip {
    ($($accessor:ident),*) => {
        impl<$($accessor: Accessor,)* D: Dimension> Zip<'_, ($($accessor,)*), D> {
            /// Queues a kernel that calls `body` at each index.
            ///
            /// # Errors
            ///
            /// If the shapes don't broadcast, an output lacks the full shape, or outputs overlap
            /// themselves or each other.
            pub fn for_each(
                self,
                body: impl Fn($($accessor::Item<'_>),*) + Copy + Send + 'static,
            ) -> Result<()> {
                let operands = self.operands?;
                check_outputs_are_disjoint(&operands)?;
                // SAFETY: each operand came with its accessor, and the outputs are disjoint.
                unsafe { Launch::<($($accessor,)*)>::for_each(&operands, body) }
            }

            /// Queues a kernel that calls `body` at each index, and collects the results in a new
            /// array. That has the memory order of the first operand that is not broadcast.
            ///
            /// # Errors
            ///
            /// If the shapes don't broadcast, an output lacks the full shape, or outputs overlap
            /// themselves or each other.
            pub fn map_collect<U: Item>(
                self,
                body: impl Fn($($accessor::Item<'_>),*) -> U + Copy + Send + 'static,
            ) -> Result<Array<U, D>> {
                // SAFETY: each operand came with its accessor, and `collect` checks the outputs and
                // appends the result.
                collect(self.operands?, |all| unsafe { Launch::<($($accessor,)*)>::collect(all, body) })
            }
        }
    };
}

zip!(P0);
zip!(P0, P1);
zip!(P0, P1, P2);
zip!(P0, P1, P2, P3);
zip!(P0, P1, P2, P3, P4);
zip!(P0, P1, P2, P3, P4, P5);

macro_rules! and {
    ($($($accessor:ident)*;)*) => {$(
        impl<'a, $($accessor,)* D: Dimension> Zip<'a, ($($accessor,)*), D> {
            /// Adds an operand.
            #[allow(clippy::type_complexity)]
            pub fn and<O: Operand<'a>>(
                self,
                operand: O,
            ) -> Zip<'a, ($($accessor,)* O::Accessor), <D as DimMax<O::Dim>>::Output>
            where
                D: DimMax<O::Dim>,
            {
                let mut operands = self.operands;
                if let Ok(operands) = &mut operands {
                    operands.push(operand.info().0);
                }
                Zip { operands, types: PhantomData }
            }
        }
    )*};
}
and!(P0; P0 P1; P0 P1 P2; P0 P1 P2 P3; P0 P1 P2 P3 P4;);

/// Allocates the result, and calls `fill` with it as one more operand.
fn collect<U: Item, D>(
    operands: Vec<OperandInfo<'_>>,
    fill: impl FnOnce(&[OperandInfo<'_>]) -> Result<()>,
) -> Result<Array<U, D>> {
    let primary = operands.iter().find(|info| info.role == Role::Output).unwrap_or(&operands[0]);
    let mut result =
        Array::for_output(primary.raw.storage.stream, layout_for(&operands, size_of::<U>())?)?;
    let mut operands = operands;
    operands.push(OperandInfo::plain(result.raw_mut(), Role::Output));
    check_outputs_are_disjoint(&operands)?;
    fill(&operands)?;
    Ok(result)
}

/// Fails if two outputs share a byte. A launch that has no elements writes nothing, so it passes.
fn check_outputs_are_disjoint(operands: &[OperandInfo<'_>]) -> Result<()> {
    let outputs = || operands.iter().enumerate().filter(|(_, it)| it.role == Role::Output);
    if outputs().count() < 2 || shape_of(operands)?.contains(&0) {
        return Ok(());
    }
    for (which, output) in outputs() {
        output.check_writable()?;
        for (earlier, other) in outputs().take_while(|(at, _)| *at < which) {
            if overlap::shares_memory(&other.raw, &output.raw, Effort::Exact)? {
                let (first, second) = (earlier + 1, which + 1);
                bail!("operands {first} and {second} are outputs, and they overlap");
            }
        }
    }
    Ok(())
}
