//! `kernel-array` beside CuPy and NumPy, which it runs with `python3`.
//!
//! | Argument | Effect |
//! |---|---|
//! | A number | The arrays have two to that power of elements, and not 2²⁶ |
//! | `--short=N` | Only the tall and the wide shape, with a short side of `N` and not 4 |
//! | `--numpy-hard` | NumPy takes on its own hard overlap case too, which is slow |
//! | Any other | Only the rows that contain it, such as `pad` or `tall`, or `shares_memory` |

mod data;
mod overlap;
mod report;
mod suite;
mod works;

use data::Data;
use kernel_benches::{Outcome, shapes, short_side};
use kernel_runtime::Device;
use suite::Suite;

kernel_runtime::compile_kernels!();

fn main() -> Outcome {
    let (mut power, mut is_hard, mut filters) = (26, false, Vec::new());
    let (short, arguments) = short_side()?;
    for argument in arguments {
        match argument.parse::<u32>() {
            Ok(number @ 6..=30) => power = number,
            Ok(_) => return Err("the power must be from 6 to 30".into()),
            Err(_) if argument == "--numpy-hard" => is_hard = true,
            Err(_) => filters.push(argument),
        }
    }
    let (device, (len, shapes)) = (Device::auto()?, shapes(power, short));
    let mut suite = Suite::new(&device, filters, len)?;
    let mut data = Data::new(&device, len)?;
    for (name, rows) in shapes {
        data = data.with_rows(rows)?;
        suite.shape = (name, data.m.dim());
        if name == "square" {
            works::arithmetic(&mut suite, &data)?;
            works::sequences(&mut suite, &data);
        }
        works::sums(&mut suite, &data);
        works::products(&mut suite, &data)?;
        works::selections(&mut suite, &data);
        works::masks(&mut suite, &data)?;
        works::functions(&mut suite, &data);
        works::joins(&mut suite, &data);
        works::random(&mut suite, &data);
    }
    drop(data);

    let peers = report::peers(&suite.rows, is_hard).unwrap_or_else(|error| {
        eprintln!("no peers: {error}");
        Default::default()
    });
    report::print(&suite, &peers);
    if device.info().ordinal.is_some() && suite.wants("shares_memory") {
        overlap::run(&device, &peers)?;
    }
    match suite.rows.iter().filter(|row| row.ours.is_err()).count() {
        0 => Ok(()),
        failed => Err(format!("{failed} rows failed").into()),
    }
}
