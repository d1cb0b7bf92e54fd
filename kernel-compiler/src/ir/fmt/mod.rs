//! Reads what `format_args!` and `panic!` leave in the IR: templates, formatters and locations.

pub mod encoding;
pub mod formatter;
pub mod location;
pub mod template;
