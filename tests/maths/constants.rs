//! Constant arguments, at which the optimiser works through a function instead of the GPU.
//!
//! libdevice counts on what the hardware does with wide shifts, overflow and casts out of range,
//! all of which LLVM takes to be undefined once it can see them.

use kernel_runtime::math;
use kernel_tests::compare::{Agree, Case, check};

kernel_tests::cases! {
    power_zero(x: f64) = (x.powf(0.0), math::pow(x, 0.0));
    tiny_power(x: f64) [2, 1] = math::pow(x, 1e-5);
    huge_power(x: f64) [2, 1] = (math::pow(x, 1e30), math::pow(x, f64::INFINITY));
    small_powers(x: f32) [4, 1] = (x.powf(2.0), x.powf(0.5), x.powf(-3.0), 2_f32.powf(x));
    constant_power(n: u8) [2, 1] = math::pow(-2.0, 1e-9).is_nan().then_some(n);
    saturation(n: i64) = [math::llround(1e30), math::llroundf(-1e30), math::llrint(1e30)].map(|m| m ^ n);
    nan_to_integer(n: i32) = [math::double2int_rn(f64::NAN), math::float2int_rn(f32::NAN)].map(|m| m ^ n);
    nan_to_long(n: i64) = [math::llround(f64::NAN), math::llroundf(f32::NAN)].map(|m| m ^ n);
    overflowing_product(n: i32) = math::mul24(0x7f_ffff, 0x7f_ffff) ^ n;
    scaling(x: f64) = [i32::MIN, -1074, 1023, i32::MAX].map(|n| math::ldexp(x, n));
    large_angles(n: u8) [2, 1] = (math::sin(1e22), math::cosf(1e30), math::sinpi(1e30), n);
    remainders(x: f64) = (x % 0.0, x % f64::INFINITY, x % 5e-324, 1e300 % x);
}

kernel_tests::on_both! {
    fn match_the_host(device) {
        check(device, CASES, Case::inputs, launch, Agree::WithinTolerance);
    }
}
