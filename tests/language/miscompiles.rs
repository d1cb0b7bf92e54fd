//! Safe code that is prone to give another result on a GPU than on the host.
#![allow(clippy::manual_clamp, reason = "`clamp` keeps a NaN")]

use crate::{agrees, ptx};
use kernel_runtime::f16;
use kernel_runtime::prelude::*;
use kernel_tests::library::{self, map, mapped};
use kernel_tests::on_both;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU8, AtomicU32};

struct State {
    output: u32,
    next: [&'static State; 2],
}

static EVEN: State = State { output: 10, next: [&EVEN, &ODD] };
static ODD: State = State { output: 11, next: [&ODD, &EVEN] };
static ALONE: State = State { output: 12, next: [&ALONE, &EVEN] };

static WORDS: [u32; 256] = {
    let (mut words, mut index) = ([0; 256], 0);
    while index < 256 {
        words[index] = index as u32 * 1001;
        index += 1;
    }
    words
};

/// A signalling and a quiet NaN of each sign, with payloads.
const NANS: [u32; 4] = [0x7fa0_0001, 0xffa0_1234, 0x7fc0_0042, 0xffff_fff0];

/// The library's own code writes the tile, and this crate's instance of the helper reads it.
#[kernel]
fn across_crates(output: &[Slot<u32>]) {
    library::fill_tile(41);
    // Without the barriers, the optimiser keeps the tiles in registers.
    block::sync();
    output[0].set(library::swap_in_tile(0_u32, true));
    library::swap_in_tile(-1_i32, false);
    block::sync();
    output[1].set(library::swap_in_tile(0_u32, true));
    output[2].set(library::swap_in_tile(0_i32, true) as u32);
}

/// From sm_80 on, LLVM can take these limits in 16 bits.
#[kernel(arch = "sm_80")]
fn limit_half(x: f16, output: &Slot<f16>) {
    output.set(f16::from_f32(x.to_f32().min(1.0).max(0.0)));
}

on_both! {
    fn a_guarded_shift_by_a_wide_count(device) {
        let counts = [3, 64, (1 << 32) + 3, 1 << 63_u64];
        let shifts = |n: u64| {
            let narrow = if n < 32 { 0x8000_0001_u32 >> n } else { 0 };
            [if n < 64 { 5 << n } else { 0 }, if n > 63 { 0 } else { u64::MAX >> n }, narrow.into()]
        };
        assert_eq!(mapped(device, &counts, shifts)?, counts.map(shifts));
    }

    fn a_widened_top_bit_keeps_its_sign(device) {
        assert_eq!(mapped(device, &[-5, 5], |x: i32| i64::from(x.signum().min(0) << 31))?, [-1 << 31, 0]);
        assert_eq!(mapped(device, &[-5, 5], |x: i16| i32::from(x.signum().min(0) << 15))?, [-1 << 15, 0]);
    }

    fn the_least_integer_is_its_own_absolute_value(device) {
        let signs = |x: i64| {
            let (int, short) = ((x >> 32) as i32, (x >> 48) as i16);
            let wide = [x.wrapping_abs().signum(), int.wrapping_abs().signum().into(), short.wrapping_neg().into()];
            [wide, [x.unsigned_abs() as f64 as i64, int.unsigned_abs() as f32 as i64, short.wrapping_abs().into()]]
        };
        assert_eq!(mapped(device, &[i64::MIN, -5 << 50], signs)?, [i64::MIN, -5 << 50].map(signs));
    }

    fn a_comparison_with_a_nan_picks_its_arm(device) {
        let least = |x: f32| if x < 1.0 { x } else { 1.0 };
        assert_eq!(mapped(device, &[f32::NAN, -3.0], move |x| least(x).max(0.0))?, [1.0, 0.0]);
        // An optimised host gets this one wrong itself.
        if device.info().ordinal.is_some() {
            assert_eq!(mapped(device, &[-1.0], |x: f32| if x < 0.0 { f32::NAN } else { x.sqrt() }.to_bits())?, [f32::NAN.to_bits()]);
        }
    }

    fn the_low_bits_of_a_float_are_stored_as_they_are(device) {
        macro_rules! low_bits {
            ($($float:expr => $($narrow:ty)*;)*) => {$($(
                let (inputs, low) = ([3.3, 70.7], |x: f32| $float(x).to_bits() as $narrow);
                assert_eq!(mapped(device, &inputs, low)?, inputs.map(low));
            )*)*};
        }
        low_bits! {
            f16::from_f32 => u8;
            f32::recip => u8 u16;
            f64::from => u8 u16 u32;
        }
    }

    fn the_bits_of_a_float_can_count_a_shift(device) {
        let shifts = |x: f32| [7_u64.unbounded_shl((x + x).to_bits()), u64::MAX.unbounded_shr((x * 3.0).to_bits())];
        let inputs = [f32::from_bits(5), 2.0];
        assert_eq!(mapped(device, &inputs, shifts)?, inputs.map(shifts));
    }

    fn a_limited_zero_keeps_its_sign(device) {
        let limited = |x: f32| [x + 0.0, 0.0 - x].map(|y| if y >= -2.0 { y } else { -2.0 }.to_bits());
        assert_eq!(mapped(device, &[-0.0, 0.0], limited)?, [[0; 2]; 2]);
    }

    fn narrow_indices_wrap(device) {
        agrees(device, |x| {
            let (low, k) = (x as u8 % 192, x as u8);
            let apart = WORDS[usize::from(low)] ^ WORDS[usize::from(low + 64)];
            [apart, WORDS[usize::from(k)] + WORDS[usize::from(k.wrapping_add(1))], WORDS[(x as u32 / 2 + 5) as u8 as usize]]
        })?;
    }

    fn the_least_and_the_greatest_ignore_a_nan(device) {
        let limits = |bits| {
            let x = f32::from_bits(bits);
            [x.min(1.0).max(0.0), x.max(0.0).min(1.0), x.abs().min(1.0), f64::from(x).min(1.0).max(0.0) as f32]
        };
        assert_eq!(mapped(device, &NANS[2..], limits)?, [[1.0, 0.0, 1.0, 1.0]; 2]);
    }

    fn the_magnitude_of_a_nan_is_in_no_range(device) {
        let tests = |x: f32| [x.abs() > -1.0, -x.abs() < 2.0, x.exp2() >= 0.0].map(u32::from);
        assert_eq!(mapped(device, &[f32::NAN, -3.0], tests)?, [[0; 3], [1; 3]]);
    }

    fn the_limits_of_a_half_ignore_a_nan(device) {
        if device.info().arch < 80 {
            kernel_tests::skip("it needs sm_80");
            return Ok(());
        }
        let mut output = device.zeros(1)?;
        for (x, limited) in [(f16::NAN, f16::ONE), (f16::NEG_ONE, f16::ZERO), (f16::LN_2, f16::LN_2)] {
            device.launch(1, limit_half(x, &mut output))?;
            assert_eq!(output.to_vec()?, [limited]);
        }
    }

    fn an_integer_overflows_a_half(device) {
        let rounded = |n: u32| {
            let (x, pair) = ((n << 29) as f32, kernel_runtime::F16x2::from_f32([(n << 28) as f32; 2]));
            [f16::from_f32(x).to_f32(), pair.to_f32()[0]]
        };
        assert_eq!(mapped(device, &[0, 1], rounded)?, [[0.0; 2], [f32::INFINITY; 2]]);
        let code = ptx(device, &map(&device.zeros(1)?, &mut device.zeros(1)?, rounded));
        assert!(code.matches("cvt.f32.f16").count() >= 2, "{code}");
    }

    fn only_the_sign_of_a_nan_changes(device) {
        let signs = |bits: u32| {
            let (x, wide) = (f32::from_bits(bits), f64::from_bits(u64::from(bits) << 32 | 0x7ff << 52 | 5));
            let flipped = f32::from_bits(x.to_bits() ^ 1 << 31);
            let singles = [-x, x.abs(), flipped, x.copysign(-1.0), if x < 0.0 { 1.0 } else { -x.abs() }];
            let [a, b, c, d, e] = singles.map(|x| x.to_bits().into());
            let half = -f16::from_bits((bits >> 16) as u16);
            [a, b, c, d, e, (-wide).to_bits(), wide.abs().to_bits(), half.to_bits().into()]
        };
        assert_eq!(mapped(device, &NANS, signs)?, NANS.map(signs));
    }

    fn a_sign_that_only_arithmetic_sees_costs_nothing(device) {
        let (input, mut output) = (device.zeros(1)?, device.zeros(1)?);
        let code = ptx(device, &map(&input, &mut output, |x: f32| x.abs().sqrt()));
        assert!(code.contains("abs.f32") && !code.contains("0x7fffffff"), "{code}");
    }

    fn atomics_work_on_a_threads_own_variables(device) {
        agrees(device, |x| {
            let cells = [const { AtomicU32::new(7) }; 5];
            let swapped = cells[x as usize % 5].compare_exchange(x as u32 % 8, 100, AcqRel, Acquire);
            let (byte, flag, long) = (AtomicU8::new(x as u8), AtomicBool::new(false), AtomicI64::new(-3));
            std::hint::black_box((&byte, &flag, &long));
            byte.fetch_nand(0x5a, SeqCst);
            flag.fetch_xor(x > 99, Relaxed);
            long.fetch_max(x as i64, AcqRel);
            cells[(x >> 8) as usize % 5].fetch_add(1, Relaxed);
            let [first, ..] = cells.each_ref().map(|cell| cell.load(SeqCst));
            [swapped.is_ok().into(), first.into(), byte.load(Acquire).into(), flag.swap(true, SeqCst).into(), long.load(SeqCst)]
        })?;
    }

    fn statics_may_point_at_each_other(device) {
        agrees(device, |x| (0..64).fold(&ALONE, |state, i| state.next[(x >> i & 1) as usize]).output)?;
    }

    fn a_generic_helpers_shared_memory_is_one_in_every_crate(device) {
        let mut output = device.zeros(3)?;
        let call = across_crates(&mut output);
        assert_eq!(ptx(device, &call).matches(".shared .align").count(), 2);
        device.launch(Grid::new(1, 1), call)?;
        assert_eq!(output.to_vec()?, [41, 0, u32::MAX]);
    }
}
