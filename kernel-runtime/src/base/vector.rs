//! Small vectors, aligned so that each loads and stores in one instruction.

use bytemuck::{Pod, Zeroable};
use std::{fmt, ops};

/// A number that can be a lane of a [`Vector1`], [`Vector2`], [`Vector3`] or [`Vector4`]: an
/// integer or float of up to 64 bits, or a pair of halves.
pub trait Lane: Pod + sealed::Aligned {}

pub(crate) mod sealed {
    /// Types of size zero whose alignment is the size of one, two and four lanes.
    pub trait Aligned {
        type One: Copy + Send + Sync + 'static;
        type Two: Copy + Send + Sync + 'static;
        type Four: Copy + Send + Sync + 'static;
    }

    macro_rules! alignments {
        ($($name:ident $bytes:literal),*) => {$(
            #[derive(Clone, Copy, Debug)]
            #[repr(C, align($bytes))]
            pub struct $name([u8; 0]);
        )*};
    }

    alignments!(A1 1, A2 2, A4 4, A8 8, A16 16, A32 32);
}

/// Makes each type a [`Lane`], given the alignments of one, two and four of it.
macro_rules! lanes {
    ($($one:ident $two:ident $four:ident: $($lane:ty),*;)*) => {$($(
        impl Lane for $lane {}

        impl sealed::Aligned for $lane {
            type One = sealed::$one;
            type Two = sealed::$two;
            type Four = sealed::$four;
        }

        const _: () = assert!(size_of::<$lane>() == align_of::<sealed::$one>());
    )*)*};
}
pub(crate) use lanes;

lanes! {
    A1 A2 A4: i8, u8;
    A2 A4 A8: i16, u16, half::f16, half::bf16;
    A4 A8 A16: i32, u32, f32;
    A8 A16 A32: i64, u64, isize, usize, f64;
}

#[inline(always)]
const fn zero<T: Pod>() -> T {
    // SAFETY: any bits are a `Pod` value.
    unsafe { std::mem::zeroed() }
}

/// Lane-wise operators, with a vector or one lane's value on the right.
macro_rules! operators {
    ($name:ident: $($op:ident $method:ident $op_assign:ident $assign:ident),*) => {$(
        impl<T: Lane + ops::$op<Output = T>> ops::$op for $name<T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip_with(other, T::$method)
            }
        }

        impl<T: Lane + ops::$op<Output = T>> ops::$op<T> for $name<T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: T) -> Self {
                self.zip_with(Self::splat(other), T::$method)
            }
        }

        impl<T: Lane, R> ops::$op_assign<R> for $name<T>
        where
            Self: ops::$op<R, Output = Self>,
        {
            #[inline(always)]
            fn $assign(&mut self, other: R) {
                *self = ops::$op::$method(*self, other);
            }
        }
    )*};
}

