//! Tuples of plain data, which threads exchange field by field.

use crate::{Pod, Slot};
use bytemuck::Zeroable;
pub(super) use sealed::MapWord;

/// A value that threads can exchange: a [`Pod`] type, a tuple of up to eight such values, or an
/// array of tuples.
///
/// A tuple such as `(f64, u32)` has padding, so it is not `Pod`. Shuffles and shared memory move its
/// fields one at a time and never touch the padding. Any bits make a valid field, so a race can't
/// make an invalid tuple.
///
/// `M` tells a tuple from a `Pod` type, and is always inferred. Generic code passes it on:
///
/// ```
/// use kernel_runtime::{PodFields, warp};
///
/// fn from_neighbour<T: PodFields<M>, M>(value: T) -> T {
///     warp::shuffle_xor(value, 1)
/// }
///
/// fn both(value: f64, index: u32) -> (f64, (f64, u32)) {
///     (from_neighbour(value), from_neighbour((value, index)))
/// }
/// ```
///
/// A field can't have invalid bit patterns, since a shuffle from an absent lane gives junk:
///
/// ```compile_fail,E0277
/// kernel_runtime::warp::shuffle((1.0_f32, true), 0);
/// ```
///
/// Nor can it be a reference:
///
/// ```compile_fail,E0277
/// kernel_runtime::warp::shuffle((1.0_f32, &1_u32), 0);
/// ```
///
/// The trait is sealed:
///
/// ```compile_fail,E0277
/// #[derive(Clone, Copy, bytemuck::Zeroable)]
/// struct Flag(bool);
/// impl kernel_runtime::PodFields<Flag> for Flag {}
/// ```
#[doc(alias = "KeyValuePair")]
#[diagnostic::on_unimplemented(
    message = "threads can't exchange a `{Self}`",
    note = "it must be `Pod`, or a tuple of up to eight `Pod` values; use a `u32` for a `bool`"
)]
pub trait PodFields<M>: Copy + Zeroable + 'static + sealed::Fields<M> {}

mod sealed {
    use crate::Slot;

    /// A function of 32-bit words. Unlike a closure, it can pass on its caller's location.
    pub trait MapWord {
        #[track_caller]
        fn map(&mut self, word: u32) -> u32;
    }

    pub trait Fields<M>: Sized {
        /// Replaces each word of each field, in order. A field's last word is padded with zeros.
        #[track_caller]
        fn map_words(value: Self, map: &mut impl MapWord) -> Self;

        #[track_caller]
        fn load(slot: &Slot<Self>) -> Self;

        #[track_caller]
        fn store(slot: &Slot<Self>, value: Self);
    }
}

/// Replaces each word of each field of `value`.
#[inline(always)]
#[track_caller]
pub(super) fn map_words<T: PodFields<M>, M>(value: T, map: &mut impl MapWord) -> T {
    T::map_words(value, map)
}

/// Access to tuples, which [`shared!`](crate::shared) can hold.
impl<T> Slot<T> {
    /// Reads a tuple, field by field. For a `Pod` type it is [`get`](Self::get).
    #[inline(always)]
    #[track_caller]
    pub fn get_fields<M>(&self) -> T
    where
        T: PodFields<M>,
    {
        T::load(self)
    }

    /// Writes a tuple, field by field. For a `Pod` type it is [`set`](Self::set).
    #[inline(always)]
    #[track_caller]
    pub fn set_fields<M>(&self, value: T)
    where
        T: PodFields<M>,
    {
        T::store(self, value);
    }
}

#[diagnostic::do_not_recommend]
impl<T: Pod> PodFields<()> for T {}

impl<T: Pod> sealed::Fields<()> for T {
    #[inline(always)]
    fn map_words(mut value: T, map: &mut impl MapWord) -> T {
        let mut start = 0;
        while start < const { size_of::<T>() } {
            let (mut word, len) = (0_u32, size_of::<T>().wrapping_sub(start).min(4));
            // SAFETY: the bytes are inside the value, which has no padding, and any bytes make a `T`.
            unsafe {
                let bytes = (&raw mut value).cast::<u8>().add(start);
                bytes.copy_to_nonoverlapping((&raw mut word).cast(), len);
                word = map.map(word);
                bytes.copy_from_nonoverlapping((&raw const word).cast(), len);
            }
            start = start.wrapping_add(4);
        }
        value
    }

    #[inline(always)]
    fn load(slot: &Slot<T>) -> T {
        slot.get()
    }

    #[inline(always)]
    fn store(slot: &Slot<T>, value: T) {
        slot.set(value);
    }
}

macro_rules! tuples {
    ($($($part:ident $marker:ident $at:tt),+;)*) => {$(
        impl<$($part: PodFields<$marker>, $marker),+> PodFields<($($marker,)+)> for ($($part,)+) {}

        impl<$($part: PodFields<$marker>, $marker),+> sealed::Fields<($($marker,)+)> for ($($part,)+) {
            #[inline(always)]
            fn map_words(value: Self, map: &mut impl MapWord) -> Self {
                ($($part::map_words(value.$at, map),)+)
            }

            #[inline(always)]
            fn load(slot: &Slot<Self>) -> Self {
                // SAFETY: a tuple's fields are aligned, and lie in its slot.
                ($($part::load(unsafe { Slot::from_ptr(&raw mut (*slot.as_ptr()).$at) }),)+)
            }

            #[inline(always)]
            fn store(slot: &Slot<Self>, value: Self) {
                // SAFETY: as in `load`.
                $($part::store(unsafe { Slot::from_ptr(&raw mut (*slot.as_ptr()).$at) }, value.$at);)+
            }
        }

        // An array of anything else is `Pod`, and a second impl for it would leave `M` ambiguous.
        impl<$($part: PodFields<$marker>, $marker,)+ const N: usize> PodFields<[($($marker,)+); N]>
            for [($($part,)+); N]
        {
        }

        impl<$($part: PodFields<$marker>, $marker,)+ const N: usize> sealed::Fields<[($($marker,)+); N]>
            for [($($part,)+); N]
        {
            #[inline(always)]
            fn map_words(mut values: Self, map: &mut impl MapWord) -> Self {
                for value in &mut values {
                    *value = map_words::<_, ($($marker,)+)>(*value, map);
                }
                values
            }

            #[inline(always)]
            fn load(slots: &Slot<Self>) -> Self {
                let mut values = Self::zeroed();
                for (value, slot) in values.iter_mut().zip(slots.iter()) {
                    *value = slot.get_fields::<($($marker,)+)>();
                }
                values
            }

            #[inline(always)]
            fn store(slots: &Slot<Self>, values: Self) {
                for (&value, slot) in values.iter().zip(slots.iter()) {
                    slot.set_fields::<($($marker,)+)>(value);
                }
            }
        }
    )*};
}

tuples! {
    P0 M0 0;
    P0 M0 0, P1 M1 1;
    P0 M0 0, P1 M1 1, P2 M2 2;
    P0 M0 0, P1 M1 1, P2 M2 2, P3 M3 3;
    P0 M0 0, P1 M1 1, P2 M2 2, P3 M3 3, P4 M4 4;
    P0 M0 0, P1 M1 1, P2 M2 2, P3 M3 3, P4 M4 4, P5 M5 5;
    P0 M0 0, P1 M1 1, P2 M2 2, P3 M3 3, P4 M4 4, P5 M5 5, P6 M6 6;
    P0 M0 0, P1 M1 1, P2 M2 2, P3 M3 3, P4 M4 4, P5 M5 5, P6 M6 6, P7 M7 7;
}
