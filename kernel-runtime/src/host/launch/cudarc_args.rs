//! Orders a launch with the streams of those arguments that are cudarc's slices.

use crate::error::{Error, Result};
use crate::exec::allocation::Access;
use crate::host::Stream;

impl Stream {
    /// Has `launch` queue work on the `arguments` that are this device's, in order with the streams
    /// of those that are cudarc's. Any other is an error, in which `name` names it by its index.
    pub(crate) fn hosting(
        &self,
        arguments: &[Access<'_>],
        name: impl Fn(usize) -> String,
        launch: impl FnOnce(&[Access<'_>]) -> Result<()>,
    ) -> Result<()> {
        let (mut own, mut guests) = (Vec::new(), Vec::new());
        for (index, &access) in arguments.iter().enumerate() {
            let Some(guest) = access.guest else {
                self.check_owns(&name(index), access)?;
                own.push(access);
                continue;
            };
            let here = self.driver("take a slice of cudarc's")?;
            let there = guest.stream_beside(here).ok_or_else(|| {
                let (name, ordinal, device) = (name(index), guest.ordinal(), self.info());
                Error::WrongDevice(format!(
                    "{name} belongs to a context on GPU {ordinal} that {device} does not use; \
                     `Device::from_cudarc` gives a device that does"
                ))
            })?;
            guests.push((guest, here, there));
        }
        guests.iter().try_for_each(|(_, here, there)| here.follow(there))?;
        let launched = launch(&own);
        for (guest, here, there) in guests {
            // The slice may be freed as soon as this returns.
            there.follow(here).or_else(|_| here.synchronize())?;
            guest.leave(here);
        }
        launched
    }
}
