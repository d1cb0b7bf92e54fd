//! Where a static's value lives on a device, and how it reaches each kernel.
//!
//! A device holds one master copy of each value. Each loaded kernel has its own copy of the whole
//! static in its constant bank. There a global's address is set once, and a constant's value is
//! copied from the master before a launch whenever the master has been written since.

use super::allocation::{Access, Allocation, Mode};
use super::backend::{Backing, Placement};
use super::command::Command;
use super::copy;
use super::function::Library;
use super::queue::Queue;
use crate::base::lock;
use crate::error::{Error, Result};
use crate::registry::key_of;
use crate::{Element, driver};
use kernel_image::{Instance, Key};
use std::alloc::Layout;
use std::any::TypeId;
use std::sync::{Arc, Mutex};

/// What `device_static!` registers.
#[derive(Debug)]
pub struct Declared {
    name: &'static str,
    id: TypeId,
    constant: bool,
    /// Where the address or the value lies in the static.
    offset: usize,
    layout: Layout,
    initial: &'static [u8],
}

static DECLARED: Mutex<Vec<&'static Declared>> = Mutex::new(Vec::new());

impl Declared {
    pub(crate) const fn new<K: 'static, T: Element>(
        name: &'static str,
        constant: bool,
        offset: usize,
        initial: &'static T,
    ) -> Self {
        let first = std::ptr::from_ref(initial).cast();
        // SAFETY: an element has no padding.
        let initial = unsafe { std::slice::from_raw_parts(first, size_of::<T>()) };
        Self { name, id: TypeId::of::<K>(), constant, offset, layout: Layout::new::<T>(), initial }
    }

    /// Runs before `main`.
    pub fn register(&'static self) {
        lock(&DECLARED).push(self);
    }

    pub(crate) fn find(key: Key) -> Result<&'static Self> {
        let unknown = || Error::Invalid("a device static was not made by `device_static!`".into());
        lock(&DECLARED).iter().copied().find(|it| key_of(it.id) == key).ok_or_else(unknown)
    }

    pub(crate) fn master(&self, library: &Library, queue: &Arc<Queue>) -> Result<Arc<Allocation>> {
        library.statics.get(key_of(self.id), || {
            let master = Allocation::new(queue, self.layout, Placement::Device)?;
            copy::write(queue, self.initial, master.whole(Mode::Replace))?;
            Ok(master)
        })
    }
}

/// A static that one loaded kernel uses.
pub(crate) struct LinkedStatic {
    pub name: &'static str,
    pub key: Key,
    master: Arc<Allocation>,
    /// The size to count indices in, for the simulator's reports.
    element: usize,
    /// For a constant: the kernel's copy, and the master's version that it holds.
    copy: Option<(Arc<Allocation>, Mutex<u64>)>,
}

impl LinkedStatic {
    /// What the kernel reaches.
    pub fn access(&self) -> Access<'_> {
        let whole = match &self.copy {
            Some((copy, _)) => copy.whole(Mode::Read),
            None => self.master.whole(Mode::Update),
        };
        Access { element: self.element, ..whole }
    }

    /// For a constant, the master and the kernel's copy.
    pub fn constant(&self) -> Option<(Access<'_>, Access<'_>)> {
        let (copy, _) = self.copy.as_ref()?;
        Some((self.master.whole(Mode::Read), copy.whole(Mode::Replace)))
    }

    /// Brings a constant's copy up to date, if it is stale.
    pub fn refresh(&self, queue: &Arc<Queue>) -> Result<()> {
        let Some((_, held)) = &self.copy else { return Ok(()) };
        let (mut held, version) = (lock(held), self.master.history.version());
        if *held != version {
            let (master, copy) = self.constant().expect("it has a copy");
            Command::copy(master, copy).submit(queue)?;
            *held = version;
        }
        Ok(())
    }
}

/// Connects a kernel that is being loaded to the statics that it uses.
pub(crate) fn link(
    instance: Option<&Instance>,
    code: Option<driver::Function>,
    library: &Library,
    queue: &Arc<Queue>,
) -> Result<Vec<LinkedStatic>> {
    let symbols: Vec<_> = match instance {
        Some(instance) => instance.symbols.iter().map(|it| (it.key, it.name.as_str())).collect(),
        // Only the compiler can tell which a kernel uses.
        None => lock(&DECLARED).iter().map(|it| (key_of(it.id), it.name)).collect(),
    };
    let mut all = Vec::new();
    for (key, variable) in symbols {
        let declared = Declared::find(key)?;
        let &Declared { name, constant, offset, layout, .. } = declared;
        if layout.size() == 0 {
            continue;
        }
        let master = declared.master(library, queue)?;
        let copy = match code {
            Some(code) => {
                let bytes = if constant { layout.size() } else { size_of::<u64>() };
                let (address, size) = code.variable(variable)?;
                assert!(offset + bytes <= size, "the module holds the whole of `{name}`");
                let field =
                    Allocation::of(queue, Backing::Borrowed, address + offset as u64, bytes);
                if !constant {
                    let address = master.address.to_le_bytes();
                    copy::write(queue, &address, field.whole(Mode::Replace))?;
                    // Launches on other streams do not wait for this write.
                    queue.stream.synchronize()?;
                }
                constant.then_some(field)
            }
            None => {
                constant.then(|| Allocation::new(queue, layout, Placement::Device)).transpose()?
            }
        };
        let copy = copy.map(|copy| (copy, Mutex::new(0)));
        all.push(LinkedStatic { name, key, master, element: layout.align(), copy });
    }
    Ok(all)
}

/// Gives a module that has just been loaded the large constants that its PTX leaves out.
pub(crate) fn upload_tables(
    instance: &Instance,
    ptx: &str,
    code: driver::Function,
    queue: &Arc<Queue>,
) -> Result<()> {
    // Each variant has only the tables that it reads.
    for table in instance.tables.iter().filter(|table| ptx.contains(&format!(" {}[", table.name))) {
        let (address, size) = code.variable(&table.name)?;
        let variable = Allocation::of(queue, Backing::Borrowed, address, size);
        copy::write(queue, &table.bytes, variable.whole(Mode::Replace))?;
        // Launches on other streams do not wait for this write.
        queue.stream.synchronize()?;
    }
    Ok(())
}
