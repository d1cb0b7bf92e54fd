//! What ptxas makes of a pipeline of products, and of a kernel for a debugger.

use kernel_runtime::prelude::*;
use kernel_runtime::tma::Tiled;
use kernel_runtime::wgmma::{self, Accumulator};
use kernel_runtime::{TensorMap, bf16, mbarriers};
use kernel_tests::{Outcome, on_both, skip};
use std::process::Command;

/// It waits for a barrier, and so may give up, while a product is in flight. It is never launched.
#[kernel(max_threads = 128)]
fn overlapped(output: &[Slot<[f32; 128]>], rounds: u32) {
    let (memory, [full]) = (dynamic_shared!(), mbarriers![1; 1]);
    let (a, b) = (&memory.tiles::<bf16, 64, 64>(1)[0], &memory.tiles::<bf16, 256, 64>(1)[0]);
    let mut accumulator = Accumulator::<f32, 128>::zeros();
    for round in 0..rounds {
        unroll!(1);
        full.wait(round);
        accumulator.add_product(a, b);
        wgmma::wait::<1>();
    }
    let (sums, own) = (accumulator.wait(), &output[thread::global_index()]);
    for at in 0..128 {
        unroll!();
        own[at].set(sums[at]);
    }
}

#[test]
fn products_overlap_and_stay_in_registers() -> Outcome {
    let device = Device::simulator();
    let ptx = device.kernel_info(&overlapped(&mut device.zeros(0)?, 0))?.ptx.unwrap();
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("kernel.ptx"), ptx)?;
    let mut ptxas = Command::new("ptxas");
    let output =
        match ptxas.args(["-v", "-arch=sm_90a", "kernel.ptx"]).current_dir(&folder).output() {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                skip("ptxas is not on PATH");
                return Ok(());
            }
            output => output?,
        };
    let report = String::from_utf8(output.stderr)?;
    assert!(report.contains(" 0 bytes stack frame, 0 bytes spill stores"), "{report}");
    assert!(!report.contains("serialized") && !report.contains("injected"), "{report}");
    Ok(())
}

#[test]
fn the_runtimes_ptx_has_the_markers_that_the_compiler_looks_for() -> Outcome {
    use kernel_image::contract::ptx::{EXIT_STATE, LIVENESS_BARRIER, MBARRIER_WAIT};
    let device = Device::simulator();
    let (input, mut output) = (device.zeros(1024)?, device.zeros(0)?);
    let input = Tiled::new(&input, [64, 16], [16, 1])?;
    let ptx = device.kernel_info(&crate::panics::stumble(&input, &mut output, 0, 0))?.ptx.unwrap();
    let (_, barrier) = ptx.split_once(LIVENESS_BARRIER).ok_or("it has no liveness barrier")?;
    assert!(
        ptx.contains(MBARRIER_WAIT)
            && barrier.lines().nth(1).is_some_and(|it| it.contains(EXIT_STATE))
    );
    Ok(())
}

#[kernel(debug)]
fn debugged(input: &TensorMap<u32, 1, 4>, output: &[Slot<u32>]) {
    let (memory, [full]) = (dynamic_shared!(), mbarriers![1; 1]);
    let tile = &memory.tiles(1)[0];
    full.arrive_expecting(16);
    // SAFETY: the bytes are expected, and waited for.
    unsafe { input.load(tile, [1, 0], full) };
    full.wait(0);
    output[0].set(tile.at(0, 2).get());
}

#[test]
fn a_tma_load_needs_a_newer_driver_only_on_sm_120() -> Outcome {
    for (arch, version, space) in [(90, "8.0", "cluster"), (120, "8.7", "cta")] {
        let device = kernel_runtime::Simulator::new().arch(arch).build()?;
        let (input, mut output) = (device.zeros(8)?, device.zeros(1)?);
        let ptx = device
            .kernel_info(&debugged(&Tiled::new(&input, [2, 4], [4, 1])?, &mut output))?
            .ptx
            .unwrap();
        assert!(ptx.contains(&format!(".version {version}\n.target sm_{arch}")));
        assert!(ptx.contains(&format!("2d.shared::{space}.global")));
    }
    Ok(())
}

on_both! {
    fn a_kernel_for_a_debugger_finds_its_map(device) {
        if crate::is_hopper(device) {
            let (input, mut output) = (device.upload(&Vec::from_iter(10..18))?, device.zeros(1)?);
            let map = Tiled::new(&input, [2, 4], [4, 1])?;
            device.launch(Grid::new(1, 1).with_shared(2048), debugged(&map, &mut output))?;
            assert_eq!(output.to_vec()?, [16]);
        }
    }
}
