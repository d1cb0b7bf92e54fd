//! Parks threads that wait at a rendezvous, an mbarrier or the cluster barrier, or for registers.

use super::state::{State, ThreadId, Wait};
use crate::sim::hardware::{InFlight, Mbarrier, Rendezvous};
use crate::sim::violation::SourceLocation;
use std::collections::HashMap;
use std::rc::Rc;

/// What a parked thread waits for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ParkReason {
    /// The rank of the group's first thread, and the group's size.
    Rendezvous(usize, usize),
    Mbarrier(usize),
    Cluster,
    Registers,
}

/// One block's parked threads, and the state of what they wait for.
#[derive(Default)]
pub(crate) struct AsyncState {
    pub parked: Vec<(ThreadId, ParkReason)>,
    /// The rendezvous that still lack threads, by first rank and size. Each has its first thread to
    /// arrive, and the number of arrivals.
    pub rendezvous: HashMap<(usize, usize), (Rc<Rendezvous>, ThreadId, usize)>,
    /// By address.
    pub mbarriers: HashMap<usize, Mbarrier>,
    /// By the thread's rank.
    pub in_flight: HashMap<usize, InFlight>,
    /// How many registers a thread of each warpgroup has gained.
    pub register_gain: [i32; 8],
}

impl State<'_> {
    /// Records the running thread as waiting in the operation `name`. It must then suspend.
    pub fn park(&mut self, reason: ParkReason, name: &'static str, at: SourceLocation) {
        let (id, thread) = (self.id(), self.thread());
        (thread.wait, thread.at) = (Wait::Parked(name), at);
        self.blocks[self.current].async_state.parked.push((id, reason));
    }

    /// Makes all the threads of a block that are parked for this `reason` ready.
    pub fn wake(&mut self, block: usize, reason: ParkReason) {
        let parked =
            self.blocks[block].async_state.parked.extract_if(.., |parked| parked.1 == reason);
        let mut woken: Vec<_> = parked.map(|(id, _)| id).collect();
        self.rng.shuffle(&mut woken);
        self.ready.extend(woken);
        self.note_progress();
    }
}
