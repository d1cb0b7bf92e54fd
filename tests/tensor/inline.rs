//! `ptx!`.

use kernel_runtime::prelude::*;
use kernel_runtime::{Error, ptx};
use kernel_tests::{on_both, on_gpu};

#[kernel]
fn every_operand<const SHIFT: u32>(input: &[u64], output: &[Slot<[u64; 6]>]) {
    let at = thread::global_index();
    let (word, from) = (input[at], &raw const input[at]);
    let (odd, halves, loaded): (bool, [u32; 2], u64);
    let (mut short, mut single, double) = (word as u16, (word >> 40) as f32, (word >> 20) as f64);
    let sum: f64;
    // SAFETY: it reads an element of `input`, and otherwise only computes.
    unsafe {
        ptx!(
            "{{ .reg .b64 %bit; and.b64 %bit, {word}, 1; setp.ne.u64 {odd}, %bit, 0; }}",
            "mov.b64 {halves}, {word};",
            "shr.u32 {halves[1]}, {halves[1]}, {shift};",
            word = in(reg) word, odd = out(reg) odd, halves = out(reg) halves, shift = const SHIFT,
            options(pure, nomem),
            simulator { (odd, halves) = (word % 2 == 1, [word as u32, (word >> 32) as u32 >> SHIFT]) },
        );
        ptx!(
            concat!("@{2} add", ".u16 {0}, {0}, {3}; // costs $", 5, ", \"or\" \\ less"),
            "neg.f32 {1}, {1}; add.f64 {4}, {4}, {4};",
            inout(reg) short, inout(reg) single, in(reg) odd, const -3, inout(reg) double => sum,
            simulator {
                short = short.wrapping_sub(3 * u16::from(odd));
                (single, sum) = (-single, 2.0 * double);
            },
        );
        ptx!("ld.u64 {}, [{}];", out(reg) loaded, in(reg) from, options(readonly), simulator { loaded = *from });
    }
    output[at].set([
        halves[0].into(),
        halves[1].into(),
        short.into(),
        -single as u64,
        sum as u64,
        loaded,
    ]);
}

#[kernel]
fn many_registers(values: &[Slot<[u32; 48]>]) {
    let mut all = values[0].get();
    // SAFETY: it only computes.
    unsafe {
        ptx!(
            "add.u32 {0[0]}, {0[47]}, {0[20]}; not.b32 {0[46]}, {0[1]};", inout(reg) all,
            simulator { (all[0], all[46]) = (all[47] + all[20], !all[1]) },
        );
    }
    values[0].set(all);
}

/// Unless the store counts as touching memory, the second read becomes the first.
#[kernel]
fn through_memory(output: &[Slot<u32>]) {
    let cell = shared![u32];
    cell.set(1);
    let (before, address) = (cell.get(), ptx::shared_address(cell.as_ptr()));
    // SAFETY: it writes a slot.
    unsafe { ptx!("st.shared.u32 [{}], 7;", in(reg) address, simulator { cell.set(7) }) };
    output[0].set(10 * before + cell.get());
}

#[kernel]
fn gpu_only(output: &[Slot<u32>]) {
    let size: u32;
    // SAFETY: it reads a constant.
    unsafe { ptx!("mov.u32 {}, WARP_SZ;", out(reg) size, options(pure, nomem)) };
    output[0].set(size);
}

#[kernel]
fn by_architecture(output: &[Slot<u32>]) {
    output[0].set(if arch::exactly::<90>() { 2 } else { u32::from(arch::at_least::<80>()) });
}

#[kernel(arch = " SM_90a")]
fn hopper_only() {}

