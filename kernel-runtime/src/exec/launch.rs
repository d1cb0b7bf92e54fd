//! A launch as the back ends take it: checked, and with its arguments as bytes.

use super::allocation::{Access, OwnedAccess};
use super::function::Function;
use crate::base::Shape;
use crate::sim::Program;
use kernel_image::contract::abi::{Extent, MAX_ARGUMENT_BYTES, extent_offset};
use kernel_image::precondition::Verdict;
use std::mem::MaybeUninit;
use std::sync::Arc;

/// A closure's bytes, padding and all.
pub(crate) type Bytes = [MaybeUninit<u8>];

/// Makes the simulator's program from a closure's bytes, which need not be aligned.
pub(crate) type ProgramOf = unsafe fn(*const MaybeUninit<u8>) -> Program;

/// A launch that has passed every check.
pub(crate) struct Launch<'a> {
    pub function: &'a Function,
    pub shape: Shape,
    pub body: &'a Bytes,
    pub program: ProgramOf,
    pub arguments: &'a [Access<'a>],
}

impl Launch<'_> {
    /// Gives `then` the kernel's second parameter: the closure, and the extent if it reads that.
    #[inline]
    pub fn with_arguments<R>(&self, then: impl FnOnce(&Bytes) -> R) -> R {
        let mut room = [const { MaybeUninit::uninit() }; MAX_ARGUMENT_BYTES + size_of::<Extent>()];
        then(if self.function.instance.is_some_and(|instance| instance.has_extent) {
            let (closure, rest) = room.split_at_mut(extent_offset(self.body.len()));
            closure[..self.body.len()].copy_from_slice(self.body);
            rest[..size_of::<Extent>()].write_copy_of_slice(bytemuck::bytes_of(&self.shape.extent));
            &room
        } else {
            self.body
        })
    }

    /// Which of the kernel's two copies is to run with these `arguments`, if it has two.
    #[inline]
    pub fn verdict(&self, arguments: &Bytes) -> Option<Verdict> {
        let precondition = self.function.variant?.precondition.as_ref()?;
        let argument = |offset: usize, len: usize| {
            let mut word = [MaybeUninit::new(0_u8); 8];
            word[..len].copy_from_slice(&arguments[offset..offset + len]);
            // SAFETY: the bytes may be padding or an absent payload, which the kernel then does not
            // use. The empty assembly may write any bytes there, so afterwards they are initialised.
            unsafe {
                std::arch::asm!("/* {} */", in(reg) &raw mut word, options(nostack, preserves_flags));
                u64::from_le_bytes(std::mem::transmute::<[MaybeUninit<u8>; 8], [u8; 8]>(word))
            }
        };
        let [grid, block] = [self.shape.blocks, self.shape.threads].map(|it| [it.x, it.y, it.z]);
        Some(precondition.evaluate(argument, grid, block))
    }
}

/// A [`Launch`] that owns its parts.
#[derive(Clone)]
pub(crate) struct RecordedLaunch {
    pub function: Arc<Function>,
    pub shape: Shape,
    pub body: Box<Bytes>,
    pub program: ProgramOf,
    pub arguments: Vec<OwnedAccess>,
}

impl RecordedLaunch {
    pub fn with<R>(&self, then: impl FnOnce(&Launch<'_>) -> R) -> R {
        let Self { function, shape, body, program, arguments } = self;
        let arguments: Vec<_> = arguments.iter().map(OwnedAccess::access).collect();
        then(&Launch { function, shape: *shape, body, program: *program, arguments: &arguments })
    }
}
