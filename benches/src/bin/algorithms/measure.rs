//! The buffers, the timing and the check of one work.

use crate::works::{Ours, Work};
use kernel_algorithms::random::{Philox, Xoroshiro128Plus, fill_bits, fill_normal, fill_uniform};
use kernel_benches::{Twin, median};
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, SliceMut, Stream};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// About how long one batch of repeats runs, in seconds.
const BATCH: f64 = 2e-3;

/// What the first input holds. The second is random bits.
#[derive(Clone, Copy, PartialEq)]
pub enum Data {
    Bits,
    Masked(u32),
    Floats,
    Equal,
    /// Random bits. The second input is the offsets of segments of this length.
    Segments(u32),
}

/// The twin's `Job`.
#[repr(C)]
struct Job {
    inputs: [u64; 2],
    outputs: [u64; 2],
    len: i32,
    repeats: i32,
}

pub struct Bench {
    pub device: Device,
    twin: Twin,
    inputs: [Buffer<u32>; 2],
    data: Option<Data>,
    /// Both sides write these, so that neither gains from where its memory lies.
    outputs: [Buffer<u32>; 2],
    expected: [Buffer<u32>; 2],
}

#[kernel]
fn keep_bits(words: &[Slot<u32>], mask: u32) {
    grid::stride(words.len()).for_each(|at| words[at].set(words[at].get() & mask));
}

#[kernel]
fn multiples(words: &[Slot<u32>], step: u32) {
    grid::stride(words.len()).for_each(|at| words[at].set(step.wrapping_mul(at as u32)));
}

#[kernel]
fn check_equal(ours: &[u32], cub: &[u32]) {
    for at in grid::stride(ours.len()) {
        assert!(ours[at] == cub[at], "word {at} is {}, but CUB's is {}", ours[at], cub[at]);
    }
}

impl Bench {
    pub fn new(device: Device, twin: Twin, most: usize) -> Result<Self> {
        let words = |len| device.uninit::<u32>(len);
        let mut inputs = [words(2 * most)?, words(most)?];
        fill_bits(&device, &mut inputs[1], &mut Philox::new(1, 1))?;
        let (outputs, expected) = ([words(most)?, words(most)?], [words(most)?, words(most)?]);
        Ok(Self { device, twin, inputs, data: None, outputs, expected })
    }

    /// Bytes read and written each second.
    pub fn copy_bandwidth(&mut self) -> Result<f64> {
        let (device, from, to) = (&self.device, &self.inputs[1], &mut self.outputs[0]);
        let times = (0..15).map(|_| Ok(device.time(|| device.copy(from, to))?.as_secs_f64()));
        Ok(8.0 * from.len() as f64 / median(times.collect::<Result<_>>()?))
    }

    /// The median seconds of `ours` and of CUB, over batches that take turns.
    pub fn compare(
        &mut self,
        work: &Work,
        ours: Ours,
        len: usize,
        batches: usize,
    ) -> Result<(f64, f64)> {
        self.prepare(work.data)?;
        self.check(work, ours, len).map_err(|error| format!("{} of {len}: {error}", work.name))?;
        let repeats = (BATCH / self.cub(work, len, 2)?).ceil() as usize;
        let (mut our_times, mut cub_times) = (Vec::new(), Vec::new());
        for _ in 0..batches {
            our_times.push(self.ours(work, ours, len, repeats)?);
            cub_times.push(self.cub(work, len, repeats)?);
        }
        Ok((median(our_times), median(cub_times)))
    }

