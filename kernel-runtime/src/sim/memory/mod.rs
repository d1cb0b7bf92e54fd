//! Simulated memory: allocations, atomic access to them, and the tracking of unwritten bytes.

mod allocation;
mod atomic;
mod binding;
mod pages;
mod unwritten;

pub(crate) use allocation::Memory;
pub(crate) use atomic::{atomic_copy_from, atomic_copy_to, differ, read_unchecked, sized};
pub(crate) use binding::{Binding, BindingName};
#[cfg(unix)]
pub(crate) use pages::guard;
pub(crate) use pages::page_size;
pub(crate) use unwritten::Unwritten;
