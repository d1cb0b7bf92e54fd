//! From an array and its axes to the launches that reduce them.

use super::kernel::{Sink, Whole, reduce_axes};
use super::op::ReduceOp;
use super::plan::{BLOCK_BITS, BLOCKS_PER_SM, Plan, Problem};
use crate::addressed::AddressedArgs;
use crate::array::{Array, ArrayBase};
use crate::bits::Item;
use crate::error::{Result, bail};
use crate::layout::Layout;
use crate::offset::IterAxis;
use crate::raw::RawArray;
use crate::storage::Data;
use kernel_runtime::{Access, Grid};
use ndarray::{Axis, Dimension, Order};

/// A reduction whose axes have been checked, and which has no outputs yet.
#[derive(Debug)]
pub struct Reduction<'a, Op> {
    op: Op,
    /// It holds the op's input type.
    from: RawArray<'a>,
    kept: Layout,
    reduced: Layout,
}

impl<'a, Op: ReduceOp> Reduction<'a, Op> {
    pub(super) fn new<D>(
        op: Op,
        array: &'a ArrayBase<Op::Input, D, impl Data>,
        axes: &[Axis],
    ) -> Result<Self> {
        let from = array.raw();
        let (kept, reduced) = split_axes(&from.layout, axes, Op::NEEDS_ELEMENTS)?;
        Op::check_terms(reduced.shape().iter().product())?;
        Ok(Self { op, from, kept, reduced })
    }

    /// An array in C order, with an element for each result.
    pub(super) fn allocate<T: Item, D: Dimension>(&self) -> Result<Array<T, D>> {
        let layout = Layout::ordered(self.kept.shape(), Order::C, size_of::<T>())?;
        Array::for_output(self.from.storage.stream, layout)
    }

    pub(super) fn into_array<D: Dimension>(self) -> Result<Array<Op::Output, D>>
    where
        Op::Output: Item,
    {
        self.fill(self.allocate()?)
    }

    /// Like [`into_array`](Self::into_array), if no axis is kept. A dense array is then a buffer,
    /// which `kernel_algorithms` reduces in one launch where two would be needed here.
    pub(super) fn into_scalar<D: Dimension>(self) -> Result<Array<Op::Output, D>>
    where
        Op::Output: Item,
    {
        let (from, mut result) = (&self.from, self.allocate()?);
        if from.layout.is_dense() && !from.layout.is_empty() {
            // SAFETY: the span holds only the array's elements, and only this launch gets the slice.
            let terms = unsafe { from.access().as_slice() };
            let mut to = result.as_slice_mut().expect("a new array in C order is a slice");
            if let Some(queued) = Op::reduce_buffer(from.storage.stream, &terms, &mut to) {
                queued?;
                return Ok(result);
            }
        }
        self.fill(result)
    }

    /// `result` must come from [`allocate`](Self::allocate).
    fn fill<D>(&self, mut result: Array<Op::Output, D>) -> Result<Array<Op::Output, D>>
    where
        Op::Output: Item,
    {
        let to = result.raw_mut();
        // SAFETY: the locations are the addresses of the array, which has the op's output type.
        unsafe { self.queue::<_, 2>(Whole, (to.address(), size_of::<Op::Output>()), &[to])? };
        Ok(result)
    }

    /// Gives `sink` the results, in C order, at locations that are `step` apart from `first` on.
    ///
    /// # Safety
    ///
    /// For those locations `sink` must write only `outputs`, of which there must be `K - 1`.
    pub(super) unsafe fn queue<S: Sink<Op::Output>, const K: usize>(
        &self,
        sink: S,
        (first, step): (u64, usize),
        outputs: &[RawArray<'_>],
    ) -> Result<()> {
        let Self { op, from, kept, reduced } = self;
        if kept.is_empty() {
            return Ok(());
        }
        let locations = Layout::ordered(kept.shape(), Order::C, step)?;
        let problem = problem(from, (first, &locations), kept, reduced, Op::USES_INDEX)?;
        let (stream, info) = (from.storage.stream, from.storage.stream.info());
        let threads = u64::from(info.multiprocessors * BLOCKS_PER_SM) << BLOCK_BITS;
        let mut partials = None;
        let (first, second) = Plan::stages(problem, threads, size_of::<Op::Acc>(), |len| {
            // Bytes, because a buffer can't hold tuples. An allocation is aligned to 256, which is
            // more than an accumulator's size.
            let accs = stream.uninit::<u8>(len * size_of::<Op::Acc>());
            accs.map(|accs| partials.insert(accs).access().as_device_ptr::<u8>().address())
        })?;
        let launch = |plan: Plan, memory: [Access<'_>; K]| {
            let grid = Grid::new(plan.grid(), 1 << BLOCK_BITS);
            // SAFETY: the caller's promise, and each stage gets the memory that its plan names.
            let call = unsafe { reduce_axes(*op, sink, AddressedArgs { plan, memory }) };
            Ok(stream.launch(grid, call)?)
        };
        match second.zip(partials) {
            None => launch(first, with_outputs(from.access(), outputs)),
            Some((second, mut partials)) => {
                let mut memory = [from.access(); K];
                memory[1] = partials.access_mut();
                launch(first, memory)?;
                launch(second, with_outputs(partials.access(), outputs))
            }
        }
    }
}

fn with_outputs<'a, const K: usize>(
    input: Access<'a>,
    outputs: &[RawArray<'a>],
) -> [Access<'a>; K] {
    std::array::from_fn(|at| if at == 0 { input } else { outputs[at - 1].access() })
}

/// The axes that are kept, and those that are reduced. `needs` is [`ReduceOp::NEEDS_ELEMENTS`].
pub(crate) fn split_axes(
    layout: &Layout,
    axes: &[Axis],
    needs: Option<&str>,
) -> Result<(Layout, Layout)> {
    for (at, axis) in axes.iter().enumerate() {
        let (len, shape) = (layout.len_of(axis.0)?, layout.shape());
        if axes[..at].contains(axis) {
            bail!("axis {} of shape {shape:?} must be named only once", axis.0);
        }
        if let (0, Some(name)) = (len, needs) {
            bail!("there is no {name} along axis {} of shape {shape:?}, which is empty", axis.0);
        }
    }
    let part = |goes| (0..layout.ndim()).filter(move |&axis| axes.contains(&Axis(axis)) == goes);
    Ok((layout.select(part(false)), layout.select(part(true))))
}

fn problem(
    from: &RawArray<'_>,
    (to, layout): (u64, &Layout),
    kept: &Layout,
    reduced: &Layout,
    uses_index: bool,
) -> Result<Problem> {
    let pair = |first: &Layout, second: &Layout, used: bool| {
        let strides =
            |axis| [first.byte_stride(axis), isize::from(used) * second.byte_stride(axis)];
        let lengths = first.shape().iter().enumerate();
        lengths
            .map(|(axis, &len)| IterAxis {
                len: len as u64,
                strides: strides(axis).map(|s| s as i64),
            })
            .collect()
    };
    Ok(Problem {
        kept: pair(kept, layout, true),
        reduced: pair(reduced, &Layout::ordered(reduced.shape(), Order::C, 1)?, uses_index),
        from: from.address(),
        to,
        size: from.layout.size,
    })
}
