//! Address arithmetic for strided arrays whose rank is known only at run time.

mod axis;
mod calculator;
mod divider;

pub(crate) use axis::{IterAxis, advance, coalesce};
pub(crate) use calculator::OffsetCalculator;
pub(crate) use divider::IntDivider;