macro_rules! vector {
    ($(#[$doc:meta])* $name:ident, $count:literal, $align:ident, $padding:literal: $($lane:ident)*) => {
        $(#[$doc])*
        ///
        /// It dereferences to an array of its lanes, which gives indexing and iteration. Operators
        /// work lane by lane, and take a vector or one lane's value on the right.
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct $name<T: Lane> {
            $(#[doc = concat!("The lane `", stringify!($lane), "`.")] pub $lane: T,)*
            padding: [T; $padding],
            align: [T::$align; 0],
        }

        // SAFETY: it holds only lanes, which are `Pod`.
        unsafe impl<T: Lane> Zeroable for $name<T> {}

        // SAFETY: its lanes are `Pod`, and with the padding lane they fill its alignment exactly.
        unsafe impl<T: Lane> Pod for $name<T> {}

        impl<T: Lane> $name<T> {
            /// The vector with these lanes.
            #[inline(always)]
            pub const fn new($($lane: T),*) -> Self {
                Self { $($lane,)* padding: zero(), align: [] }
            }

            /// The vector with `value` in every lane.
            #[inline(always)]
            pub const fn splat(value: T) -> Self {
                Self::from_array([value; $count])
            }

            /// The vector with these lanes.
            #[inline(always)]
            pub const fn from_array([$($lane),*]: [T; $count]) -> Self {
                Self::new($($lane),*)
            }

            /// The lanes, in order.
            #[inline(always)]
            pub const fn to_array(self) -> [T; $count] {
                [$(self.$lane),*]
            }

            /// Applies `f` to each lane, in order.
            #[inline(always)]
            pub fn map<U: Lane>(self, mut f: impl FnMut(T) -> U) -> $name<U> {
                $name::new($(f(self.$lane)),*)
            }

            /// Applies `f` to each lane and the same lane of `other`, in order.
            #[inline(always)]
            pub fn zip_with<U: Lane, V: Lane>(
                self,
                other: $name<U>,
                mut f: impl FnMut(T, U) -> V,
            ) -> $name<V> {
                $name::new($(f(self.$lane, other.$lane)),*)
            }
        }

        impl<T: Lane> ops::Deref for $name<T> {
            type Target = [T; $count];

            #[inline(always)]
            fn deref(&self) -> &[T; $count] {
                // SAFETY: the lanes come first, in order, with nothing between them.
                unsafe { &*(&raw const *self).cast() }
            }
        }

        impl<T: Lane> ops::DerefMut for $name<T> {
            #[inline(always)]
            fn deref_mut(&mut self) -> &mut [T; $count] {
                // SAFETY: the lanes come first, in order, with nothing between them.
                unsafe { &mut *(&raw mut *self).cast() }
            }
        }

        impl<T: Lane> From<[T; $count]> for $name<T> {
            #[inline(always)]
            fn from(lanes: [T; $count]) -> Self {
                Self::from_array(lanes)
            }
        }

        impl<T: Lane> From<$name<T>> for [T; $count] {
            #[inline(always)]
            fn from(vector: $name<T>) -> Self {
                vector.to_array()
            }
        }

        impl<T: Lane> Default for $name<T> {
            /// Zero in every lane.
            #[inline(always)]
            fn default() -> Self {
                Self::zeroed()
            }
        }

        impl<T: Lane + PartialEq> PartialEq for $name<T> {
            #[inline(always)]
            fn eq(&self, other: &Self) -> bool {
                $((self.$lane == other.$lane))&*
            }
        }

        impl<T: Lane + Eq> Eq for $name<T> {}

        impl<T: Lane + fmt::Debug> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name))$(.field(&self.$lane))*.finish()
            }
        }

        impl<T: Lane + ops::Neg<Output = T>> ops::Neg for $name<T> {
            type Output = Self;

            #[inline(always)]
            fn neg(self) -> Self {
                self.map(T::neg)
            }
        }

        impl<T: Lane + ops::Not<Output = T>> ops::Not for $name<T> {
            type Output = Self;

            #[inline(always)]
            fn not(self) -> Self {
                self.map(T::not)
            }
        }

        operators!($name:
            Add add AddAssign add_assign,
            Sub sub SubAssign sub_assign,
            Mul mul MulAssign mul_assign,
            Div div DivAssign div_assign,
            Rem rem RemAssign rem_assign,
            BitAnd bitand BitAndAssign bitand_assign,
            BitOr bitor BitOrAssign bitor_assign,
            BitXor bitxor BitXorAssign bitxor_assign
        );
    };
}

vector! {
    /// One lane, for code that is written once for every width.
    #[doc(alias = "float1", alias = "double1", alias = "int1", alias = "uint1")]
    Vector1, 1, One, 0: x
}

vector! {
    /// Two lanes, aligned to their total size so that one instruction loads or stores both.
    #[doc(alias = "float2", alias = "double2", alias = "int2", alias = "uint2")]
    Vector2, 2, Two, 0: x y
}

vector! {
    /// Three lanes, with the size and alignment of a [`Vector4`], because no instruction moves
    /// exactly three. For the packed layout of CUDA's `float3`, use `[T; 3]`.
    #[doc(alias = "float3", alias = "double3", alias = "int3")]
    Vector3, 3, Four, 1: x y z
}

vector! {
    /// Four lanes, aligned to their total size so that one instruction loads or stores them all.
    /// Lanes of 64 bits take two, as an instruction moves at most 16 bytes.
    ///
    /// ```
    /// use kernel_runtime::Vector4;
    ///
    /// let v = Vector4::new(1.0_f32, 2.0, 3.0, 4.0) * 2.0 + Vector4::splat(1.0);
    /// assert_eq!((v.x, v[3], v.iter().sum::<f32>()), (3.0, 9.0, 24.0));
    /// assert_eq!(align_of_val(&v), 16);
    /// ```
    #[doc(alias = "float4", alias = "double4", alias = "int4", alias = "uint4")]
    Vector4, 4, Four, 0: x y z w
}
