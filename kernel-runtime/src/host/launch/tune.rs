//! Picking the fastest of several ways to launch, by timing them.

use crate::base::lock;
use crate::error::{Error, Result};
use crate::host::Stream;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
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
#[doc(alias = "autotune")]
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
    ///
    /// # Errors
    ///
    /// If the file can't be read, or has a line that is not a result.
    pub fn with_file(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            bytes => bytes.map_err(|error| unusable(&path, error))?,
        };
        let mut best = BTreeMap::new();
        for (number, line) in (1..).zip(String::from_utf8_lossy(&bytes).lines()) {
            let results = results_in(line.trim_start_matches('\u{feff}').trim());
            best.extend(
                results.ok_or_else(|| unusable(&path, format!("line {number} is not a result")))?,
            );
        }
        Ok(Self { best: Mutex::new(best), file: Some(path) })
    }

    /// The candidate for which the work that `queue` puts on `stream` is fastest.
    ///
    /// The first call for a device, `label` and list of candidates runs `queue` many times for
    /// each, so that work must bear repeating. Later calls run nothing. Put into the label whatever
    /// else changes the answer, such as the size of the problem.
    ///
    /// A candidate that the device can't launch is passed over.
    ///
    /// # Errors
    ///
    /// Any other error of `queue` or of its kernels, or an error if no candidate can run or the
    /// file can't be written.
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
            append(path, &format!("{index} {key}\n")).map_err(|error| unusable(path, error))?;
        }
        lock(&self.best).insert(key, index);
        Ok(&candidates[index])
    }
}

/// The results on a line, each like `2 ("GPU", 90, 132, "label", "[1, 2, 3]")`. There may be several,
/// if a newline was lost. One that was cut short is left out. `None` if the line is something else.
fn results_in(mut line: &str) -> Option<Vec<(String, usize)>> {
    let mut results = Vec::new();
    while !line.is_empty() {
        let (index, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let (index, rest) = (index.parse().ok()?, rest.trim_start());
        if !rest.starts_with("(\"") {
            return matches!(rest, "" | "(").then_some(results);
        }
        let (mut is_quoted, mut is_escaped) = (false, false);
        let Some(end) = rest.bytes().position(|byte| {
            is_quoted ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            byte == b')' && !is_quoted
        }) else {
            break;
        };
        results.push((rest[..=end].to_owned(), index));
        line = rest[end + 1..].trim_start();
        // A cut result with another behind it has its quotes out of step, and can end anywhere.
        if !rest[..=end].ends_with("]\")") {
            results.pop();
            break;
        }
    }
    Some(results)
}

/// Adds `line` on a line of its own. It is one write, so that those of several processes stay whole.
fn append(path: &Path, line: &str) -> std::io::Result<()> {
    let mut file = std::fs::File::options().create(true).read(true).append(true).open(path)?;
    let mut last = [b'\n'];
    if file.metadata()?.len() > 0 {
        file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last))?;
    }
    file.write_all([if last == [b'\n'] { "" } else { "\n" }, line].concat().as_bytes())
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
    stream.live_queue_for("tune")?;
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
