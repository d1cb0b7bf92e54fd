//! The driver's back end: a stream with the context and the print log of its kernels.

use super::gate::{Gate, Gates};
use super::{ALIGN, BackendEvent, Backing, Origin, Placement, Status};
use crate::base::{Shape, lock};
use crate::driver::{self, Context, HostMemory, Module};
use crate::error::{Error, Result};
use crate::exec::allocation::Access;
use crate::exec::command::Command;
use crate::exec::launch::Launch;
use crate::exec::settings;
use crate::report;
use kernel_image::contract::abi;
use std::alloc::Layout;
use std::mem::{MaybeUninit, offset_of};
use std::ops::Range;
use std::ptr::from_ref;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

/// The largest upload that returns before it is done, and the room for those in flight.
const SMALL_UPLOAD: usize = 64 << 10;
const STAGING: usize = 4 * SMALL_UPLOAD;

/// From this size on, an allocation first asks whether there is room.
const LARGE: usize = 4 << 30;

/// The part of a context that describes the log.
const LOG: Range<usize> =
    offset_of!(abi::Context, log)..offset_of!(abi::Context, log_dropped) + size_of::<u64>();

// What `relay.ptx` assumes.
const _: () = assert!(offset_of!(abi::Context, code) == 0 && offset_of!(abi::Context, record) == 8);
const _: () = assert!(offset_of!(abi::Record, ready) == 0 && size_of::<abi::Record>() == 4096);

pub(crate) struct Gpu {
    pub context: Context,
    relay: OnceLock<Result<driver::Function>>,
    gates: OnceLock<Result<Gates>>,
}

impl Gpu {
    pub fn new(context: Context) -> Self {
        Self { context, relay: OnceLock::new(), gates: OnceLock::new() }
    }
}

fn record_of(status: &Status) -> u64 {
    let Status::Gpu(record) = status else { unreachable!("a GPU follows only GPUs") };
    record.address
}

/// Runs `work` on a stream's context or log, which none of the stream's pending kernels use.
///
/// Another library may be capturing its stream, or have destroyed it. So for an adopted stream the
/// work goes to a new one, and is done when this returns.
fn maintain<R>(
    gpu: &Gpu,
    stream: &driver::Stream,
    work: impl FnOnce(&driver::Stream) -> Result<R>,
) -> Result<R> {
    if !stream.is_adopted() {
        return work(stream);
    }
    driver::despite_capture(|| {
        let aside = driver::Stream::new(gpu.context, 0)?;
        let result = work(&aside);
        aside.synchronize().and(result)
    })
}

pub(crate) struct GpuStream {
    gpu: Arc<Gpu>,
    pub handle: driver::Stream,
    /// The device address of the [`abi::Context`].
    context: u64,
    /// A kernel that prints was launched since the log was last read.
    printed: AtomicBool,
    /// One is in another library's graph, and so may run at any time.
    prints_unseen: AtomicBool,
    state: Mutex<State>,
}

struct State {
    /// The contents of the context when no kernel has failed or printed.
    clean: abi::Context,
    log_size: usize,
    /// Copies of small uploads that may be in flight. It never grows, so they never move.
    staging: Vec<u8>,
}

impl GpuStream {
    pub fn new(gpu: &Arc<Gpu>, origin: Origin, status: &Arc<Status>) -> Result<Self> {
        let (log_size, staging) = (settings::log_size()?, Vec::with_capacity(STAGING));
        let stream = match origin {
            Origin::New(priority) => driver::Stream::new(gpu.context, priority)?,
            Origin::Adopted(stream) => stream,
        };
        let new = Self {
            gpu: gpu.clone(),
            context: maintain(gpu, &stream, |stream| stream.allocate(size_of::<abi::Context>()))?,
            handle: stream,
            printed: AtomicBool::new(false),
            prints_unseen: AtomicBool::new(false),
            state: Mutex::new(State { clean: abi::Context::default(), log_size, staging }),
        };
        new.restart(status).map(|()| new)
    }

