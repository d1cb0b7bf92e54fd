//! Runs a kernel and its twin on the same inputs, compares their results, and times both.

use kernel_benches::{Outcome, Twin, median};
use kernel_runtime::prelude::*;
use std::ffi::c_void;
use std::time::Instant;

const ROUNDS: usize = 15;
/// How long one batch of launches runs, in seconds.
const BATCH: f64 = 0.01;

type Launch = unsafe extern "C" fn(*const u32, *const *const c_void) -> i32;

/// One of a twin's arguments.
pub enum Argument {
    /// Its bytes, padded to a word.
    Word(u64),
    /// The address of the output.
    Output,
}

impl From<f32> for Argument {
    fn from(value: f32) -> Self {
        Self::Word(value.to_bits().into())
    }
}

impl From<usize> for Argument {
    fn from(value: usize) -> Self {
        Self::Word(value as u64)
    }
}

impl<T: Pod> From<&Buffer<T>> for Argument {
    fn from(buffer: &Buffer<T>) -> Self {
        Self::Word(buffer.as_device_ptr().address())
    }
}

/// How near the two results must be.
#[derive(Clone, Copy)]
pub enum Match {
    Bits,
    /// The greatest norm of the difference, over the norm of the twin's floats.
    Floats(f64),
    /// The same for `f64`.
    Doubles(f64),
}

/// The shape of a launch with a thread for each of `len` elements.
pub fn line(len: usize) -> [usize; 4] {
    [len.div_ceil(256), 1, 256, 1]
}

/// The shape of a launch with a thread for each element of a matrix.
pub fn plane(width: usize, height: usize) -> [usize; 4] {
    [width.div_ceil(32), height.div_ceil(8), 32, 8]
}

pub struct Case<'a> {
    pub name: &'static str,
    /// The grid's x and y, then the block's.
    pub shape: [usize; 4],
    pub arguments: &'a [Argument],
    /// The output's length.
    pub len: usize,
    pub results: Match,
}

pub struct Race {
    pub device: Device,
    pub twin: Twin,
    /// Only the cases whose names are here run, unless it is empty.
    pub only: Vec<String>,
    pub ratios: Vec<f64>,
}

impl Race {
    pub fn run<T: Pod>(
        &mut self,
        case: Case,
        ours: impl Fn(Grid, &mut Buffer<T>) -> Result<(), kernel_runtime::Error>,
    ) -> Outcome {
        let Case { name, shape, arguments, len, results } = case;
        if !self.only.is_empty() && !self.only.iter().any(|only| only == name) {
            return Ok(());
        }
        let (mut our_output, their_output) =
            (self.device.zeros::<T>(len)?, self.device.zeros::<T>(len)?);
        self.device.synchronize()?;

        // SAFETY: kernels.cu exports these two with these signatures.
        let (launch, wait): (Launch, unsafe extern "C" fn() -> i32) = unsafe {
            (self.twin.function(&format!("launch_{name}"))?, self.twin.function("synchronize")?)
        };
        let word = |argument: &Argument| match argument {
            Argument::Word(word) => *word,
            Argument::Output => their_output.as_device_ptr().address(),
        };
        let words: Vec<_> = arguments.iter().map(word).collect();
        let pointers: Vec<_> = words.iter().map(|word| std::ptr::from_ref(word).cast()).collect();
        let (grid, shape) =
            (Grid::new((shape[0], shape[1]), (shape[2], shape[3])), shape.map(|n| n as u32));

        let theirs = |launches| -> Outcome {
            // SAFETY: each case lists its twin's arguments, and all the buffers outlive the wait.
            let status = unsafe {
                (0..launches)
                    .map(|_| launch(shape.as_ptr(), pointers.as_ptr()))
                    .max()
                    .max(Some(wait()))
            };
            if status == Some(0) {
                Ok(())
            } else {
                Err(format!("{name}'s twin failed: {status:?}").into())
            }
        };
        let ours = |launches, output: &mut Buffer<T>| -> Outcome {
            (0..launches).try_for_each(|_| ours(grid, output))?;
            Ok(self.device.synchronize()?)
        };
        theirs(1)?;
        ours(1, &mut our_output)?;
        compare(&our_output.to_vec()?, &their_output.to_vec()?, results)
            .map_err(|fault| format!("{name}: {fault}"))?;

        // Both write the same memory from here on, so that neither has the better addresses.
        let mut output = their_output;
        let time = |launches: u32, run: &mut dyn FnMut(u32) -> Outcome| {
            let start = Instant::now();
            run(launches).map(|()| start.elapsed().as_secs_f64() / f64::from(launches))
        };
        let launches = ((BATCH / time(1, &mut &theirs)?) as u32).max(2);
        let (mut our_times, mut their_times) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            our_times.push(time(launches, &mut |launches| ours(launches, &mut output))?);
            their_times.push(time(launches, &mut &theirs)?);
        }
        let (ours, theirs) = (median(our_times) * 1e6, median(their_times) * 1e6);
        println!("| {name} | {ours:.1} | {theirs:.1} | {:.3} |", ours / theirs);
        self.ratios.push(ours / theirs);
        Ok(())
    }
}

fn compare<T: Pod>(ours: &[T], theirs: &[T], results: Match) -> Result<(), String> {
    let [ours, theirs]: [&[u32]; 2] = [ours, theirs].map(bytemuck::cast_slice);
    if theirs.iter().all(|&word| word == 0) {
        return Err("the twin wrote nothing".into());
    }
    let ([ours, theirs], tolerance) = match results {
        Match::Bits if ours == theirs => return Ok(()),
        Match::Bits => return Err("the results differ".into()),
        Match::Floats(tolerance) => {
            let widen = |&bits: &u32| f64::from(f32::from_bits(bits));
            ([ours, theirs].map(|words| Vec::from_iter(words.iter().map(widen))), tolerance)
        }
        Match::Doubles(tolerance) => ([ours, theirs].map(bytemuck::pod_collect_to_vec), tolerance),
    };
    let difference: f64 = ours.iter().zip(&theirs).map(|(a, b)| (a - b).powi(2)).sum();
    let error = (difference / theirs.iter().map(|b| b * b).sum::<f64>()).sqrt();
    if error <= tolerance { Ok(()) } else { Err(format!("the results differ by {error:e}")) }
}
