//! A ring of stages in shared memory, between a producer and the consumers.

use kernel_runtime::{Mbarrier, warp};

/// Item number `count` goes through stage `count % STAGES`. `STAGES` must be 2 or 4.
pub struct Ring<'a, S, const STAGES: usize> {
    pub stages: &'a [S; STAGES],
    /// Completes when TMA has filled the stage.
    pub full: &'a [Mbarrier; 4],
    /// Each consumer warp arrives here when it has read the stage.
    pub empty: &'a [Mbarrier; 4],
}

impl<'a, S, const STAGES: usize> Ring<'a, S, STAGES> {
    /// Waits until an item's stage is empty, and has one lane call `load`. That must fill all of the
    /// stage, through the barrier.
    #[inline(always)]
    pub fn fill(&self, count: u32, load: impl FnOnce(&S, &Mbarrier)) {
        let at = count as usize % STAGES;
        self.empty[at].wait((count / STAGES as u32).wrapping_sub(1));
        if warp::lane() == 0 {
            self.full[at].arrive_expecting(size_of::<S>() as u32);
            load(&self.stages[at], &self.full[at]);
        }
        // A lane that fell two phases behind would wait for ever.
        warp::sync();
    }

    /// Waits for an item. Until it is released, this can be called again.
    #[inline(always)]
    pub fn wait(&self, count: u32) -> &'a S {
        let at = count as usize % STAGES;
        self.full[at].wait(count / STAGES as u32);
        &self.stages[at]
    }

    /// Says that this warp has read an item, if `is_done`.
    #[inline(always)]
    pub fn release(&self, count: u32, is_done: bool) {
        self.empty[count as usize % STAGES].arrive_if(is_done & (warp::lane() == 0));
    }
}
