//! Follows unwritten memory where the checks can't see the accesses: through `&[T]` and `&mut T`.
//!
//! Such memory starts as [`POISON`], which is a NaN of every width. Copies keep it and so does float
//! arithmetic, so an element that holds it after a launch counts as unwritten, and its next use is
//! reported. Besides, the pages of an input that are wholly unwritten fault when they are read.

use super::{Binding, Job, Memory, Violation, ViolationKind, Witness};
use std::ops::Range;

/// By the address modulo 4.
pub(super) const POISON: [u8; 4] = 0x7FFA_7FDB_u32.to_le_bytes();

pub(crate) fn page_size() -> usize {
    // SAFETY: it only reads a constant.
    #[cfg(unix)]
    return unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize };
    #[cfg(not(unix))]
    4096
}

impl Binding {
    pub(super) fn is_partly_unwritten(&self) -> bool {
        self.memory.first_unwritten(self.bytes.clone()).is_some()
    }

    pub(super) fn addresses(&self) -> Range<usize> {
        let first = self.memory.as_ptr().addr();
        first + self.bytes.start..first + self.bytes.end
    }
}

impl Job {
    /// Whether it could read unwritten memory unseen.
    pub fn has_unwritten_input(&self) -> bool {
        self.bindings.iter().any(|it| !it.writable && it.is_partly_unwritten())
    }

    /// The input whose guarded pages include `address`.
    pub(super) fn guarded_input(&self, address: usize) -> Option<&Binding> {
        let holds = |it: &&Binding| {
            let Range { start, end } = it.addresses();
            !it.writable && (start..end.next_multiple_of(page_size())).contains(&address)
        };
        self.bindings.iter().filter(holds).min_by_key(|it| !it.addresses().contains(&address))
    }

    /// The report of `reader`'s fault at such an address.
    pub(super) fn unwritten_input(&self, address: usize, reader: Witness) -> Box<Violation> {
        let (input, declaration) = (self.guarded_input(address), self.kernel.declaration);
        let input = input.expect("the handler found it");
        let advice = format!(
            "the kernel at {}:{} reads it through a slice; write it first, or allocate the buffer \
             with `zeros`",
            declaration.file, declaration.line
        );
        let index = (address - input.addresses().start) / input.element.max(1);
        Violation::new(ViolationKind::Unwritten, [reader], advice).at((input.name.into(), index))
    }
}

/// Makes whole pages fault, or work again.
pub(super) fn guard(_pages: Range<usize>, _faults: bool) -> bool {
    #[cfg(unix)]
    {
        let rights = if _faults { libc::PROT_NONE } else { libc::PROT_READ | libc::PROT_WRITE };
        // SAFETY: an allocation owns its pages, and the launch's handler opens any that is touched.
        unsafe { libc::mprotect(_pages.start as *mut _, _pages.len(), rights) == 0 }
    }
    #[cfg(not(unix))]
    false
}

/// What a launch must look at when it ends.
pub(super) struct Unwritten<'a> {
    /// The bytes of each output in which the pattern would mean that they are unwritten.
    suspects: Vec<(&'a Binding, Vec<Range<usize>>)>,
    guarded: Vec<Range<usize>>,
}

impl<'a> Unwritten<'a> {
    pub fn before(job: &'a Job, checks: bool, is_exclusive: bool) -> Self {
        let (outputs, inputs): (Vec<_>, Vec<_>) = job.bindings.iter().partition(|it| it.writable);
        let mut unwritten = Self { suspects: Vec::new(), guarded: Vec::new() };
        if !checks {
            outputs.iter().for_each(|it| it.memory.mark_written(it.bytes.clone()));
            return unwritten;
        }
        let may_spread = job.has_unwritten_input();
        for &output in &outputs {
            let bytes = output.bytes.clone();
            let suspects =
                if may_spread { vec![bytes] } else { output.memory.unwritten_runs(bytes) };
            unwritten.suspects.push((output, suspects));
        }
        // An optimised kernel may load a value ahead of the test that would have skipped it.
        for input in inputs.into_iter().filter(|_| is_exclusive && cfg!(debug_assertions)) {
            let (own, first, page) = (input.addresses(), input.memory.as_ptr().addr(), page_size());
            if outputs
                .iter()
                .map(|it| it.addresses())
                .any(|it| it.start < own.end && own.start < it.end)
            {
                continue;
            }
            for Range { start, mut end } in input.memory.unwritten_runs(input.bytes.clone()) {
                if end == input.memory.len() {
                    end = end.next_multiple_of(page);
                }
                let pages = first + start.next_multiple_of(page)..first + end / page * page;
                if !pages.is_empty() && guard(pages.clone(), true) {
                    unwritten.guarded.push(pages);
                }
            }
        }
        unwritten
    }

    pub fn after(self) {
        for (output, suspects) in &self.suspects {
            let written = suspects.iter().flat_map(|it| output.memory.written_runs(it.clone()));
            mark_poisoned_unwritten(output, written);
        }
    }
}

impl Drop for Unwritten<'_> {
    fn drop(&mut self) {
        self.guarded.drain(..).for_each(|pages| _ = guard(pages, false));
    }
}

/// Makes the elements among `written` that hold the pattern unwritten, where that can't be chance.
fn mark_poisoned_unwritten(output: &Binding, written: impl Iterator<Item = Range<usize>>) {
    let (mut runs, mut has_near_miss) = (Vec::<Range<usize>>::new(), false);
    let poison = u32::from_le_bytes(POISON);
    for Range { start, end } in written {
        for (at, &word) in
            (start.next_multiple_of(4)..).step_by(4).zip(words(&output.memory, start..end))
        {
            match runs.last_mut() {
                _ if word != poison => has_near_miss |= word >> 16 == poison >> 16,
                Some(run) if run.end == at => run.end += 4,
                _ => runs.push(at..at + 4),
            }
        }
    }
    let (element, first) = (output.element.max(1), output.bytes.start);
    // Random bits give one such word now and then, but far more often one that is only like it. And
    // small elements at the edge of a run can match by chance.
    let edge = if element < 4 { 4 } else { 0 };
    for run in runs.into_iter().filter(|run| run.len() > 4 || !has_near_miss) {
        let start = (run.start + edge - first).next_multiple_of(element);
        let end = (run.end - edge - first) / element * element;
        output.memory.forget(first + start..first + end.max(start));
    }
}

/// The aligned words among these bytes, which a launch that has ended was alone in using.
fn words(memory: &Memory, bytes: Range<usize>) -> &[u32] {
    // SAFETY: as said, and a simulator's memory is always initialised.
    let bytes =
        unsafe { std::slice::from_raw_parts(memory.as_ptr().add(bytes.start), bytes.len()) };
    bytemuck::pod_align_to(bytes).1
}
