//! The global memory that a launch can reach.

use super::allocation::Memory;
use kernel_image::Key;
use kernel_image::contract::buffers::BufferName;
use std::ops::Range;
use std::sync::Arc;

/// What a report calls a binding.
#[derive(Clone, Copy)]
pub(crate) enum BindingName {
    Buffer(BufferName),
    Static(&'static str),
}

impl From<BindingName> for String {
    fn from(name: BindingName) -> Self {
        match name {
            BindingName::Buffer(name) => name.to_string(),
            BindingName::Static(name) => name.into(),
        }
    }
}

/// A reference parameter or a device static that a launch can reach.
pub(crate) struct Binding {
    pub name: BindingName,
    /// The key, for a static.
    pub symbol: Option<Key>,
    pub memory: Arc<Memory>,
    pub bytes: Range<usize>,
    /// The size of one element, to turn addresses into indices.
    pub element: usize,
    /// If false, the kernel may read it through a plain reference, which the race checker can't
    /// see.
    pub writable: bool,
}

impl Binding {
    pub fn is_partly_unwritten(&self) -> bool {
        self.memory.first_unwritten(self.bytes.clone()).is_some()
    }

    pub fn addresses(&self) -> Range<usize> {
        let first = self.memory.as_ptr().addr();
        first + self.bytes.start..first + self.bytes.end
    }
}
