//! A kernel's name as Rust source would write it.

use kernel_image::contract::symbol::PREPARE;

const CLOSURE: &str = "::{{closure}}";

/// The kernel's path and generic arguments, from the type name of its launch's closure.
pub(super) fn path(type_name: &str) -> String {
    let function = type_name.strip_suffix(CLOSURE).unwrap_or(type_name);
    match function.split_once(&format!("::{PREPARE}<")) {
        Some((kernel, arguments)) => format!("{kernel}<{arguments}"),
        None => function.strip_suffix(&format!("::{PREPARE}")).unwrap_or(function).into(),
    }
}

/// `path` with no modules in it. A closure keeps the name of the function that it is in.
pub(super) fn short(path: &str) -> String {
    let mut short = String::new();
    for (index, segment) in path.split("::").enumerate() {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let before = short.trim_end_matches(is_word).len();
        if before < short.len() && segment.starts_with(is_word) {
            short.truncate(before);
        } else if index > 0 {
            short.push_str("::");
        }
        short.push_str(segment);
    }
    short
}
