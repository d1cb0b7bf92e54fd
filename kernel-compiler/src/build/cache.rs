//! Makes each compiled kernel once: within a build, and from one build to the next.

use crate::error::Result;
use crate::util::files::{about, entries};
use crate::util::store;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

struct Entry<T> {
    value: T,
    is_new: bool,
}

/// `None` if making the value failed.
type Slot<T> = Arc<OnceLock<Option<Entry<T>>>>;

pub struct Cache<T> {
    dir: PathBuf,
    /// What all the values depend on.
    seed: u64,
    slots: Mutex<HashMap<u64, Slot<T>>>,
}

impl<T: Clone + Serialize + DeserializeOwned> Cache<T> {
    pub fn new(dir: PathBuf, seed: u64) -> Self {
        Self { dir, seed, slots: Mutex::default() }
    }

    fn file(&self, key: u64) -> PathBuf {
        self.dir.join(format!("{key:016x}"))
    }

    /// An error is not shared, since it names the kernel that has it.
    pub fn get<E>(&self, key: u64, make: impl Fn() -> Result<T, E>) -> Result<T, E> {
        let slot = self.slots.lock().expect("no worker panicked").entry(key).or_default().clone();
        let mut error = None;
        let entry = slot.get_or_init(|| match store::read(&self.file(key), (self.seed, key)) {
            Some(value) => Some(Entry { value, is_new: false }),
            None => make()
                .map(|value| Entry { value, is_new: true })
                .map_err(|it| error = Some(it))
                .ok(),
        });
        match entry {
            Some(entry) => Ok(entry.value.clone()),
            None => error.map_or_else(make, Err),
        }
    }

    fn for_each_new(&self, mut each: impl FnMut(u64, &T)) {
        for (&key, slot) in self.slots.lock().expect("no worker panicked").iter() {
            if let Some(Some(Entry { value, is_new: true })) = slot.get() {
                each(key, value);
            }
        }
    }

    pub fn has_new(&self) -> bool {
        let mut any = false;
        self.for_each_new(|_, _| any = true);
        any
    }

    /// Keeps what this build used, and nothing else.
    pub fn save(&self) -> Result<()> {
        fs::create_dir_all(&self.dir).map_err(about(&self.dir))?;
        // A cache that can't be written only costs time.
        self.for_each_new(|key, value| _ = store::write(&self.file(key), (self.seed, key), value));
        let slots = self.slots.lock().expect("no worker panicked");
        for file in entries(&self.dir) {
            let key =
                file.file_name().and_then(|name| u64::from_str_radix(name.to_str()?, 16).ok());
            if key.is_none_or(|key| !slots.contains_key(&key)) {
                _ = fs::remove_file(file);
            }
        }
        Ok(())
    }
}
