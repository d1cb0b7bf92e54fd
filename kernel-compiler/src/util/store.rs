//! What the compiler keeps between builds. Anything damaged reads as absent, and so is made again.

use super::files::{about, entries};
use crate::error::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs;
use std::hash::{Hash, Hasher};
use std::path::Path;
use twox_hash::XxHash64;

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = XxHash64::default();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Writes `value` behind a checksum that also covers `key`, which says what it was made from.
pub fn write(file: &Path, key: impl Hash, value: &impl Serialize) -> Result<()> {
    let body = kernel_image::encode(value);
    let partial = file.with_extension(format!("{}.partial", std::process::id()));
    fs::write(&partial, [&hash((key, &body)).to_le_bytes(), &body[..]].concat())
        .and_then(|()| fs::rename(&partial, file))
        .map_err(about(file))
}

/// What [`write()`] stored under an equal `key`.
pub fn read<T: DeserializeOwned>(file: &Path, key: impl Hash) -> Option<T> {
    let bytes = fs::read(file).ok()?;
    let (checksum, body) = bytes.split_first_chunk()?;
    (u64::from_le_bytes(*checksum) == hash((key, body))).then(|| kernel_image::decode(body))?
}

/// Changes whenever a file at or under `path` is written, added or removed.
pub fn stamp(path: &Path) -> u64 {
    let Ok(metadata) = fs::metadata(path) else { return 0 };
    if metadata.is_dir() {
        return hash(Vec::from_iter(entries(path).iter().map(|entry| stamp(entry))));
    }
    hash((path, metadata.len(), metadata.modified().ok()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::files::Scratch;

    #[test]
    fn any_damage_or_another_key_reads_as_absent() {
        let scratch = Scratch::new(&std::env::temp_dir(), "kernel-store").unwrap();
        let file = scratch.0.join("entry");
        write(&file, 1, &"mov.u32 %r1, 7;").unwrap();
        assert_eq!(read::<String>(&file, 1).as_deref(), Some("mov.u32 %r1, 7;"));
        assert_eq!(read::<String>(&file, 2), None);

        let whole = fs::read(&file).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [flipped, whole[..at].to_vec(), vec![0; at]] {
                fs::write(&file, damaged).unwrap();
                assert_eq!(read::<String>(&file, 1), None);
            }
        }
    }
}
