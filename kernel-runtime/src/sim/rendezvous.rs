//! Threads that wait for the hardware's units, and instructions that a warp or warpgroup shares.

use super::bulk::InFlight;
use super::current::current;
use super::mbarrier::Mbarrier;
use super::state::{Block, Outcome, State, ThreadId, Wait};
use super::{SourceLocation, Violation, ViolationKind};
use std::cell::{OnceCell, Ref, RefCell};
use std::collections::HashMap;
use std::panic::Location;
use std::rc::Rc;

/// What one thread brings to a party.
pub(crate) type Operands = [u32; 6];

/// What a parked thread waits for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ParkReason {
    /// The first rank and the size.
    Rendezvous(usize, usize),
    Mbarrier(usize),
    Cluster,
    Registers,
}

/// The state of one block's units.
#[derive(Default)]
pub(super) struct AsyncState {
    pub parked: Vec<(ThreadId, ParkReason)>,
    /// The parties that are not yet whole.
    rendezvous: HashMap<(usize, usize), (Rc<Rendezvous>, ThreadId, usize)>,
    pub mbarriers: HashMap<usize, Mbarrier>,
    /// By the thread's rank.
    pub in_flight: HashMap<usize, InFlight>,
    /// How many registers a thread of each warpgroup has gained.
    register_gain: [i32; 8],
}

/// The threads of one instruction.
pub(crate) struct Rendezvous {
    operands: RefCell<Vec<Operands>>,
    result: OnceCell<Vec<f64>>,
}

impl Rendezvous {
    pub fn operands(&self) -> Ref<'_, Vec<Operands>> {
        self.operands.borrow()
    }

    /// An alias of [`Self::operands`].
    pub fn gifts(&self) -> Ref<'_, Vec<Operands>> {
        self.operands()
    }

    /// What the first thread to ask makes of the gifts.
    pub fn once(&self, work: impl FnOnce(&[Operands]) -> Vec<f64>) -> &[f64] {
        self.result.get_or_init(|| work(&self.operands()))
    }
}

const MUST_CONVERGE: &str = "all 32 lanes of a warp, or all 128 threads of a warpgroup, must reach this \
                        instruction together; move it out of the branch, and use whole warps";

/// Waits for the other threads of an aligned group of `size`, which must all be at this line.
#[track_caller]
pub(crate) fn rendezvous(size: usize, name: &'static str, operands: Operands) -> Rc<Rendezvous> {
    let fresh = || {
        Rc::new(Rendezvous { operands: RefCell::new(vec![[0; 6]; size]), result: OnceCell::new() })
    };
    let (at, mut joined) = (Location::caller(), None);
    current().worker().wait(|state| {
        let id = state.id();
        let first = id.rank() - id.rank() % size;
        state.park(ParkReason::Rendezvous(first, size), name, at);
        let block = &mut state.blocks[state.current];
        let (meeting, leader, count) =
            block.async_state.rendezvous.entry((first, size)).or_insert_with(|| (fresh(), id, 0));
        meeting.operands.borrow_mut()[id.rank() - first] = operands;
        *count += 1;
        joined = Some(meeting.clone());
        let (leader, is_complete) = (leader.rank(), *count == size);
        if (block.threads[leader].wait, block.threads[leader].at) != (Wait::Parked(name), at) {
            let block = &state.blocks[state.current];
            let threads = [leader, id.rank()].map(|rank| state.describe_thread(block, rank));
            return Err(Violation::new(ViolationKind::WarpMismatch, threads, MUST_CONVERGE));
        } else if is_complete {
            block.async_state.rendezvous.remove(&(first, size));
            state.wake(state.current, ParkReason::Rendezvous(first, size));
        }
        Ok(())
    });
    joined.unwrap_or_else(fresh)
}

