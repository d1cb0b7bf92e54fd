//! Splits clicks into visits: a sort by a key of your own, a selection and a reduction.

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Zeroable;
use csv::StringRecord;
use kernel_algorithms::{Key, Order, map_reduce, select, sort_into};
use kernel_examples::{seconds, sized};
use kernel_runtime::prelude::*;
use rand::RngExt;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// Groups each user's clicks into visits, which end at a long pause
#[derive(clap::Args)]
struct Args {
    /// A CSV file in any order, whose first line names a column like `time` and one like `user`.
    /// Times are Unix seconds, or like 2025-03-01T09:30:00Z [default: random clicks]
    file: Option<PathBuf>,
    /// The title of the column that tells users apart
    #[arg(long, requires = "file")]
    user: Option<String>,
    /// Take all the clicks as one user's
    #[arg(long, requires = "file", conflicts_with = "user")]
    one_user: bool,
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
        Some(path) => read(path, &args).with_context(|| path.display().to_string())?,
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

/// A title without its case, spaces and punctuation.
fn plain(title: &str) -> String {
    title.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

/// The column that has one of these plain titles.
fn column(header: &[String], titles: &[&str]) -> Result<Option<usize>> {
    let mut found = (0..header.len()).filter(|&at| titles.contains(&&*plain(&header[at])));
    match (found.next(), found.next()) {
        (Some(a), Some(b)) => bail!("{:?} and {:?} could be the same column", header[a], header[b]),
        (only, _) => Ok(only),
    }
}

/// The titles, the column of times, and the rows that are not blank. The separator is the one that
/// gives such a column.
fn open(
    bytes: &[u8],
) -> Result<(Vec<String>, usize, impl Iterator<Item = csv::Result<StringRecord>>)> {
    for separator in *b",;\t|" {
        let mut format = csv::ReaderBuilder::new();
        format.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
        let mut rows = format
            .from_reader(bytes)
            .into_records()
            .filter(|row| !row.as_ref().is_ok_and(|row| row.iter().all(str::is_empty)));
        let header = Vec::from_iter(rows.next().transpose()?.iter().flatten().map(String::from));
        // With the wrong separator, a title is the whole line.
        let is_split =
            !header.iter().any(|title| header.len() == 1 && title.contains([',', ';', '\t', '|']));
        for titles in [&["time"][..], &["timestamp", "datetime"]] {
            if let Some(time) = column(&header, titles)?.filter(|_| is_split) {
                return Ok((header, time, rows));
            }
        }
    }
    bail!("the first line names no `time` column")
}

fn user_column(header: &[String], args: &Args) -> Result<Option<usize>> {
    const OPTIONS: &str = "name the users' column with `--user`, or pass `--one-user`";
    if let Some(title) = &args.user {
        let found = column(header, &[&plain(title)])?;
        return found.map(Some).with_context(|| format!("{title:?} is none of {header:?}"));
    } else if args.one_user || header.iter().filter(|title| !title.is_empty()).count() == 1 {
        return Ok(None);
    }
    for titles in [&["user"][..], &["userid", "uid", "username", "visitor", "visitorid"]] {
        if let Some(user) = column(header, titles).context(OPTIONS)? {
            return Ok(Some(user));
        }
    }
    bail!("none of {header:?} is a `user` column; {OPTIONS}")
}

/// The clicks, and the users' names by number.
fn read(path: &Path, args: &Args) -> Result<(Vec<Click>, Vec<String>)> {
    let bytes = std::fs::read(path)?;
    let (header, time, rows) = open(&bytes)?;
    let user = user_column(&header, args)?;

    let (mut clicks, mut names, mut numbers) = (Vec::new(), Vec::new(), HashMap::new());
    for row in rows {
        let (row, number) = (row?, clicks.len() + 1);
        let (fields, titles) = (row.len(), header.len());
        let fits =
            row.iter().skip(titles).all(str::is_empty) && fields > time.max(user.unwrap_or(0));
        ensure!(fits, "row {number} has {fields} fields, and the first line has {titles}");
        let (name, text) = (user.map_or("", |user| &row[user]), &row[time]);
        ensure!(user.is_none() || !name.is_empty(), "row {number} names no user");
        let date = || u32::try_from(text.parse::<jiff::Timestamp>().ok()?.as_second()).ok();
        let Some(time) = text.parse().ok().or_else(date) else {
            bail!(
                "row {number}: {text:?} is not Unix seconds or a time with a zone, in 1970 to 2105"
            );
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
