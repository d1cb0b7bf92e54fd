//! A GPU or a simulator.

pub(crate) mod choice;
pub(crate) mod simulator;

use super::{DeviceChoice, Simulator, Stream};
use crate::base::{lock, push_weak};
use crate::error::{Error, Located, Result};
use crate::exec::backend::{Backend, Gpu, Kind, Origin};
use crate::exec::function::{Library, OnceMap};
use crate::exec::queue::Queue;
use crate::{DeviceInfo, driver};
use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, Once, Weak};

/// A GPU or a simulator, with a default stream.
///
/// It dereferences to that [`Stream`], so `device.upload(..)` and `device.launch(..)` go there, and
/// a function that takes `&Stream` takes `&device`.
///
/// Clones share the default stream. Each call to [`Device::gpu`] gives a new one on the same GPU,
/// and buffers pass freely between those. Each simulator is a device of its own.
#[doc(alias("CUdevice", "CUcontext", "cudaSetDevice"))]
#[derive(Clone)]
pub struct Device {
    stream: Stream,
    /// The other streams made from this one or its clones.
    others: Arc<Mutex<Vec<Weak<Queue>>>>,
}

impl Device {
    /// The device that `KERNEL_DEVICE` names, else the first GPU, else the simulator, with a note
    /// on stderr.
    ///
    /// # Errors
    ///
    /// If `KERNEL_DEVICE` names no device, or a GPU is present but fails.
    #[track_caller]
    pub fn auto() -> Result<Self> {
        if let Some(choice) =
            DeviceChoice::from_environment()?.filter(|&choice| choice != DeviceChoice::Auto)
        {
            return Self::open(choice);
        }
        if !Self::list()?.is_empty() {
            return Self::gpu(0);
        }
        static NOTE: Once = Once::new();
        NOTE.call_once(|| {
            eprintln!("note: {}, so kernels run on the simulator", driver::absence())
        });
        Simulator::new().build()
    }

    /// The GPU with this ordinal, through its primary context.
    ///
    /// # Errors
    ///
    /// [`Error::NoDevice`] if there is no such GPU, or an error if the driver is too old or fails.
    #[doc(alias = "cuDevicePrimaryCtxRetain")]
    #[track_caller]
    pub fn gpu(ordinal: usize) -> Result<Self> {
        let (backend, library) = in_context(ordinal, 0, driver::Context::primary).located()?;
        Self::on(&backend, library, Origin::New(0)).located()
    }

    /// A new simulator, as the `KERNEL_SIM_*` variables set it up. [`Simulator`] sets it up in code.
    ///
    /// # Panics
    ///
    /// If one of those variables is malformed.
    #[track_caller]
    pub fn simulator() -> Self {
        match Simulator::new().build() {
            Ok(device) => device,
            Err(error) => panic!("{error}"),
        }
    }

    /// The device that `choice` names.
    ///
    /// # Errors
    ///
    /// If there is no such device, or it fails to start.
    #[track_caller]
    pub fn open(choice: DeviceChoice) -> Result<Self> {
        match choice {
            DeviceChoice::Auto => Self::auto(),
            DeviceChoice::Gpu(ordinal) => Self::gpu(ordinal),
            DeviceChoice::Simulator => Simulator::new().build(),
            DeviceChoice::Best => match most_capable(&Self::list()?) {
                Some(ordinal) => Self::gpu(ordinal),
                None => Err(no_device(format_args!("there is no best GPU"))),
            },
        }
    }

    /// The device that the command line names, as [`DeviceChoice::from_args`] reads it.
    ///
    /// # Errors
    ///
    /// If the argument is malformed, and as for [`open`](Self::open).
    #[track_caller]
    pub fn from_args() -> Result<Self> {
        Self::open(DeviceChoice::from_args(std::env::args_os().skip(1))?)
    }

    /// The GPUs, by ordinal. There are none if there is no driver.
    ///
    /// # Errors
    ///
    /// If a driver is installed but is too old or fails.
    #[doc(alias = "cudaGetDeviceCount")]
    #[track_caller]
    pub fn list() -> Result<Vec<DeviceInfo>> {
        driver::gpus().located()
    }

    pub(crate) fn on(
        backend: &Arc<Backend>,
        library: Arc<Library>,
        origin: Origin,
    ) -> Result<Self> {
        Ok(Self { stream: Stream::new(backend, library, origin)?, others: Arc::default() })
    }

