//! Atomic operations on a [`Slot`], in global or shared memory, and fences.
//!
//! `slot.atomic_add(1)` and its kin are relaxed and atomic across the device, as CUDA's `atomicAdd`
//! is. `slot.atomic(ordering, scope).add(1)` chooses both. Each update returns the old value.
//!
//! | Operations | Types |
//! |---|---|
//! | `load`, `store` | any of 1, 2, 4 or 8 bytes that is aligned to its size |
//! | `swap`, `compare_exchange`, `update` | the same, of 4 or 8 bytes |
//! | `add`, `sub` | [`Summable`]: the [`Number`]s, `f16` and `bf16` |
//! | `min`, `max` | [`Number`]: the [`Integer`]s, `f32` and `f64` |
//! | `min_number`, `max_number` | [`Number`] |
//! | `and`, `or`, `xor` | [`Integer`]: `u32`, `i32`, `u64`, `i64`, `usize` and `isize` |
//! | `inc`, `dec` | [`Unsigned`]: `u32`, `u64` and `usize` |

mod instruction;
mod value;

pub use crate::base::Scope;
pub use std::sync::atomic::Ordering;
pub use value::{Integer, Number, Summable, Unsigned};

use crate::compiler_abi::on_device;
use crate::sim::{self, AtomicOp};
use crate::{Pod, Slot};
use instruction::{Explicit, Mode, RelaxedDevice, op};
use value::{bits, from_bits};

/// Orders this thread's accesses, as [`std::sync::atomic::fence`] does, for the threads of `scope`.
///
/// CUDA's `__threadfence` is `fence(Ordering::SeqCst, Scope::Device)`. A relaxed fence does nothing.
#[doc(
    alias = "__threadfence",
    alias = "__threadfence_block",
    alias = "__threadfence_system",
    alias = "atomic_thread_fence"
)]
#[inline(always)]
#[track_caller]
pub fn fence(ordering: Ordering, scope: Scope) {
    if on_device() { instruction::fence(ordering, scope) } else { sim::fence(ordering, scope) }
}

/// A slot with the ordering and scope for its atomic operations. [`Slot::atomic`] makes one.
///
/// An operation that only reads or only writes takes the half of the ordering that applies to it.
#[doc(alias = "atomic_ref")]
#[derive(Clone, Copy, Debug)]
pub struct Atomic<'a, T> {
    slot: &'a Slot<T>,
    mode: Explicit,
}

impl<T: Pod> Slot<T> {
    /// This slot's atomic operations, with this ordering and scope.
    #[inline(always)]
    pub fn atomic(&self, ordering: Ordering, scope: Scope) -> Atomic<'_, T> {
        Atomic { slot: self, mode: Explicit(ordering, scope) }
    }
}

/// Runs one operation on the simulator.
#[inline]
#[track_caller]
fn simulate<T: Pod>(
    slot: &Slot<T>,
    mode: impl Mode,
    reads: bool,
    change: &dyn Fn(u64) -> Option<u64>,
) -> T {
    const {
        assert!(
            size_of::<T>() == align_of::<T>() && size_of::<T>() <= 8,
            "an atomic value must be 1, 2, 4 or 8 bytes and aligned to its size"
        );
    }
    let Explicit(ordering, scope) = mode.explicit();
    let how = AtomicOp { size: size_of::<T>(), reads, ordering, scope };
    // SAFETY: the slot has that size and alignment.
    from_bits(unsafe { sim::atomic(slot.as_ptr().cast(), how, change) })
}

#[inline(always)]
#[track_caller]
fn load<T: Pod>(slot: &Slot<T>, mode: impl Mode) -> T {
    if on_device() { instruction::load(slot, mode) } else { simulate(slot, mode, true, &|_| None) }
}

#[inline(always)]
#[track_caller]
fn store<T: Pod>(slot: &Slot<T>, mode: impl Mode, value: T) {
    if on_device() {
        instruction::store(slot, mode, value);
    } else {
        simulate(slot, mode, false, &|_| Some(bits(value)));
    }
}

