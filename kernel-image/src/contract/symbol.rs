//! The items that the compiler finds by their paths. A test in the runtime checks each against the
//! real item.

/// The runtime's package, whose folder has this name.
pub const RUNTIME_PACKAGE: &str = "kernel-runtime";
/// The first part of each path.
pub const RUNTIME_CRATE: &str = "kernel_runtime";

/// `fn() -> bool`, which the compiler makes true.
pub const ON_DEVICE: &str = "kernel_runtime::compiler_abi::on_device";
/// The static that it reads, for where it has been inlined.
pub const ON_DEVICE_FLAG: &str = "kernel_runtime::compiler_abi::ON_DEVICE";
/// What `gpu!` calls. Its first argument is a [spec](super::operation).
pub const OPERATION: &str = "kernel_runtime::compiler_abi::operation";
/// Runs one thread of a kernel. Each instance is in the [`Identity`](super::abi::Identity) of a launch.
pub const ENTRY: &str = "kernel_runtime::compiler_abi::entry";
/// Has one instance for each `shared!`, which its parameter's type identifies.
pub const SHARED_SITE: &str = "kernel_runtime::compiler_abi::shared_site";
/// Has one instance for each type that crosses to or from C++, which its debug info describes.
pub const TYPE_PROBE: &str = "kernel_runtime::compiler_abi::type_probe";
/// What the path of each portable maths function starts with. libdevice's name for it follows.
pub const PORTABLE_MATHS: &str = "kernel_runtime::math::portable::";

/// The function that `#[kernel]` writes around the launch's closure. It has the kernel's generics, so
/// the closure's type name gives their values.
pub const PREPARE: &str = "__prepare";

/// The last two parts of `path`, as both of rustc's mangling schemes write them. Looking for that in
/// a symbol is much faster than demangling it.
pub fn mangled_tail(path: &str) -> String {
    let parts = Vec::from_iter(path.rsplit("::").take(2));
    parts.iter().rev().map(|part| format!("{}{part}", part.len())).collect()
}
