//! Formats the raw values that a GPU sent, as `core::fmt` would have on the device.

use half::{bf16, f16};
use kernel_image::{Format, Piece, Scalar, Shape, Style};
use std::fmt::{
    self, Binary, Debug, Display, Formatter, LowerExp, LowerHex, Octal, UpperExp, UpperHex,
};

/// Marks a string or list that did not fit in a panic's record.
const ELLIPSIS: &str = "…";

/// The text, or `None` if the payload is too short for the pieces.
pub fn message(pieces: &[Piece], payload: &[u8]) -> Option<String> {
    let mut reader = Reader(payload);
    let text = |piece: &Piece| match piece {
        Piece::Text(text) => Some(text.clone()),
        Piece::Value(shape, format) => {
            let mut format = *format;
            for count in [&mut format.width, &mut format.precision] {
                if *count == Some(None) {
                    *count = Some(Some(reader.word()? as u16));
                }
            }
            Some(reader.value(shape)?.show(&format))
        }
    };
    pieces.iter().map(text).collect()
}

enum Value {
    Scalar(Scalar, u128),
    Str(String),
    List(Vec<Value>),
    /// Text that no option changes.
    Verbatim(String),
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn bytes(&mut self, len: u64) -> Option<&'a [u8]> {
        self.0.split_off(..len.checked_next_multiple_of(8)? as usize)?.get(..len as usize)
    }

    fn word(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.bytes(8)?.try_into().ok()?))
    }

    /// The number of items that were sent, their bytes, and whether there were more.
    fn sequence(&mut self, item: u64) -> Option<(u64, &'a [u8], bool)> {
        let (len, sent) = (self.word()?, self.word()?);
        Some((sent, self.bytes(sent.checked_mul(item)?)?, sent < len))
    }

    fn value(&mut self, shape: &Shape) -> Option<Value> {
        Some(match shape {
            Shape::Scalar(scalar) => Value::dense(*scalar, &[], self.bytes(scalar.size())?),
            Shape::Literal(text) => Value::Str(text.clone()),
            Shape::Opaque(name) => Value::Verbatim(format!("<{name}>")),
            Shape::Array(items) => {
                Value::List(items.iter().map(|item| self.value(item)).collect::<Option<_>>()?)
            }
            Shape::Str => {
                let (_, bytes, more) = self.sequence(1)?;
                Value::Str(
                    String::from_utf8_lossy(bytes).into_owned() + if more { ELLIPSIS } else { "" },
                )
            }
            Shape::List(scalar, dims) => {
                let (sent, bytes, more) =
                    self.sequence(scalar.size() * dims.iter().product::<u64>())?;
                let items = Value::items(*scalar, sent, dims, bytes);
                Value::List(items.chain(more.then(|| Value::Verbatim(ELLIPSIS.into()))).collect())
            }
        })
    }
}

impl Value {
    /// Nested arrays with these dimensions, or a scalar if there are none.
    fn dense(scalar: Scalar, dims: &[u64], bytes: &[u8]) -> Self {
        match dims {
            [] => Self::Scalar(
                scalar,
                bytes.iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte)),
            ),
            [len, inner @ ..] => Self::List(Self::items(scalar, *len, inner, bytes).collect()),
        }
    }

    fn items(scalar: Scalar, len: u64, dims: &[u64], bytes: &[u8]) -> impl Iterator<Item = Self> {
        let size = bytes.len() / len.max(1) as usize;
        (0..len as usize).map(move |n| Self::dense(scalar, dims, &bytes[n * size..][..size]))
    }

    fn show(&self, format: &Format) -> String {
        match self {
            Self::Verbatim(text) => text.clone(),
            Self::Str(text) => padded(format, false, |f| as_text(text, format.style, f)),
            Self::Scalar(scalar, bits) => {
                let is_number = !matches!(scalar, Scalar::Bool | Scalar::Char);
                padded(format, is_number, |f| as_scalar(*scalar, *bits, format.style, f))
            }
            Self::List(items) => {
                let shown = |item: &Self| {
                    let text = item.show(format);
                    fmt::from_fn(move |f| f.write_str(&text))
                };
                let list: Vec<_> = items.iter().map(shown).collect();
                if format.alternate { format!("{list:#?}") } else { format!("{list:?}") }
            }
        }
    }
}

