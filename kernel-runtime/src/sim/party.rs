//! Threads that wait for the hardware's units, and instructions that a warp or warpgroup shares.

use super::bulk::InFlight;
use super::here::here;
use super::mbarrier::Mbarrier;
use super::state::{Block, Id, Outcome, State, Wait};
use super::{Line, Violation, ViolationKind};
use std::cell::{OnceCell, Ref, RefCell};
use std::collections::HashMap;
use std::panic::Location;
use std::rc::Rc;

/// What one thread brings to a party.
pub(crate) type Gift = [u32; 6];

/// What a parked thread waits for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    /// The first rank and the size.
    Party(usize, usize),
    Mbarrier(usize),
    Cluster,
    Registers,
}

/// The state of one block's units.
#[derive(Default)]
pub(super) struct Units {
    pub parked: Vec<(Id, Cause)>,
    /// The parties that are not yet whole.
    parties: HashMap<(usize, usize), (Rc<Party>, Id, usize)>,
    pub mbarriers: HashMap<usize, Mbarrier>,
    /// By the thread's rank.
    pub in_flight: HashMap<usize, InFlight>,
    /// How many registers a thread of each warpgroup has gained.
    gained: [i32; 8],
}

/// The threads of one instruction.
pub(crate) struct Party {
    gifts: RefCell<Vec<Gift>>,
    result: OnceCell<Vec<f64>>,
}

impl Party {
    pub fn gifts(&self) -> Ref<'_, Vec<Gift>> {
        self.gifts.borrow()
    }

    /// What the first thread to ask makes of the gifts.
    pub fn once(&self, work: impl FnOnce(&[Gift]) -> Vec<f64>) -> &[f64] {
        self.result.get_or_init(|| work(&self.gifts()))
    }
}

const TOGETHER: &str = "all 32 lanes of a warp, or all 128 threads of a warpgroup, must reach this \
                        instruction together; move it out of the branch, and use whole warps";

/// Waits for the other threads of an aligned group of `size`, which must all be at this line.
#[track_caller]
pub(crate) fn gather(size: usize, name: &'static str, gift: Gift) -> Rc<Party> {
    let fresh =
        || Rc::new(Party { gifts: RefCell::new(vec![[0; 6]; size]), result: OnceCell::new() });
    let (at, mut joined) = (Location::caller(), None);
    here().worker().wait(|state| {
        let id = state.id();
        let first = id.rank() - id.rank() % size;
        state.park(Cause::Party(first, size), name, at);
        let block = &mut state.blocks[state.current];
        let (party, host, count) =
            block.units.parties.entry((first, size)).or_insert_with(|| (fresh(), id, 0));
        party.gifts.borrow_mut()[id.rank() - first] = gift;
        *count += 1;
        joined = Some(party.clone());
        let (host, whole) = (host.rank(), *count == size);
        if (block.threads[host].wait, block.threads[host].at) != (Wait::Unit(name), at) {
            let block = &state.blocks[state.current];
            let threads = [host, id.rank()].map(|rank| state.whereabouts(block, rank));
            return Err(Violation::new(ViolationKind::WarpMismatch, threads, TOGETHER));
        } else if whole {
            block.units.parties.remove(&(first, size));
            state.wake(state.current, Cause::Party(first, size));
        }
        Ok(())
    });
    joined.unwrap_or_else(fresh)
}

/// `setmaxnreg`.
#[track_caller]
pub(crate) fn set_registers(wanted: u32, grows: bool) {
    let name = if grows { "warpgroup::raise_registers" } else { "warpgroup::lower_registers" };
    let (worker, at) = (here().worker(), Location::caller());
    gather(128, name, [0; 6]);
    let options = worker.crew.job.kernel.declaration.options;
    assert!(options.min_blocks > 0, "`{name}` needs the options `max_threads` and `min_blocks`");
    let share = 65536 / (options.max_threads.next_multiple_of(128) * options.min_blocks);
    let limit = if options.max_registers == 0 { 255 } else { options.max_registers };
    let first = (share.min(limit) & !7) as i32;
    let (group, gain) = (usize::from(here().place.get().rank) / 128, wanted as i32 - first);
    let had = worker.with(|state| Ok(state.blocks[state.current].units.gained[group]));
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
            let gained = &mut state.blocks[state.current].units.gained;
            done = gained.iter().sum::<i32>() - gained[group] + gain <= 0;
            if done {
                gained[group] = gain;
            }
            state.park(Cause::Registers, name, at);
            if done {
                state.wake(state.current, Cause::Registers);
            }
            Ok(())
        });
    }
}

impl State<'_> {
    /// Puts the running thread, which must then suspend, on the books as waiting in `name`.
    pub(super) fn park(&mut self, cause: Cause, name: &'static str, at: Line) {
        let (id, thread) = (self.id(), self.thread());
        (thread.wait, thread.at) = (Wait::Unit(name), at);
        self.blocks[self.current].units.parked.push((id, cause));
    }

    pub(super) fn wake(&mut self, block: usize, cause: Cause) {
        let parked = self.blocks[block].units.parked.extract_if(.., |parked| parked.1 == cause);
        let mut woken: Vec<_> = parked.map(|(id, _)| id).collect();
        self.dice.shuffle(&mut woken);
        self.ready.extend(woken);
        self.sign_of_life();
    }

    /// Reports a parked thread, when no thread is ready. The likeliest cause comes first.
    pub(super) fn diagnose_units(&self) -> Outcome {
        let parked = self.blocks.iter().flat_map(|block| &block.units.parked);
        let urgency = |(id, cause): &&(Id, Cause)| match cause {
            Cause::Registers => 0,
            Cause::Party(..)
                if self
                    .absentee(*id, *cause)
                    .is_none_or(|rank| !self.is_parked(id.block, rank)) =>
            {
                1
            }
            Cause::Mbarrier(at)
                if self.blocks[id.block as usize].units.mbarriers[at].has_arrivals() =>
            {
                2
            }
            Cause::Mbarrier(_) => 3,
            Cause::Party(..) | Cause::Cluster => 4,
        };
        let Some(&(id, cause)) = parked.min_by_key(urgency) else { return Ok(()) };
        let block: &Block = &self.blocks[id.block as usize];
        let (kind, advice) = match cause {
            Cause::Party(..) => (ViolationKind::WarpMismatch, TOGETHER.into()),
            Cause::Mbarrier(at) => (ViolationKind::Deadlock, block.units.mbarriers[&at].lack()),
            Cause::Cluster => {
                (ViolationKind::Deadlock, "every thread of the cluster must reach it".into())
            }
            Cause::Registers => {
                (ViolationKind::Deadlock, "the other warpgroups gave up too few registers".into())
            }
        };
        let ranks = [id.rank()].into_iter().chain(self.absentee(id, cause));
        Err(Violation::new(kind, ranks.map(|rank| self.whereabouts(block, rank)), advice))
    }

    fn is_parked(&self, block: u16, rank: usize) -> bool {
        self.blocks[block as usize].units.parked.iter().any(|(id, _)| id.rank() == rank)
    }

    /// A thread that a party waits for.
    fn absentee(&self, id: Id, cause: Cause) -> Option<usize> {
        let Cause::Party(first, size) = cause else { return None };
        let parked = &self.blocks[id.block as usize].units.parked;
        let present = |rank| parked.iter().any(|(id, its)| id.rank() == rank && *its == cause);
        (first..self.order.len().min(first + size)).find(|&rank| !present(rank))
    }
}
