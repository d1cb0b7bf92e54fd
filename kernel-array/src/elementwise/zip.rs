//! Several arrays in step.

use super::kernel::{Work, launch};
use super::operand::Operand;
use super::port::{FixedRank, Indices, Offset, Places, Port, Write, fields};
use super::prepare::{Member, Prepared, Role, layout_for, prepare};
use crate::error::refuse;
use crate::layout::Layout;
use crate::raw::Raw;
use crate::walk::repeat;
use crate::{Array, Item, Result};
use kernel_runtime::Stream;
use ndarray::{DimMax, Dimension, ShapeBuilder};
use std::marker::PhantomData;

/// Runs a closure on the matching elements of up to six [`Operand`]s, in one kernel.
///
/// Inputs are broadcast by NumPy's rules, and each output must have the shape that all give. An
/// input that an output overlaps is read as it was before. The work goes to the stream of the
/// first output, or else of the first input.
///
/// The closure runs on the device, in no order. It captures by value, so write `move`.
#[must_use = "a `Zip` does nothing until `for_each` or `map_collect`"]
pub struct Zip<'a, P, D> {
    /// One for each port of `P`.
    members: Result<Vec<Member<'a>>>,
    types: PhantomData<(P, D)>,
}

impl<'a, A, D: Dimension> Zip<'a, (A,), D> {
    /// Starts with one operand.
    pub fn from(operand: impl Operand<'a, Port = A, Dim = D>) -> Self {
        Self { members: Ok(vec![operand.member().0]), types: PhantomData }
    }
}

impl<'a, A, D: FixedRank> Zip<'a, (Indices<D>, A), D> {
    /// Starts with an operand's index, as a number or a tuple, and then that operand.
    pub fn indexed(operand: impl Operand<'a, Port = A, Dim = D>) -> Self {
        let member = operand.member().0;
        Self { members: index_of(&member).map(|index| vec![index, member]), types: PhantomData }
    }
}

impl<T: Item, D: FixedRank> Array<T, D> {
    /// The array of what `element` makes of each index, which is a number or a tuple.
    pub fn from_shape_fn(
        stream: &Stream,
        shape: impl ShapeBuilder<Dim = D>,
        element: impl Fn(D::Pattern) -> T + Copy + Send + 'static,
    ) -> Result<Self> {
        let mut array = Self::blank(stream, Layout::of(shape.into(), size_of::<T>())?)?;
        let output = Member::plain(array.raw_mut(), Role::Output);
        // SAFETY: an index suits this port, and the last member is the result.
        unsafe { Launch::<(Indices<D>,)>::collect(&[index_of(&output)?, output], element)? };
        Ok(array)
    }
}

fn index_of<'a>(member: &Member<'a>) -> Result<Member<'a>> {
    let (shape, starts) = (member.shape(), fields(member.shape()));
    if starts[shape.len()] >= 63 {
        refuse!("shape {shape:?} is too large to index");
    }
    let layout = Layout::new(shape, &starts.map(|bit| 1 << bit), 1)?;
    Ok(Member::plain(member.raw.with(layout), Role::Counter))
}

/// Ports, and the closure that takes their items.
#[derive(Clone, Copy)]
pub(super) struct Each<P, F>(pub P, pub F);

/// The launches for one tuple of ports. They are apart from [`Zip`], because a closure's type names
/// all the generics around it, and rank should not make another kernel.
struct Launch<P>(P);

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
            unsafe fn for_each(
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

macro_rules! zip {
    ($count:literal: $($port:ident $value:ident $at:tt),*) => {
        work!($count: $($port $value $at),*);

        impl<$($port: Port),*> Launch<($($port,)*)> {
            /// # Safety
            ///
            /// Each member suits its port, and one more holds `U`s to write.
            unsafe fn collect<U: Item>(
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

        impl<$($port: Port,)* D: Dimension> Zip<'_, ($($port,)*), D> {
            /// Queues `body` for each place.
            pub fn for_each(
                self,
                body: impl Fn($($port::Item<'_>),*) + Copy + Send + 'static,
            ) -> Result<()> {
                // SAFETY: each member came with its port.
                unsafe { Launch::<($($port,)*)>::for_each(&self.members?, body) }
            }

            /// Queues `body` for each place, and gives its results as a new array. The axes lie in
            /// memory as those of the first operand that is not broadcast do.
            pub fn map_collect<U: Item>(
                self,
                body: impl Fn($($port::Item<'_>),*) -> U + Copy + Send + 'static,
            ) -> Result<Array<U, D>> {
                // SAFETY: each member came with its port, and the last is the result.
                collect(self.members?, |all| unsafe { Launch::<($($port,)*)>::collect(all, body) })
            }
        }
    };
}

zip!(1: P0 a 0);
zip!(2: P0 a 0, P1 b 1);
zip!(3: P0 a 0, P1 b 1, P2 c 2);
zip!(4: P0 a 0, P1 b 1, P2 c 2, P3 d 3);
zip!(5: P0 a 0, P1 b 1, P2 c 2, P3 d 3, P4 e 4);
zip!(6: P0 a 0, P1 b 1, P2 c 2, P3 d 3, P4 e 4, P5 f 5);
work!(7: P0 a 0, P1 b 1, P2 c 2, P3 d 3, P4 e 4, P5 f 5, P6 g 6);

macro_rules! and {
    ($($($port:ident)*;)*) => {$(
        impl<'a, $($port,)* D: Dimension> Zip<'a, ($($port,)*), D> {
            /// Adds an operand.
            #[allow(clippy::type_complexity)]
            pub fn and<O: Operand<'a>>(
                self,
                operand: O,
            ) -> Zip<'a, ($($port,)* O::Port), <D as DimMax<O::Dim>>::Output>
            where
                D: DimMax<O::Dim>,
            {
                let mut members = self.members;
                if let Ok(members) = &mut members {
                    members.push(operand.member().0);
                }
                Zip { members, types: PhantomData }
            }
        }
    )*};
}
and!(P0; P0 P1; P0 P1 P2; P0 P1 P2 P3; P0 P1 P2 P3 P4;);

/// Gives `fill` the members and, after them, a new array.
fn collect<U: Item, D>(
    members: Vec<Member<'_>>,
    fill: impl FnOnce(&[Member<'_>]) -> Result<()>,
) -> Result<Array<U, D>> {
    let lead = members.iter().find(|member| member.role == Role::Output).unwrap_or(&members[0]);
    let mut result = Array::blank(lead.raw.loan.stream, layout_for(&members, size_of::<U>())?)?;
    let mut members = members;
    members.push(Member::plain(result.raw_mut(), Role::Output));
    fill(&members)?;
    Ok(result)
}

/// What `body` makes of the offset of each element of `layout`, whose strides are not negative.
pub(crate) fn offsets(
    stream: &Stream,
    layout: Layout,
    body: impl Fn(u64) -> u64 + Copy + Send + 'static,
) -> Result<Array<u64, ndarray::IxDyn>> {
    let none = stream.uninit::<u8>(0)?;
    let counter = Member::plain(Raw::new(stream, none.access(), layout), Role::Counter);
    // SAFETY: a counter suits this port, and the last member is the result.
    collect(vec![counter], |all| unsafe { Launch::<(Offset,)>::collect(all, body) })
}