#[inline(always)]
#[track_caller]
fn swap<T: Pod>(slot: &Slot<T>, mode: impl Mode, value: T) -> T {
    const { assert!(size_of::<T>() >= 4, "an atomically exchanged value must be 4 or 8 bytes") };
    if on_device() {
        instruction::modify::<T, { op::SWAP }, _>(slot, mode, value)
    } else {
        simulate(slot, mode, true, &|_| Some(bits(value)))
    }
}

#[inline(always)]
#[track_caller]
fn compare_exchange<T: Pod>(slot: &Slot<T>, mode: impl Mode, current: T, new: T) -> Result<T, T> {
    const { assert!(size_of::<T>() >= 4, "an atomically exchanged value must be 4 or 8 bytes") };
    let old = if on_device() {
        instruction::compare_and_swap(slot, mode, current, new)
    } else {
        simulate(slot, mode, true, &|old| (old == bits(current)).then_some(bits(new)))
    };
    if bits(old) == bits(current) { Ok(old) } else { Err(old) }
}

#[inline(always)]
#[track_caller]
fn update<T: Pod>(slot: &Slot<T>, mode: impl Mode, mut change: impl FnMut(T) -> T) -> T {
    let mut old = load(slot, mode.relaxed());
    loop {
        match compare_exchange(slot, mode, old, change(old)) {
            Ok(old) => return old,
            Err(newer) => old = newer,
        }
    }
}

/// An operation that [`value::apply`] defines.
#[inline(always)]
#[track_caller]
fn arithmetic<T: Summable, const OP: u8>(slot: &Slot<T>, mode: impl Mode, value: T) -> T {
    if !on_device() {
        let address = slot.as_ptr().addr();
        simulate(slot, mode, true, &|old| {
            Some(bits(value::simulate::<T, OP>(address, from_bits(old), value)))
        })
    } else if instruction::is_native::<T, OP>() {
        instruction::arithmetic::<T, OP>(slot, mode, value)
    } else {
        // Bits are compared, not numbers, so that a NaN ends the loop too.
        let mut old = instruction::load(slot, mode.relaxed());
        loop {
            let new = value::apply::<T, OP>(old, value);
            if bits(new) == bits(old) && matches!(mode.explicit().0, Ordering::Relaxed) {
                return old;
            }
            let seen = instruction::compare_and_swap(slot, mode, old, new);
            if bits(seen) == bits(old) {
                return old;
            }
            old = seen;
        }
    }
}

#[inline(always)]
#[track_caller]
fn sub<T: Summable>(slot: &Slot<T>, mode: impl Mode, value: T) -> T {
    arithmetic::<T, { op::ADD }>(slot, mode, value.negated())
}

