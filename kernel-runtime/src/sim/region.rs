//! The pieces of memory that a kernel can reach, and shared memory in particular.

use super::check::Shadow;
use super::current::current;
use super::state::State;
use super::{Binding, Memory, Multiprocessor, SourceLocation};
use kernel_image::contract::abi::MAX_STATIC_SHARED;
use std::any::TypeId;
use std::sync::Arc;

/// Where a region comes from.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    Binding(&'static str),
    Static(TypeId, SourceLocation),
    Dynamic,
    /// Memory reached through a raw pointer, about which the launch says nothing.
    Unknown,
}

pub(super) struct Region {
    origin: Origin,
    pub start: usize,
    pub len: usize,
    element: usize,
    memory: Option<Arc<Memory>>,
    pub shadow: Shadow,
}

impl Region {
    fn new(origin: Origin, start: usize, len: usize, memory: Option<Arc<Memory>>) -> Self {
        Self { origin, start, len, element: 0, memory, shadow: Shadow::new(len) }
    }

    pub fn bound(binding: &Binding) -> Self {
        let start = binding.memory.as_ptr().addr() + binding.bytes.start;
        let (origin, memory) = (Origin::Binding(binding.name), Some(binding.memory.clone()));
        Self { element: binding.element, ..Self::new(origin, start, binding.bytes.len(), memory) }
    }

    fn shared(origin: Origin, len: usize, align: usize) -> Self {
        let memory = Arc::new(Memory::new(len, align).expect("the host has no memory left"));
        // SAFETY: the memory is new.
        unsafe { memory.poison() };
        Self::new(origin, memory.as_ptr().addr(), len, Some(memory))
    }

    /// The region of global memory that holds `address`.
    #[inline]
    pub fn find(regions: &mut Vec<Self>, address: usize) -> &mut Self {
        const WINDOW: usize = 1 << 26;
        let index = regions.iter().position(|region| region.holds(address)).unwrap_or_else(|| {
            regions.push(Self::new(Origin::Unknown, address & !(WINDOW - 1), WINDOW, None));
            regions.len() - 1
        });
        &mut regions[index]
    }

    fn as_ptr(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.start)
    }

    /// Makes shared memory as good as new, for the next block.
    pub fn reset(&mut self) {
        self.shadow.clear();
        self.memory.iter().for_each(|memory| memory.forget(0..self.len));
    }

    /// The address of the first of these bytes that nothing wrote.
    #[inline]
    pub fn first_unwritten(&self, address: usize, size: usize) -> Option<usize> {
        let memory = self.memory.as_ref()?;
        let offset = address - memory.as_ptr().addr();
        Some(address + memory.first_unwritten(offset..offset + size)? - offset)
    }

    #[inline]
    pub fn mark_written(&self, address: usize, size: usize) {
        if let Some(memory) = &self.memory {
            let offset = address - memory.as_ptr().addr();
            memory.mark_written(offset..offset + size);
        }
    }

    #[inline]
    pub fn holds(&self, address: usize) -> bool {
        address.wrapping_sub(self.start) < self.len
    }

    pub fn is_binding(&self) -> bool {
        matches!(self.origin, Origin::Binding(_))
    }

    /// Whether it holds `address`, and all of it is known to be written.
    #[inline(always)]
    pub fn holds_written(&self, address: usize) -> bool {
        self.holds(address) && self.memory.as_ref().is_some_and(|memory| memory.is_fully_written())
    }

    /// The region's name, and the index of `address`. Shared memory has no one element type, so
    /// it counts in units of `size`.
    pub fn element(&self, address: usize, size: usize) -> (String, usize) {
        let name = match self.origin {
            Origin::Binding(name) => name.into(),
            Origin::Static(_, at) => format!("shared! at {}:{}", at.file(), at.line()),
            Origin::Dynamic => "dynamic_shared!".into(),
            Origin::Unknown => return (format!("memory at {address:#x}"), 0),
        };
        (name, (address - self.start) / if self.element == 0 { size } else { self.element })
    }
}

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

impl State<'_> {
    /// The place in the block at `other` that matches `address` in the running one.
    pub(super) fn map_shared(&mut self, address: usize, other: usize) -> usize {
        let own = self.blocks[self.current].shared.iter().find(|region| region.holds(address));
        let &Region { origin, start, len, .. } = own.expect("it is shared memory");
        let same = |region: &Region| match (region.origin, origin) {
            (Origin::Static(one, _), Origin::Static(another, _)) => one == another,
            (one, another) => matches!((one, another), (Origin::Dynamic, Origin::Dynamic)),
        };
        let regions = &mut self.blocks[other].shared;
        let index = regions.iter().position(same).unwrap_or_else(|| {
            regions.push(Region::shared(origin, len, 1 << start.trailing_zeros().min(16)));
            regions.len() - 1
        });
        regions[index].start + (address - start)
    }

    /// Names the word at `address`.
    pub(super) fn element_at(&self, address: usize) -> Option<(String, usize)> {
        let bound: Vec<_> = self.launch.job.bindings.iter().map(Region::bound).collect();
        let mut regions = self.blocks.iter().flat_map(|block| &block.shared).chain(&bound);
        Some(regions.find(|region| region.holds(address))?.element(address, 4))
    }
}
