//! Address arithmetic for strided arrays whose rank is known only at run time.

mod axis;
mod calculator;
mod divider;

pub(crate) use axis::{Shared, advance, simplify};
pub(crate) use calculator::Walk;
pub(crate) use divider::Divisor;
