//! Statics that live on each device, where kernels and the host both reach them.
//!
//! A device holds one master copy of each value. Each loaded kernel has its own copy of the whole
//! static in its constant bank. There a global's address is set once, and a constant's value is
//! copied from the master before a launch whenever the master has been written since.

use super::allocation::{Access, Allocation, Mode};
use super::backend::{Backing, Placement};
use super::error::Located;
use super::function::Library;
use super::graph::Command;
use super::queue::Queue;
use super::{Error, Result, Stream, driver, lock, transfer};
use crate::call::key_of;
use crate::lower::on_device;
use crate::{DevicePtr, Element, Pod, Slot, sim};
use kernel_image::abi::SYMBOL_MAGIC;
use kernel_image::{Instance, Key};
use std::alloc::Layout;
use std::any::TypeId;
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::{MaybeUninit, offset_of};
use std::ops::{Deref, Index};
use std::sync::{Arc, Mutex};

/// Declares statics that live on the device. Each is a [`Global`] or a [`Constant`].
///
/// Each device has its own value, which starts as the one given and lasts as long as the device.
///
/// ```
/// use kernel_runtime::prelude::*;
///
/// device_static! {
///     /// Kernels count with `HITS.atomic_add(1)`.
///     static HITS: Global<u32> = 0;
///     pub static WEIGHTS: Constant<[f32; 3]> = [0.25, 0.5, 0.25];
/// }
///
/// let device = Device::simulator();
/// WEIGHTS.on(&device)?.write(&[0.0, 1.0, 0.0])?;
/// assert_eq!(HITS.on(&device)?.read()?, 0);
/// # Ok::<(), kernel_runtime::Error>(())
/// ```
#[macro_export]
macro_rules! device_static {
    ($($(#[$meta:meta])* $vis:vis static $name:ident: $kind:ident<$type:ty> = $value:expr;)*) => {$(
        $(#[$meta])*
        $vis static $name: $crate::$kind<$type> = {
            struct __Key;
            impl $crate::__private::Marks for __Key {
                type Static = $crate::$kind<$type>;
            }
            static __INITIAL: $type = $value;
            #[allow(unexpected_cfgs)]
            const _: () = {
                $crate::__private::inventory::submit! {
                    $crate::$kind::<$type>::declare::<__Key>(::core::stringify!($name), &__INITIAL)
                }
            };
            $crate::$kind::<$type>::declared::<__Key>()
        };
    )*};
}

/// What [`device_static!`] registers.
pub struct Declared {
    name: &'static str,
    id: TypeId,
    constant: bool,
    /// Where the address or the value lies in the static.
    offset: usize,
    layout: Layout,
    initial: &'static [u8],
}

inventory::collect!(Declared);

impl Declared {
    const fn new<K: 'static, T: Element>(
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

    fn find(key: Key) -> Result<&'static Self> {
        let unknown = || Error::Invalid("a device static was not made by `device_static!`".into());
        inventory::iter::<Self>().find(|it| key_of(it.id) == key).ok_or_else(unknown)
    }

    fn master(&self, library: &Library, queue: &Arc<Queue>) -> Result<Arc<Allocation>> {
        library.statics.get(key_of(self.id), || {
            let master = Allocation::new(queue, self.layout, Placement::Device)?;
            transfer::write(queue, self.initial, master.whole(Mode::Replace))?;
            Ok(master)
        })
    }
}

/// The start of each static, by which the compiler knows it.
#[repr(C)]
struct Header {
    magic: [u8; 16],
    id: TypeId,
}

impl Header {
    const fn new<K: 'static>() -> Self {
        Self { magic: SYMBOL_MAGIC, id: TypeId::of::<K>() }
    }

    /// The value, in a simulated kernel.
    #[track_caller]
    fn simulated(&self, layout: Layout) -> *mut u8 {
        match sim::symbol_address(key_of(self.id)) {
            Some(address) => address,
            None if layout.size() == 0 => std::ptr::without_provenance_mut(layout.align()),
            None => panic!("a device static was used outside a kernel; on the host, call `on`"),
        }
    }

    #[track_caller]
    fn on<T>(&self, stream: &Stream) -> Result<Symbol<T>> {
        let declared = Declared::find(key_of(self.id))?;
        let master = declared.master(stream.library(), stream.queue()).located()?;
        Ok(Symbol { stream: stream.clone(), master, value: PhantomData })
    }
}

