//! The shapes of the matrices that are compared with CuPy's.

use crate::Outcome;

/// The `N` of any argument `--short=N`, and the other arguments.
pub fn short_side() -> Outcome<(Option<usize>, Vec<String>)> {
    let (mut short, mut others) = (None, Vec::new());
    for argument in std::env::args().skip(1) {
        match argument.strip_prefix("--short=").map(str::parse) {
            None => others.push(argument),
            Some(Ok(side @ 2..)) => short = Some(side),
            Some(_) => return Err(format!("{argument} must have a whole number from 2 on").into()),
        }
    }
    Ok((short, others))
}

/// About `2^bits` elements, and the name and the rows of each shape for them.
pub fn shapes(bits: u32, short: Option<usize>) -> (usize, Vec<(&'static str, usize)>) {
    let side = short.unwrap_or(4);
    let long = (1_usize << bits).div_ceil(side);
    let square = short.is_none().then_some(("square", 1 << (bits / 2)));
    (
        long * side,
        [Some(("tall", long)), square, Some(("wide", side))].into_iter().flatten().collect(),
    )
}
