//! The ranges of global and shared memory that a kernel can reach, each with its shadow memory.

use super::shadow::Shadow;
use crate::sim::memory::{Binding, BindingName, Memory};
use crate::sim::violation::SourceLocation;
use std::any::TypeId;
use std::sync::Arc;

/// Where a region comes from.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Binding(BindingName),
    Static(TypeId, SourceLocation),
    Dynamic,
    /// Memory reached through a raw pointer, about which the launch says nothing.
    Unknown,
}

pub(crate) struct Region {
    pub origin: Origin,
    pub start: usize,
    pub len: usize,
    /// The size of an element, or 0 if it is unknown.
    element: usize,
    memory: Option<Arc<Memory>>,
    pub shadow: Shadow,
}

impl Region {
    fn new(origin: Origin, start: usize, len: usize, memory: Option<Arc<Memory>>) -> Self {
        Self { origin, start, len, element: 0, memory, shadow: Shadow::new(len) }
    }

    pub fn of_binding(binding: &Binding) -> Self {
        let start = binding.memory.as_ptr().addr() + binding.bytes.start;
        let (origin, memory) = (Origin::Binding(binding.name), Some(binding.memory.clone()));
        Self { element: binding.element, ..Self::new(origin, start, binding.bytes.len(), memory) }
    }

    pub fn shared(origin: Origin, len: usize, align: usize) -> Self {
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

    pub fn as_ptr(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.start)
    }

    /// Clears the shadow and marks the bytes as unwritten, so that the next block can reuse the
    /// region.
    pub fn reset(&mut self) {
        self.shadow.clear();
        self.memory.iter().for_each(|memory| memory.mark_unwritten(0..self.len));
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