    /// `None` if there is no room.
    pub fn allocate(&self, layout: Layout, at: Placement) -> Result<Option<(Backing, u64)>> {
        let padded = layout.size() + if layout.align() > ALIGN { layout.align() } else { 0 };
        // The pool would take all the memory that there is before it gave up. An integrated GPU
        // reports too little as free, since the system can also hand over its caches.
        let too_large = || self.gpu.context.free_memory().map(|free| padded > free);
        if at == Placement::Device
            && padded >= LARGE
            && !self.gpu.context.is_integrated
            && too_large()?
        {
            self.synchronize()?;
            if too_large()? {
                return Ok(None);
            }
        }
        let host = |memory: HostMemory| (memory.address(), Backing::Host(memory));
        let attempt = || match at {
            Placement::Device => self.handle.allocate(padded).map(|at| (at, Backing::Pooled(at))),
            Placement::Pinned => HostMemory::pinned(self.gpu.context, padded).map(host),
            Placement::Managed => HostMemory::managed(self.gpu.context, padded).map(host),
        };
        let mut result = attempt();
        if result.as_ref().is_err_and(Error::is_driver_out_of_memory) {
            // Frees that are still queued, or the pool's idle pieces, may make the room.
            self.synchronize()?;
            self.gpu.context.trim()?;
            result = attempt();
        }
        match result {
            Ok((at, backing)) => Ok(Some((backing, at.next_multiple_of(layout.align() as u64)))),
            Err(error) if error.is_driver_out_of_memory() => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn free(&self, backing: Backing, _bytes: usize) -> Result<()> {
        let Backing::Pooled(address) = backing else { unreachable!("a stream frees its own kind") };
        // SAFETY: the allocation has no owner left, and the stream follows all of its uses.
        unsafe { self.handle.free(address) }
    }

    #[inline]
    pub fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        if launch.function.prints {
            self.expect_output()?;
        }
        self.launch_on(&self.handle, launch)
    }

    #[inline]
    fn launch_on(&self, stream: &driver::Stream, launch: &Launch<'_>) -> Result<()> {
        let function = launch.function.code.expect("a GPU's function has code");
        if let Some(ranges) = &launch.function.parameters {
            let each = ranges.iter().map(|range| launch.body[range.clone()].as_ptr().cast());
            // SAFETY: whoever called `launch_raw` vouched for the kernel and its arguments.
            return unsafe { stream.launch(function, &launch.shape, &mut Vec::from_iter(each)) };
        }
        launch.with_arguments(|arguments| {
            let verdict = match launch.known_verdict {
                Some(known) => known,
                None => &launch.verdict(arguments).unwrap_or_default(),
            };
            let function = launch.function.checked.filter(|_| verdict[0] == 0).unwrap_or(function);
            let mut parameters = [
                from_ref(&self.context).cast(),
                arguments.as_ptr().cast(),
                verdict.as_ptr().cast(),
            ];
            // SAFETY: these are the parameters of every kernel, and its accesses are tracked.
            unsafe { stream.launch(function, &launch.shape, &mut parameters) }
        })
    }

    pub fn copy(&self, from: Access<'_>, to: Access<'_>) -> Result<()> {
        let pool = |access: Access<'_>| match access.allocation.backing {
            Backing::Host(_) => None,
            _ => access.allocation.backend.gpu().map(|gpu| gpu.context),
        };
        // SAFETY: both accesses are tracked.
        unsafe {
            match (pool(from), pool(to)) {
                (Some(a), Some(b)) if a != b => {
                    self.handle.copy_between((a, from.address()), (b, to.address()), to.len())
                }
                _ => self.handle.copy(from.address(), to.address(), to.len()),
            }
        }
    }

    pub fn set(&self, to: Access<'_>, pattern: [u8; 4], width: usize) -> Result<()> {
        // SAFETY: the access is tracked.
        unsafe { self.handle.set(to.address(), to.len(), u32::from_le_bytes(pattern), width) }
    }

    pub fn upload(&self, from: &[u8], to: Access<'_>) -> Result<()> {
        if self.handle.is_captured()? {
            return Err(Error::Invalid(
                "can't upload while another library captures the stream: its graph would read \
                 the host's memory at each replay; upload first, or pass the data by value"
                    .into(),
            ));
        }
        // SAFETY: the access is tracked.
        unsafe { self.send(&mut lock(&self.state), from, to.address()) }
    }

