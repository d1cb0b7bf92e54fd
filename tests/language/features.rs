//! Parts of the language that need more of a GPU than arithmetic.

use crate::agrees;
use kernel_tests::on_both;
use std::cell::Cell;
use std::fmt::Write;

fn ackermann(m: u64, n: u64) -> u64 {
    match (m, n) {
        (0, _) => n + 1,
        (_, 0) => ackermann(m - 1, 1),
        _ => ackermann(m - 1, ackermann(m, n - 1)),
    }
}

trait Animal {
    fn legs(&self) -> u64;
}

struct Bird;
struct Centipede(u64);

impl Animal for Bird {
    fn legs(&self) -> u64 {
        2
    }
}

impl Animal for Centipede {
    fn legs(&self) -> u64 {
        self.0 * 2
    }
}

#[inline(never)]
fn count_legs(animals: &[&dyn Animal]) -> u64 {
    animals.iter().map(|animal| animal.legs()).sum()
}

static OPERATIONS: [fn(u64) -> u64; 3] = [u64::swap_bytes, |x| x / 3, u64::isqrt];

struct Noisy<'a>(&'a Cell<u64>, u64);

impl Drop for Noisy<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() * 10 + self.1);
    }
}

fn parse_pair(text: &str) -> Result<u64, std::num::ParseIntError> {
    let (a, b) = text.split_once(',').unwrap_or((text, "x"));
    Ok(a.trim().parse::<u64>()? * b.parse::<u64>()?)
}

struct Bytes([u8; 32], usize);

impl Write for Bytes {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        let end = self.1 + text.len();
        self.0.get_mut(self.1..end).ok_or(std::fmt::Error)?.copy_from_slice(text.as_bytes());
        self.1 = end;
        Ok(())
    }
}

on_both! {
    fn recursion(device) {
        agrees(device, |x| ackermann(x % 3, x >> 61))?;
    }

    fn trait_objects(device) {
        agrees(device, |x| {
            let animals: [&dyn Animal; 3] = [&Bird, &Centipede(x % 100), &Bird];
            count_legs(&animals[x as usize % 3..])
        })?;
    }

    fn function_pointers(device) {
        agrees(device, |x| {
            let local: fn(u64) -> u64 = if x & 8 == 0 { |x| x ^ 1 } else { u64::reverse_bits };
            OPERATIONS[x as usize % 3](std::hint::black_box(local)(x))
        })?;
    }

    fn destructors_run_in_order(device) {
        agrees(device, |x| {
            let log = Cell::new(0);
            {
                let (first, _second) = (Noisy(&log, 1), Noisy(&log, 2));
                if x % 2 == 0 {
                    drop(first);
                }
                let _third = (x % 3 == 0).then(|| Noisy(&log, 3));
            }
            log.get()
        })?;
    }

    fn errors_propagate(device) {
        agrees(device, |x| {
            let texts = [" 12,34", "7", "1,-2", "99999,99999", ""];
            parse_pair(texts[x as usize % 5]).unwrap_or_else(|error| *error.kind() as u64)
        })?;
    }

    fn formatting_into_a_buffer_runs_on_the_device(device) {
        agrees(device, |x| {
            let mut bytes = Bytes([0; 32], 0);
            let fits = write!(bytes, "{:>6x}|{}", x as u16, x as i64 >> (x % 64));
            bytes.0[31] = fits.is_ok().into();
            bytes.0
        })?;
    }
}
