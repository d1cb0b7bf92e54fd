//! The contract between `kernel-compiler` and `kernel-runtime`: the compiled kernels that one
//! embeds and the other reads, and the memory layouts that generated code shares with the host.
//!
//! Both sides are always the same version, so nothing here is stable.

pub mod abi;
pub mod boundary;
mod message;

pub use message::{Format, Location, Piece, Scalar, Shape, Site, SiteKind, Style};

use serde::{Deserialize, Serialize};

/// The bits of the `TypeId` of a launch's closure, or of a device static's marker type.
pub type Key = [u64; 2];

/// The oldest architecture that kernels are compiled for.
pub const BASE_ARCH: u32 = 75;

/// All the kernels of one crate.
#[derive(Debug, Serialize, Deserialize)]
pub enum Image<'a> {
    /// Encoded [`Instance`]s, so that a program decodes only those that it launches.
    Compiled(#[serde(borrow)] Vec<(Key, &'a [u8])>),
    /// Why this crate's kernels can run on the simulator only.
    Unavailable(&'a str),
}

/// One kernel, with its generic parameters filled in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Instance {
    /// The function's name.
    pub name: String,
    /// The name of the PTX entry, which profilers show.
    pub entry: String,
    /// What the compiler saw of the launch's type. It must equal what the program sees.
    pub signature: Signature,
    /// PTX for each architecture at which the code changes, oldest first. Never empty.
    pub variants: Vec<Variant>,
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
    /// The libdevice file that supplied the maths functions, if one did.
    pub libdevice: Option<String>,
}

impl Instance {
    /// The newest variant that runs on `arch`, such as 90 for sm_90.
    pub fn variant_for(&self, arch: u32) -> Option<&Variant> {
        self.variants.iter().rfind(|it| if it.exact { it.arch == arch } else { it.arch <= arch })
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
    /// A whole module with one entry.
    pub ptx: String,
}

/// An architecture as NVIDIA's tools spell it, such as `sm_80` or `sm_90a`.
pub fn arch_name(arch: u32, exact: bool) -> String {
    format!("sm_{arch}{}", if exact { "a" } else { "" })
}

/// A kernel's machine code for exactly one architecture.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cubin {
    /// The architecture, such as 90 for sm_90.
    pub arch: u32,
    /// The ELF file.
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
