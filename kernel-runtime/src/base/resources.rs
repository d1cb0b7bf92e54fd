//! What a loaded kernel takes of a multiprocessor.

use super::DeviceInfo;
use kernel_image::Instance;

/// What the driver, or on a simulator the compiler, says about a kernel.
#[derive(Clone, Copy)]
pub(crate) struct Resources {
    pub max_threads: u32,
    pub shared: usize,
    pub registers: Option<u32>,
    pub local: Option<usize>,
    pub constant: Option<usize>,
}

impl Resources {
    pub fn declared(instance: Option<&Instance>, device: &DeviceInfo) -> Self {
        Self {
            max_threads: device.max_threads_per_block,
            shared: instance.map_or(0, |instance| instance.static_shared as usize),
            registers: None,
            local: None,
            constant: None,
        }
    }
}
