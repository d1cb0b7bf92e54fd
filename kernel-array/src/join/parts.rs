//! Chooses the launches that copy a join's parts.

use super::interleave::{MAX_STRIPS, Strip, interleave};
use crate::bits::{Item, with_word};
use crate::elementwise::copy::assign;
use crate::error::Result;
use crate::raw::{RawArray, allocate};

/// By itself, a part with at most this many words in a row would write many sectors only in part.
const NARROW: u64 = 128;

/// A part with at most this many words takes less time to copy than to launch.
const SMALL: u64 = 1 << 18;

/// Copies `parts` into `to`, one after another along `axis`. Neighbours that are narrow or small
/// share a launch.
///
/// # Safety
///
/// All must hold `T`s, and `to` must have the joined shape and overlap neither itself nor a part.
pub(super) unsafe fn join<T: Item>(
    to: &RawArray<'_>,
    axis: usize,
    parts: &[RawArray<'_>],
) -> Result<()> {
    let parts: Vec<_> = parts.iter().filter(|part| !part.layout.is_empty()).collect();
    let (mut left, mut start) = (&parts[..], 0);
    let target = |start: usize, parts: &[&RawArray<'_>]| {
        let len = parts.iter().map(|part| part.layout.shape()[axis]).sum::<usize>();
        to.layout.range(axis, start..start + len).map(|layout| to.with(layout))
    };
    while let Some(first) = left.first() {
        let strip = |part: &&RawArray<'_>| {
            Strip::new(part, axis, align_of::<T>().min(16))
                .filter(|strip| strip.columns <= NARROW || strip.rows * strip.columns <= SMALL)
        };
        let strips: Vec<_> = left.iter().take(MAX_STRIPS).map_while(strip).collect();
        let shared = target(start, &left[..strips.len()])?;
        let whole = Strip::new(&shared, axis, align_of::<T>().min(16)).filter(|_| strips.len() > 1);
        let (count, written) = match whole {
            Some(whole) => {
                let memory = std::array::from_fn(|at| match left[..strips.len()].get(at) {
                    Some(part) => part.access(),
                    None if at == MAX_STRIPS => shared.access(),
                    None => first.access().narrow(0..0),
                });
                // SAFETY: the caller's promise, and the strips are those of this memory.
                with_word!(T, Word => unsafe {
                    interleave::<Word>(to.storage.stream, &strips, whole, memory)?
                });
                (strips.len(), shared)
            }
            None => {
                let own = target(start, &left[..1])?;
                assign(&own, first, allocate::<T>)?;
                (1, own)
            }
        };
        (left, start) = (&left[count..], start + written.layout.shape()[axis]);
    }
    Ok(())
}
