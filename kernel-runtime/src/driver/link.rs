//! The driver's JIT options and linker, and the parameters of other compilers' kernels.

use super::module::c_string;
use super::{Context, Module, call, check, sys, text_in};
use crate::error::{Error, Result};
use kernel_image::Object;
use kernel_image::contract::abi::Options;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{self, null_mut};

/// The options of the driver's compiler and linker, and the log that they write.
pub(super) struct Jit {
    log: Vec<u8>,
    keys: Vec<u32>,
    values: Vec<*mut c_void>,
}

impl Jit {
    pub fn new(options: &Options) -> Self {
        let mut log = vec![0_u8; 16 << 10];
        let number = ptr::without_provenance_mut::<c_void>;
        let mut settings = vec![
            (sys::CU_JIT_ERROR_LOG_BUFFER, log.as_mut_ptr().cast()),
            (sys::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, number(log.len())),
        ];
        if options.debug {
            settings.push((sys::CU_JIT_GENERATE_DEBUG_INFO, number(1)));
        } else if options.line_info {
            settings.push((sys::CU_JIT_GENERATE_LINE_INFO, number(1)));
        }
        let (keys, values) = settings.into_iter().unzip();
        Self { log, keys, values }
    }

    /// How many options there are, their keys and their values.
    pub fn lists(&mut self) -> (u32, *mut u32, *mut *mut c_void) {
        (self.keys.len() as u32, self.keys.as_mut_ptr(), self.values.as_mut_ptr())
    }

    pub fn with_log(&self, mut error: Error) -> Error {
        if let Error::Driver(error) = &mut error {
            error.log = Some(text_in(&self.log)).filter(|log| !log.is_empty());
        }
        error
    }
}

impl Module {
    /// Like [`Self::from_ptx`], for PTX that calls into `objects`.
    pub fn link(
        context: Context,
        ptx: &str,
        objects: &[Object],
        options: &Options,
    ) -> Result<Self> {
        let _current = context.bind()?;
        let (mut jit, ptx) = (Jit::new(options), c_string(ptx)?);
        let kind = |object: &Object| match object.is_fat {
            true => sys::CU_JIT_INPUT_FATBINARY,
            false => sys::CU_JIT_INPUT_CUBIN,
        };
        let inputs = objects.iter().map(|object| (kind(object), &*object.name, &*object.bytes));
        let mut inputs =
            [(sys::CU_JIT_INPUT_PTX, "Rust", ptx.as_bytes_with_nul())].into_iter().chain(inputs);
        let (count, keys, values) = jit.lists();
        // SAFETY: the options outlive the link, which only reads its inputs, and is told their
        // lengths. The cubin that it gives is whole, and lives until the link is destroyed.
        unsafe {
            let mut link = null_mut();
            call!(cuLinkCreate_v2(count, keys, values, &mut link))?;
            let added = inputs.try_for_each(|(kind, name, bytes)| {
                let (name, data) = (c_string(name)?, bytes.as_ptr().cast_mut().cast());
                let (name, len) = (name.as_ptr(), bytes.len());
                call!(cuLinkAddData_v2(link, kind, data, len, name, 0, null_mut(), null_mut()))
            });
            let (mut cubin, mut len) = (null_mut(), 0);
            let module = added
                .and_then(|()| call!(cuLinkComplete(link, &mut cubin, &mut len)))
                .map_err(|error| jit.with_log(error))
                .and_then(|()| {
                    Self::load(context, std::slice::from_raw_parts(cubin.cast(), len), options)
                });
            call!(cuLinkDestroy(link)).and(module)
        }
    }
}

impl super::Function {
    /// Where each parameter lies among the bytes of all.
    pub fn parameters(self) -> Result<Box<[Range<usize>]>> {
        let _current = self.module.context.bind()?;
        let mut parameters = Vec::new();
        loop {
            let (mut offset, mut size) = (0, 0);
            // SAFETY: the module is loaded.
            match unsafe {
                sys::cuFuncGetParamInfo(self.raw, parameters.len(), &mut offset, &mut size)
            } {
                sys::CUDA_ERROR_NOT_FOUND => {
                    let old =
                        "launching another compiler's kernel needs a driver for CUDA 12.4 or later";
                    return Err(Error::Unsupported(old.into()));
                }
                // No call gives their number.
                sys::CUDA_ERROR_INVALID_VALUE => return Ok(parameters.into()),
                result => check(result, "cuFuncGetParamInfo")?,
            }
            parameters.push(offset..offset + size);
        }
    }
}
