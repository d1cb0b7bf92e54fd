//! Compares Rust's declaration of a function with its C++ one, where PTX shows no difference:
//! `int` against `float`, or `float*` against `double*`.
//!
//! A few lines after the user's C++ make a table for each function, with a byte for the result and
//! for each parameter.

use super::Prototype;
use super::types::{Class, Ty};
use crate::error::{Error, Result};
use crate::ptx::Unit;

const INTEGER: u8 = 0x10;
const FLOAT: u8 = 0x20;
const POINTER: u8 = 0x40;
const SIZE: u8 = 0x0f;

/// `of(f, 0)` picks the user's `f` over the variadic one that [`epilogue`] adds, if there is just one.
const TEMPLATES: &str = r#"
#line 1 "<signatures>"
struct $table { unsigned char $bytes[64]; };
template <class $T> struct $number { static const unsigned char $kind = 0; };
#define $one($T, $K) template <> struct $number<$T> { static const unsigned char $kind = $K | sizeof($T); };
#define $both($T) $one(signed $T, 0x10) $one(unsigned $T, 0x10)
$one(float, 0x20) $one(double, 0x20) $one(bool, 0x10) $one(char, 0x10)
$both(char) $both(short) $both(int) $both(long) $both(long long)
template <class $T> struct $number<const $T> : $number<$T> {};
template <class $T> struct $value : $number<$T> {};
template <class $T> struct $value<$T*> { static const unsigned char $kind = 0x40 | $number<$T>::$kind; };
template <class $T> struct $value<$T&> : $value<$T*> {};
template <class $R, class... $A, class = char[sizeof...($A) < 64 ? 1 : -1]>
__device__ constexpr $table $of($R (*)($A...), int) { return {{$value<$R>::$kind, $value<$A>::$kind...}}; }
__device__ constexpr $table $of(void (*)($table*, ...), long) { return {}; }
"#;

/// Starts each name of ours, so that none of the user's macros can be it.
pub const PREFIX: &str = "__rust_";

pub fn epilogue(symbols: &[String]) -> String {
    let table = |symbol: &String| {
        format!(
            "__device__ void {symbol}($table*, ...);\n__device__ $table $kinds_{symbol} = $of({symbol}, 0);\n"
        )
    };
    (TEMPLATES.to_owned() + &symbols.iter().map(table).collect::<String>()).replace('$', PREFIX)
}

fn kind(ty: &Ty) -> u8 {
    match ty {
        &Ty::Scalar { bytes, class, .. } => {
            bytes as u8 | if class == Class::Float { FLOAT } else { INTEGER }
        }
        Ty::Pointer { to, .. } if matches!(**to, Ty::Scalar { .. }) => POINTER | kind(to),
        Ty::Pointer { .. } => POINTER,
        _ => 0,
    }
}

fn agree(a: u8, b: u8) -> bool {
    match (a & POINTER, b & POINTER) {
        _ if a == 0 || b == 0 => true,
        (0, 0) => a == b,
        // A pointer to bytes, or to anything but numbers, goes with any other.
        (POINTER, POINTER) => a == b || (a & SIZE).min(b & SIZE) <= 1,
        // An address may be kept as an integer.
        _ => a.min(b) == INTEGER | 8,
    }
}

fn describe(kind: u8) -> String {
    let (article, class) = if kind & FLOAT != 0 { ("a", "float") } else { ("an", "integer") };
    match (kind & POINTER, (kind & SIZE) * 8) {
        (0, bits) => format!("{article} {class} of {bits} bits"),
        (_, 0) => "a pointer".into(),
        (_, bits) => format!("a pointer to {class}s of {bits} bits"),
    }
}

/// `declared` is the location of the Rust declaration.
pub(super) fn check(prototype: &Prototype, declared: &str, unit: &Unit) -> Result<()> {
    let Prototype { symbol, result, params } = prototype;
    let name = format!("{PREFIX}kinds_{symbol}");
    let table = unit.items.iter().find(|item| item.name == name);
    let Some((_, bytes)) = table.and_then(|table| table.text.split_once('{')) else {
        return Ok(());
    };
    let theirs = bytes.split([',', '}']).map_while(|byte| byte.trim().parse::<u8>().ok());
    let params = params.iter().map(|(name, param)| (format!("the parameter `{name}`"), param));
    for ((what, ours), theirs) in
        [("the result".into(), result)].into_iter().chain(params).zip(theirs)
    {
        if !agree(kind(&ours.ty), theirs) {
            return Err(Error::user(format!(
                "the signatures of `{symbol}` do not match: {what} is {} in {declared}, but {} in {}",
                describe(kind(&ours.ty)),
                describe(theirs),
                unit.name
            )));
        }
    }
    Ok(())
}