/// A static in global memory, which kernels read and write. See [`device_static!`].
///
/// In a kernel it is a [`Slot`], and each element of an array is one too: `COUNTS[i]`.
#[repr(C)]
pub struct Global<T> {
    header: Header,
    address: UnsafeCell<u64>,
    value: PhantomData<T>,
}

/// A static in constant memory, which the host writes and kernels read. See [`device_static!`].
///
/// In a kernel it dereferences to `T`. It is fastest when all threads of a warp read one element.
/// The constants that one kernel uses must fit in 64 KiB together.
#[repr(C)]
pub struct Constant<T> {
    header: Header,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: nothing writes to the host's copy of the static.
unsafe impl<T> Sync for Global<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Constant<T> {}

impl<T: Pod> Global<T> {
    #[doc(hidden)]
    pub const fn declare<K: Marks<Static = Self>>(
        name: &'static str,
        initial: &'static T,
    ) -> Declared {
        Declared::new::<K, T>(name, false, offset_of!(Self, address), initial)
    }

    #[doc(hidden)]
    pub const fn declared<K: Marks<Static = Self>>() -> Self {
        Self { header: Header::new::<K>(), address: UnsafeCell::new(0), value: PhantomData }
    }

    /// The value on the device of `stream`, for the host to read and write through that stream.
    #[track_caller]
    pub fn on(&self, stream: &Stream) -> Result<Symbol<T>> {
        self.header.on(stream)
    }

    #[inline(always)]
    #[track_caller]
    fn as_ptr(&self) -> *mut T {
        if on_device() {
            // SAFETY: the host set the address before the kernel's first launch.
            DevicePtr::new(unsafe { *self.address.get() }).as_ptr()
        } else {
            self.header.simulated(Layout::new::<T>()).cast()
        }
    }
}

impl<T: Pod> Deref for Global<T> {
    type Target = Slot<T>;

    #[inline(always)]
    #[track_caller]
    fn deref(&self) -> &Slot<T> {
        // SAFETY: the launch keeps the value alive, and a slot has `T`'s layout.
        unsafe { &*self.as_ptr().cast() }
    }
}

impl<T: Pod, const N: usize> Global<[T; N]> {
    /// The elements, in a kernel.
    #[inline(always)]
    #[track_caller]
    pub fn slots(&self) -> &[Slot<T>; N] {
        // SAFETY: the launch keeps the value alive, and a slot has `T`'s layout.
        unsafe { &*self.as_ptr().cast() }
    }
}

impl<T: Pod, const N: usize> Index<usize> for Global<[T; N]> {
    type Output = Slot<T>;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: usize) -> &Slot<T> {
        &self.slots()[index]
    }
}

impl<T: Element> Constant<T> {
    #[doc(hidden)]
    pub const fn declare<K: Marks<Static = Self>>(
        name: &'static str,
        initial: &'static T,
    ) -> Declared {
        Declared::new::<K, T>(name, true, offset_of!(Self, value), initial)
    }

    #[doc(hidden)]
    pub const fn declared<K: Marks<Static = Self>>() -> Self {
        const {
            let fits = size_of::<Self>() <= 64 << 10;
            assert!(fits, "a `Constant` must fit in 64 KiB of constant memory; use a `Global`");
        }
        Self { header: Header::new::<K>(), value: UnsafeCell::new(MaybeUninit::zeroed()) }
    }

    /// The value on the device of `stream`, for the host to read and write through that stream.
    #[track_caller]
    pub fn on(&self, stream: &Stream) -> Result<Symbol<T>> {
        self.header.on(stream)
    }
}

impl<T: Element> Deref for Constant<T> {
    type Target = T;

