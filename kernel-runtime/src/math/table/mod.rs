//! The table of functions, a file for each topic.
//!
//! Each topic is a macro that hands its rows to another: `define` makes the public functions and
//! the portable bodies from them, and the tests make their kernels. Only the feature `testing`
//! exports the macros.
//!
//! A row is `name(parameters) -> result [error] = body;`, after its docs. Where CUDA C++ and libdevice
//! name a function differently, the row has CUDA's name as an alias.
//!
//! A `*` marks a part of the result that libdevice returns through a pointer. The error is `exact`,
//! or the most ULPs by which libdevice and then the body miss the correctly rounded result. After
//! that, `or` allows an absolute error instead, and `if` limits the inputs that the bounds cover.

#[macro_use]
mod conversion;
#[macro_use]
mod exponential;
#[macro_use]
mod fast;
#[macro_use]
mod integer;
#[macro_use]
mod parts;
#[macro_use]
mod rounded;
#[macro_use]
mod special;
#[macro_use]
mod trigonometric;

/// Hands every topic's rows to the macro `$then`.
macro_rules! all_rows {
    ($then:ident) => {
        __maths_trigonometric!($then);
        __maths_exponential!($then);
        __maths_special!($then);
        __maths_fast!($then);
        __maths_parts!($then);
        __maths_rounded!($then);
        __maths_conversion!($then);
        __maths_integer!($then);
    };
}
