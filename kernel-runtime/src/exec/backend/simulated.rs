//! The simulator's back end: streams that defer their work for as long as possible.
//!
//! Nothing runs until the host waits. Then the stream that it waits for runs, with what that stream
//! was told to wait for, and a seeded share of the others' work in between. So work that is not
//! ordered really does run out of order.

use super::{BackendEvent, Backing, Status};
use crate::base::{lock, push_weak};
use crate::error::{Error, Result};
use crate::exec::allocation::Access;
use crate::exec::launch::Launch;
use crate::sim::{self, Binding, Failure, Job, Memory};
use std::alloc::Layout;
use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock, RwLockReadGuard, Weak};
use std::time::{Duration, Instant};

/// A stream runs its work once it holds this many tasks, or this many bytes for them.
const MAX_TASKS: usize = 1024;
const MAX_HELD: usize = 256 << 20;

pub(crate) struct SimulatedDevice {
    pub settings: sim::Settings,
    free: AtomicUsize,
    streams: Mutex<Vec<Weak<SimulatedStream>>>,
    random_picks: AtomicU64,
    /// Locked for reading by whatever reads simulated memory. A launch that protects unwritten pages
    /// locks it for writing, so that no other reader faults on them.
    readers: RwLock<()>,
}

impl SimulatedDevice {
    pub fn new(settings: sim::Settings, memory: usize) -> Self {
        let (streams, random_picks, readers) = Default::default();
        Self { settings, free: memory.into(), streams, random_picks, readers }
    }

    fn reading(&self) -> RwLockReadGuard<'_, ()> {
        self.readers.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn execute(&self, job: &Job) -> std::result::Result<(), Failure> {
        let wants_it_alone = self.settings.checks && job.has_unwritten_input();
        let alone = wants_it_alone.then(|| self.readers.try_write().ok()).flatten();
        let _shared = alone.is_none().then(|| self.reading());
        sim::execute(job, &self.settings, alone.is_some())
    }

    pub fn free_memory(&self) -> usize {
        self.free.load(Relaxed)
    }

    /// A seeded choice of a stream to advance out of turn, or `None` half of the time.
    fn pick_at_random(&self) -> Option<Arc<SimulatedStream>> {
        let mut hasher = DefaultHasher::new();
        (self.settings.seed, self.random_picks.fetch_add(1, Relaxed)).hash(&mut hasher);
        let streams = lock(&self.streams);
        streams.get(hasher.finish() as usize % (2 * streams.len()))?.upgrade()
    }
}

/// The point after a stream's first `position` tasks.
#[derive(Clone)]
pub(crate) struct SimulatedEvent {
    stream: Arc<SimulatedStream>,
    position: u64,
    /// The stream's clock there.
    time: Arc<OnceLock<Duration>>,
}

impl SimulatedEvent {
    pub fn synchronize(&self) {
        self.stream.run_to(self.position);
    }

    fn is_passed(&self) -> bool {
        self.stream.done.load(Acquire) >= self.position
    }

    /// Makes a little progress, so that a loop that polls comes to an end.
    pub fn poll(&self) -> bool {
        let passed = self.is_passed();
        self.stream.run_to(self.position.min(self.stream.done.load(Acquire) + 1));
        passed
    }

    fn time(&self) -> Duration {
        *self.time.get().expect("the event was reached")
    }

    pub fn since(&self, earlier: &Self) -> Duration {
        self.time().saturating_sub(earlier.time())
    }
}

/// Bytes of an allocation that stay alive for a task.
struct Span(Arc<Memory>, Range<usize>);

impl Span {
    fn of(access: Access<'_>) -> Option<Self> {
        let memory = access.allocation.backing.simulated()?;
        Some(Self(memory.clone(), access.start..access.end))
    }

    fn of_bytes(access: Access<'_>) -> Self {
        Self::of(access).expect("the access is not empty, and is this simulator's")
    }

    fn as_ptr(&self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(self.1.start)
    }

    /// # Safety
    ///
    /// Nothing else uses the bytes meanwhile.
    unsafe fn write(self, write: impl FnOnce(&mut [u8])) {
        // SAFETY: the caller's promise, and a simulator's memory is always initialised.
        write(unsafe { std::slice::from_raw_parts_mut(self.as_ptr(), self.1.len()) });
        self.0.mark_written(self.1);
    }
}

enum Task {
    Launch(Box<Job>),
    Copy { from: Span, to: Span },
    Set { to: Span, pattern: [u8; 4], width: usize },
    Upload { from: Vec<u8>, to: Span },
    Free(Span),
    RecordEvent(Arc<OnceLock<Duration>>),
    Wait(SimulatedEvent),
    Relay(Arc<Status>),
}

pub(crate) struct SimulatedStream {
    device: Arc<SimulatedDevice>,
    queued: Mutex<Queued>,
    /// Held while a task runs.
    runner: Mutex<Runner>,
    done: AtomicU64,
}

#[derive(Default)]
struct Queued {
    tasks: VecDeque<Task>,
    pushed: u64,
    /// The bytes that tasks have kept alive since the stream was last empty.
    held: usize,
}

