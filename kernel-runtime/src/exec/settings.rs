//! The environment variables. Case and surrounding spaces don't matter, and empty means unset.

use crate::error::{Error, Result};

pub(crate) fn text(name: &str) -> Option<String> {
    let text = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!text.is_empty()).then_some(text)
}

/// One kind of value: what it looks like, and how to read it from lower-case text.
pub(crate) struct Form<T>(&'static str, fn(&str) -> Option<T>);

pub(crate) const NUMBER: Form<u64> = Form("a whole number", |text| text.parse().ok());

pub(crate) const SWITCH: Form<bool> = Form("`on` or `off`", |text| match text {
    "on" | "1" | "true" | "yes" => Some(true),
    "off" | "0" | "false" | "no" => Some(false),
    _ => None,
});

pub(crate) const ARCH: Form<u32> = Form("an architecture such as `90`, `9.0` or `sm_90`", |text| {
    kernel_image::Arch::parse(text).map(|arch| arch.number)
});

pub(crate) const SIZE: Form<usize> = Form("a size such as `65536`, `64k` or `2 GiB`", |text| {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        _ => return None,
    };
    number.parse::<usize>().ok()?.checked_mul(1 << shift)
});

/// `given` if the program gave it, else the variable's value if it is set.
pub(crate) fn get<T>(
    given: Option<T>,
    name: &str,
    Form(form, parse): Form<T>,
) -> Result<Option<T>> {
    let Some(text) = text(name).filter(|_| given.is_none()) else { return Ok(given) };
    let malformed = || Error::Invalid(format!("{name} is `{text}`, but must be {form}"));
    parse(&text.to_ascii_lowercase()).map(Some).ok_or_else(malformed)
}

pub(crate) fn log_size() -> Result<usize> {
    Ok(get(None, "KERNEL_PRINT_BUFFER", SIZE)?.unwrap_or(1 << 20))
}
