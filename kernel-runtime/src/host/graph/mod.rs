//! Work that is recorded once and replayed many times.

pub(crate) mod recording;

use super::Stream;
use crate::base::{lock, push_weak};
use crate::error::{Error, Located, Result};
use crate::exec::allocation::{Access, OwnedAccess};
use crate::exec::backend::BackendStream;
use crate::exec::command::Command;
use crate::exec::profile::{self, Kind, OpenRange};
use crate::exec::queue::{Queue, Submitter, Work};
use crate::exec::statics::LinkedStatic;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

/// Launches, copies and fills that a stream replays in order, for about the cost of one launch.
///
/// A graph keeps its buffers alive but does not borrow them, so the program can read and write
/// them between replays.
#[doc(alias("cudaGraph_t", "cudaGraphExec_t"))]
pub struct Graph {
    stream: Stream,
    steps: Steps,
    id: u64,
    /// Counts updates.
    revision: u64,
    /// The queues that have compiled it.
    queues: Mutex<Vec<Weak<Queue>>>,
}

struct Steps {
    commands: Vec<Command>,
    /// Those of all the commands, each once.
    accesses: Vec<OwnedAccess>,
    work: Work,
    prints: bool,
}

/// Gives each kernel its constants before its first launch, and again after each write to one.
fn with_refreshes(recorded: Vec<Command>) -> Vec<Command> {
    // The copies that are up to date, by their master.
    let mut fresh: HashMap<_, HashSet<_>> = HashMap::new();
    let mut commands = Vec::with_capacity(recorded.len());
    for command in recorded {
        if let Command::Launch(launch) = &command {
            for (master, copy) in launch.function.statics.iter().filter_map(LinkedStatic::constant)
            {
                let copies = fresh.entry(Arc::as_ptr(master.allocation)).or_default();
                if copies.insert(Arc::as_ptr(copy.allocation)) {
                    commands.push(Command::copy(master, copy));
                }
            }
        } else if let Command::Copy { to, .. } = &command {
            fresh.remove(&Arc::as_ptr(to.access().allocation));
        }
        commands.push(command);
    }
    commands
}

impl Steps {
    fn record<E: From<Error>>(
        stream: &Stream,
        work: impl FnOnce(&Stream) -> Result<(), E>,
    ) -> Result<Self, E> {
        let recorder = stream.new_recorder();
        let result = recording::with_active(Some(&recorder), || work(&recorder));
        let commands = recorder.recording().expect("it is a recorder").finish();
        result.map(|()| Self::of(commands))
    }

    fn of(commands: Vec<Command>) -> Self {
        let commands = with_refreshes(commands);
        let mut seen = HashSet::new();
        let accesses = commands.iter().flat_map(Command::accesses).filter(|access| {
            seen.insert((Arc::as_ptr(access.allocation), access.start, access.end, access.mode))
        });
        let launches = || {
            commands.iter().filter_map(|command| match command {
                Command::Launch(launch) => Some(launch),
                _ => None,
            })
        };
        Self {
            accesses: accesses.map(Access::to_owned_access).collect(),
            work: if launches().next().is_some() { Work::Kernel } else { Work::Copy },
            prints: launches().any(|launch| launch.function.prints),
            commands,
        }
    }

    #[cold]
    fn submit_profiled(&self, queue: &Arc<Queue>) -> Result<()> {
        let _replay = OpenRange::new(Kind::Replay, &"replay");
        let accesses = self.accesses.iter().map(OwnedAccess::access);
        queue.submit(self.work, accesses, |_| profile::issue(queue, &self.commands))
    }
}

impl Stream {
    /// Makes a graph of what `work` queues on the stream that it is given. None of it runs yet.
    ///
    /// What `work` queues on this stream joins the graph too, and work on any other is an error.
    /// Buffers made there exist at once, and each replay gives them their first contents again.
    /// Waits, events and downloads can't be recorded.
    ///
    /// `work` may return any error that ours converts to. If nothing in it names one, end it with
    /// `Ok::<_, Error>(())`.
    ///
    /// # Errors
    ///
    /// The error of `work`.
    #[doc(alias("cudaStreamBeginCapture", "capture"))]
    #[track_caller]
    pub fn record<E: From<Error>>(
        &self,
        work: impl FnOnce(&Stream) -> Result<(), E>,
    ) -> Result<Graph, E> {
        let steps = Steps::record(self, work)?;
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (stream, id) = (self.live().clone(), NEXT.fetch_add(1, Ordering::Relaxed));
        Ok(Graph { stream, steps, id, revision: 0, queues: Mutex::default() })
    }

    /// Queues the work of `graph`, which any stream of this device may have recorded.
    ///
    /// # Errors
    ///
    /// If the graph is another device's, or the host still borrows one of its host buffers.
    #[doc(alias = "cudaGraphLaunch")]
    #[track_caller]
    pub fn replay(&self, graph: &Graph) -> Result<()> {
        let (queue, Steps { commands, accesses, work, prints }) = (self.queue(), &graph.steps);
        let owner = &graph.stream.queue().backend;
        if !Arc::ptr_eq(owner, &queue.backend) {
            return Err(self.wrong_device("the graph", owner));
        }
        if !self.runs_at_once() || commands.is_empty() {
            if self.is_recording() || recording::is_active() || commands.is_empty() {
                return commands.iter().try_for_each(|command| self.run(command.clone()));
            }
            if profile::covers(queue) {
                return graph.steps.submit_profiled(queue).located();
            }
        }
        let Submitter { order, graphs, .. } = &mut *queue.submitter();
        let replay = |stream: &BackendStream| {
            let Some(stream) = stream.gpu() else {
                return commands.iter().try_for_each(|command| command.issue(stream));
            };
            if let Some((revision, compiled)) = graphs.get_mut(&graph.id)
                && *revision == graph.revision
            {
                return stream.replay(compiled, *prints);
            }
            let old = graphs.remove(&graph.id).map(|(_, compiled)| compiled);
            if old.is_none() {
                push_weak(&mut lock(&graph.queues), queue);
            }
            let compiled = (graph.revision, stream.compile(commands, old)?);
            stream.replay(&mut graphs.entry(graph.id).or_insert(compiled).1, *prints)
        };
        queue.submit_in(order, *work, accesses.iter().map(OwnedAccess::access), replay).located()
    }
}

impl Graph {
    /// Records the graph again, as [`Stream::record`] does. If only arguments, buffers and shapes
    /// change, that is much cheaper than a new graph.
    ///
    /// Replays that are already queued keep the old work.
    ///
    /// # Errors
    ///
    /// The error of `work`. The graph then keeps its old work.
    #[doc(alias = "cudaGraphExecUpdate")]
    #[track_caller]
    pub fn update<E: From<Error>>(
        &mut self,
        work: impl FnOnce(&Stream) -> Result<(), E>,
    ) -> Result<(), E> {
        self.steps = Steps::record(&self.stream, work)?;
        self.revision += 1;
        Ok(())
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        for queue in lock(&self.queues).iter().filter_map(Weak::upgrade) {
            queue.submitter().graphs.remove(&self.id);
        }
    }
}

impl std::fmt::Debug for Graph {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let steps = self.steps.commands.iter().filter(|command| command.is_work()).count();
        write!(f, "Graph({steps} steps on {})", self.stream.info())
    }
}
