//! The kernels and statics that one device has loaded.

use super::Function;
use super::stack::Stacks;
use crate::base::lock;
use crate::error::Result;
use crate::exec::allocation::Allocation;
use crate::exec::queue::Queue;
use crate::registry::Kernel;
use kernel_image::Key;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

/// Values that are made once, without holding up those who want another.
pub(crate) struct OnceMap<T>(Mutex<HashMap<Key, Arc<Mutex<Option<T>>>>>);

impl<T> Default for OnceMap<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> OnceMap<T> {
    pub fn get(&self, key: Key, make: impl FnOnce() -> Result<T>) -> Result<T> {
        let cell = lock(&self.0).entry(key).or_default().clone();
        let mut cell = lock(&cell);
        Ok(match &*cell {
            Some(value) => value,
            None => cell.insert(make()?),
        }
        .clone())
    }
}

/// The kernels and statics on one device.
#[derive(Default)]
pub(crate) struct Library {
    functions: OnceMap<Arc<Function>>,
    pub statics: OnceMap<Arc<Allocation>>,
    pub stacks: Stacks,
}

impl Library {
    /// Loads `kernel` if this is its first use. That may submit work to `queue`.
    pub fn function(&self, kernel: Kernel, queue: &Arc<Queue>) -> Result<Arc<Function>> {
        self.functions.get(kernel.key(), || {
            let function = Arc::new(Function::load(kernel, self, queue)?);
            self.stacks.provide(&function, queue).map(|()| function)
        })
    }
}
