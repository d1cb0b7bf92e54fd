use crate::common::LANES;
use crate::common::pack::clamped;
use kernel_runtime::memory::Source;
use kernel_runtime::prelude::*;

/// Gives lane `l` the `N` elements from `from[l * N]` on, by coalesced loads. Those past the end of
/// `from` are `fill`.
///
/// `stage` is shared memory that only this warp uses. It is free again on return.
///
/// # Panics
///
/// If fewer than 32 lanes are active, or `stage` is shorter than `32 * N`.
#[doc(alias = "WarpLoad")]
#[inline(always)]
#[track_caller]
pub fn load<T: Pod, const N: usize>(
    from: &[impl Source<Value = T>],
    fill: T,
    stage: &[Slot<T>],
) -> [T; N] {
    let (lane, stage, mut items) =
        (warp::lane() as usize, Exchange::<T, N>::new(stage, LANES), [fill; N]);
    for row in 0..N {
        unroll!();
        if let Some(element) = from.get(row * LANES + lane) {
            items[row] = memory::load(element, memory::Load::CacheAll);
        }
    }
    stage.put_striped(0, lane, items);
    warp::sync();
    let items = stage.take_blocked(lane);
    warp::sync();
    items
}

/// The inverse of [`load`]. Elements that fall past the end of `to` are dropped.
///
/// # Panics
///
/// As [`load`] does.
#[doc(alias = "WarpStore")]
#[inline(always)]
#[track_caller]
pub fn store<T: Pod, const N: usize>(items: [T; N], to: &[Slot<T>], stage: &[Slot<T>]) {
    let (lane, stage) = (warp::lane() as usize, Exchange::<T, N>::new(stage, LANES));
    stage.put_blocked(lane, items);
    warp::sync();
    let (items, to) = (stage.take_striped(0, lane), clamped(to, 0, LANES * N));
    for row in 0..N {
        unroll!();
        if let Some(slot) = to.get(row * LANES + lane) {
            slot.set(items[row]);
        }
    }
    warp::sync();
}

/// Shared memory through which threads exchange `N` items each.
///
/// In the blocked arrangement a thread has `N` consecutive items. In the striped one a lane has
/// every 32nd item of its warp's. CUB's `BlockExchange` does the same job.
#[derive(Clone, Copy)]
pub(crate) struct Exchange<'a, T, const N: usize>(pub &'a [Slot<T>]);

impl<'a, T: Pod, const N: usize> Exchange<'a, T, N> {
    #[inline(always)]
    #[track_caller]
    pub fn new(slots: &'a [Slot<T>], threads: usize) -> Self {
        super::check_full_warp();
        let (len, needed) = (slots.len(), threads * N);
        assert!(len >= needed, "the stage has {len} elements, but it must have at least {needed}");
        Self(slots)
    }

    /// The slot of item `index`. For an even `N` each row of 32 is swizzled, to avoid bank
    /// conflicts in the blocked arrangement.
    #[inline(always)]
    pub fn slot(self, index: usize) -> &'a Slot<T> {
        &self.0[if N.is_multiple_of(2) { index ^ (index / LANES % LANES) } else { index }]
    }

    #[inline(always)]
    fn put(self, first: usize, step: usize, items: [T; N]) {
        for item in 0..N {
            unroll!();
            self.slot(first + item * step).set(items[item]);
        }
    }

    #[inline(always)]
    fn take(self, first: usize, step: usize) -> [T; N] {
        let mut items = [T::zeroed(); N];
        for item in 0..N {
            unroll!();
            items[item] = self.slot(first + item * step).get();
        }
        items
    }

    #[inline(always)]
    pub fn put_blocked(self, thread: usize, items: [T; N]) {
        self.put(thread * N, 1, items);
    }

    #[inline(always)]
    pub fn take_blocked(self, thread: usize) -> [T; N] {
        self.take(thread * N, 1)
    }

    #[inline(always)]
    pub fn put_striped(self, warp: usize, lane: usize, items: [T; N]) {
        self.put(warp * LANES * N + lane, LANES, items);
    }

    #[inline(always)]
    pub fn take_striped(self, warp: usize, lane: usize) -> [T; N] {
        self.take(warp * LANES * N + lane, LANES)
    }
}
