//! The options of `#[kernel(..)]`, architecture variants, and unrolling.

use crate::ptx;
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, Simulator};
use kernel_tests::{Outcome, on_both, on_gpu};

/// One body under each set of options.
macro_rules! variants {
    ($($name:ident($($options:tt)*))*) => {$(
        #[kernel($($options)*)]
        fn $name(x: &[f64], y: &[f32], output: &[Slot<f64>]) {
            output[0].set(multiply_add(x[0], x[1], x[2]));
            output[1].set((y[0].sin() / y[1].sqrt()).into());
        }
    )*};
}

fn multiply_add(a: f64, b: f64, c: f64) -> f64 {
    a * b + c
}
const MULTIPLY_ADD: u32 = line!() - 2;

variants! {
    plain()
    fused(fma)
    fast(fast_math)
    with_lines(line_info)
    for_debugger(debug)
    without_checks(unchecked)
    for_ampere(arch = "SM_80")
}

/// The product needs more bits than an `f64` has, so fusing shows in the result.
const X: [f64; 3] = [1.0 + f64::EPSILON, 1.0 - f64::EPSILON, -1.0];
const Y: [f32; 2] = [0.5, 4.0];

#[kernel(max_threads = THREADS, min_blocks = 2)]
fn bounded<const THREADS: usize>(output: &[Slot<u32>]) {
    output[thread::global_index()].set(1);
}

#[kernel(max_registers = 24)]
fn hungry(data: &[Slot<f64>]) {
    let values: [f64; 24] = std::array::from_fn(|i| data[i].get());
    block::sync();
    data.iter().zip(values.iter().rev()).for_each(|(slot, value)| slot.set(*value));
}

#[kernel]
fn generation(output: &[Slot<u32>]) {
    let newer = if arch::at_least::<90>() { 90 } else { 80 };
    output[0].set(if arch::at_least::<80>() { newer } else { 75 });
}

#[kernel]
fn needs_blackwell() {
    arch::require::<120>();
}

#[kernel]
fn unrolled<const BY: u32>(len: usize, data: &[Slot<f32>]) {
    let mut value = data[0].get();
    for _ in 0..len {
        unroll!(BY);
        value = value.sqrt() + 1.0;
    }
    data[0].set(value);
}

#[kernel]
fn fully_unrolled(data: &[Slot<f32>]) {
    let mut value = data[0].get();
    for _ in 0..300 {
        unroll!();
        value = value.sqrt() + 1.0;
    }
    data[0].set(value);
}

/// Each loop is too long for LLVM to unroll by itself, and ends in a way that could lose its request.
#[kernel]
#[allow(clippy::needless_range_loop)]
fn stays_in_registers(data: &[Slot<f32>], rounds: u32) {
    let data = &data[..256];
    let (mut sums, mut others, mut count) = ([0.0_f32; 128], [[0.5_f32; 2]; 32], 0);
    for _ in 0..rounds {
        for at in 0..128 {
            unroll!();
            sums[at] += data[at].get();
            for other in 0..rounds as usize % 256 {
                data[other].set(sums[at]);
            }
        }
        for at in 0..32 {
            unroll!();
            others[at][0] += data[at].get();
            if others[at][0] > others[at][1] {
                count += 1;
                data[count % 256].set(1.0);
            } else {
                data[at].atomic_add(2.0);
            }
        }
    }
}

#[test]
fn each_option_shows_in_the_ptx() -> Outcome {
    let device = &Device::simulator();
    let (x, y, mut output) = (device.upload(&X)?, device.upload(&Y)?, device.zeros(2)?);
    macro_rules! code {
        ($kernel:ident) => {{
            let call = $kernel(&x, &y, &mut output);
            ptx(device, &call)
        }};
    }
    let plain = code!(plain);
    let differences = [
        (code!(fused), "mul.rn.f64", false),
        (code!(fast), "sin.approx.ftz.f32", true),
        (code!(fast), "div.rn.f32", false),
        (code!(with_lines), "options.rs\"", true),
        (code!(for_debugger), ".target sm_75, debug", true),
        (code!(for_ampere), ".target sm_80", true),
        // SAFETY: it is not launched.
        (unsafe { code!(without_checks) }, "atom.", false),
    ];
    for (code, pattern, present) in differences {
        // libdevice has products of its own, which come after the kernel's.
        let has = |code: &str| {
            code.split("st.global")
                .next()
                .filter(|_| pattern.ends_with("f64"))
                .unwrap_or(code)
                .contains(pattern)
        };
        assert_eq!((has(plain), has(code)), (!present, present), "`{pattern}` in {code}");
    }
    let lines = code!(with_lines);
    assert!(lines.contains(&format!(" {MULTIPLY_ADD} 5")) && !lines.contains(", debug"), "{lines}");
    assert!(
        !lines.contains("function_name"),
        "an empty name hides the line from compute-sanitizer"
    );
    Ok(())
}

