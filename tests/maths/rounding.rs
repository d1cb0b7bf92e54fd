//! Each rounding against exact integer arithmetic.

use crate::libdevice;
use kernel_runtime::math;
use kernel_tests::compare::{Case, Input, Output, assert_none};
use num_bigint::BigInt;
use std::cmp::Ordering;

/// The bits below the point: enough for half of the least `f64`.
const POINT: usize = 1075;

/// `x` × 2^[`POINT`], for a finite `x`.
pub fn fixed(x: f64) -> BigInt {
    let (fraction, biased) = (x.to_bits() & ((1 << 52) - 1), (x.to_bits() >> 52) as usize & 0x7ff);
    let size = BigInt::from(fraction | (u64::from(biased > 0) << 52)) << biased.max(1);
    if x < 0.0 { -size } else { size }
}

/// Says how a true result compares with a fixed-point number.
pub type Truth = Box<dyn Fn(&BigInt) -> Ordering>;

pub fn product_plus(x: f64, y: f64, z: f64) -> Truth {
    let truth = fixed(x) * fixed(y) + (fixed(z) << POINT);
    Box::new(move |guess| truth.cmp(&(guess << POINT)))
}

fn quotient(x: f64, y: f64) -> Truth {
    let (x, y) = (fixed(x * y.signum()) << POINT, fixed(y.abs()));
    Box::new(move |guess| x.cmp(&(guess * &y)))
}

fn root(x: f64) -> Truth {
    let x = fixed(x) << POINT;
    Box::new(move |guess| x.cmp(&(guess * BigInt::from(guess.magnitude().clone()))))
}

/// A float type, as the value of each pattern of bits that has no sign.
pub struct Format {
    pub value: fn(u64) -> f64,
    pub infinity: u64,
}

const SINGLE: Format =
    Format { value: |bits| f32::from_bits(bits as u32).into(), infinity: 0x7f80_0000 };
const DOUBLE: Format = Format { value: f64::from_bits, infinity: 0x7ff << 52 };

impl Format {
    /// Rounds a result that is not zero, by bisection. Infinity counts as the next power of 2.
    pub fn round(&self, truth: &Truth, mode: &str) -> Option<f64> {
        let negative = match truth(&BigInt::ZERO) {
            Ordering::Equal => return None,
            sign => sign.is_lt(),
        };
        let compare = |size: BigInt| if negative { truth(&-size).reverse() } else { truth(&size) };
        let size = |bits| fixed((self.value)(bits));
        let (mut below, mut above) = (0, self.infinity);
        while above - below > 1 {
            let middle = below.midpoint(above);
            *(if compare(size(middle)).is_lt() { &mut above } else { &mut below }) = middle;
        }
        let next =
            if above < self.infinity { size(above) } else { 2 * size(below) - size(below - 1) };
        let outward = match mode {
            _ if compare(size(below)).is_eq() => false,
            "rn" => compare((size(below) + next) / 2).then((below & 1).cmp(&0)).is_gt(),
            "rz" => false,
            _ => negative == (mode == "rd"),
        };
        let size = (self.value)(if outward { above } else { below });
        Some(if negative { -size } else { size })
    }
}

/// What the function `name` must give, unless an argument is infinite or NaN.
fn expected(name: &str, input: &Input) -> Option<Output> {
    let (operation, mode) = name.rsplit_once('_')?;
    let single = match operation.split_once('2') {
        Some((_, to)) => to == "float",
        None => operation.starts_with('f') && operation != "fma",
    };
    let format = if single { SINGLE } else { DOUBLE };
    let [x, y, z] = [0, 1, 2].map(|n| (format.value)(input[n]));
    let whole = |n: i128| -> Truth { Box::new(move |guess| (BigInt::from(n) << POINT).cmp(guess)) };
    // A sum of zero is -0 if both terms are, or if they differ in sign and it is rounded down.
    let sum = |x: f64, y: f64, z: f64| {
        let (first, second) = (x.is_sign_negative() != y.is_sign_negative(), z.is_sign_negative());
        let negative = if first == second { first } else { mode == "rd" };
        (product_plus(x, y, z), if negative { -0.0 } else { 0.0 })
    };
    let wide = f64::from_bits(input[0]);
    let (truth, zero) = match operation {
        "int2float" | "int2double" => (whole((input[0] as i32).into()), 0.0),
        "uint2float" | "uint2double" => (whole((input[0] as u32).into()), 0.0),
        "ll2float" | "ll2double" => (whole((input[0] as i64).into()), 0.0),
        "ull2float" | "ull2double" => (whole(input[0].into()), 0.0),
        "double2float" if wide.is_finite() => (product_plus(wide, 1.0, 0.0), wide),
        _ if ![x, y, z].iter().all(|x| x.is_finite()) => return None,
        "fadd" | "dadd" => sum(x, 1.0, y),
        "fsub" | "dsub" => sum(x, 1.0, -y),
        "fmul" | "dmul" => (product_plus(x, y, 0.0), x * y),
        "fma" | "fmaf" | "fmaf_ieee" => sum(x, y, z),
        "fdiv" | "ddiv" if y != 0.0 => (quotient(x, y), x / y),
        "frcp" | "drcp" if x != 0.0 => (quotient(1.0, x), f64::NAN),
        "fsqrt" | "dsqrt" if x >= 0.0 => (root(x), x),
        _ => return None,
    };
    let result = format.round(&truth, mode).unwrap_or(zero);
    Some(if single { Output::of(result as f32) } else { Output::of(result) })
}

/// A sample of the usual inputs, and for a multiply-add some whose terms nearly cancel.
fn inputs(case: &Case) -> Vec<Input> {
    let mut inputs = case.inputs(100);
    let step = inputs.len().div_ceil(300) | 1;
    inputs = inputs.into_iter().step_by(step).collect();
    for input in inputs.iter_mut().step_by(3).filter(|_| case.name.starts_with("fma")) {
        input[2] = if case.name.starts_with("fmaf") {
            (-f32::from_bits(input[0] as u32) * f32::from_bits(input[1] as u32)).to_bits().into()
        } else {
            (-f64::from_bits(input[0]) * f64::from_bits(input[1])).to_bits()
        };
    }
    inputs
}

#[test]
fn roundings_to_floats_are_exact() {
    let (mut offences, mut functions) = (Vec::new(), 0);
    for case in libdevice::all().filter(|case| case.name.contains("_r")) {
        let result =
            |input: Input| Some((input, (case.call)(&input), expected(case.name, &input)?));
        let results: Vec<_> = inputs(case).into_iter().filter_map(result).collect();
        functions += usize::from(results.len() > 30);
        offences.extend(case.offence(results, case.tolerance));
    }
    assert_none(offences);
    assert_eq!(functions, 90);
}

/// Scaling by 4 changes only the exponent, so the floats from 1 to 4 stand for all.
#[test]
fn frsqrt_rn_is_correctly_rounded() {
    for bits in 1_f32.to_bits()..4_f32.to_bits() {
        let x = f32::from_bits(bits);
        let scaled = (x * (1 << 23) as f32) as u128;
        let root = (math::frsqrt_rn(x) * (1 << 25) as f32) as u128;
        let (low, high) = ((root - 1) * (root - 1) * scaled, (root + 1) * (root + 1) * scaled);
        assert!(low < 1 << 73 && 1 << 73 < high, "frsqrt_rn({x:?})");
    }
}
