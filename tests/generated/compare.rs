//! Runs one function in a kernel and on the host, over edge and random inputs.

use crate::catch::{Caught, catch};
use crate::prelude::*;
use crate::random::Random;
use kernel_runtime::Error;
use std::cell::Cell;

/// Each panic takes a launch of its own.
const MAX_PANICS: usize = 6;

pub type Launch = fn(&Device, u32, &mut Buffers) -> Result<(), Error>;

#[derive(Clone, Copy)]
pub struct Case {
    pub choices: &'static str,
    pub member: u32,
    pub host: fn(Input, &[u32], &[Cell<u32>]) -> Output,
    pub launch: Launch,
}

pub struct Buffers {
    pub inputs: Buffer<Input>,
    pub data: Buffer<u32>,
    pub results: Buffer<Output>,
    pub out: Buffer<u32>,
}

/// A result, or a panic's message and line. Either way, what the slots then hold.
type Outcome = (Result<Output, Caught>, Vec<u32>);

/// The same for every function, so that a failure shows again as it shrinks.
pub fn inputs(count: usize) -> Vec<Input> {
    let mut random = Random(1);
    let singles = [
        0.0,
        1.0,
        0.5,
        1.5,
        2.5,
        255.5,
        3e9,
        1e-40,
        f32::INFINITY,
        f32::MAX,
        f32::NAN,
        f32::from_bits(0x7fa0_0001),
    ];
    let mut word = || {
        let (power, special) = (
            1_u64 << [7, 8, 15, 16, 31, 32, 63, random.below(64)][random.below(8)],
            singles[random.below(singles.len())],
        );
        let (small, sign) = (random.below(70) as u64, random.next() & 1);
        match random.below(12) {
            0..3 => small,
            3 => (small / 8).wrapping_neg(),
            4 => power,
            5 => power - 1,
            6 => power.wrapping_neg(),
            7 => power + small,
            8 => u64::from(special.to_bits()) | sign << 31,
            9 => f64::from(special).to_bits() | sign << 63 | u64::from(special.is_nan()),
            _ => random.next(),
        }
    };
    (0..count).map(|_| [(); 4].map(|()| word())).collect()
}

fn on_host(case: &Case, input: Input) -> Outcome {
    let out = [const { Cell::new(0) }; OUT];
    let result = catch(|| (case.host)(input, &TABLE[..37], &out));
    (result, out.map(Cell::into_inner).into())
}

fn in_kernel(device: &Device, case: &Case, inputs: &[Input]) -> Result<Vec<Outcome>, Error> {
    let mut buffers = Buffers {
        inputs: device.upload(inputs)?,
        data: device.upload(&TABLE[..37])?,
        results: device.zeros(inputs.len())?,
        out: device.zeros(inputs.len() * OUT)?,
    };
    (case.launch)(device, case.member, &mut buffers)?;
    let panic = match device.synchronize() {
        Err(Error::Panic(panic)) if inputs.len() == 1 => Some((panic.message, Some(panic.line))),
        result => result.map(|()| None)?,
    };
    let (results, out) = (buffers.results.to_vec()?, buffers.out.to_vec()?);
    let outcome =
        |(result, out): (Output, &[u32])| (panic.clone().map_or(Ok(result), Err), out.into());
    Ok(results.into_iter().zip(out.chunks(OUT)).map(outcome).collect())
}

/// How many inputs were compared and how many of those panic, or the first difference.
pub fn check(device: &Device, case: &Case, inputs: &[Input]) -> Result<[usize; 2], String> {
    let expected = inputs.iter().map(|&input| (input, on_host(case, input)));
    let (passing, mut panicking): (Vec<_>, Vec<_>) =
        expected.partition(|(_, outcome)| outcome.0.is_ok());
    // One for each line and number of writes comes first.
    let mut seen = Vec::new();
    panicking.sort_by_cached_key(|(_, (result, out))| {
        let kind =
            (result.as_ref().err().map(|it| it.1), out.iter().filter(|&&it| it != 0).count());
        seen.push(kind);
        seen.iter().filter(|&&other| other == kind).count()
    });
    panicking.truncate(MAX_PANICS);

    for launch in std::iter::once(&passing[..]).chain(panicking.chunks(1)) {
        let inputs = Vec::from_iter(launch.iter().map(|&(input, _)| input));
        let found = in_kernel(device, case, &inputs).map_err(|error| error.to_string())?;
        for ((input, expected), mut found) in launch.iter().zip(found) {
            if let (Err((_, None)), Err((_, line))) = (&expected.0, &mut found.0) {
                *line = None;
            }
            if found != *expected {
                return Err(format!(
                    "for {input:#x?} the kernel gave {found:x?}, and the host {expected:x?}"
                )
                .replace("\n    ", " ")
                .replace('\n', " "));
            }
        }
    }
    Ok([passing.len() + panicking.len(), panicking.len()])
}
