//! Runs work on either back end, in the right order.
//!
//! The host's public types submit work to a [`queue`]. That asks [`hazards`] what the work must wait
//! for, and hands it to a stream of one [`backend`]. The queue's [`error_state`] passes a kernel's
//! failure on to the streams that use its output.

pub(crate) mod allocation;
pub(crate) mod awaited;
pub(crate) mod backend;
pub(crate) mod command;
pub(crate) mod copy;
mod error_state;
pub(crate) mod exit;
pub(crate) mod function;
pub(crate) mod grid;
pub(crate) mod hazards;
pub(crate) mod launch;
pub(crate) mod profile;
pub(crate) mod queue;
pub(crate) mod settings;
pub(crate) mod statics;
