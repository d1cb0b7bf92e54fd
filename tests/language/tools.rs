//! What NVIDIA's tools show of a kernel. Each test runs this program again under one of them.

use kernel_runtime::prelude::*;
use kernel_tests::{Outcome, on_gpu, skip};
use std::process::Command;

#[kernel(line_info)]
fn contested(output: &[Slot<u32>]) {
    let cell = shared![u32];
    cell.set(thread::idx().x);
    block::sync();
    output[thread::global_index()].set(cell.get());
}
const BARRIER: u32 = line!() - 3;

#[kernel(debug)]
fn stepped(factor: u32, output: &[Slot<u32>]) {
    let mut product = 0;
    for _ in 0..thread::idx().x + 6 {
        product += factor;
    }
    assert_ne!(product, 0, "{factor} is no factor");
    output[0].set(product);
}
const STORE: u32 = line!() - 2;

on_gpu! {
    fn subject(device) {
        let mut output = device.zeros(64)?;
        device.launch(Grid::new(1, 1), stepped(7, &mut output))?;
        assert_eq!(output.to_vec()?[0], 42);
        device.launch(Grid::new(1, 64), contested(&mut output))?;
        assert!(output.to_vec()?.iter().all(|&winner| winner < 64));
    }
}

/// Requires each of `expected` in what `tool` prints about the test `subject`.
fn shows(tool: &str, options: &[&str], expected: &[&str]) -> Outcome {
    let mut command = Command::new(tool);
    command.args(options).arg(std::env::current_exe()?);
    let output = match command.args(["--ignored", "--exact", "tools::subject"]).output() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            skip(&format!("{tool} is not on PATH"));
            return Ok(());
        }
        output => output?,
    };
    let text = String::from_utf8([output.stdout, output.stderr].concat())?;
    assert!(expected.iter().all(|part| text.contains(part)), "not all of {expected:?} in:\n{text}");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn compute_sanitizer_names_rust_lines() -> Outcome {
    let line = format!("tools.rs:{}", BARRIER - 1);
    shows("compute-sanitizer", &["--tool", "racecheck"], &["contested", &line])
}

#[test]
#[ignore = "needs a GPU"]
fn nsight_compute_shows_rust_files() -> Outcome {
    let options = "--clock-control none --kernel-name contested --section LaunchStats \
                   --page source --print-source cuda,sass";
    shows("ncu", &Vec::from_iter(options.split_whitespace()), &["contested", "tools.rs"])
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_gdb_stops_at_a_line_and_shows_variables() -> Outcome {
    let stop = format!("tbreak tools.rs:{STORE}");
    let start = ["set cuda break_on_launch application", "run", &stop, "continue"];
    let steps = start.into_iter().chain(["info locals"]).flat_map(|step| ["-ex", step]);
    let options = Vec::from_iter(steps.chain(["-batch", "--args"]));
    shows("cuda-gdb", &options, &[&format!("tools.rs:{STORE}"), "factor=7", "product = 42"])
}
