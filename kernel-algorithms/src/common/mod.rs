//! Building blocks that several algorithms share.

pub(crate) mod divider;
pub(crate) mod host;
pub(crate) mod length;
pub(crate) mod look_back;
pub(crate) mod pack;

use kernel_runtime::prelude::*;

/// The lanes of a warp.
pub(crate) const LANES: usize = kernel_runtime::warp::SIZE as usize;

/// `op(left, right)`, where either may be missing. This is why no operator needs an identity.
#[inline(always)]
pub(crate) fn join<T>(left: Option<T>, right: Option<T>, op: impl Fn(T, T) -> T) -> Option<T> {
    match (left, right) {
        (Some(left), Some(right)) => Some(op(left, right)),
        (only, None) | (None, only) => only,
    }
}

/// [`join`], with a value on the right.
#[inline(always)]
pub(crate) fn append<T>(left: Option<T>, right: T, op: impl Fn(T, T) -> T) -> T {
    match left {
        Some(left) => op(left, right),
        None => right,
    }
}

/// A running reduction that may be empty. Unlike an `Option`'s payload, `value` stays in registers
/// of its own.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Total<T> {
    pub value: T,
    pub is_some: bool,
}

impl<T: Pod> Total<T> {
    #[inline(always)]
    pub fn none() -> Self {
        Self { value: T::zeroed(), is_some: false }
    }

    #[inline(always)]
    pub fn push(&mut self, later: T, op: impl Fn(T, T) -> T) {
        self.value = if self.is_some { op(self.value, later) } else { later };
        self.is_some = true;
    }

    #[inline(always)]
    pub fn get(self) -> Option<T> {
        self.is_some.then_some(self.value)
    }
}

/// A thread's indices in a one-dimensional launch.
#[derive(Clone, Copy)]
pub(crate) struct ThreadIds {
    pub block: usize,
    pub thread: usize,
    pub warp: usize,
    pub lane: usize,
}

impl ThreadIds {
    #[inline(always)]
    pub fn current() -> Self {
        let (block, thread) = (block::idx().x as usize, thread::idx().x as usize);
        Self { block, thread, warp: thread / LANES, lane: thread % LANES }
    }
}
