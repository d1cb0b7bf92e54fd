//! Memory that both generated code and the host read.
//!
//! Every entry has two parameters: the device address of its stream's [`Context`], and the bytes
//! of the launch's closure, followed by its [`Extent`] if the kernel reads that. The second is absent
//! when it has no bytes. An entry with a fast copy has a third: the start of a
//! [`Verdict`](crate::precondition::Verdict).

/// The threads that a launch asked for along each axis, and then their product. The grid may have
/// more, to make whole blocks.
pub type Extent = [u64; 4];

/// Where the [`Extent`] lies in the second parameter.
pub const fn extent_offset(closure_size: usize) -> usize {
    closure_size.next_multiple_of(align_of::<Extent>())
}

/// The most bytes of arguments that a kernel takes: the 4 KiB that every driver allows, less the
/// context's address and its padding.
pub const MAX_ARGUMENT_BYTES: usize = 4096 - 64;

/// The most static shared memory that a kernel declares. More must be dynamic.
pub const MAX_STATIC_SHARED: u32 = 48 * 1024;

/// The most local memory that a GPU gives a thread.
pub const MAX_LOCAL_BYTES: u64 = 512 * 1024;

/// The `u32` in a recursive kernel's module that the runtime sets to the bytes of stack that it may use.
pub const STACK_LIMIT: &str = "stack_limit";

/// The message of a thread that needs more, before and after that number.
pub const STACK_OVERFLOW: [&str; 2] = [
    "it overflowed its stack of ",
    " bytes: look for a recursion that never ends, or give it more with `Device::set_stack_size`",
];

/// One stream's state, in device memory.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Context {
    /// Zero until a thread panics. While it is set, every kernel on the stream returns at once.
    pub code: u64,
    /// The device address of a [`Record`] in mapped host memory.
    pub record: u64,
    /// The device address of the print log, aligned to 8. Only kernels that print read it.
    pub log: u64,
    /// The log's size in bytes, a multiple of 8.
    pub log_capacity: u64,
    /// The bytes that threads have asked for, which may exceed the capacity.
    pub log_used: u64,
    /// The prints that did not fit.
    pub log_dropped: u64,
    /// The counter of `grid::sync`. Zero at first, and the host zeroes it again after a panic.
    pub grid_barrier: u64,
}

/// The first panic on a stream, written by the thread that set [`Context::code`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Record {
    /// Set last: to 1, or to [`UPSTREAM`].
    pub ready: u32,
    /// An index into the kernel's sites.
    pub site: u32,
    /// The first word of the kernel's key.
    pub kernel: u64,
    /// The thread's index in its block.
    pub thread: [u32; 3],
    /// The block's index in the grid.
    pub block: [u32; 3],
    /// The message's values.
    pub payload: [u8; PAYLOAD_BYTES],
}

/// [`Record::ready`] in a copy of the record of a stream that this one depends on.
pub const UPSTREAM: u32 = 2;

/// The room for a panic's values. A string or slice that does not fit is cut short.
pub const PAYLOAD_BYTES: usize = 4096 - 40;

/// What starts each print in the log. Its values follow.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LogEntry {
    /// The size of the entry with this header, a multiple of 8. Zero ends the log.
    pub size: u32,
    /// An index into the kernel's sites.
    pub site: u32,
    /// The first word of the kernel's key.
    pub kernel: u64,
}

/// The first bytes of a device static. Its `TypeId` key follows at offset 16.
///
/// The static must contain an `UnsafeCell`, or rustc would fold reads of it. Each kernel that uses
/// it gets a copy of the whole static in constant memory, with its pointers zeroed, for the host
/// to patch.
pub const SYMBOL_MAGIC: [u8; 16] = *b"kernel.static.v1";

/// A kernel's name, location and options, which the compiler reads out of the crate's bitcode.
#[derive(Debug)]
#[repr(C)]
pub struct Declaration {
    /// The function's name.
    pub name: &'static str,
    /// The source file.
    pub file: &'static str,
    /// Identifies the crate that declares it, to choose where a build error is shown.
    pub unit: &'static str,
    /// The parameters that have buffers.
    pub buffers: &'static super::buffers::Buffers,
    /// The line of the attribute.
    pub line: u32,
    /// The options on the attribute.
    pub options: Options,
}

/// The options of `#[kernel(..)]`. Zero and `false` mean that one was not given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
#[repr(C)]
pub struct Options {
    /// The most registers for each thread.
    pub max_registers: u32,
    /// The most threads in a block.
    pub max_threads: u32,
    /// The fewest blocks that must fit on a multiprocessor.
    pub min_blocks: u32,
    /// The oldest architecture.
    pub arch: u32,
    /// Only that architecture, with the instructions that are its own, as in `sm_90a`.
    pub exact: bool,
    /// Fuse multiplies with adds.
    pub fma: bool,
    /// Use approximate division, roots and transcendental functions, and fuse.
    pub fast_math: bool,
    /// Keep line tables.
    pub line_info: bool,
    /// Keep all debug info and do not optimise.
    pub debug: bool,
    /// Assume that every index is in bounds.
    pub unchecked: bool,
    /// From sm_90 on, be launched while the previous kernel is still running.
    pub dependent_launch: bool,
}

impl Options {
    /// No option given.
    pub const NONE: Self = Self {
        max_registers: 0,
        max_threads: 0,
        min_blocks: 0,
        arch: 0,
        exact: false,
        fma: false,
        fast_math: false,
        line_info: false,
        debug: false,
        unchecked: false,
        dependent_launch: false,
    };
}

/// What a launch's closure type tells the compiler about itself.
#[derive(Debug)]
#[repr(C)]
pub struct Identity {
    /// The key.
    pub id: std::any::TypeId,
    /// The closure's size.
    pub size: usize,
    /// The closure's alignment.
    pub align: usize,
    /// Calls the closure at the given address.
    ///
    /// # Safety
    ///
    /// The address must hold a valid closure of this type, and the caller must be a thread of its
    /// launch.
    pub entry: unsafe fn(*const ()),
    /// Gives the closure's `type_name`, which is not yet a `const fn`.
    pub type_name: fn() -> &'static str,
}
