//! A kernel loaded on one device.

use super::allocation::Allocation;
use super::backend::Gpu;
use super::driver::{self, Module};
use super::grid::{Limits, Shape};
use super::kernel_info::Resources;
use super::queue::Queue;
use super::stack::Stacks;
use super::statics::{self, Used};
use super::{DeviceInfo, Error, Grid, Result, lock};
use crate::call::Kernel;
use crate::device::DYNAMIC_ALIGN;
use crate::registry::{self, Missing};
use kernel_image::contract::abi::MAX_STATIC_SHARED;
use kernel_image::precondition::CHECKED_SUFFIX;
use kernel_image::{BASE_ARCH, Instance, Key, Variant};
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

/// The block size for a launch by count. The same on every device, so that the simulator tests
/// the shape that a GPU runs.
const USUAL_THREADS: u32 = 256;

/// Values that are made once, without holding up those who want another.
pub(super) struct Lazily<T>(Mutex<HashMap<Key, Arc<Mutex<Option<T>>>>>);

impl<T> Default for Lazily<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Lazily<T> {
    pub fn get(&self, key: Key, make: impl FnOnce() -> Result<T>) -> Result<T> {
        let cell = lock(&self.0).entry(key).or_default().clone();
        let mut cell = lock(&cell);
        Ok(match &*cell {
            Some(value) => value,
            None => cell.insert(make()?),
        }
        .clone())
    }
}

/// The kernels and statics on one device.
#[derive(Default)]
pub(super) struct Library {
    functions: Lazily<Arc<Function>>,
    pub statics: Lazily<Arc<Allocation>>,
    pub stacks: Stacks,
}

impl Library {
    /// Loads `kernel` if this is its first use. That may submit work to `queue`.
    pub fn function(&self, kernel: Kernel, queue: &Arc<Queue>) -> Result<Arc<Function>> {
        self.functions.get(kernel.key(), || {
            let function = Arc::new(Function::load(kernel, self, queue)?);
            self.stacks.provide(&function, queue).map(|()| function)
        })
    }
}

/// One queue's own index of the library, which a launch reads without another lock.
pub(super) type Functions = HashMap<FunctionKey, Known, BuildHasherDefault<Unhashed>>;

pub(super) struct Known {
    pub function: Arc<Function>,
    /// The last grid that passed the checks. Most launches repeat it.
    pub last: Option<(Grid, Shape)>,
}

/// A key is already a hash.
#[derive(PartialEq, Eq)]
pub(super) struct FunctionKey(pub Key);

impl std::hash::Hash for FunctionKey {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.0[0]);
    }
}

#[derive(Default)]
pub(super) struct Unhashed(u64);

impl Hasher for Unhashed {
    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("a key is one word")
    }

    #[inline]
    fn write_u64(&mut self, word: u64) {
        self.0 = word;
    }
}

pub(super) struct Function {
    /// `None` for another compiler's kernel, which has `parameters` instead.
    pub kernel: Option<Kernel>,
    /// Where each argument lies among a launch's bytes.
    pub parameters: Option<Box<[std::ops::Range<usize>]>>,
    /// `None` on a simulator whose build could not compile kernels.
    pub instance: Option<&'static Instance>,
    pub variant: Option<&'static Variant>,
    /// `None` on a simulator.
    pub code: Option<driver::Function>,
    /// What runs in its place when the variant's precondition fails.
    pub checked: Option<driver::Function>,
    /// The code was loaded from a cubin.
    pub precompiled: bool,
    pub resources: Resources,
    pub limits: Limits,
    pub prints: bool,
    pub statics: Vec<Used>,
    /// The bytes that its recursion may use.
    pub stack_limit: AtomicUsize,
    /// The driver has been told that blocks may use all of the shared memory.
    opted_in: AtomicBool,
    /// The threads and shared bytes of the last cooperative launch, and the blocks that fit.
    last_resident: Mutex<(u32, u32, u32)>,
}

fn unsupported(kernel: Kernel, why: impl std::fmt::Display) -> Error {
    Error::Unsupported(format!("can't run kernel `{}`: {why}", kernel.declaration.name))
}