on_both! {
    fn operands_keep_their_values(device) {
        let words = [0x0123_4567_89AB_CDEF_u64, 0xFEDC_BA98_7654_0002, 1];
        let mut output = device.zeros(3)?;
        device.launch(Grid::new(1, 3), every_operand::<5>(&device.upload(&words)?, &mut output))?;
        let expected = words.map(|word| {
            let short = (word as u16).wrapping_sub(3 * (word as u16 & 1));
            [word & 0xFFFF_FFFF, word >> 37, short.into(), word >> 40, word >> 20 << 1, word]
        });
        assert_eq!(output.to_vec()?, expected);
    }

    fn an_array_is_many_registers(device) {
        let mut expected: [u32; 48] = std::array::from_fn(|at| 3 * at as u32);
        let mut values = device.upload(&[expected])?;
        device.launch(Grid::new(1, 1), many_registers(&mut values))?;
        (expected[0], expected[46]) = (201, !3);
        assert_eq!(values.to_vec()?, [expected]);
    }

    fn memory_is_ordered_around_it(device) {
        let mut output = device.zeros(1)?;
        device.launch(Grid::new(1, 1), through_memory(&mut output))?;
        assert_eq!(output.to_vec()?, [17]);
    }
}

on_gpu! {
    fn it_needs_no_body_on_a_gpu(device) {
        let mut output = device.zeros(1)?;
        device.launch(Grid::new(1, 1), gpu_only(&mut output))?;
        assert_eq!(output.to_vec()?, [32]);
    }
}

#[test]
fn the_simulator_asks_for_a_body() -> kernel_tests::Outcome {
    let device = Device::simulator();
    device.launch(Grid::new(1, 1), gpu_only(&mut device.zeros(1)?))?;
    let error = device.synchronize().unwrap_err().to_string();
    assert!(
        error.contains("give it a `simulator { .. }` body") && error.contains("inline.rs"),
        "{error}"
    );
    Ok(())
}

#[test]
fn only_hopper_gets_its_own_variant() -> kernel_tests::Outcome {
    for (arch, expected, target) in
        [(75, 0, "sm_75"), (89, 1, "sm_80"), (90, 2, "sm_90a"), (100, 1, "sm_80")]
    {
        let device = kernel_runtime::Simulator::new().arch(arch).build()?;
        let mut output = device.zeros(1)?;
        let ptx = device.kernel_info(&by_architecture(&mut output))?.ptx.unwrap();
        assert!(ptx.contains(&format!(".target {target}\n")), "sm_{arch} has\n{ptx}");
        device.launch(Grid::new(1, 1), by_architecture(&mut output))?;
        assert_eq!(output.to_vec()?, [expected]);
        match device.launch(1, hopper_only()) {
            Err(Error::Unsupported(why)) => {
                assert!(arch != 90 && why.contains("sm_90 itself"), "{why}")
            }
            other => assert!(arch == 90 && other.is_ok()),
        }
    }
    Ok(())
}

/// The instruction is newer than sm_89 is, and the line after it asks for a newer version still.
#[kernel(arch = 89)]
fn fp8_mma<const RAISED: bool>(output: &[Slot<[f32; 4]>]) {
    const ONES: u32 = 0x3838_3838;
    let mut sums = [0.0_f32; 4];
    // SAFETY: it only computes.
    unsafe {
        ptx!(
            "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 {0}, {1}, {2}, {0};",
            inout(reg) sums, in(reg) [ONES; 4], in(reg) [ONES; 2],
            simulator { sums = [32.0; 4] },
        );
        if RAISED {
            ptx!(".version 8.5", simulator {});
        }
    }
    output[thread::global_index()].set(sums);
}

on_both! {
    fn inline_ptx_gets_the_version_that_it_needs(device) {
        if device.info().arch >= 89 {
            let mut output = device.zeros(32)?;
            let ptx = device.kernel_info(&fp8_mma::<false>(&mut output))?.ptx.unwrap();
            let raised = device.kernel_info(&fp8_mma::<true>(&mut output))?.ptx.unwrap();
            assert!(ptx.contains(".version 8.4\n") && raised.contains(".version 8.5\n"));
            device.launch(32, fp8_mma::<true>(&mut output))?;
            assert_eq!(output.to_vec()?, [[32.0; 4]; 32]);
        }
    }
}
