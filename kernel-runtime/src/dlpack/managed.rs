//! Owning a DLPack tensor, of either version.

use super::sys::{self, DLManagedTensor, DLManagedTensorVersioned, DLTensor};
use crate::error::{Error, Result};
use std::ptr::{NonNull, null_mut};

/// A DLPack tensor on its way in or out. Dropping it calls its deleter.
#[derive(Debug)]
pub struct Managed(Raw);

#[derive(Debug)]
enum Raw {
    Versioned(NonNull<DLManagedTensorVersioned>),
    Legacy(NonNull<DLManagedTensor>),
}

// SAFETY: DLPack lets any thread read the description and call the deleter.
unsafe impl Send for Managed {}
// SAFETY: as above.
unsafe impl Sync for Managed {}

/// A managed tensor `M` that we made, with what it points to.
#[repr(C)]
struct Boxed<M> {
    managed: M,
    owner: Box<dyn Send>,
}

impl<M> Boxed<M> {
    fn leak(managed: M, owner: Box<dyn Send>) -> NonNull<M> {
        NonNull::from(Box::leak(Box::new(Self { managed, owner }))).cast()
    }

    /// # Safety
    ///
    /// `managed` came from [`Self::leak`], and is not used again.
    unsafe extern "C" fn delete(managed: *mut M) {
        // SAFETY: `leak` gave the pointer, and the consumer calls this once.
        drop(unsafe { Box::from_raw(managed.cast::<Self>()) });
    }
}

impl Managed {
    /// Takes over a tensor.
    ///
    /// # Safety
    ///
    /// It is valid as DLPack specifies, and no one else will call its deleter.
    pub unsafe fn from_raw(tensor: NonNull<DLManagedTensorVersioned>) -> Self {
        Self(Raw::Versioned(tensor))
    }

    /// Takes over a tensor from before DLPack 1.
    ///
    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw).
    pub unsafe fn from_legacy(tensor: NonNull<DLManagedTensor>) -> Self {
        Self(Raw::Legacy(tensor))
    }

    /// `owner` keeps alive all that `dl_tensor` points to.
    pub(super) fn new(dl_tensor: DLTensor, flags: u64, owner: Box<dyn Send>) -> Self {
        let (version, manager_ctx, deleter) = ([1, 0], null_mut(), Some(Boxed::delete as _));
        let managed = DLManagedTensorVersioned { version, manager_ctx, deleter, flags, dl_tensor };
        Self(Raw::Versioned(Boxed::leak(managed, owner)))
    }

    /// Hands the tensor to a consumer, who must call its deleter.
    pub fn into_raw(self) -> NonNull<DLManagedTensorVersioned> {
        match self.0 {
            Raw::Versioned(tensor) => {
                std::mem::forget(self);
                tensor
            }
            Raw::Legacy(old) => {
                // SAFETY: this owns the tensor.
                Self::new(unsafe { old.as_ref() }.dl_tensor, 0, Box::new(self)).into_raw()
            }
        }
    }

    /// Like [`into_raw`](Self::into_raw), for a consumer from before DLPack 1.
    ///
    /// # Errors
    ///
    /// If the tensor is read-only, which that version can't say.
    pub fn into_legacy(self) -> Result<NonNull<DLManagedTensor>> {
        let dl_tensor = *self.tensor()?;
        if self.flags() & sys::READ_ONLY != 0 {
            let why = "the tensor is read-only, which DLPack before version 1 can't say";
            return Err(Error::Unsupported(why.into()));
        }
        let deleter = Some(Boxed::delete as _);
        Ok(Boxed::leak(
            DLManagedTensor { dl_tensor, manager_ctx: null_mut(), deleter },
            Box::new(self),
        ))
    }

    /// The description.
    ///
    /// # Errors
    ///
    /// If its major version is not 1.
    pub fn tensor(&self) -> Result<&DLTensor> {
        // SAFETY: this owns the tensor. Past the version, it reads only a layout that it knows.
        unsafe {
            match self.0 {
                Raw::Legacy(tensor) => Ok(&(*tensor.as_ptr()).dl_tensor),
                Raw::Versioned(tensor) => match (*tensor.as_ptr()).version {
                    [1, _] => Ok(&(*tensor.as_ptr()).dl_tensor),
                    [major, minor] => Err(Error::Unsupported(format!(
                        "the tensor is of DLPack {major}.{minor}, and only version 1 is known"
                    ))),
                },
            }
        }
    }

    /// The version is known.
    pub(super) fn flags(&self) -> u64 {
        match self.0 {
            // SAFETY: this owns the tensor.
            Raw::Versioned(tensor) => unsafe { (*tensor.as_ptr()).flags },
            Raw::Legacy(_) => 0,
        }
    }
}

impl Drop for Managed {
    fn drop(&mut self) {
        // SAFETY: this owns the tensor, whose deleter is at the same offset in every version.
        unsafe {
            match self.0 {
                Raw::Versioned(it) => (*it.as_ptr()).deleter.map(|delete| delete(it.as_ptr())),
                Raw::Legacy(it) => (*it.as_ptr()).deleter.map(|delete| delete(it.as_ptr())),
            }
        };
    }
}