/// `setmaxnreg`.
#[track_caller]
pub(crate) fn set_registers(wanted: u32, grows: bool) {
    let name = if grows { "warpgroup::raise_registers" } else { "warpgroup::lower_registers" };
    let (worker, at) = (current().worker(), Location::caller());
    rendezvous(128, name, [0; 6]);
    let options = worker.launch.job.kernel.declaration.options;
    assert!(options.min_blocks > 0, "`{name}` needs the options `max_threads` and `min_blocks`");
    let share = 65536 / (options.max_threads.next_multiple_of(128) * options.min_blocks);
    let limit = if options.max_registers == 0 { 255 } else { options.max_registers };
    let first = (share.min(limit) & !7) as i32;
    let (group, gain) = (usize::from(current().place.get().rank) / 128, wanted as i32 - first);
    let had = worker.with(|state| Ok(state.blocks[state.current].async_state.register_gain[group]));
    let had = had.unwrap_or(gain);
    assert!(
        had == gain || (had < gain) == grows,
        "`{name}` can't go from {} to {wanted}",
        first + had
    );
    let mut done = false;
    while !done {
        done = true;
        worker.wait(|state| {
            let register_gain = &mut state.blocks[state.current].async_state.register_gain;
            done = register_gain.iter().sum::<i32>() - register_gain[group] + gain <= 0;
            if done {
                register_gain[group] = gain;
            }
            state.park(ParkReason::Registers, name, at);
            if done {
                state.wake(state.current, ParkReason::Registers);
            }
            Ok(())
        });
    }
}

impl State<'_> {
    /// Puts the running thread, which must then suspend, on the books as waiting in `name`.
    pub(super) fn park(&mut self, reason: ParkReason, name: &'static str, at: SourceLocation) {
        let (id, thread) = (self.id(), self.thread());
        (thread.wait, thread.at) = (Wait::Parked(name), at);
        self.blocks[self.current].async_state.parked.push((id, reason));
    }

    pub(super) fn wake(&mut self, block: usize, reason: ParkReason) {
        let parked =
            self.blocks[block].async_state.parked.extract_if(.., |parked| parked.1 == reason);
        let mut woken: Vec<_> = parked.map(|(id, _)| id).collect();
        self.rng.shuffle(&mut woken);
        self.ready.extend(woken);
        self.note_progress();
    }

    /// Reports a parked thread, when no thread is ready. The likeliest cause comes first.
    pub(super) fn diagnose_parked(&self) -> Outcome {
        let parked = self.blocks.iter().flat_map(|block| &block.async_state.parked);
        let priority = |(id, reason): &&(ThreadId, ParkReason)| match reason {
            ParkReason::Registers => 0,
            ParkReason::Rendezvous(..)
                if self
                    .missing_thread(*id, *reason)
                    .is_none_or(|rank| !self.is_parked(id.block, rank)) =>
            {
                1
            }
            ParkReason::Mbarrier(at)
                if self.blocks[id.block as usize].async_state.mbarriers[at].has_arrivals() =>
            {
                2
            }
            ParkReason::Mbarrier(_) => 3,
            ParkReason::Rendezvous(..) | ParkReason::Cluster => 4,
        };
        let Some(&(id, reason)) = parked.min_by_key(priority) else { return Ok(()) };
        let block: &Block = &self.blocks[id.block as usize];
        let (kind, advice) = match reason {
            ParkReason::Rendezvous(..) => (ViolationKind::WarpMismatch, MUST_CONVERGE.into()),
            ParkReason::Mbarrier(at) => {
                (ViolationKind::Deadlock, block.async_state.mbarriers[&at].describe_phase())
            }
            ParkReason::Cluster => {
                (ViolationKind::Deadlock, "every thread of the cluster must reach it".into())
            }
            ParkReason::Registers => {
                (ViolationKind::Deadlock, "the other warpgroups gave up too few registers".into())
            }
        };
        let ranks = [id.rank()].into_iter().chain(self.missing_thread(id, reason));
        Err(Violation::new(kind, ranks.map(|rank| self.describe_thread(block, rank)), advice))
    }

    fn is_parked(&self, block: u16, rank: usize) -> bool {
        self.blocks[block as usize].async_state.parked.iter().any(|(id, _)| id.rank() == rank)
    }

    /// A thread that a party waits for.
    fn missing_thread(&self, id: ThreadId, reason: ParkReason) -> Option<usize> {
        let ParkReason::Rendezvous(first, size) = reason else { return None };
        let parked = &self.blocks[id.block as usize].async_state.parked;
        let present = |rank| parked.iter().any(|(id, its)| id.rank() == rank && *its == reason);
        (first..self.order.len().min(first + size)).find(|&rank| !present(rank))
    }
}
