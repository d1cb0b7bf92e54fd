//! Calls between Rust and CUDA C++.
//!
//! The host's C ABI splits and merges structs, and nvcc's does not. So values are passed by address
//! in the host's bitcode, and the passes here rebuild each call from its `types`.

pub mod export;
pub mod header;
pub mod import;
mod signature_check;
pub mod sources;
mod types;

pub use types::note_types;

use crate::error::Error;
use crate::llvm::{Memory, Value};
use kernel_image::contract::ffi;
use std::mem::offset_of;
use types::Described;

/// A function, as C++ sees it.
#[derive(Clone)]
struct Prototype {
    symbol: String,
    result: Described,
    params: Vec<(String, Described)>,
}

impl Prototype {
    fn read(memory: &Memory, at: usize) -> Option<Self> {
        let values = at + offset_of!(ffi::Prototype, values);
        let value = |list: &Memory, at| {
            let probe = list.pointer(at + offset_of!(ffi::Parameter, probe))?;
            Some((list.string(at + offset_of!(ffi::Parameter, name))?, Described::of(probe)?))
        };
        let mut values = list::<ffi::Parameter, _>(memory, values, value)?.into_iter();
        let symbol = memory.string(at + offset_of!(ffi::Prototype, symbol))?;
        Some(Self { symbol, result: values.next()?.1, params: values.collect() })
    }
}

/// Reads the `&[T]` at `at`. `item` gets the memory of its items, and where one starts.
fn list<T, R>(
    memory: &Memory,
    at: usize,
    item: impl Fn(&Memory, usize) -> Option<R>,
) -> Option<Vec<R>> {
    match memory.u64(at + 8)? as usize {
        0 => Some(Vec::new()),
        len => {
            let items = memory.pointer(at).and_then(Value::pointee)?;
            (0..len).map(|index| item(&items, index * size_of::<T>())).collect()
        }
    }
}

fn unreadable() -> Error {
    Error::environment(
        "this rustc's bitcode describes a call to or from CUDA C++ in an unknown way",
    )
}
