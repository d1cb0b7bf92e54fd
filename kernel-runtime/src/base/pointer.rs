//! Raw device addresses.

use crate::compiler_abi::{gpu, on_device, spec};
use std::{fmt, marker::PhantomData};

/// The address of a `T` in a device's global memory, which a kernel may take by value.
///
/// It does not keep the memory alive, and streams do not order its uses. Code that dereferences it
/// must ensure both.
#[doc(alias = "CUdeviceptr")]
#[repr(transparent)]
pub struct DevicePtr<T> {
    // An integer, because the compiler refuses arguments that hold a pointer.
    address: u64,
    target: PhantomData<fn() -> T>,
}

impl<T> DevicePtr<T> {
    /// Wraps a device address.
    #[inline(always)]
    pub const fn new(address: u64) -> Self {
        Self { address, target: PhantomData }
    }

    /// The device address.
    #[inline(always)]
    pub const fn address(self) -> u64 {
        self.address
    }

    /// The same address, as that of a `U`.
    #[inline(always)]
    pub const fn cast<U>(self) -> DevicePtr<U> {
        DevicePtr::new(self.address)
    }

    /// Marks the address as unaliased, as CUDA's `__restrict__` does.
    ///
    /// # Safety
    ///
    /// This must be the address in a kernel's argument, whose memory the host borrowed mutably.
    #[inline(always)]
    pub(crate) unsafe fn restrict(self) -> Self {
        if on_device() {
            // SAFETY: the caller's promise.
            Self::new(unsafe { gpu!(u64; spec::RESTRICT, self.address) })
        } else {
            self
        }
    }

    /// The pointer to use inside a kernel.
    #[inline(always)]
    pub fn as_ptr(self) -> *mut T {
        if on_device() {
            const GLOBAL: &str = "ir %global = inttoptr i64 %0 to ptr addrspace(1)
                %generic = addrspacecast ptr addrspace(1) %global to ptr
                ret ptr %generic";
            // SAFETY: a cast, which touches no memory.
            unsafe { gpu!(*mut T; GLOBAL, self.address) }
        } else {
            std::ptr::with_exposed_provenance_mut(self.address as usize)
        }
    }
}

impl<T> Clone for DevicePtr<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for DevicePtr<T> {}

impl<T> PartialEq for DevicePtr<T> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.address == other.address
    }
}

impl<T> Eq for DevicePtr<T> {}

impl<T> fmt::Debug for DevicePtr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DevicePtr({:#x})", self.address)
    }
}
