//! A launch as the back ends take it: checked, and with its arguments as bytes.

use super::allocation::{Access, OwnedAccess};
use super::function::Function;
use crate::base::Shape;
use crate::sim::Program;
use kernel_image::contract::abi::{Extent, MAX_ARGUMENT_BYTES, extent_offset};
use kernel_image::precondition::{Node, Verdict};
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
    /// What [`Self::verdict`] gives, if that is already known.
    pub known_verdict: Option<&'a Verdict>,
}

impl Launch<'_> {
    /// Gives `then` the kernel's second parameter: the closure, and the extent if it reads that.
    #[inline]
    pub fn with_arguments<R>(&self, then: impl FnOnce(&Bytes) -> R) -> R {
        match self.function.instance.is_some_and(|instance| instance.has_extent) {
            true => self.with_extent(then),
            false => then(self.body),
        }
    }

    /// Apart, so that other launches don't have its large frame.
    #[inline(never)]
    fn with_extent<R>(&self, then: impl FnOnce(&Bytes) -> R) -> R {
        let mut room = [const { MaybeUninit::uninit() }; MAX_ARGUMENT_BYTES + size_of::<Extent>()];
        let (closure, rest) = room.split_at_mut(extent_offset(self.body.len()));
        closure[..self.body.len()].copy_from_slice(self.body);
        rest[..size_of::<Extent>()].write_copy_of_slice(bytemuck::bytes_of(&self.shape.extent));
        then(&room)
    }

    /// Which of the kernel's two copies is to run with these `arguments`, if it has two.
    #[inline(never)]
    pub fn verdict(&self, arguments: &Bytes) -> Option<Verdict> {
        let precondition = self.function.variant?.precondition.as_ref()?;
        let argument = |offset, len| integer_at(arguments, offset, len);
        let [grid, block] = [self.shape.blocks, self.shape.threads].map(|it| [it.x, it.y, it.z]);
        Some(precondition.evaluate(argument, grid, block))
    }
}

/// The little-endian integer of `len` bytes at `offset`, which a precondition reads.
#[inline(always)]
fn integer_at(arguments: &Bytes, offset: usize, len: usize) -> u64 {
    let mut word = [MaybeUninit::new(0_u8); 8];
    // An array is one load, where a slice's copy is a call.
    match arguments[offset..].first_chunk() {
        Some(whole) => word = *whole,
        None => word[..len].copy_from_slice(&arguments[offset..][..len]),
    }
    // SAFETY: the bytes may be padding or an absent payload, which the kernel then does not use.
    // The empty assembly may write any bytes there, so afterwards they are initialised.
    unsafe {
        std::arch::asm!("/* {} */", in(reg) &raw mut word, options(nostack, preserves_flags));
        let word = std::mem::transmute::<[MaybeUninit<u8>; 8], [u8; 8]>(word);
        u64::from_le_bytes(word) & u64::MAX >> (64 - 8 * len)
    }
}

/// The verdict of a kernel's last launch, and all that it depends on.
///
/// A precondition is an interpreted program, which can take longer than the rest of our part of a
/// launch. It reads little but lengths and strides, and those mostly repeat even if buffers change.
pub(crate) struct LastVerdict {
    /// The offset, length and last value of each integer that the precondition reads.
    integers: Box<[(u16, u8, u64)]>,
    /// `None` after a change of shape.
    verdict: Option<Verdict>,
}

impl LastVerdict {
    /// `None` unless `function` runs on a GPU and has a precondition.
    pub fn new(function: &Function) -> Option<Self> {
        let precondition = function.code.and(function.variant)?.precondition.as_ref()?;
        let integers = precondition.nodes.iter().filter_map(|node| match *node {
            Node::Argument { offset, bytes, .. } => Some((offset, bytes, 0)),
            _ => None,
        });
        Some(Self { integers: integers.collect(), verdict: None })
    }

    /// Must be called before a launch with another shape than the last.
    #[inline]
    pub fn forget(&mut self) {
        self.verdict = None;
    }

    #[inline]
    pub fn update(&mut self, launch: &Launch<'_>) -> Option<&Verdict> {
        let mut is_stale = self.verdict.is_none();
        for (offset, len, last) in &mut self.integers {
            // After the closure comes the extent, which is part of the shape.
            if usize::from(*offset) < launch.body.len() {
                let value = integer_at(launch.body, (*offset).into(), (*len).into());
                is_stale |= std::mem::replace(last, value) != value;
            }
        }
        if is_stale {
            self.verdict = launch.with_arguments(|arguments| launch.verdict(arguments));
        }
        self.verdict.as_ref()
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
        let (shape, program, arguments) = (*shape, *program, &arguments);
        then(&Launch { function, shape, body, program, arguments, known_verdict: None })
    }
}
