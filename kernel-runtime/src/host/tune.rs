//! Picking the fastest of several ways to launch, by timing them.

use super::{Error, Result, Stream, lock};
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

/// Each candidate is timed this often, in turn with the others, and its best time counts.
const ROUNDS: usize = 5;

/// Short work is repeated to about this length, so that it outweighs the cost of timing.
const BATCH: Duration = Duration::from_micros(200);
const MAX_REPEATS: u32 = 32;

/// Times candidates, such as block sizes or const-generic variants of a kernel, and remembers the
/// best for each model of GPU.
#[derive(Debug, Default)]
pub struct Tuner {
    /// The index of the best candidate, by the device, the label and the candidates.
    best: Mutex<BTreeMap<String, usize>>,
    file: Option<PathBuf>,
}

impl Tuner {
    /// A tuner that remembers for as long as it lives. It can be a `static`.
    pub const fn new() -> Self {
        Self { best: Mutex::new(BTreeMap::new()), file: None }
    }

    /// A tuner that also keeps its results in a text file, which it creates when it has one.
    /// Processes can share the file.
    pub fn with_file(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.map_err(|error| unusable(&path, error))?,
        };
        let lines = text.lines().map(str::trim).enumerate().filter(|(_, line)| !line.is_empty());
        let results = lines.map(|(number, line)| {
            line.split_once(' ')
                .and_then(|(index, key)| Some((key.to_owned(), index.parse().ok()?)))
                .ok_or_else(|| unusable(&path, format!("line {} is not a result", number + 1)))
        });
        Ok(Self { best: Mutex::new(results.collect::<Result<_>>()?), file: Some(path) })
    }

    /// The candidate for which the work that `queue` puts on `stream` is fastest.
    ///
    /// The first call for a device, `label` and list of candidates runs `queue` many times for
    /// each, so that work must bear repeating. Later calls run nothing. Put into the label whatever
    /// else changes the answer, such as the size of the problem.
    ///
    /// A candidate that the device can't launch is passed over. Any other error is returned.
    #[track_caller]
    pub fn best<'a, C: Debug>(
        &self,
        stream: &Stream,
        label: &str,
        candidates: &'a [C],
        mut queue: impl FnMut(&C) -> Result<()>,
    ) -> Result<&'a C> {
        let device = stream.info();
        let names = format!("{candidates:?}");
        let key =
            format!("{:?}", (&device.name, device.arch, device.multiprocessors, label, names));
        if let Some(best) = lock(&self.best).get(&key).and_then(|&index| candidates.get(index)) {
            return Ok(best);
        }
        let index = fastest(stream, candidates.len(), &mut |index| queue(&candidates[index]))?;
        if let Some(path) = &self.file {
            // One write, so that lines from several processes stay whole.
            let file = std::fs::File::options().create(true).append(true).open(path);
            file.and_then(|mut file| file.write_all(format!("{index} {key}\n").as_bytes()))
                .map_err(|error| unusable(path, error))?;
        }
        lock(&self.best).insert(key, index);
        Ok(&candidates[index])
    }
}

fn unusable(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("can't keep tuning results in {}: {why}", path.display()))
}

#[track_caller]
fn fastest(
    stream: &Stream,
    count: usize,
    queue: &mut dyn FnMut(usize) -> Result<()>,
) -> Result<usize> {
    stream.queue_to("tune")?;
    let mut refusal = Error::Invalid("there are no candidates to tune".into());
    let mut timings = Vec::new();
    for index in 0..count {
        // The first run loads the kernel.
        match queue(index) {
            Err(error @ (Error::Launch(_) | Error::Unsupported(_))) => refusal = error,
            Err(error) => return Err(error),
            Ok(()) => {
                let once = stream.time(|| queue(index))?;
                let repeats = (BATCH.div_duration_f64(once) as u32).clamp(1, MAX_REPEATS);
                timings.push((Duration::MAX, index, repeats));
            }
        }
    }
    for _ in 0..ROUNDS {
        for (best, index, repeats) in &mut timings {
            let all = stream.time(|| (0..*repeats).try_for_each(|_| queue(*index)))?;
            *best = (all / *repeats).min(*best);
        }
    }
    timings.into_iter().min().map(|(_, index, _)| index).ok_or(refusal)
}
