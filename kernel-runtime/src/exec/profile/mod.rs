//! Times each kernel, copy and fill that a thread queues while it runs a profile.
//!
//! Each running profile has a [`Collector`] in the thread's list. Work is issued between two events
//! while its queue's submitter is held, so that no other thread's work falls between them. Every
//! collector of that device then gets the pair, which is how profiles nest.
//!
//! A graph's commands are issued one by one, not as the driver's graph. An event-record node would
//! overwrite its event at each replay, so the host would have to wait between replays.

mod collector;
mod names;
mod report;
mod rows;

pub use report::{KernelUsage, Kind, Profile, Row, Span};

use super::backend::BackendEvent;
use super::command::Command;
use super::queue::Queue;
use crate::error::{Error, Located, Result};
use collector::Collector;
use rows::Operation;
use std::cell::RefCell;
use std::fmt::Display;
use std::sync::Arc;

/// How many of a graph's commands wait behind one gate. The host must queue them well within the
/// gate's timeout, and without filling the driver's queue.
const BATCH: usize = 32;

thread_local! {
    /// The profiles that this thread is running, outermost first.
    static COLLECTORS: RefCell<Vec<Collector>> = const { RefCell::new(Vec::new()) };
}

/// Another thread-local's destructor may queue work after the list is gone. No profile runs then.
fn with_collectors<R: Default>(then: impl FnOnce(&mut Vec<Collector>) -> R) -> R {
    COLLECTORS.try_with(|all| then(&mut all.borrow_mut())).unwrap_or_default()
}

fn each_covering(queue: &Queue, then: impl FnMut(&mut Collector) -> Result<()>) -> Result<()> {
    COLLECTORS
        .with_borrow_mut(|all| all.iter_mut().filter(|it| it.covers(queue)).try_for_each(then))
}

/// Whether this thread is profiling the queue's device.
pub(crate) fn covers(queue: &Queue) -> bool {
    with_collectors(|all| all.iter().any(|collector| collector.covers(queue)))
}

/// Profiles what this thread queues on the queue's device during `work`.
#[track_caller]
pub(crate) fn run<E: From<Error>>(
    queue: &Arc<Queue>,
    work: impl FnOnce() -> Result<(), E>,
) -> Result<Profile, E> {
    /// Ends the profile at this position, if it has not ended.
    struct End(usize);

    impl Drop for End {
        fn drop(&mut self) {
            with_collectors(|all| all.truncate(self.0));
        }
    }
    let collector = Collector::new(queue).located()?;
    let _end = End(COLLECTORS.with_borrow(Vec::len));
    COLLECTORS.with_borrow_mut(|all| all.push(collector));
    work()?;
    let collector = COLLECTORS.with_borrow_mut(Vec::pop).expect("inner profiles have ended");
    Ok(collector.finish().located()?)
}

/// A range or a replay that is open in each running profile. Dropping it closes it, and any that a
/// failed replay has left open inside it.
pub(crate) struct OpenRange {
    /// How many ranges were open before, in each collector.
    depths: Vec<usize>,
}

impl OpenRange {
    pub fn new(kind: Kind, name: &dyn Display) -> Self {
        let depths: Vec<_> = with_collectors(|all| all.iter().map(Collector::depth).collect());
        if !depths.is_empty() {
            // The program's `Display` must not run while the list is borrowed.
            let name = name.to_string().into();
            with_collectors(|all| all.iter_mut().for_each(|it| it.enter(kind, &name)));
        }
        Self { depths }
    }
}

impl Drop for OpenRange {
    fn drop(&mut self) {
        with_collectors(|all| all.iter_mut().zip(&self.depths).for_each(|(it, &to)| it.exit(to)));
    }
}

/// Issues and times `commands`. The caller is submitting them to `queue`, which a profile [`covers`].
pub(crate) fn issue(queue: &Arc<Queue>, commands: &[Command]) -> Result<()> {
    let stream = &queue.stream;
    each_covering(queue, |collector| collector.add_stream(queue))?;
    for batch in commands.chunks(BATCH) {
        let gate = stream.gpu().map(|stream| stream.close_gate(batch)).transpose()?;
        // The end of each command is the start of the next.
        let mut events = vec![stream.record_timestamp()?];
        for command in batch.iter().filter(|command| command.is_work()) {
            command.issue(stream)?;
            events.push(stream.record_timestamp()?);
        }
        drop(gate);
        each_covering(queue, |collector| note(collector, queue, batch, &events))?;
    }
    Ok(())
}

/// Tells `collector` of `commands`, whose work lies between consecutive `events`.
fn note(
    collector: &mut Collector,
    queue: &Arc<Queue>,
    commands: &[Command],
    events: &[BackendEvent],
) -> Result<()> {
    let mut pairs = events.array_windows().cloned();
    for command in commands {
        let operation = match command {
            Command::Launch(launch) => Operation::Launch(launch),
            Command::Copy { from, to } => Operation::copy(from.access(), to.access()),
            Command::Set { to, .. } => Operation::fill(to.access()),
            Command::EnterRange(name) => {
                collector.enter(Kind::Range, name);
                continue;
            }
            Command::ExitRange => {
                collector.exit(collector.depth() - 1);
                continue;
            }
        };
        collector.add(queue, operation, pairs.next().expect("an event follows each operation"))?;
    }
    Ok(())
}

/// Runs `issue`, a copy to or from a host slice, and times it if a profile covers `queue`. It may
/// wait for the stream, so it gets no gate.
pub(crate) fn transfer(
    queue: &Arc<Queue>,
    name: &'static str,
    bytes: usize,
    issue: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if !covers(queue) {
        return issue();
    }
    each_covering(queue, |collector| collector.add_stream(queue))?;
    let start = queue.stream.record_timestamp()?;
    issue()?;
    let events = [start, queue.stream.record_timestamp()?];
    let operation = Operation::Memory { kind: Kind::Memcpy, name, bytes };
    each_covering(queue, |collector| collector.add(queue, operation, events.clone()))
}
