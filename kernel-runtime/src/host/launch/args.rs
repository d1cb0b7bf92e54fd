//! The host's side of a parameter that holds several buffers.

use super::arg::Arg;
use crate::base::for_each_tuple;
use crate::device::AccessRoom;
use crate::{Access, Param, Params};
use std::fmt;
use std::mem::MaybeUninit;
use std::rc::Rc;
use std::sync::Arc;

/// Buffers that the host passes to a library's closure, or for a generic kernel's `P::InKernel<'_>`.
///
/// | The host passes | The kernel or closure gets |
/// |---|---|
/// | `&buffer` | `&[T]` |
/// | `&mut buffer` | `&[Slot<T>]` |
/// | `&array`, `&mut array` | `&View<T, N>`, `&View<Slot<T>, N>` |
/// | `&x as &dyn Arg<P>`, for any other argument | `&P` |
/// | The `NameArgs` of a [derived struct](macro@crate::Params) | `Name<'_>` |
/// | A tuple or `Option` of these | The same |
///
/// # Safety
///
/// Only this crate's family and the derive may implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer or a group of buffers",
    note = "pass `&buffer`, a tuple or `Option` of those, or the `Args` of a `#[derive(Params)]` struct; a closure captures plain values"
)]
pub unsafe trait Args {
    /// What they are in a kernel.
    type Params: Params;

    /// The raw value. `accesses` gets or skips each of the parameter's buffers, in order.
    #[doc(hidden)]
    fn bind<'a, R>(self, accesses: &mut Accesses<'a, R>) -> Raw<Self>
    where
        Self: 'a;
}

type Raw<A> = <<A as Args>::Params as Params>::Raw;

/// A struct with [`#[derive(Params)]`](macro@crate::Params).
#[diagnostic::on_unimplemented(
    message = "`{Self}` has a lifetime, but is not a struct of buffers",
    note = "put `#[derive(Params)]` on it"
)]
pub trait ParamsStruct: Params + Sized {
    /// The struct that the host passes, which is named as this one with `Args` after it.
    type Args<'a>: Args<Params = Self>;
}

/// The memory behind a call's buffers. It has room for as many as fit in an `R`, so that a launch
/// allocates nothing.
#[repr(C)]
pub struct Accesses<'a, R> {
    first: [Access<'a>; 0],
    room: MaybeUninit<R>,
    len: usize,
    /// The number of the next buffer, which also counts those that are absent.
    position: usize,
}

const _: () = assert!(size_of::<Access<'_>>() <= size_of::<AccessRoom>());

impl<'a, R> Accesses<'a, R> {
    /// None yet.
    #[inline]
    #[expect(clippy::new_without_default, reason = "only macros call it")]
    pub fn new() -> Self {
        Self { first: [], room: MaybeUninit::uninit(), len: 0, position: 0 }
    }

    /// Keeps the access, and returns the raw value.
    #[inline]
    pub fn push<T>(&mut self, (raw, access): (T, Access<'a>)) -> T {
        assert!(self.len < size_of::<R>() / size_of::<Access<'_>>(), "there must be room");
        let access = Access { position: self.position as u32, ..access };
        // SAFETY: the room is aligned as `first` is, and has space for one more.
        unsafe { self.room.as_mut_ptr().cast::<Access<'a>>().add(self.len).write(access) };
        (self.len, self.position) = (self.len + 1, self.position + 1);
        raw
    }

    /// Passes over the buffers of an absent `Option`.
    #[inline]
    pub fn skip<T>(&mut self, count: usize) -> Option<T> {
        self.position += count;
        None
    }

    /// Pushes or skips each buffer of `others`.
    #[inline]
    fn append<S>(&mut self, others: &Accesses<'a, S>) {
        let first = self.position;
        for &access in others.as_slice() {
            self.position = first + access.position as usize;
            self.push(((), access));
        }
        self.position = first + others.position;
    }

    #[inline]
    pub(crate) fn as_slice(&self) -> &[Access<'a>] {
        // SAFETY: `push` has written that many.
        unsafe { std::slice::from_raw_parts(self.room.as_ptr().cast(), self.len) }
    }
}

impl<R> fmt::Debug for Accesses<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_slice().fmt(f)
    }
}

/// Any [`Args`] for `P`, as one type. A library that takes this is compiled once for each `P`,
/// whatever kinds of buffer its callers have.
pub struct AnyArgs<'a, P: Params> {
    raw: P::Raw,
    accesses: Accesses<'a, P::Room>,
}

impl<'a, P: Params> AnyArgs<'a, P> {
    /// Keeps the borrows of `args`.
    #[inline]
    pub fn new(args: impl Args<Params = P> + 'a) -> Self {
        let mut accesses = Accesses::new();
        Self { raw: args.bind(&mut accesses), accesses }
    }

    /// The same buffers for a shorter time, so that several launches in turn can take them.
    #[inline]
    pub fn reborrow(&mut self) -> AnyArgs<'_, P> {
        let mut accesses = Accesses::new();
        accesses.append(&self.accesses);
        AnyArgs { raw: self.raw, accesses }
    }

    /// The memory of each buffer.
    #[inline]
    pub fn accesses(&self) -> &[Access<'a>] {
        self.accesses.as_slice()
    }
}