    /// The driver may read the source of a copy at any time until the copy is done, and does so
    /// if the source happens to be pinned. So this either copies the source first or waits.
    ///
    /// # Safety
    ///
    /// The stream may write that many bytes at `to`.
    unsafe fn send(&self, state: &mut State, from: &[u8], to: u64) -> Result<()> {
        if from.len() > SMALL_UPLOAD {
            // SAFETY: the caller's promise, and `from` outlives the wait.
            unsafe { self.handle.upload(from.as_ptr(), to, from.len()) }?;
            return self.synchronize();
        }
        if state.staging.len() + from.len() > STAGING {
            self.synchronize()?;
            state.staging.clear();
        }
        let at = state.staging.len();
        state.staging.extend_from_slice(from);
        // SAFETY: the caller's promise, and the copy stays in place until the stream is idle.
        unsafe { self.handle.upload(state.staging.as_ptr().add(at), to, from.len()) }
    }

    pub fn download(&self, from: Access<'_>, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        // SAFETY: the access is tracked, and `to` outlives the call.
        unsafe { self.handle.download(from.address(), to.as_mut_ptr().cast(), to.len()) }
    }

    pub fn record_event(&self, spare: Option<BackendEvent>) -> Result<BackendEvent> {
        self.record(match spare {
            Some(BackendEvent::Gpu(event)) => event,
            _ => Arc::new(driver::Event::new(self.gpu.context, false)?),
        })
    }

    pub fn record_timed_event(&self) -> Result<BackendEvent> {
        self.record(Arc::new(driver::Event::new(self.gpu.context, true)?))
    }

    pub fn record_timestamp(&self) -> Result<BackendEvent> {
        self.record(Arc::new(driver::Event::timestamp(self.gpu.context)?))
    }

    fn record(&self, event: Arc<driver::Event>) -> Result<BackendEvent> {
        self.handle.record(&event).map(|()| BackendEvent::Gpu(event))
    }

    pub fn wait(&self, event: &BackendEvent) -> Result<()> {
        let BackendEvent::Gpu(event) = event else { unreachable!("a GPU follows only GPUs") };
        self.handle.wait(event)
    }

    pub fn relay(&self, status: &Arc<Status>) -> Result<()> {
        let load = || {
            Module::from_ptx(self.gpu.context, include_str!("relay.ptx"), &abi::Options::NONE)?
                .function("skip_after_failure")
        };
        let function = self.gpu.relay.get_or_init(load).clone()?;
        let upstream = record_of(status);
        let mut parameters = [from_ref(&upstream).cast(), from_ref(&self.context).cast()];
        // SAFETY: these are the kernel's parameters. The context is this stream's own, and records
        // are never freed.
        unsafe { self.handle.launch(function, &Shape::ONE_THREAD, &mut parameters) }
    }

    /// Holds the stream back while the host queues `commands`, unless they only copy pinned memory.
    /// A gate is a kernel, which would make such a copy wait for a free multiprocessor.
    pub fn close_gate(&self, commands: &[Command]) -> Result<Option<Gate>> {
        let mut is_needed = false;
        for command in commands {
            match command {
                Command::Copy { from, to } => {
                    is_needed |= [from, to].iter().all(|it| !it.access().allocation.is_pinned);
                }
                // Setting up the log may wait for the stream, and is no part of the kernel's time.
                Command::Launch(launch) if launch.function.prints => {
                    self.expect_output()?;
                    is_needed = true;
                }
                _ => is_needed |= command.is_work(),
            }
        }
        if !is_needed {
            return Ok(None);
        }
        let gates = self.gpu.gates.get_or_init(|| Gates::new(self.gpu.context));
        gates.as_ref().map_err(Error::clone)?.close(&self.handle).map(Some)
    }

    pub fn synchronize(&self) -> Result<()> {
        self.handle.synchronize()
    }

    pub fn restart(&self, status: &Arc<Status>) -> Result<()> {
        let mut state = lock(&self.state);
        state.clean.record = record_of(status);
        self.reset(&mut state, 0..size_of::<abi::Context>())
    }

    /// Restores these bytes of the context from `state.clean`.
    fn reset(&self, state: &mut State, bytes: Range<usize>) -> Result<()> {
        let (clean, to) = (state.clean, self.context + bytes.start as u64);
        // SAFETY: a context is integers with no padding, and this one is the stream's own. For an
        // adopted stream, `maintain` waits for the upload.
        unsafe {
            let all = std::slice::from_raw_parts(from_ref(&clean).cast(), size_of_val(&clean));
            let from: &[u8] = &all[bytes];
            if self.handle.is_adopted() {
                maintain(&self.gpu, &self.handle, |it| it.upload(from.as_ptr(), to, from.len()))
            } else {
                self.send(state, from, to)
            }
        }
    }

