//! The random numbers that vary the schedule.

/// The source of the scheduler's random choices. With seed 0 it makes none, and order is kept.
pub(crate) struct ScheduleRng(Option<u64>);

impl ScheduleRng {
    pub fn new(seed: u64) -> Self {
        Self((seed != 0).then_some(seed))
    }

    /// A number below `bound`, or `None` for seed 0.
    #[inline]
    pub fn below(&mut self, bound: usize) -> Option<usize> {
        let state = self.0.as_mut()?;
        *state = state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        Some((splitmix64(*state) % bound as u64) as usize)
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            let Some(other) = self.below(last + 1) else { return };
            items.swap(last, other);
        }
    }
}

/// Scrambles a number. This is SplitMix64's output function.
pub(crate) fn splitmix64(number: u64) -> u64 {
    let number = (number ^ (number >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let number = (number ^ (number >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    number ^ (number >> 31)
}
