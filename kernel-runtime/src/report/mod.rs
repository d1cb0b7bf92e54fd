//! Turns what a GPU wrote about its panics and prints into text.

mod format;
mod panic;

pub use panic::{OutOfBounds, Panic};

use crate::{Dim3, registry};
use kernel_image::contract::abi::{LogEntry, Record};
use kernel_image::{Instance, Location, Site, SiteKind};
use std::backtrace::Backtrace;

/// Only `unsafe` code in a kernel can write over a record or the log.
const DAMAGED: &str = "<a kernel wrote over this message>";

fn site(kernel: u64, site: u32) -> Option<(&'static Instance, &'static Site)> {
    let instance = registry::reported(kernel)?;
    Some((instance, instance.sites.get(site as usize)?))
}

/// Decodes a panic record that the GPU has finished writing.
pub(crate) fn decode_panic(record: &Record) -> Panic {
    let [thread, block] = [record.thread, record.block].map(|[x, y, z]| Dim3::new(x, y, z));
    let Some((instance, site)) = site(record.kernel, record.site) else {
        return Panic::new("?", DAMAGED.into(), Location::default(), thread, block);
    };
    let message = format::message(&site.pieces, &record.payload).unwrap_or(DAMAGED.into());
    Panic::new(&instance.name, message, site.location.clone(), thread, block)
}

/// Prints the entries of a stream's log, then says how many were `dropped`. `log` is the first
/// `min(log_used, log_capacity)` bytes.
pub(crate) fn print_log(mut log: &[u8], dropped: u64) {
    while let Some((header, values)) = next_entry(&mut log) {
        let site = site(header.kernel, header.site).map(|(_, site)| site);
        match site.and_then(|site| Some((site.kind, format::message(&site.pieces, values)?))) {
            Some((SiteKind::Stdout, text)) => print!("{text}"),
            Some((_, text)) => eprint!("{text}"),
            None => eprintln!("{DAMAGED}"),
        }
    }
    if dropped > 0 {
        eprintln!(
            "the GPU's print buffer was full, and {dropped} lines were dropped; \
             set KERNEL_PRINT_BUFFER to a larger size, or wait on the stream more often"
        );
    }
}

fn next_entry<'a>(log: &mut &'a [u8]) -> Option<(LogEntry, &'a [u8])> {
    let bytes = log.get(..size_of::<LogEntry>())?;
    // SAFETY: the bytes are as many as a header's, and any bits are a valid one.
    let header = unsafe { bytes.as_ptr().cast::<LogEntry>().read_unaligned() };
    Some((header, log.split_off(..header.size as usize)?.get(bytes.len()..)?))
}

/// The line that a GPU would report for a simulated panic at `location`, which differs where that
/// is inside the standard library. Call it while the panicking thread's stack is still there.
pub(crate) fn user_location(instance: Option<&Instance>, location: Location) -> Location {
    let sites = instance.iter().flat_map(|instance| &instance.sites);
    // Paths into the standard library have different prefixes in its own code and in inlined copies.
    let std_relative =
        |line: &Location| Some((line.file.rsplit_once("library/")?.1.to_owned(), line.line));
    let has_this_origin = |site: &&Site| {
        site.origin.as_ref().is_some_and(|origin| std_relative(origin) == std_relative(&location))
    };
    let lines: Vec<_> = sites.filter(has_this_origin).map(|site| &site.location).collect();
    match lines[..] {
        _ if !location.is_std() => location,
        [] => location,
        [first, ..] if lines.iter().all(|line| *line == first) => first.clone(),
        _ => {
            // With debug info, the stack tells which of them it was.
            let stack = Backtrace::force_capture().to_string();
            let depth = |line: &Location| {
                let name = line.file.rsplit('/').next().unwrap_or_default();
                stack.find(&format!("/{name}:{}:", line.line))
            };
            let found = lines.into_iter().filter_map(|line| Some((depth(line)?, line)));
            found.min_by_key(|found| found.0).map_or(location, |(_, line)| line.clone())
        }
    }
}
