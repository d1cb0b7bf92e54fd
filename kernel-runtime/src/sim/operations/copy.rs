//! Asynchronous copies into shared memory (`cp.async`). Each completes as late as the hardware
//! allows.

use crate::sim::hardware::PendingCopy;
use crate::sim::memory::atomic_copy_to;
use crate::sim::race::AccessKind;
use crate::sim::schedule::current;

/// Starts a copy. `bytes` are what the address `from` holds now.
///
/// # Safety
///
/// `to` must point to `bytes.len()` bytes of slots in this block's shared memory.
#[track_caller]
pub(crate) unsafe fn start_async_copy(to: *mut u8, from: usize, bytes: &[u8]) {
    let at = std::panic::Location::caller();
    current().worker().with(|state| {
        state.check(to.addr(), bytes.len(), AccessKind::AsyncWriteStart, false, at)?;
        let (rank, source) = (state.id().rank(), state.start_global_read(from, bytes.len())?);
        let copies = &mut state.blocks[state.current].copies;
        copies.resize_with(copies.len().max(rank + 1), Vec::new);
        copies[rank].push(PendingCopy { to, bytes: bytes.into(), source, at, commits: 0 });
        Ok(())
    });
}

/// Commits a group if `commit`, then completes all but the newest `pending` committed groups.
#[track_caller]
pub(crate) fn complete_async_copies(commit: bool, pending: u32) {
    current().worker().with(|state| {
        let rank = state.id().rank();
        let Some(copies) = state.blocks[state.current].copies.get_mut(rank) else {
            return Ok(());
        };
        copies.iter_mut().for_each(|copy| copy.commits += u32::from(commit));
        let due: Vec<_> = copies.extract_if(.., |copy| copy.commits > pending).collect();
        for PendingCopy { to, bytes, source, at, .. } in due {
            source.map_or(Ok(()), |source| state.finish_global_read(source, at))?;
            state.check(to.addr(), bytes.len(), AccessKind::AsyncWriteEnd, false, at)?;
            // SAFETY: the block's memory is still there, and only this host thread reaches it.
            unsafe { atomic_copy_to(bytes.as_ptr(), to, bytes.len(), 1) };
        }
        Ok(())
    });
}
