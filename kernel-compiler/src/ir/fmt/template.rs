//! Reads the bytes that `format_args!` compiles to. The encoding is private to rustc.

use kernel_image::{Format, Style};

#[derive(Debug, PartialEq)]
pub enum Item {
    Text(String),
    Placeholder {
        /// The index of the argument to show.
        value: u64,
        /// The indices of the arguments that hold the width and the precision, where they do.
        counts: Vec<u64>,
        format: Format,
    },
}

const LONG_TEXT: u8 = 0x80;
const PLACEHOLDER: u8 = 0xc0;

pub fn parse(mut bytes: &[u8]) -> Option<Vec<Item>> {
    let (mut items, mut next_value) = (Vec::new(), 0);
    loop {
        let [tag] = take(&mut bytes)?;
        let len = match tag {
            0 => return Some(items),
            1..LONG_TEXT => tag.into(),
            LONG_TEXT => u16::from_le_bytes(take(&mut bytes)?).into(),
            PLACEHOLDER.. => {
                items.push(placeholder(tag, &mut bytes, &mut next_value)?);
                continue;
            }
            _ => return None,
        };
        items.push(Item::Text(std::str::from_utf8(bytes.split_off(..len)?).ok()?.into()));
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

/// The tag's low bits say which fields follow, and whether the two counts are indices.
fn placeholder(tag: u8, bytes: &mut &[u8], next_value: &mut u64) -> Option<Item> {
    let tagged = |bit: u8| tag >> bit & 1 == 1;
    let flags = if tagged(0) { u32::from_le_bytes(take(bytes)?) } else { 3 << 29 };
    let mut field = |bit| {
        if tagged(bit) { take(bytes).map(|le| Some(u16::from_le_bytes(le))) } else { Some(None) }
    };
    let (width, precision, index) = (field(1)?, field(2)?, field(3)?);
    let value = index.map_or(*next_value, u64::from);
    *next_value = value + 1;

    let flag = |bit: u32| flags >> bit & 1 == 1;
    let mut counts = Vec::new();
    let mut count = |given: bool, indirect: bool, number: Option<u16>| {
        let number = number.unwrap_or(0);
        counts.extend((given && indirect).then_some(u64::from(number)));
        given.then_some((!indirect).then_some(number))
    };
    let format = Format {
        style: match (flag(25), flag(26)) {
            (true, _) => Style::DebugLowerHex,
            (_, true) => Style::DebugUpperHex,
            _ => Style::Display,
        },
        align: char::from_u32(flags & 0x1f_ffff)
            .zip(['<', '>', '^'].get(flags as usize >> 29 & 3).copied()),
        plus: flag(21),
        alternate: flag(23),
        zero: flag(24),
        width: count(flag(27), tagged(4), width),
        precision: count(flag(28), tagged(5), precision),
    };
    Some(Item::Placeholder { value, counts, format })
}
