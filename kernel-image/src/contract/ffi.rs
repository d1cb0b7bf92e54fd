//! The constants that describe a call between Rust and CUDA C++, which the compiler reads out of
//! the crate's bitcode.

/// One input of a `#[link_cuda]` block.
#[derive(Debug)]
#[repr(C)]
pub struct Source {
    /// The path as the user wrote it, or nothing for code that is not a file.
    pub path: &'static str,
    /// The contents, which also tell the format.
    pub bytes: &'static [u8],
}

/// A `#[link_cuda]` block.
#[derive(Debug)]
#[repr(C)]
pub struct Link {
    /// What to link.
    pub sources: &'static [Source],
    /// Where to look for headers.
    pub includes: &'static [&'static str],
    /// NVRTC's options.
    pub options: &'static [&'static str],
    /// The functions that the block declares.
    pub symbols: &'static [&'static str],
    /// The Rust file. Other paths start from its folder.
    pub file: &'static str,
    /// The line of the attribute.
    pub line: u32,
}

/// A parameter or a result, as C++ sees it.
#[derive(Debug)]
#[repr(C)]
pub struct Parameter {
    /// Its name.
    pub name: &'static str,
    /// A function with one parameter of this type, whose debug info describes the type.
    pub probe: *const (),
}

/// A function, as C++ sees it.
#[derive(Debug)]
#[repr(C)]
pub struct Prototype {
    /// Its name for the linker.
    pub symbol: &'static str,
    /// The result, and then each parameter.
    pub values: &'static [Parameter],
}

/// A Rust function or kernel that C++ may call.
#[derive(Debug)]
#[repr(C)]
pub struct Export {
    /// Its name and types.
    pub prototype: Prototype,
    /// Its doc comment.
    pub docs: &'static str,
    /// Calls it, given the address of each of [`Prototype::values`].
    ///
    /// # Safety
    ///
    /// The first address must have room for the result, and each other must hold a valid argument.
    pub run: unsafe fn(*const *mut u8),
    /// Whether it is a kernel.
    pub is_kernel: bool,
}
