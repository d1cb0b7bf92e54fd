//! The products to time.

use std::fmt;

#[derive(Clone, Copy)]
pub struct Case {
    pub batches: usize,
    /// M, N and K.
    pub size: [usize; 3],
    /// Of `a` and of `b`.
    pub transposed: [bool; 2],
    pub beta: f32,
}

pub const fn plain(m: usize, n: usize, k: usize) -> Case {
    Case { batches: 1, size: [m, n, k], transposed: [false; 2], beta: 0.0 }
}

/// With `b` transposed, as a linear layer stores its weights.
pub const fn linear(m: usize, n: usize, k: usize) -> Case {
    Case { transposed: [false, true], ..plain(m, n, k) }
}

const fn cube(side: usize) -> Case {
    plain(side, side, side)
}

pub const BF16: &[Case] = &[
    linear(1, 768, 3072),
    linear(1, 4096, 4096),
    linear(1, 50257, 768),
    plain(1, 4096, 4096),
    plain(4, 3072, 768),
    linear(8, 2304, 768),
    linear(16, 4096, 4096),
    linear(32, 11008, 4096),
    linear(64, 4096, 11008),
    linear(128, 4096, 4096),
    linear(256, 3072, 768),
    linear(512, 4096, 4096),
    linear(1024, 768, 3072),
    linear(2048, 11008, 4096),
    cube(256),
    cube(512),
    cube(1024),
    cube(2048),
    cube(3072),
    cube(4096),
    cube(8192),
    linear(4096, 4096, 4096),
    linear(8192, 8192, 8192),
    plain(8192, 8192, 1024),
    plain(8192, 8192, 64),
    plain(8192, 64, 4096),
    plain(8192, 8, 1024),
    plain(128, 128, 65536),
    plain(512, 512, 16384),
    Case { transposed: [true, false], ..plain(1024, 1024, 8192) },
    cube(1000),
    cube(4000),
    cube(4095),
    plain(777, 1031, 515),
    Case { batches: 1024, ..cube(64) },
    Case { batches: 64, ..linear(512, 512, 64) },
    Case { batches: 96, ..plain(1024, 64, 1024) },
    Case { batches: 32, ..cube(1024) },
    Case { beta: 1.0, ..linear(1024, 4096, 1024) },
    Case { beta: 1.0, ..cube(4096) },
];

pub const F32: &[Case] = &[
    plain(1, 4096, 4096),
    plain(8192, 1, 8192),
    plain(128, 128, 65536),
    plain(1 << 21, 32, 32),
    plain(1 << 19, 128, 128),
    Case { batches: 1 << 15, ..cube(32) },
    cube(256),
    cube(1024),
    cube(4096),
];

pub const F64: &[Case] = &[plain(1, 4096, 4096), plain(128, 128, 65536), cube(1024), cube(4096)];

pub const FP8: &[Case] =
    &[linear(16, 4096, 4096), linear(1024, 1024, 1024), linear(4096, 4096, 4096)];

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let &Self { batches, size: [m, n, k], transposed: [ta, tb], beta } = self;
        if batches > 1 {
            write!(f, "{batches} of ")?;
        }
        write!(f, "{m} × {n} × {k}")?;
        let notes = [(ta, "`a` transposed"), (tb, "`b` transposed"), (beta != 0.0, "with `beta`")];
        notes.iter().filter(|note| note.0).try_for_each(|note| write!(f, ", {}", note.1))
    }
}
