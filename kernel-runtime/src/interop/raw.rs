//! Kernels that another compiler built.

use crate::error::{Error, Located, Result};
use crate::exec::allocation::Access;
use crate::exec::backend::Backend;
use crate::exec::function::Function;
use crate::exec::grid::Grid;
use crate::host::Stream;
use crate::{Arg, ArgMut, Element, Pod, Slot, driver};
use kernel_image::contract::abi::Options;
use std::fmt;
use std::mem::MaybeUninit;
use std::sync::Arc;

/// PTX, a cubin or a fatbin from another compiler, loaded on one GPU until the process ends.
#[derive(Clone)]
pub struct RawModule {
    backend: Arc<Backend>,
    module: driver::Module,
}

/// A `__global__` function of a [`RawModule`].
#[derive(Clone)]
pub struct RawKernel {
    backend: Arc<Backend>,
    function: Arc<Function>,
}

/// A [`RawKernel`] with its arguments so far, for [`Stream::launch_raw`].
#[must_use = "a kernel does nothing until it is launched, as in `device.launch_raw(threads, call)`"]
pub struct RawCall<'a> {
    kernel: &'a RawKernel,
    /// Each argument lies where the kernel has that parameter, if their sizes agree.
    bytes: Vec<MaybeUninit<u8>>,
    sizes: Vec<usize>,
    buffers: Vec<Access<'a>>,
}

impl Stream {
    /// Loads PTX, a cubin or a fatbin.
    ///
    /// # Errors
    ///
    /// If the driver refuses the code, or the device is a simulator.
    ///
    /// # Safety
    ///
    /// A cubin or a fatbin is whole, since the driver is not told its length.
    #[doc(alias = "cuModuleLoadData")]
    #[track_caller]
    pub unsafe fn load_module(&self, code: impl AsRef<[u8]>) -> Result<RawModule> {
        let backend = self.queue().backend.clone();
        let no_gpu = || Error::Unsupported("the simulator can't load PTX or machine code".into());
        let context = backend.gpu().ok_or_else(no_gpu)?.context;
        let code = code.as_ref();
        let code = [code.strip_prefix("\u{feff}".as_bytes()).unwrap_or(code), &[0]].concat();
        // SAFETY: the caller's promise, and text has its terminator.
        let module = unsafe { driver::Module::load(context, &code, &Options::NONE) }.located()?;
        Ok(RawModule { backend, module })
    }

    /// Like [`launch`](Self::launch), for another compiler's kernel.
    ///
    /// The kernel is ordered by its buffers and can be recorded in a graph. It runs even after a
    /// Rust kernel ahead of it has panicked.
    ///
    /// # Errors
    ///
    /// As for `launch`, and if the number or the sizes of the arguments are not the kernel's.
    ///
    /// # Safety
    ///
    /// The kernel is sound to run with these arguments and this grid, also on what a kernel that
    /// panicked has left. It writes only the buffers given by [`RawCall::buffer_mut`].
    #[track_caller]
    pub unsafe fn launch_raw(&self, grid: impl Into<Grid>, call: RawCall<'_>) -> Result<()> {
        let RawCall { kernel: RawKernel { backend, function }, bytes, sizes, buffers } = call;
        let (name, grid) = (function.limits.kernel, grid.into());
        if !Arc::ptr_eq(backend, &self.queue().backend) {
            return Err(self.wrong_device(&format!("kernel `{name}`"), backend));
        }
        let wanted = call.kernel.parameters().iter().map(|parameter| parameter.len());
        if !wanted.clone().eq(sizes.iter().copied()) {
            let wanted = Vec::from_iter(wanted);
            return Err(Error::Invalid(format!(
                "kernel `{name}` takes arguments of {wanted:?} bytes, but was given {sizes:?}"
            )));
        }
        let name = |index| format!("buffer {} of kernel `{name}`", index + 1);
        let launch = |own: &[Access<'_>]| self.launch_loaded(&grid, function, &bytes, own);
        self.with_cudarc_args(&buffers, name, launch).located()
    }
}

impl RawModule {
    /// The kernel with this name, which is mangled unless it is `extern "C"`.
    ///
    /// # Errors
    ///
    /// If the module has no such kernel, or the driver is older than CUDA 12.4.
    #[doc(alias = "cuModuleGetFunction")]
    #[track_caller]
    pub fn kernel(&self, name: &str) -> Result<RawKernel> {
        let code = self.module.function(name).map_err(|mut error| {
            if let Error::Driver(error) = &mut error {
                error.log = Some(format!("the kernel asked for is `{name}`"));
            }
            error
        });
        let function = code.and_then(|code| Function::raw(name, code)).located()?;
        Ok(RawKernel { backend: self.backend.clone(), function: Arc::new(function) })
    }
}

impl RawKernel {
    /// Starts a call. Each method of the result adds one argument.
    pub fn call(&self) -> RawCall<'_> {
        let len = self.parameters().last().map_or(0, |last| last.end);
        let bytes = vec![MaybeUninit::new(0); len];
        RawCall { kernel: self, bytes, sizes: Vec::new(), buffers: Vec::new() }
    }

    fn parameters(&self) -> &[std::ops::Range<usize>] {
        self.function.parameters.as_deref().unwrap_or_default()
    }
}

impl<'a> RawCall<'a> {
    /// Passes a number, a [`DevicePtr`](crate::DevicePtr) or a `#[repr(C)]` struct.
    pub fn value<T: Copy + 'static>(mut self, value: T) -> Self {
        let parameter = self.kernel.parameters().get(self.sizes.len());
        if let Some(parameter) = parameter.filter(|it| it.len() == size_of::<T>()) {
            // SAFETY: the range has the size of a `T`.
            unsafe {
                self.bytes[parameter.clone()].as_mut_ptr().cast::<T>().write_unaligned(value)
            };
        }
        self.sizes.push(size_of::<T>());
        self
    }

    /// Passes the address of a buffer that the kernel only reads.
    pub fn buffer<T: Element>(mut self, buffer: &'a impl Arg<[T]>) -> Self {
        let ((first, _), access) = buffer.bind();
        self.buffers.push(access);
        self.value(first)
    }

    /// Passes the address of a buffer that the kernel may write.
    pub fn buffer_mut<T: Pod>(mut self, buffer: &'a mut impl ArgMut<[Slot<T>]>) -> Self {
        let ((first, _), access) = buffer.bind_mut();
        self.buffers.push(access);
        self.value(first)
    }
}

impl fmt::Debug for RawModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RawModule(on {})", self.backend.info)
    }
}

impl fmt::Debug for RawKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RawKernel(`{}` on {})", self.function.limits.kernel, self.backend.info)
    }
}

impl fmt::Debug for RawCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RawCall({:?}, arguments of {:?} bytes)", self.kernel, self.sizes)
    }
}