    /// A graph of `commands`, whose kernels report to this stream.
    pub fn compile(
        &self,
        commands: &[Command],
        old: Option<driver::Graph>,
    ) -> Result<driver::Graph> {
        driver::Graph::capture(self.gpu.context, old, |stream| {
            // SAFETY: a captured stream runs nothing.
            commands.iter().try_for_each(|command| unsafe {
                match command {
                    Command::Launch(launch) => launch.with(|it| self.launch_on(stream, it)),
                    Command::Copy { from, to } => {
                        let (from, to) = (from.access(), to.access());
                        stream.copy(from.address(), to.address(), to.len())
                    }
                    Command::Set { to, pattern, width } => {
                        let to = to.access();
                        stream.set(to.address(), to.len(), u32::from_le_bytes(*pattern), *width)
                    }
                    Command::EnterRange(_) | Command::ExitRange => Ok(()),
                }
            })
        })
    }

    #[inline]
    pub fn replay(&self, graph: &mut driver::Graph, prints: bool) -> Result<()> {
        if prints {
            self.expect_output()?;
        }
        // SAFETY: the accesses of all the graph's commands are tracked.
        unsafe { self.handle.replay(graph) }
    }

    pub fn has_output(&self) -> bool {
        self.printed.load(Relaxed) || self.prints_unseen.load(Relaxed)
    }

    /// The stream must be idle and its log empty.
    pub fn set_print_buffer(&self, bytes: usize) -> Result<()> {
        let mut state = lock(&self.state);
        state.log_size = bytes;
        match std::mem::take(&mut state.clean.log) {
            0 => Ok(()),
            // SAFETY: the next kernel that prints gets a new log first.
            log => unsafe { self.handle.free(log) },
        }
    }

    fn expect_output(&self) -> Result<()> {
        let mut state = lock(&self.state);
        if state.clean.log == 0 {
            let size = (state.log_size & !7).max(8);
            maintain(&self.gpu, &self.handle, |stream| {
                let log = stream.allocate(size)?;
                (state.clean.log, state.clean.log_capacity) = (log, size as u64);
                // SAFETY: the memory was just allocated.
                unsafe { stream.set(log, size, 0, 4) }
            })?;
            self.reset(&mut state, LOG)?;
        }
        self.printed.store(true, Relaxed);
        self.prints_unseen.fetch_or(self.handle.is_captured()?, Relaxed);
        Ok(())
    }

    pub fn flush_output(&self) -> Result<()> {
        if !self.printed.swap(false, Relaxed) && !self.prints_unseen.load(Relaxed) {
            return Ok(());
        }
        let mut state = lock(&self.state);
        let mut context = abi::Context::default();
        // SAFETY: the stream is idle, its context and log are its own, and any bytes are valid
        // for both copies.
        let taken = maintain(&self.gpu, &self.handle, |stream| unsafe {
            stream.download(self.context, (&raw mut context).cast(), size_of_val(&context))?;
            if context.log_used == 0 {
                return Ok(None);
            }
            let used = context.log_used.min(state.clean.log_capacity) as usize;
            let mut log = vec![0_u64; used.div_ceil(8)];
            stream.download(state.clean.log, log.as_mut_ptr().cast(), used)?;
            stream.set(state.clean.log, used, 0, 1)?;
            Ok(Some((log, used)))
        })?;
        let Some((log, used)) = taken else { return Ok(()) };
        self.reset(&mut state, LOG)?;
        report::print_log(&bytemuck::cast_slice(&log)[..used], context.log_dropped);
        Ok(())
    }
}

impl Drop for GpuStream {
    fn drop(&mut self) {
        // A staged upload must not lose its source. A failure means that the context is dead.
        let _ = self.synchronize();
        let log = lock(&self.state).clean.log;
        for address in [self.context, log].into_iter().filter(|&at| at != 0) {
            // SAFETY: the memory is this stream's own.
            let _ = unsafe { self.handle.free(address) };
        }
    }
}
