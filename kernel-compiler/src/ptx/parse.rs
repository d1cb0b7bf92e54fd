//! Reads just enough of PTX to tell where each item ends and what it is called.

use super::{Item, Kind, Linkage, Signature, Slot, Unit};
use crate::error::{Error, Result};

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%' | '.')
}

pub(super) fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| is_word(c) && c != '.' && !c.is_ascii_digit())
}

/// Words, strings, comments and single characters, which add up to `text`.
pub(super) fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let through =
            |end: &str, from: usize| text[from..].find(end).map(|at| from + at + end.len());
        let len = match first {
            '"' => through("\"", 1),
            '/' if text.starts_with("//") => text.find('\n'),
            '/' if text.starts_with("/*") => through("*/", 2),
            _ if is_word(first) => text.find(|c| !is_word(c)),
            _ => Some(first.len_utf8()),
        };
        let (token, rest) = text.split_at(len.unwrap_or(text.len()));
        text = rest;
        Some(token)
    })
}

fn is_comment(token: &str) -> bool {
    token.starts_with("//") || token.starts_with("/*")
}

fn is_significant(token: &&str) -> bool {
    !token.trim().is_empty() && !is_comment(token)
}

/// The tokens that mean something.
fn words(text: &str) -> impl Iterator<Item = &str> {
    tokens(text).filter(is_significant)
}

impl Unit {
    /// Whether `text` starts as PTX must.
    pub fn is_ptx(text: &str) -> bool {
        words(text).next() == Some(".version")
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let bad = |why: &str| Error::user(format!("{name} is not PTX that can be linked: {why}"));
        let (suffix, items) = Default::default();
        let mut unit = Self { name: name.into(), isa: 0, arch: 0, suffix, debug: false, items };
        let (mut tokens, mut is_wide) = (tokens(text.trim_end_matches('\0')), false);
        while let Some(first) = tokens.find(is_significant) {
            if ![".version", ".target", ".address_size", ".file"].contains(&first) {
                let item = item(first, &mut tokens).ok_or_else(|| bad("it ends too soon"))?;
                unit.items.push(item);
                continue;
            }
            let line = tokens.by_ref().take_while(|&token| token != "\n");
            let line: String = line.filter(|token| !is_comment(token)).collect();
            let value = words(&line).next().unwrap_or_default();
            match first {
                ".version" => unit.isa = value.replace('.', "").parse().unwrap_or(0),
                ".address_size" => is_wide = value == "64",
                ".target" => {
                    unit.arch = kernel_image::Arch::parse(value).map_or(0, |arch| arch.number);
                    unit.suffix = value
                        .rsplit(|c: char| c.is_ascii_digit())
                        .next()
                        .unwrap_or_default()
                        .into();
                    unit.debug = words(&line).any(|word| word == "debug");
                }
                _ => unit.items.push(Item {
                    name: String::new(),
                    kind: Kind::Other,
                    linkage: Linkage::Private,
                    text: format!("{first}{line}"),
                }),
            }
        }
        match unit {
            Self { isa: 0, .. } | Self { arch: 0, .. } => {
                Err(bad("it needs `.version` and `.target`"))
            }
            _ if !is_wide => Err(bad("it needs `.address_size 64`")),
            _ => Ok(unit),
        }
    }

    /// Makes the unit fit to join a kernel.
    ///
    /// Its debug info goes, as each module numbers its own files. Its barriers become unaligned,
    /// like the kernel's, because rustc may copy a call into both arms of a branch.
    pub fn adapt(mut self) -> Self {
        self.debug = false;
        self.items.retain(|item| item.kind != Kind::Other);
        for item in &mut self.items {
            let lines = item.text.lines().filter(|line| words(line).next() != Some(".loc"));
            let text = lines.collect::<Vec<_>>().join("\n");
            let unaligned = |token: &str| match token.strip_prefix("bar.") {
                Some(rest)
                    if ["sync", "red.", "arrive", "cta."].iter().any(|it| rest.starts_with(it)) =>
                {
                    format!("barrier.{rest}")
                }
                _ => token.to_owned(),
            };
            item.text = tokens(&text).map(unaligned).collect();
        }
        self
    }
}

/// The item that starts with `first`, or `None` if it never ends.
fn item<'a>(first: &'a str, rest: &mut impl Iterator<Item = &'a str>) -> Option<Item> {
    let linkage = match first {
        ".visible" => Linkage::Visible,
        ".weak" | ".common" => Linkage::Weak,
        ".extern" => Linkage::Extern,
        _ => Linkage::Private,
    };
    let mut tokens = (linkage == Linkage::Private).then_some(first).into_iter().chain(rest);
    let (mut text, mut name, mut kind) = (String::new(), None, Kind::Variable);
    let (mut braces, mut brackets, mut previous) = (0, 0, "");
    loop {
        let token = tokens.next()?;
        text += if is_comment(token) { " " } else { token };
        match token {
            "{" => braces += 1,
            "}" => braces -= 1,
            "(" => brackets += 1,
            ")" => brackets -= 1,
            _ if braces + brackets > 0 => {}
            ".func" => kind = Kind::Function,
            ".entry" => kind = Kind::Entry,
            ".section" | ".pragma" | ".alias" if kind == Kind::Variable => kind = Kind::Other,
            _ if name.is_none() && is_name(token) => name = Some(token),
            _ => {}
        }
        // A `.pragma "..";` may stand between a function's parameters and its body.
        let ends = match token {
            ";" => kind == Kind::Other || !previous.starts_with('"'),
            "}" => kind != Kind::Variable,
            _ => false,
        };
        if ends && braces == 0 {
            let name = name.filter(|_| kind != Kind::Other).unwrap_or_default().into();
            return Some(Item { name, kind, linkage, text: text.trim().into() });
        }
        if is_significant(&token) {
            previous = token;
        }
    }
}

impl Item {
    /// A function's text up to its body.
    pub(super) fn head(&self) -> &str {
        let end =
            [self.text.find(['{', ';']), self.text.find(".pragma")].into_iter().flatten().min();
        self.text[..end.unwrap_or(self.text.len())].trim_end()
    }

    pub(super) fn signature(&self) -> Signature {
        let words: Vec<_> = words(self.head()).collect();
        let at = words.iter().position(|word| *word == self.name).unwrap_or(0);
        let slots = |words: &[&str]| words.split(|word| *word == ",").filter_map(slot).collect();
        Signature { result: slots(&words[..at]), params: slots(&words[at..]) }
    }
}

fn slot(words: &[&str]) -> Option<Slot> {
    let number_after = |key: &str| {
        let at = words.iter().position(|word| *word == key)?;
        words.get(at + 1)?.parse::<u64>().ok()
    };
    let bits = |word: &&str| word.strip_prefix('.')?.get(1..)?.parse::<u64>().ok();
    let bytes = words.iter().find_map(bits)? / 8;
    Some(match number_after("[") {
        _ if words.contains(&".reg") => Slot::Register,
        Some(len) => Slot::Aggregate {
            bytes: bytes.saturating_mul(len),
            align: number_after(".align").unwrap_or(bytes),
        },
        None => Slot::Scalar { bytes },
    })
}
