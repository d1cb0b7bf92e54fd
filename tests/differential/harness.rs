//! The comparison itself notices what it should.

use kernel_runtime::Device;
use kernel_tests::compare::{Agree, Case, Output, Tolerance, check};

kernel_tests::cases! {
    successor(n: u8) = n.wrapping_add(1);
    same(n: u8) = n;
    half(x: f32) = x / 2.0;
}

#[test]
fn every_offender_is_named() {
    let wrong = |case: &Case| Case { index: Function::same as usize, ..*case };
    let cases: Vec<_> = CASES.iter().map(wrong).collect();
    let run = || check(&Device::simulator(), &cases, Case::inputs, launch, Agree::ToTheBit);
    let failure = std::panic::catch_unwind(run).expect_err("two functions differ");
    let message = failure.downcast_ref::<String>().expect("a formatted message");
    assert!(
        message.starts_with("2 offenders:\nsuccessor(255) gave [0xff], not [0x0]"),
        "{message}"
    );
    assert!(message.contains("\nhalf("), "{message}");
}

#[test]
fn floats_are_compared_by_their_bits() {
    let two = Tolerance { libdevice: 1.0, host: 1.0, absolute: 0.0 };
    let miss = |x: f32, y: f32| Output::of(x).miss(&Output::of(y), two);
    assert_eq!(miss(f32::NAN, -f32::NAN), None);
    assert_eq!(miss(f32::NAN, f32::INFINITY), Some(u64::MAX));
    assert_eq!(miss(0.0, -0.0), Some(0));
    assert_eq!(miss(1.0, 1.0 + 2.0 * f32::EPSILON), None);
    assert_eq!(miss(-1.0, -1.0 - 3.0 * f32::EPSILON), Some(3));
    assert_eq!(Output::of(1).miss(&Output::of(2), two), Some(1));
}

#[test]
fn inputs_hold_every_edge_and_repeat() {
    let inputs = CASES[Function::half as usize].inputs(10);
    for edge in [-0.0, f32::MAX, f32::NEG_INFINITY, f32::from_bits(1), f32::NAN] {
        assert!(inputs.iter().any(|input| input[0] == edge.to_bits().into()), "{edge}");
    }
    assert_eq!(inputs, CASES[Function::half as usize].inputs(10));
}
