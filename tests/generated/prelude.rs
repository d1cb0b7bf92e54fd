//! What the generated functions use.

pub use kernel_runtime::prelude::*;
pub use kernel_runtime::{bf16, f16};
pub use std::ops::Not;

use std::cell::Cell;

pub type Input = [u64; 4];
pub type Output = [u64; 3];

/// The slots of each thread.
pub const OUT: usize = 8;

pub static TABLE: [u32; 256] = {
    let (mut table, mut index) = ([0; 256], 0);
    while index < table.len() {
        table[index] = (index as u32 + 1).wrapping_mul(0x9e37_79b9).rotate_left(7);
        index += 1;
    }
    table
};

/// A `Slot` in a kernel, and a `Cell` on the host.
pub trait Place {
    fn get(&self) -> u32;
    fn set(&self, value: u32);
}

macro_rules! places {
    ($($type:ident)*) => {$(
        impl Place for $type<u32> {
            fn get(&self) -> u32 {
                $type::get(self)
            }

            fn set(&self, value: u32) {
                $type::set(self, value);
            }
        }
    )*};
}
places!(Slot Cell);

/// A result, in 64 bits.
pub trait Word {
    fn word(self) -> u64;
}

macro_rules! words {
    ($($($type:ty)* => $word:expr;)*) => {$($(
        impl Word for $type {
            fn word(self) -> u64 {
                ($word as fn($type) -> u64)(self)
            }
        }
    )*)*};
}
words! {
    u8 u16 u32 i8 i16 i32 i64 => |x| x as u64;
    u64 => |x| x;
    u128 i128 => |x| (x as u64) ^ ((x >> 64) as u64).rotate_left(23);
    f32 => |x| x.to_bits().into();
    f64 => f64::to_bits;
}

pub struct Pair<A, B> {
    pub first: A,
    pub flag: bool,
    pub second: B,
}

pub enum Either<A, B> {
    Left(A),
    Right(B),
    Neither,
}

pub fn either<A, B>(which: u32, left: A, right: B) -> Either<A, B> {
    match which % 3 {
        0 => Either::Left(left),
        1 => Either::Right(right),
        _ => Either::Neither,
    }
}

/// Sends a value through memory.
pub fn opaque<T>(value: T) -> T {
    std::hint::black_box(value)
}

/// The kernel that runs one function of a group, and its `compare::Launch`.
macro_rules! dispatch {
    ($($member:literal => $function:ident,)*) => {
        #[kernel]
        fn run(member: u32, inputs: &[Input], data: &[u32], results: &[Slot<Output>], out: &[Slot<u32>]) {
            let thread = thread::global_index();
            if thread < inputs.len() {
                let (input, out) = (inputs[thread], &out[thread * OUT..][..OUT]);
                results[thread].set(match member {
                    $($member => $function(input, data, out),)*
                    _ => [0; 3],
                });
            }
        }

        pub fn launch(device: &Device, member: u32, buffers: &mut crate::compare::Buffers) -> Result<(), kernel_runtime::Error> {
            let crate::compare::Buffers { inputs, data, results, out } = buffers;
            device.launch(inputs.len(), run(member, inputs, data, results, out))
        }
    };
}
pub(crate) use dispatch;
