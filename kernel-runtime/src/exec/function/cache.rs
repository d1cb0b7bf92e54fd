//! A queue's cache of loaded kernels, which makes a repeated launch cheap.

use super::Function;
use crate::base::Shape;
use crate::exec::grid::Grid;
use crate::exec::launch::LastVerdict;
use kernel_image::Key;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::Arc;

/// One queue's own index of the library, which a launch reads without another lock.
pub(crate) type FunctionCache =
    HashMap<FunctionKey, CachedFunction, BuildHasherDefault<IdentityHasher>>;

pub(crate) struct CachedFunction {
    pub function: Arc<Function>,
    /// The last grid that passed the checks. Most launches repeat it.
    pub last: Option<(Grid, Shape)>,
    pub last_verdict: Option<LastVerdict>,
}

/// A key is already a hash.
#[derive(PartialEq, Eq)]
pub(crate) struct FunctionKey(pub Key);

impl std::hash::Hash for FunctionKey {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.0[0]);
    }
}

#[derive(Default)]
pub(crate) struct IdentityHasher(u64);

impl Hasher for IdentityHasher {
    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("a key is one word")
    }

    #[inline]
    fn write_u64(&mut self, word: u64) {
        self.0 = word;
    }
}
