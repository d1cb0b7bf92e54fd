//! Orders a launch with the streams of those arguments that are cudarc's slices.

use crate::error::{Error, Result};
use crate::exec::allocation::Access;
use crate::host::Stream;

impl Stream {
    /// Has `launch` queue work on the `arguments` that are this device's, in order with the streams
    /// of those that are cudarc's. Any other is an error, in which `name` names it by its index.
    pub(crate) fn with_cudarc_args(
        &self,
        arguments: &[Access<'_>],
        name: impl Fn(usize) -> String,
        launch: impl FnOnce(&[Access<'_>]) -> Result<()>,
    ) -> Result<()> {
        let (mut own, mut cudarc_args) = (Vec::new(), Vec::new());
        for (index, &access) in arguments.iter().enumerate() {
            let Some(cudarc_arg) = access.cudarc_arg else {
                self.check_owns(&name(index), access)?;
                own.push(access);
                continue;
            };
            let here = self.driver("take a slice of cudarc's")?;
            let there = cudarc_arg.stream_in_context_of(here).ok_or_else(|| {
                let (name, ordinal, device) = (name(index), cudarc_arg.ordinal(), self.info());
                Error::WrongDevice(format!(
                    "{name} belongs to a context on GPU {ordinal} that {device} does not use; \
                     `Device::from_cudarc` gives a device that does"
                ))
            })?;
            cudarc_args.push((cudarc_arg, here, there));
        }
        cudarc_args.iter().try_for_each(|(_, here, there)| here.follow(there))?;
        let launched = launch(&own);
        for (cudarc_arg, here, there) in cudarc_args {
            // The slice may be freed as soon as this returns.
            there.follow(here).or_else(|_| here.synchronize())?;
            cudarc_arg.record_end_of_use(here);
        }
        launched
    }
}
