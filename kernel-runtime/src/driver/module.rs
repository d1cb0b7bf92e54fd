//! Loading and launching compiled code.

use super::link::Jit;
use super::{Context, Stream, call, fetch, sys};
use crate::base::{Resources, Shape};
use crate::error::{Error, Result};
use kernel_image::contract::abi::Options;
use std::ffi::{CString, c_void};
use std::ptr;

/// Loaded code. It is never unloaded, so its functions and variables stay valid.
#[derive(Clone, Copy)]
pub(crate) struct Module {
    pub(super) context: Context,
    raw: sys::CUmodule,
}

/// A kernel in a [`Module`].
#[derive(Clone, Copy)]
pub(crate) struct Function {
    pub(super) module: Module,
    pub(super) raw: sys::CUfunction,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}
// SAFETY: as above.
unsafe impl Send for Module {}
// SAFETY: as above.
unsafe impl Sync for Module {}

pub(super) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Invalid("GPU code or a name holds a zero byte".into()))
}

impl Module {
    pub fn from_ptx(context: Context, ptx: &str, options: &Options) -> Result<Self> {
        // SAFETY: the text has its terminator.
        unsafe { Self::load(context, c_string(ptx)?.as_bytes_with_nul(), options) }
    }

    /// # Safety
    ///
    /// `image` is a whole cubin, or PTX with a terminator: the driver is not told its length.
    pub unsafe fn load(context: Context, image: &[u8], options: &Options) -> Result<Self> {
        let _current = context.bind()?;
        let mut jit = Jit::new(options);
        let (count, keys, values) = jit.lists();
        // SAFETY: the caller's promise, and each key has its value.
        unsafe { fetch!(cuModuleLoadDataEx(image.as_ptr().cast(), count, keys, values)) }
            .map(|raw| Self { context, raw })
            .map_err(|error| jit.with_log(error))
    }

    pub fn function(self, name: &str) -> Result<Function> {
        let _current = self.context.bind()?;
        let name = c_string(name)?;
        // SAFETY: the module is loaded.
        let raw = unsafe { fetch!(cuModuleGetFunction(self.raw, name.as_ptr())) }?;
        Ok(Function { module: self, raw })
    }
}

impl Function {
    /// The handle as an integer, which identifies the kernel.
    pub fn number(self) -> usize {
        self.raw.addr()
    }

    /// Another kernel of the same module.
    pub fn sibling(self, name: &str) -> Result<Self> {
        self.module.function(name)
    }

    /// The address and size of a variable in the function's module.
    pub fn variable(self, name: &str) -> Result<(u64, usize)> {
        let _current = self.module.context.bind()?;
        let (name, mut size) = (c_string(name)?, 0);
        // SAFETY: the module is loaded.
        let address =
            unsafe { fetch!(cuModuleGetGlobal_v2(&mut size, self.module.raw, name.as_ptr())) }?;
        Ok((address, size))
    }

    pub fn resources(self) -> Result<Resources> {
        let _current = self.module.context.bind()?;
        // SAFETY: the module is loaded.
        let get = |which| unsafe { fetch!(cuFuncGetAttribute(which, self.raw)) };
        Ok(Resources {
            max_threads: get(sys::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as u32,
            shared: get(sys::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as usize,
            registers: Some(get(sys::CU_FUNC_ATTRIBUTE_NUM_REGS)? as u32),
            local: Some(get(sys::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as usize),
            constant: Some(get(sys::CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES)? as usize),
        })
    }

    pub fn allow_dynamic_shared(self, bytes: usize) -> Result<()> {
        let _current = self.module.context.bind()?;
        let limit = sys::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the module is loaded.
        unsafe { call!(cuFuncSetAttribute(self.raw, limit, bytes as i32)) }
    }

    pub fn blocks_per_multiprocessor(self, threads: u32, dynamic_shared: u32) -> Result<u32> {
        let _current = self.module.context.bind()?;
        let (threads, shared) = (threads as i32, dynamic_shared as usize);
        // SAFETY: the module is loaded.
        unsafe { fetch!(cuOccupancyMaxActiveBlocksPerMultiprocessor(self.raw, threads, shared)) }
            .map(|blocks| blocks as u32)
    }
}

impl Stream {
    /// # Safety
    ///
    /// `parameters` starts with the address of a value for each of the function's parameters, and
    /// the kernel is sound to run with them. The driver copies them before this returns.
    #[inline]
    pub unsafe fn launch(
        &self,
        function: Function,
        shape: &Shape,
        parameters: &mut [*const c_void],
    ) -> Result<()> {
        let &Shape { blocks: b, threads: t, shared, cooperative, starts_early, cluster, .. } =
            shape;
        let (f, values) = (function.raw, parameters.as_mut_ptr().cast());
        if cooperative {
            let stream = self.bound()?;
            // SAFETY: the caller's promise.
            return unsafe {
                call!(cuLaunchCooperativeKernel(
                    f, b.x, b.y, b.z, t.x, t.y, t.z, shared, *stream, values
                ))
            };
        } else if starts_early || cluster != [1; 3] {
            // SAFETY: the caller's promise.
            return unsafe { self.launch_with_attributes(function, shape, values) };
        }
        let (stream, extra) = (self.raw, ptr::null_mut());
        // SAFETY: the caller's promise.
        let launch = || unsafe {
            sys::cuLaunchKernel(f, b.x, b.y, b.z, t.x, t.y, t.z, shared, stream, values, extra)
        };
        self.context.within(launch, "cuLaunchKernel")
    }

    /// # Safety
    ///
    /// As for [`Self::launch`].
    unsafe fn launch_with_attributes(
        &self,
        function: Function,
        &Shape { blocks, threads, shared, cluster, starts_early, .. }: &Shape,
        values: *mut *mut c_void,
    ) -> Result<()> {
        let attribute = |id, value| sys::CUlaunchAttribute {
            id,
            padding: 0,
            value,
            rest: [0; 13],
            alignment: [],
        };
        let attributes = [
            attribute(sys::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, [1, 0, 0]),
            attribute(sys::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, cluster.map(u32::from)),
        ];
        let attributes =
            &attributes[usize::from(!starts_early)..1 + usize::from(cluster != [1; 3])];
        let stream = self.bound()?;
        let config = sys::CUlaunchConfig {
            grid: [blocks.x, blocks.y, blocks.z],
            block: [threads.x, threads.y, threads.z],
            shared_bytes: shared,
            stream: *stream,
            attributes: attributes.as_ptr(),
            attribute_count: attributes.len() as u32,
        };
        // SAFETY: the caller's promise.
        unsafe { call!(cuLaunchKernelEx(&config, function.raw, values, ptr::null_mut())) }
    }
}
