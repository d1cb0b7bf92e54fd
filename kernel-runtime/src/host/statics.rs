//! Statics that live on each device, where kernels and the host both reach them.

use super::Stream;
use crate::compiler_abi::on_device;
use crate::error::{Located, Result};
use crate::exec::allocation::{Allocation, Mode};
use crate::exec::copy;
use crate::exec::statics::Declared;
use crate::registry::key_of;
use crate::{DevicePtr, Element, Pod, Slot, sim};
use kernel_image::contract::abi::SYMBOL_MAGIC;
use std::alloc::Layout;
use std::any::TypeId;
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::{MaybeUninit, offset_of};
use std::ops::{Deref, Index};
use std::sync::Arc;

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
            impl $crate::__private::StaticKey for __Key {
                type Static = $crate::$kind<$type>;
            }
            static __INITIAL: $type = $value;
            static __DECLARED: $crate::__private::Declared =
                $crate::$kind::<$type>::declare::<__Key>(::core::stringify!($name), &__INITIAL);
            $crate::__at_startup!(__DECLARED.register());
            $crate::$kind::<$type>::declared::<__Key>()
        };
    )*};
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
#[doc(alias = "__device__")]
#[repr(C)]
pub struct Global<T> {
    header: Header,
    address: UnsafeCell<u64>,
    value: PhantomData<T>,
}

/// A static in constant memory, which the host writes and kernels read. See [`device_static!`].
///
/// It is fastest when all threads of a warp read one element. The constants that one kernel uses
/// must fit in 64 KiB together.
#[doc(alias = "__constant__")]
#[repr(C)]
pub struct Constant<T> {
    header: Header,
    value: UnsafeCell<MaybeUninit<T>>,
}

impl<T> std::fmt::Debug for Global<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Global").finish_non_exhaustive()
    }
}

impl<T> std::fmt::Debug for Constant<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Constant").finish_non_exhaustive()
    }
}

// SAFETY: nothing writes to the host's copy of the static.
unsafe impl<T> Sync for Global<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Constant<T> {}

impl<T: Pod> Global<T> {
    #[doc(hidden)]
    pub const fn declare<K: StaticKey<Static = Self>>(
        name: &'static str,
        initial: &'static T,
    ) -> Declared {
        Declared::new::<K, T>(name, false, offset_of!(Self, address), initial)
    }

    #[doc(hidden)]
    pub const fn declared<K: StaticKey<Static = Self>>() -> Self {
        Self { header: Header::new::<K>(), address: UnsafeCell::new(0), value: PhantomData }
    }

    /// The value on the device of `stream`, for the host to read and write through that stream.
    ///
    /// # Errors
    ///
    /// If this is the static's first use on the device, and there is no room for it.
    #[track_caller]
    pub fn on(&self, stream: &Stream) -> Result<Symbol<T>> {
        self.header.on(stream)
    }

    #[inline(always)]
    #[track_caller]
    fn as_ptr(&self) -> *mut T {
        if on_device() {
            // SAFETY: the host set the address before the kernel's first launch.
            DevicePtr::new(unsafe { *borrow(self.address.get()) }).as_ptr()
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
        unsafe { borrow(self.as_ptr().cast()) }
    }
}

impl<T: Pod, const N: usize> Global<[T; N]> {
    /// The elements, in a kernel.
    ///
    /// # Panics
    ///
    /// If it is called outside a kernel.
    #[inline(always)]
    #[track_caller]
    pub fn slots(&self) -> &[Slot<T>; N] {
        // SAFETY: the launch keeps the value alive, and a slot has `T`'s layout.
        unsafe { borrow(self.as_ptr().cast()) }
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
    pub const fn declare<K: StaticKey<Static = Self>>(
        name: &'static str,
        initial: &'static T,
    ) -> Declared {
        Declared::new::<K, T>(name, true, offset_of!(Self, value), initial)
    }

    #[doc(hidden)]
    pub const fn declared<K: StaticKey<Static = Self>>() -> Self {
        const {
            let fits = size_of::<Self>() <= 64 << 10;
            assert!(fits, "a `Constant` must fit in 64 KiB of constant memory; use a `Global`");
        }
        Self { header: Header::new::<K>(), value: UnsafeCell::new(MaybeUninit::zeroed()) }
    }

    /// The value on the device of `stream`, for the host to read and write through that stream.
    ///
    /// # Errors
    ///
    /// If this is the static's first use on the device, and there is no room for it.
    #[track_caller]
    pub fn on(&self, stream: &Stream) -> Result<Symbol<T>> {
        self.header.on(stream)
    }

    /// A copy of the value, in a kernel.
    ///
    /// # Panics
    ///
    /// If it is called outside a kernel.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self) -> T {
        self.with(|value| *value)
    }

    /// Lends the value to `read`, in a kernel: `WEIGHTS.with(|weights| weights[i])`.
    ///
    /// The host may change the value after the launch, so the borrow can't be kept:
    ///
    /// ```compile_fail,E0521
    /// kernel_runtime::device_static! { static SCALE: Constant<u32> = 1; }
    /// fn keep(kept: &mut &'static u32) {
    ///     SCALE.with(|scale| *kept = scale)
    /// }
    /// ```
    ///
    /// # Panics
    ///
    /// If it is called outside a kernel.
    #[inline(always)]
    #[track_caller]
    pub fn with<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        let value = match on_device() {
            true => self.value.get().cast::<T>(),
            false => self.header.simulated(Layout::new::<T>()).cast(),
        };
        // SAFETY: the host put a valid value there, and nothing writes it during the launch.
        read(unsafe { borrow(value) })
    }
}

/// `&*pointer`, without the checks that a dev build would put into the kernel.
///
/// # Safety
///
/// As for `&*pointer`.
#[inline(always)]
unsafe fn borrow<'a, T>(pointer: *mut T) -> &'a T {
    #[allow(clippy::transmute_ptr_to_ref)]
    // SAFETY: the caller vouches for the value.
    unsafe {
        std::mem::transmute(pointer)
    }
}

/// A type whose identity is that of one static.
pub trait StaticKey: 'static {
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
    ///
    /// # Errors
    ///
    /// If the driver fails, or a graph is being recorded on another stream.
    #[doc(alias = "cudaMemcpyToSymbol")]
    #[track_caller]
    pub fn write(&self, value: &T) -> Result<()> {
        self.stream.write(bytemuck::bytes_of(value), self.master.whole(Mode::Replace)).located()
    }

    /// Waits for the stream, and for the kernels on others that use the static, and reads it.
    ///
    /// # Errors
    ///
    /// The failure of a kernel that it waits for. It is also an error while a graph is being
    /// recorded.
    #[doc(alias = "cudaMemcpyFromSymbol")]
    #[track_caller]
    pub fn read(&self) -> Result<T> {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: `read` fills the value with the bytes of a valid one.
        unsafe {
            let to = std::slice::from_raw_parts_mut(value.as_mut_ptr().cast(), size_of::<T>());
            copy::read(
                self.stream.live_queue_for("read a static")?,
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
