//! Follows unwritten memory where the checks can't see the accesses: through `&[T]` and `&mut T`.
//!
//! Such memory starts as [`POISON`], which is a NaN of every width. Copies keep it and so does
//! float arithmetic, so an element that holds it after a launch counts as unwritten, and its next
//! use is reported. Besides, the pages of an input that are wholly unwritten fault when they are
//! read.

use super::allocation::{Memory, POISON};
use super::binding::Binding;
use super::pages::{guard, page_size};
use std::ops::Range;

/// Tracks unwritten memory across one launch: guards inputs before it, and scans outputs after it.
pub(crate) struct Unwritten<'a> {
    /// The bytes of each output that count as unwritten if they hold the poison afterwards.
    suspects: Vec<(&'a Binding, Vec<Range<usize>>)>,
    /// The pages of inputs that fault until the launch ends.
    guarded: Vec<Range<usize>>,
}

impl<'a> Unwritten<'a> {
    pub fn before(bindings: &'a [Binding], checks: bool, is_exclusive: bool) -> Self {
        let (outputs, inputs): (Vec<_>, Vec<_>) = bindings.iter().partition(|it| it.writable);
        let mut unwritten = Self { suspects: Vec::new(), guarded: Vec::new() };
        if !checks {
            outputs.iter().for_each(|it| it.memory.mark_written(it.bytes.clone()));
            return unwritten;
        }
        let may_spread = inputs.iter().any(|input| input.is_partly_unwritten());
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

/// Marks the elements among `written` that hold the poison as unwritten, unless it may be by
/// chance.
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
    // Random data matches the poison now and then, but far more often matches only its top half. So
    // after such a near miss a single word proves nothing. Small elements at the edge of a run can
    // also match by chance.
    let edge = if element < 4 { 4 } else { 0 };
    for run in runs.into_iter().filter(|run| run.len() > 4 || !has_near_miss) {
        let start = (run.start + edge - first).next_multiple_of(element);
        let end = (run.end - edge - first) / element * element;
        output.memory.mark_unwritten(first + start..first + end.max(start));
    }
}

/// The aligned words among these bytes. The launch must have ended, and nothing else may use them.
fn words(memory: &Memory, bytes: Range<usize>) -> &[u32] {
    // SAFETY: nothing writes the bytes meanwhile, and simulated memory is always initialised.
    let bytes =
        unsafe { std::slice::from_raw_parts(memory.as_ptr().add(bytes.start), bytes.len()) };
    bytemuck::pod_align_to(bytes).1
}
