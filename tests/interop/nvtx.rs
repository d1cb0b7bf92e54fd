//! NVTX ranges, as seen by a tool that is linked into this program.

use kernel_runtime::profile::range;
use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_uint};
use std::ptr;

// From `nvtxTypes.h`.
const NVTX_ETID_CALLBACKS: u32 = 1;
const NVTX_CB_MODULE_CORE: c_int = 1;
const NVTX_CBID_CORE_RANGE_PUSH_A: usize = 9;
const NVTX_CBID_CORE_RANGE_POP: usize = 11;

#[repr(C)]
struct Callbacks {
    size: usize,
    function_table: unsafe extern "C" fn(c_int, *mut *mut *mut *const (), *mut c_uint) -> c_int,
}

type GetExportTable = unsafe extern "C" fn(u32) -> *const Callbacks;

/// NVTX declares this as a weak symbol, and calls it before the first range.
#[unsafe(export_name = "InitializeInjectionNvtx2_fnptr")]
static TOOL: extern "C" fn(GetExportTable) -> c_int = attach;

thread_local! {
    static CALLS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

extern "C" fn attach(export_table: GetExportTable) -> c_int {
    let (mut table, mut len) = (ptr::null_mut(), 0);
    // SAFETY: this is NVTX's protocol for tools, and each function has its entry's signature.
    unsafe {
        let callbacks = &*export_table(NVTX_ETID_CALLBACKS);
        (callbacks.function_table)(NVTX_CB_MODULE_CORE, &mut table, &mut len);
        **table.add(NVTX_CBID_CORE_RANGE_PUSH_A) = push as *const ();
        **table.add(NVTX_CBID_CORE_RANGE_POP) = pop as *const ();
    }
    1
}

extern "C" fn push(name: *const c_char) -> c_int {
    // SAFETY: NVTX passes the caller's C string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    CALLS.with_borrow_mut(|calls| calls.push(format!("push {name}")));
    0
}

extern "C" fn pop() -> c_int {
    CALLS.with_borrow_mut(|calls| calls.push("pop".into()));
    0
}

#[test]
fn each_range_is_pushed_and_popped_even_by_a_panic() {
    let value = range(format_args!("step {}", 1), || {
        let unwind = || range("größe\0{}", || std::panic::resume_unwind(Box::new(())));
        assert!(std::panic::catch_unwind(unwind).is_err());
        7
    });
    assert_eq!(value, 7);
    assert_eq!(CALLS.take(), ["push step 1", "push größe\\0{}", "pop", "pop"]);
}
