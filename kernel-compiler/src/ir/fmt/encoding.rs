//! What the compiler assumes of the standard library's private layouts, and a self-test of that.
//!
//! The same rustc compiles this crate and the user's, so the test looks at this process's own
//! values. Where it fails, a panic loses its text or its line, and a print is a build error.

use super::template::{self, Item};
use kernel_image::Format;
use std::fmt::{self, Display};
use std::hint::black_box;
use std::panic::Location;
use std::sync::LazyLock;

/// An argument is the value's address and its formatter, or null and a count.
pub const ARGUMENT_SIZE: u64 = 16;
/// A vtable's first method comes after the destructor, the size and the alignment.
pub const FIRST_METHOD: u64 = 24;
/// A `Location` is the file's address and length, the line and the column.
pub const LOCATION_SIZE: u64 = 24;
pub const LOCATION_LINE: usize = 16;

/// Which of the assumptions hold.
pub struct Checked {
    pub arguments: bool,
    pub locations: bool,
}

pub static CHECKED: LazyLock<Checked> = LazyLock::new(|| Checked {
    arguments: arguments().is_some(),
    locations: locations().is_some(),
});

/// The words of `value`, if it has that many.
fn words<T, const N: usize>(value: &T) -> Option<[usize; N]> {
    // SAFETY: the sizes agree, and the types given here are whole words with no padding.
    (size_of::<T>() == N * size_of::<usize>()).then(|| unsafe { std::mem::transmute_copy(value) })
}

/// # Safety
///
/// A `T` can be read at `offset` from `address`.
unsafe fn read<T>(address: usize, offset: u64) -> T {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::with_exposed_provenance::<T>(address + offset as usize).read_unaligned() }
}

fn require(holds: bool) -> Option<()> {
    holds.then_some(())
}

fn arguments() -> Option<()> {
    let plain = format_args!("plain");
    require(words(&plain)? == [plain.as_str()?.as_ptr().addr(), 5 << 1 | 1])?;

    let (x, width) = black_box((1.5_f32, 7));
    let message = format_args!("a {x:*^+width$.2} {x}");
    let [template, arguments] = words(&message)?;
    // SAFETY: a plain string comes first, so this is the template. One that says this much has
    // 18 bytes in the known encoding, and could hardly have fewer in another.
    let prefix = |len| unsafe {
        std::slice::from_raw_parts(std::ptr::with_exposed_provenance(template), len)
    };
    let format = Format {
        align: Some(('*', '^')),
        plus: true,
        width: Some(None),
        precision: Some(Some(2)),
        ..Format::default()
    };
    let expected = [
        Item::Text("a ".into()),
        Item::Placeholder { value: 0, counts: vec![1], format },
        Item::Text(" ".into()),
        Item::Placeholder { value: 0, counts: vec![], format: Format::default() },
    ];
    require((1..=18).find_map(|len| template::parse(prefix(len)))? == expected)?;

    struct Marker(u8);
    impl Display for Marker {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            self.0.fmt(f)
        }
    }
    let [_, vtable] = words::<&dyn Display, 2>(&(&Marker(0) as &dyn Display))?;
    // SAFETY: the template has named two arguments, and the trait has one method.
    unsafe {
        require(read::<usize>(arguments, 0) == (&raw const x).addr())?;
        require(read::<u16>(arguments, ARGUMENT_SIZE + 8) == 7)?;
        require(read::<usize>(vtable, FIRST_METHOD) == (Marker::fmt as *const ()).addr())
    }
}

fn locations() -> Option<()> {
    let location = Location::caller();
    let [file, len, numbers] = words::<Location, { LOCATION_SIZE as usize / 8 }>(location)?;
    require((file, len) == (location.file().as_ptr().addr(), location.file().len()))?;
    require(numbers as u32 == location.line())
}

#[cfg(test)]
mod tests {
    #[test]
    fn this_standard_library_passes() {
        assert!(super::CHECKED.arguments && super::CHECKED.locations);
    }
}
