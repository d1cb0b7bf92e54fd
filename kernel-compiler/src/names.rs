//! Symbols, read the same way under both of rustc's mangling schemes.

use kernel_image::contract::symbol;

pub fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with("_ZN") || symbol.starts_with("_R")
}

/// A symbol as Rust source would name it, without its hash.
pub fn demangle(symbol: &str) -> String {
    format!("{:#}", rustc_demangle::demangle(symbol))
}

/// Like [`demangle`], without a function's generic arguments or the brackets of `<Type>::method`.
pub fn path(symbol: &str) -> String {
    let mut path = demangle(symbol);
    let arguments = |path: &str| {
        let starts = path.match_indices("::<").map(|(start, _)| start);
        starts.into_iter().find(|&start| !path[start..].starts_with("::<impl "))
    };
    while let Some(start) = arguments(&path) {
        let end = start + 2 + bracketed(&path[start + 2..]);
        path.replace_range(start..end, "");
    }
    if path.starts_with('<') {
        let (ty, rest) = path.split_at(bracketed(&path));
        if !ty.contains(" as ") {
            return format!("{}{rest}", ty[1..].split(['<', '>']).next().unwrap_or_default());
        }
    }
    // Legacy names keep a type's parameters: `Vec<T>::new`.
    match path.find('<') {
        Some(start @ 1..) if !path[..start].ends_with(':') => {
            format!("{}{}", &path[..start], &path[start + bracketed(&path[start..])..])
        }
        _ => path,
    }
}

/// The length of the `<..>` that `text` starts with.
fn bracketed(text: &str) -> usize {
    let mut depth = 0;
    for (at, c) in text.char_indices() {
        match c {
            '<' => depth += 1,
            '>' if !text[..at].ends_with('-') => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return at + 1;
        }
    }
    text.len()
}

/// A test of whether a symbol is of the item at `path`, or of an instance of it.
pub fn matcher(path: &str) -> impl Fn(&str) -> bool {
    let tail = symbol::mangled_tail(path);
    move |symbol| symbol.contains(&tail) && self::path(symbol) == path
}

/// Whether a path names something of the standard library's.
pub fn is_std(path: &str) -> bool {
    let path = path.trim_start_matches(['<', '&']);
    let owner = match path.split_once(" as ") {
        Some((ty, implemented)) if !ty.contains("::") => implemented,
        _ => path,
    };
    ["core::", "alloc::", "std::", "__rustc::"].iter().any(|root| owner.starts_with(root))
}

/// The name that profilers show: the kernel's, then the last word of each generic argument.
pub fn entry(kernel: &str, type_name: &str) -> String {
    let arguments = type_name
        .split_once(&format!("::{}<", symbol::PREPARE))
        .and_then(|(_, rest)| rest.rsplit_once('>'));
    let paths = arguments.map_or("", |(arguments, _)| arguments).split([',', '<', ';', '[', '(']);
    let words = paths.filter_map(|path| path.rsplit("::").next());
    let words = std::iter::once(kernel)
        .chain(words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric())));
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    let name: String =
        name.chars().take(120).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    // PTX reserves these.
    if matches!(name.as_str(), "_" | "WARP_SZ" | "function_name" | "inlined_at") {
        name + "_kernel"
    } else {
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_schemes_give_one_path() {
        for symbol in [
            "_ZN4core3fmt2rt8Argument10from_usize17h28fd18e9840077dbE",
            "_RNvMNtNtCsgEmfK2I1SDS_4core3fmt2rtNtB2_8Argument10from_usize",
            "<core::fmt::rt::Argument<T>>::from_usize::<fn() -> Vec<u8>>",
            "core::fmt::rt::Argument<T>::from_usize",
        ] {
            assert_eq!(path(symbol), "core::fmt::rt::Argument::from_usize");
        }
        assert_eq!(path("<a::B as c::D>::e::<u8>"), "<a::B as c::D>::e");
    }

    #[test]
    fn entries_are_readable_identifiers() {
        assert_eq!(entry("saxpy", "demo::saxpy::__prepare::{{closure}}"), "saxpy");
        let generic = "demo::map::__prepare<[f32; 4], demo::main::{{closure}}>::{{closure}}";
        assert_eq!(entry("map", generic), "map_f32_4_closure");
        assert_eq!(entry("größe", ""), "gr__e");
    }
}
