//! From a call and a grid to work on a queue.

use super::allocation::{Access, Held};
use super::error::Located;
use super::function::{Function, FunctionKey, Known};
use super::graph::Command;
use super::grid::Shape;
use super::queue::Work;
use super::{Grid, Result, Stream};
use crate::Call;
use crate::call::{Body, Kernel, Token};
use crate::sim::Program;
use kernel_image::contract::abi::{Extent, MAX_ARGUMENT_BYTES, extent_offset};
use kernel_image::precondition::Verdict;
use std::mem::MaybeUninit;
use std::sync::Arc;

/// A closure's bytes, padding and all.
type Bytes = [MaybeUninit<u8>];

/// Makes the simulator's program from a closure's bytes, which need not be aligned.
type ProgramOf = unsafe fn(*const MaybeUninit<u8>) -> Program;

/// A launch that has passed every check.
pub(super) struct Launch<'a> {
    pub function: &'a Function,
    pub shape: Shape,
    pub body: &'a Bytes,
    pub program: ProgramOf,
    pub arguments: &'a [Access<'a>],
}

impl Launch<'_> {
    /// Gives `then` the kernel's second parameter: the closure, and the extent if it reads that.
    #[inline]
    pub fn with_arguments<R>(&self, then: impl FnOnce(&Bytes) -> R) -> R {
        let mut room = [const { MaybeUninit::uninit() }; MAX_ARGUMENT_BYTES + size_of::<Extent>()];
        then(if self.function.instance.is_some_and(|instance| instance.has_extent) {
            let (closure, rest) = room.split_at_mut(extent_offset(self.body.len()));
            closure[..self.body.len()].copy_from_slice(self.body);
            rest[..size_of::<Extent>()].write_copy_of_slice(bytemuck::bytes_of(&self.shape.extent));
            &room
        } else {
            self.body
        })
    }

    /// Which of the kernel's two copies is to run with these `arguments`, if it has two.
    #[inline]
    pub fn verdict(&self, arguments: &Bytes) -> Option<Verdict> {
        let precondition = self.function.variant?.precondition.as_ref()?;
        let argument = |offset: usize, len: usize| {
            let mut word = [MaybeUninit::new(0_u8); 8];
            word[..len].copy_from_slice(&arguments[offset..offset + len]);
            // SAFETY: the bytes may be padding or an absent payload, which the kernel then does not
            // use. The empty assembly may write any bytes there, so afterwards they are initialised.
            unsafe {
                std::arch::asm!("/* {} */", in(reg) &raw mut word, options(nostack, preserves_flags));
                u64::from_le_bytes(std::mem::transmute::<[MaybeUninit<u8>; 8], [u8; 8]>(word))
            }
        };
        let [grid, block] = [self.shape.blocks, self.shape.threads].map(|it| [it.x, it.y, it.z]);
        Some(precondition.evaluate(argument, grid, block))
    }
}

/// A [`Launch`] that owns its parts.
#[derive(Clone)]
pub(super) struct RecordedLaunch {
    pub function: Arc<Function>,
    shape: Shape,
    body: Box<Bytes>,
    program: ProgramOf,
    pub arguments: Vec<Held>,
}

impl RecordedLaunch {
    pub fn with<R>(&self, then: impl FnOnce(&Launch<'_>) -> R) -> R {
        let Self { function, shape, body, program, arguments } = self;
        let arguments: Vec<_> = arguments.iter().map(Held::access).collect();
        then(&Launch { function, shape: *shape, body, program: *program, arguments: &arguments })
    }
}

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
        Launch { function, shape, body, program, arguments }
    }
}

impl Stream {
    /// Queues a kernel, and returns before it runs.
    ///
    /// `grid` is a [`Grid`], or the least number of threads in one to three dimensions. If the
    /// kernel panics, the next call that waits for this stream returns the error.
    #[inline]
    #[track_caller]
    pub fn launch<C: Call>(&self, grid: impl Into<Grid>, call: C) -> Result<()> {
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
        let foreign =
            |access: &Access<'_>| !Arc::ptr_eq(&access.allocation.backend, &queue.backend);
        if call.arguments.iter().any(foreign) {
            return self.launch_with_guests(grid, call);
        }
        if self.runs_at_once() {
            let submitter = &mut *queue.submitter();
            if let Some(Known { function, last }) =
                submitter.functions.get_mut(&FunctionKey(call.kernel.key()))
                && function.statics.is_empty()
            {
                let shape = match last {
                    Some((same, shape)) if same == grid => *shape,
                    _ => match self.check(function, grid)? {
                        Some(shape) => last.insert((*grid, shape)).1,
                        None => return Ok(()),
                    },
                };
                let launch = call.launch(function, shape);
                let accesses = call.arguments.iter().copied();
                return queue.submit_in(&mut submitter.order, Work::Kernel, accesses, |lane| {
                    lane.launch(&launch)
                });
            }
        }
        self.launch_slowly(grid, call)
    }

    /// A first launch, one that uses statics, or one that is being recorded.
    fn launch_slowly(&self, grid: &Grid, call: &Erased<'_>) -> Result<()> {
        let Erased { body, program, arguments, .. } = *call;
        self.queue_launch(grid, &self.function(call.kernel)?, (body, program), arguments)
    }

    /// Another compiler's kernel, whose `arguments` are this device's.
    pub(super) fn launch_loaded(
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
                arguments: arguments.iter().map(|access| access.hold()).collect(),
            }));
        }
        function.statics.iter().try_for_each(|used| used.refresh(queue))?;
        let statics = function.statics.iter().map(|used| used.access());
        let accesses = arguments.iter().copied().chain(statics);
        let launch = Launch { function, shape, body, program, arguments };
        queue.submit(Work::Kernel, accesses, |lane| lane.launch(&launch))
    }

    pub(super) fn function(&self, kernel: Kernel) -> Result<Arc<Function>> {
        let (queue, key) = (self.queue(), FunctionKey(kernel.key()));
        if let Some(known) = queue.submitter().functions.get(&key) {
            return Ok(known.function.clone());
        }
        let function = self.library().function(kernel, queue)?;
        queue.submitter().functions.insert(key, Known { function: function.clone(), last: None });
        Ok(function)
    }

    /// `None` if there are no threads.
    fn check(&self, function: &Function, grid: &Grid) -> Result<Option<Shape>> {
        let shape = grid.resolve(&function.limits, self.info())?;
        shape.iter().try_for_each(|shape| function.prepare(shape, self.info()))?;
        Ok(shape)
    }

    #[cold]
    fn launch_with_guests(&self, grid: &Grid, call: &Erased<'_>) -> Result<()> {
        let declaration = call.kernel.declaration;
        let name =
            |index| format!("`{}` of kernel `{}`", declaration.buffers[index], declaration.name);
        self.hosting(call.arguments, name, |arguments| {
            self.launch_erased(grid, &Erased { arguments, ..*call })
        })
    }
}
