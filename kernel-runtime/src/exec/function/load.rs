//! Chooses a kernel's variant for a device, and has the driver load it.

use super::{Function, Library};
use crate::base::{DeviceInfo, Resources};
use crate::device::DYNAMIC_ALIGN;
use crate::driver::{self, Module};
use crate::error::{Error, Result};
use crate::exec::backend::Gpu;
use crate::exec::grid::limits::Limits;
use crate::exec::queue::Queue;
use crate::exec::statics;
use crate::registry::{self, Kernel, Missing};
use kernel_image::precondition::CHECKED_SUFFIX;
use kernel_image::{BASE_ARCH, Instance, Variant};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

/// The block size for a launch by count. The same on every device, so that the simulator tests
/// the shape that a GPU runs.
const USUAL_THREADS: u32 = 256;

fn unsupported(kernel: Kernel, why: impl std::fmt::Display) -> Error {
    Error::Unsupported(format!("can't run kernel `{}`: {why}", kernel.declaration.name))
}

impl Function {
    pub(super) fn load(kernel: Kernel, library: &Library, queue: &Arc<Queue>) -> Result<Self> {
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
        // `KERNEL_ARCH` may have left out the only variants that the kernel can have.
        let oldest = instance.filter(|_| !is_omitted).and_then(|instance| {
            let built = instance.variants.first().map(|it| (it.arch, it.exact));
            built.or(instance.omitted.first().map(|it| (it.number, it.exact)))
        });
        let needed = oldest.map_or(BASE_ARCH, |(arch, _)| arch).max(options.arch);
        let variant =
            instance.filter(|_| !is_omitted).and_then(|instance| instance.variant_for(device.arch));
        if device.arch < needed || (instance.is_some() && !is_omitted && variant.is_none()) {
            let which = if oldest.is_some_and(|(_, exact)| exact) { "itself" } else { "or later" };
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
