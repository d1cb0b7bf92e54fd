//! The fibers' stacks: a pool of them, and a budget that all launches share.

use corosensei::stack::{self, DefaultStack, StackPointer};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// Twice the most local memory that a GPU gives a thread. Only the pages in use cost memory.
pub(crate) const BYTES: usize = 1 << 20;

/// Making a stack takes several system calls, so they are kept.
static POOL: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A pooled stack.
pub(crate) struct Stack {
    memory: DefaultStack,
    /// Keeps the tops of a block's stacks from all falling in the same cache sets.
    stagger: usize,
    is_guarded: bool,
}

impl Stack {
    /// Takes a stack for the fiber with this `number`. If it `is_guarded`, each new page that it
    /// grows into faults.
    pub fn take(number: usize, is_guarded: bool) -> std::io::Result<Self> {
        let pooled = lock(&POOL).pop();
        let is_new = pooled.is_none();
        let memory = pooled.map_or_else(|| DefaultStack::new(BYTES), Ok)?;
        let stack = Self { memory, stagger: number * 5 % 48 * 64, is_guarded };
        if is_new || is_guarded {
            stack.protect(is_guarded);
        }
        Ok(stack)
    }

    fn protect(&self, _every_page: bool) {
        #[cfg(unix)]
        super::failure::overflow::protect(stack::Stack::base(&self.memory).get(), _every_page);
    }

    /// Returns stacks to the pool. If the launch `overflowed`, one may have opened its reserve, so
    /// all are protected again.
    pub fn give_back(stacks: impl Iterator<Item = Self>, overflowed: bool) {
        let reset = |stack: &Self| {
            if stack.is_guarded || overflowed {
                stack.protect(false);
            }
        };
        lock(&POOL).extend(stacks.inspect(reset).map(|stack| stack.memory));
    }
}

// SAFETY: this is the inner stack, guard page included, less an aligned part of its top page.
unsafe impl stack::Stack for Stack {
    #[inline]
    fn base(&self) -> StackPointer {
        StackPointer::new(self.memory.base().get() - self.stagger).unwrap_or(self.memory.base())
    }

    #[inline]
    fn limit(&self) -> StackPointer {
        self.memory.limit()
    }

    #[cfg(windows)]
    fn teb_fields(&self) -> stack::StackTebFields {
        self.memory.teb_fields()
    }

    #[cfg(windows)]
    fn update_teb_fields(&mut self, limit: usize, guaranteed: usize) {
        self.memory.update_teb_fields(limit, guaranteed);
    }
}

/// A share of the 32,000 stacks or so that Linux lets a process map.
pub(crate) struct Budget {
    left: Mutex<usize>,
    returned: Condvar,
}

/// For the one block that each worker always has.
pub(crate) static FIRST_BLOCKS: Budget = Budget::new(12 * 1024);

/// For launches whose blocks wait for each other.
pub(crate) static EXTRA_BLOCKS: Budget = Budget::new(16 * 1024);

/// Stacks promised to a launch.
pub(crate) struct Grant(&'static Budget, usize);

impl Budget {
    const fn new(stacks: usize) -> Self {
        Self { left: Mutex::new(stacks), returned: Condvar::new() }
    }

    /// Waits until `stacks` are free, and takes up to `most` times that many. Also returns the
    /// multiple.
    pub fn grant(&'static self, stacks: usize, most: usize) -> (Grant, usize) {
        let left = self.returned.wait_while(lock(&self.left), |left| *left < stacks);
        let mut left = left.unwrap_or_else(PoisonError::into_inner);
        let count = most.min(*left / stacks);
        *left -= count * stacks;
        (Grant(self, count * stacks), count)
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        *lock(&self.0.left) += self.1;
        self.0.returned.notify_all();
    }
}