    /// Prints the time of random fills beside that of a plain fill. CUB has none.
    pub fn random_fills(&mut self) -> Result<()> {
        type Fill = fn(&Stream, &mut SliceMut<'_, f32>) -> std::result::Result<(), Error>;
        let fills: [(&str, Fill); 4] = [
            ("a constant", |stream, x| stream.fill(x, 1.5)),
            ("uniform, Philox", |stream, x| fill_uniform(stream, x, &mut Philox::new(1, 0))),
            ("normal, Philox", |stream, x| fill_normal(stream, x, &mut Philox::new(1, 0))),
            ("uniform, xoroshiro", |stream, x| {
                fill_uniform(stream, x, &mut Xoroshiro128Plus::new(1))
            }),
        ];
        let (device, mut x) = (&self.device, self.outputs[0].cast_mut::<f32>()?);
        println!("\n| Fill of 2^{} `f32` | Time (µs) |\n|---|---|", x.len().ilog2());
        for (name, fill) in fills {
            let times = (0..9).map(|_| Ok(device.time(|| fill(device, &mut x))?.as_secs_f64()));
            println!("| {name} | {:.1} |", median(times.collect::<Result<_>>()?) * 1e6);
        }
        Ok(())
    }

    fn prepare(&mut self, data: Data) -> Result<()> {
        if self.data.replace(data) == Some(data) {
            return Ok(());
        }
        let (device, [words, second]) = (&self.device, &mut self.inputs);
        let rng = &mut Philox::new(1, 0);
        fill_bits(device, second, rng)?;
        fill_bits(device, words, rng)?;
        Ok(match data {
            Data::Bits => Ok(()),
            Data::Masked(mask) => device.launch(words.len(), keep_bits(words, mask)),
            Data::Floats => fill_uniform(device, &mut words.cast_mut::<f32>()?, rng),
            Data::Equal => device.fill(words, 0x2A2A_2A2A),
            Data::Segments(len) => device.launch(second.len(), multiples(second, len)),
        }?)
    }

    fn check(&mut self, work: &Work, ours: Ours, len: usize) -> Result<()> {
        let lens = (work.outputs)(len);
        self.poison(lens)?;
        self.cub(work, len, 1)?;
        std::mem::swap(&mut self.outputs, &mut self.expected);
        self.poison(lens)?;
        self.ours(work, ours, len, 1)?;
        for ((ours, cub), len) in self.outputs.iter().zip(&self.expected).zip(lens) {
            let (ours, cub) = (ours.slice(..len), cub.slice(..len));
            if work.twin != "sum_f32" {
                self.device.launch(len, check_equal(&ours, &cub))?;
                continue;
            }
            for (ours, cub) in
                ours.cast::<f32>()?.to_vec()?.iter().zip(cub.cast::<f32>()?.to_vec()?)
            {
                if !(0.9999..1.0001).contains(&(ours / cub)) {
                    return Err(format!("the result is {ours}, but CUB's is {cub}").into());
                }
            }
        }
        Ok(self.device.synchronize()?)
    }

    fn poison(&mut self, lens: [usize; 2]) -> Result<()> {
        for (output, len) in self.outputs.iter_mut().zip(lens) {
            self.device.fill(&mut output.slice_mut(..len), u32::MAX)?;
        }
        Ok(())
    }

    fn ours(&mut self, work: &Work, ours: Ours, len: usize, repeats: usize) -> Result<f64> {
        let (device, [first, second], lens) =
            (&self.device, &mut self.outputs, (work.outputs)(len));
        let inputs = [self.inputs[0].slice(..len * work.bytes.0 / 4), self.inputs[1].slice(..len)];
        let mut outputs = [first.slice_mut(..lens[0]), second.slice_mut(..lens[1])];
        let time =
            device.time(|| (0..repeats).try_for_each(|_| ours(device, inputs, &mut outputs)))?;
        Ok(time.as_secs_f64() / repeats as f64)
    }

    fn cub(&mut self, work: &Work, len: usize, repeats: usize) -> Result<f64> {
        let address = |buffer: &Buffer<u32>| buffer.as_device_ptr().address();
        let job = Job {
            inputs: self.inputs.each_ref().map(address),
            outputs: self.outputs.each_ref().map(address),
            len: len.try_into()?,
            repeats: repeats.try_into()?,
        };
        self.device.synchronize()?;
        let mut milliseconds = 0.0;
        // SAFETY: each function of the twin has this type, and waits for its work. The buffers are
        // long enough for it, and nothing else is using them.
        let error = unsafe {
            let run: unsafe extern "C" fn(*const Job, *mut f32) -> i32 =
                self.twin.function(work.twin)?;
            run(&job, &mut milliseconds)
        };
        if error != 0 {
            return Err(format!("CUB's {} failed with CUDA error {error}", work.twin).into());
        }
        Ok(f64::from(milliseconds) / 1e3 / repeats as f64)
    }
}
