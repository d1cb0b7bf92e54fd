//! Finds a launch's compiled code among the images of all crates in the process.

mod kernel;

pub(crate) use kernel::key_of;
pub use kernel::{Body, Keep, Kernel, NoAddress};

use crate::base::lock;
use kernel_image::{Bytes, Image, Instance, Location, Packed, Signature};
use std::collections::HashMap;
use std::fmt;
use std::sync::{LazyLock, Mutex, OnceLock};

static EMBEDDED: Mutex<Vec<&'static [u8]>> = Mutex::new(Vec::new());

/// Takes one crate's encoded [`Image`]. Each `#[kernel]` gives one, and all but the first are empty.
///
/// # Safety
///
/// The compiler made `image` from this program's code.
pub unsafe fn embed(image: &'static [u8]) {
    if !image.is_empty() {
        lock(&EMBEDDED).push(image);
    }
}

/// Why a kernel has no GPU code.
#[derive(Clone, Debug)]
pub(crate) enum Missing {
    /// The build could not compile kernels, for this reason. The simulator still runs them.
    Unavailable(&'static str),
    /// The crate that instantiates the kernel has no image.
    NotCompiled,
    /// The key belongs to another type.
    Mismatch,
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unavailable(reason) => reason,
            Self::NotCompiled => {
                "the crate that launches it has no `#[kernel]` of its own, so nothing compiled it; \
                 add `kernel_runtime::compile_kernels!();` to that crate"
            }
            Self::Mismatch => {
                "its code was compiled for another type; a macro in the crate expands differently \
                 from one run to the next, so move the launch out of that macro's output"
            }
        })
    }
}

struct Entry {
    packed: Packed<'static>,
    blobs: &'static [&'static Bytes],
    decoded: OnceLock<Instance>,
}

#[derive(Default)]
struct Registry {
    /// By the key's first word, which is what the device reports.
    entries: HashMap<u64, Entry>,
    unavailable: Option<&'static str>,
}

const SAME_VERSION: &str = "the compiler and the runtime share one format";

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let mut registry = Registry::default();
    for bytes in lock(&EMBEDDED).iter() {
        match kernel_image::decode(bytes).expect(SAME_VERSION) {
            Image::Unavailable(reason) => registry.unavailable = Some(reason),
            Image::Compiled { kernels, blobs } => {
                let blobs = &*blobs.leak();
                for packed in kernels {
                    registry
                        .entries
                        .insert(packed.key[0], Entry { packed, blobs, decoded: OnceLock::new() });
                }
            }
        }
    }
    registry
});

impl Entry {
    fn instance(&self) -> &Instance {
        self.decoded.get_or_init(|| self.packed.unpack(self.blobs).expect(SAME_VERSION))
    }
}

/// The compiled form of `kernel`. This allocates, so a device remembers the result.
pub(crate) fn find(kernel: Kernel) -> Result<&'static Instance, Missing> {
    let key = kernel.key();
    let Some(entry) = REGISTRY.entries.get(&key[0]).filter(|entry| entry.packed.key == key) else {
        return Err(REGISTRY.unavailable.map_or(Missing::NotCompiled, Missing::Unavailable));
    };
    let Kernel { declaration, identity } = kernel;
    let signature = Signature {
        type_name: (identity.type_name)().into(),
        size: identity.size as u64,
        align: identity.align as u64,
        location: Location { file: declaration.file.into(), line: declaration.line },
    };
    let instance = entry.instance();
    if instance.signature == signature { Ok(instance) } else { Err(Missing::Mismatch) }
}

/// The kernel that a panic record or a log entry names.
pub(crate) fn reported(word: u64) -> Option<&'static Instance> {
    REGISTRY.entries.get(&word).map(Entry::instance)
}
