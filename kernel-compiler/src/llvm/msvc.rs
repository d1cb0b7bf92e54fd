//! Type names in the debug info of `-msvc` targets, which rustc spells in the manner of C++.

/// `&[(u8, f32)]` for `ref$<slice2$<tuple$<u8,f32> > >`.
pub fn to_rust(name: &str) -> String {
    let name = name.trim();
    if let Some((result, parameters)) = split(name, ' ')
        .split_first()
        .filter(|(_, rest)| rest.first().is_some_and(|it| it.starts_with("(*)(")))
    {
        let parameters = parameters[0].strip_prefix("(*)(").and_then(|it| it.strip_suffix(')'));
        let result =
            if *result == "void" { String::new() } else { format!(" -> {}", to_rust(result)) };
        return format!("fn({}){result}", list(parameters.unwrap_or_default()).join(", "));
    }
    let Some((head, rest)) = name.split_once('<') else {
        return match name.rsplit_once('$') {
            Some(("str", "")) => "str".into(),
            Some(("never", "")) => "!".into(),
            Some((path, number)) => {
                let (parent, kind) = path.split_at(path.rfind(':').map_or(0, |at| at + 1));
                format!("{parent}{{{kind}#{number}}}")
            }
            None => name.into(),
        };
    };
    let arguments = list(rest.strip_suffix('>').unwrap_or(rest));
    match (head, &arguments[..]) {
        ("ref$", [to]) => format!("&{to}"),
        ("ref_mut$", [to]) => format!("&mut {to}"),
        ("ptr_const$", [to]) => format!("*const {to}"),
        ("ptr_mut$", [to]) => format!("*mut {to}"),
        ("slice2$", [item]) => format!("[{item}]"),
        ("array$", [item, len]) => format!("[{item}; {len}]"),
        ("tuple$", items) => format!("({})", items.join(", ")),
        ("dyn$", bounds) => format!("dyn {}", bounds.join(" + ")),
        ("enum2$", [path]) => path.clone(),
        _ => format!("{}<{}>", to_rust(head), arguments.join(", ")),
    }
}

fn list(text: &str) -> Vec<String> {
    split(text, ',').into_iter().map(to_rust).filter(|item| !item.is_empty()).collect()
}

/// Splits at each `separator` outside brackets.
fn split(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let at_top = |c: char| {
        depth += i32::from(matches!(c, '<' | '(')) - i32::from(matches!(c, '>' | ')'));
        c == separator && depth == 0
    };
    text.split(at_top).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_read_as_on_other_targets() {
        for (msvc, rust) in [
            ("ref_mut$<slice2$<array$<i16,2> > >", "&mut [[i16; 2]]"),
            ("ref$<dyn$<core::fmt::Debug> >", "&dyn core::fmt::Debug"),
            (
                "enum2$<core::option::Option<tuple$<ref$<str$>,tuple$<> > > >",
                "core::option::Option<(&str, ())>",
            ),
            (
                "closure_env$0<f32,a::f::closure_env$1>",
                "{closure_env#0}<f32, a::f::{closure_env#1}>",
            ),
            ("ptr_const$<u8> (*)(u8,G<bool,3>)", "fn(u8, G<bool, 3>) -> *const u8"),
            ("void (*)()", "fn()"),
        ] {
            assert_eq!(super::to_rust(msvc), rust);
        }
    }
}
