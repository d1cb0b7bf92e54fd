//! The buffers, the timing and the check of one work.

use crate::works::{Ours, Work};
use kernel_algorithms::random::{Philox, Xoroshiro128Plus, fill_bits, fill_normal, fill_uniform};
use kernel_algorithms::{Order, sort};
use kernel_benches::{Twin, median};
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, SliceMut, Stream};
use rand::RngExt;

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
    /// Runs of equal words, of this length.
    Runs(u32),
    /// Random bits. The second input is the offsets of segments.
    Segments(Lengths),
}

/// The lengths of segments. The last one ends with the input.
#[derive(Clone, Copy, PartialEq)]
pub enum Lengths {
    Equal(u32),
    /// Uniform from 0 to this.
    UpTo(u32),
    /// From 1 to 2^21, with about as many elements in each power of two.
    Mixed,
}

impl Lengths {
    fn offsets(self, len: usize) -> Vec<u32> {
        let (mut offsets, mut end, mut rng) = (vec![0], 0, Philox::new(1, 2));
        while end < len as u32 {
            end += match self {
                Self::Equal(length) => length,
                Self::UpTo(most) => rng.random_range(0..=most),
                Self::Mixed => {
                    let least = 1 << rng.random::<u32>().trailing_zeros().min(20);
                    rng.random_range(least..2 * least)
                }
            };
            offsets.push(end.min(len as u32));
        }
        offsets
    }
}

/// The twin's `Job`.
#[repr(C)]
struct Job {
    inputs: [u64; 2],
    outputs: [u64; 2],
    len: i32,
    repeats: i32,
    segments: i32,
    /// The words of the first output.
    output_len: i32,
}

pub struct Bench {
    pub device: Device,
    twin: Twin,
    inputs: [Buffer<u32>; 2],
    /// What the inputs hold, and for what length.
    data: Option<(Data, usize)>,
    /// The number of segments, if the second input is their offsets.
    segments: Option<usize>,
    /// Both sides write these, so that neither gains from where its memory lies.
    outputs: [Buffer<u32>; 2],
    expected: [Buffer<u32>; 2],
}

#[kernel]
fn keep_bits(words: &[Slot<u32>], mask: u32) {
    grid::stride(words.len()).for_each(|at| words[at].set(words[at].get() & mask));
}

#[kernel]
fn number_runs(words: &[Slot<u32>], run: u32) {
    grid::stride(words.len()).for_each(|at| words[at].set(at as u32 / run));
}

#[kernel]
fn check_indices(input: &[u32], keys: &[u32], indices: &[u32]) {
    for at in grid::stride(keys.len()) {
        assert!(input[indices[at] as usize] == keys[at], "index {at} is not that of its key");
    }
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
        Ok(Self { device, twin, inputs, data: None, segments: None, outputs, expected })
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
        self.prepare(work.data, len)?;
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

    fn prepare(&mut self, data: Data, len: usize) -> Result<()> {
        if self.data.replace((data, len)) == Some((data, len)) {
            return Ok(());
        }
        self.segments = None;
        let (device, [words, second]) = (&self.device, &mut self.inputs);
        let rng = &mut Philox::new(1, 0);
        fill_bits(device, second, rng)?;
        fill_bits(device, words, rng)?;
        Ok(match data {
            Data::Bits => Ok(()),
            Data::Masked(mask) => device.launch(words.len(), keep_bits(words, mask)),
            Data::Floats => fill_uniform(device, &mut words.cast_mut::<f32>()?, rng),
            Data::Equal => device.fill(words, 0x2A2A_2A2A),
            Data::Runs(run) => device.launch(words.len(), number_runs(words, run)),
            Data::Segments(lengths) => {
                let offsets = lengths.offsets(len);
                self.segments = Some(offsets.len() - 1);
                device.upload_into(&offsets, &mut second.slice_mut(..offsets.len()))
            }
        }?)
    }

    fn check(&mut self, work: &Work, ours: Ours, len: usize) -> Result<()> {
        let lens = (work.outputs)(len);
        self.poison(lens)?;
        self.cub(work, len, 1)?;
        std::mem::swap(&mut self.outputs, &mut self.expected);
        self.poison(lens)?;
        self.ours(work, ours, len, 1)?;
        if work.twin.starts_with("top_k") {
            return self.check_top_k(lens[0]);
        }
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

    /// CUB gives the keys in any order, and breaks ties in any way, so its indices may differ.
    fn check_top_k(&mut self, k: usize) -> Result<()> {
        let (device, [ours, indices]) = (&self.device, &mut self.outputs);
        let (mut ours, mut cub) = (ours.slice_mut(..k), self.expected[0].slice_mut(..k));
        device.launch(k, check_indices(&self.inputs[0], &ours, &indices.slice(..k)))?;
        sort(device, &mut ours, Order::Ascending)?;
        sort(device, &mut cub, Order::Ascending)?;
        device.launch(k, check_equal(&ours, &cub))?;
        Ok(device.synchronize()?)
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
        let words = [len * work.bytes.0 / 4, self.segments.map_or(len, |segments| segments + 1)];
        let inputs = [self.inputs[0].slice(..words[0]), self.inputs[1].slice(..words[1])];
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
            segments: self.segments.unwrap_or(0).try_into()?,
            output_len: (work.outputs)(len)[0].try_into()?,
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
