//! What generated code, the compiler and the runtime know about each other.
//!
//! | Module | Holds |
//! |---|---|
//! | [`symbol`] | The runtime's items that the compiler finds by their paths |
//! | [`operation`] | What the runtime can ask the compiler for, with `gpu!` |
//! | [`ptx`] | The markers and variables in the runtime's inline PTX |
//! | [`abi`] | A kernel's parameters, and the memory that it shares with the host |
//! | [`buffers`] | The names of the buffers in those parameters |
//! | [`ffi`] | The constants that describe calls to and from CUDA C++ |

pub mod abi;
pub mod buffers;
pub mod ffi;
pub mod operation;
pub mod ptx;
pub mod symbol;
