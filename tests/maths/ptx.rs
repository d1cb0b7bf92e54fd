//! The instructions that maths, halves and vectors become.

use crate::vectors::add;
use kernel_runtime::prelude::*;
use kernel_runtime::{Bf16x2, Call, F16x2, Simulator, Vector1, bf16, f16};
use kernel_tests::Outcome;
use std::ops::Add;

/// The instructions, without operands, of the kernel's variant for `device`.
fn instructions(device: &Device, call: &impl Call) -> Vec<&'static str> {
    let ptx = device.kernel_info(call).unwrap().ptx.expect("this build compiles kernels");
    // What follows the return reports panics.
    let body = ptx.lines().take_while(|line| line.trim() != "ret;");
    let statements = body.filter(|line| line.ends_with(';'));
    statements.filter_map(|line| line.split_whitespace().next()).collect()
}

/// Requires each pattern's count of instructions. A pattern is parts that must all be present.
#[track_caller]
fn assert_counts(instructions: &[&str], expected: &[(&str, usize)]) {
    for &(pattern, expected) in expected {
        let matches = |instruction: &&&str| {
            pattern.split('.').all(|part| instruction.split('.').any(|other| other == part))
        };
        let count = instructions.iter().filter(matches).count();
        assert_eq!(count, expected, "`{pattern}` in {instructions:?}");
    }
}

#[test]
fn a_vector_moves_in_one_instruction() -> Outcome {
    fn check<V: Pod + Add<Output = V>>(pieces: usize) -> Outcome {
        let device = Device::simulator();
        let (a, mut sums) = (device.zeros::<V>(1)?, device.zeros::<V>(1)?);
        let code = instructions(&device, &add(&a, &a, &mut sums));
        // One more load reads the stream's error code.
        assert_counts(&code, &[("ld.global", 2 * pieces + 1), ("st.global", pieces), ("local", 0)]);
        Ok(())
    }
    check::<Vector1<u32>>(1)?;
    check::<Vector2<f32>>(1)?;
    check::<Vector3<f32>>(1)?;
    check::<Vector4<f32>>(1)?;
    check::<Vector4<u8>>(1)?;
    check::<Vector3<i16>>(1)?;
    check::<Vector2<f64>>(1)?;
    check::<Vector4<F16x2>>(1)?;
    check::<Vector4<f64>>(2)
}

macro_rules! halves {
    ($($pairs:ident $pair:ident $scalars:ident $half:ident $fma:ident;)*) => {$(
        #[kernel]
        fn $pairs(wide: [f32; 2], a: $pair, b: $pair, out: &[Slot<$pair>]) {
            let (low, high) = ((a + b).min(a * b), (a - b).abs().max(-b));
            out[0].set(low.mul_add(high, $pair::from_f32(wide)));
        }

        #[kernel]
        fn $scalars(wide: f32, a: $half, b: $half, out: &[Slot<$half>]) {
            out[0].set(math::$fma(a + b, a * b, $half::from_f32(wide)));
        }
    )*};
}

halves! {
    f16_pairs F16x2 f16_scalars f16 fma_f16;
    bf16_pairs Bf16x2 bf16_scalars bf16 fma_bf16;
}

#[test]
fn f16_is_native() -> Outcome {
    let (pair, one) = (F16x2::default(), f16::ONE);
    for (arch, extremes) in [(75, 0), (80, 1)] {
        let device = Simulator::new().arch(arch).build()?;
        let code = instructions(&device, &f16_pairs([0.0; 2], pair, pair, &mut device.zeros(1)?));
        assert_counts(&code, &[("add.f16x2", 1), ("sub.f16x2", 1), ("mul.f16x2", 1)]);
        assert_counts(&code, &[("fma.f16x2", 1), ("min.f16x2", extremes), ("max.f16x2", extremes)]);
        assert_counts(&code, &[("cvt.f16x2.f32", extremes)]);
        let code = instructions(&device, &f16_scalars(0.0, one, one, &mut device.zeros(1)?));
        assert_counts(&code, &[("add.f16", 1), ("mul.f16", 1), ("fma.f16", 1), ("cvt.f16.f32", 1)]);
    }
    Ok(())
}

/// sm_80 adds and multiplies `bf16`s with its multiply-add.
#[test]
fn bf16_is_native_from_sm_80() -> Outcome {
    let (pair, one) = (Bf16x2::default(), bf16::ONE);
    let device = Simulator::new().arch(80).build()?;
    let code = instructions(&device, &bf16_pairs([0.0; 2], pair, pair, &mut device.zeros(1)?));
    assert_counts(&code, &[("fma.bf16x2", 4), ("min.bf16x2", 1), ("max.bf16x2", 1)]);
    assert_counts(&code, &[("cvt.bf16x2.f32", 1), ("f32", 1)]);
    let code = instructions(&device, &bf16_scalars(0.0, one, one, &mut device.zeros(1)?));
    assert_counts(&code, &[("fma.bf16", 3), ("cvt.bf16.f32", 1), ("f32", 1)]);
    Ok(())
}

#[kernel(fma)]
fn kept_apart(x: f32, y: f32, out: &[Slot<f32>]) {
    out[0].set(math::fadd_rn(math::fmul_rn(x, y), y));
}

#[kernel(fma)]
fn kept_apart_by_portable_bodies(x: f32, y: f32, out: &[Slot<f32>]) {
    kernel_runtime::__private::portable_maths();
    out[0].set(math::fadd_rn(math::fmul_rn(x, y), y));
}

#[test]
fn explicit_roundings_are_never_fused() -> Outcome {
    let device = Device::simulator();
    let mut out = device.zeros(1)?;
    let expected = [("mul.rn.f32", 1), ("add.rn.f32", 1), ("fma", 0)];
    assert_counts(&instructions(&device, &kept_apart(1.0, 1.0, &mut out)), &expected);
    let portable = kept_apart_by_portable_bodies(1.0, 1.0, &mut out);
    assert_counts(&instructions(&device, &portable), &expected);
    Ok(())
}
