//! Joins a closure to its accessors, and launches it over type-erased operands.

use super::accessor::{Accessor, Addresses, Offset, Write};
use super::kernel::{LoopBody, launch};
use super::prepare::{OperandInfo, Prepared, Role, layout_for, prepare};
use crate::bits::Item;
use crate::error::Result;
use crate::layout::Layout;
use crate::raw::RawArray;
use crate::repeat::repeat;
use kernel_runtime::{Buffer, Stream};

/// A tuple of accessors, and the closure that takes their items.
#[derive(Clone, Copy)]
pub(super) struct WithAccessors<P, F>(pub P, pub F);

/// The launch functions for the tuple of accessors `P`. They are not methods of `Zip`, because a
/// closure's type includes every generic parameter in scope, and each rank would then get a kernel
/// of its own.
pub(crate) struct Launch<P>(P);

const fn widest(widths: &[usize]) -> usize {
    match widths {
        [] => 0,
        [first, rest @ ..] if *first > widest(rest) => *first,
        [_, rest @ ..] => widest(rest),
    }
}

macro_rules! loop_body {
    ($count:literal: $($accessor:ident $value:ident $at:tt),*) => {
        impl<$($accessor: Accessor,)* F> LoopBody<$count> for WithAccessors<($($accessor,)*), F>
        where
            F: Fn($($accessor::Item<'_>),*) + Copy + Send + 'static,
        {
            const WIDEST: usize = widest(&[$($accessor::WIDTH),*]);

            #[inline(always)]
            unsafe fn run<const V: usize>(&self, first: [u64; $count], steps: &[i64; $count], vector_mask: u32) {
                let addresses = ($(Addresses {
                    first: first[$at],
                    step: steps[$at],
                    is_vector: V > 1 && vector_mask & const { 1 << $at } != 0,
                },)*);
                // SAFETY: the caller's promise.
                unsafe {
                    $(let mut $value = self.0.$at.load::<V>(addresses.$at);)*
                    repeat!(index < V => { (self.1)($($accessor::item(&mut $value[index])),*) });
                    $($accessor::store(addresses.$at, $value);)*
                }
            }
        }

        impl<$($accessor: Accessor),*> Launch<($($accessor,)*)> {
            /// # Safety
            ///
            /// Each operand must match its accessor, and no two outputs may overlap.
            pub unsafe fn for_each(
                operands: &[OperandInfo<'_>],
                body: impl Fn($($accessor::Item<'_>),*) + Copy + Send + 'static,
            ) -> Result<()> {
                prepare([$(operands[$at]),*], &|Prepared { stream, space, layouts, memory }| {
                    let accessors = ($($accessor::new(&layouts[$at]),)*);
                    // SAFETY: `prepare` rules out races with inputs, and the caller promises the
                    // rest.
                    unsafe { launch(stream, WithAccessors(accessors, body), space, memory) }
                })
            }
        }
    };
}

macro_rules! loop_body_and_collect {
    ($count:literal: $($accessor:ident $value:ident $at:tt),*) => {
        loop_body!($count: $($accessor $value $at),*);

        impl<$($accessor: Accessor),*> Launch<($($accessor,)*)> {
            /// # Safety
            ///
            /// As for `for_each`. There must be one more operand than accessors: an output of `U`s.
            pub unsafe fn collect<U: Item>(
                operands: &[OperandInfo<'_>],
                body: impl Fn($($accessor::Item<'_>),*) -> U + Copy + Send + 'static,
            ) -> Result<()> {
                // SAFETY: the caller's promise.
                unsafe {
                    Launch::<($($accessor,)* Write<U, false>)>::for_each(operands, move |$($value,)* out| {
                        *out = body($($value),*)
                    })
                }
            }
        }
    };
}

loop_body_and_collect!(1: P0 a 0);
loop_body_and_collect!(2: P0 a 0, P1 b 1);
loop_body_and_collect!(3: P0 a 0, P1 b 1, P2 c 2);
loop_body_and_collect!(4: P0 a 0, P1 b 1, P2 c 2, P3 d 3);
loop_body_and_collect!(5: P0 a 0, P1 b 1, P2 c 2, P3 d 3, P4 e 4);
loop_body_and_collect!(6: P0 a 0, P1 b 1, P2 c 2, P3 d 3, P4 e 4, P5 f 5);
loop_body!(7: P0 a 0, P1 b 1, P2 c 2, P3 d 3, P4 e 4, P5 f 5, P6 g 6);

/// Maps the offset of each element of `layout` through `body`. The strides must not be negative.
pub(crate) fn offsets(
    stream: &Stream,
    layout: Layout,
    body: impl Fn(u64) -> u64 + Copy + Send + 'static,
) -> Result<Buffer<u64>> {
    let none = stream.uninit::<u8>(0)?;
    let counter = OperandInfo::plain(RawArray::new(stream, none.access(), layout), Role::Counter);
    let layout = layout_for(&[counter], size_of::<u64>())?;
    let mut result = stream.uninit(layout.len())?;
    let output =
        OperandInfo::plain(RawArray::new(stream, result.access_mut(), layout), Role::Output);
    // SAFETY: a counter matches this accessor, and the only output is the result.
    unsafe { Launch::<(Offset,)>::collect(&[counter, output], body)? };
    Ok(result)
}
