//! Panics and prints. The device sends a site's number and raw values; the host formats them.

use serde::{Deserialize, Serialize};

/// A location in source code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// The path, as `file!()` gives it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

impl Location {
    /// Whether the file is one of the standard library's.
    pub fn is_std(&self) -> bool {
        let starts = ["/rustc/", "library/core/", "library/alloc/", "library/std/"];
        let file = self.file.replace('\\', "/");
        starts.iter().any(|start| file.starts_with(start))
            || file.contains("/rustlib/src/rust/library/")
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// One panic or print in a kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// What happens there.
    pub kind: SiteKind,
    /// The user's line.
    pub location: Location,
    /// The line inside the standard library that raised the panic, if that is where it began.
    pub origin: Option<Location>,
    /// The message.
    pub pieces: Vec<Piece>,
}

/// What a [`Site`] does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SiteKind {
    /// A panic.
    Panic,
    /// `print!`.
    Stdout,
    /// `eprint!`.
    Stderr,
}

/// A part of a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Piece {
    /// Literal text.
    Text(String),
    /// A placeholder. The payload holds a `u16` for each of the width and the precision that is
    /// only known at run time, then the value.
    Value(Shape, Format),
}

/// How a value lies in a payload. Each scalar, and each run of them, starts at a multiple of 8.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    /// One number, `bool` or `char`.
    Scalar(Scalar),
    /// A string known at build time, which takes no room.
    Literal(String),
    /// The whole length and the length sent, both `u64`, then the bytes sent.
    Str,
    /// Like [`Shape::Str`], for a slice or array. The lengths count its items, and each item is
    /// an array with these dimensions, outermost first.
    List(Scalar, Vec<u64>),
    /// An array of values that are sent one by one.
    Array(Vec<Shape>),
    /// A type that only its own code can format. It shows as its name.
    Opaque(String),
}

/// A type that the host can format from its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Scalar {
    Bool,
    Char,
    /// An unsigned integer of this many bytes.
    Unsigned(u8),
    /// A signed integer of this many bytes.
    Signed(u8),
    F16,
    Bf16,
    F32,
    F64,
}

impl Scalar {
    /// The size in bytes.
    pub fn size(self) -> u64 {
        match self {
            Self::Bool => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::Char | Self::F32 => 4,
            Self::F64 => 8,
            Self::Unsigned(bytes) | Self::Signed(bytes) => bytes.into(),
        }
    }
}

/// The formatting trait of a placeholder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Style {
    #[default]
    Display,
    Debug,
    /// `{:x?}`
    DebugLowerHex,
    /// `{:X?}`
    DebugUpperHex,
    LowerHex,
    UpperHex,
    Octal,
    Binary,
    LowerExp,
    UpperExp,
}

/// What stands after the colon in a placeholder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Format {
    /// The trait.
    pub style: Style,
    /// The fill character and one of `<`, `^` and `>`.
    pub align: Option<(char, char)>,
    /// `+`
    pub plus: bool,
    /// `#`
    pub alternate: bool,
    /// `0`
    pub zero: bool,
    /// The width; `Some(None)` if it is in the payload.
    pub width: Option<Option<u16>>,
    /// The precision; `Some(None)` if it is in the payload.
    pub precision: Option<Option<u16>>,
}
