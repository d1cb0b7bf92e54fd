//! All that the compiler, the macros and the runtime agree on: the format of the compiled kernels that
//! a program embeds, and the names and layouts in [`contract`].
//!
//! The three are always the same version, so nothing here is stable.

mod arch;
pub mod contract;
mod image;
mod message;
pub mod precondition;

pub use arch::{Arch, BASE_ARCH};
pub use image::{Image, Packed};
pub use message::{Format, Location, Piece, Scalar, Shape, Site, SiteKind, Style};
pub use serde_bytes::Bytes;

#[cfg(doc)]
use contract::abi;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// The bits of the `TypeId` of a launch's closure, or of a device static's marker type.
pub type Key = [u64; 2];

/// Stands for the entry's name in stored PTX, so that kernels with the same code share one text.
pub const ENTRY_PLACEHOLDER: &str = "__kernel_entry__";
/// Stands likewise for the first word of the kernel's key.
pub const KEY_PLACEHOLDER: &str = "__kernel_key__";

/// One kernel, with its generic parameters filled in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Instance {
    /// The function's name.
    pub name: String,
    /// The name of the PTX entry, which profilers show.
    pub entry: String,
    /// What the compiler saw of the launch's type. It must equal what the program sees.
    pub signature: Signature,
    /// PTX for each architecture at which the code changes, oldest first.
    pub variants: Vec<Variant>,
    /// The variants that `KERNEL_ARCH` left out.
    pub omitted: Vec<Arch>,
    /// The constants that a module gets when it is loaded.
    pub tables: Vec<Table>,
    /// Machine code for the architectures that the build named.
    pub cubins: Vec<Cubin>,
    /// Foreign machine code that a variant must be linked with.
    pub objects: Vec<Object>,
    /// The panics and prints, by the number that the device reports.
    pub sites: Vec<Site>,
    /// The device statics that the kernel uses.
    pub symbols: Vec<Symbol>,
    /// Bytes of static shared memory in each block.
    pub static_shared: u32,
    /// Whether the kernel waits for its whole grid, and so needs a cooperative launch.
    pub cooperative: bool,
    /// Whether its arguments end with an [`abi::Extent`].
    pub has_extent: bool,
    /// The libdevice file that supplied the maths functions, if one did.
    pub libdevice: Option<String>,
}

impl Instance {
    /// The newest variant that runs on `arch`, such as 90 for sm_90.
    pub fn variant_for(&self, arch: u32) -> Option<&Variant> {
        self.variants.iter().rfind(|it| it.target().runs_on(arch))
    }

    /// Whether a full build may have had other code for `arch`.
    pub fn omits(&self, arch: u32) -> bool {
        let built = self.variant_for(arch).map(Variant::target);
        self.omitted.iter().any(|&it| it.runs_on(arch) && Some(it) > built)
    }

    /// Replaces the placeholders in `ptx` for this kernel, whose key is `key`.
    pub fn fill_in(&self, ptx: &str, key: Key) -> String {
        ptx.replace(KEY_PLACEHOLDER, &format!("{:#x}", key[0]))
            .replace(ENTRY_PLACEHOLDER, &self.entry)
    }

    /// Whether the kernel needs [`abi::Context::log`].
    pub fn prints(&self) -> bool {
        let prints = |site: &Site| matches!(site.kind, SiteKind::Stdout | SiteKind::Stderr);
        self.sites.iter().any(prints)
    }
}

/// Guards against a key that means different types in the two runs of rustc.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    /// The closure's `type_name`.
    pub type_name: String,
    /// The closure's size.
    pub size: u64,
    /// The closure's alignment.
    pub align: u64,
    /// Where the kernel is declared.
    pub location: Location,
}

/// A kernel's PTX for one architecture and all later ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variant {
    /// The oldest architecture, such as 80 for sm_80.
    pub arch: u32,
    /// Whether it runs on no later one, as code for sm_90a does not.
    pub exact: bool,
    /// The oldest driver that loads it, as `cuDriverGetVersion` counts: 12000 is CUDA 12.0.
    pub driver: u32,
    /// Whether it may start before the kernel ahead of it has ended, as it waits for that itself.
    pub starts_early: bool,
    /// Set if the driver can't tell how much stack it needs.
    pub stack: Option<Stack>,
    /// Set if the entry has a fast copy, and so a third parameter.
    pub precondition: Option<precondition::Precondition>,
    /// A whole module with one entry.
    pub ptx: String,
}

impl Variant {
    /// What it was compiled for.
    pub fn target(&self) -> Arch {
        Arch { number: self.arch, exact: self.exact }
    }
}

/// The stack of a kernel that recurses or calls through pointers, in bytes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stack {
    /// What one level of recursion likely takes. Zero if there is none, and then no [`abi::STACK_LIMIT`].
    pub frame: u32,
    /// What the calls that lead to the recursion likely take.
    pub fixed: u32,
    /// The most that a thread can use beyond its limit and the entry's own frame.
    pub margin: u32,
}

/// A large constant, which the PTX declares with no initializer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table {
    /// The name of the variable in the module.
    pub name: String,
    /// Its value.
    #[serde(serialize_with = "serde_bytes::serialize", deserialize_with = "owned_bytes")]
    pub bytes: Cow<'static, [u8]>,
}

fn owned_bytes<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Cow<'static, [u8]>, D::Error> {
    serde_bytes::deserialize(from).map(Cow::Owned)
}

/// A kernel's machine code for exactly one architecture.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cubin {
    /// The architecture, such as 90 for sm_90.
    pub arch: u32,
    /// The ELF file.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

/// A relocatable cubin or fatbin that a kernel calls into.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    /// What the linker's log calls it.
    pub name: String,
    /// Whether it is a fatbin.
    pub is_fat: bool,
    /// The file.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

/// A kernel's own copy of a device static, in its module's constant bank.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Symbol {
    /// The key that follows [`abi::SYMBOL_MAGIC`] in the static.
    pub key: Key,
    /// The name of the variable in the module.
    pub name: String,
}

/// Encodes an [`Image`], an [`Instance`] or any other message between the two sides.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("plain data always encodes")
}

/// Decodes what [`encode`] made, or gives `None` for other bytes.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}
