//! Asynchronous copies into shared memory. Each arrives as late as the hardware allows.

use super::Line;
use super::access::copy_in;
use super::check::{Kind, Source};
use super::here::here;

/// Bytes on their way.
pub(super) struct Parcel {
    to: *mut u8,
    bytes: Box<[u8]>,
    source: Option<Source>,
    at: Line,
    /// How many batches the thread has committed since, this one's included.
    commits: u32,
}

/// `bytes` are what the address `from` holds now.
///
/// # Safety
///
/// `to` points to as many bytes of slots in this block's shared memory.
#[track_caller]
pub(crate) unsafe fn start_copy(to: *mut u8, from: usize, bytes: &[u8]) {
    let at = std::panic::Location::caller();
    here().worker().with(|state| {
        state.check(to.addr(), bytes.len(), Kind::Copying, false, at)?;
        let (rank, source) = (state.id().rank(), state.start_reading(from, bytes.len())?);
        let parcels = &mut state.blocks[state.current].parcels;
        parcels.resize_with(parcels.len().max(rank + 1), Vec::new);
        parcels[rank].push(Parcel { to, bytes: bytes.into(), source, at, commits: 0 });
        Ok(())
    });
}

/// Closes a batch if `commit`, then delivers all but the last `pending` closed batches.
#[track_caller]
pub(crate) fn settle_copies(commit: bool, pending: u32) {
    here().worker().with(|state| {
        let rank = state.id().rank();
        let Some(parcels) = state.blocks[state.current].parcels.get_mut(rank) else {
            return Ok(());
        };
        parcels.iter_mut().for_each(|parcel| parcel.commits += u32::from(commit));
        let due: Vec<_> = parcels.extract_if(.., |parcel| parcel.commits > pending).collect();
        for Parcel { to, bytes, source, at, .. } in due {
            source.map_or(Ok(()), |source| state.finish_source(source, at))?;
            state.check(to.addr(), bytes.len(), Kind::Landing, false, at)?;
            // SAFETY: the block's memory is still there, and only this host thread reaches it.
            unsafe { copy_in(bytes.as_ptr(), to, bytes.len(), 1) };
        }
        Ok(())
    });
}
