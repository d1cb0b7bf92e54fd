//! A launch's plan as a kernel parameter, together with the memory that its addresses point into.
//!
//! The addresses are plain numbers, so one kernel serves any mix of arrays.

use kernel_runtime::__private::{Accesses, Buffers};
use kernel_runtime::{Access, Args, Params, ParamsStruct};
use std::marker::PhantomData;

/// A `plan` with addresses in `K` buffers, inside a kernel.
pub(crate) struct Addressed<'a, T, const K: usize> {
    pub plan: &'a T,
    buffers: PhantomData<[(); K]>,
}

/// What the host passes for an [`Addressed`].
pub(crate) struct AddressedArgs<'a, T, const K: usize> {
    pub plan: T,
    pub memory: [Access<'a>; K],
}

// SAFETY: it holds only a value. The kernels that follow its addresses are `unsafe`.
unsafe impl<T: Copy + Send + 'static, const K: usize> Params for Addressed<'static, T, K> {
    type InKernel<'a> = Addressed<'a, T, K>;
    type Raw = T;
    type Room = [Access<'static>; K];
    const BUFFERS: Buffers = Buffers::Array { each: &Buffers::One, len: K };

    #[inline(always)]
    unsafe fn from_raw(plan: &mut T) -> Addressed<'_, T, K> {
        Addressed { plan, buffers: PhantomData }
    }
}

impl<T: Copy + Send + 'static, const K: usize> ParamsStruct for Addressed<'static, T, K> {
    type Args<'a> = AddressedArgs<'a, T, K>;
}

// SAFETY: each buffer is pushed, in order.
unsafe impl<T: Copy + Send + 'static, const K: usize> Args for AddressedArgs<'_, T, K> {
    type Params = Addressed<'static, T, K>;

    #[inline]
    fn bind<'a, R>(self, accesses: &mut Accesses<'a, R>) -> T
    where
        Self: 'a,
    {
        self.memory.into_iter().for_each(|access| accesses.push(((), access)));
        self.plan
    }
}
