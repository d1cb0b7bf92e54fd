//! Runs the peers, and prints the tables.

use crate::suite::{Group, Row, Suite};
use kernel_benches::{Outcome, geometric_mean, run_python, seconds_by_name};
use std::collections::HashMap;

/// The peers' seconds, by the argument that asked for each.
pub type Times = HashMap<String, f64>;

fn argument(Row { work, shape: (_, (rows, columns)), .. }: &Row) -> String {
    format!("{rows} {columns} {work}")
}

pub fn peers(rows: &[Row], is_hard: bool) -> Outcome<Times> {
    let arguments =
        is_hard.then(|| "--numpy-hard".into()).into_iter().chain(rows.iter().map(argument));
    let source = include_str!("../../../array_peers.py");
    seconds_by_name(&run_python(source, arguments, "CuPy and NumPy")?)
}

pub fn print(suite: &Suite<'_>, peers: &Times) {
    let (rate, len) = (8.0 * suite.len as f64 / suite.copy / 1e9, suite.len);
    println!("{}: a copy of {len} `f32` moves {rate:.0} GB/s.", suite.device);
    println!("Each cell has our µs, CuPy's, their ratio, and our share of the copy's rate.");
    for (group, target) in [
        (Group::Arithmetic, "0.67 for saxpy, and 0.50 for `m + m.T`"),
        (Group::Sums, "1.00 for `m.sum(1)` and `m.sum()`"),
        (Group::Products, "1.10 for each"),
        (Group::Everyday, "0.80 as a geometric mean, and 1.10 for each"),
    ] {
        let rows: Vec<_> = suite.rows.iter().filter(|row| row.group == group).collect();
        if !rows.is_empty() {
            table(&rows, suite.copy, peers, target);
        }
    }
}

fn table(rows: &[&Row], copy: f64, peers: &Times, target: &str) {
    let (mut works, mut shapes, mut ratios) = (Vec::new(), Vec::new(), Vec::new());
    for row in rows {
        works.extend((!works.contains(&&row.work)).then_some(&row.work));
        shapes.extend((!shapes.contains(&row.shape)).then_some(row.shape));
    }
    let heads: String =
        shapes.iter().map(|(name, dim)| format!(" {name}, {}×{} |", dim.0, dim.1)).collect();
    println!("\n| Work |{heads}\n|---|{}", "---|".repeat(shapes.len()));
    let mut cell = |row: &Row| match (&row.ours, peers.get(&argument(row))) {
        (Err(error), _) => format!("failed: {error}"),
        (Ok(ours), None) => format!("{:.1}, no peer", ours * 1e6),
        (Ok(ours), Some(peer)) => {
            let (ratio, share) = (ours / peer, 50.0 * row.passes * copy / ours);
            ratios.push((ratio, format!("`{}`, {}", row.work, row.shape.0)));
            format!("{:.1} / {:.1} = {ratio:.2}, {share:.0}%", ours * 1e6, peer * 1e6)
        }
    };
    for work in works {
        let find = |shape| rows.iter().find(|row| &row.work == work && row.shape == shape);
        let cells: Vec<_> = shapes
            .iter()
            .map(|&shape| find(shape).map_or(String::new(), |row| cell(row)))
            .collect();
        println!("| `{work}` | {} |", cells.join(" | "));
    }
    if let Some((worst, name)) = ratios.iter().max_by(|a, b| a.0.total_cmp(&b.0)) {
        let mean = geometric_mean(&Vec::from_iter(ratios.iter().map(|it| it.0)));
        let count = format!("{} of {} cells", ratios.len(), rows.len());
        println!(
            "\nOver {count}, the geometric mean is {mean:.2} and the worst is {worst:.2}: {name}."
        );
        println!("The target is at most {target}.");
    }
}
