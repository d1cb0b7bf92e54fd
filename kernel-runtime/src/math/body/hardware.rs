//! The GPU's approximate instructions, which run on its special function units.
//!
//! The host's arm of each gives a result that is within the instruction's error, but not its bits.
//! A name that ends in `_ftz` flushes subnormal operands and results to zero. The other `f32` forms
//! do that only under `fast_math`, and otherwise take a few more instructions to scale them.

use crate::compiler_abi::{gpu, on_device, spec};

/// Whether the kernel has the `fast_math` option. It is a constant.
#[inline(always)]
pub fn is_fast_math() -> bool {
    // SAFETY: it only reads an option.
    on_device() && unsafe { gpu!(bool; spec::IS_FAST_MATH) }
}

/// Takes rows of `name flushing_name(operand) "instruction" error => exact result;`.
macro_rules! instructions {
    ($($name:ident $ftz:ident($x:ident) $instruction:literal $error:expr => $exact:expr;)*) => {$(
        #[inline(always)]
        pub fn $ftz($x: f32) -> f32 {
            if on_device() {
                // SAFETY: the instruction takes one `f32` and gives one.
                return unsafe { gpu!(f32; concat!("pure ", $instruction, ".ftz.f32 $0, $1;"), $x) };
            }
            flush($name(flush($x)))
        }

        #[inline(always)]
        pub fn $name($x: f32) -> f32 {
            if is_fast_math() {
                return $ftz($x);
            } else if on_device() {
                // SAFETY: as above.
                return unsafe { gpu!(f32; concat!("pure ", $instruction, ".f32 $0, $1;"), $x) };
            }
            let $x = f64::from($x);
            round($exact, $error)
        }
    )*};
}

instructions! {
    exp2 exp2_ftz(x) "ex2.approx" Error::OfBinade(-22.5) => libm::exp2(x);
    log2 log2_ftz(x) "lg2.approx" Error::AtLeastAbsolute(-22.0) => libm::log2(x);
    recip recip_ftz(x) "rcp.approx" Error::OfBinade(-23.0) => 1.0 / x;
    sqrt sqrt_ftz(x) "sqrt.approx" Error::Relative(-23.0) => x.sqrt();
    rsqrt rsqrt_ftz(x) "rsqrt.approx" Error::Relative(-22.9) => 1.0 / x.sqrt();
    sin sin_ftz(x) "sin.approx" Error::AtLeastAbsolute(-21.4) => libm::sin(x);
    cos cos_ftz(x) "cos.approx" Error::AtLeastAbsolute(-21.4) => libm::cos(x);
}

/// Right to 11 bits.
#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    if on_device() {
        // SAFETY: the instruction takes one `f32` and gives one. sm_75 has it.
        return unsafe { gpu!(f32; "pure tanh.approx.f32 $0, $1;", x) };
    }
    libm::tanhf(x)
}

/// `x` times the approximate reciprocal of `y`, which is zero if `y` is above 2¹²⁶ in magnitude.
#[inline(always)]
pub fn divide(x: f32, y: f32) -> f32 {
    if is_fast_math() {
        // SAFETY: the instruction takes two `f32`s and gives one.
        unsafe { gpu!(f32; "pure div.approx.ftz.f32 $0, $1, $2;", x, y) }
    } else if on_device() {
        // SAFETY: as above.
        unsafe { gpu!(f32; "pure div.approx.f32 $0, $1, $2;", x, y) }
    } else if y.abs() > 1.0 / f32::MIN_POSITIVE {
        x * 0.0_f32.copysign(y)
    } else {
        x / y
    }
}

/// `x` × `y`, which a kernel that has the `fma` option may fuse with its own next addition.
#[inline(always)]
pub fn fusible_product(x: f32, y: f32) -> f32 {
    if on_device() {
        // SAFETY: the body takes two `f32`s and gives one.
        return unsafe {
            gpu!(f32; "ir %product = fmul contract float %0, %1\nret float %product", x, y)
        };
    }
    x * y
}

/// ⌊`x` × `y`⌋ + `shift`, if floats near that sum are 1 apart. It is the same on every back end.
#[inline(always)]
pub fn floor_of_product(x: f32, y: f32, shift: f32) -> f32 {
    if on_device() {
        // SAFETY: the intrinsic takes three `f32`s and gives one.
        return unsafe { gpu!(f32; "call llvm.nvvm.fma.rm.f", x, y, shift) };
    }
    (f64::from(x) * f64::from(y)).floor() as f32 + shift
}

/// The `f64` instructions that read and write only the high word, to start Newton's method.
macro_rules! seeds {
    ($($name:ident($x:ident) $instruction:literal => $exact:expr;)*) => {$(
        #[inline(always)]
        pub fn $name($x: f64) -> f64 {
            if on_device() {
                // SAFETY: the instruction takes one `f64` and gives one.
                return unsafe { gpu!(f64; concat!("pure ", $instruction, ".ftz.f64 $0, $1;"), $x) };
            }
            let high = |x: f64| {
                f64::from_bits(x.to_bits() & if x.is_subnormal() { 1 << 63 } else { !0 << 32 })
            };
            let $x = high($x);
            high(perturb($exact, Error::Relative(-20.0)))
        }
    )*};
}

seeds! {
    recip_seed(x) "rcp.approx" => 1.0 / x;
    rsqrt_seed(x) "rsqrt.approx" => 1.0 / x.sqrt();
}

fn flush(x: f32) -> f32 {
    if x.is_subnormal() { 0.0_f32.copysign(x) } else { x }
}

/// An instruction's largest error, as a power of 2.
#[derive(Clone, Copy)]
#[cfg_attr(not(test), expect(dead_code))]
enum Error {
    Relative(f64),
    /// Relative to the power of 2 at or below the result.
    OfBinade(f64),
    /// Relative to the result or to 1, whichever is larger.
    AtLeastAbsolute(f64),
}

#[cfg(not(test))]
fn perturb(exact: f64, _: Error) -> f64 {
    exact
}

#[cfg(not(test))]
fn round(exact: f64, _: Error) -> f32 {
    exact as f32
}

#[cfg(test)]
pub(super) use worst_case::ERROR_SIGNS;
#[cfg(test)]
use worst_case::{perturb, round};

/// Makes the host's arms as wrong as the instructions may be.
#[cfg(test)]
mod worst_case {
    use super::Error;
    use std::cell::Cell;

    thread_local! {
        /// Each instruction takes the next bit, which is the sign of its error.
        pub static ERROR_SIGNS: Cell<Option<u32>> = const { Cell::new(None) };
    }

    pub(super) fn perturb(exact: f64, error: Error) -> f64 {
        let Some(signs) = ERROR_SIGNS.get().filter(|_| exact.is_normal()) else { return exact };
        ERROR_SIGNS.set(Some(signs.rotate_right(1)));
        let error = match error {
            Error::Relative(power) => power.exp2() * exact.abs(),
            Error::OfBinade(power) => {
                power.exp2() * f64::from_bits(exact.to_bits() & (0x7ff << 52))
            }
            Error::AtLeastAbsolute(power) => power.exp2() * exact.abs().max(1.0),
        };
        if signs & 1 == 0 { exact + error } else { exact - error }
    }

    /// The float that is furthest from `exact` on one side, and still within `error`.
    pub(super) fn round(exact: f64, error: Error) -> f32 {
        let limit = perturb(exact, error);
        match limit as f32 {
            result if !result.is_normal() => exact as f32,
            result if limit > exact && f64::from(result) > limit => result.next_down(),
            result if limit < exact && f64::from(result) < limit => result.next_up(),
            result => result,
        }
    }
}