impl Function {
    fn load(kernel: Kernel, library: &Library, queue: &Arc<Queue>) -> Result<Self> {
        let (device, gpu) = (&queue.backend.info, queue.backend.gpu());
        let options = kernel.declaration.options;
        let instance = match registry::find(kernel) {
            Ok(instance) => Some(instance),
            Err(Missing::Unavailable(_)) if gpu.is_none() => None,
            Err(missing) => return Err(unsupported(kernel, missing)),
        };
        let is_omitted = instance.is_some_and(|instance| instance.omits(device.arch));
        if is_omitted && gpu.is_some() {
            let why = format!("it was built with a KERNEL_ARCH that leaves out sm_{}", device.arch);
            return Err(unsupported(kernel, why));
        }
        let oldest =
            instance.filter(|_| !is_omitted).and_then(|instance| instance.variants.first());
        let needed = oldest.map_or(BASE_ARCH, |oldest| oldest.arch).max(options.arch);
        let variant =
            instance.filter(|_| !is_omitted).and_then(|instance| instance.variant_for(device.arch));
        if device.arch < needed || (instance.is_some() && !is_omitted && variant.is_none()) {
            let which = if oldest.is_some_and(|it| it.exact) { "itself" } else { "or later" };
            return Err(unsupported(kernel, format!("it needs sm_{needed} {which}, not {device}")));
        }
        let loaded = match (gpu, instance.zip(variant)) {
            (Some(gpu), Some(image)) => Some(compile(kernel, image, gpu, device)?),
            _ => None,
        };
        let (code, variant) = (loaded.map(|it| it.code), loaded.map(|it| it.variant).or(variant));
        if let Some((loaded, instance)) = loaded.zip(instance) {
            statics::upload_tables(instance, &loaded.variant.ptx, loaded.code, queue)?;
        }
        let is_split =
            variant.and_then(|it| it.precondition.as_ref()).is_some_and(|it| it.is_split);
        let checked = code
            .zip(instance)
            .filter(|_| is_split)
            .map(|(code, instance)| code.sibling(&format!("{}{CHECKED_SUFFIX}", instance.entry)));
        let checked = checked.transpose()?;
        let mut resources = match code {
            Some(code) => code.resources()?,
            None => Resources::declared(instance, device),
        };
        // A launch must fit whichever copy runs.
        if let Some(other) = checked.map(driver::Function::resources).transpose()? {
            resources.max_threads = resources.max_threads.min(other.max_threads);
            resources.shared = resources.shared.max(other.shared);
        }
        let (max_threads, bound_by) = [
            (device.max_threads_per_block, "the device allows"),
            (options.max_threads, "its `max_threads` option allows"),
            (resources.max_threads, "its registers leave room for"),
        ]
        .into_iter()
        .filter(|&(threads, _)| threads != 0)
        .min_by_key(|&(threads, _)| threads)
        .expect("the device has a limit");
        let shared_padding = code.map_or(0, |_| resources.shared.wrapping_neg() % DYNAMIC_ALIGN);
        let limits = Limits {
            kernel: kernel.declaration.name,
            max_threads,
            bound_by,
            preferred_threads: USUAL_THREADS.min(max_threads),
            static_shared: resources.shared + shared_padding,
            shared_padding,
            // Older drivers can't put such a launch in a graph.
            starts_early: variant.is_some_and(|it| it.starts_early) && device.driver >= Some(12030),
            cooperative: instance.is_some_and(|instance| instance.cooperative),
        };
        Ok(Self {
            kernel: Some(kernel),
            parameters: None,
            instance,
            variant,
            code,
            checked,
            precompiled: loaded.is_some_and(|it| it.precompiled),
            resources,
            limits,
            prints: instance.is_some_and(Instance::prints),
            statics: statics::link(instance, code, library, queue)?,
            stack_limit: AtomicUsize::new(0),
            opted_in: AtomicBool::new(false),
            last_resident: Mutex::default(),
        })
    }

    /// Another compiler's kernel. Its name stays, as its module does.
    pub fn raw(name: &str, code: driver::Function) -> Result<Self> {
        let (resources, parameters) = (code.resources()?, code.parameters()?);
        let limits = Limits {
            kernel: String::leak(name.into()),
            max_threads: resources.max_threads,
            bound_by: "its launch bounds and registers allow",
            preferred_threads: USUAL_THREADS.min(resources.max_threads),
            static_shared: resources.shared,
            shared_padding: 0,
            cooperative: false,
            starts_early: false,
        };
        Ok(Self {
            kernel: None,
            parameters: Some(parameters),
            instance: None,
            variant: None,
            code: Some(code),
            checked: None,
            precompiled: false,
            resources,
            limits,
            prints: false,
            statics: Vec::new(),
            stack_limit: AtomicUsize::new(0),
            opted_in: AtomicBool::new(false),
            last_resident: Mutex::default(),
        })
    }

