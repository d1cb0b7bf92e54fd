//! A block's static and dynamic shared memory.

use crate::sim::hardware::Multiprocessor;
use crate::sim::race::{Origin, Region};
use crate::sim::schedule::current;
use kernel_image::contract::abi::MAX_STATIC_SHARED;
use std::any::TypeId;

/// This block's memory for the `shared!` that `site` stands for.
#[track_caller]
pub(crate) fn shared(site: TypeId, len: usize, align: usize) -> *mut u8 {
    let worker = current().worker();
    let state = &mut *worker.state.borrow_mut();
    let regions = &mut state.blocks[state.current].shared;
    let ours = |region: &&Region| matches!(region.origin, Origin::Static(id, _) if id == site);
    if let Some(region) = regions.iter().find(ours) {
        return region.as_ptr();
    }
    let statics = regions.iter().filter(|region| matches!(region.origin, Origin::Static(..)));
    let total = statics.map(|region| region.len).sum::<usize>().saturating_add(len);
    let room = Multiprocessor::of(worker.launch.settings.arch).shared_per_block() as u32;
    let most = MAX_STATIC_SHARED.min(room.saturating_sub(worker.launch.job.dynamic_shared));
    assert!(total <= most as usize, "{total} bytes of `shared!` exceed the limit of {most}");
    regions.push(Region::shared(Origin::Static(site, std::panic::Location::caller()), len, align));
    regions[regions.len() - 1].as_ptr()
}

/// This block's dynamic shared memory, and its size.
#[track_caller]
pub(crate) fn dynamic_shared() -> (*mut u8, usize) {
    let worker = current().worker();
    let len = worker.launch.job.dynamic_shared as usize;
    let state = &mut *worker.state.borrow_mut();
    let regions = &mut state.blocks[state.current].shared;
    let found = regions.iter().position(|region| matches!(region.origin, Origin::Dynamic));
    let index = found.unwrap_or_else(|| {
        regions.push(Region::shared(Origin::Dynamic, len, 1024));
        regions.len() - 1
    });
    (regions[index].as_ptr(), len)
}

/// Whether `address` is in this block's shared memory.
pub(crate) fn is_shared(address: usize) -> bool {
    let state = current().worker().state.borrow();
    state.blocks[state.current].shared.iter().any(|region| region.holds(address))
}