impl<P: Params> fmt::Debug for AnyArgs<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnyArgs").field(&self.accesses).finish()
    }
}

// SAFETY: it repeats what some `Args` did.
unsafe impl<P: Params> Args for AnyArgs<'_, P> {
    type Params = P;

    #[inline]
    fn bind<'a, R>(self, accesses: &mut Accesses<'a, R>) -> P::Raw
    where
        Self: 'a,
    {
        accesses.append(&self.accesses);
        self.raw
    }
}

/// Implements [`Args`] for a reference that is an argument for the parameter `&$param`.
#[doc(hidden)]
#[macro_export]
macro_rules! __args {
    ([$($generics:tt)*] $reference:ty => $param:ty, $bind:path) => {
        // SAFETY: forwards to the `Arg` or `ArgMut`.
        unsafe impl<$($generics)*> $crate::Args for $reference {
            type Params = &'static $param;

            #[inline]
            fn bind<'a, R>(
                self,
                accesses: &mut $crate::__private::Accesses<'a, R>,
            ) -> <$param as $crate::Param>::Raw
            where
                Self: 'a,
            {
                accesses.push($bind(self))
            }
        }
    };
}

__args!([P: Param + ?Sized + 'static] &(dyn Arg<P> + '_) => P, Arg::<P>::bind);

macro_rules! through {
    ($($pointer:ty),*) => {$(
        // SAFETY: forwards to `&A`.
        unsafe impl<'r, A> Args for &'r $pointer
        where
            &'r A: Args,
        {
            type Params = <&'r A as Args>::Params;

            #[inline]
            fn bind<'a, R>(self, accesses: &mut Accesses<'a, R>) -> Raw<Self>
            where
                Self: 'a,
            {
                Args::bind(&**self, accesses)
            }
        }
    )*};
}
through!(Box<A>, Rc<A>, Arc<A>, &A);

// SAFETY: forwards to `A`.
unsafe impl<A: Args> Args for Option<A> {
    type Params = Option<A::Params>;

    #[inline]
    fn bind<'a, R>(self, accesses: &mut Accesses<'a, R>) -> Raw<Self>
    where
        Self: 'a,
    {
        let count = const { A::Params::BUFFERS.count() };
        self.map(|args| args.bind(accesses)).or_else(|| accesses.skip(count))
    }
}

macro_rules! tuple {
    ($($part:ident $at:tt),*) => {
        // SAFETY: forwards to each part, in order.
        unsafe impl<$($part: Args),*> Args for ($($part,)*) {
            type Params = ($($part::Params,)*);

            #[inline]
            #[allow(unused_variables, clippy::unused_unit, reason = "for `()`")]
            fn bind<'a, R>(self, accesses: &mut Accesses<'a, R>) -> Raw<Self>
            where
                Self: 'a,
            {
                ($(self.$at.bind(accesses),)*)
            }
        }
    };
}
for_each_tuple!(tuple);
