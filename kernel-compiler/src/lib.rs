//! Rust to PTX.
#![allow(missing_docs, dead_code)]
mod host {
    pub mod invocation;
}
pub use host::invocation::Invocation;
pub const SETTINGS: [&str; 3] = ["KERNEL_DUMP", "KERNEL_LIBDEVICE", "KERNEL_CUBIN"];
pub struct Outcome {
    pub image: Vec<u8>,
    pub errors: Vec<Diagnostic>,
}
pub struct Diagnostic {
    pub kernel: Option<Declared>,
    pub message: String,
}
pub struct Declared {
    pub name: String,
    pub file: String,
    pub line: u32,
    pub unit: String,
}
pub fn serve() {}
pub fn build(_: &Invocation) -> Outcome {
    Outcome {
        image: kernel_image::encode(&kernel_image::Image::Unavailable(
            "the compiler has no PTX stage yet",
        )),
        errors: vec![],
    }
}
