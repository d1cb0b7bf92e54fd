//! The ways in which an [`ArrayBase`](crate::ArrayBase) holds its memory.
//!
//! Name these traits to write a function that takes any array or view, as in
//! `fn norm(a: &ArrayBase<f32, Ix2, impl Data>)`.

use kernel_runtime::{Access, Buffer, Stream};
use sealed::{AsRaw, AsRawMut, RawStorage, Reborrow};

pub(crate) mod sealed {
    use super::*;

    /// All of an array's memory, and the stream that its work goes to.
    #[derive(Clone, Copy, Debug)]
    pub struct RawStorage<'a> {
        pub(crate) stream: &'a Stream,
        pub(crate) memory: Access<'a>,
        /// Whether another view may own the gaps between the array's elements.
        pub(crate) is_split: bool,
    }

    impl<'a> RawStorage<'a> {
        pub(crate) fn new(stream: &'a Stream, memory: Access<'a>) -> Self {
            Self { stream, memory, is_split: false }
        }
    }

    pub trait AsRaw {
        /// The memory, only to read.
        fn as_raw(&self) -> RawStorage<'_>;
    }

    pub trait AsRawMut {
        fn as_raw_mut(&mut self) -> RawStorage<'_>;
    }

    pub trait Reborrow {
        type On<'s>: Borrowed
        where
            Self: 's;

        fn on<'s>(self, stream: &'s Stream) -> Self::On<'s>
        where
            Self: 's;

        /// Two handles to the same memory. The caller must give them disjoint elements.
        fn split(self) -> (Self, Self)
        where
            Self: Sized;
    }
}

/// Memory that an array can read.
pub trait Data: AsRaw {
    /// The storage of a shared view: [`Cell`] for a `Cell`, and [`Ref`] for the rest. A view of a
    /// `Ref` or a `Cell` keeps the lifetime of the original borrow.
    type Shared<'b>: Borrowed + Copy
    where
        Self: 'b;

    #[doc(hidden)]
    fn share(&self) -> Self::Shared<'_>;
}

/// Memory that an array can write.
pub trait DataMut: Data + AsRawMut {}

/// Memory that no other array can write while this one lives: all but a [`Cell`].
pub trait Unaliased: Data {}

/// Memory that a view borrows.
pub trait Borrowed: Data + Reborrow {}

/// A buffer that the array owns.
#[derive(Debug)]
pub struct Owned<T> {
    pub(crate) stream: Stream,
    pub(crate) buffer: Buffer<T>,
}

/// A shared borrow, to read.
#[derive(Clone, Copy, Debug)]
pub struct Ref<'a>(pub(crate) RawStorage<'a>);

/// An exclusive borrow of the view's elements.
#[derive(Debug)]
pub struct Mut<'a>(pub(crate) RawStorage<'a>);

/// A shared borrow, to read and write.
#[derive(Clone, Copy, Debug)]
pub struct Cell<'a>(pub(crate) RawStorage<'a>);

/// A shared borrow, or an owned copy if no view was possible.
#[derive(Debug)]
pub struct Cow<'a, T>(pub(crate) Result<Ref<'a>, Owned<T>>);

impl<T> AsRaw for Owned<T> {
    fn as_raw(&self) -> RawStorage<'_> {
        RawStorage::new(&self.stream, self.buffer.access())
    }
}

impl<T> AsRawMut for Owned<T> {
    fn as_raw_mut(&mut self) -> RawStorage<'_> {
        RawStorage::new(&self.stream, self.buffer.access_mut())
    }
}

impl<T> AsRaw for Cow<'_, T> {
    fn as_raw(&self) -> RawStorage<'_> {
        self.0.as_ref().map_or_else(Owned::as_raw, Ref::as_raw)
    }
}

macro_rules! borrowed {
    ($($name:ident)*) => {$(
        impl AsRaw for $name<'_> {
            fn as_raw(&self) -> RawStorage<'_> {
                RawStorage { memory: self.0.memory.read_only(), ..self.0 }
            }
        }

        impl Reborrow for $name<'_> {
            type On<'s> = $name<'s> where Self: 's;

            fn on<'s>(self, stream: &'s Stream) -> $name<'s> where Self: 's {
                $name(RawStorage { stream, ..self.0 })
            }

            fn split(self) -> (Self, Self) {
                let part = RawStorage { is_split: true, ..self.0 };
(Self(part), Self(part))
            }
        }

        impl Borrowed for $name<'_> {}
    )*};
}
borrowed!(Ref Mut Cell);

macro_rules! data {
    ($([$($generics:tt)*] $type:ty => $shared:ty, |$this:ident| $share:expr;)*) => {$(
        impl<$($generics)*> Data for $type {
            type Shared<'b> = $shared where Self: 'b;

            fn share(&self) -> Self::Shared<'_> {
                let $this = self;
                $share
            }
        }
    )*};
}
data! {
    [T] Owned<T> => Ref<'b>, |owned| Ref(owned.as_raw());
    [T] Cow<'_, T> => Ref<'b>, |cow| Ref(cow.as_raw());
    [] Mut<'_> => Ref<'b>, |view| Ref(view.as_raw());
    ['a] Ref<'a> => Ref<'a>, |view| *view;
    ['a] Cell<'a> => Cell<'a>, |view| *view;
}

impl AsRawMut for Mut<'_> {
    fn as_raw_mut(&mut self) -> RawStorage<'_> {
        self.0
    }
}

impl AsRawMut for Cell<'_> {
    fn as_raw_mut(&mut self) -> RawStorage<'_> {
        self.0
    }
}

impl<T> DataMut for Owned<T> {}
impl DataMut for Mut<'_> {}
impl DataMut for Cell<'_> {}

impl<T> Unaliased for Owned<T> {}
impl<T> Unaliased for Cow<'_, T> {}
impl Unaliased for Ref<'_> {}
impl Unaliased for Mut<'_> {}