#[test]
fn loops_unroll_as_asked() -> Outcome {
    let device = &Device::simulator();
    let mut data = device.zeros(1)?;
    let roots =
        |code: &str| code.split(".entry").nth(1).map_or(0, |it| it.matches("sqrt.rn.f32").count());
    assert_eq!(roots(ptx(device, &fully_unrolled(&mut data))), 300);
    assert!(!ptx(device, &stays_in_registers(&mut device.zeros(1)?, 0)).contains(".local"));
    assert_eq!(roots(ptx(device, &unrolled::<1>(0, &mut data))), 1);
    // The copies, and at least one more for the iterations that are left over.
    assert!((17..32).contains(&roots(ptx(device, &unrolled::<16>(0, &mut data)))));
    Ok(())
}

#[test]
fn each_architecture_gets_its_variant() -> Outcome {
    for (arch, expected) in [(75, 75), (86, 80), (90, 90), (120, 90)] {
        let device = Simulator::new().arch(arch).build()?;
        let mut output = device.zeros(1)?;
        let code = ptx(&device, &generation(&mut output));
        assert!(
            code.contains(&format!(".target sm_{expected}"))
                && code.contains(&format!("], {expected};")),
            "{code}"
        );
        device.launch(Grid::new(1, 1), generation(&mut output))?;
        assert_eq!(output.to_vec()?, [expected]);
    }
    Ok(())
}

#[test]
fn a_profiler_sees_a_readable_name() -> Outcome {
    let device = &Device::simulator();
    assert!(ptx(device, &bounded::<64>(&mut device.zeros(1)?)).contains(".entry bounded_64("));
    Ok(())
}

on_both! {
    fn options_keep_the_cpus_bits(device) {
        let (x, y, mut output) = (device.upload(&X)?, device.upload(&Y)?, device.zeros(2)?);
        let check = |output: &mut Buffer<f64>| -> Outcome {
            let [sum, quotient] = output.to_vec()?[..] else { unreachable!() };
            assert_eq!(sum.to_bits(), multiply_add(X[0], X[1], X[2]).to_bits());
            assert!((quotient - 0.5_f64.sin() / 2.0).abs() < 1e-7, "{quotient}");
            Ok(device.fill(output, f64::NAN)?)
        };
        let single = Grid::new(1, 1);
        device.launch(single, plain(&x, &y, &mut output))?;
        check(&mut output)?;
        device.launch(single, with_lines(&x, &y, &mut output))?;
        check(&mut output)?;
        device.launch(single, for_debugger(&x, &y, &mut output))?;
        check(&mut output)?;
        // SAFETY: each slice is long enough.
        device.launch(single, unsafe { without_checks(&x, &y, &mut output) })?;
        check(&mut output)?;
    }

    fn launch_bounds_are_enforced(device) {
        let mut output = device.zeros(64)?;
        assert!(ptx(device, &bounded::<64>(&mut output)).contains(".minnctapersm 2"));
        let error = device.launch(Grid::new(1, 65), bounded::<64>(&mut output)).unwrap_err();
        assert!(matches!(&error, Error::Launch(text) if text.contains("64")), "{error}");
        device.launch(64, bounded::<64>(&mut output))?;
        assert_eq!(output.to_vec()?, [1; 64]);
    }

    fn registers_are_capped(device) {
        let mut data = device.upload(&(0..24).map(f64::from).collect::<Vec<_>>())?;
        assert!(ptx(device, &hungry(&mut data)).contains(".maxnreg 24"));
        let info = device.kernel_info(&hungry(&mut data))?;
        assert!(info.registers.is_none_or(|registers| registers <= 24), "{info:?}");
        device.launch(Grid::new(1, 1), hungry(&mut data))?;
        assert!(data.to_vec()?.into_iter().eq((0..24).rev().map(f64::from)));
    }

    fn the_runtime_picks_a_variant_or_says_what_is_needed(device) {
        let (arch, mut output) = (device.info().arch, device.zeros(1)?);
        device.launch(Grid::new(1, 1), generation(&mut output))?;
        assert_eq!(output.to_vec()?.first(), [90, 80, 75].iter().find(|&&oldest| oldest <= arch));
        match device.launch(1, needs_blackwell()) {
            Ok(()) => assert!(arch >= 120),
            Err(error) => assert!(arch < 120 && error.to_string().contains("sm_120"), "{error}"),
        }
    }
}

on_gpu! {
    fn fusing_rounds_once(device) {
        let (x, y, mut output) = (device.upload(&X)?, device.upload(&Y)?, device.zeros(2)?);
        device.launch(Grid::new(1, 1), fused(&x, &y, &mut output))?;
        assert_eq!(output.to_vec()?[0], X[0].mul_add(X[1], X[2]));
        device.launch(Grid::new(1, 1), fast(&x, &y, &mut output))?;
        assert!((output.to_vec()?[1] - 0.5_f64.sin() / 2.0).abs() < 1e-5);
    }
}
