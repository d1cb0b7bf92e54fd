//! Launches one kernel with slices that are just long enough, and with ones that are just too short.

use crate::catch::{Caught, catch};
use crate::prelude::*;
use crate::random::Random;
use kernel_runtime::{Error, Slice};
use std::cell::Cell;

/// `n`, `m`, `big`, `s`, `u` and `flag`.
pub type Sizes = (usize, usize, usize, isize, u32, bool);
/// `data`, `bytes` and `list`.
pub type Slices<'a> = (&'a [u32], &'a [u8], &'a [u32]);
pub type Views<'a> = (Slice<'a, u32>, Slice<'a, u8>, Slice<'a, u32>);

const LEN: usize = 1 << 14;

type OnHost = fn(Sizes, [usize; 3], Slices, &[Cell<u32>]) -> u32;
type LaunchFn = fn(&Device, Grid, Sizes, Views, &mut Buffer<u32>) -> Result<(), Error>;

#[derive(Clone, Copy)]
pub struct Case {
    pub seed: u64,
    pub host: OnHost,
    pub launch: LaunchFn,
}

/// What the slices are cut from, on both sides.
pub struct Memory {
    host: (Vec<u32>, Vec<u8>, Vec<u32>),
    device: (Buffer<u32>, Buffer<u8>, Buffer<u32>),
}

impl Memory {
    pub fn new(device: &Device) -> Result<Self, Error> {
        let mut random = Random(2);
        let data = Vec::from_iter((0..2 * LEN).map(|_| random.next() as u32));
        let bytes = Vec::from_iter(data.iter().map(|it| (it >> 9) as u8));
        let index = |it: &u32| if it.is_multiple_of(301) { *it } else { (it >> 12) % 60 };
        let list = Vec::from_iter(data.iter().map(index));
        let device = (device.upload(&data)?, device.upload(&bytes)?, device.upload(&list)?);
        Ok(Self { host: (data, bytes, list), device })
    }
}

#[derive(Clone, Copy, Debug)]
struct Launch {
    sizes: Sizes,
    blocks: [usize; 2],
    threads: [usize; 2],
    /// Where each slice starts.
    start: usize,
    lengths: [usize; 3],
}

impl Launch {
    fn random(random: &mut Random) -> Self {
        let mut size = || {
            [random.below(4), 1 + random.below(7), 4, 8, 16, 1 + random.below(20)][random.below(6)]
        };
        let (n, m) = (size(), size().min(9));
        let mut wide = |bits: u32| {
            let edge = 1_u64 << [15, 30, 31, bits / 2, bits - 1][random.below(5)];
            let all = [edge, edge - 1, edge + 1, u64::MAX, random.next()];
            if random.below(3) == 0 {
                all[random.below(all.len())]
            } else {
                random.below(40) as u64
            }
        };
        let (big, u) = (wide(64) as usize, wide(32) as u32);
        Self {
            sizes: (n, m, big, random.below(7) as isize - 2, u, random.below(2) == 0),
            blocks: [1 + random.below(3), 1 + random.below(2)],
            threads: [[1, 1], [3, 2], [4, 1], [8, 3]][random.below(4)],
            start: [0, 0, 16, 1, 4][random.below(5)] + 16 * random.below(64),
            lengths: [LEN; 3],
        }
    }

    fn size(&self, axis: usize) -> usize {
        self.blocks[axis] * self.threads[axis]
    }

    fn count(&self) -> usize {
        self.size(0) * self.size(1)
    }

    /// Runs the thread `own`, which writes the two slots at `2 * own`.
    fn on_host(
        &self,
        memory: &Memory,
        case: &Case,
        own: usize,
        out: &[Cell<u32>],
    ) -> Result<(), Caught> {
        let ((data, bytes, list), range) =
            (&memory.host, |at: usize| self.start..self.start + self.lengths[at]);
        let slices = (&data[range(0)], &bytes[range(1)], &list[range(2)]);
        let thread = [own % self.size(0), own / self.size(0), own];
        catch(|| out[2 * own].set((case.host)(self.sizes, thread, slices, out)))
    }