    #[inline(always)]
    #[track_caller]
    fn deref(&self) -> &T {
        let value = match on_device() {
            true => self.value.get().cast::<T>(),
            false => self.header.simulated(Layout::new::<T>()).cast(),
        };
        // SAFETY: the host put a valid value there, and nothing writes it during the launch.
        unsafe { &*value }
    }
}

/// A type whose identity is that of one static.
pub trait Marks: 'static {
    /// The static's type. It is associated so that one marker can't stand for two types.
    type Static;
}

/// The host's handle to a [`Global`] or a [`Constant`] on one device. Dropping it frees nothing.
#[derive(Clone)]
pub struct Symbol<T> {
    stream: Stream,
    master: Arc<Allocation>,
    value: PhantomData<T>,
}

impl<T: Element> Symbol<T> {
    /// Queues a write. Kernels launched before it, on any stream, see the old value.
    #[track_caller]
    pub fn write(&self, value: &T) -> Result<()> {
        self.stream.write(bytemuck::bytes_of(value), self.master.whole(Mode::Replace)).located()
    }

    /// Waits for the stream, and for the kernels on others that use the static, and reads it.
    #[track_caller]
    pub fn read(&self) -> Result<T> {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: `read` fills the value with the bytes of a valid one.
        unsafe {
            let to = std::slice::from_raw_parts_mut(value.as_mut_ptr().cast(), size_of::<T>());
            transfer::read(
                self.stream.queue_to("read a static")?,
                self.master.whole(Mode::Read),
                to,
            )?;
            Ok(value.assume_init())
        }
    }
}

impl<T> std::fmt::Debug for Symbol<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Symbol<{}> on {}", std::any::type_name::<T>(), self.stream.info())
    }
}

/// A static that one loaded kernel uses.
pub(super) struct Used {
    pub name: &'static str,
    pub key: Key,
    master: Arc<Allocation>,
    /// The size to count indices in, for the simulator's reports.
    element: usize,
    /// For a constant: the kernel's copy, and the master's version that it holds.
    copy: Option<(Arc<Allocation>, Mutex<u64>)>,
}

impl Used {
    /// What the kernel reaches.
    pub fn access(&self) -> Access<'_> {
        let whole = match &self.copy {
            Some((copy, _)) => copy.whole(Mode::Read),
            None => self.master.whole(Mode::Update),
        };
        Access { element: self.element, ..whole }
    }

    /// What brings a constant's copy up to date.
    pub fn refresh_command(&self) -> Option<Command> {
        let (copy, _) = self.copy.as_ref()?;
        Some(Command::copy(self.master.whole(Mode::Read), copy.whole(Mode::Replace)))
    }

    /// Queues that command if the copy is stale.
    pub fn refresh(&self, queue: &Arc<Queue>) -> Result<()> {
        let Some((_, held)) = &self.copy else { return Ok(()) };
        let (mut held, version) = (lock(held), self.master.history.version());
        if *held != version {
            self.refresh_command().expect("it is a constant").submit(queue)?;
            *held = version;
        }
        Ok(())
    }
}

/// Connects a kernel that is being loaded to the statics that it uses.
pub(super) fn link(
    instance: Option<&Instance>,
    code: Option<driver::Function>,
    library: &Library,
    queue: &Arc<Queue>,
) -> Result<Vec<Used>> {
    let symbols: Vec<_> = match instance {
        Some(instance) => instance.symbols.iter().map(|it| (it.key, it.name.as_str())).collect(),
        // Only the compiler can tell which a kernel uses.
        None => inventory::iter::<Declared>().map(|it| (key_of(it.id), it.name)).collect(),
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
                    transfer::write(queue, &address, field.whole(Mode::Replace))?;
                    // Launches on other streams do not wait for this write.
                    queue.lane.drain()?;
                }
                constant.then_some(field)
            }
            None => {
                constant.then(|| Allocation::new(queue, layout, Placement::Device)).transpose()?
            }
        };
        let copy = copy.map(|copy| (copy, Mutex::new(0)));
        all.push(Used { name, key, master, element: layout.align(), copy });
    }
    Ok(all)
}
