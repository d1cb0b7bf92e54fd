//! The one elementwise kernel.

use super::plan::{Plan, Space};
use crate::error::Result;
use crate::offset::advance;
use crate::token::{Lease, Leased};
use kernel_runtime::Access;
use kernel_runtime::prelude::*;

const BLOCK: u64 = 256;

/// What is done to each tuple of elements of `K` arrays.
pub(crate) trait Work<const K: usize>: Copy + Send + 'static {
    /// The size of the largest element.
    const WIDEST: usize;

    /// Does `V` tuples, with all loads ahead of all stores.
    ///
    /// # Safety
    ///
    /// Each array has elements at its place and at `V - 1` steps from there, which no other thread
    /// writes, nor reads if this one writes them. They are an aligned run if its bit in `runs` is set.
    unsafe fn run<const V: usize>(&self, places: [u64; K], steps: &[i64; K], runs: u32);
}

/// # Safety
///
/// `space` lies within `memory`, holds the elements that `work` expects, and gives each element
/// that is written to one tuple alone.
pub(super) unsafe fn launch<W: Work<K>, const K: usize>(
    stream: &Stream,
    work: W,
    space: Space<K>,
    memory: [Access<'_>; K],
) -> Result<()> {
    // SAFETY: the caller's promise. A thread takes 16 bytes of the widest array, or more.
    unsafe {
        if const { W::WIDEST <= 1 } {
            launch_each::<W, K, 16>(stream, work, space, memory)
        } else if const { W::WIDEST == 2 } {
            launch_each::<W, K, 8>(stream, work, space, memory)
        } else if const { W::WIDEST <= 8 } {
            launch_each::<W, K, 4>(stream, work, space, memory)
        } else {
            launch_each::<W, K, 1>(stream, work, space, memory)
        }
    }
}

unsafe fn launch_each<W: Work<K>, const K: usize, const V: usize>(
    stream: &Stream,
    work: W,
    space: Space<K>,
    memory: [Access<'_>; K],
) -> Result<()> {
    let (plan, threads) = Plan::new(space, V);
    let grid = Grid::covering(threads, threads.min(BLOCK));
    let [a, b, c, d, e, f, g] = &leases(&memory);
    // SAFETY: the caller's promise, and the plan is for `V`.
    let call = unsafe { elementwise::<W, K, V>(work, plan, a, b, c, d, e, f, g) };
    Ok(stream.launch(grid, call)?)
}

fn leases<'a>(memory: &[Access<'a>]) -> [Leased<'a>; 7] {
    let none = memory[0].read_only().narrow(0..0);
    std::array::from_fn(|which| Leased(memory.get(which).copied().unwrap_or(none)))
}

/// The leases are named for the errors that mention them.
#[kernel]
#[allow(unused_variables, clippy::too_many_arguments)]
unsafe fn elementwise<W: Work<K>, const K: usize, const V: usize>(
    work: W,
    plan: Plan<K>,
    operand_1: &Lease,
    operand_2: &Lease,
    operand_3: &Lease,
    operand_4: &Lease,
    operand_5: &Lease,
    operand_6: &Lease,
    operand_7: &Lease,
) {
    let Some((mut along, mut places)) = plan.first(thread::global_index() as u64) else { return };
    if V == 1 || along.wrapping_add(plan.gap.wrapping_mul(const { V as u64 - 1 })) < plan.len {
        // SAFETY: the plan gives these elements to this thread alone.
        return unsafe { work.run::<V>(places, &plan.steps, plan.runs) };
    }
    while along < plan.len {
        unroll!(1);
        // SAFETY: as above.
        unsafe { work.run::<1>(places, &plan.steps, 0) };
        (along, places) = (along.wrapping_add(plan.gap), advance(places, &plan.steps, 1));
    }
}
