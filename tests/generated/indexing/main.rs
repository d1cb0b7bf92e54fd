//! Generated kernels index their slices as the host does, at the very ends of those slices too.
//!
//! These try the compiler's proofs that a check can't fail and that an index fits 32 bits.
//! `indexing [PART/PARTS]` runs them, or that share of them.

#[path = "../catch.rs"]
mod catch;
mod compare;
#[allow(unused, reason = "the other program uses the rest")]
#[path = "../prelude.rs"]
mod prelude;
#[path = "../random.rs"]
mod random;

/// A module with a body, the kernel that runs it in each thread, and its launch.
macro_rules! indexing_kernel {
    ($module:ident, $n:ident $m:ident $big:ident $s:ident $u:ident $flag:ident $x:ident $y:ident $own:ident
     $data:ident $bytes:ident $list:ident $out:ident, $body:block) => {
        pub mod $module {
            use crate::compare::{Sizes, Slices, Views};
            use crate::prelude::*;

            #[inline(always)]
            pub fn body(
                ($n, $m, $big, $s, $u, $flag): Sizes,
                [$x, $y, $own]: [usize; 3],
                ($data, $bytes, $list): Slices,
                $out: &[impl Place],
            ) -> u32 $body

            #[kernel]
            fn run(
                n: usize, m: usize, big: usize, s: isize, u: u32, flag: bool,
                data: &[u32], bytes: &[u8], list: &[u32], out: &[Slot<u32>],
            ) {
                let (x, y) = thread::global_index_2d();
                let own = y * grid::size() + x;
                let result = body((n, m, big, s, u, flag), [x, y, own], (data, bytes, list), out);
                out[2 * own].set(result);
            }

            pub fn launch(
                device: &Device,
                grid: Grid,
                (n, m, big, s, u, flag): Sizes,
                (data, bytes, list): Views,
                out: &mut Buffer<u32>,
            ) -> Result<(), kernel_runtime::Error> {
                device.launch(grid, run(n, m, big, s, u, flag, &data, &bytes, &list, out))
            }
        }
    };
}

#[allow(warnings, clippy::all, arithmetic_overflow, unconditional_panic, reason = "generated")]
mod functions {
    use crate::compare::Case;
    include!(concat!(env!("OUT_DIR"), "/indexing_functions.rs"));
}

use compare::Memory;
use functions::CASES;
use kernel_runtime::Device;
use std::process::ExitCode;

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let share = std::env::args().nth(1).unwrap_or("0/1".into());
    let (part, parts) = share.split_once('/').ok_or("the argument must be as in 0/4")?;
    let (part, parts): (usize, usize) = (part.parse()?, parts.parse()?);
    let cases = &CASES[CASES.len() * part / parts..CASES.len() * (part + 1) / parts];
    let device = Device::auto()?;
    let (memory, mut compared, mut panics, mut failures) = (Memory::new(&device)?, 0, 0, 0);
    for case in cases {
        match compare::check(&device, &memory, case, 24) {
            Ok([all, panicking]) => (compared, panics) = (compared + all, panics + panicking),
            Err(difference) => {
                println!("seed {}: {difference}", case.seed);
                failures += 1;
                // A fault may have destroyed the context.
                device.synchronize()?;
            }
        }
    }
    eprintln!(
        "{failures} of {} kernels differ on {device}; {compared} launches agree, {panics} of them in a panic",
        cases.len()
    );
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[cfg(test)]
kernel_tests::on_both! {
    fn every_kernel_agrees(device) {
        let (memory, mut counts) = (Memory::new(device)?, [0, 0]);
        for case in CASES {
            let [all, panics] = compare::check(device, &memory, case, 3).map_err(|why| format!("seed {}: {why}", case.seed))?;
            counts = [counts[0] + all - panics, counts[1] + panics];
        }
        assert!(counts.iter().all(|&count| count >= CASES.len()), "{counts:?} passed and panicked");
    }

    fn another_kernel_is_noticed(device) {
        let wrong = compare::Case { host: CASES[1].host, ..CASES[0] };
        assert!(compare::check(device, &Memory::new(device)?, &wrong, 3).is_err());
    }
}