macro_rules! operations {
    ($(
        $(#[$doc:meta])*
        $name:ident $short:ident($($arg:ident: $type:ty),*) $(-> $result:ty)? where $bound:ident = $function:expr;
    )*) => {
        impl<T: Pod> Atomic<'_, T> {$(
            $(#[$doc])*
            #[inline(always)]
            #[track_caller]
            #[allow(clippy::should_implement_trait, reason = "these change the slot, as operators don't")]
            pub fn $name(self, $($arg: $type),*) $(-> $result)? where T: $bound {
                $function(self.slot, self.mode, $($arg),*)
            }
        )*}

        /// The atomic operations that are relaxed and atomic across the device.
        impl<T: Pod> Slot<T> {$(
            $(#[$doc])*
            #[inline(always)]
            #[track_caller]
            pub fn $short(&self, $($arg: $type),*) $(-> $result)? where T: $bound {
                $function(self, RelaxedDevice, $($arg),*)
            }
        )*}
    };
}

operations! {
    /// Reads the value.
    #[doc(alias = "__nv_atomic_load")]
    load atomic_load() -> T where Sized = load;
    /// Writes the value.
    #[doc(alias = "__nv_atomic_store")]
    store atomic_store(value: T) where Sized = store;
    /// Writes the value, and returns the old one.
    #[doc(alias = "atomicExch", alias = "atomicExch_block", alias = "atomicExch_system")]
    swap atomic_swap(value: T) -> T where Sized = swap;
    /// Writes `new` if the slot has the bits of `current`. Returns the old value, as `Ok` if it did.
    ///
    /// # Errors
    ///
    /// The value that the slot held instead, which it keeps.
    #[doc(alias = "atomicCAS", alias = "atomicCAS_block", alias = "atomicCAS_system")]
    compare_exchange atomic_compare_exchange(current: T, new: T) -> Result<T, T> where Sized = compare_exchange;
    /// Replaces the value with `change` of it, and returns the old one. `change` may run many times.
    update atomic_update(change: impl FnMut(T) -> T) -> T where Sized = update;
    /// Adds, and returns the old value. Integers wrap. In global memory the hardware flushes
    /// subnormal `f32` operands and results to zero.
    #[doc(alias = "atomicAdd", alias = "atomicAdd_block", alias = "atomicAdd_system")]
    add atomic_add(value: T) -> T where Summable = arithmetic::<T, { op::ADD }>;
    /// Adds the negated value, and returns the old one.
    #[doc(alias = "atomicSub", alias = "atomicSub_block", alias = "atomicSub_system")]
    sub atomic_sub(value: T) -> T where Summable = sub;
    /// Keeps the lesser value, and returns the old one. A NaN wins, and -0 is below +0.
    #[doc(alias = "atomicMin", alias = "atomicMin_block", alias = "atomicMin_system")]
    min atomic_min(value: T) -> T where Number = arithmetic::<T, { op::MIN }>;
    /// Keeps the greater value, and returns the old one. A NaN wins, and -0 is below +0.
    #[doc(alias = "atomicMax", alias = "atomicMax_block", alias = "atomicMax_system")]
    max atomic_max(value: T) -> T where Number = arithmetic::<T, { op::MAX }>;
    /// Keeps the lesser value that is not a NaN, and returns the old one.
    min_number atomic_min_number(value: T) -> T where Number = arithmetic::<T, { op::MIN_NUMBER }>;
    /// Keeps the greater value that is not a NaN, and returns the old one.
    max_number atomic_max_number(value: T) -> T where Number = arithmetic::<T, { op::MAX_NUMBER }>;
    /// Keeps only these bits, and returns the old value.
    #[doc(alias = "atomicAnd", alias = "atomicAnd_block", alias = "atomicAnd_system")]
    and atomic_and(bits: T) -> T where Integer = arithmetic::<T, { op::AND }>;
    /// Sets these bits, and returns the old value.
    #[doc(alias = "atomicOr", alias = "atomicOr_block", alias = "atomicOr_system")]
    or atomic_or(bits: T) -> T where Integer = arithmetic::<T, { op::OR }>;
    /// Flips these bits, and returns the old value.
    #[doc(alias = "atomicXor", alias = "atomicXor_block", alias = "atomicXor_system")]
    xor atomic_xor(bits: T) -> T where Integer = arithmetic::<T, { op::XOR }>;
    /// Adds one, or goes back to zero from `limit` or more. Returns the old value.
    #[doc(alias = "atomicInc", alias = "atomicInc_block", alias = "atomicInc_system")]
    inc atomic_inc(limit: T) -> T where Unsigned = arithmetic::<T, { op::INC }>;
    /// Subtracts one, or goes to `limit` from zero or from above `limit`. Returns the old value.
    #[doc(alias = "atomicDec", alias = "atomicDec_block", alias = "atomicDec_system")]
    dec atomic_dec(limit: T) -> T where Unsigned = arithmetic::<T, { op::DEC }>;
}
