//! Small kernels with one bug each, which `fixed` mends. `// <-` marks the lines to be reported.
//!
//! `scripts/sanitizer-table` runs the same kernels under compute-sanitizer.

mod global;
mod shared;
mod unwritten;
mod waiting;

use kernel_runtime::prelude::*;
use kernel_runtime::{Error, Simulator, Violation, ViolationKind};
use kernel_tests::Outcome;
use std::collections::BTreeSet;

/// A GPU finishes the buggy kernel.
const ENDS: bool = true;
/// It might not, so the buggy kernel never runs on one.
const MAY_HANG: bool = false;

type Launch = fn(&Device, Grid, &mut Buffer<u32>, &mut Buffer<u32>, bool) -> Result<(), Error>;

struct Bug {
    name: &'static str,
    source: &'static str,
    kind: ViolationKind,
    shape: (u32, u32),
    /// The start of the buffer's name, and the index under seed 0.
    place: Option<(&'static str, usize)>,
    ends_on_gpu: bool,
    launch: Launch,
}

macro_rules! bugs {
    ($file:literal; $(
        $name:ident: $kind:ident, $blocks:literal x $threads:literal, $($buffer:literal[$index:literal],)? $ends:ident;
    )*) => {
        pub const BUGS: &[Bug] = &[$(Bug {
            name: stringify!($name),
            source: include_str!($file),
            kind: $kind,
            shape: ($blocks, $threads),
            place: [$(Some(($buffer, $index)),)? None][0],
            ends_on_gpu: $ends,
            launch: |device, grid, data, other, fixed| device.launch(grid, $name(data, other, fixed)),
        }),*];

        $(mod $name {
            #[test]
            fn is_caught() -> kernel_tests::Outcome {
                crate::bugs::named(stringify!($name)).is_caught()
            }
        })*
    };
}
use bugs;

fn t() -> usize {
    thread::idx().x as usize
}

fn all() -> impl Iterator<Item = &'static Bug> {
    [shared::BUGS, global::BUGS, unwritten::BUGS, waiting::BUGS].into_iter().flatten()
}

fn named(name: &str) -> &'static Bug {
    all().find(|bug| bug.name == name).unwrap_or_else(|| panic!("no kernel is called `{name}`"))
}

impl Bug {
    /// The kernel's lines, with their numbers.
    fn lines(&self) -> impl Iterator<Item = (&'static str, u32)> {
        let start = format!("fn {}(", self.name);
        let rest =
            self.source.lines().zip(1..).skip_while(move |(line, _)| !line.starts_with(&start));
        rest.take_while(|&(line, _)| line != "}")
    }

    fn run(&self, device: &Device, fixed: bool) -> Result<Vec<u32>, Error> {
        let mut data = device.upload(&std::array::from_fn::<u32, 256, _>(|i| i as u32))?;
        let fresh = self.lines().any(|(line, _)| line.contains("fresh: "));
        let mut other = if fresh { device.uninit(64)? } else { device.zeros(64)? };
        let grid = Grid::new(self.shape.0, self.shape.1).with_shared(512);
        (self.launch)(device, grid, &mut data, &mut other, fixed)?;
        data.to_vec()
    }

    fn report(&self, device: &Device) -> Violation {
        match self.run(device, false) {
            Err(Error::Violation(violation)) => *violation,
            other => panic!("`{}` gave {other:?}", self.name),
        }
    }

    fn is_caught(&self) -> Outcome {
        let marked = self.lines().filter(|(line, _)| line.ends_with("// <-"));
        let marked: BTreeSet<_> = marked.map(|(_, number)| number).collect();
        let right = self.run(&Simulator::new().checks(false).build()?, true)?;
        for seed in 0..3 {
            let device = Simulator::new().seed(seed).build()?;
            let report = self.report(&device);
            assert_eq!(
                (report.kind, report.kernel.as_deref()),
                (self.kind, Some(self.name)),
                "{report}"
            );
            let lines = report.threads.iter().filter_map(|thread| thread.location);
            let lines: BTreeSet<_> = lines.map(|(_, line)| line).collect();
            if seed > 0 {
                // Another schedule may meet two of the threads on one line.
                assert!(!lines.is_empty() && lines.is_subset(&marked), "seed {seed}: {report}");
            } else {
                assert_eq!(lines, marked, "{report}");
                assert_eq!(report.index, self.place.map(|(_, index)| index), "{report}");
            }
            let buffer = report.buffer.as_deref().and_then(|name| name.split(' ').next());
            assert_eq!(buffer, self.place.map(|(buffer, _)| buffer), "{report}");
            assert_eq!(self.run(&device, true)?, right, "the fixed kernel, with seed {seed}");
        }
        Ok(())
    }
}

/// Also prints what the script needs to know.
#[test]
fn list() {
    let device = Device::simulator();
    for bug in all() {
        let found = bug.report(&device).kind;
        println!("\nbug\t{}\t{found}\t{}", bug.name, bug.ends_on_gpu);
    }
    assert!(all().count() >= 40);
}

/// Runs the fixed kernels, or the ones that `KERNEL_BUGS` names, as in `chunks_overlap,
/// scan_in_place:fixed`.
#[test]
#[ignore = "needs a GPU"]
fn on_gpu() -> Outcome {
    let (gpu, simulator) = (Device::gpu(0)?, Device::simulator());
    let every = || all().map(|bug| format!("{}:fixed", bug.name)).collect::<Vec<_>>().join(",");
    let mut wrong = Vec::new();
    for choice in std::env::var("KERNEL_BUGS").unwrap_or_else(|_| every()).split(',') {
        let choice = choice.trim().to_lowercase();
        let (bug, fixed) = (named(choice.trim_end_matches(":fixed")), choice.ends_with(":fixed"));
        assert!(fixed || bug.ends_on_gpu, "`{choice}` could hang the GPU");
        let result = bug.run(&gpu, fixed).map_err(|error| format!("{choice}: {error}"))?;
        if fixed && result != bug.run(&simulator, true)? {
            wrong.push((bug.name, result));
        }
        println!("\nran\t{choice}");
    }
    assert!(wrong.is_empty(), "these differ from the simulator: {wrong:?}");
    Ok(())
}
