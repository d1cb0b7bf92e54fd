//! `fast_math` without libdevice, and the options for a part of a kernel.

use kernel_runtime::__private::portable_maths;
use kernel_runtime::math::{with_fast_math, with_fma};
use kernel_runtime::prelude::*;
use kernel_tests::library::{map, mapped};
use kernel_tests::{Outcome, on_both, on_gpu};

/// The PTX of a library's kernel with this closure.
fn ptx(closure: impl Fn(f32) -> f32 + Copy + Send + 'static) -> &'static str {
    let device = Device::simulator();
    let (input, mut output) = (device.zeros(1).unwrap(), device.zeros(1).unwrap());
    device.kernel_info(&map(&input, &mut output, closure)).unwrap().ptx.unwrap()
}

#[track_caller]
fn assert_counts(ptx: &str, expected: &[(&str, usize)]) {
    for &(instruction, count) in expected {
        assert_eq!(ptx.matches(instruction).count(), count, "`{instruction}` in {ptx}");
    }
}

fn multiply_add(x: f32) -> f32 {
    x * x - 1.0
}

fn mixture(x: f32) -> f32 {
    multiply_add(x).tanh() / x.sqrt()
}

fn repeated(x: f32, times: u32) -> f32 {
    if times == 0 { x } else { repeated(x * 0.5, times - 1) + repeated(x * 0.25, times - 1) }
}

#[kernel(fast_math)]
fn all_fast(x: f32, out: &[Slot<[f32; 8]>]) {
    portable_maths();
    let (root, cos) = (math::sqrtf(x), math::fast_cosf(x));
    out[0].set([x.exp(), x.ln(), x.sin(), x.tanh(), math::rsqrtf(x), 3.0 / x, root, cos]);
}

#[test]
fn fast_math_needs_no_libdevice() -> Outcome {
    let device = Device::simulator();
    let info = device.kernel_info(&all_fast(1.0, &mut device.zeros(1)?))?;
    assert_eq!(info.libdevice, None);
    let ptx = info.ptx.unwrap();
    for name in ["ex2", "lg2", "sin", "cos", "rsqrt", "sqrt", "div"] {
        assert_counts(ptx, &[(&format!("\t{name}.approx.ftz.f32"), 1)]);
    }
    assert_counts(ptx, &[("tanh.approx.f32", 1), ("fma.", 0)]);
    Ok(())
}

#[test]
fn a_scope_reaches_all_that_it_calls() {
    let approximate = [("tanh.approx", 1), ("sqrt.approx", 1), ("div.approx", 1), ("fma.rn", 1)];
    assert_counts(ptx(|x| with_fast_math(|| mixture(x))), &approximate);
    let portable = |x| {
        portable_maths();
        with_fast_math(|| mixture(x))
    };
    assert_counts(ptx(portable), &approximate);
    let fused = ptx(|x| with_fma(|| multiply_add(x) / x));
    assert_counts(fused, &[("fma.rn.f32", 1), ("div.rn.f32", 1), (".approx", 0)]);
}

#[test]
fn a_scope_leaves_other_callers_exact() {
    let both = ptx(|x| multiply_add(with_fma(|| multiply_add(x))));
    assert_counts(both, &[("fma.rn.f32", 1), ("mul.rn.f32", 1)]);
    let both = ptx(|x| mixture(with_fast_math(|| mixture(x))));
    assert_counts(both, &[("tanh.approx", 1), ("sqrt.rn.f32", 1), ("div.rn.f32", 1)]);
}

#[test]
fn scopes_nest_either_way() {
    let inner_is_fast = ptx(|x| with_fma(|| 3.0 / with_fast_math(|| x.sqrt())));
    assert_counts(inner_is_fast, &[("sqrt.approx", 1), ("div.rn.f32", 1)]);
    let outer_is_fast = ptx(|x| with_fast_math(|| 3.0 / with_fma(|| x.sqrt())));
    assert_counts(outer_is_fast, &[("sqrt.approx", 1), ("div.approx", 1)]);
}

on_both! {
    fn scopes_give_nearly_the_same_values(device) {
        let inputs = [0.25, 0.5, 2.0, 3.0];
        let outputs = mapped(device, &inputs, |x| with_fast_math(|| mixture(x) + repeated(x, 2)))?;
        for (x, got) in inputs.into_iter().zip(outputs) {
            assert!((got - mixture(x) - repeated(x, 2)).abs() < 2e-3, "{x} gave {got}");
        }
        let add = |a: f32, b: f32| a + b;
        let term = |x: f32| with_fast_math(|| (x * x).ln());
        let sum = kernel_algorithms::map_reduce(device, &device.upload(&inputs)?, term, 0.0, add)?;
        assert!((sum - 0.5625_f32.ln()).abs() < 1e-5, "{sum}");
    }

    fn a_panic_in_a_scope_keeps_its_message_and_line(device) {
        let checked = |x: f32| with_fma(|| if x < 0.0 { panic!("{} is negative", x * 2.0) } else { x });
        let line = line!() - 1;
        let error = mapped(device, &[-1.5], checked).unwrap_err().to_string();
        assert!(error.contains("-3 is negative") && error.contains(&format!("fast.rs:{line}")), "{error}");
    }
}

on_gpu! {
    fn only_the_scope_rounds_once(device) {
        let x = 1.0 + 1.0 / 4096.0;
        // Given the same operand, the two may share one unfused result.
        let both = mapped(device, &[[x; 2]], |[x, y]| [with_fma(|| multiply_add(x)), multiply_add(y)])?;
        assert_eq!(both, [[x.mul_add(x, -1.0), multiply_add(x)]]);
        assert_ne!(both[0][0], both[0][1]);
    }
}
