//! Splits clicks into visits: a sort by a key of your own, a selection and a reduction.

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Zeroable;
use kernel_algorithms::{Key, Order, map_reduce, select, sort_into};
use kernel_examples::{seconds, sized};
use kernel_runtime::prelude::*;
use rand::RngExt;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// Groups each user's clicks into visits, which end at a long pause
#[derive(clap::Args)]
struct Args {
    /// A CSV file in any order, whose first line names a `time` column and perhaps a `user` column.
    /// Times are Unix seconds, or like 2025-03-01T09:30:00Z [default: random clicks]
    file: Option<PathBuf>,
    /// The longest pause within a visit, in seconds
    #[arg(long, default_value_t = 1800)]
    gap: u32,
    /// The number of random clicks
    #[arg(long, conflicts_with = "file", value_parser = clap::value_parser!(u32).range(..=1 << 30))]
    clicks: Option<u32>,
    /// A CSV file to write the visits to
    #[arg(long)]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C, align(8))]
struct Click {
    user: u32,
    time: u32,
}

#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Visit {
    user: u32,
    start: u32,
    seconds: u32,
    clicks: u32,
}

impl Key for Click {
    type Bits = u64;

    fn to_ordered(self) -> u64 {
        u64::from(self.user) << 32 | u64::from(self.time)
    }

    fn from_ordered(bits: u64) -> Self {
        Self { user: (bits >> 32) as u32, time: bits as u32 }
    }
}

impl Visit {
    fn of(clicks: &[Click]) -> Self {
        let (Click { user, time: start }, last) = (clicks[0], clicks[clicks.len() - 1]);
        Self { user, start, seconds: last.time - start, clicks: clicks.len() as u32 }
    }
}

fn same_visit(a: &Click, b: &Click, gap: u32) -> bool {
    a.user == b.user && b.time - a.time <= gap
}

/// Marks a visit's last click with the index after it, and the other clicks with zero.
#[kernel]
fn mark_ends(gap: u32, clicks: &[Click], marks: &mut Exclusive<u32>) {
    for (i, mark) in marks.iter_mut() {
        let goes_on = clicks.get(i + 1).is_some_and(|next| same_visit(&clicks[i], next, gap));
        *mark = if goes_on { 0 } else { i as u32 + 1 };
    }
}

#[kernel]
fn describe(clicks: &[Click], ends: &[u32], visits: &mut Exclusive<Visit>) {
    for (i, visit) in visits.iter_mut() {
        let start = if i == 0 { 0 } else { ends[i - 1] };
        *visit = Visit::of(&clicks[start as usize..ends[i] as usize]);
    }
}

fn run(device: &Device, args: Args) -> Result<()> {
    let (mut clicks, users) = match &args.file {
        Some(path) => read(path).with_context(|| path.display().to_string())?,
        None => invent(args.clicks.unwrap_or(sized(device, 200_000, 20_000_000))),
    };
    let (input, len) = (device.upload(&clicks)?, clicks.len());
    let (mut sorted, mut visits) = (device.uninit(len)?, device.uninit(0)?);
    let (mut marks, mut ends) = (device.uninit(len)?, device.uninit(len)?);
    let time = seconds(device, || {
        sort_into(device, &input, &mut sorted, Order::Ascending)?;
        device.launch(len, mark_ends(args.gap, &sorted, &mut marks))?;
        let count = select(device, &marks, &mut ends, |mark| mark != 0)?;
        visits = device.uninit(count)?;
        device.launch(count, describe(&sorted, &ends.slice(..count), &mut visits))
    })?;
    let spent = map_reduce(device, &visits, |visit| u64::from(visit.seconds), 0, |a, b| a + b)?;
    let visits = visits.to_vec()?;
    let (count, mean) = (visits.len(), spent as f64 / visits.len().max(1) as f64);
    println!("split {len} clicks in {:.3} ms on {device}", time * 1e3);
    println!("visits: {count}, users: {}, mean length: {mean:.1} s", users.len());

    clicks.sort_unstable();
    let wanted = clicks.chunk_by(|a, b| same_visit(a, b, args.gap)).map(Visit::of);
    ensure!(wanted.eq(visits.iter().copied()), "the CPU finds other visits");
    ensure!(spent == visits.iter().map(|v| u64::from(v.seconds)).sum(), "the total time is wrong");
    println!("checked: the CPU finds the same visits");

    let Some(path) = args.output else { return Ok(()) };
    write(&path, &visits, &users).with_context(|| path.display().to_string())
}

/// The clicks, and the users' names by number.
fn read(path: &Path) -> Result<(Vec<Click>, Vec<String>)> {
    let mut file = csv::ReaderBuilder::new().trim(csv::Trim::All).from_path(path)?;
    let header = file.headers()?;
    let column = |name| header.iter().position(|title| title.eq_ignore_ascii_case(name));
    let (user, time) = (column("user"), column("time").or(column("timestamp")));
    let time = time.context("the first line names no `time` column")?;

    let (mut clicks, mut names, mut numbers) = (Vec::new(), Vec::new(), HashMap::new());
    for row in file.records() {
        let row = row?;
        let (name, text) = (user.map_or("", |user| &row[user]), &row[time]);
        let date = || u32::try_from(text.parse::<jiff::Timestamp>().ok()?.as_second()).ok();
        let Some(time) = text.parse().ok().or_else(date) else {
            let row = clicks.len() + 1;
            bail!("row {row}: {text:?} is not Unix seconds or a time with a zone, in 1970 to 2105");
        };
        let user = *numbers.entry(name.to_owned()).or_insert_with(|| {
            names.push(name.to_owned());
            names.len() as u32 - 1
        });
        ensure!(clicks.len() < u32::MAX as usize, "there are more than {} clicks", u32::MAX);
        clicks.push(Click { user, time });
    }
    Ok((clicks, names))
}

/// A day of clicks, about a hundred for each user.
fn invent(count: u32) -> (Vec<Click>, Vec<String>) {
    let (users, mut rng) = (count.div_ceil(100), kernel_algorithms::random::Philox::new(1, 0));
    let click = |_| Click {
        user: rng.random_range(0..users),
        time: 1_740_787_200 + rng.random_range(0..86_400),
    };
    ((0..count).map(click).collect(), (0..users).map(|user| user.to_string()).collect())
}

fn write(path: &Path, visits: &[Visit], users: &[String]) -> Result<()> {
    let mut file = csv::Writer::from_path(path)?;
    file.write_record(["user", "start", "seconds", "clicks"])?;
    for visit in visits {
        file.write_field(&users[visit.user as usize])?;
        file.write_record([visit.start, visit.seconds, visit.clicks].map(|n| n.to_string()))?;
    }
    Ok(file.flush()?)
}

fn main() -> std::process::ExitCode {
    kernel_examples::main(run)
}