/// Calls `write` with the options of `format`. Only the width and the precision can be given to
/// std at run time, so each set of flags has its own template, and the fill is put in afterwards.
fn padded(
    format: &Format,
    is_number: bool,
    write: impl Fn(&mut Formatter) -> fmt::Result,
) -> String {
    let value = fmt::from_fn(write);
    let with_width = |width: usize| {
        macro_rules! templates {
            ($($pattern:pat => $flags:literal,)*) => {
                match ((format.plus, format.alternate, format.zero), format.precision.flatten()) {$(
                    ($pattern, None) => format!(concat!("{:", $flags, "1$}"), value, width),
                    ($pattern, Some(digits)) => {
                        format!(concat!("{:", $flags, "1$.2$}"), value, width, digits.into())
                    }
                )*}
            };
        }
        templates! {
            (false, false, false) => "",
            (false, false, true) => "0",
            (false, true, false) => "#",
            (false, true, true) => "#0",
            (true, false, false) => "+",
            (true, false, true) => "+0",
            (true, true, false) => "+#",
            (true, true, true) => "+#0",
        }
    };
    let wide = with_width(format.width.flatten().unwrap_or(0).into());
    let Some((fill, align)) = format.align.filter(|_| !(is_number && format.zero)) else {
        return wide;
    };
    let bare = with_width(0);
    let padding = wide.chars().count() - bare.chars().count();
    let before = match align {
        '<' => 0,
        '^' => padding / 2,
        _ => padding,
    };
    let fill = |count| fill.to_string().repeat(count);
    fill(before) + &bare + &fill(padding - before)
}

fn as_text(value: impl Display + Debug, style: Style, f: &mut Formatter) -> fmt::Result {
    if style == Style::Display { Display::fmt(&value, f) } else { Debug::fmt(&value, f) }
}

fn as_decimal(
    value: impl Display + Debug + LowerExp + UpperExp,
    style: Style,
    f: &mut Formatter,
) -> fmt::Result {
    match style {
        Style::LowerExp => LowerExp::fmt(&value, f),
        Style::UpperExp => UpperExp::fmt(&value, f),
        _ => as_text(value, style, f),
    }
}

fn as_scalar(scalar: Scalar, bits: u128, style: Style, f: &mut Formatter) -> fmt::Result {
    match (scalar, style) {
        (Scalar::Bool, _) => as_text(bits != 0, style, f),
        (Scalar::Char, _) => {
            as_text(char::from_u32(bits as u32).unwrap_or(char::REPLACEMENT_CHARACTER), style, f)
        }
        (Scalar::F32, _) => as_decimal(f32::from_bits(bits as u32), style, f),
        (Scalar::F64, _) => as_decimal(f64::from_bits(bits as u64), style, f),
        (_, Style::LowerHex) | (Scalar::Signed(_) | Scalar::Unsigned(_), Style::DebugLowerHex) => {
            LowerHex::fmt(&bits, f)
        }
        (_, Style::UpperHex) | (Scalar::Signed(_) | Scalar::Unsigned(_), Style::DebugUpperHex) => {
            UpperHex::fmt(&bits, f)
        }
        (_, Style::Octal) => Octal::fmt(&bits, f),
        (_, Style::Binary) => Binary::fmt(&bits, f),
        (Scalar::F16, _) => as_decimal(f16::from_bits(bits as u16), style, f),
        (Scalar::Bf16, _) => as_decimal(bf16::from_bits(bits as u16), style, f),
        (Scalar::Unsigned(_), _) => as_decimal(bits, style, f),
        (Scalar::Signed(bytes), _) => {
            let unused = 128 - 8 * u32::from(bytes);
            as_decimal((bits << unused) as i128 >> unused, style, f)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(shape: Shape, format: Format, words: &[u64]) -> Option<String> {
        message(&[Piece::Value(shape, format)], bytemuck::cast_slice(words))
    }

    #[test]
    fn options_act_as_std_has_them() {
        let short = Shape::Scalar(Scalar::Signed(2));
        let centred =
            Format { align: Some(('é', '^')), plus: true, width: Some(None), ..Format::default() };
        assert_eq!(shown(short.clone(), centred, &[7, 42]).unwrap(), format!("{:é^+7}", 42));
        let hex = Format { style: Style::LowerHex, alternate: true, zero: true, ..centred };
        assert_eq!(shown(short, hex, &[9, 0xfffe]).unwrap(), format!("{:é^+#09x}", -2_i16));
    }

    #[test]
    fn a_list_nests_and_shows_where_it_was_cut() {
        let rows = Shape::List(Scalar::Unsigned(1), vec![2]);
        let debug = Format { style: Style::Debug, ..Format::default() };
        assert_eq!(
            shown(rows.clone(), debug, &[3, 2, 0x0403_0201]).unwrap(),
            "[[1, 2], [3, 4], …]"
        );
        let pretty = shown(rows, Format { alternate: true, ..debug }, &[2, 2, 0x0403_0201]);
        assert_eq!(pretty.unwrap(), format!("{:#?}", [[1, 2], [3, 4]]));
    }

    #[test]
    fn a_damaged_length_is_no_panic() {
        assert_eq!(shown(Shape::Str, Format::default(), &[u64::MAX, u64::MAX]), None);
    }
}
