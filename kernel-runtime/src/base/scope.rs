//! The scopes of PTX's memory model.

/// The threads for which an operation is atomic and ordered.
#[doc(alias = "thread_scope")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Scope {
    /// Those of this block.
    Block,
    /// Those on this device.
    Device,
    /// Those on every device, and the host's.
    System,
}