struct Runner {
    status: Arc<Status>,
    halted: bool,
    /// How long the work so far would have taken if each stream ran on its own.
    clock: Duration,
}

impl SimulatedStream {
    pub fn new(device: &Arc<SimulatedDevice>, status: &Arc<Status>) -> Arc<Self> {
        let runner = Runner { status: status.clone(), halted: false, clock: Duration::ZERO };
        let stream = Arc::new(Self {
            device: device.clone(),
            queued: Mutex::default(),
            runner: Mutex::new(runner),
            done: AtomicU64::new(0),
        });
        push_weak(&mut lock(&device.streams), &stream);
        stream
    }

    /// Gives the position after the task.
    fn push(&self, task: Task, held: usize) -> u64 {
        let mut queued = lock(&self.queued);
        queued.held = held + if queued.tasks.is_empty() { 0 } else { queued.held };
        queued.tasks.push_back(task);
        queued.pushed += 1;
        let (position, full) = (queued.pushed, queued.tasks.len() > MAX_TASKS);
        if full || queued.held > MAX_HELD {
            drop(queued);
            self.run_to(position);
        }
        position
    }

    fn queue(&self, task: Task, held: usize) -> Result<()> {
        self.push(task, held);
        Ok(())
    }

    fn run_to(&self, position: u64) {
        // Each waits for the next. There may be as many as there are streams, so this does not recurse.
        let mut blockers = Vec::<SimulatedEvent>::new();
        loop {
            let (stream, position) =
                blockers.last().map_or((self, position), |it| (&it.stream, it.position));
            match stream.advance_to(position) {
                Some(blocker) => blockers.push(blocker),
                None if blockers.pop().is_none() => return,
                None => {}
            }
        }
    }

    /// Runs the tasks up to `position`, or gives the event that one of them waits for.
    fn advance_to(&self, position: u64) -> Option<SimulatedEvent> {
        while self.done.load(Acquire) < position {
            if let Some(other) =
                self.device.pick_at_random().filter(|other| !std::ptr::eq(&**other, self))
                && let Ok(runner) = other.runner.try_lock()
            {
                other.step(runner);
            }
            let runner = lock(&self.runner);
            if self.done.load(Acquire) < position
                && let Some(blocker) = self.step(runner)
            {
                return Some(blocker);
            }
        }
        None
    }

