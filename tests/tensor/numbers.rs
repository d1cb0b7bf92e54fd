//! The floats of 8 bits, and tf32.

use kernel_runtime::prelude::*;
use kernel_runtime::{F8E4M3, F8E5M2, Tf32};
use kernel_tests::on_both;

#[kernel]
fn convert(x: &[f32], narrow: &[Slot<[u8; 4]>], wide: &[Slot<[f32; 2]>]) {
    let at = thread::global_index();
    if let Some(&x) = x.get(at) {
        let ([a, b], [c, d]) = (F8E4M3::from_pair([x, 1.0]), F8E5M2::from_pair([1.0, x]));
        narrow[at].set([a.to_bits(), d.to_bits(), b.to_bits(), c.to_bits()]);
        wide[at].set([F8E4M3::from_bits(at as u8).to_f32(), F8E5M2::from_bits(at as u8).to_f32()]);
    }
}

/// The bits of fraction, the exponent's bias, and the last finite code.
const FORMATS: [(i32, i32, u8); 2] = [(3, 7, 0x7E), (2, 15, 0x7B)];

fn value(code: u8, (fraction, bias, last): (i32, i32, u8)) -> f64 {
    let (size, sign) = (i32::from(code & 0x7F), if code > 0x7F { -1.0 } else { 1.0 });
    let (exponent, digits) = (size >> fraction, size % (1 << fraction));
    sign * match exponent {
        _ if code & 0x7F == 0x7C && last == 0x7B => f64::INFINITY,
        _ if code & 0x7F > last => f64::NAN,
        0 => f64::from(digits) * 2_f64.powi(1 - bias - fraction),
        _ => f64::from(digits + (1 << fraction)) * 2_f64.powi(exponent - bias - fraction),
    }
}

on_both! {
    fn bytes_round_to_nearest_even_and_saturate(device) {
        // Each code, each tie, the neighbours of those, and the extremes.
        let mut x = vec![f32::NAN, f32::INFINITY, f32::MAX, 1e-40, 480.0, 61440.0];
        for format in FORMATS {
            for code in 0..format.2 {
                let [low, high] = [code, code + 1].map(|code| value(code, format) as f32);
                x.extend([low, high, low.midpoint(high)].iter().flat_map(|x| [x.next_down(), *x, x.next_up()]));
            }
        }
        x.extend(x.clone().iter().map(|x| -x));
        let (mut narrow, mut wide) = (device.zeros(x.len())?, device.zeros(x.len())?);
        device.launch(x.len(), convert(&device.upload(&x)?, &mut narrow, &mut wide))?;
        let (narrow, wide) = (narrow.to_vec()?, wide.to_vec()?);

        for (which, format) in FORMATS.into_iter().enumerate() {
            let values: Vec<_> = (0..=format.2).map(|code| value(code, format)).collect();
            for (&x, codes) in x.iter().zip(&narrow) {
                let size = f64::from(x.abs()).min(values[values.len() - 1]);
                let above = values.partition_point(|&value| value < size).max(1);
                let lean = (size - values[above - 1]) - (values[above] - size);
                let nearest = above - usize::from(lean < 0.0 || (lean == 0.0 && above % 2 == 1));
                let expected = if x.is_nan() { 0x7F } else { nearest as u8 | u8::from(x.is_sign_negative()) << 7 };
                assert_eq!((codes[which], &codes[2..]), (expected, &[0x38, 0x3C][..]), "{x:e} in {format:?}");
            }
            for code in 0..=255 {
                let (found, expected) = (wide[usize::from(code)][which], value(code, format) as f32);
                assert!(found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan(), "{code:#x}");
            }
        }
    }
}

#[test]
fn tf32_rounds_ties_away() {
    let step = 2_f32.powi(-10);
    for (x, expected) in [
        (1.0 + step / 2.0, 1.0 + step),
        ((1.0 + step / 2.0).next_down(), 1.0),
        (f32::INFINITY, f32::INFINITY),
    ] {
        assert_eq!([x, -x].map(|x| Tf32::from_f32(x).to_f32()), [expected, -expected]);
    }
    assert!(Tf32::from_f32(f32::from_bits(0x7F80_0001)).to_f32().is_nan());
}