    /// What the launch writes, if no thread panics.
    fn output(&self, memory: &Memory, case: &Case) -> Option<Vec<u32>> {
        let out = vec![Cell::new(0); 2 * self.count()];
        (0..self.count()).rev().try_for_each(|own| self.on_host(memory, case, own, &out)).ok()?;
        Some(out.into_iter().map(Cell::into_inner).collect())
    }

    fn with_length(mut self, slice: usize, len: usize) -> Self {
        self.lengths[slice] = len;
        self
    }

    /// Whether it panics, on both sides alike.
    fn compare(
        &self,
        device: &Device,
        memory: &Memory,
        case: &Case,
    ) -> Result<bool, Box<dyn std::error::Error>> {
        let ((data, bytes, list), range) =
            (&memory.device, |at: usize| self.start..self.start + self.lengths[at]);
        let views = (data.slice(range(0)), bytes.slice(range(1)), list.slice(range(2)));
        let grid = Grid::new(<(_, _)>::from(self.blocks), <(_, _)>::from(self.threads));
        let mut out = device.zeros(2 * self.count())?;
        (case.launch)(device, grid, self.sizes, views, &mut out)?;
        let panic =
            match device.synchronize() {
                Err(Error::Panic(panic)) => panic,
                result => {
                    result?;
                    let (found, expected) = (out.to_vec()?, self.output(memory, case));
                    return match expected {
                        Some(expected) if expected == found => Ok(false),
                        _ => Err(format!("the kernel gave {found:x?}, and the host {expected:x?}")
                            .into()),
                    };
                }
            };
        let x = panic.block.x as usize * self.threads[0] + panic.thread.x as usize;
        let own =
            (panic.block.y as usize * self.threads[1] + panic.thread.y as usize) * self.size(0) + x;
        let written = vec![Cell::new(0); 2 * self.count()];
        let expected = self.on_host(memory, case, own, &written).err();
        let line = expected.as_ref().and_then(|it| it.1).map(|_| panic.line);
        let found = (Some((panic.message, line)), out.to_vec()?[2 * own..][..2].to_vec());
        let expected = (expected, written[2 * own..][..2].iter().map(Cell::get).collect());
        if found != expected {
            return Err(format!("thread {own} gave {found:x?}, and the host {expected:x?}").into());
        }
        Ok(true)
    }
}

/// How many launches were compared and how many of those panic, or the first difference.
pub fn check(
    device: &Device,
    memory: &Memory,
    case: &Case,
    rounds: usize,
) -> Result<[usize; 2], String> {
    let (mut random, mut counts) = (Random(case.seed), [0, 0]);
    for _ in 0..rounds {
        let mut launches = vec![Launch::random(&mut random)];
        if launches[0].output(memory, case).is_some() {
            let mut tight = launches[0];
            for slice in 0..3 {
                let passes = |len| tight.with_length(slice, len).output(memory, case).is_some();
                let (mut low, mut high) = (0, if passes(0) { 0 } else { LEN });
                while low + 1 < high {
                    let middle = (low + high) / 2;
                    *(if passes(middle) { &mut high } else { &mut low }) = middle;
                }
                // The other slices stay long, so that this one alone decides.
                launches.push(launches[0].with_length(slice, low));
                launches
                    .extend((high > 1).then(|| launches[0].with_length(slice, random.below(high))));
                tight = tight.with_length(slice, high);
            }
            launches.push(tight);
        }
        for launch in launches {
            let panics = launch
                .compare(device, memory, case)
                .map_err(|why| format!("for {launch:?} {why}"))?;
            counts = [counts[0] + 1, counts[1] + usize::from(panics)];
        }
    }
    Ok(counts)
}