    /// A new stream.
    ///
    /// # Errors
    ///
    /// If the driver fails.
    #[doc(alias = "cudaStreamCreate")]
    #[track_caller]
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with_priority(0)
    }

    /// A new stream whose blocks start ahead of those of streams with a lower `priority`. The
    /// usual priority is 0, and one past the GPU's highest, often 5, counts as the highest.
    ///
    /// # Errors
    ///
    /// If the driver fails.
    #[doc(alias = "cudaStreamCreateWithPriority")]
    #[track_caller]
    pub fn stream_with_priority(&self, priority: u8) -> Result<Stream> {
        let stream =
            Stream::new(self.backend(), self.library().clone(), Origin::New(priority)).located()?;
        push_weak(&mut lock(&self.others), stream.queue());
        Ok(stream)
    }

    /// Waits for the default stream and all that [`stream`](Self::stream) has made.
    ///
    /// # Errors
    ///
    /// A kernel's failure. If several streams have failed, this returns one error, and later waits
    /// return the others.
    #[doc(alias = "cudaDeviceSynchronize")]
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        let others: Vec<_> = lock(&self.others).iter().filter_map(Weak::upgrade).collect();
        others.iter().try_for_each(|queue| queue.stream.synchronize()).located()?;
        self.stream.synchronize()?;
        others.iter().try_for_each(|queue| queue.wait()).located()
    }

    /// The bytes that buffers could still take.
    ///
    /// # Errors
    ///
    /// If the driver fails.
    #[doc(alias = "cudaMemGetInfo")]
    #[track_caller]
    pub fn free_memory(&self) -> Result<usize> {
        self.backend().free_memory().located()
    }

    /// Waits as [`synchronize`](Self::synchronize) does, then hands the memory of dropped buffers
    /// back to the driver. Until then it is kept for new buffers, and other libraries and
    /// processes can't have it.
    ///
    /// # Errors
    ///
    /// As for [`synchronize`](Self::synchronize).
    #[doc(alias = "cudaMemPoolTrimTo")]
    #[track_caller]
    pub fn trim(&self) -> Result<()> {
        self.synchronize()?;
        self.backend().gpu().map_or(Ok(()), |gpu| gpu.context.trim()).located()
    }

    /// Sets the bytes of stack that each thread's recursion may use. The default has room for about
    /// 256 levels, within 64 KiB. A thread that needs more panics.
    ///
    /// The driver sets that much aside for every thread that can run at once.
    ///
    /// # Errors
    ///
    /// If `bytes` is past the hardware's limit on local memory, or the GPU has no room for the
    /// stacks.
    #[doc(alias("cudaDeviceSetLimit", "cudaLimitStackSize"))]
    #[track_caller]
    pub fn set_stack_size(&self, bytes: usize) -> Result<()> {
        self.library().stacks.set(bytes, self.queue()).located()
    }

    fn backend(&self) -> &Arc<Backend> {
        &self.queue().backend
    }
}

/// A GPU in the context that `enter` gives the first time. `id` is 0 for the primary one.
pub(crate) fn in_context(
    ordinal: usize,
    id: u64,
    enter: impl FnOnce(&DeviceInfo) -> Result<driver::Context>,
) -> Result<(Arc<Backend>, Arc<Library>)> {
    static OPEN: LazyLock<OnceMap<(Arc<Backend>, Arc<Library>)>> = LazyLock::new(OnceMap::default);
    OPEN.get([ordinal as u64, id], || {
        let Some(info) = driver::gpus()?.into_iter().nth(ordinal) else {
            return Err(no_device(format_args!("there is no GPU {ordinal}")));
        };
        let gpu = Gpu::new(enter(&info)?);
        Ok((Arc::new(Backend { info, kind: Kind::Gpu(Arc::new(gpu)) }), Arc::default()))
    })
}

/// The newest architecture, then the most multiprocessors, the most memory, the lowest ordinal.
fn most_capable(gpus: &[DeviceInfo]) -> Option<usize> {
    gpus.iter().rev().max_by_key(|gpu| (gpu.arch, gpu.multiprocessors, gpu.memory))?.ordinal
}

/// The error for a choice that names no device. It lists those that exist.
pub(crate) fn no_device(problem: fmt::Arguments<'_>) -> Error {
    let gpus = match driver::gpus() {
        Ok(gpus) if gpus.is_empty() => format!("and no GPU ({})", driver::absence()),
        Ok(gpus) => {
            let named = gpus.iter().enumerate().map(|(i, gpu)| format!("`{i}` for {}", gpu.name));
            named.chain(["and `best`".into()]).collect::<Vec<_>>().join(", ")
        }
        Err(error) => format!("and no GPU ({error})"),
    };
    Error::NoDevice(format!("{problem}; the choices are `auto`, `sim` for the simulator, {gpus}"))
}

impl std::ops::Deref for Device {
    type Target = Stream;

    #[inline]
    fn deref(&self) -> &Stream {
        &self.stream
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info().fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_gpu_is_the_newest_then_the_largest_then_the_first() {
        let model = Device::simulator().info().clone();
        let best =
            |gpus: &[(u32, u32)]| {
                let gpus = gpus.iter().enumerate().map(|(i, &(arch, multiprocessors))| {
                    DeviceInfo { ordinal: Some(i), arch, multiprocessors, ..model.clone() }
                });
                most_capable(&gpus.collect::<Vec<_>>())
            };
        assert_eq!(best(&[]), None);
        assert_eq!(best(&[(80, 108), (90, 60), (75, 200)]), Some(1));
        assert_eq!(best(&[(90, 60), (90, 132), (90, 132)]), Some(1));
    }
}
