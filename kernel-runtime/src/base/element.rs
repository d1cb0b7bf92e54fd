//! The types that a buffer can hold.

use bytemuck::{CheckedBitPattern, NoUninit};

/// What a buffer can hold: a type with no padding and no pointer. That is any [`Pod`](crate::Pod) type, and
/// also `bool`, `char` and plain enums, which can't go in a [`Slot`](crate::Slot).
pub trait Element: NoUninit + CheckedBitPattern {}

impl<T: NoUninit + CheckedBitPattern> Element for T {}
