//! Numbers the sites of accesses. A site is a source location and a kind of access.

use super::access::AccessKind;
use super::shadow::SITES;
use crate::sim::violation::{Outcome, SourceLocation, Violation, ViolationKind};
use std::collections::HashMap;

/// The sites seen so far. A site's number is its index in `all`.
pub struct Sites {
    pub all: Vec<(SourceLocation, AccessKind)>,
    numbers: HashMap<(SourceLocation, AccessKind), u16>,
    /// A cache keyed by the location's address, so that most accesses need not hash a file's name.
    recent: [Option<(SourceLocation, AccessKind, u16)>; 256],
}

impl Default for Sites {
    fn default() -> Self {
        Self { all: Vec::new(), numbers: HashMap::new(), recent: [None; 256] }
    }
}

impl Sites {
    #[inline]
    pub fn number(&mut self, at: SourceLocation, kind: AccessKind) -> Outcome<usize> {
        let index = (std::ptr::from_ref(at).addr() / 8 + kind as usize * 37) % 256;
        match self.recent[index] {
            Some((cached, same, number)) if std::ptr::eq(cached, at) && same == kind => {
                Ok(number.into())
            }
            _ => self.look_up(at, kind, index),
        }
    }

    #[cold]
    fn look_up(&mut self, at: SourceLocation, kind: AccessKind, index: usize) -> Outcome<usize> {
        let number = *self.numbers.entry((at, kind)).or_insert_with(|| {
            self.all.push((at, kind));
            self.all.len() as u16 - 1
        });
        if self.all.len() > SITES {
            let advice =
                format!("a checked kernel must access slots from at most {SITES} source locations");
            return Err(Violation::new(ViolationKind::Capacity, [], advice));
        }
        self.recent[index] = Some((at, kind, number));
        Ok(number.into())
    }
}