    /// Runs the next task, or gives the event that it waits for.
    fn step(&self, mut runner: MutexGuard<'_, Runner>) -> Option<SimulatedEvent> {
        let task = {
            let mut queued = lock(&self.queued);
            match queued.tasks.front()? {
                Task::Wait(event) if !event.is_passed() => return Some(event.clone()),
                _ => queued.tasks.pop_front()?,
            }
        };
        // A task that unwinds is done too, or the next wait would never end.
        struct Count<'a>(&'a AtomicU64);
        impl Drop for Count<'_> {
            fn drop(&mut self) {
                self.0.fetch_add(1, Release);
            }
        }
        let (_count, start) = (Count(&self.done), Instant::now());
        runner.run(task, &self.device);
        runner.clock += start.elapsed();
        None
    }

    pub fn allocate(&self, layout: Layout) -> Option<(Backing, u64)> {
        let (free, size) = (&self.device.free, layout.size());
        free.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(size)).ok()?;
        let Some(memory) = Memory::new(size, layout.align().max(sim::page_size())) else {
            free.fetch_add(size, Relaxed);
            return None;
        };
        let address = memory.as_ptr().addr() as u64;
        Some((Backing::Simulated(Arc::new(memory)), address))
    }

    pub fn free(&self, backing: Backing, bytes: usize) -> Result<()> {
        let Backing::Simulated(memory) = backing else {
            unreachable!("a stream frees its own kind")
        };
        self.device.free.fetch_add(bytes, Relaxed);
        if self.done.load(Acquire) == lock(&self.queued).pushed {
            return Ok(());
        }
        self.queue(Task::Free(Span(memory, 0..bytes.min(4096))), bytes)
    }

    pub fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let Launch { function, shape, .. } = launch;
        let kernel = function.kernel.expect("a simulator loads only Rust kernels");
        let arguments = launch.arguments.iter().map(|&access| {
            ((sim::BindingName::Buffer(kernel.buffer(access.position)), None), access)
        });
        let statics = function
            .statics
            .iter()
            .map(|used| ((sim::BindingName::Static(used.name), Some(used.key)), used.access()));
        let bindings = arguments.chain(statics).filter_map(|((name, symbol), access)| {
            let Span(memory, bytes) = Span::of(access)?;
            let (element, writable) = (access.element, access.writes());
            Some(Binding { name, symbol, memory, bytes, element, writable })
        });
        let [x, y, z] = shape.cluster.map(u32::from);
        let job = Job {
            kernel,
            instance: function.instance,
            recursion: function.variant.and_then(|it| it.stack).filter(|it| it.frame != 0).map(
                |stack| (stack, function.stack_limit.load(std::sync::atomic::Ordering::Relaxed)),
            ),
            // SAFETY: the bytes are those of the closure that the function was made for.
            program: unsafe { (launch.program)(launch.body.as_ptr()) },
            blocks: shape.blocks,
            threads: shape.threads,
            extent: shape.extent,
            dynamic_shared: shape.shared,
            resident: sim::MULTIPROCESSORS
                * sim::Multiprocessor::of(self.device.settings.arch).blocks_of(
                    shape.threads.x * shape.threads.y * shape.threads.z,
                    shape.shared as usize + function.resources.shared,
                ),
            cluster: crate::Dim3::new(x, y, z),
            bindings: bindings.collect(),
        };
        self.queue(Task::Launch(Box::new(job)), 0)
    }

    pub fn copy(&self, from: Access<'_>, to: Access<'_>) -> Result<()> {
        self.queue(Task::Copy { from: Span::of_bytes(from), to: Span::of_bytes(to) }, 0)
    }

    pub fn set(&self, to: Access<'_>, pattern: [u8; 4], width: usize) -> Result<()> {
        self.queue(Task::Set { to: Span::of_bytes(to), pattern, width }, 0)
    }

    pub fn upload(&self, from: &[u8], to: Access<'_>) -> Result<()> {
        let mut copy = Vec::new();
        copy.try_reserve_exact(from.len()).map_err(|_| Error::out_of_memory(from.len(), None))?;
        copy.extend_from_slice(from);
        self.queue(Task::Upload { from: copy, to: Span::of_bytes(to) }, from.len())
    }

    pub fn download(&self, from: Access<'_>, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        self.synchronize()?;
        let (from, reading, start) = (Span::of_bytes(from), self.device.reading(), Instant::now());
        // SAFETY: the access is tracked, and all that it follows has run.
        unsafe { from.as_ptr().copy_to_nonoverlapping(to.as_mut_ptr().cast(), to.len()) };
        let elapsed = start.elapsed();
        // A task takes these two locks in the other order.
        drop(reading);
        lock(&self.runner).clock += elapsed;
        Ok(())
    }

    pub fn record_event(self: &Arc<Self>, _spare: Option<BackendEvent>) -> Result<BackendEvent> {
        self.record_timed_event()
    }

    pub fn record_timed_event(self: &Arc<Self>) -> Result<BackendEvent> {
        let time = Arc::new(OnceLock::new());
        let position = self.push(Task::RecordEvent(time.clone()), 0);
        Ok(BackendEvent::Simulated(SimulatedEvent { stream: self.clone(), position, time }))
    }

    pub fn record_timestamp(self: &Arc<Self>) -> Result<BackendEvent> {
        self.record_timed_event()
    }

    pub fn wait(&self, event: &BackendEvent) -> Result<()> {
        let BackendEvent::Simulated(event) = event else { unreachable!("not this simulator's") };
        self.queue(Task::Wait(event.clone()), 0)
    }

    pub fn relay(&self, status: &Arc<Status>) -> Result<()> {
        self.queue(Task::Relay(status.clone()), 0)
    }

    pub fn synchronize(&self) -> Result<()> {
        let position = lock(&self.queued).pushed;
        self.run_to(position);
        Ok(())
    }

    pub fn restart(&self, status: &Arc<Status>) -> Result<()> {
        let mut runner = lock(&self.runner);
        (runner.status, runner.halted) = (status.clone(), false);
        Ok(())
    }
}

impl Runner {
    fn run(&mut self, task: Task, device: &SimulatedDevice) {
        // SAFETY: each task's bytes were tracked, so no task that conflicts runs beside it.
        unsafe {
            match task {
                Task::Launch(_) if self.halted => {}
                Task::Launch(job) => match device.execute(&job) {
                    Ok(()) => {}
                    Err(Failure::Panic(panic)) => self.fail(Error::Panic(panic)),
                    Err(Failure::Violation(violation)) => self.fail(Error::Violation(violation)),
                },
                Task::Copy { from, to } => {
                    let _reading = device.reading();
                    from.as_ptr().copy_to_nonoverlapping(to.as_ptr(), to.1.len());
                    to.0.mark_copied(to.1.start, &from.0, from.1.start, to.1.len());
                }
                Task::Set { to, pattern, width } => {
                    to.write(|bytes| Memory::repeat(&pattern[..width], bytes));
                }
                Task::Upload { from, to } => to.write(|bytes| bytes.copy_from_slice(&from)),
                // As on a GPU, a raw pointer that outlives its buffer finds other data.
                Task::Free(start) => start.write(|bytes| bytes.fill(0xdd)),
                Task::RecordEvent(time) => _ = time.set(self.clock),
                Task::Wait(event) => self.clock = self.clock.max(event.time()),
                Task::Relay(status) => {
                    status.failure().into_iter().for_each(|it| self.fail(it.upstream()))
                }
            }
        }
    }

    fn fail(&mut self, error: Error) {
        let Status::Simulated(status) = &*self.status else { unreachable!("not this simulator's") };
        self.halted = true;
        _ = status.set(error);
    }
}
