//! A profile as a table.

use super::{Profile, Row};
use std::fmt;

/// The name comes last, since a generic kernel's can be long.
const HEADINGS: [&str; 10] =
    ["Share", "Time", "Count", "Mean", "GB/s", "Block", "Shared", "Registers", "Occupancy", "Name"];

type Line = [String; HEADINGS.len()];

fn line(row: &Row) -> Line {
    fn cell(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let kernel = row.kernel.as_ref();
    let has_rate = row.bytes > 0 && !row.time.is_zero();
    let mut name = String::new();
    for c in row.name.chars() {
        if c.is_control() { name.extend(c.escape_default()) } else { name.push(c) }
    }
    if kernel.is_some_and(|kernel| kernel.is_checked) {
        name.push_str(" (checked)");
    }
    [
        format!("{:.1}%", 100.0 * row.share),
        format!("{:.1?}", row.time),
        row.count.to_string(),
        format!("{:.1?}", row.mean()),
        cell(has_rate.then(|| format!("{:.1}", row.bytes as f64 / row.time.as_nanos() as f64))),
        cell(kernel.map(|kernel| kernel.threads)),
        cell(kernel.map(|kernel| kernel.shared_memory).filter(|&bytes| bytes > 0)),
        cell(kernel.and_then(|kernel| kernel.registers)),
        cell(kernel.map(|kernel| format!("{:.0}%", 100.0 * kernel.occupancy.fraction))),
        name,
    ]
}

/// The total, a table of the rows, and then the ranges. A column with nothing in it is left out.
impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rows().is_empty() {
            return write!(f, "No work on {}", self.device);
        }
        let lines = Vec::from_iter(self.rows().iter().chain(self.ranges()).map(line));
        let width = |column: usize| {
            let widest = lines.iter().map(|line| line[column].chars().count()).max();
            widest.filter(|&width| width > 0).map(|width| width.max(HEADINGS[column].len()))
        };
        let widths = Vec::from_iter((0..HEADINGS.len()).map(width));
        let write_line = |f: &mut fmt::Formatter<'_>, [cells @ .., name]: &Line| {
            writeln!(f)?;
            for (cell, width) in cells.iter().zip(&widths) {
                width.iter().try_for_each(|&width| write!(f, "{cell:>width$}  "))?;
            }
            f.write_str(name)
        };
        write!(f, "{:.1?} of work on {}", self.total(), self.device)?;
        write_line(f, &HEADINGS.map(String::from))?;
        let (rows, ranges) = lines.split_at(self.rows().len());
        rows.iter().try_for_each(|line| write_line(f, line))?;
        if !ranges.is_empty() {
            f.write_str("\nOf that, in ranges:")?;
        }
        ranges.iter().try_for_each(|line| write_line(f, line))
    }
}
