//! Generated functions give the same bits, or the same panic, in a kernel as on the host.
//!
//! `generated [PART/PARTS]` runs them, or that share of them. Each failure's choices go to standard
//! output, for `shrink`. CONTRIBUTING.md says how to hunt with the two.

mod catch;
mod compare;
#[allow(unused, reason = "a small batch uses only some of it")]
mod prelude;
mod random;

#[allow(warnings, clippy::all, arithmetic_overflow, unconditional_panic, reason = "generated")]
mod functions {
    use crate::compare::Case;
    include!(concat!(env!("OUT_DIR"), "/functions.rs"));
}

use functions::CASES;
use kernel_runtime::Device;
use std::process::ExitCode;

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let share = std::env::args().nth(1).unwrap_or("0/1".into());
    let (part, parts) = share.split_once('/').ok_or("the argument must be as in 0/4")?;
    let (part, parts): (usize, usize) = (part.parse()?, parts.parse()?);
    let cases = &CASES[CASES.len() * part / parts..CASES.len() * (part + 1) / parts];
    let (device, inputs) = (Device::auto()?, compare::inputs(512));
    let (mut compared, mut panics, mut failures) = (0, 0, 0);
    for case in cases {
        match compare::check(&device, case, &inputs) {
            Ok([all, panicking]) => (compared, panics) = (compared + all, panics + panicking),
            Err(difference) => {
                println!("{} # {difference}", case.choices);
                failures += 1;
                // A fault may have destroyed the context.
                device.synchronize()?;
            }
        }
    }
    eprintln!(
        "{failures} of {} functions differ on {device}; {compared} calls agree, {panics} of them in a panic",
        cases.len()
    );
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[cfg(test)]
kernel_tests::on_both! {
    fn every_function_agrees(device) {
        let inputs = compare::inputs(128);
        let checked = CASES.iter().map(|case| compare::check(device, case, &inputs).map_err(|why| format!("{} # {why}", case.choices)));
        let panics: usize = checked.map(|counts| Ok::<_, String>(counts?[1])).sum::<Result<_, _>>()?;
        assert!(panics > 0, "no function panicked");
    }

    fn another_function_is_noticed(device) {
        let wrong = compare::Case { host: CASES[1].host, ..CASES[0] };
        assert!(compare::check(device, &wrong, &compare::inputs(128)).is_err());
    }
}
