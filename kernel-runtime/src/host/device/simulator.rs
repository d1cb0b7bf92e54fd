//! Setting up a simulated device.

use crate::base::DeviceInfo;
use crate::error::{Error, Result};
use crate::exec::backend::{Backend, Kind, Origin, SimulatedDevice};
use crate::exec::settings::{self, ARCH, NUMBER, SIZE, SWITCH};
use crate::host::Device;
use crate::{Dim3, sim};
use kernel_image::BASE_ARCH;
use std::sync::Arc;

/// The settings of a simulated device.
///
/// One that is not set here comes from its environment variable, or else has its default.
///
/// ```
/// let device = kernel_runtime::Simulator::new().seed(7).arch(80).build()?;
/// assert_eq!(device.info().arch, 80);
/// # Ok::<(), kernel_runtime::Error>(())
/// ```
#[doc(alias("cudasim", "compute-sanitizer"))]
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Simulator {
    checks: Option<bool>,
    seed: Option<u64>,
    workers: Option<u64>,
    arch: Option<u32>,
    memory: Option<usize>,
}

impl Simulator {
    /// Nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to look for races, unwritten reads and misuse of warps. `KERNEL_SIM_CHECKS`; on.
    pub fn checks(self, on: bool) -> Self {
        Self { checks: Some(on), ..self }
    }

    /// Varies the order of threads and of streams. `KERNEL_SIM_SEED`; 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// The most host threads for one launch. `KERNEL_SIM_WORKERS`; one for each core.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers as u64), ..self }
    }

    /// The architecture to act as, such as 80 for sm_80. `KERNEL_SIM_ARCH`; 90.
    pub fn arch(self, arch: u32) -> Self {
        Self { arch: Some(arch), ..self }
    }

    /// The bytes that buffers may take. `KERNEL_SIM_MEMORY`; 16 GiB.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// Makes the device.
    ///
    /// # Errors
    ///
    /// If a variable is malformed, there are no workers, or the architecture is older than sm_75.
    pub fn build(&self) -> Result<Device> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let workers = settings::get(self.workers, "KERNEL_SIM_WORKERS", NUMBER)?;
        let settings = sim::Settings {
            checks: settings::get(self.checks, "KERNEL_SIM_CHECKS", SWITCH)?.unwrap_or(true),
            seed: settings::get(self.seed, "KERNEL_SIM_SEED", NUMBER)?.unwrap_or(0),
            workers: workers.map_or_else(cores, |workers| workers as usize),
            arch: settings::get(self.arch, "KERNEL_SIM_ARCH", ARCH)?.unwrap_or(90),
        };
        let memory = settings::get(self.memory, "KERNEL_SIM_MEMORY", SIZE)?.unwrap_or(16 << 30);
        let sim::Settings { workers, arch, .. } = settings;
        if workers == 0 {
            return Err(Error::Invalid("the simulator needs at least one worker".into()));
        }
        if arch < BASE_ARCH {
            let why = format!("the simulator can't be sm_{arch}: the oldest is sm_{BASE_ARCH}");
            return Err(Error::Invalid(why));
        }
        let limits = sim::Multiprocessor::of(arch);
        let info = DeviceInfo {
            ordinal: None,
            name: "simulator".into(),
            arch,
            driver: None,
            memory,
            l2_cache: 0,
            multiprocessors: sim::MULTIPROCESSORS,
            max_threads_per_multiprocessor: limits.threads,
            max_threads_per_block: 1024,
            max_block: Dim3::new(1024, 1024, 64),
            max_grid: Dim3::new(i32::MAX as u32, 65535, 65535),
            max_shared_per_block: limits.shared_per_block(),
            managed_memory: true,
        };
        let kind = Kind::Simulated(Arc::new(SimulatedDevice::new(settings, memory)));
        Device::on(&Arc::new(Backend { info, kind }), Arc::default(), Origin::New(0))
    }
}