    /// Does what a launch of this shape needs first, and checks that a cooperative one fits.
    #[inline]
    pub fn prepare(&self, shape: &Shape, device: &DeviceInfo) -> Result<()> {
        self.allow_shared(shape.shared, device)?;
        if shape.cooperative { self.check_resident(shape, device) } else { Ok(()) }
    }

    #[inline]
    fn allow_shared(&self, dynamic: u32, device: &DeviceInfo) -> Result<()> {
        // Static memory counts toward the amount that needs no opt-in.
        if dynamic as usize + self.resources.shared > MAX_STATIC_SHARED as usize
            && !self.opted_in.load(Acquire)
        {
            for code in self.code.into_iter().chain(self.checked) {
                code.allow_dynamic_shared(device.max_shared_per_block - self.resources.shared)?;
            }
            self.opted_in.store(true, Release);
        }
        Ok(())
    }

    fn check_resident(&self, shape: &Shape, device: &DeviceInfo) -> Result<()> {
        let &Shape { blocks, threads, shared, .. } = shape;
        let threads = threads.x * threads.y * threads.z;
        let blocks = u64::from(blocks.x) * u64::from(blocks.y) * u64::from(blocks.z);
        let mut last = lock(&self.last_resident);
        if (last.0, last.1) != (threads, shared) {
            *last = (threads, shared, self.resident_blocks(threads, shared, device)?);
        }
        if blocks > last.2.into() {
            return Err(self.limits.refuse(format_args!(
                "it waits for its whole grid, so all {blocks} blocks must run at once, but at \
                 most {} blocks of {threads} threads fit on {device}",
                last.2
            )));
        }
        Ok(())
    }

    /// How many blocks of this size, which is within the limits, run at once.
    pub fn resident_blocks(&self, threads: u32, shared: u32, device: &DeviceInfo) -> Result<u32> {
        self.allow_shared(shared, device)?;
        Ok(match self.code {
            Some(code) => code.blocks_per_multiprocessor(threads, shared)? * device.multiprocessors,
            None => {
                let shared = shared as usize + self.resources.shared;
                crate::sim::Multiprocessor::of(device.arch).blocks_of(threads, shared)
                    * device.multiprocessors
            }
        })
    }
}

#[derive(Clone, Copy)]
struct Loaded {
    code: driver::Function,
    variant: &'static Variant,
    /// It came from a cubin.
    precompiled: bool,
}

/// Loads the newest variant that runs on `gpu`, or an older one if the driver is too old for that.
fn compile(
    kernel: Kernel,
    (instance, newest): (&'static Instance, &'static Variant),
    gpu: &Gpu,
    device: &DeviceInfo,
) -> Result<Loaded> {
    let options = &kernel.declaration.options;
    let cubin = instance.cubins.iter().find(|cubin| cubin.arch == device.arch);
    // SAFETY: ptxas wrote the bytes.
    let loaded = cubin.map(|cubin| unsafe { Module::load(gpu.context, &cubin.bytes, options) });
    // A driver older than that ptxas may refuse them, and still compile the PTX.
    if let Some(Ok(module)) = loaded {
        let code = module.function(&instance.entry)?;
        return Ok(Loaded { code, variant: newest, precompiled: true });
    }
    let found = device.driver.expect("a GPU has a driver");
    let runs = |it: &&Variant| it.target().runs_on(device.arch);
    let variants = || instance.variants.iter().filter(runs);
    let Some(variant) = variants().rfind(|it| it.driver <= found) else {
        let needed = variants().map(|it| it.driver).fold(newest.driver, u32::min);
        let [needed, found] = [needed, found].map(driver::release);
        let why = format!("it needs a driver for CUDA {needed} or later, and this one is {found}");
        return Err(unsupported(kernel, why));
    };
    let module = match &instance.objects[..] {
        [] => Module::from_ptx(gpu.context, &variant.ptx, options),
        objects => Module::link(gpu.context, &variant.ptx, objects, options),
    };
    Ok(Loaded { code: module?.function(&instance.entry)?, variant, precompiled: false })
}
