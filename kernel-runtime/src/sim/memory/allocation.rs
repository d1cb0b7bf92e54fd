//! Simulated memory, and the record of which bytes hold a value.

use bytemuck::allocation::try_zeroed_slice_box;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

/// The bytes that unwritten memory holds, indexed by the address modulo 4.
pub(crate) const POISON: [u8; 4] = 0x7FFA_7FDB_u32.to_le_bytes();

/// One allocation, aligned to 256 at least. It knows which bytes have been written.
pub(crate) struct Memory {
    /// Over-allocated and aligned by hand, as the system zeroes only unaligned allocations lazily.
    #[expect(dead_code, reason = "it owns what `first` points to")]
    bytes: Box<[AtomicU8]>,
    /// An address whose provenance is exposed.
    first: usize,
    len: usize,
    /// A bit for each byte, set if it is written. It is stale while `fully_written` is set.
    written: Box<[AtomicU64]>,
    fully_written: AtomicBool,
}

/// Each word of the bitmap that `bytes` touches, with the bits in it.
#[inline]
fn words(bytes: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let Range { start, end } = bytes;
    let last = if start < end { end.div_ceil(64) } else { 0 };
    (start / 64..last).map(move |word| {
        let (from, to) = (start.saturating_sub(word * 64), (end - word * 64).min(64));
        (word, u64::MAX >> (64 - (to - from)) << from)
    })
}

impl Memory {
    /// `len` zero bytes that count as unwritten, or `None` if the host has no room. It also owns
    /// the bytes up to the next multiple of `align`.
    pub fn new(len: usize, align: usize) -> Option<Self> {
        let align = align.max(256);
        let bytes = try_zeroed_slice_box::<AtomicU8>(
            len.checked_next_multiple_of(align)?.checked_add(align)?,
        )
        .ok()?;
        let first = bytes.as_ptr().expose_provenance().next_multiple_of(align);
        let written = try_zeroed_slice_box(len.div_ceil(64)).ok()?;
        Some(Self { bytes, first, len, written, fully_written: AtomicBool::new(false) })
    }

    /// Bytes that someone else owns, and keeps alive while this is used. They count as written.
    #[cfg(feature = "dlpack")]
    pub fn foreign(first: usize, len: usize) -> Option<Self> {
        let written = try_zeroed_slice_box(len.div_ceil(64)).ok()?;
        Some(Self {
            bytes: Box::default(),
            first,
            len,
            written,
            fully_written: AtomicBool::new(true),
        })
    }

    /// The first byte, which is also the device address. Its provenance is exposed.
    pub fn as_ptr(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.first)
    }

    pub(in crate::sim) fn len(&self) -> usize {
        self.len
    }

    /// Fills it with [`POISON`]. Only the first 256 MiB are filled, so that the rest of a huge
    /// buffer takes no memory until it is used.
    ///
    /// # Safety
    ///
    /// Nothing else may access the memory during the call.
    pub unsafe fn poison(&self) {
        const MOST: usize = 256 << 20;
        // SAFETY: the bytes are this allocation's, and the caller has sole access to them.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.as_ptr(), self.len.min(MOST)) };
        Self::repeat(&POISON, bytes);
    }

    /// Fills `bytes` with `pattern`. It doubles the filled part, which is fast even in a debug
    /// build.
    pub fn repeat(pattern: &[u8], bytes: &mut [u8]) {
        let mut filled = pattern.len().min(bytes.len());
        bytes[..filled].copy_from_slice(&pattern[..filled]);
        while filled < bytes.len() {
            let more = filled.min(bytes.len() - filled);
            bytes.copy_within(..more, filled);
            filled += more;
        }
    }

    /// Notes that the host, a fill or a copy wrote these bytes.
    #[inline]
    pub fn mark_written(&self, bytes: Range<usize>) {
        if self.fully_written.load(Relaxed) {
            return;
        }
        if bytes.len() == self.len {
            return self.fully_written.store(true, Relaxed);
        }
        for (word, bits) in words(bytes) {
            if self.written[word].load(Relaxed) & bits != bits {
                self.written[word].fetch_or(bits, Relaxed);
            }
        }
    }

    #[inline(always)]
    pub(in crate::sim) fn is_fully_written(&self) -> bool {
        self.fully_written.load(Relaxed)
    }

    /// Makes these bytes count as unwritten again.
    pub(in crate::sim) fn mark_unwritten(&self, bytes: Range<usize>) {
        if !bytes.is_empty() && self.fully_written.load(Relaxed) {
            self.written.iter().for_each(|word| word.store(u64::MAX, Relaxed));
            self.fully_written.store(false, Relaxed);
        }
        for (word, bits) in words(bytes) {
            self.written[word].fetch_and(!bits, Relaxed);
        }
    }

    /// Notes a copy of `len` bytes from `source`, which leaves unwritten bytes unwritten.
    pub fn mark_copied(&self, at: usize, source: &Memory, from: usize, len: usize) {
        // The gaps are found first, since the source may be this memory.
        let unwritten_runs = source.unwritten_runs(from..from + len);
        self.mark_written(at..at + len);
        unwritten_runs
            .into_iter()
            .for_each(|gap| self.mark_unwritten(gap.start - from + at..gap.end - from + at));
    }

    /// The runs of unwritten bytes among these.
    pub(in crate::sim) fn unwritten_runs(
        &self,
        Range { start: mut next, end }: Range<usize>,
    ) -> Vec<Range<usize>> {
        let gap = || {
            let start = self.first_unwritten(next..end)?;
            next = self.first(start..end, 0).unwrap_or(end);
            Some(start..next)
        };
        std::iter::from_fn(gap).collect()
    }

    /// The runs of written bytes among these.
    pub(in crate::sim) fn written_runs(&self, bytes: Range<usize>) -> Vec<Range<usize>> {
        let (unwritten_runs, mut next) = (self.unwritten_runs(bytes.clone()), bytes.start);
        let ends = unwritten_runs.into_iter().chain(std::iter::once(bytes.end..bytes.end));
        ends.map(|gap| std::mem::replace(&mut next, gap.end)..gap.start)
            .filter(|it| !it.is_empty())
            .collect()
    }

    /// The offset of the first byte in `bytes` that nothing wrote.
    #[inline]
    pub fn first_unwritten(&self, bytes: Range<usize>) -> Option<usize> {
        if self.fully_written.load(Relaxed) { None } else { self.first(bytes, u64::MAX) }
    }

    /// The first byte whose bit in the bitmap differs from the bits of `usual`.
    fn first(&self, bytes: Range<usize>, usual: u64) -> Option<usize> {
        words(bytes).find_map(|(word, bits)| {
            let odd = (self.written[word].load(Relaxed) ^ usual) & bits;
            (odd != 0).then(|| word * 64 + odd.trailing_zeros() as usize)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_carries_its_gaps() {
        let (source, target) = (Memory::new(300, 1).unwrap(), Memory::new(400, 4096).unwrap());
        assert_eq!(target.as_ptr().addr() % 4096, 0);
        source.mark_written(0..70);
        source.mark_written(131..300);
        target.mark_written(0..400);
        target.mark_copied(10, &source, 5, 290);
        let unwritten = (0..400).filter(|&at| target.first_unwritten(at..at + 1).is_some());
        assert_eq!(unwritten.collect::<Vec<_>>(), (75..136).collect::<Vec<_>>());
        assert_eq!(target.first_unwritten(80..80), None);
    }

    #[test]
    fn an_impossible_size_is_refused() {
        assert!(Memory::new(usize::MAX - 8, 1).is_none());
        assert!(Memory::new(1 << 60, 1).is_none());
    }
}
