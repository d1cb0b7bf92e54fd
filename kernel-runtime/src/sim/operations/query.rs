//! What a kernel can ask about its launch.

use crate::sim::schedule::current;
use kernel_image::Key;

/// Inside a simulated kernel, the memory of the binding whose `symbol` is `key`.
pub(crate) fn symbol_address(key: Key) -> Option<*mut u8> {
    let job = current().try_worker()?.launch.job;
    let binding = job.bindings.iter().find(|binding| binding.symbol == Some(key))?;
    Some(binding.memory.as_ptr().wrapping_add(binding.bytes.start))
}

/// Inside a simulated kernel, the architecture that it runs on.
#[track_caller]
pub(crate) fn arch() -> u32 {
    current().worker().launch.settings.arch
}
