//! A concurrent hash table with linear probing. It gives each distinct key an entry, whose number
//! can index other buffers.

use kernel_runtime::Error;
use kernel_runtime::prelude::*;

/// The one key that a table can't hold.
pub const EMPTY: u64 = u64::MAX;

/// The table's memory, on the host's side.
pub struct HashTable {
    keys: Buffer<u64>,
}

impl HashTable {
    /// Room for `keys` keys, which leave it at most half full.
    pub fn new(stream: &Stream, keys: usize) -> Result<Self, Error> {
        Ok(Self { keys: stream.uninit((2 * keys).next_power_of_two())? })
    }

    pub fn entries(&self) -> usize {
        self.keys.len()
    }

    pub fn clear(&mut self, stream: &Stream) -> Result<(), Error> {
        stream.fill(&mut self.keys, EMPTY)
    }

    pub fn inserter(&mut self) -> InserterArgs<'_> {
        InserterArgs { keys: &mut self.keys }
    }

    pub fn finder(&self) -> FinderArgs<'_> {
        FinderArgs { keys: &self.keys }
    }
}

/// The entries in which `key` may be, in order. `len` is a power of two.
fn probes(key: u64, len: usize) -> impl Iterator<Item = usize> {
    let first = (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize;
    (0..len).map(move |step| (first + step) & (len - 1))
}

/// The table, in a kernel whose threads all insert at once.
#[derive(Params)]
pub struct Inserter<'a> {
    keys: &'a [Slot<u64>],
}

impl Inserter<'_> {
    /// The entry of `key`, which is added unless some thread has done so.
    pub fn insert(&self, key: u64) -> usize {
        let claims = |&entry: &usize| match self.keys[entry].atomic_compare_exchange(EMPTY, key) {
            Ok(_) => true,
            Err(found) => found == key,
        };
        probes(key, self.keys.len()).find(claims).expect("the hash table is full")
    }
}

/// The table, in a kernel that only reads it.
#[derive(Params)]
pub struct Finder<'a> {
    keys: &'a [u64],
}

impl Finder<'_> {
    /// The entry of `key`, if it has one.
    pub fn find(&self, key: u64) -> Option<usize> {
        let mut entries = probes(key, self.keys.len()).take_while(|&it| self.keys[it] != EMPTY);
        entries.find(|&entry| self.keys[entry] == key)
    }
}
