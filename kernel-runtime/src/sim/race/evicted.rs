//! The accesses that were evicted from the shadow memory.
//!
//! They go into a log, in which one thread's accesses to neighbouring bytes share an entry. Most
//! kernels never read the log, and most entries are outdated by the next barrier. So it is indexed
//! by address only when an access needs it.

use super::access::AccessKind;
use super::shadow::{LINE, Stamp};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// One thread's accesses to one 64-byte line of memory, from one site and at one time.
#[derive(Clone, Copy)]
pub struct Entry {
    /// Its byte mask is empty: see `bytes`.
    pub stamp: Stamp,
    /// A bit for each byte of the line.
    bytes: u64,
    line: u32,
    kind: AccessKind,
    /// An access by the same block replaced it, with no barrier between them.
    pub has_replacement: bool,
}

#[derive(Default)]
pub struct Evicted {
    log: Vec<Entry>,
    /// A hash table of indices in `log`, at which the next access may find its entry.
    hints: [u32; 32],
    /// The entries that a scan has moved out of the log.
    by_line: BTreeMap<(u32, AccessKind), Vec<Entry>>,
    /// A superset of the entries' kinds.
    kinds: Vec<AccessKind>,
    /// How many entries may be added before the next sweep.
    until_sweep: usize,
}

/// What [`Evicted::scan`] is to do with the bytes of an entry.
pub enum Verdict {
    Keep,
    Forget,
}

fn bytes_in_line(word: usize, bytes: u8) -> u64 {
    u64::from(bytes) << (word % LINE * 4)
}

impl Evicted {
    pub fn clear(&mut self) {
        self.log.clear();
        self.by_line.clear();
        self.kinds.clear();
    }

    /// Logs an access. Returns true if it is time to [`sweep`](Self::sweep).
    #[inline(always)]
    #[must_use]
    pub fn push(
        &mut self,
        word: usize,
        stamp: Stamp,
        kind: AccessKind,
        has_replacement: bool,
    ) -> bool {
        let (line, bytes) = ((word / LINE) as u32, bytes_in_line(word, stamp.bytes()));
        let (stamp, hint) =
            (stamp.with_bytes(0), &mut self.hints[(word / LINE + stamp.site() * 5) % 32]);
        if let Some(entry) = self.log.get_mut(*hint as usize)
            && (entry.line, entry.stamp, entry.has_replacement) == (line, stamp, has_replacement)
        {
            entry.bytes |= bytes;
            return false;
        }
        *hint = self.log.len() as u32;
        self.log.push(Entry { stamp, bytes, line, kind, has_replacement });
        if !self.kinds.contains(&kind) {
            self.kinds.push(kind);
        }
        self.until_sweep = self.until_sweep.saturating_sub(1);
        self.until_sweep == 0
    }

    /// Drops the entries that are outdated. If very many are left, it also merges those that repeat
    /// each other. `block_at` tells which block was running at a time.
    #[cold]
    pub fn sweep(&mut self, is_outdated: impl Fn(&Entry) -> bool, block_at: impl Fn(u32) -> u64) {
        self.log.extend(std::mem::take(&mut self.by_line).into_values().flatten());
        self.log.retain(|entry| !is_outdated(entry));
        if self.log.len() > 1 << 18 {
            let who =
                |it: &Entry| (it.line, it.stamp.site(), it.stamp.thread(), it.has_replacement);
            self.log.sort_unstable_by_key(|it| (who(it), Reverse(it.stamp.time())));
            self.log.dedup_by(|earlier, later| {
                let [then, now] = [&earlier, &later].map(|it| it.stamp.time());
                if who(earlier) == who(later) && block_at(then) == block_at(now) {
                    later.bytes |= if then == now { earlier.bytes } else { 0 };
                    earlier.bytes &= !later.bytes;
                }
                earlier.bytes == 0
            });
        }
        self.until_sweep = self.log.len().max(1024);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    /// Calls `judge` on each access to these bytes of a word whose kind `matters`.
    pub fn scan<E>(
        &mut self,
        (word, bytes): (usize, u8),
        matters: impl Fn(AccessKind) -> bool,
        is_outdated: impl Fn(&Entry) -> bool,
        mut judge: impl FnMut(Stamp, AccessKind) -> Result<Verdict, E>,
    ) -> Result<(), E> {
        if !self.kinds.iter().any(|&kind| matters(kind)) {
            return Ok(());
        }
        for entry in self.log.drain(..).filter(|entry| !is_outdated(entry)) {
            self.by_line.entry((entry.line, entry.kind)).or_default().push(entry);
        }
        let (line, wanted) = ((word / LINE) as u32, bytes_in_line(word, bytes));
        for key in self.kinds.iter().filter(|&&kind| matters(kind)).map(|&kind| (line, kind)) {
            let Some(entries) = self.by_line.get_mut(&key) else { continue };
            for entry in entries.iter_mut().filter(|entry| entry.bytes & wanted != 0) {
                let stamp = entry.stamp.with_bytes((entry.bytes >> (word % LINE * 4)) as u8 & 15);
                if is_outdated(entry) {
                    entry.bytes = 0;
                } else if let Verdict::Forget = judge(stamp, entry.kind)? {
                    entry.bytes &= !wanted;
                }
            }
            entries.retain(|entry| entry.bytes != 0);
            if entries.is_empty() {
                self.by_line.remove(&key);
            }
        }
        if self.by_line.is_empty() {
            self.kinds.clear();
        }
        Ok(())
    }
}
