//! The one elementwise kernel.

use super::plan::{IterSpace, Plan};
use crate::addressed::{Addressed, AddressedArgs};
use crate::error::Result;
use crate::offset::advance;
use kernel_runtime::Access;
use kernel_runtime::prelude::*;

const BLOCK: u64 = 256;

/// What the kernel does with each tuple of elements of `K` arrays.
pub(crate) trait LoopBody<const K: usize>: Copy + Send + 'static {
    /// The size of the largest element.
    const WIDEST: usize;

    /// Processes `V` tuples, with all loads ahead of all stores.
    ///
    /// # Safety
    ///
    /// Each array must have `V` elements, starting at its address and `steps` bytes apart. No other
    /// thread may write them, or read those that this one writes. If the array's bit in
    /// `vector_mask` is set, they must be contiguous and aligned for vector access.
    unsafe fn run<const V: usize>(&self, addresses: [u64; K], steps: &[i64; K], vector_mask: u32);
}

/// # Safety
///
/// `space` must lie within `memory`, and hold the element types that `body` expects. An element
/// that is written must belong to only one tuple.
pub(super) unsafe fn launch<B: LoopBody<K>, const K: usize>(
    stream: &Stream,
    body: B,
    space: IterSpace<K>,
    memory: [Access<'_>; K],
) -> Result<()> {
    // SAFETY: the caller's promise. A thread takes 16 bytes of the widest array, or more.
    unsafe {
        if const { B::WIDEST <= 1 } {
            launch_with_width::<B, K, 16>(stream, body, space, memory)
        } else if const { B::WIDEST == 2 } {
            launch_with_width::<B, K, 8>(stream, body, space, memory)
        } else if const { B::WIDEST <= 8 } {
            launch_with_width::<B, K, 4>(stream, body, space, memory)
        } else {
            launch_with_width::<B, K, 1>(stream, body, space, memory)
        }
    }
}

/// Launches with `V` elements for each thread.
///
/// # Safety
///
/// As for [`launch`].
unsafe fn launch_with_width<B: LoopBody<K>, const K: usize, const V: usize>(
    stream: &Stream,
    body: B,
    space: IterSpace<K>,
    memory: [Access<'_>; K],
) -> Result<()> {
    let (plan, threads) = Plan::new(space, V);
    let grid = Grid::covering(threads, threads.min(BLOCK));
    // SAFETY: the caller's promise, and the plan is for `V`.
    let call = unsafe { elementwise::<B, K, V>(body, AddressedArgs { plan, memory }) };
    Ok(stream.launch(grid, call)?)
}

/// # Safety
///
/// The plan must be made for `V`, from a space that meets the requirements of [`launch`].
#[kernel]
unsafe fn elementwise<B: LoopBody<K>, const K: usize, const V: usize>(
    body: B,
    operands: Addressed<'_, Plan<K>, K>,
) {
    let plan = operands.plan;
    let Some((mut inner_index, mut addresses)) = plan.first(thread::global_index() as u64) else {
        return;
    };
    if V == 1 || inner_index.wrapping_add(plan.gap.wrapping_mul(const { V as u64 - 1 })) < plan.len
    {
        // SAFETY: the plan gives these elements to this thread alone.
        return unsafe { body.run::<V>(addresses, &plan.steps, plan.vector_mask) };
    }
    while inner_index < plan.len {
        unroll!(1);
        // SAFETY: as above.
        unsafe { body.run::<1>(addresses, &plan.steps, 0) };
        (inner_index, addresses) =
            (inner_index.wrapping_add(plan.gap), advance(addresses, &plan.steps, 1));
    }
}
