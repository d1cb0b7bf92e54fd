//! Compares Rust's declaration of a function with its C++ one, where PTX shows no difference:
//! `int` against `float`, or `float*` against `double*`.
//!
//! A few lines after the user's C++ make a table for each function, with a byte for the result and
//! for each parameter.

use super::Prototype;
use super::types::{Class, Ty};
use crate::ptx::Unit;

const INTEGER: u8 = 0x10;
const FLOAT: u8 = 0x20;
const POINTER: u8 = 0x40;
const SIZE: u8 = 0x0f;

/// `of(f, 0)` picks the user's `f` over the variadic one that [`epilogue`] adds, if there is just one.
const TEMPLATES: &str = r#"
#line 1 "<signatures>"
namespace __rust {
struct table { unsigned char kinds[64]; };
template <class T> struct number { static const unsigned char kind = 0; };
#define __RUST(T, K) template <> struct number<T> { static const unsigned char kind = K | sizeof(T); };
#define __RUST_BOTH(T) __RUST(signed T, 0x10) __RUST(unsigned T, 0x10)
__RUST(float, 0x20) __RUST(double, 0x20) __RUST(bool, 0x10) __RUST(char, 0x10)
__RUST_BOTH(char) __RUST_BOTH(short) __RUST_BOTH(int) __RUST_BOTH(long) __RUST_BOTH(long long)
template <class T> struct number<const T> : number<T> {};
template <class T> struct value : number<T> {};
template <class T> struct value<T*> { static const unsigned char kind = 0x40 | number<T>::kind; };
template <class T> struct value<T&> : value<T*> {};
template <class R, class... A, class = char[sizeof...(A) < 64 ? 1 : -1]>
__device__ constexpr table of(R (*)(A...), int) { return {{value<R>::kind, value<A>::kind...}}; }
__device__ constexpr table of(void (*)(table*, ...), long) { return {}; }
}
"#;

pub fn epilogue(symbols: &[String]) -> String {
    let table = |symbol: &String| {
        format!(
            "__device__ void {symbol}(__rust::table*, ...);\n\
             __device__ __rust::table __rust_kinds_{symbol} = __rust::of({symbol}, 0);\n"
        )
    };
    TEMPLATES.to_owned() + &symbols.iter().map(table).collect::<String>()
}

fn kind(ty: &Ty) -> u8 {
    match ty {
        &Ty::Scalar { bytes, class, .. } => bytes as u8 | if class == Class::Float { FLOAT } else { INTEGER },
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
        _ => (a.min(b)) == INTEGER | 8,
    }
}

fn describe(kind: u8) -> String {
    let class = if kind & FLOAT != 0 { "float" } else { "integer" };
    match (kind & POINTER, (kind & SIZE) * 8) {
        (0, bits) => format!("a {class} of {bits} bits"),
        (_, 0) => "a pointer".into(),
        (_, bits) => format!("a pointer to {class}s of {bits} bits"),
    }
    .replace("a integer", "an integer")
}

/// `declared` is the place of the Rust declaration.
pub(super) fn check(prototype: &Prototype, declared: &str, unit: &Unit) -> Result<(), String> {
    let Prototype { symbol, result, params } = prototype;
    let table = unit.items.iter().find(|item| item.name.strip_prefix("__rust_kinds_") == Some(symbol));
    let Some((_, bytes)) = table.and_then(|table| table.text.split_once('{')) else { return Ok(()) };
    let theirs = bytes.split([',', '}']).map_while(|byte| byte.trim().parse::<u8>().ok());
    let params = params.iter().map(|(name, param)| (format!("the parameter `{name}`"), param));
    for ((what, ours), theirs) in [("the result".into(), result)].into_iter().chain(params).zip(theirs) {
        if !agree(kind(&ours.ty), theirs) {
            return Err(format!(
                "the signatures of `{symbol}` do not match: {what} is {} in {declared}, but {} in {}",
                describe(kind(&ours.ty)),
                describe(theirs),
                unit.name
            ));
        }
    }
    Ok(())
}
