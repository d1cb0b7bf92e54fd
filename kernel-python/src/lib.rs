//! Shares arrays between `kernel-runtime` and Python, with no copy, in a PyO3 module.
//!
//! [`import`] takes an array of PyTorch, CuPy, JAX or Numba, and [`Array`] gives them one. Both
//! support DLPack and the CUDA Array Interface. On the simulator the arrays are the host's, such as
//! NumPy's, so a module's tests need no GPU. [`torch`] is for writing PyTorch's operators.

// Each module imports only from those before it.
// Layers: error, protocol, capsule, import, array, torch

mod array;
mod capsule;
mod error;
mod import;
mod protocol;
pub mod torch;

pub use array::Array;
pub use error::exception;
pub use import::import;
