//! From a call and a grid to work on a queue.

pub(crate) mod arg;
pub(crate) mod args;
pub(crate) mod call;
mod cudarc_args;
pub(crate) mod kernel_info;
pub(crate) mod tune;

use super::Stream;
use crate::base::Shape;
use crate::driver;
use crate::error::{Error, Located, Result};
use crate::exec::allocation::Access;
use crate::exec::backend::Origin;
use crate::exec::command::Command;
use crate::exec::function::{CachedFunction, Function, FunctionKey};
use crate::exec::grid::Grid;
use crate::exec::launch::{Bytes, LastVerdict, Launch, ProgramOf, RecordedLaunch};
use crate::exec::queue::Work;
use crate::registry::{Body, Kernel};
use crate::sim::Program;
use call::{Call, Token};
use std::mem::MaybeUninit;
use std::sync::Arc;

/// A call with its type erased, so that each kernel adds little code to a program.
struct Erased<'a> {
    kernel: Kernel,
    body: &'a Bytes,
    program: ProgramOf,
    arguments: &'a [Access<'a>],
}

impl<'a> Erased<'a> {
    #[inline]
    fn launch(&self, function: &'a Function, shape: Shape) -> Launch<'a> {
        let &Self { body, program, arguments, .. } = self;
        Launch { function, shape, body, program, arguments, known_verdict: None }
    }
}

impl Stream {
    /// Queues a kernel, and returns before it runs.
    ///
    /// `grid` is a [`Grid`], or the least number of threads in one to three dimensions. If the
    /// kernel panics, the next call that waits for this stream returns the error.
    ///
    /// # Errors
    ///
    /// If the grid is past a limit of the device or the kernel, the device can't run the kernel, or
    /// a buffer is another device's.
    #[doc(alias("cudaLaunchKernel", "cuLaunchKernel", "cudaLaunchCooperativeKernel"))]
    #[inline]
    #[track_caller]
    pub fn launch<C: Call>(&self, grid: impl Into<Grid>, call: C) -> Result<()> {
        /// # Safety
        ///
        /// `bytes` are those of an `F`.
        unsafe fn program<F: Body>(bytes: *const MaybeUninit<u8>) -> Program {
            // SAFETY: the caller gives the bytes of an `F`, which is `Copy`.
            Program::new(unsafe { bytes.cast::<F>().read_unaligned() })
        }
        let body = std::ptr::from_ref(call.body(Token(())));
        let erased = Erased {
            kernel: call.kernel(),
            // SAFETY: any memory is valid as bytes that may be uninitialised.
            body: unsafe { std::slice::from_raw_parts(body.cast(), size_of::<C::Body>()) },
            program: program::<C::Body>,
            arguments: call.accesses(),
        };
        self.launch_erased(&grid.into(), &erased).located()
    }

    fn launch_erased(&self, grid: &Grid, call: &Erased<'_>) -> Result<()> {
        let queue = self.queue();
        let is_unusual = |access: &Access<'_>| {
            access.is_misfit | !Arc::ptr_eq(&access.allocation.backend, &queue.backend)
        };
        if call.arguments.iter().any(is_unusual) {
            return self.launch_unusual(grid, call);
        }
        if self.runs_at_once() {
            let submitter = &mut *queue.submitter();
            if let Some(CachedFunction { function, last, last_verdict }) =
                submitter.functions.get_mut(&FunctionKey(call.kernel.key()))
                && function.statics.is_empty()
            {
                let shape = match last {
                    Some((same, shape)) if same == grid => *shape,
                    _ => match self.check(function, grid)? {
                        Some(shape) => {
                            last_verdict.iter_mut().for_each(LastVerdict::forget);
                            last.insert((*grid, shape)).1
                        }
                        None => return Ok(()),
                    },
                };
                let mut launch = call.launch(function, shape);
                launch.known_verdict = last_verdict.as_mut().and_then(|last| last.update(&launch));
                let accesses = call.arguments.iter().copied();
                return queue.submit_in(&mut submitter.order, Work::Kernel, accesses, |stream| {
                    stream.launch(&launch)
                });
            }
        }
        self.launch_uncached(grid, call)
    }

