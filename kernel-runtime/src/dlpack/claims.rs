//! Keeps two imports of the same bytes from being used as if they were apart.
//!
//! Each import is an allocation of its own, so neither the borrow checker nor the order of streams
//! would see that they overlap. Any number may read; one that writes must be alone.

use crate::base::lock;
use crate::error::{Error, Result};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

struct Claims {
    /// The end and whether it is exclusive, by start and serial number. Addresses are unique across
    /// the host and all GPUs.
    live: BTreeMap<(u64, u64), (u64, bool)>,
    /// No live claim is longer.
    longest: u64,
    serial: u64,
}

static CLAIMS: Mutex<Claims> = Mutex::new(Claims { live: BTreeMap::new(), longest: 0, serial: 0 });

impl Claims {
    /// Whether each claim that overlaps `bytes` is exclusive.
    fn over(&self, bytes: &Range<u64>) -> impl Iterator<Item = bool> {
        let near = self.live.range((bytes.start.saturating_sub(self.longest), 0)..(bytes.end, 0));
        near.filter(|(_, (end, _))| *end > bytes.start).map(|(_, &(_, exclusive))| exclusive)
    }
}

pub(super) struct Claim {
    bytes: Range<u64>,
    serial: u64,
}

fn overlap(which: &str) -> Error {
    Error::Invalid(format!(
        "the tensor's memory overlaps that of another imported tensor, and {which} is written; \
         copy one of them, or import their common base once"
    ))
}

impl Claim {
    /// `bytes` is not empty.
    pub fn new(bytes: Range<u64>) -> Result<Self> {
        let mut claims = lock(&CLAIMS);
        if claims.over(&bytes).any(|exclusive| exclusive) {
            return Err(overlap("that one"));
        }
        let longest = if claims.live.is_empty() { 0 } else { claims.longest };
        (claims.longest, claims.serial) = (longest.max(bytes.end - bytes.start), claims.serial + 1);
        let serial = claims.serial;
        claims.live.insert((bytes.start, serial), (bytes.end, false));
        Ok(Self { bytes, serial })
    }

    pub fn make_exclusive(&self) -> Result<()> {
        let mut claims = lock(&CLAIMS);
        if claims.over(&self.bytes).nth(1).is_some() {
            return Err(overlap("this one"));
        }
        claims.live.insert((self.bytes.start, self.serial), (self.bytes.end, true));
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        lock(&CLAIMS).live.remove(&(self.bytes.start, self.serial));
    }
}
