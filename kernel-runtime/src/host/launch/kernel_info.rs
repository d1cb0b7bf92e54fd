//! What a kernel uses of a device, and how much of it runs at once.

use crate::Call;
use crate::base::Resources;
use crate::error::{Error, Located, Result};
pub use crate::exec::function::Occupancy;
use crate::host::Stream;

/// A kernel as it is on one device. What only machine code can tell is `None` on the simulator.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The function's name.
    pub name: &'static str,
    /// The PTX for this device, or `None` if the build could not compile kernels.
    pub ptx: Option<&'static str>,
    /// The architecture that the PTX was compiled for, such as 75.
    pub arch: Option<u32>,
    /// Whether the device runs machine code from the build, so that it compiled no PTX.
    pub precompiled: bool,
    /// The libdevice file that supplied the maths functions, if one did.
    pub libdevice: Option<&'static str>,
    /// Registers for each thread.
    pub registers: Option<u32>,
    /// Bytes of static shared memory for each block.
    pub shared_memory: usize,
    /// Bytes of local memory for each thread: its stack, and registers that spilled.
    pub local_memory: Option<usize>,
    /// Bytes of constant memory.
    pub constant_memory: Option<usize>,
    /// The most threads in a block.
    pub max_threads: u32,
    /// Whether it waits for its whole grid, which must therefore fit on the device at once.
    pub cooperative: bool,
}

impl Stream {
    /// Describes the kernel of `call`, loading it if need be. Nothing is launched.
    ///
    /// # Errors
    ///
    /// If the device can't run the kernel.
    #[doc(alias = "cudaFuncGetAttributes")]
    #[track_caller]
    pub fn kernel_info(&self, call: &impl Call) -> Result<KernelInfo> {
        let function = self.function(call.kernel()).located()?;
        let Resources { shared, registers, local, constant, .. } = function.resources;
        Ok(KernelInfo {
            name: function.limits.kernel,
            ptx: function.variant.map(|variant| variant.ptx.as_str()),
            arch: function.variant.map(|variant| variant.arch),
            precompiled: function.precompiled,
            libdevice: function.instance.and_then(|instance| instance.libdevice.as_deref()),
            registers,
            shared_memory: shared,
            local_memory: local,
            constant_memory: constant,
            max_threads: function.limits.max_threads,
            cooperative: function.limits.cooperative,
        })
    }

    /// How many blocks of `threads`, each with `shared` bytes of dynamic shared memory, run at
    /// once for the kernel of `call`. Nothing is launched.
    ///
    /// # Errors
    ///
    /// If the device can't run the kernel, or the block is empty or past a limit.
    #[doc(alias = "cudaOccupancyMaxActiveBlocksPerMultiprocessor")]
    #[track_caller]
    pub fn occupancy(&self, call: &impl Call, threads: u32, shared: usize) -> Result<Occupancy> {
        let (function, device) = (self.function(call.kernel()).located()?, self.info());
        if threads == 0 {
            return Err(Error::Invalid("a block of no threads has no occupancy".into()));
        }
        function.limits.check_block(threads.into(), shared, device)?;
        function.occupancy(threads, function.limits.padded(shared), device).located()
    }
}