    /// A first launch, one that uses statics, or one that is being recorded.
    fn launch_uncached(&self, grid: &Grid, call: &Erased<'_>) -> Result<()> {
        let Erased { body, program, arguments, .. } = *call;
        self.queue_launch(grid, &self.function(call.kernel)?, (body, program), arguments)
    }

    /// Another compiler's kernel, whose `arguments` are this device's.
    pub(crate) fn launch_loaded(
        &self,
        grid: &Grid,
        function: &Arc<Function>,
        body: &Bytes,
        arguments: &[Access<'_>],
    ) -> Result<()> {
        let program = |_| unreachable!("a simulator loads only Rust kernels");
        self.queue_launch(grid, function, (body, program), arguments)
    }

    fn queue_launch(
        &self,
        grid: &Grid,
        function: &Arc<Function>,
        (body, program): (&Bytes, ProgramOf),
        arguments: &[Access<'_>],
    ) -> Result<()> {
        let queue = self.queue();
        let Some(shape) = self.check(function, grid)? else { return Ok(()) };
        if !self.runs_at_once() {
            return self.run(Command::Launch(RecordedLaunch {
                function: function.clone(),
                shape,
                body: body.into(),
                program,
                arguments: arguments.iter().map(|access| access.to_owned_access()).collect(),
            }));
        }
        function.statics.iter().try_for_each(|used| used.refresh(queue))?;
        let statics = function.statics.iter().map(|used| used.access());
        let accesses = arguments.iter().copied().chain(statics);
        let launch = Launch { function, shape, body, program, arguments, known_verdict: None };
        queue.submit(Work::Kernel, accesses, |stream| stream.launch(&launch))
    }

    pub(crate) fn function(&self, kernel: Kernel) -> Result<Arc<Function>> {
        let (queue, key) = (self.queue(), FunctionKey(kernel.key()));
        if let Some(known) = queue.submitter().functions.get(&key) {
            return Ok(known.function.clone());
        }
        let function = if queue.stream.is_captured()? {
            // Loading may upload and wait, which a capture can't hold.
            driver::despite_capture(|| {
                let aside = Self::new(&queue.backend, self.library().clone(), Origin::New(0))?;
                let function = self.library().function(kernel, aside.queue())?;
                aside.queue().wait().map(|()| function)
            })?
        } else {
            self.library().function(kernel, queue)?
        };
        let last_verdict = LastVerdict::new(&function);
        let cached = CachedFunction { function: function.clone(), last: None, last_verdict };
        queue.submitter().functions.insert(key, cached);
        Ok(function)
    }

    /// `None` if there are no threads.
    fn check(&self, function: &Function, grid: &Grid) -> Result<Option<Shape>> {
        let shape = grid.resolve(&function.limits, self.info())?;
        shape.iter().try_for_each(|shape| function.prepare(shape, self.info()))?;
        Ok(shape)
    }

    /// A launch with a buffer of the wrong length, or with one that is not this device's own.
    #[cold]
    fn launch_unusual(&self, grid: &Grid, call: &Erased<'_>) -> Result<()> {
        let (kernel, arguments) = (call.kernel, call.arguments);
        let name = |access: &Access<'_>| {
            format!("`{}` of kernel `{}`", kernel.buffer(access.position), kernel.declaration.name)
        };
        if let Some(misfit) = arguments.iter().find(|access| access.is_misfit) {
            return Err(Error::Invalid(format!(
                "{} refers to one element, so its buffer's length must be 1, not {}",
                name(misfit),
                misfit.elements().1
            )));
        }
        self.with_cudarc_args(
            arguments,
            |index| name(&arguments[index]),
            |arguments| self.launch_erased(grid, &Erased { arguments, ..*call }),
        )
    }
}
