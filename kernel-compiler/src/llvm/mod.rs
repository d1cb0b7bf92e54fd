//! A thin wrapper over the C API of LLVM: rustc's own, or the one that `KERNEL_LLVM` names.
//!
//! Handles are plain copies that stay valid while their module lives and they are not erased. That
//! is left to the callers, all in this crate, and all in a child process whose crash is reported
//! as a build error.

mod api;
mod builder;
mod constant;
mod debug;
mod enums;
mod instruction;
mod library;
mod machine;
mod metadata;
mod module;
mod msvc;
mod value;

pub(crate) use builder::Builder;
pub(crate) use constant::Memory;
pub(crate) use debug::{Frame, Node};
pub(crate) use enums::{CallConv, FastMath, Linkage, Opcode, Predicate, TypeKind};
pub(crate) use instruction::Block;
pub(crate) use library::{LoadError, load, version, versions};
pub(crate) use machine::Machine;
pub(crate) use metadata::Scope;
pub(crate) use module::{Context, Module};
pub(crate) use value::{Type, Value};

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};

thread_local! {
    /// What this thread is compiling, for the message of a fatal error.
    pub static SUBJECT: RefCell<String> = RefCell::new("the crate".into());
}

extern "C" fn fatal(reason: *const c_char) {
    // SAFETY: LLVM's messages end in NUL.
    let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy();
    SUBJECT.with_borrow(|subject| eprintln!("in {subject}: {reason}"));
    // An orderly exit would free LLVM under the other threads.
    std::process::abort();
}

/// The chain that starts at `first` and ends at null. It is collected, so callers may edit it.
fn chain(first: api::Ref, next: fn(api::Ref) -> api::Ref) -> impl Iterator<Item = api::Ref> {
    let present = |link: api::Ref| (!link.is_null()).then_some(link);
    let links = std::iter::successors(present(first), |&link| present(next(link)));
    links.collect::<Vec<_>>().into_iter()
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("LLVM's names hold no NUL")
}

/// Copies the bytes that `get` gives with their length.
fn counted<N: Default + TryInto<usize>>(get: impl FnOnce(*mut N) -> *const c_char) -> Vec<u8> {
    let mut len = N::default();
    let start = get(&mut len);
    match len.try_into() {
        // SAFETY: LLVM gave that many bytes at that address.
        Ok(len @ 1..) => unsafe { std::slice::from_raw_parts(start.cast(), len) }.to_vec(),
        _ => Vec::new(),
    }
}

fn counted_text<N: Default + TryInto<usize>>(get: impl FnOnce(*mut N) -> *const c_char) -> String {
    String::from_utf8_lossy(&counted(get)).into_owned()
}

/// Copies and frees a message that LLVM allocated.
fn message(text: *mut c_char) -> String {
    // SAFETY: LLVM's messages end in NUL.
    let copy = unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned();
    api::DisposeMessage(text);
    copy
}
