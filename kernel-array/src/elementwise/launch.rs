//! Joins a closure to its accessors, and launches it over operands without types.

use super::accessor::{Offset, Places, Port, Write};
use super::kernel::{Work, launch};
use super::prepare::{Member, Prepared, Role, layout_for, prepare};
use crate::bits::Item;
use crate::error::Result;
use crate::layout::Layout;
use crate::raw::Raw;
use crate::repeat::repeat;
use kernel_runtime::{Buffer, Stream};

/// Ports, and the closure that takes their items.
#[derive(Clone, Copy)]
pub(super) struct Each<P, F>(pub P, pub F);

/// The launches for one tuple of ports. They are apart from [`Zip`], because a closure's type names
/// all the generics around it, and rank should not make another kernel.
pub(crate) struct Launch<P>(P);

const fn widest(widths: &[usize]) -> usize {
    match widths {
        [] => 0,
        [first, rest @ ..] if *first > widest(rest) => *first,
        [_, rest @ ..] => widest(rest),
    }
}

macro_rules! work {
    ($count:literal: $($port:ident $value:ident $at:tt),*) => {
        impl<$($port: Port,)* F> Work<$count> for Each<($($port,)*), F>
        where
            F: Fn($($port::Item<'_>),*) + Copy + Send + 'static,
        {
            const WIDEST: usize = widest(&[$($port::WIDTH),*]);

            #[inline(always)]
            unsafe fn run<const V: usize>(&self, first: [u64; $count], steps: &[i64; $count], runs: u32) {
                let places = ($(Places {
                    first: first[$at],
                    step: steps[$at],
                    is_run: V > 1 && runs & const { 1 << $at } != 0,
                },)*);
                // SAFETY: the caller's promise.
                unsafe {
                    $(let mut $value = self.0.$at.load::<V>(places.$at);)*
                    repeat!(index < V => { (self.1)($($port::lend(&mut $value[index])),*) });
                    $($port::store(places.$at, $value);)*
                }
            }
        }

        impl<$($port: Port),*> Launch<($($port,)*)> {
            /// # Safety
            ///
            /// Each member suits its port.
            pub unsafe fn for_each(
                members: &[Member<'_>],
                body: impl Fn($($port::Item<'_>),*) + Copy + Send + 'static,
            ) -> Result<()> {
                prepare([$(members[$at]),*], &|Prepared { stream, space, layouts, memory }| {
                    let ports = ($($port::new(&layouts[$at]),)*);
                    // SAFETY: the space is prepared, and the caller vouches for its types.
                    unsafe { launch(stream, Each(ports, body), space, memory) }
                })
            }
        }
    };
}

macro_rules! work_and_collect {
    ($count:literal: $($port:ident $value:ident $at:tt),*) => {
        work!($count: $($port $value $at),*);

        impl<$($port: Port),*> Launch<($($port,)*)> {
            /// # Safety
            ///
            /// Each member suits its port, and one more holds `U`s to write.
            pub unsafe fn collect<U: Item>(
                members: &[Member<'_>],
                body: impl Fn($($port::Item<'_>),*) -> U + Copy + Send + 'static,
            ) -> Result<()> {
                // SAFETY: the caller's promise.
                unsafe {
                    Launch::<($($port,)* Write<U, false>)>::for_each(members, move |$($value,)* out| {
                        *out = body($($value),*)
                    })
                }
            }
        }
    };
}

work_and_collect!(1: P0 a 0);
work_and_collect!(2: P0 a 0, P1 b 1);
work_and_collect!(3: P0 a 0, P1 b 1, P2 c 2);
work_and_collect!(4: P0 a 0, P1 b 1, P2 c 2, P3 d 3);
work_and_collect!(5: P0 a 0, P1 b 1, P2 c 2, P3 d 3, P4 e 4);
work_and_collect!(6: P0 a 0, P1 b 1, P2 c 2, P3 d 3, P4 e 4, P5 f 5);
work!(7: P0 a 0, P1 b 1, P2 c 2, P3 d 3, P4 e 4, P5 f 5, P6 g 6);

/// What `body` makes of the offset of each element of `layout`, whose strides are not negative.
pub(crate) fn offsets(
    stream: &Stream,
    layout: Layout,
    body: impl Fn(u64) -> u64 + Copy + Send + 'static,
) -> Result<Buffer<u64>> {
    let none = stream.uninit::<u8>(0)?;
    let counter = Member::plain(Raw::new(stream, none.access(), layout), Role::Counter);
    let layout = layout_for(&[counter], size_of::<u64>())?;
    let mut result = stream.uninit(layout.len())?;
    let output = Member::plain(Raw::new(stream, result.access_mut(), layout), Role::Output);
    // SAFETY: a counter matches this accessor, and the only output is the result.
    unsafe { Launch::<(Offset,)>::collect(&[counter, output], body)? };
    Ok(result)
}
